"""`fsm summary`: what a pull request should say of its commits."""
