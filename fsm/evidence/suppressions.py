"""Marks that silence a test, a linter or a type checker."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

SUPPRESSION = re.compile(
    r"""\#\s*(?:type:\s*ignore|noqa|ruff:\s*noqa|flake8:\s*noqa|mypy:\s*ignore-errors|pyright:\s*ignore|pylint:\s*disable)
    | @ts-(?:ignore|nocheck|expect-error) | eslint-disable | biome-ignore | //\s*nolint | \#\[ignore\b
    | \b(?:pytest|mark|it|test|describe|suite|context|t|this|unittest)\.(?:skip|only)(?:\(|\b(?=\s*$|\.each))
    | \bmark\.skipif\b | \bskip(?:If|Unless|Test)\( | \bxfail\b | \bexpectedFailure\b | \bimportorskip\(
    | \braise\s+(?:unittest\.)?SkipTest | \bt\.Skip(?:f|Now)?\( | \{\s*skip:\s*true
    | (?<![\w.])x(?:it|describe|test)\( | @(?:Disabled|Ignore)\b""",
    re.VERBOSE,
)
PROSE = (".md", ".rst", ".txt", ".adoc", ".lock", ".json", ".svg")


def _marks(path: str, text: str) -> Iterator[tuple[str, str, int]]:
    if PurePosixPath(path).suffix.lower() not in PROSE:
        for number, line in enumerate(text.splitlines(), 1):
            for found in SUPPRESSION.finditer(line):
                yield " ".join(found[0].split()), line.strip(), number


def new_suppressions(files: Iterable[tuple[str, str, str]]) -> list[str]:
    """`files` are (path, old text, new text). A mark that only moved, or whose line was edited, is not new."""
    balance: Counter[str] = Counter()
    old_lines: Counter[tuple[str, str]] = Counter()
    added = []
    for path, old, new in files:
        for mark, line, _ in _marks(path, old):
            balance[mark] -= 1
            old_lines[path, line] += 1
        for mark, line, number in _marks(path, new):
            balance[mark] += 1
            if old_lines[path, line]:
                old_lines[path, line] -= 1
            else:
                added.append((mark, f"{path}:{number} ({mark})"))
    return [place for mark, place in added if balance[mark] > 0]
