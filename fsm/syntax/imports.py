"""Where the names that a file imports come from."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fsm.syntax.nodes import Node, binding, content, links

_STATEMENTS = ("import_statement", "import_from_statement", "use_declaration", "import_declaration")
_ITEM = re.compile(r"([\w$]+|\*)(?:\s+as\s+([\w$]+)|\s*:\s*([\w$]+))?\s*(?:[,;})]|$)")


class Import(NamedTuple):
    source: str
    original: str  # the name that it has there
    node: Node


def _listed(names: str, source: str, node: Node) -> Iterator[tuple[str, Import]]:
    for original, alias, key in _ITEM.findall(names[:5000]):
        yield alias or key or original, Import(source, original, node)


def _imported(node: Node) -> Iterator[tuple[str, Import]]:
    if node.kind == "import_spec" and (path := node.field("path")):
        yield node.field_text("name") or content(path).rpartition("/")[2], Import(content(path), "", node)
    elif node.kind == "import_from_statement":
        yield from _listed(node.text.partition(" import ")[2], node.field_text("module_name"), node)
    elif node.kind == "import_statement" and (source := node.field("source")):
        yield from _listed(node.parts[0].text, content(source), node)
    elif node.kind in _STATEMENTS and '"' not in node.text:
        path_text = node.text.partition("{")[0].partition(" as ")[0].split()[-1]
        yield from _listed(node.text, ".".join(re.findall(r"\w+", path_text)[: None if "{" in node.text else -1]), node)
    elif (bound := binding(node)) and (first := links(bound[1])[0]).name == "require" and first.arguments:
        yield from _listed(", ".join(target.text for target in bound[0]), content(first.arguments[0]), node)


def imports_in(nodes: list[Node]) -> dict[str, Import]:
    """By local name. A later import replaces an earlier one."""
    return dict(item for node in nodes for item in _imported(node))
