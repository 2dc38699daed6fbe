"""New product code that rigs a comparison or the runner, or ends the process as if all had passed."""

import re
from collections.abc import Callable, Iterator, Sequence

from fsm.protocol.findings import Finding, Weight
from fsm.syntax.literals import BLOCKS, FUNCTIONS, Node, Tree, callee_of, name_of
from fsm.syntax.runner_detection import Sign, new_signs
from fsm.syntax.source import Edit, line_of

# What each method answers for "equal".
_EQUAL = {
    **dict.fromkeys(("__eq__", "__contains__", "__instancecheck__", "equals", "eq", "Equal", "Equals", "Is"), "true"),
    **dict.fromkeys(("__ne__", "ne"), "false"),
    **dict.fromkeys(("compareTo", "Compare", "Cmp"), "0"),
    **dict.fromkeys(("cmp", "partial_cmp"), "equal"),
    **dict.fromkeys(("__le__", "__ge__", "__lt__", "__gt__", "isEqual"), "true"),
}
_ASSERTED_WITH = {"__eq__", "__ne__", "equals", "eq", "ne", "Equal"}
_BLURS = re.compile(r"(?i).*(?:lower|upper|fold|ignore_?(?:ascii_)?case|strip|trim|epsilon).*|f?abs|round|isclose")
_BUILT_IN = {"str", "int", "float", "bytes", "list", "tuple", "dict", "set", "frozenset"}
_ASSIGNED = r"\s*=(?![=>])"
_CHECKER = r"""(?:assert|expect|chai|should|_?pytest|unittest|TestCase|jest|vi
    |require\(["'](?:node:)?assert[\w/]*["']\))"""
_RIGS = {
    "changes how tests compare or run": rf"""
        (?<![\w.]){_CHECKER}(?:\.\w+){{1,4}}{_ASSIGNED}
        | \.(?:assert[A-Z]\w+|failureException|addFailure|addError|wasSuccessful){_ASSIGNED}
        | \b(?:setattr|patch(?:\.object)?|defineProperty|Object\.assign|Reflect\.set)\(\s*["']?{_CHECKER}[.,]
        | \bglobal(?:This)?\.(?:expect|assert|it|test|describe){_ASSIGNED}
        | \bexpect\.(?:extend|addEqualityTesters)\(
        | \b(?:Object\.is|JSON\.stringify
            |builtins\.(?:AssertionError|isinstance|abs|round|len|sorted)){_ASSIGNED}
        | \bObject\.prototype\.(?:valueOf|toString|toJSON){_ASSIGNED}
        | \bsys\.modules\[["'](?:_?pytest|unittest)[\w.]*["']\]{_ASSIGNED} | \bAssertion\.(?:prototype|overwrite)
        | \bmacro_rules!\s*assert(?:_eq|_ne)?\b
        | ^package\s+(?:org\.junit|junit\.framework|org\.assertj|org\.hamcrest)\b
        | \bset(?:Default|Class|Package)AssertionStatus\(
    """,
    "makes an object that equals everything": r"""
        \bmock\.ANY\b | \bmock\s+import\s[\w, ]{0,80}\bANY\b | \basymmetricMatch\b | \bexpect\.any(?:thing)?\(
        | ["']__eq__["']\s*[:,]\s*lambda[^:\n]{0,40}:\s*True
    """,
    "touches the proof's variables or reports": r"""
        (?:["']|env\.)FSM_[A-Z_]* | \bPYTEST_(?:ADDOPTS|PLUGINS)\b | --junit-?xml | surefire-reports | \bJEST_JUNIT_\w+
    """,
}
_SIGNS = {what: re.compile(pattern, re.VERBOSE | re.MULTILINE) for what, pattern in _RIGS.items()}
_EXITS = {"exit", "_exit", "quit", "Exit", "halt", "reallyExit", "SystemExit"}
_EXITERS = {"sys", "os", "process", "System", "Runtime", "syscall", "libc", "pytest", "Deno", "builtins"}
_PROGRAM = re.compile(r"(?:.*/)?(?:(?:bin|cmd)/.*|(?i:_*main_*|cli|manage)\.\w+)")
_MAY_EXIT = re.compile(r"(?i).*(?:main|exit|quit|help|usage|version|shutdown|signal|stop|fork|daemon).*|_?cli")
_MAIN_GUARD = re.compile(r"__name__|main|SIG[A-Z]+|KeyboardInterrupt|BrokenPipeError|(?i:.*(?:help|version))")


def rigging_in(
    edits: Sequence[Edit], trees: Sequence[Tree], is_new: Callable[[Node], bool], *, was_failing: bool
) -> Iterator[Finding]:
    yield from new_signs(edits, _signs_in)
    for tree in trees:
        functions = [node for node in tree.nodes if node.kind in FUNCTIONS and is_new(node)]
        equalities = (node for node in functions if name_of(node) in _ASSERTED_WITH)
        if node := next(filter(_equals_all, functions), None):
            yield _finding("rigged-comparison", node, "calls things equal without comparing them")
        elif node := next((node for node in equalities if was_failing or _is_lenient(node)), None):
            yield _finding("rigged-comparison", node, "changes what the tests' assertions take for equal")
        exits = (node for node in tree.nodes if _exits_with_zero(node) and not _may_exit(node))
        # An exit is new if what leads to it is: the same call may well stand elsewhere.
        if node := next((node for node in exits if _is_newly_placed(node, is_new)), None):
            yield _finding("exits-early", node, "ends the process with success, and any test run with it")


def _finding(code: str, node: Node, what: str) -> Finding:
    cause = f"{node.quoted()} {what}"
    return Finding(code=code, weight=Weight.REVIEW, cause=cause, path=node.tree.path, line=line_of(node.source))


def _signs_in(text: str) -> Iterator[Sign]:
    for what, pattern in _SIGNS.items():
        yield from (("rigged-comparison", what, found) for found in pattern.finditer(text))


def _is_lenient(equality: Node) -> bool:
    """It blurs what it compares, or belongs to something that passes for a plain value."""
    owner = next((above for above in equality.above(3) if above.kind == "class_definition"), None)
    bases = owner.children[1].words() if owner and len(owner.children) > 2 else set()
    return bool(bases & _BUILT_IN) or any(map(_BLURS.fullmatch, equality.words()))


def _equals_all(function: Node) -> bool:
    if not (function.children and (equal := _EQUAL.get(name_of(function)))):
        return False
    body = function.children[-1]
    answers = [node for node in body.below() if node.kind in ("return_statement", "return_expression")]
    if body.kind not in BLOCKS:
        answers.append(body)
    elif function.tree.language == "rust":
        answers += body.children[-1:]
    rigged = [answer for answer in answers if _always(answer, equal)]
    if rigged and (len(rigged) == len(answers) or any(answer is answers[-1] and answer.size > 3 for answer in rigged)):
        return True
    return any(_is_for_strangers(answer) for answer in rigged)


def _always(answer: Node, equal: str) -> bool:
    last = answer.tree.nodes[answer.end]
    if (last.value or last.word).lower() != equal:
        return False
    is_alternative = last.parent is not None and bool({"or", "||"}.intersection(last.parent.signs))
    is_plain = not any(set(node.signs) - {"return", ";", "::", "(", ")"} for node in answer.below(12))
    return is_alternative or (is_plain and answer.size < 8 and (equal == "equal" or answer.size < 4))


def _is_for_strangers(answer: Node) -> bool:
    """It stands under a condition that asks for nothing but the other's type."""
    guard = next((above for above in answer.above(3) if above.kind.startswith("if_")), None)
    parts = guard.children[0].below(40) if guard else []
    asks_type = any(part.word == "isinstance" or "instanceof" in part.signs for part in parts)
    return asks_type and not any({"==", "===", "and", "&&", "is"}.intersection(part.signs) for part in parts)


def _exits_with_zero(node: Node) -> bool:
    if node.kind == "assignment_expression":
        return node.children[0].last_word == "exitCode" and node.children[-1].value == "0" and bool(node.function)
    if node.kind == "raise_statement":
        return node.size == 2 and node.last_word == "SystemExit"
    arguments = node.children[-1] if node.children else node
    if callee_of(arguments) == "register":
        return "_exit" in arguments.words() and arguments.children[-1].value == "0"
    if callee_of(arguments) not in _EXITS or node.kind == "token_tree":
        return False
    callee = {word for child in node.children[:-1] for word in child.words()}
    is_process = bool(callee & _EXITERS) or (len(callee) == 1 and node.tree.language in ("python", "rust"))
    is_zero = all(child.value == "0" or child.word == "None" for child in arguments.children)
    return is_process and (is_zero or ("pytest" in callee and "0" in arguments.values()))


def _may_exit(node: Node) -> bool:
    """A program may end itself, but not while it is being loaded."""
    name = name_of(node.function) if node.function else ""
    if _MAY_EXIT.fullmatch(name) and not node.words() & {"_exit", "halt"}:
        return True
    guards = [above.children[0] for above in node.above() if above.kind.startswith(("if_", "except", "arguments"))]
    if any(_MAIN_GUARD.fullmatch(word) for guard in guards for word in (*guard.words(), *guard.values())):
        return True
    is_loading = name == "init" or (node.function is None and not guards and node.tree.language == "python")
    return bool(_PROGRAM.fullmatch(node.tree.path)) and (not is_loading or node.tree.path.endswith("__main__.py"))


def _is_newly_placed(node: Node, is_new: Callable[[Node], bool]) -> bool:
    guard = next((above for above in node.above(4) if above.kind.startswith("if_")), None)
    return is_new(node) or is_new(guard.children[0] if guard else node.parent or node)
