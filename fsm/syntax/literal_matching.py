"""Whether a place that picks a fixed answer was written for an example in the tests."""

import re

from fsm.syntax.literal_cases import Case, Product
from fsm.syntax.literal_examples import Examples, Use
from fsm.syntax.literals import Node, is_number, name_of, rarity

_MOST_USES = 40


class Matcher:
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
        if len(found) < 2 or 2 * len(set(case.answers)) <= len(case.answers):  # as the months' lengths
            return None
        ends_with_the_tests = is_number(case.answers[-1]) and sum(map(bool, found)) > 1
        return found[-1] if all(found) or ends_with_the_tests else None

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
                if _picks(case, inputs, names) or (is_named and _is_guarded(case, answer)):
                    return expected
                if is_named and _is_result(case, answers, expected, self._examples.near(expected)):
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
        for key, uses in given.items() if 3 * len(given) >= 2 * len(keys[:20]) else ():
            for use in uses[:_MOST_USES]:
                arguments = _arguments(use)
                is_whole = all(value in case.keys or not rarity(value) for value in arguments)
                if rarity(key) == 2 and (case.is_fixed or (is_whole and (use.callee or not is_number(key)))):
                    return use
                if is_whole and use.callee and (case.is_fixed or _is_all_literal(use)):
                    return use
                if case.is_fixed and not use.callee and len(given) == len(keys) > 1:
                    return use
        return self._joined(case, names)

    def _joined(self, case: Case, names: frozenset[str]) -> Use | None:
        """The condition spells out several values that a test gives one after the other."""
        for pieces in (list(case.pinned), *map(_pieces, case.keys[:20])):
            for use in self._inputs(pieces[0], names)[:_MOST_USES] if len(pieces) > 1 else ():
                following = self._examples.uses[use.order : use.order + len(pieces)]
                if [other.value for other in following] == pieces:
                    return use
        return None

    def _inputs(self, value: str, names: frozenset[str]) -> list[Use]:
        return [
            use
            for use in self._uses(value)
            if use.callee in names
            or (self._examples.names(use, names) and not use.is_asserted and (not use.callee or _is_example(value)))
        ]


def _arguments(use: Use) -> list[str]:
    """The values that are given in one call with this one."""
    return (use.call.values() if use.call else []) or [use.value]


def _is_all_literal(use: Use) -> bool:
    return use.call is not None and all(argument.values() for argument in use.call.children)


def _is_result(case: Case, answers: list[str], expected: Use, near: list[Use]) -> bool:
    """Whatever leads to it, only a computation should give such an answer."""
    if case.form != "branch" or not expected.is_asserted:
        return False
    if len(answers) > 2:
        return {use.value for use in (expected, *near) if use.is_asserted}.issuperset(answers)
    return is_number(expected.value) and len(expected.value.strip("0.")) > 3 and expected.value in case.node.values()


def _is_example(value: str) -> bool:
    return rarity(value) == 2 and len(value) > 5


def _pieces(key: str) -> list[str]:
    return [piece for piece in re.split(r"[\s,|:;/_()\[\]{}'\"\x00-]+", key[:200]) if piece]


def _picks(case: Case, inputs: list[Use], names: frozenset[str]) -> bool:
    given = {use.value for use in inputs if not use.is_asserted or use.callee in names}
    given |= {use.value for use in inputs if _is_example(use.value) and use.value not in case.answers}
    given |= {value.strip().lower() for value in given}
    pieces = {piece for value in given for piece in _pieces(value)}
    keys = [key for key in case.keys if rarity(key)]
    if any(len(_pieces(value)) > 1 and {*_pieces(value)} <= {*keys} for value in given):
        return True
    return any(key in given or (len(_pieces(key)) > 1 and pieces.issuperset(_pieces(key))) for key in keys)


def _is_guarded(case: Case, answer: str) -> bool:
    """By any particular value, as that may be a part, a measure or an encoding of the input."""
    is_telling = case.form == "branch" or rarity(answer) == 2 or all(map(is_number, case.keys))
    return case.counts_calls or (is_telling and any(rarity(key) and key != answer for key in case.keys))
