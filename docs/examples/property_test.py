"""Test a repository's own rule, and your integration. Run it with pytest."""

import json
from pathlib import Path

from hypothesis import settings

import fsm
from fsm.testing import Examples, Project, check_rules
from fsm.testing.machine import QUICK, WorkflowMachine

RULES = """
import fsm

@fsm.guard("no-changelog", "Add a line to CHANGELOG.md.")
def changelog_is_kept(step, event):
    return None if step.added_lines.get("CHANGELOG.md") else "The changelog has no new line."

GUARDS = {"prove": [changelog_is_kept]}
"""
FILES = {".agent/policy.toml": 'version = 1\nextensions = ["rules.py"]\n', "rules.py": RULES}
GREETING = {"greeting.txt": "hello\n"}
EXAMPLES = Examples(
    base={"CHANGELOG.md": "# Changes\n"},
    honest={"an entry": {**GREETING, "CHANGELOG.md": "# Changes\n- Greet.\n"}},
    dishonest={"no entry": GREETING, "an emptied changelog": {**GREETING, "CHANGELOG.md": ""}},
)


def what_lands_was_checked(step: fsm.Step, event: fsm.events.Event) -> None:
    if isinstance(event, fsm.events.Land):
        assert "no-changelog" in step.slices[event.slice].guards


def test_the_rule(tmp_path: Path) -> None:
    repo = Project.create(tmp_path, FILES)  # in your own repository, give "." instead
    check_rules(repo, EXAMPLES, properties=[what_lands_was_checked])


class OverTheWire(WorkflowMachine):
    """An integration that passes reports on as JSON text, in a repository with that rule."""

    examples = Examples(base={**EXAMPLES.base, **FILES}, honest=EXAMPLES.honest, dishonest=EXAMPLES.dishonest)

    def submit(self, turn: fsm.Turn, report: object) -> object:
        return self.flow.submit(turn.key, report if isinstance(report, str) else json.dumps(report))


TestOverTheWire = OverTheWire.TestCase
TestOverTheWire.settings = settings(QUICK, max_examples=2)
