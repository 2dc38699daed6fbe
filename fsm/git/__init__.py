"""All that touches a repository. dulwich reads objects by id; the `git` program does the rest."""
