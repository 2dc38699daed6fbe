"""Records without secrets, before they are decided on: so digests and receipts are taken of what is stored."""

from collections.abc import Callable
from typing import Any, TypeVar

import attrs

from fsm.errors import InputError, Reason
from fsm.masking import masker, secrets_in
from fsm.protocol import observations

T = TypeVar("T")

_IDS = {
    *("id", "slice", "needs", "next", "release", "withdraw", "cancel", "origin", "code"),
    *("key", "control", "before", "head", "commit", "parents", "product", "receipt", "workspace", "tree"),
    *("branch", "digest", "parent", "extensions"),
    *("cli", "model", "family"),  # a local server's stand-in key is often its own name, and a part of the model's
}
# Masked, these would no longer work.
_COMMANDS = {"run", "claims", "command", "notify", "setup"}
_PATHS = {"surfaces", "test_paths", "locked_paths"}


def _refusal(field: str, value: str, masked: str) -> InputError:
    name = min(secrets_in(value))
    way_out = f'Write "${name}" in its place.' if field in _COMMANDS else "Name a folder or a glob in its place."
    return InputError(f"{field}: `{masked[:200]}` holds the secret in {name}, which fsm never stores. {way_out}")


def _redacted(value: Any, field: str, mask: Callable[[str], str]) -> Any:
    if type(value) is str:
        masked = mask(value)
        if masked == value or not (field in _COMMANDS or field in _PATHS):
            return masked
        if secrets_in(value):
            raise _refusal(field, value, masked)
    elif isinstance(value, Reason):
        return value._replace(cause=mask(value.cause), way_out=mask(value.way_out))
    elif type(value) is tuple:
        items = tuple(_redacted(item, field, mask) for item in value)
        return value if items == value else items
    elif isinstance(value, dict):
        return {key: _redacted(item, field, mask) for key, item in value.items()}
    elif attrs.has(type(value)) and type(value).__module__ != observations.__name__:
        old = {each.name: getattr(value, each.name) for each in attrs.fields(type(value)) if each.name not in _IDS}
        new = {name: _redacted(item, name, mask) for name, item in old.items()}
        return value if new == old else attrs.evolve(value, **new)
    return value


def redacted(record: T) -> T:
    """With the words of people and agents masked. Raises InputError for a command or a path that holds a secret.

    Observations are left as they are: they can be large, and are masked where they are made.
    """
    mask = masker()
    result: T = _redacted(record, "", mask) if mask else record
    return result
