"""unittest, and whatever runs its text runner."""

import os
import re
import shlex
from pathlib import Path

from fsm.runners.python import PythonRunner, launcher, python_tests, uses_pytest


class Unittest(PythonRunner):
    name = read_from = "unittest"

    def guess(self, root: Path) -> str | None:
        tests = python_tests(root)
        if not tests or uses_pytest(root, tests):
            return None
        if (root / "manage.py").is_file():
            return f"{launcher(root)} manage.py test"
        options = []
        # Discovery only goes down into packages.
        found = [test for test in tests if all((root / up / "__init__.py").exists() for up in test.parents[:-1])]
        if not found:
            usual = [test for test in tests if test.parts[0] in ("test", "tests")] or tests
            start = os.path.commonpath([test.parent for test in usual]) or str(usual[0].parent)
            options += ["-s", start]
        if not any(test.name.startswith("test") for test in tests):
            options += ["-p", "*_test.py"]
        return f"{launcher(root)} -m unittest discover {shlex.join(options)}".strip()

    def is_named_in(self, command: str) -> bool:
        return bool(re.search(r"\s-m\s*unittest(?=\s|$)", command))


RUNNER = Unittest()
