"""Commands, settings and hooks for the agent in whose chat a person drives a run. See docs/hosts.md."""
