"""The test runner that comes with Node.js. It also answers for a package's test script."""

import re
from pathlib import Path

from fsm.runners.node import NodeRunner, package_command


class NodeTest(NodeRunner):
    name = read_from = "node"

    def guess(self, root: Path) -> str | None:
        return package_command(root)

    def is_named_in(self, command: str) -> bool:
        return bool(re.search(r"\b(?:node|tsx)\s(?:[^;&|]*\s)?--test(?=\s|$)", command))


RUNNER = NodeTest()
