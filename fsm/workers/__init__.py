"""The agents that take a role's turn: one adapter for each CLI, and the prompts."""
