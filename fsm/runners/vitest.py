"""Vitest, through hooks/vitest_results.cjs."""

from fsm.runners.node import NodeRunner, starts


class Vitest(NodeRunner):
    name = read_from = "vitest"

    def is_named_in(self, command: str) -> bool:
        return starts("vitest", command)


RUNNER = Vitest()
