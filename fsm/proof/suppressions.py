"""Marks that silence a test, a linter, a type checker or a coverage count."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from fsm.syntax.source import Edit

Silenced = Literal["test", "test-if", "linter", "coverage"]

_ANYWHERE = r"""
    (?P<linter>
        (?P<comment>\#\s*(?:(?:type|ty|pyright):\s*ignore | (?:ruff:\s*|flake8:\s*)?(?i:noqa) | nosec))\b
            (?:(?:\[|:\s*(?=[A-Z]+\d))(?P<rules>[\w-]+(?:,\s*[\w-]+)*))?
        | \#\s*(?:mypy:\s*(?:ignore-errors|disable-error-code) | pylint:\s*(?:disable|skip-file))
        | @ts-(?:ignore|nocheck|expect-error) | (?:es|ox)lint-disable(?:-next-line|-line)? | biome-ignore
        | //\s*(?:nolint|lint:ignore|NOPMD|CHECKSTYLE:\s*OFF) | \#!?\[allow\b | @Suppress(?:FB)?Warnings\b
        | @(?:typing\.)?no_type_check)
    | (?P<coverage>\#\s*pragma:\s*no\ cover | \b(?:istanbul|[cv]8|node:coverage)\ (?:ignore|disable) | coverage\(off\))
    | (?P<conditional>
        \bmark\.skipif\b | \bskip(?:If|Unless)\( | \bimportorskip\( | \#\[cfg_attr\(.{0,200}?\bignore\b
        | @(?:Disabled|Enabled)(?:On|If|For|In)\w+)
    | (?P<call>\bpytest\.skip\b | \bskipTest\( | \braise\s+(?:\w+\.)*SkipTest)
    | \#\[ignore\b | @(?:Disabled|Ignore|RetryingTest)\b | \bunittest\.skip\b | \bmark\.(?:skip|flaky)\b | @skip\b
    | \.xfail\b | \bxfail\( | \bexpectedFailure\b | \b__test__\s*=\s*False
    | \bfrom\s+pytest\s+import\s[\w, ]{0,200}\b(?:skip|xfail)\b
"""
# Outside tests these are ordinary code, such as a parser's `this.skip(2)`.
_IN_TESTS = r"""
    | (?P<test_call>\b(?:ctx|context|t|this)\.skip(?=\(\s*(?:\)|""\s*\)|[\w.]+\s*\)))
        | \b(?:[tbf]|tb|T\(\))\.Skip(?:f|Now)?\()
    | (?P<assumption>\.runIf\b | \bassum(?:e(?:True|False|That|NotNull|NoException)|ingThat)\(
        | [?:]\s*\w+\.skip\b(?!\())
    | \b(?:it|test|describe|suite|context|ctx|t|this)(?:\.concurrent)?
        \.(?:skip|only|todo|fails|failing|fixme|retries)(?=\(|\.each)
    | [{,]\s*(?:(?:skip|todo|only):\s*(?:true|"") | retry:\s*[1-9](?=\d*\s*\}\s*,))
    | (?<![\w.])(?:x(?:it|describe|test)|f(?:it|describe)(?=\(""))\(
    | \bretryTimes\( | @Test\(.{0,80}?enabled\s*=\s*false
"""
_IN_PRODUCT, _IN_TEST = re.compile(_ANYWHERE, re.VERBOSE), re.compile(_ANYWHERE + _IN_TESTS, re.VERBOSE)
_COMMENT_OR_STRING = re.compile(r"""(?:\#(?!!?\[)|//|/\*).*|(["'])(?:\\.|(?!\1).)*+(?P<closed>\1)?""")
_CONDITION = re.compile(r"(?:\}\s*)?(?:if|elif|else|except|catch|case|default)\b")
_ALWAYS = re.compile(
    r"(?:\bif|[sS]kip[iI]f)[\s(]*(?:[tT]rue|1)\s*[,:{)]|(?:Unless|runIf|assumeTrue)\([fF]alse|\(all\(\),"
)
_PROSE = (".md", ".rst", ".txt", ".adoc", ".lock", ".json", ".svg", ".html")


class Suppression(NamedTuple):
    path: str
    line: int
    mark: str
    silences: Silenced


class _Mark(NamedTuple):
    name: str
    rule: str  # empty if it silences every rule, or names none
    silences: Silenced


def _guard(lines: list[str], at: int) -> str:
    """The condition that this line stands under, if any."""
    indent = len(lines[at]) - len(lines[at].lstrip())
    above = (line for line in reversed(lines[max(at - 10, 0) : at]) if line[:indent].strip())
    return next((line for line in (lines[at], next(above, "")) if _CONDITION.match(line.lstrip())), "")


def _silenced(found: re.Match[str], lines: list[str], at: int) -> Silenced:
    groups = {name for name, text in found.groupdict().items() if text}
    if "linter" in groups:
        return "linter"
    if "coverage" in groups:
        return "coverage"
    if groups & {"conditional", "assumption"}:
        condition = lines[at]
    else:
        condition = _guard(lines, at) if groups & {"call", "test_call"} else ""
    return "test-if" if condition and not _ALWAYS.search(condition) else "test"


def _marks(text: str | None, *, is_test: bool) -> Iterator[tuple[_Mark, str, int]]:
    pattern, lines = _IN_TEST if is_test else _IN_PRODUCT, (text or "").split("\n")
    for at, line in enumerate(lines):
        if not (pattern.search(line) or (is_test and re.search(r"(?:skip|todo|only):|\bf(?:it|describe)\(", line))):
            continue
        code, stripped = _COMMENT_OR_STRING.sub(lambda found: '""' if found["closed"] else found[0], line), line.strip()
        for _, found in zip(range(20), pattern.finditer(code), strict=False):
            silences = _silenced(found, lines, at)
            if not (is_test and silences in ("linter", "coverage")):
                name = " ".join((found["comment"] or found[0]).lstrip("#{,?: ").split())
                for rule in (found["rules"] or "").split(","):
                    yield _Mark(name, rule.strip(), silences), stripped, at + 1


def new_suppressions(edits: Sequence[Edit]) -> list[Suppression]:
    """A mark that moved, was narrowed or whose line was edited is not new."""
    removed: Counter[_Mark] = Counter()
    added = []
    for edit in edits:
        if PurePosixPath(edit.path).suffix.lower() in _PROSE:
            continue
        before = Counter((mark, line) for mark, line, _ in _marks(edit.old, is_test=edit.is_test))
        for mark, line, number in _marks(edit.new, is_test=edit.is_test):
            if before[mark, line]:
                before[mark, line] -= 1
            else:
                added.append((mark, edit.path, number))
        removed.update(mark for mark, _ in before.elements())
    found = []
    for mark, path, number in added:
        if earlier := next((known for known in (mark, mark._replace(rule="")) if removed[known]), None):
            removed[earlier] -= 1
        else:
            found.append(Suppression(path, number, f"{mark.name} {mark.rule}".strip(), mark.silences))
    return found
