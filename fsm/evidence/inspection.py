"""Reading a diff for what the guards ask about."""

import posixpath
import re
import stat
from collections import Counter

from fsm.evidence.gates import edits_gate
from fsm.evidence.history import Difference, History
from fsm.evidence.suppressions import new_suppressions
from fsm.protocol.observations import Change, Inspection
from fsm.protocol.paths import covered, is_control
from fsm.protocol.policy import Policy

TEST_DEFINITION = re.compile(
    r"""^[ \t]*(?:(?:async[ ]+)?def[ ]+(test\w*) | func[ ]+(Test\w*) | (?:it|test)\([ ]*['"`](.+?)['"`],)""",
    re.VERBOSE | re.MULTILINE,
)


def _changed_lines(old: str, new: str) -> int:
    """Lines added and removed. Counting, not aligning, keeps this linear."""
    before, after = Counter(old.splitlines()), Counter(new.splitlines())
    return (before - after).total() + (after - before).total()


def _escapes(history: History, difference: Difference) -> bool:
    if not (difference.new and stat.S_ISLNK(difference.new.mode)):
        return False
    target = posixpath.normpath(posixpath.join(posixpath.dirname(difference.path), history.text(difference.new)))
    return target.partition("/")[0] in ("", "..", ".git") or is_control(target)


def _tests_in(text: str) -> dict[str, str]:
    """Each test's name, with the text from there to the next test."""
    found = list(TEST_DEFINITION.finditer(text))
    ends = [match.start() for match in found[1:]] + [len(text)]
    return {
        match[match.lastindex or 0]: " ".join(text[match.end() : end].split("\n\n\n")[0].split())
        for match, end in zip(found, ends, strict=False)
    }


def inspect(history: History, differences: list[Difference], policy: Policy, test_paths: tuple[str, ...]) -> Inspection:
    files = [(item.path, history.text(item.old), history.text(item.new)) for item in differences]
    tests = [(path, _tests_in(old), _tests_in(new)) for path, old, new in files if covered(path, test_paths)]
    names = {name for _, _, new in tests for name in new}
    new_bodies = {body for _, old, new in tests for name, body in new.items() if name not in old}
    gone = [(path, name, body) for path, old, _ in tests for name, body in old.items() if name not in names]
    return Inspection(
        changes=tuple(
            Change(path=path, lines=_changed_lines(old, new), escapes=_escapes(history, item))
            for item, (path, old, new) in zip(differences, files, strict=True)
        ),
        added=tuple(item.path for item in differences if item.old is None),
        gate_edits=tuple(path for path, old, new in files if edits_gate(path, old, new, policy)),
        suppressions=tuple(new_suppressions(files)),
        deleted_tests=tuple(f"{path}::{name}" for path, name, body in gone if body not in new_bodies),
        renamed_tests=tuple(name for _, name, body in gone if body in new_bodies),
    )
