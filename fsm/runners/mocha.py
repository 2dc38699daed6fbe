"""Mocha, through hooks/mocha_results.cjs."""

from fsm.runners.node import NodeRunner, starts


class Mocha(NodeRunner):
    name = read_from = "mocha"

    def is_named_in(self, command: str) -> bool:
        return starts("mocha", command)


RUNNER = Mocha()
