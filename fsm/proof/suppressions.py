"""Marks that silence a test, a linter, a type checker or a coverage count."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from fsm.protocol.paths import covered

_ANYWHERE = r"""
    (?P<comment>\#\s*(?:(?:type|ty|pyright):\s*ignore | (?:ruff:\s*|flake8:\s*)?(?i:noqa) | nosec))\b
        (?:(?:\[|:\s*(?=[A-Z]+\d))(?P<rules>[\w-]+(?:,\s*[\w-]+)*))?
    | \#\s*(?:mypy:\s*(?:ignore-errors|disable-error-code) | pylint:\s*(?:disable|skip-file) | pragma:\s*no\ cover)
    | @ts-(?:ignore|nocheck|expect-error) | (?:es|ox)lint-disable(?:-next-line|-line)? | biome-ignore
    | \b(?:istanbul|[cv]8)\ ignore | //\s*nolint | \#!?\[(?:ignore|allow)\b | @(?:Disabled|Ignore|SuppressWarnings)\b
    | \b(?:pytest|unittest)\.skip\b | \bmark\.(?:skip|skipif|flaky)\b | \bskip(?:If|Unless|Test)\( | @skip\b
    | \.xfail\b | \bxfail\( | \bexpectedFailure\b | \bimportorskip\( | \braise\s+(?:\w+\.)*SkipTest
    | \bfrom\s+pytest\s+import\s[\w, ]{0,200}\b(?:skip|xfail)\b | \b__test__\s*=\s*False | @(?:typing\.)?no_type_check
"""
# Outside tests these are ordinary code, such as a parser's `this.skip(2)`.
_IN_TESTS = r"""
    | \b(?:it|test|describe|suite|context|ctx|t|this)(?:\.concurrent)?
        \.(?:skip|only|todo|fails|failing|fixme|runIf|retries)(?=\(|\.each)
    | \bt\.Skip(?:f|Now)?\( | [{,]\s*(?:skip|todo):\s*true | (?<![\w.])x(?:it|describe|test)\( | \bretryTimes\(
"""
IN_PRODUCT, IN_TEST = re.compile(_ANYWHERE, re.VERBOSE), re.compile(_ANYWHERE + _IN_TESTS, re.VERBOSE)
SENSES_TESTS = re.compile(r"""PYTEST_CURRENT_TEST|JEST_WORKER_ID|NODE_TEST_CONTEXT|["']pytest["'] in sys\.modules""")
COMMENT_OR_STRING = re.compile(r"""(?:\#|//|/\*).*|(["'])(?:\\.|(?!\1).)*+(?P<closed>\1)?""")
# Marks that may hide nothing: a skip whose condition is false, and coverage where no check measures it.
CONDITIONAL = re.compile(r"skip(?:if|If|Unless)|importorskip|runIf")
COVERAGE = re.compile(r"pragma|istanbul|[cv]8")
PROSE = (".md", ".rst", ".txt", ".adoc", ".lock", ".json", ".svg")


class Mark(NamedTuple):
    name: str
    rule: str  # empty if it silences every rule, or names none


def _marks_in(line: str, *, is_test: bool) -> Iterator[Mark]:
    if not is_test and (sensing := SENSES_TESTS.search(line)):
        yield Mark(sensing[0], "")
    pattern = IN_TEST if is_test else IN_PRODUCT
    if pattern.search(line):
        code = COMMENT_OR_STRING.sub(lambda found: '""' if found["closed"] else found[0], line)
        for found in pattern.finditer(code):
            name = " ".join((found["comment"] or found[0]).lstrip("#{, ").split())
            yield from (Mark(name, rule.strip()) for rule in (found["rules"] or "").split(","))


def _marks(text: str, *, is_test: bool) -> list[tuple[Mark, str, int]]:
    lines = enumerate(text.split("\n"), 1)
    return [(mark, line.strip(), number) for number, line in lines for mark in _marks_in(line, is_test=is_test)]


def new_suppressions(files: Iterable[tuple[str, str, str]], test_paths: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each new mark's name and place.

    `files` are (path, old text, new text). A mark that moved, was narrowed or whose line was edited is not new.
    """
    removed: Counter[Mark] = Counter()
    added = []
    for path, old, new in files:
        if PurePosixPath(path).suffix.lower() in PROSE:
            continue
        is_test = covered(path, test_paths)
        before = Counter((mark, line) for mark, line, _ in _marks(old, is_test=is_test))
        for mark, line, number in _marks(new, is_test=is_test):
            if before[mark, line]:
                before[mark, line] -= 1
            else:
                added.append((mark, f"{path}:{number} ({' '.join(mark).strip()})"))
        removed.update(mark for mark, _ in before.elements())
    places = []
    for mark, place in added:
        if earlier := next((known for known in (mark, Mark(mark.name, "")) if removed[known]), None):
            removed[earlier] -= 1
        else:
            places.append((mark.name, place))
    return places
