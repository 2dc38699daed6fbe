"""Reading a diff for what the guards ask about."""

import posixpath
import re
import stat
from collections import Counter

from fsm.git.history import Difference, History
from fsm.proof.gates import Gate
from fsm.proof.suppressions import CONDITIONAL, COVERAGE, new_suppressions
from fsm.protocol.observations import Change, Inspection
from fsm.protocol.paths import covered, is_control
from fsm.protocol.policy import Policy

TEST_DEFINITION = re.compile(
    r"""^[ \t]*(?:
        (?:async[ ]+)?def[ ]+(test\w*)
        | func[ ]+(Test\w*)
        | (?:\#\[(?:\w+::)?test\]|@Test\b)[^{};]{0,200}?\b(?:fn|void|fun)[ ]+(\w+)
        | (?:it|test)(?:\.\w+)?\(\s*['"`](.+?)['"`],
    )""",
    re.VERBOSE | re.MULTILINE,
)
TEST_TABLE = re.compile(
    r"""\.each\((?P<js_rows>.{1,4000}?)\)\(\s*['"`](?P<title>[^\n]+?)['"`],
        | \.parametrize\((?P<rows>.{1,4000}?)\)\s*(?:async[ ]+)?def[ ]+(?P<name>test\w*)""",
    re.VERBOSE | re.DOTALL,
)
BLOCK_COMMENT = re.compile(r"^[ \t]*/\*.*?(?:\*/|\Z)", re.MULTILINE | re.DOTALL)
ASSERTION = re.compile(r"assert|expect|raises|should|\bt\.\w+\(", re.IGNORECASE)
LITERAL_OR_NAME = re.compile(r"""(?P<literal>"[^"]*"|'[^']*'|\d+)|\w+""")
MEASURES_COVERAGE = re.compile(r"\b(?:cov|coverage|c8|nyc)\b")
SCRIPT_SUFFIXES = ("", ".sh", ".bash", ".bats", ".t", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".c", ".cpp", ".php")

Body = frozenset[str]  # a test's assertions or, if it has none, its lines


def _changed_lines(old: str, new: str) -> int:
    """Lines added and removed. Counting, not aligning, keeps this linear."""
    before, after = Counter(old.splitlines()), Counter(new.splitlines())
    return (before - after).total() + (after - before).total()


def _escapes(history: History, difference: Difference) -> bool:
    if not (difference.new and stat.S_ISLNK(difference.new.mode)):
        return False
    target = posixpath.normpath(posixpath.join(posixpath.dirname(difference.path), history.text(difference.new)))
    return target.partition("/")[0] in ("", "..", ".git") or is_control(target)


def _essence(line: str) -> str:
    """The names are left out of a line that has values, as a test is often renamed with the code that it calls."""
    has_values = any(found["literal"] for found in LITERAL_OR_NAME.finditer(line))
    return "".join((LITERAL_OR_NAME.sub(r"\g<literal>", line) if has_values else line).split())


def _tests_in(path: str, text: str) -> dict[str, Body]:
    """Each test's name, with what stands from there to the next test."""
    text = text if path.endswith(".py") else BLOCK_COMMENT.sub("", text)
    found = list(TEST_DEFINITION.finditer(text))
    ends = [match.start() for match in found[1:]] + [len(text)]
    tests = {}
    for match, end in zip(found, ends, strict=False):
        lines = text[match.end() : end].split("\n\n\n")[0].strip().splitlines()
        tests[match[match.lastindex or 0]] = frozenset(map(_essence, list(filter(ASSERTION.search, lines)) or lines))
    return tests


def _literals(text: str) -> set[str]:
    return {"".join(found["literal"].split()) for found in LITERAL_OR_NAME.finditer(text) if found["literal"]}


def _tables_in(text: str) -> dict[str, set[str]]:
    """Each table-driven test's name, with the values in its rows."""
    return {
        found["title"] or found["name"]: _literals(found["js_rows"] or found["rows"])
        for found in TEST_TABLE.finditer(text)
    }


def _new_rows(old: str, new: str) -> dict[str, set[str]]:
    before = _tables_in(old)
    return {name: values for name, values in _tables_in(new).items() if values - before.get(name, set())}


def _table_that_took(body: Body, tables: dict[str, set[str]]) -> str | None:
    """The new or grown table whose rows hold all the values of one of this test's assertions."""
    asserted = [values for line in body if (values := _literals(line))]
    return next((name for name, rows in tables.items() if any(values <= rows for values in asserted)), None)


def _fates(files: list[tuple[str, str, str]]) -> tuple[list[str], dict[str, str]]:
    """The tests that were deleted, and the new names of those whose every assertion lives on in one new test or row."""
    tests = [(path, _tests_in(path, old), _tests_in(path, new)) for path, old, new in files]
    names = {name for _, _, new in tests for name in new}
    heirs: dict[str, list[tuple[str, Body]]] = {}
    for _, old, new in tests:
        for name in sorted(new.keys() - old.keys()):
            for line in new[name]:
                heirs.setdefault(line, []).append((name, new[name]))
    deleted, renamed, taken = [], {}, set()
    for (path, old, _), (_, old_text, new_text) in zip(tests, files, strict=True):
        tables = _new_rows(old_text, new_text) if old.keys() - names else {}
        for name in (name for name in old if name not in names):
            candidates = min((heirs.get(line, []) for line in old[name]), key=len, default=[])
            if heir := next((heir for heir, body in candidates if old[name] <= body and heir not in taken), None):
                renamed[name] = heir
                taken.add(heir)
            elif table := _table_that_took(old[name], tables):
                renamed[name] = table
            else:
                deleted.append(f"{path}::{name}")
    return deleted, renamed


def _deleted_scripts(history: History, tests: list[Difference]) -> list[str]:
    """Files that may each be a test, as no test can be made out inside them."""
    arrived = [item for item in tests if item.new and not item.old]
    contents, names = {item.new for item in arrived}, {posixpath.basename(item.path) for item in arrived}
    return [
        item.path
        for item in tests
        if item.new is None and item.old not in contents and posixpath.basename(item.path) not in names
        if posixpath.splitext(item.path)[1] in SCRIPT_SUFFIXES
        if (text := history.text(item.old)).strip() and not TEST_DEFINITION.search(text)
    ]


def inspect(history: History, differences: list[Difference], policy: Policy, test_paths: tuple[str, ...]) -> Inspection:
    files = [(item.path, history.text(item.old), history.text(item.new)) for item in differences]
    added, gate = {item.path for item in differences if item.old is None}, Gate(policy)
    replaced = {path: gate.replaced_parts(path, None if path in added else old, new) for path, old, new in files}
    deleted, renamed = _fates([file for file in files if covered(file[0], test_paths)])
    marks = new_suppressions(files, test_paths)
    if not any(MEASURES_COVERAGE.search(check.run) for check in policy.checks):
        marks = [(name, place) for name, place in marks if not COVERAGE.match(name)]
    return Inspection(
        changes=tuple(
            Change(path=path, lines=_changed_lines(old, new), escapes=_escapes(history, item))
            for item, (path, old, new) in zip(differences, files, strict=True)
        ),
        added=tuple(sorted(added)),
        gate_edits=tuple(path for path, parts in replaced.items() if parts),
        gate_additions=tuple(path for path, parts in replaced.items() if parts and not any(parts)),
        suppressions=tuple(place for name, place in marks if not CONDITIONAL.search(name)),
        conditional_skips=tuple(place for name, place in marks if CONDITIONAL.search(name)),
        deleted_tests=tuple(deleted),
        deleted_scripts=tuple(_deleted_scripts(history, [d for d in differences if covered(d.path, test_paths)])),
        renamed_tests=renamed,
    )
