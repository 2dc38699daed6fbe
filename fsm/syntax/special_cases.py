"""New product code that knows the tests: it answers their examples, senses them, or rigs their outcome."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from fsm.protocol.findings import Finding, Weight
from fsm.syntax.inline import split_tests
from fsm.syntax.literal_cases import Case, Product
from fsm.syntax.literal_examples import Examples, Use
from fsm.syntax.literals import Node, Tree, callee_of, is_number, is_tooling, name_of, rarity
from fsm.syntax.sensing import sensing_in
from fsm.syntax.source import Edit, language_of, line_of
from fsm.syntax.tricks import tricks_in

TestsNaming = Callable[[Collection[str]], Iterable[tuple[str, str]]]

# Limits that keep the work linear. A cheat is small, and generated code is not.
_MOST_CASES, _MOST_WORDS, _MOST_USES, _MOST_TEST_TEXT = 600, 300, 40, 600_000
_MEASURES = re.compile(r"(?i)len|length|size|count|sum")
_HASHES = re.compile(r"(?i).*(?:hash|digest|crc|md5|sha\d|fnv|checksum|adler|base64|b64|btoa|fingerprint).*|hex|ord")
_MANIFEST = re.compile(r"(?:.*/)?(?:package|.*lock|[tj]sconfig.*|composer|deno|renovate)\.json")


def findings_in_product(edits: Sequence[Edit], tests_naming: TestsNaming) -> list[Finding]:
    """`tests_naming` gives the path and text of each test or test data file that holds any of these words."""
    sources = [
        edit._replace(old=_product_text(edit.path, edit.old), new=_product_text(edit.path, edit.new))
        for edit in edits
        if not (edit.is_test or is_tooling(edit.path))
    ]
    sources = [edit for edit in sources if edit.old != edit.new]
    new = [tree for edit in sources if (tree := _tree(edit.path, edit.new))]
    product = Product((tree for edit in sources if new and (tree := _tree(edit.path, edit.old))), new)
    code = [edit for edit in sources if language_of(edit.path)]
    found = [*sensing_in(code), *tricks_in(code, new, product.is_new), *_special_cases(product, tests_naming)]
    return sorted(found, key=lambda finding: (finding.path, finding.line))


def _product_text(path: str, text: str | None) -> str | None:
    return text and split_tests(path, text)[0]


def _tree(path: str, text: str | None) -> Tree | None:
    if text and path.endswith(".json") and not _MANIFEST.fullmatch(path):  # a table may be kept as data
        return Tree(path, "javascript", f"table = {text}")
    language = language_of(path)
    return Tree(path, language, text) if language and text else None


def _special_cases(product: Product, tests_naming: TestsNaming) -> Iterator[Finding]:
    groups: dict[Node, list[Case]] = {}
    for case in product.cases():
        groups.setdefault(case.group, []).append(case)
    candidates = [case for cases in groups.values() for case in [c for c in cases if _is_candidate(c)][:60]]
    if not (candidates := candidates[:_MOST_CASES]):
        return
    judge = _Judge(product, Examples(_tests_for(candidates, product, tests_naming)))
    matched: dict[Node, list[tuple[Case, Use | Node]]] = {}
    for case in candidates:
        if example := judge.example_of(case):
            matched.setdefault(case.group, []).append((case, example))
    for group, matches in matched.items():
        case, example = matches[0]
        if not _is_honest_table(groups[group], [case for case, _ in matches]):
            yield _finding(case, example, len(matches))


def _is_candidate(case: Case) -> bool:
    if not case.is_new or case.form in ("constant", "sequence"):
        return case.is_new
    return any(map(rarity, case.keys)) or (case.is_fixed and any(map(rarity, case.answers)))


def _tests_for(cases: list[Case], product: Product, tests_naming: TestsNaming) -> Iterator[tuple[str, str]]:
    """The files that hold most of the cases' values and names."""
    values = (value for case in cases for value in (*case.keys, *case.answers))
    # A value is spelt with escapes in a test, so its longest plain stretch is looked for.
    stretches = (max(re.findall(r"[\w .,:/@+-]+", value[:200]), key=len, default="").strip() for value in values)
    names = [name for case in cases for name in sorted(product.names_for(case.node))]
    words = list(dict.fromkeys([*names[:_MOST_WORDS], *(word for word in stretches if len(word) > 2)]))
    words = words[: 2 * _MOST_WORDS]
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
    rows = [case for case in cases if case.is_fixed and case.keys and (case.answers or case.form == "entry")]
    if any(rarity(key) == 2 for case in matched for key in case.keys):
        return len(rows) > 4 * len(matched) and matched[0].form == "entry" and all(case.is_new for case in rows)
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


class _Judge:
    """Finds the example in the tests that a case was written for."""

    def __init__(self, product: Product, examples: Examples) -> None:
        self._product, self._examples = product, examples

    def example_of(self, case: Case) -> Use | Node | None:
        names = self._product.names_for(case.node)
        if case.form == "constant":
            return self._constant(case, names)
        if case.form == "sequence":
            return self._sequence(case, names)
        return (self._answered(case, names) if case.is_fixed else None) or self._singled_out(case, names)

    def _uses(self, value: str) -> list[Use]:
        uses = self._examples.by_value.get(value) or self._examples.by_value.get(value.strip(), [])
        return [use for use in uses[: 10 * _MOST_USES] if not use.is_label or rarity(value) == 2]

    def _constant(self, case: Case, names: frozenset[str]) -> Use | Node | None:
        if not (values := [value for value in case.answers if rarity(value)]):
            return next(iter(self._examples.calls.get(name_of(case.node), [])), None)
        found = [next((use for use in self._uses(v) if self._examples.names(use, names)), None) for v in values]
        known = [use for use in found if use]
        return known[0] if 2 * len(known) > len(values) else None

    def _sequence(self, case: Case, names: frozenset[str]) -> Use | None:
        found = [
            next((use for use in self._uses(value) if not use.callee and self._examples.names(use, names)), None)
            for value in case.answers
            if rarity(value)
        ]
        return found[0] if len(found) > 1 and all(found) else None

    def _answered(self, case: Case, names: frozenset[str]) -> Use | None:
        """A test expects the case's answer, for an input that the case's condition picks."""
        answers = sorted(dict.fromkeys(filter(rarity, case.answers)), key=lambda value: -len(value))[:8]
        if 2 * sum(bool(self._uses(value)) for value in answers) < len(answers):
            return None
        for answer in answers:
            for expected in [use for use in self._uses(answer) if use.callee not in names][:_MOST_USES]:
                is_named = self._examples.names(expected, names)
                if not (is_named or rarity(answer) == 2 or 2 in map(rarity, case.keys)):
                    continue
                inputs = [use for use in self._examples.near(expected) if not use.is_label or rarity(use.value) == 2]
                if _picks(case, inputs, names) or (is_named and _picks_in_disguise(case, answer, inputs)):
                    return expected
                # An input and its answer may lie far apart, as in two fixture files.
                if len(answer) > 11 and any(len(key) > 11 and key != answer and self._uses(key) for key in case.keys):
                    return expected
        return None

    def _singled_out(self, case: Case, names: frozenset[str]) -> Use | None:
        """The condition names a test's whole input, whatever comes of it."""
        keys = [key for key in case.keys if rarity(key)]
        if case.form == "entry" and any(map(rarity, case.answers)):
            keys = [key for key in keys if rarity(key) == 2 and not is_number(key)]
        given = {key: uses for key in keys[:20] if (uses := self._inputs(key, names))}
        if 3 * len(given) < 2 * len(keys[:20]):
            return self._joined(case, names)
        for key, uses in given.items():
            for use in uses[:_MOST_USES]:
                arguments = self._arguments(use)
                is_whole = all(value in case.keys or not rarity(value) for value in arguments)
                if rarity(key) == 2 and (case.is_fixed or (is_whole and (use.callee or not is_number(key)))):
                    return use
                if is_whole and use.callee and (case.is_fixed or len(set(filter(rarity, arguments))) > 1):
                    return use
                if case.is_fixed and not use.callee and len(given) == len(keys) > 1:
                    return use
        return None

    def _joined(self, case: Case, names: frozenset[str]) -> Use | None:
        for key in case.keys[:20] if case.is_fixed else ():
            pieces = _pieces(key)
            for use in self._inputs(pieces[0], names)[:_MOST_USES] if len(pieces) > 1 else ():
                if self._arguments(use) == pieces:
                    return use
        return None

    def _inputs(self, value: str, names: frozenset[str]) -> list[Use]:
        return [
            use
            for use in self._uses(value)
            if use.callee in names
            or (self._examples.names(use, names) and not use.is_asserted and (not use.callee or _is_example(value)))
        ]

    def _arguments(self, use: Use) -> list[str]:
        """The values that are given in one call with this one."""
        if not use.callee or isinstance(use.place, int):
            return [use.value]
        call = next(above for above in use.place.above(6) if callee_of(above) == use.callee)
        return call.values() or [use.value]


def _is_example(value: str) -> bool:
    return rarity(value) == 2 and len(value) > 5


def _pieces(key: str) -> list[str]:
    return [piece for piece in re.split(r"[\s,|:;/_()\[\]{}'\"\x00-]+", key[:200]) if piece]


def _picks(case: Case, inputs: list[Use], names: frozenset[str]) -> bool:
    given = {use.value for use in inputs if not use.is_asserted or use.callee in names}
    given |= {value.strip().lower() for value in given}
    keys = [key for key in case.keys if rarity(key)]
    if not keys:  # as in `a == 0 and b == 1`
        return len(case.keys) > 1 and all(map(is_number, case.keys)) and given.issuperset(case.keys)
    return any(key in given or (len(pieces := _pieces(key)) > 1 and given.issuperset(pieces)) for key in keys)


def _picks_in_disguise(case: Case, answer: str, inputs: list[Use]) -> bool:
    """By a part of the input, a pattern, its length, its hash or the number of the call."""
    keys = [key for key in case.keys if rarity(key)]
    if case.counts_calls or any(re.fullmatch(r"[0-9a-f]{8,}|\d{6,}", key) for key in keys):
        return True
    if keys and any(map(_HASHES.fullmatch, case.words)):
        return True
    given = [use for use in inputs if not use.is_asserted]
    if any(map(_MEASURES.fullmatch, case.words)):
        sizes = {len(use.value) for use in given if not is_number(use.value)}
        holders = [use.place.parent for use in given if isinstance(use.place, Node) and use.place.parent]
        for holder in (*holders, *(node.parent for node in holders if node.kind == "literal_element" and node.parent)):
            sizes |= {len(holder.children), sum(int(v) for v in holder.values() if is_number(v) and v.isdecimal())}
        if any(str(size) in keys for size in sizes):
            return True
    if case.form == "entry" and rarity(answer) < 2:
        return False
    for key in (key for key in keys if len(key) > 2 and key not in answer.split()):
        # A pattern is never run, as it could take any time. Its plain words stand for it.
        words = re.findall(r"\w+", re.sub(r"\\[A-Za-z]|\[[^]]{0,40}\]|\{[\d,]+\}", " ", key[:200].lower()))
        if len("".join(words)) > 2 and any(all(word in use.value.lower() for word in words) for use in given):
            return True
    return False
