"""A slice's commit message is its receipt. Those that an earlier release kept in files are still read."""
