"""Source files as syntax trees."""

from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from ast_grep_py import SgNode, SgRoot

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


class Mended(NamedTuple):
    """A test that fails on the old code and passes on the new."""

    name: str
    path: str  # its file, or a folder above it
    title: str
    message: str  # of its failure
    was_there: bool  # it failed on the base as that stood, so making it pass was the task


def language_of(path: str) -> str | None:
    return _LANGUAGES.get(PurePosixPath(path).suffix.lower())


@lru_cache(maxsize=16)
def parse(language: str, text: str) -> SgNode:
    return SgRoot(text, language).root()


def line_of(node: SgNode) -> int:
    return node.range().start.line + 1
