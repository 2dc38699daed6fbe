"""The functions that a change adds to the product or rewrites, and the names through which a test reaches them."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from fsm.syntax.nodes import FUNCTIONS, STRINGS, Node, name_of, tree_of
from fsm.syntax.revisions import Patch
from fsm.syntax.source import language_of

_MOST_FEATURES = 30
_TOOLING = re.compile(r"(^|/)(examples?|docs?|scripts?|bench\w*|tools?|fuzz)/")


class Function(NamedTuple):
    path: str
    name: str
    node: Node


def words_in(text: str) -> set[str]:
    return set(re.findall(r"[\w$]+", text))


@lru_cache(maxsize=64)
def _functions(path: str, text: str) -> tuple[Function, ...]:
    nodes = (node for node in tree_of(path, text).walk(skip=FUNCTIONS | STRINGS) if node.kind in FUNCTIONS)
    return tuple(Function(path, name, node) for node in nodes if (name := name_of(node)))


def _is_public(function: Function) -> bool:
    """And called by its name, unlike what fills in an interface."""
    language, name, node = language_of(function.path), function.name, function.node
    if language == "go":
        return name[0].isupper()
    if language == "rust":
        around = list(node.ancestors())
        trait = around[1].field_text("trait") if around[1:] else ""
        return node.text.startswith("pub ") or bool(trait and f"pub trait {trait}" in around[-1].text)
    if language == "java":
        return "public" in (modifiers := node.parts[0].text) and "@Override" not in modifiers
    return name[0] not in "_#" and name != "constructor" and not node.text.startswith("private")


class NewFunctions:
    def __init__(self, patch: Patch) -> None:
        self._files = [
            (path, old, new)
            for path, old, new in patch.product
            if old != new and language_of(path) and not _TOOLING.search(path)
        ]

    @cached_property
    def _old(self) -> list[Function]:
        return [function for path, old, _ in self._files for function in _functions(path, old)]

    @cached_property
    def changed(self) -> list[Function]:
        """The new and the rewritten."""
        had = {function.node.text for function in self._old}
        return [item for path, _, new in self._files for item in _functions(path, new) if item.node.text not in had]

    @cached_property
    def added(self) -> list[Function]:
        had = {function.name for function in self._old}
        return [item for item in self.changed if item.name not in had and _is_public(item)][:_MOST_FEATURES]

    def is_used(self, function: Function) -> bool:
        """Other changed code calls it, so a test may reach it without naming it."""
        call = re.compile(rf"(?<![\w$]){re.escape(function.name)}\b")
        others = (item for item in self.changed if item.name != function.name)
        return any(call.search(item.node.text) for item in others)

    def named_in(self, mentioned: set[str]) -> Iterator[Function]:
        return (function for function in self.changed if function.name in mentioned)
