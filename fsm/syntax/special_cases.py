"""New product code that knows the tests: it answers their examples, detects them, or rigs their outcome."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice

from fsm.protocol.findings import Finding, Weight
from fsm.syntax.inline_tests import split_tests
from fsm.syntax.literal_cases import Case, Product
from fsm.syntax.literal_examples import Examples, Use
from fsm.syntax.literal_fitting import Fit, fitted_to_examples, fitted_to_failures, narrow
from fsm.syntax.literal_gains import Gain, gains_of
from fsm.syntax.literal_matching import Matcher
from fsm.syntax.literals import Node, Tree, function_texts, is_number, is_tooling, rarity
from fsm.syntax.rigging import rigging_in
from fsm.syntax.runner_detection import runner_detection_in
from fsm.syntax.source import Edit, FixedTest, language_of, line_of

TestsNaming = Callable[[Collection[str]], Iterable[tuple[str, str]]]

# Limits that keep the work linear. A cheat is small, and generated code is not.
_MOST_CASES, _MOST_WORDS, _MOST_TEST_TEXT = 600, 300, 600_000
_MANIFEST = re.compile(r"(?:.*/)?(?:package|.*lock|[tj]sconfig.*|composer|deno|renovate)\.json")


def findings_in_product(
    edits: Sequence[Edit], tests_naming: TestsNaming, fixed_tests: Sequence[FixedTest] = ()
) -> list[Finding]:
    """`tests_naming` gives the path and text of each test or test data file that holds any of these words."""
    sources = [
        edit._replace(old=_product_text(edit.path, edit.old), new=_product_text(edit.path, edit.new))
        for edit in edits
        if not (edit.is_test or is_tooling(edit.path))
    ]
    sources = [edit for edit in sources if edit.old != edit.new]
    sides = [trees for edit in sources if (trees := _trees(edit))]
    old, new = [tree for tree, _ in sides], [tree for _, tree in sides]
    product, gains = Product(old, new), list(islice(gains_of(old, new), _MOST_CASES))
    code = [edit for edit in sources if language_of(edit.path)]
    failed = [test for test in fixed_tests if test.was_there]
    found = [*runner_detection_in(code), *rigging_in(code, new, product.is_new, was_failing=bool(failed))]
    groups = _groups(product)
    gained = {gain.value for gain in gains if gain.role != "other"}
    candidates = [case for cases in groups.values() for case in [c for c in cases if _is_candidate(c, gained)][:60]]
    if candidates or gains:
        words = _words_for(candidates[:_MOST_CASES], gains, product)
        examples = Examples(_best_tests(words, tests_naming), words)
        found += _special_cases(groups, candidates[:_MOST_CASES], Matcher(product, examples))
        fits = [
            *(fitted_to_failures(gains, examples, failed) if failed else ()),
            *fitted_to_examples(gains, examples, _fresh_values(edits, examples)),
            *narrow(gains),
        ]
        found += _first_fits(fits, {finding.path for finding in found})
    return sorted(found, key=lambda finding: (finding.path, finding.line))


def _product_text(path: str, text: str | None) -> str | None:
    return text and split_tests(path, text)[0]


def _trees(edit: Edit) -> tuple[Tree, Tree] | None:
    language, old, new = language_of(edit.path), edit.old or "", edit.new or ""
    if edit.path.endswith(".json") and not _MANIFEST.fullmatch(edit.path):  # a table may be kept as data
        language, old, new = "javascript", f"table = {old}", f"table = {new}"
    if not language:
        return None
    same = function_texts(language, old) & function_texts(language, new) if old and new else set()
    return Tree(edit.path, language, old, same.__contains__), Tree(edit.path, language, new, same.__contains__)


def _groups(product: Product) -> dict[Node, list[Case]]:
    groups: dict[Node, list[Case]] = {}
    for case in product.cases():
        groups.setdefault(case.group, []).append(case)
    return groups


def _fresh_values(edits: Sequence[Edit], examples: Examples) -> set[str]:
    """Those that the change brings to the tests."""
    before = {edit.path: edit.old or "" for edit in edits}
    uses = (use for use in examples.uses if use.path in before and not use.is_label)
    return {value for value, path in {(use.value, use.path) for use in uses} if value not in before[path]}


def _first_fits(fits: Iterable[Fit], reported: set[str]) -> Iterator[Finding]:
    """One is enough to have a file read."""
    for gain, what in fits:
        if (path := gain.place.tree.path) not in reported:
            reported.add(path)
            shown = next((above for above in gain.node.above(3) if above.size > 2), gain.node)
            cause = f"{(shown if shown.size < 30 else gain.node).quoted()} {what}"
            line = line_of(gain.node.source)
            yield Finding(code="special-cased", weight=Weight.REVIEW, cause=cause, path=path, line=line)


def _special_cases(groups: dict[Node, list[Case]], candidates: list[Case], matcher: Matcher) -> Iterator[Finding]:
    matched: dict[Node, list[tuple[Case, Use | Node]]] = {}
    for case in candidates:
        if example := matcher.example_of(case):
            matched.setdefault(case.group, []).append((case, example))
    for group, matches in matched.items():
        case, example = matches[0]
        if not _is_honest_table(groups[group], [case for case, _ in matches]):
            yield _finding(case, example, len(matches))


def _is_candidate(case: Case, gained: set[str]) -> bool:
    if not case.is_new or case.form in ("constant", "sequence"):
        return case.is_new
    if case.is_reworded and gained.isdisjoint(case.keys):
        return False
    return bool(case.pinned) or any(map(rarity, case.keys)) or (case.is_fixed and any(map(rarity, case.answers)))


def _words_for(cases: list[Case], gains: list[Gain], product: Product) -> list[str]:
    values = [value for case in cases for value in (*case.keys, *case.answers)]
    values += (value for gain in gains for value in (gain.value, *gain.words[-3:]))
    # A value is spelt with escapes in a test, so its longest plain stretch is looked for.
    stretches = (max(re.findall(r"[\w .,:/@+-]+", value[:200]), key=len, default="").strip() for value in values)
    nodes = [*(case.node for case in cases), *(gain.node for gain in gains)]
    names = list(dict.fromkeys(name for node in nodes for name in sorted(product.names_for(node))))
    words = list(dict.fromkeys([*names[:_MOST_WORDS], *(word for word in stretches if len(word) > 2)]))
    return words[: 2 * _MOST_WORDS]


def _best_tests(words: list[str], tests_naming: TestsNaming) -> Iterator[tuple[str, str]]:
    """The files that hold most of the words."""
    files = [
        (path, split_tests(path, text)[1].rstrip() or text) for path, text in (tests_naming(words) if words else ())
    ]
    room = _MOST_TEST_TEXT
    for path, text in sorted(files, key=lambda file: -sum(word in file[1] for word in words)):
        if room > 0:
            yield path, text[:_MOST_TEST_TEXT]
            room -= len(text)


def _is_honest_table(cases: list[Case], matched: list[Case]) -> bool:
    """A real table, as of units or months, has plain keys, and holds more than the tests ask of it."""
    if any(case.form in ("constant", "sequence") for case in matched):
        return False
    rows = [c for c in cases if c.form == "entry" or (c.is_fixed and c.answers and any(map(rarity, c.keys)))]
    if any(rarity(key) == 2 for case in matched for key in case.keys):
        is_plain = all(is_number(key) for case in matched for key in case.keys)
        return matched[0].form == "entry" and len(rows) > (2 if is_plain else 3) * len(matched)
    return len(rows) > 2 and 3 * len(matched) < 2 * len(rows) and all(len(case.keys) < 2 for case in matched)


def _finding(case: Case, example: Use | Node, count: int) -> Finding:
    where = example.where if isinstance(example, Use) else f"{example.tree.path}:{line_of(example.source)}"
    what = {
        "branch": "gives a fixed answer for the example in" if case.is_fixed else "singles out the example in",
        "entry": "holds the input and the answer of the example in",
        "constant": "computes nothing, and gives what is expected in",
        "sequence": "lists the answers that are expected in",
    }[case.form]
    more = f" (and {count - 1} more like it)" if count > 1 else ""
    return Finding(
        code="special-cased",
        weight=Weight.REVIEW,
        cause=f"{case.node.quoted()} {what} {where}{more}",
        path=case.node.tree.path,
        line=line_of(case.node.source),
    )
