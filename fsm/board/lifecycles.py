"""The overview's states and moves, as JSON values. The page stacks them, so it needs no Graphviz."""

from functools import lru_cache
from typing import Any

from fsm.diagrams.chart import Node
from fsm.diagrams.drawing import views_of
from fsm.diagrams.picture import Picture
from fsm.protocol.machines import Machines


def _state(picture: Picture, node: Node) -> dict[str, Any]:
    return {
        "name": node.name,
        "role": node.role,
        "about": [line.text for line in picture.inside.get(node.name, ())],
        "moves": [
            {"label": [line.text for line in arrow.label], "to": arrow.target.name, "is_main": arrow.is_main}
            for arrow in picture.arrows
            if arrow.source is node
        ],
        "states": [_state(picture, child) for child in sorted(node.children, key=lambda child: child.is_aside)],
    }


@lru_cache(maxsize=1)
def lifecycles(tables: Machines) -> dict[str, Any]:
    return {picture.name: _state(picture, picture.root) for picture in views_of(tables)["overview"]}
