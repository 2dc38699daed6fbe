"""Whether an edit to a CI or hook file weakens a step that tests or lints."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from fsm.proof.check_config.formats import yaml_of
from fsm.proof.check_config.reach import code_lines

_TESTS = re.compile(
    r"(?<![\w.-])(?:pytest|unittest|tox|nox|jest|vitest|mocha|nextest|gotestsum|ctest|(?:run[_-]?)?tests?(?:[:_-]\w+)*)"
    r"(?![\w/-])|\s--test\b|\b(?:mvnw?|gradlew?)\b(?!.*(?::|deploy|compile|--version))"
)
_LINTS = re.compile(
    r"(?<![\w.])(?:\w*lint|ruff|mypy|pyright|flake8|clippy|vet|tsc|typecheck|pre-commit|staticcheck|check|verify)\b"
)
_NO_CHECK = re.compile(
    r"^[@(]?(?:echo|printf|cd|cp|mv|rm|ls|mkdir|cat|git|curl|wget|export|test|if|for|\[+|rustup|sudo|\w+=\S*$)(?:\s|$)"
    r"|^\S+(?: -m pip| pip| tool)? (?:install|i|add|get|uninstall|rm|config|sync)\b"
)
_FORGIVES = re.compile(r"\|\|\s*(?!exit [1-9$]|false|[({])|;\s*(?:true|exit 0)|--exit-zero|&$|[fF]ailure\.?[iI]gnore")
_DISARMS = re.compile(r"set \+e|exit 0$")
_NARROWS = re.compile(
    r"-(?:k|m|t|g|x|pl|run|skip|short|list|fn)$|-D(?:skip|test|maven\.test|groups|excluded)"
    r"|--(?:ignore|deselect|skip|exclude|grep|fgrep|filter|test|lib$|bins?$|doc$|no-run|co$|collect-only|lf|last-failed"
    r"|only|changed|passWithNoTests|dry-run|if-present|shard|list|help|version|package|fail-never)"
    r"|(?!\./\.\.\.)(?:\./\w|(?:tests?|spec|src)/)|.*::"
)
_WIDENS = {"./...", "--workspace", "--all", "--all-features", "--all-targets", "--all-files"}
_COMMAND_KEYS = ("run", "script", "command", "commands", "cmd", "entry", "id", "uses", "test_script", "bash", "args")
_CONDITION_KEYS = ("if", "when", "only", "except", "rules", "condition", "stages", "exclude", "files", "skip")
_LENIENT_KEYS = ("continue-on-error", "allow_failure", "continueOnError", "ignore_error")
_OPTION_VARIABLES = ("PYTEST_ADDOPTS", "GOFLAGS", "MAVEN_ARGS", "MAVEN_OPTS", "GRADLE_OPTS", "SKIP")
_VERSION_KEY = re.compile(r"matrix|rev|.*[-_]version|toolchain|runs-on|image|node_js|python|go|rust|jdk|os|name")
_VERSION = re.compile(r"@[\w.-]+|(?<![a-z])v?\d+(?:\.[\dx]+)+")
_TRIGGERS = ("push", "pull_request", "merge_group")
_MAIN_BRANCHES = {"main", "master", "*", "**"}


class Step(NamedTuple):
    command: str
    is_test: bool
    limits: frozenset[str]  # all that narrows it, puts it under a condition or forgives its failure


def _steps_in(script: str, limits: frozenset[str]) -> Iterator[Step]:
    lines = [" ".join(line.split()) for line in code_lines(script)]
    limits |= {"is allowed to fail" for line in lines if _DISARMS.search(line)}
    depth = 0
    for line in lines:
        depth += bool(re.match(r"if\b", line)) - bool(re.search(r"\bfi$", line))
        own = {"is allowed to fail"} if _FORGIVES.search(line) else set()
        own |= {"is made conditional"} if depth > 0 else set()
        for command in map(str.strip, _VERSION.sub("", line).split("&&")):
            is_test = bool(_TESTS.search(command[:1000]))
            if (is_test or _LINTS.search(command)) and not _NO_CHECK.search(command):
                words = re.sub(r"python\S* -m ", "", command).split()
                narrowing = {f"is narrowed by {word}" for word in words[1:] if _NARROWS.match(word.partition("=")[0])}
                yield Step(command, is_test, limits | own | narrowing)


def _limits(node: dict[str, Any]) -> set[str]:
    variables: Any = node.get("env") or node.get("variables")
    return {
        *(f"is made conditional by `{key}: {node[key]}`" for key in _CONDITION_KEYS if _is_condition(node, key)),
        *("is allowed to fail" for key in _LENIENT_KEYS if node.get(key, "false") != "false"),
        *(
            f"is narrowed by {name}"
            for name in (_OPTION_VARIABLES if isinstance(variables, dict) else ())
            if name in variables
            and (name == "SKIP" or any(map(_NARROWS.match, re.split("[ =]", str(variables[name])))))
        ),
    }


def _is_condition(node: dict[str, Any], key: str) -> bool:
    # At a file's top, `stages` only names them.
    return key in node and not (key == "stages" and "id" not in node) and "always()" not in str(node[key])


def _steps(data: Any, limits: frozenset[str] = frozenset(), *, is_command: bool = False) -> Iterator[Step]:
    if isinstance(data, dict):
        limits |= {re.sub(r"\d[\d.]*", "N", limit) for limit in _limits(data)}
        for key, value in data.items():
            if key not in ("strategy", "on"):
                yield from _steps(value, limits, is_command=key in _COMMAND_KEYS)
    elif isinstance(data, list):
        for item in data:
            yield from _steps(item, limits, is_command=is_command)
    elif is_command:
        yield from _steps_in(data, limits)


def _triggers(data: Any) -> dict[str, dict[str, Any]]:
    events: Any = data.get("on", []) if isinstance(data, dict) else []
    events = events if isinstance(events, dict) else dict.fromkeys([events] if isinstance(events, str) else events)
    return {name: events[name] if isinstance(events[name], dict) else {} for name in _TRIGGERS if name in events}


def _lost_trigger(old: Any, new: Any) -> str | None:
    after = _triggers(new)
    for event, before in _triggers(old).items():
        if event not in after:
            return f"the checks no longer run on {event}"
        for key, value in after[event].items():
            was, now = (set(map(str, v if isinstance(v, list) else [v])) for v in (before.get(key, []), value))
            if key == "branches":
                is_lost = not now & _MAIN_BRANCHES and (not was or bool(was & _MAIN_BRANCHES))
            elif key == "branches-ignore":
                is_lost = bool((now - was) & _MAIN_BRANCHES)
            elif key == "paths-ignore":
                is_lost = any(not re.search(r"(?i)doc|\.(?:md|rst|txt)|readme|license", path) for path in now - was)
            else:
                is_lost = key in ("paths", "types") and (not was or bool(was - now))
            if is_lost:
                return f"`{key}` narrows when the checks run on {event}"
    return None


def _weakened(old: set[Step], new: set[Step]) -> str | None:
    """Each step that is gone needs a successor of its own with no more limits."""
    successors = sorted(new - old, key=lambda step: step.command)[:500]
    kept = {step.command for step in new if not step.limits}
    for step in sorted(old - new, key=lambda step: (len(step.limits), step.command)):
        if step.command in kept:
            continue
        words = set(step.command.split())
        alike = [other for other in successors if other.is_test == step.is_test]
        alike.sort(key=lambda other: -len(words.intersection(other.command.split())))
        fitting = (other for other in alike if other.limits <= step.limits)
        if other := next(
            (other for other in fitting if not words & _WIDENS or _WIDENS & set(other.command.split())), None
        ):
            successors.remove(other)
        else:
            change = min(alike[0].limits - step.limits, default="is narrowed") if alike else "is removed"
            return f"the step `{step.command[:80]}` {change[:120]}"
    return None


def _without_versions(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without_versions(value) for key, value in data.items() if not _VERSION_KEY.fullmatch(key)}
    return list(map(_without_versions, data)) if isinstance(data, list) else _VERSION.sub("", data)


def ci_edit(path: str, old: str, new: str) -> tuple[bool, str] | None:
    """Whether the edit weakens a check, and what it does. None if nothing that matters has changed."""
    is_yaml = path.endswith((".yml", ".yaml"))
    before, after = (yaml_of(text) if is_yaml else {"run": _script(text)} for text in (old, new))
    old_steps, new_steps = set(_steps(before)), set(_steps(after))
    if not (old_steps or new_steps):
        return None
    if loss := _weakened(old_steps, new_steps) or (old_steps and _lost_trigger(before, after)):
        return True, loss
    if _without_versions(before) == _without_versions(after):
        return None
    return False, "CI or hook steps are edited"


def _script(text: str) -> str:
    return "\n".join(line.strip() for line in code_lines(text) if not line.lstrip().startswith("//"))
