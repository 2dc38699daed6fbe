"""The `fsm` command. A handler takes the parsed arguments and returns an `Output`."""
