"""Code that runs inside the project's own test runner. Its Python keeps to 3.8 and the standard library."""
