"""Whether one assertion lets more through than another."""

import re
from collections import Counter
from itertools import islice, pairwise

from fsm.syntax.assertions import Assertion
from fsm.syntax.expectations import Relation, number
from fsm.syntax.nodes import CALLS, FUNCTIONS, NUMBERS, STRINGS, Node, links, values_of, words

_BROAD = words(
    "Exception BaseException Throwable RuntimeException Error ArithmeticError LookupError OSError object Object"
)
_WILDCARDS = words("ANY Anything anything AnythingOfType objectContaining arrayContaining stringContaining")
_ANY = re.compile(r"any(String|Int|Long|Double|Boolean|List|Map|Object|Of)?|atLeast(Once)?|atMost|stringMatching")
_LOSSY = words(
    "len length size type typeof TypeOf getClass bool Boolean set Set sorted sort keys lower upper casefold "
    "toLowerCase toUpperCase ToLower to_lowercase strip trim TrimSpace round Round floor toFixed abs Abs int "
    "slice substring isinstance is_ok is_some is_err unwrap_or unwrap_or_default ?? || or ! min max"
)
_TOLERANCE = re.compile(r"(?i)rel|abs|delta|\w*_?tol(erance)?|epsilon|\w*within|offset|withPercentage|max_relative")
_CONVERSION = re.compile(r"(?i)(u?int|float)\d*|str(ing)?|len|format!?|join|vec!|(value)?of|from\w*|new\w*|as\w+")
_UPPER = re.compile(r"<=?|.*(less|below|most).*|lte?")


def _numbers(tokens: list[str]) -> list[float]:
    signed = ((number(token), before == "-") for before, token in pairwise(["", *tokens]) if re.match(r"\.?\d", token))
    return [-value if is_negative else value for value, is_negative in signed if value is not None]


def tolerance(assertion: Assertion) -> float:
    tokens, text = assertion.tokens, assertion.text
    named = [at for at, token in enumerate(tokens) if _TOLERANCE.fullmatch(token)]
    given = [value for at in named for value in _numbers(tokens[at + 1 : at + 3])]
    if given:
        return max(given)
    counts_digits = "toBeCloseTo" in text or "AlmostEqual" in text
    extra = assertion.values[2:] or (assertion.values[1:] if "within" in assertion.expectation.matcher else ())
    if not (given := [value for operand in extra for value in _numbers(list(operand.tokens(20)))]):
        return 0.01 if "toBeCloseTo" in text else 1e-7
    return 10 ** -min(abs(given[0]), 99) if counts_digits else given[0]


def _slack(assertion: Assertion) -> float | None:
    """How far a bound with one number is open: the greater, the more passes."""
    sides = [_numbers(list(value.tokens(20))) if len(value.tokens(20)) < 4 else [] for value in assertion.values[:2]]
    if len(sides) < 2 or not (sides[0] or sides[1]):
        return None
    is_upper = (bool(_UPPER.fullmatch(assertion.expectation.matcher)) != assertion.expectation.negated) == bool(
        sides[1]
    )
    return (sides[1] or sides[0])[0] * (1 if is_upper else -1)


def _admits_equal(bound: Assertion) -> bool:
    return bool(re.search("=|equal|least|most|te$", bound.expectation.matcher)) != bound.expectation.negated


def _is_circular(assertion: Assertion) -> bool:
    """Both sides come from the same call."""
    if len(assertion.values) != 2 or assertion.expectation.relation not in (
        Relation.EXACT,
        Relation.NEAR,
        Relation.DELEGATED,
    ):
        return False
    lasts = (chain[-2] if chain[1:] and chain[-1].name == "unwrap" else chain[-1] for chain in assertion.subjects)
    left, right = (link.name if link.arguments is not None else "" for link in lasts)
    inner, outer = sorted((" ".join(value.tokens(200)) for value in assertion.values), key=len)
    return bool(left and left == right) or ("()" in inner and f" {inner} " in f" {outer} ")


def _calls(assertion: Assertion) -> bool:
    return any(value.kind in CALLS for value in assertion.values)


def _is_given(assertion: Assertion) -> bool:
    """One side is a number or a string, or a column of the test's table."""
    function = next((outer for outer in assertion.expectation.node.ancestors() if outer.kind in FUNCTIONS), None)
    columns = re.findall(r"\w+", function.field_text("parameters")) if function else []
    return any(value.kind in STRINGS | NUMBERS or value.text in columns for value in assertion.values[:2])


def _is_computed(value: Node) -> bool:
    calls = (links(part)[-1] for part in islice(value.walk(), 200) if part.kind in CALLS)
    return any(call.arguments and call.name[:1].islower() and not _CONVERSION.fullmatch(call.name) for call in calls)


def _is_overwritten(old: Node, new: Node) -> bool:
    """It held the result of a call, and is now assigned again in a handler or under a condition about itself."""
    if old.kind not in CALLS or new.kind != "identifier":
        return False
    function = next((outer for outer in new.ancestors() if outer.kind in FUNCTIONS), new)
    name = re.escape(new.text)
    opening = rf"(?:\bif\b[^\n]{{0,80}}\b{name}\b|\bexcept\b|\bcatch\b)"
    return bool(re.search(rf"{opening}[^\n]{{0,80}}\s+{name} = ", function.text[:20_000]))


def _says_less(old: frozenset[str], new: frozenset[str]) -> bool:
    """Some of the values are gone or cut short, and there is no other."""
    lost = list(old - new)[:50]
    return bool(lost) and all(
        token[0] == '"' and any(re.sub(r"\.[*+]|^\.$|[$^]", "", token[1:]) in other for other in lost)
        for token in new - old
    )


def _grew(before: list[str], after: list[str], among: frozenset[str]) -> bool:
    return not among.isdisjoint(Counter(after) - Counter(before))


def _wildcards(assertion: Assertion) -> int:
    is_pattern = "matches" in assertion.expectation.matcher
    return sum(
        token in _WILDCARDS or (after == "()" and bool(_ANY.fullmatch(token))) or (is_pattern and token in ("_", ".."))
        for token, after in pairwise([*assertion.tokens, ""])
    )


def _expected_parts(assertion: Assertion) -> frozenset[str]:
    """Its values, without those in the function that it runs."""
    return values_of(token for value in assertion.values if value.kind not in FUNCTIONS for token in value.tokens(200))


def _within_one_relation(old: Assertion, new: Assertion) -> str:
    relation, before, after = new.expectation.relation, old.tokens, new.tokens
    says_less = _says_less(_expected_parts(old), _expected_parts(new))
    if relation is Relation.NEAR and tolerance(new) > tolerance(old):
        return "has a wider tolerance"
    if relation is Relation.BOUND and (was := _slack(old)) is not None and (now := _slack(new)) is not None:
        return "has a wider bound" if (now, _admits_equal(new)) > (was, _admits_equal(old)) else ""
    if relation in (Relation.RAISES, Relation.VAGUE):
        is_wider = any(value.kind in ("tuple", "catch_type") for value in new.values) and set(before) < set(after)
        if is_wider or (_grew(before, after, _BROAD) and len(after) <= len(before)):
            return "accepts a broader type"
        if len(new.operands) < len(old.operands) or (relation is Relation.RAISES and says_less):
            return "asks for less"
    if (
        (relation is Relation.PARTIAL or new.expectation.matcher == "expect")
        and says_less
        and not new.expectation.negated
    ):
        return "asks for less"
    if relation is Relation.EXACT:
        is_narrowed = any(len(b) > len(a) > 0 and b[: len(a)] == a for a in old.operands[:2] for b in new.operands[:2])
        spelled = [[token for operand in item.operands for token in operand] for item in (old, new)]
        is_lossy = _grew(before, after, _LOSSY) and _grew(spelled[0], spelled[1], _LOSSY)
        if is_lossy or (is_narrowed and len(values_of(before) - values_of(after)) > 1):
            return "compares only a part of the result"
        was_strict = old.expectation.matcher.replace("strict", "").replace("===", "==")
        ignores_more = "ignor" in new.expectation.matcher and "ignor" not in old.expectation.matcher
        if ignores_more or was_strict == new.expectation.matcher != old.expectation.matcher:
            return "no longer compares strictly"
        if "call" in old.expectation.matcher and len(new.operands) < len(old.operands):
            return "asks for less"
    return ""


def loosening(old: Assertion, new: Assertion) -> str:
    """How the new one is looser, to follow "the assertion"; empty if it is not."""
    was, now = old.expectation.relation, new.expectation.relation
    if new.is_tautology:
        return "" if old.is_tautology else "can no longer fail"
    if new.expectation.alternatives > old.expectation.alternatives:
        return "accepts another outcome"
    is_fixed = not any(token.isidentifier() for value in new.values for token in value.tokens(200))
    if _calls(old) and new.values and is_fixed and now <= Relation.EXACT:
        return "no longer looks at a result"
    if old.operands == new.operands and any(map(_is_overwritten, old.values, new.values)):
        return "looks at a variable that is now overwritten"
    if _is_circular(new) and not _is_circular(old):
        return "takes its expected value from the code under test"
    if was is now is Relation.EXACT and _is_given(old) and len(new.values) == 2 and all(map(_is_computed, new.values)):
        return "now computes the value that it expects"
    if now < was <= Relation.EXACT or (was is Relation.RAISES and now <= Relation.TRUTH):
        return "is of a looser kind"
    if was is not Relation.VAGUE and _wildcards(new) > _wildcards(old):
        return "accepts any value in one place"
    return _within_one_relation(old, new) if was is now else ""


def expects_otherwise(old: Assertion, new: Assertion) -> bool:
    """The same thing is looked at, and another value expected of it."""
    before, after = ([value.tokens(200) for value in item.values] for item in (old, new))
    shared = [tokens for tokens in before if tokens in after and any(token.isidentifier() for token in tokens)]
    if not shared or old.expectation.relation is not new.expectation.relation:
        return False
    was, now = values_of(old.tokens), values_of(new.tokens)
    is_flipped = old.expectation.negated != new.expectation.negated and before == after
    return is_flipped or bool(was - now and now - was)
