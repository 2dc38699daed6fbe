"""Files in a project that the person's git settings read or run, which no confinement holds back."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from fsm.git.program import listed

# Of the programs that settings can name, fsm's own git calls start only these. Hooks run confined.
_PROGRAM = re.compile(
    r"filter\..*\.(clean|smudge|process)|gpg\.(.*\.)?(program|defaultkeycommand)"
    r"|core\.(sshcommand|askpass)|credential\.(.*\.)?helper"
)
_INCLUDE = re.compile(r"include(if\..*)?\.path")
_TOP_FOLDER = re.compile(r"\$\(git rev-parse --show-toplevel\)|\$PWD\b")


def _paths_in(command: str) -> list[str]:
    command = _TOP_FOLDER.sub(".", command.removeprefix("!"))
    if re.match(r"git[- ]lfs ", command):
        return []
    words = re.findall(r"""[^\s"';&|()<>=]+""", command)
    with suppress(ValueError):
        words += shlex.split(command)[1:]
    return [word for at, word in enumerate(words) if at or "/" in word]  # a bare program comes from the PATH


def trusted_files(root: Path) -> set[str]:
    """Files of settings, and each path in such a program's command. What those load in turn is not known."""
    fields, names = listed(root, "config", "--list", "--show-origin", "-z"), set()
    for origin, setting in zip(fields[::2], fields[1::2], strict=True):
        key, _, value = setting.partition("\n")
        names.add(source := origin.removeprefix("file:"))
        if _INCLUDE.fullmatch(key):  # it need not exist yet
            names.add(os.path.join(os.path.dirname(source), os.path.expanduser(value)))
        elif _PROGRAM.fullmatch(key):
            names.update(map(os.path.expanduser, _paths_in(value)))
    return {os.path.relpath(way(root / name), root) for name in names for way in (os.path.abspath, os.path.realpath)}
