"""A repository's own guards and stages."""
