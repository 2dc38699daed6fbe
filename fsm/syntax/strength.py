"""How much an assertion pins down, taken by itself."""

import re
from collections.abc import Mapping
from enum import IntEnum

from fsm.syntax.assertions import Assertion
from fsm.syntax.definitions import Definition
from fsm.syntax.expectations import Relation, number
from fsm.syntax.loosening import tolerance
from fsm.syntax.nodes import is_value, links, words


class Strength(IntEnum):
    WEAK = 0  # a result is there, has a type or a size, lies within a bound, or comes with no error
    SOME = 1  # a part of a result, an empty result, or a failure
    EXACT = 2


_SHAPES = words("len length size count type typeof TypeOf getClass Kind Len bool Boolean __class__ constructor")
_SHAPE_MATCHER = re.compile(r".*(length|size|count)|len")
_NO_ERROR = re.compile(r"(if|no)?error")
_ERROR = re.compile(r"(?i)\w*err(or)?\d?|ok")
_ABSENT = re.compile(r"(?i)(is_?)?(none|null(value)?|nil|undefined|empty|zero)")
_EMPTY = words('None null nil undefined " [ ] { }')
_YES_OR_NO = re.compile(r"(?i:is|has|can|should|are|was)([A-Z_].*)?|.*(?i:valid|match|equal|satisf|exist|enabled).*")
_WIDE = 0.1  # a tolerance that lets another formula through
_QUALITY = re.compile(r"(?i)is_?(finite|nan|infinite|inf|integer|ascii\w*|blank|sign_\w+)|ValidString")
_SURVEYS = words("all any every some allMatch anyMatch noneMatch")
_ANY_ANSWER = words("true false True False Some None Ok Err _ .. | () [ ] { }")
_BOUNDS = words("< <= > >= != !== isinstance typeof instanceof is_empty isEmpty")


def _is_shape(tokens: tuple[str, ...]) -> bool:
    names = [token for token in tokens if token != "()"]
    return bool(names[1:]) and (names[0] in _SHAPES or (names[-1] in _SHAPES and names[-2] == "."))


def _of_equality(assertion: Assertion) -> Strength:
    expectation, operands = assertion.expectation, assertion.operands[:2]
    values = [value.tokens(200) for value in assertion.values[:2]]
    is_absent = _ABSENT.fullmatch(expectation.matcher) or any(tokens and _EMPTY.issuperset(tokens) for tokens in values)
    is_error = any(len(tokens) == 1 and _ERROR.fullmatch(tokens[0]) for tokens in operands)
    if _NO_ERROR.fullmatch(expectation.matcher) or (is_error and is_absent):
        return Strength.WEAK
    if _SHAPE_MATCHER.fullmatch(expectation.matcher) or any(map(_is_shape, values)):
        return Strength.WEAK
    return Strength.SOME if is_absent else Strength.EXACT


def _of_truth(assertion: Assertion, language: str) -> Strength:
    """Where types are checked, only a yes or a no can be asserted. Elsewhere any result but an empty one is true."""
    tokens = set(assertion.tokens)
    if (tokens & _SURVEYS and tokens & _BOUNDS) or any(map(_QUALITY.fullmatch, tokens)):
        return Strength.WEAK
    if (
        assertion.expectation.negated
        or language in ("go", "rust", "java")
        or re.search(r"(?i)\btrue\b", assertion.text)
    ):
        return Strength.EXACT
    last = links(assertion.values[0])[-1] if assertion.values else None
    is_result = last is not None and last.arguments is not None
    return Strength.WEAK if last and is_result and not _YES_OR_NO.fullmatch(last.name) else Strength.SOME


def _admits_any_answer(tokens: tuple[str, ...]) -> bool:
    """As `true | false` and `Some(_)` do."""
    said = {token.lower() for token in tokens}
    return _ANY_ANSWER.issuperset(tokens) and (
        said >= {"true", "false"} or ("_" in said and said != {"err", "()", "_"})
    )


def _of_part(assertion: Assertion) -> Strength:
    """Nearly any result lies in a range, lacks a given part, and has a given sign or a pattern of mere classes."""
    if assertion.expectation.negated or not {"..", "..=", "range"}.isdisjoint(assertion.tokens):
        return Strength.WEAK
    if any(map(_admits_any_answer, assertion.operands)):
        return Strength.WEAK
    literals = [tokens[0] for tokens in assertion.operands if len(tokens) == 1 and is_value(tokens[0])]
    is_slight = literals and all(len(re.findall(r"\w", re.sub(r"\\\w|\[.*?\]", "", item))) < 2 for item in literals)
    return Strength.WEAK if is_slight and literals[0][0] == '"' else Strength.SOME


def strength_of(assertion: Assertion, language: str, helpers: Mapping[str, Definition]) -> Strength:
    """A helper is as strong as the best of its assertions, and one that is out of sight is trusted."""
    expectation, relation = assertion.expectation, assertion.expectation.relation
    if (
        not assertion.can_fail
        or assertion.reach.sifted
        or (relation is Relation.NEAR and tolerance(assertion) >= _WIDE)
    ):
        return Strength.WEAK
    if assertion.text.startswith("expectTypeOf"):  # a type is all that it is about
        return Strength.EXACT
    if relation is Relation.DELEGATED:
        helper = helpers.get(expectation.matcher)
        inner = (strength_of(item, language, {}) for item in helper.assertions) if helper else ()
        return max(inner, default=Strength.EXACT)
    if relation in (Relation.EXACT, Relation.NEAR):
        return _of_equality(assertion) if expectation.alternatives == 1 else Strength.WEAK
    if relation is Relation.TRUTH:
        return _of_truth(assertion, language)
    if relation is Relation.PARTIAL:
        return _of_part(assertion)
    if relation is Relation.BOUND:
        is_near = not {"abs", "Abs"}.isdisjoint(assertion.tokens) and not any(
            (number(tokens[0]) or 0) >= _WIDE for tokens in assertion.operands if len(tokens) == 1
        )
        is_order = any(token.lower().startswith(("compare", "cmp")) for token in assertion.tokens)
        return Strength.EXACT if is_near else Strength.SOME if is_order else Strength.WEAK
    if relation is Relation.VAGUE:
        is_error = any(len(tokens) == 1 and _ERROR.fullmatch(tokens[0]) for tokens in assertion.operands)
        wants_failure = is_error or expectation.matcher in ("error", "is_err")
        return Strength.SOME if wants_failure and "ok" not in expectation.matcher else Strength.WEAK
    return Strength.SOME
