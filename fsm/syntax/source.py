"""Source files as syntax trees."""

import re
import subprocess
import sys
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import ast_grep_py
from ast_grep_py import SgNode, SgRoot

MOST_CHARACTERS = 500_000
MOST_TOKENS = 150_000  # words and signs; hand-written code has one for about every four characters
_ALWAYS_QUICK = 12_000  # characters, of which the worst known take the parser about a second
_TOKEN = re.compile(r"\w+|\S")
# The parser's recovery from errors can take quadratic time and cannot be interrupted, so a longer text is first
# tried in a process that ends itself after one second of processor time.
_TRIAL = """import signal, sys
sys.path.append(sys.argv[1])
from ast_grep_py import SgRoot
signal.setitimer(signal.ITIMER_PROF, 1)
SgRoot(sys.stdin.buffer.read().decode(), sys.argv[2])
"""

_LANGUAGES = {
    ".py": "python",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
    ".go": "go",
    ".rs": "rust",
    ".java": "java",
}


class Edit(NamedTuple):
    """One changed file. A side is None where the file is not there."""

    path: str
    old: str | None
    new: str | None
    is_test: bool  # it lies under the test paths; a product file may still hold tests of its own


class FixedTest(NamedTuple):
    """A test that fails on the old code and passes on the new."""

    name: str
    path: str  # its file, or a folder above it
    title: str
    message: str  # of its failure
    was_there: bool  # it failed on the base as that stood, so making it pass was the task


def language_of(path: str) -> str | None:
    return _LANGUAGES.get(PurePosixPath(path).suffix.lower())


@lru_cache(maxsize=256)
def _parses_in_time(language: str, text: str) -> bool:
    if len(text) > MOST_CHARACTERS or (len(text) > MOST_TOKENS and len(_TOKEN.findall(text)) > MOST_TOKENS):
        return False
    trial = [sys.executable, "-I", "-S", "-c", _TRIAL, str(Path(ast_grep_py.__file__).parents[1]), language]
    return subprocess.run(trial, input=text.encode(errors="replace"), capture_output=True, check=False).returncode == 0


def _is_parsable(language: str, text: str) -> bool:
    return len(text) <= _ALWAYS_QUICK or _parses_in_time(language, text)


def is_readable(path: str, text: str) -> bool:
    """False for source that is too long, too dense or too garbled to examine in a few seconds."""
    language = language_of(path)
    return language is None or _is_parsable(language, text)


def parse_once(language: str, text: str) -> SgNode:
    """The tree is empty where the text is not readable."""
    return SgRoot(text if _is_parsable(language, text) else "", language).root()


parse = lru_cache(maxsize=16)(parse_once)


def line_of(node: SgNode) -> int:
    return node.range().start.line + 1
