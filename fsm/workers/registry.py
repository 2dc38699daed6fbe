"""Finding adapters by name, and the family of a model."""

import re

from fsm.errors import InputError
from fsm.plugins import Plugins
from fsm.workers.base import Adapter
from fsm.workers.claude import Claude
from fsm.workers.codex import Codex
from fsm.workers.cursor import Cursor
from fsm.workers.gemini import Gemini
from fsm.workers.grok import Grok
from fsm.workers.opencode import OpenCode
from fsm.workers.pi import Pi

_BUILT_IN = {adapter.name: adapter for adapter in (Claude(), Codex(), Pi(), OpenCode(), Gemini(), Cursor(), Grok())}
_PLUGINS = Plugins("fsm.adapters", "adapter", Adapter, _BUILT_IN)  # type: ignore[type-abstract]
_FAMILIES = {
    "anthropic": "claude|opus|sonnet|haiku|fable",
    "google": "gemini|gemma",
    "xai": "grok",
    "deepseek": "deepseek",
    "alibaba": "qwen|qwq",
    "meta": "llama|codellama",
    "mistral": "mistral|mixtral|codestral|devstral|magistral",
    "moonshot": "kimi",
    "zhipu": "glm",
    "minimax": "minimax",
    "cursor": "composer",
    "openai": r"gpt|chatgpt|codex|o\d",
}


def adapter_names() -> list[str]:
    """Nothing is loaded, so a broken plugin only matters to those who use it."""
    return list(dict.fromkeys([*_BUILT_IN, *_PLUGINS.names()]))


def adapters() -> dict[str, Adapter]:
    """Ours, then those of the entry point group `fsm.adapters`. InputError if one of those is broken."""
    return {name: find_adapter(name) for name in adapter_names()}


def find_adapter(name: str) -> Adapter:
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    if name not in _PLUGINS.names():
        raise InputError(f"unknown agent CLI {name!r}. Known: {', '.join(adapter_names())}")
    return _PLUGINS.load(name)


def _is_usable(name: str) -> bool:
    try:
        adapter = find_adapter(name)
    except InputError:  # a broken plugin, which `fsm doctor` reports
        return False
    return adapter.tried and adapter.installed()


def installed_adapter() -> str:
    """The first agent CLI that is here and has been tried with fsm, or nothing."""
    return next(filter(_is_usable, adapter_names()), "")


def family_of(cli: str, model: str) -> str:
    """Who made the model: by its name, else by the CLI's default, else "" for unknown."""
    # What stands before a slash is the provider, which may serve any maker's models.
    name = model.lower().rpartition("/")[2]
    for family, words in _FAMILIES.items():
        if re.search(rf"(?<![a-z0-9])({words})(?![a-z])", name):
            return family
    return find_adapter(cli).family if cli in _BUILT_IN or (cli and cli in _PLUGINS.names()) else ""
