"""The check config: the files, and parts of files, that decide whether the checks pass."""
