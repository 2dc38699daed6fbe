"""`fsm mcp`: the protocol as tools for a model in a person's own chat. See docs/hosts.md."""
