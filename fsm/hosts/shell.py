"""Where a shell script runs `fsm`, however that is ordinarily spelled. Text that only mentions it does not count."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from ast_grep_py import SgNode, SgRoot

_FSM = re.compile(r"(?:.*/)?fsm(?:\.exe|\.__main__|/__main__\.py)?|-\w*mfsm|completion[-_]fsm(?:[@=]\S*)?")
_FOUND = re.compile(r"(?:\$\(|`)\s*(?:which|command -v|type -[pP])\s+fsm\s*[)`]")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_SHELLS = re.compile(r"(?:ba|da|k|z|fi)?sh")
# Programs that run the command among their arguments.
_RUNNERS = re.compile(
    r"(?:python|pypy)[\d.]*|py|uvx?|pipx|poetry|pdm|hatch|pipenv|rye|pixi|conda|(?:micro)?mamba|mise|asdf|pyenv|direnv"
    r"|env|sudo|doas|command|exec|time|g?timeout|nohup|nice|setsid|stdbuf|flock|xargs|parallel|find|watch|script"
)
DEEPEST = 5  # of scripts within scripts


def _unquoted(text: str) -> list[str]:
    try:
        return shlex.split(_FOUND.sub("fsm", text))
    except ValueError:  # the shell will not run it either
        return []


def _words(command: SgNode, variables: dict[str, str]) -> list[str]:
    parts = [*command.field_children("name"), *command.field_children("argument")]
    if (statement := command.parent()) and statement.kind() == "redirected_statement":
        # The grammar takes the words after `>file` for more files.
        parts += [
            word for one in statement.field_children("redirect") for word in one.field_children("destination")[1:]
        ]
    texts = (_VARIABLE.sub(lambda it: variables.get(it[1] or it[2], it[0]), part.text()) for part in parts)
    return [word for text in texts for word in _unquoted(text)]


def _input_of(command: SgNode) -> list[str]:
    """Here-documents and here-strings."""
    statement = command.parent()
    holder = statement if statement and statement.kind() == "redirected_statement" else command
    strings = (word for one in holder.find_all(kind="herestring_redirect") for word in _unquoted(one.text()[3:]))
    return [*(body.text() for body in holder.find_all(kind="heredoc_body")), *strings]


def _calls(words: Sequence[str], given: list[str], depth: int) -> Iterator[list[str]]:
    for place, word in enumerate(words):
        name, rest = PurePosixPath(word).name, list(words[place + 1 :])
        if _FSM.fullmatch(word):
            yield rest  # and on: in `uvx --from ./fsm fsm approve`, only the second one is the program
        elif name == "eval":
            yield from fsm_calls(" ".join(rest), depth + 1)
        elif _SHELLS.fullmatch(name):
            flag = next((at for at, option in enumerate(rest) if re.fullmatch(r"-\w*c\w*", option)), None)
            for script in given if flag is None else rest[flag + 1 : flag + 2]:
                yield from fsm_calls(script, depth + 1)
        if place == 0 and not (_RUNNERS.fullmatch(name) or _VARIABLE.fullmatch(word)):
            return


def fsm_calls(script: str, depth: int = 0) -> Iterator[list[str]]:
    """The arguments of each."""
    if depth > DEEPEST:
        return
    root, variables = SgRoot(script, "bash").root(), dict[str, str]()
    for node in root.find_all(any=[{"kind": "command"}, {"kind": "variable_assignment"}]):
        if node.kind() == "command":
            yield from _calls(_words(node, variables), _input_of(node), depth)
        elif (name := node.field("name")) and (value := node.field("value")):
            variables[name.text()] = " ".join(_unquoted(value.text()))
