"""Folders that stand in for the person's own, so that nothing run there changes their files."""
