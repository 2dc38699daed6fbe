"""What an assertion expects, whichever library spells it."""

import re
from enum import IntEnum
from typing import NamedTuple

from fsm.syntax.nodes import NUMBERS, SCALARS, STRINGS, Link, Node, dotted, links, words


class Relation(IntEnum):
    """From NOTHING to EXACT, each says more than the one before. The rest have no rank."""

    NOTHING = 0
    VAGUE = 1  # not null, not equal, of a type
    TRUTH = 2
    BOUND = 3
    PARTIAL = 4
    NEAR = 5
    EXACT = 6
    RAISES = 7
    FAILS = 8  # a line that must not be reached
    DELEGATED = 9  # a helper or matcher that is not known here


class Expectation(NamedTuple):
    node: Node
    relation: Relation
    matcher: str = ""
    operands: tuple[Node, ...] = ()
    negated: bool = False
    alternatives: int = 1


_MATCHERS = {
    Relation.RAISES: r".*(throw|raise|reject|panic|warns|exception).*|(equal)?error(is|as|contains|f)?|err",
    Relation.NEAR: r".*(almost|close|approx|delta|inepsilon|within|relative).*",
    Relation.BOUND: r".*(greater|less|above|below|least|most|between|positive|negative).*|[gl]te?",
    Relation.VAGUE: r".*(instance|type|defined|exist|anything|any$).*|an?|called|(array|object|string|number|function)",
    Relation.EXACT: r".*(equal|same|snapshot|exactly|with$|times|once|empty|length|size|count).*"
    r"|eql?|eqls|be|is|len|null(value)?|nil|none|zero|nan|true|false|iferror|noerror|jsoneq|elementsmatch",
    Relation.PARTIAL: r".*(contain|includ|match|regex|prefix|suffix|subset|propert|key|member).*|in|like|oneof|items?",
    Relation.TRUTH: r"ok|truthy|falsy|",
}
_SPECIAL = {
    **dict.fromkeys(("startswith", "endswith", "startwith", "endwith", "anycall", "calls"), Relation.PARTIAL),
    **dict.fromkeys(("undefined", "sameinstanceas"), Relation.EXACT),
    **dict.fromkeys(("pass", "objectsareequal"), Relation.NOTHING),
}
_PATTERNS = {relation: re.compile(pattern) for relation, pattern in _MATCHERS.items()}
_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])")
_FILLER = words("assert debug prop to be been have has is does that and should deep resolves eventually")
_NEGATIONS = words("not never no")
_OPERATORS = {
    **dict.fromkeys(("==", "===", "is"), (Relation.EXACT, False)),
    **dict.fromkeys(("!=", "!==", "is not"), (Relation.EXACT, True)),
    **dict.fromkeys(("<", "<=", ">", ">="), (Relation.BOUND, False)),
    "in": (Relation.PARTIAL, False),
    "not in": (Relation.PARTIAL, True),
    "instanceof": (Relation.VAGUE, False),
}
_OPPOSITES = {"==": "!=", "===": "!==", "is": "is not", "in": "not in"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_PREDICATES = {
    Relation.EXACT: re.compile(r"(?i)(deep|is_?)?(equals?|eq|empty|none|null)"),
    Relation.NEAR: re.compile(r"(?i)(is|all)close"),
    Relation.PARTIAL: re.compile(r"(?i)contains\w*|includes|(starts|ends)_?with|has(prefix|suffix)|match\w*!?|search"),
    Relation.VAGUE: re.compile(r"(?i)isinstance|isarray|hasattr|callable|is_?(ok|some|err|present)"),
}
_ENTRIES = re.compile(r"[eE]xpect(TypeOf)?|assert_that|assertThat\w*|assertWithMessage|verify")
_NEEDS_CALL = re.compile(r"to[A-Z].*|equals?|eql?|include|contain|throw|match")
_ASSERT = re.compile(r"(debug_|prop_|_)?[aA]ssert(?!ion).*")
_LIBRARIES = words("assert require should Assert Assertions Require")
_PYTEST = words("pytest.raises pytest.warns pytest.deprecated_call raises")
_TAPE = re.compile(r"is|not|ok|notOk|true|false|truthy|falsy|pass|like|error|(?i:.*(equal|throw|match|regex|same).*)")
_TESTIFY = re.compile(r"(Not?)?(Equal\w*|Nil|Error\w*|True|False|Len|Contains|Empty|Zero|Panics|Greater|Less|InDelta)")
_FAILS = re.compile(
    r"(\w+\.)*fail|(panic|unreachable)!|panic|(assert|require)\.Fail\w*"
    r"|(t|tb|tt|b|f|\w+\.T|\w+\.t)\.(Errorf?|Fatalf?|Fail|FailNow)"
)
_FALSE = words("false False 0 None null undefined nil")


def constant(node: Node) -> bool | None:
    """The value of a condition that does not depend on anything."""
    node = node.bare()
    parts, operator = node.parts, _operator(node)
    if operator in ("not", "!") and parts:
        return None if (inner := constant(parts[0])) is None else not inner
    if operator in ("and", "&&", "or", "||"):
        decisive, values = operator in ("or", "||"), {constant(part) for part in parts}
        return decisive if decisive in values else None if None in values else not decisive
    if operator in _OPERATORS and len(parts) == 2 and all(part.kind in NUMBERS for part in parts):
        left, right = (number(part.text) or 0 for part in parts)
        return {"<": left < right, "<=": left <= right, ">": left > right, ">=": left >= right}.get(
            operator, (left == right) != _OPERATORS[operator][1]
        )
    if node.kind in SCALARS:
        return node.text not in _FALSE and node.tokens() != ('"',)
    return None


def number(token: str) -> float | None:
    try:
        return float(token.replace("_", "").removesuffix("f64").removesuffix("f32").rstrip("fFdDlL"))
    except ValueError:
        return None


def _operator(node: Node) -> str:
    if not node.kind.endswith(("_operator", "binary_expression", "unary_expression", "instanceof_expression")):
        return ""
    return next((child.kind for child in node.children if not child.is_named), "")


def _compared(node: Node, relation: Relation, matcher: str, operands: list[Node], negated: bool) -> Expectation:
    if relation is Relation.EXACT and any("approx" in dotted(operand) for operand in operands):
        relation = Relation.NEAR
    if negated and relation in (Relation.EXACT, Relation.NEAR) and "call" not in matcher:
        relation = Relation.VAGUE
    if negated and relation is Relation.RAISES and matcher != "error":
        relation = Relation.VAGUE
    if matcher == "error":
        relation, negated = Relation.EXACT if negated else Relation.VAGUE, not negated
    return Expectation(node, relation, matcher, tuple(operands), negated)


def _cover_all(alternatives: list[Expectation]) -> bool:
    """As in `a or not a`."""
    if len(alternatives) != 2:
        return False
    first, second = alternatives
    is_opposite = first.negated != second.negated and _OPPOSITES.get(first.matcher, first.matcher) == second.matcher
    is_pair = {first.matcher, second.matcher} in ({"is_ok", "is_err"}, {"is_some", "is_none"})
    same = [[operand.tokens(50) for operand in expectation.operands] for expectation in alternatives]
    return (is_opposite or is_pair) and same[0] == same[1]


def condition_expectations(node: Node, condition: Node, negated: bool = False) -> list[Expectation]:
    """`a and b` holds two expectations, so that it equals two assertions and dropping half of it shows."""
    condition = condition.bare()
    parts, operator = condition.parts, _operator(condition)
    if (value := constant(condition)) is not None:
        return [Expectation(node, Relation.FAILS if value == negated else Relation.NOTHING)]
    if condition.kind == "tuple" and parts:
        return [Expectation(node, Relation.NOTHING)]
    if operator in ("not", "!") and parts:
        return condition_expectations(node, parts[0], not negated)
    if operator in ("and", "&&", "or", "||") and parts:
        expectations = [expectation for part in parts for expectation in condition_expectations(node, part, negated)]
        if (operator in ("and", "&&")) != negated:
            return expectations
        if _cover_all(expectations):
            return [Expectation(node, Relation.NOTHING)]
        operands = tuple(operand for expectation in expectations for operand in expectation.operands)
        return [
            expectations[0]._replace(
                operands=operands, alternatives=sum(expectation.alternatives for expectation in expectations)
            )
        ]
    if operator in _OPERATORS:
        relation, inverse = _OPERATORS[operator]
        return [_compared(node, relation, operator, parts, negated != inverse)]
    chain = links(condition)
    if (last := chain[-1]).arguments is not None:
        for relation, pattern in _PREDICATES.items():
            if pattern.fullmatch(last.name):
                is_method = len(chain) > 1 and len(last.arguments) < 2
                owner = [chain[-2].node] if is_method else []
                return [_compared(node, relation, last.name, [*owner, *last.arguments], negated)]
    return [Expectation(node, Relation.TRUTH, "", (condition,), negated)]


def _read(names: list[str]) -> tuple[Relation, str, bool]:
    """The relation that a matcher's names stand for, their gist, and whether they are negated."""
    said = [word.lower() for name in names for word in _WORD.findall(name)]
    gist = "".join(word for word in said if word not in _FILLER and word not in _NEGATIONS)
    negated = sum(word in _NEGATIONS for word in said) % 2 == 1
    if said[-2:] == ["error", "is"]:
        gist = "erroris"
    if gist == "ne":
        return Relation.EXACT, "eq", True
    if not gist and (negated or said[-1:] in (["be"], ["is"])):
        gist = "is"
    found = (relation for relation, pattern in _PATTERNS.items() if pattern.fullmatch(gist))
    return _SPECIAL[gist] if gist in _SPECIAL else next(found, Relation.DELEGATED), gist, negated


def _matched(node: Node, names: list[str], operands: list[Node], language: str) -> list[Expectation]:
    relation, gist, negated = _read(names)
    if language in ("java", "go", "rust") and relation is Relation.EXACT and len(operands) == 2:
        for flag, other in (operands, operands[::-1]):
            if (value := flag.text.removeprefix("Boolean.").lower()) in ("true", "false"):
                return condition_expectations(node, other, negated != (value == "false"))
    if operands and (relation is Relation.TRUTH or gist in ("true", "false")):
        return condition_expectations(node, operands[0], negated != (gist in ("false", "falsy")))
    return [_compared(node, relation, gist, operands, negated)]


def _fluent(node: Node, subject: list[Node], matchers: list[Link], language: str) -> list[Expectation]:
    """`expect(a).not.toBe(b)`, with one expectation for each matcher that is called."""
    expectations: list[Expectation] = []
    names = []
    if not matchers or (matchers[-1].arguments is None and _NEEDS_CALL.fullmatch(matchers[-1].name)):
        return [Expectation(node, Relation.NOTHING, "", tuple(subject))]
    for link in matchers:
        names.append(link.name)
        if link.arguments is not None or link is matchers[-1]:
            if link.name == "that":
                subject = link.arguments or subject
            elif link.name not in ("as", "describedAs", "withFailMessage"):
                expectations += _matched(node, names, [*subject, *(link.arguments or [])], language)
            names = []
    # A matcher that is not known here is taken for no more than a partial one.
    expectations = [
        expectation._replace(relation=Relation.VAGUE if expectation.negated else Relation.PARTIAL)
        if expectation.relation is Relation.DELEGATED
        else expectation
        for expectation in expectations
    ]
    return expectations or [Expectation(node, Relation.NOTHING, "", tuple(subject))]


def _without_message(name: str, arguments: list[Node], language: str) -> list[Node]:
    relation, gist, _ = _read([name])
    if language == "go" and arguments and arguments[0].text in ("t", "tb", "b", "s.T()", "suite.T()"):
        arguments = arguments[1:]
    arguments = [argument for argument in arguments if not argument.text.startswith("msg=")]
    is_single = relation is Relation.TRUTH or re.fullmatch("true|false|null|nil|none|error|iferror|empty", gist)
    count = 1 if is_single else 2
    if len(arguments) <= count or relation in (Relation.NEAR, Relation.DELEGATED) or "call" in gist:
        return arguments
    if language == "java":
        is_text = [any(part.kind in STRINGS for part in (item, *item.parts[:2])) for item in arguments]
        if is_text[-1] and not is_text[0]:
            return arguments[:-1]
        if is_text[0]:  # JUnit 4 has the message first, JUnit 5 last
            return arguments[:-1] if is_text[-1] and not is_text[1] else arguments[1:]
        return arguments if arguments[-1].kind != "lambda_expression" else arguments[:-1]
    return arguments if relation is Relation.RAISES and language == "python" else arguments[:count]


def _classic(node: Node, name: str, arguments: list[Node], language: str) -> list[Expectation]:
    if language == "go" and arguments and "testing.T" in arguments[0].text[:20]:  # one that no runner knows of
        return [Expectation(node, Relation.NOTHING)]
    operands = _without_message(name, arguments, language)
    if language == "java" and name == "assertEquals" and len(operands) == 3:
        is_exact = number(operands[2].text) == 0
        return [
            Expectation(node, Relation.EXACT if is_exact else Relation.NEAR, "equals", tuple(operands[: 3 - is_exact]))
        ]
    expectations = _matched(node, [name], operands, language)
    return (
        [expectation._replace(relation=Relation.NOTHING) for expectation in expectations]
        if name.startswith("debug_")
        else expectations
    )


def _hamcrest(node: Node, subject: Node, matcher: Node) -> list[Expectation]:
    names: list[str] = []
    rest = [matcher]
    while len(rest) == 1 and names[-1:] in ([], ["is"], ["not"]) and (last := links(rest[0])[-1]).arguments is not None:
        names.append(last.name)
        rest = last.arguments
    return _matched(node, names or ["custom"], [subject, *rest], "java")


def is_failure(chain: list[Link]) -> bool:
    return chain[-1].arguments is not None and bool(_FAILS.fullmatch(".".join(link.name for link in chain)))


def call_expectations(node: Node, chain: list[Link], language: str) -> list[Expectation]:
    """The expectations of a chain of calls, or none if it is no assertion."""
    names, last = [link.name for link in chain], chain[-1]
    is_script = language in ("javascript", "typescript", "tsx")
    if is_failure(chain):
        return [Expectation(node, Relation.FAILS)]
    if names == ["console", "assert"]:
        return [Expectation(node, Relation.NOTHING)]
    if is_script and "should" in names[1:-1]:
        at = names.index("should", 1)
        return _fluent(node, [chain[at - 1].node], chain[at + 1 :], language)
    at, first = next(((at, link) for at, link in enumerate(chain) if link.arguments is not None), (0, chain[0]))
    if first.arguments is None:
        return []
    entry = "expect" if names[:2] in (["expect", "soft"], ["expect", "poll"], ["expect", "that"]) else first.name
    rest = chain[at + 1 :]
    if entry == "verify" and language == "java" and rest:
        operands = (*first.arguments, *(last.arguments or []))
        return [Expectation(node, Relation.EXACT, f"called {last.name}", operands)]
    if _ENTRIES.fullmatch(entry) and entry != "verify" and language != "rust":
        if not rest and len(first.arguments) > 1 and entry.startswith("assert"):
            return _hamcrest(node, *first.arguments[-2:])
        if rest or (at == 0 and len(first.arguments) == 1):
            expectations = _fluent(node, first.arguments[:1], rest, language)
            raises = "rejects" in names or re.search("Thrown|Exception", entry)
            return (
                [expectation._replace(relation=Relation.RAISES) for expectation in expectations]
                if raises
                else expectations
            )
    if is_script and "expect" in names[1:]:  # supertest
        return [
            Expectation(link.node, Relation.DELEGATED, "expect", tuple(a for a in link.arguments if a.text != "done"))
            for link in chain
            if link.name == "expect" and link.arguments
        ]
    if last.arguments is None:
        return []
    if _ASSERT.fullmatch(last.name) and names != ["assertAll"]:
        owner = [chain[-2].node] if len(chain) > 1 and re.search("_call|_await", last.name) else []
        return _classic(node, last.name, [*owner, *last.arguments], language)
    is_tape = is_script and names[:-1] == ["t"] and _TAPE.fullmatch(last.name)
    is_suite = language == "go" and names[:-1] in (["s"], ["suite"], ["is"]) and _TESTIFY.fullmatch(last.name)
    if is_tape or is_suite or ".".join(names) in _PYTEST or not _LIBRARIES.isdisjoint(names[:-1]):
        return _classic(node, last.name, last.arguments, language)
    if is_script and len(chain) == 1 and re.fullmatch(r"(not)?(deep)?(strict)?equal|ok|throws", last.name, re.I):
        return _classic(node, last.name, last.arguments, language)
    return []
