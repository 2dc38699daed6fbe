"""Jest, through hooks/jest_results.cjs."""

from fsm.runners.node import NodeRunner, starts


class Jest(NodeRunner):
    name = read_from = "jest"

    def is_named_in(self, command: str) -> bool:
        return starts("jest", command)


RUNNER = Jest()
