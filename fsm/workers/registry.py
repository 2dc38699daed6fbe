"""Finding adapters by name, and the family of a model."""

import re
import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from fsm.errors import InputError
from fsm.workers.base import Adapter
from fsm.workers.claude import Claude
from fsm.workers.codex import Codex
from fsm.workers.cursor import Cursor
from fsm.workers.gemini import Gemini
from fsm.workers.grok import Grok
from fsm.workers.opencode import OpenCode
from fsm.workers.pi import Pi

_BUILT_IN = {adapter.name: adapter for adapter in (Claude(), Codex(), Pi(), OpenCode(), Gemini(), Cursor(), Grok())}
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
    return [*_BUILT_IN, *_plugins()]


def adapters() -> dict[str, Adapter]:
    """Ours, then those of the entry point group `fsm.adapters`. InputError if one of those is broken."""
    return _BUILT_IN | {name: _load(entry) for name, entry in _plugins().items()}


def find_adapter(name: str) -> Adapter:
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    plugins = _plugins()
    if name not in plugins:
        raise InputError(f"unknown agent CLI {name!r}. Known: {', '.join(adapter_names())}")
    return _load(plugins[name])


def family_of(cli: str, model: str) -> str:
    """Who made the model: by its name, else by the CLI's default, else "" for unknown."""
    # What stands before a slash is the provider, which may serve any maker's models.
    name = model.lower().rpartition("/")[2]
    for family, words in _FAMILIES.items():
        if re.search(rf"(?<![a-z0-9])({words})(?![a-z])", name):
            return family
    return find_adapter(cli).family if cli in _BUILT_IN or (cli and cli in _plugins()) else ""


def _plugins() -> dict[str, EntryPoint]:
    return _plugins_on(tuple(sys.path))


@cache
def _plugins_on(_search_path: tuple[str, ...]) -> dict[str, EntryPoint]:
    """Finding them reads every installed package, and workers are looked up at every turn."""
    return {entry.name: entry for entry in entry_points(group="fsm.adapters") if entry.name not in _BUILT_IN}


def _load(entry: EntryPoint) -> Adapter:
    try:
        adapter = entry.load()()
        if not isinstance(adapter, Adapter):
            raise TypeError("it is not a subclass of fsm.workers.base.Adapter")
    except Exception as error:
        raise InputError(
            f"the adapter {entry.name!r} ({entry.value}) cannot be loaded: {error}. Update or uninstall its package."
        ) from error
    return adapter
