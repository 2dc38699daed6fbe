"""The one HTML document, with its style and scripts inside it, and the policy that allows only those."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template
from typing import NamedTuple

SHARED_SCRIPTS = ("dom", "columns", "graph", "workflow", "diff", "attempt", "details", "status", "run", "app")
LIVE_SCRIPTS = ("connection", "dialogs", "acts", "live")
GENERATOR = '<meta name="generator" content="fsm board">'


class Page(NamedTuple):
    html: str
    policy: str  # its Content-Security-Policy


def _asset(name: str) -> str:
    return (files("fsm.board") / "static" / name).read_text(encoding="utf-8")


def _allowing(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def render(snapshot: object = None) -> Page:
    """With a `snapshot`, the page shows that and holds no code to reach a server. Without, it holds no data."""
    is_live = snapshot is None
    script = "\n".join(_asset(f"{name}.js") for name in (*SHARED_SCRIPTS, *(LIVE_SCRIPTS if is_live else ["exported"])))
    style = _asset("board.css")
    policy = (
        f"default-src 'none'; script-src {_allowing(script)}; style-src {_allowing(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    ) + ("; connect-src 'self'" if is_live else "")
    html = Template(_asset("board.html")).substitute(
        generator=GENERATOR,
        policy=policy,
        style=style,
        script=script,
        snapshot=json.dumps(snapshot, separators=(",", ":")).replace("<", "\\u003c"),  # no text can end the element
    )
    return Page(html, policy)
