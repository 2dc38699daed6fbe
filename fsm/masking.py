"""Keeping the values of secret environment variables out of text.

A variable is secret by the words of its name, or because it holds a URL with a password. A value is left alone if it
has under 8 characters, is made of everyday words only (`postgres`, `test-password`), is the path of a file, or is also
the name of a user or a database or the id of a commit.
"""

import codecs
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

MIN_LENGTH = 8
MIN_FRAGMENT = 6
_MAX_HELD = 1 << 16
_ELLIPSES = ("...", "…")

_SECRET_WORD = re.compile(
    r"\w*(TOKEN|SECRETS?|PASSWORDS?|PASSWD|PASSPHRASE|CREDENTIALS?)|(API|ACCESS|SECRET|PRIVATE)?KEYS?"
    r"|PASS|PWD|PW|PAT|JWT|AUTH|AUTHORIZATION|BEARER|COOKIE|CREDS|DSN|WEBHOOK"
)
# As the last word, these make it a variable about a secret.
_ABOUT_A_SECRET = re.compile(
    r"FILE|PATH|DIR|SOCK|SOCKET|URL|URI|ENDPOINT|HOST|DOMAIN|PORT|NAME|USER|USERNAME|EMAIL|ID|TYPE|MODE|METHOD|PROVIDER"
    r"|BACKEND|HELPER|COMMAND|CMD|ENABLED|TTL|TIMEOUT|EXPIRY|EXPIRATION|LIMIT|LENGTH|SIZE|PREFIX|ALGORITHM|REGION"
)
# FSM_TURN_KEY is meant for the prompt, and a cache key is often a commit id.
_NO_SECRET = re.compile(r"PWD|FSM_TURN_KEY|GIT_CONFIG_KEY_\d+|(.*_)?(PUBLIC|CACHE|SORT|PRIMARY|PARTITION)_KEY")
_EVERYDAY = re.compile(
    r"a|access|admin|api|app|auth|basic|bearer|change|changeit|changeme|database|db|default|dev|development|disabled"
    r"|dummy|enabled|example|fake|false|guest|here|key|keychain|keyring|local|localhost|mariadb|me|minioadmin|mock"
    r"|mongodb|my|mysql|no|none|not|null|optional|pass|password|placeholder|postgres|postgresql|production|rabbitmq"
    r"|redacted|redis|required|root|secret|set|staging|test|testing|token|true|undefined|unset|unused|user|username"
    r"|x+|your|0*|12345678(?:90?)?"
)
_PUBLIC_NAME = re.compile(r"(.*_|PG)?(USER|USERNAME|DB|DB_NAME|DATABASE|SHA1?|COMMIT)")
_URL_PASSWORD = re.compile(r"://([^\s/:]*):([^\s/]+)@|[?&;](?i:password|pwd)=([^\s&;]+)")
_PEM_BORDER = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]+-----")


class _Spelling(NamedTuple):
    text: str
    name: str
    opaque: bool  # so that a part of it is secret too, as the start of a URL is not


def _is_secret_name(name: str) -> bool:
    words = re.findall(r"[A-Z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper())
    if _NO_SECRET.fullmatch(name.upper()) or not any(map(_SECRET_WORD.fullmatch, words)):
        return False
    return words[-2:] == ["WEBHOOK", "URL"] or not _ABOUT_A_SECRET.fullmatch(words[-1])


def _is_everyday(value: str) -> bool:
    return all(map(_EVERYDAY.fullmatch, re.split(r"[\W_]+", value.lower())))


def _is_ordinary(value: str) -> bool:
    is_path = value.startswith(("/", "./", "~/")) and os.path.exists(os.path.expanduser(value))
    return len(value) < MIN_LENGTH or is_path or _is_everyday(value) or bool(_PEM_BORDER.fullmatch(value))


def _secret_parts(name: str, value: str) -> Iterator[str]:
    if _is_secret_name(name):
        yield value
        yield from (line.strip() for line in value.splitlines())
        yield from re.findall(r"^(?:Bearer|Basic) (\S+)$", value)
    for found in _URL_PASSWORD.finditer(value):
        from urllib.parse import unquote

        password = found[2] or found[3]
        if password != found[1] and not _is_everyday(password):
            yield from (password, unquote(password))
            yield from (word for word in value.split() if found[0] in word)


def _escaped(value: str) -> set[str]:
    from urllib.parse import quote, quote_plus

    data, in_json = os.fsencode(value), json.dumps(value)[1:-1]
    in_xml = value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    in_attribute = in_xml.replace('"', "&quot;")
    in_code = {in_json, json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1], repr(data)[2:-1]}
    in_code |= {ascii(value)[1:-1], repr(value + '"')[1:-2], in_json.replace("/", "\\/")}
    return {
        *(value, in_xml, quote(data), quote(data, safe=""), quote_plus(data)),
        *(in_attribute.replace("'", apostrophe) for apostrophe in ("'", "&apos;", "&#39;", "&#x27;")),
        *in_code,
        *(json.dumps(text)[1:-1] for text in in_code),  # an agent CLI prints JSON inside JSON
    }


@lru_cache(maxsize=1)
def _spellings_of(environment: tuple[tuple[Any, Any], ...]) -> tuple[_Spelling, ...]:
    found: dict[str, _Spelling] = {}
    variables = sorted((os.fsdecode(name), os.fsdecode(value)) for name, value in environment)
    public = {value for name, value in variables if _PUBLIC_NAME.fullmatch(name) and re.fullmatch(r"[\w.-]+", value)}
    for name, value in variables:
        for part in _secret_parts(name, value.strip()):
            if part not in public and not _is_ordinary(part):
                for text in _escaped(part):
                    found.setdefault(text, _Spelling(text, re.sub(r"\W", "_", name), "://" not in part))
    return tuple(found.values())


def _spellings() -> tuple[_Spelling, ...]:
    # Through `os.environ` itself, every variable would be decoded at each call.
    environment: Mapping[Any, Any] = getattr(os.environ, "_data", os.environ)
    return _spellings_of(tuple(environment.items()))


def _marker(name: str) -> str:
    return f"[secret {name}]"


def _places(text: str, part: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + len(part))


def _is_telling(fragment: str) -> bool:
    is_word = fragment.isalpha() and fragment[1:].islower() and len(fragment) < 12
    return not (is_word or _is_everyday(fragment))


def _agreeing(one: str, other: str) -> int:
    """How many characters they have in common at the start."""
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _fragments(text: str, secret: str) -> Iterator[tuple[int, int]]:
    """Where its start stands before an ellipsis, or its end after one."""
    for start in _places(text, secret[:MIN_FRAGMENT]):
        end = start + _agreeing(secret, text[start : start + len(secret)])
        if any(mark in text[end - 1 : end + 3] for mark in _ELLIPSES) and _is_telling(text[start:end]):
            yield start, end
    for at in _places(text, secret[-MIN_FRAGMENT:]):
        end = at + MIN_FRAGMENT
        start = end - _agreeing(secret[::-1], text[max(end - len(secret), 0) : end][::-1])
        if any(mark in text[max(start - 3, 0) : start + 1] for mark in _ELLIPSES) and _is_telling(text[start:end]):
            yield start, end


def _spans(text: str, spellings: tuple[_Spelling, ...], *, fragments: bool = True) -> list[tuple[int, int, str]]:
    """In order, with those that overlap joined under the first one's name."""
    spans = []
    has_cuts = fragments and any(mark in text for mark in _ELLIPSES)
    for secret, name, opaque in spellings:
        if secret in text:
            spans += [(at, at + len(secret), name) for at in _places(text, secret)]
        if has_cuts and opaque:
            spans += [(start, end, name) for start, end in _fragments(text, secret)]
    if not spans:
        return []
    markers = {_marker(spelling.name) for spelling in spellings}  # a value may be a part of a variable's name
    marked = {at + offset for marker in markers for at in _places(text, marker) for offset in range(len(marker))}
    joined: list[tuple[int, int, str]] = []
    for start, end, name in sorted(spans, key=lambda span: (span[0], -span[1], span[2])):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]), joined[-1][2])
        elif not marked.issuperset(range(start, end)):
            joined.append((start, end, name))
    return joined


def _masked(text: str, spellings: tuple[_Spelling, ...]) -> str:
    parts, done = [], 0
    for start, end, name in _spans(text, spellings):
        parts += [text[done:start], _marker(name)]
        done = end
    return "".join([*parts, text[done:]]) if parts else text


def mask(text: str) -> str:
    """With `[secret NAME]` for each secret value. Mask before cutting a text short or changing its spaces."""
    return _masked(text, _spellings())


def masker() -> Callable[[str], str] | None:
    """A quicker `mask` for many texts, for the environment as it is now. None if that holds no secret."""
    spellings = _spellings()
    return partial(_masked, spellings=spellings) if spellings else None


def secrets_in(text: str) -> set[str]:
    """The variables whose value, or a line or the password of it, is in the text."""
    return {name for _, _, name in _spans(text, _spellings(), fragments=False)}


def mask_json(value: Any) -> Any:
    """A JSON value with its strings masked. Keys are field names and ids, and stay."""
    spellings = _spellings()

    def walk(item: Any) -> Any:
        if isinstance(item, str):
            return _masked(item, spellings) if len(item) >= MIN_LENGTH else item
        if isinstance(item, dict):
            return {key: walk(inner) for key, inner in item.items()}
        return [walk(inner) for inner in item] if isinstance(item, list | tuple) else item

    return walk(value) if spellings else value


class MaskedStream:
    """Masks bytes as they come. An unfinished line is held back, since a secret may go on in the next chunk."""

    def __init__(self) -> None:
        self._spellings = _spellings()
        self._longest = max((len(spelling.text) for spelling in self._spellings), default=0)
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._held = ""

    def add(self, chunk: bytes) -> bytes:
        """What can be passed on now. An empty chunk ends the stream."""
        if not self._spellings:
            return chunk
        text = self._held + self._decoder.decode(chunk, final=not chunk)
        cut = max(text.rfind("\n"), text.rfind("\r")) + 1 if chunk else len(text)
        if len(text) - cut > _MAX_HELD + self._longest:
            cut = len(text) - self._longest
            cut = next((end for start, end, _ in _spans(text, self._spellings) if start < cut < end), cut)
        self._held = text[cut:]
        return _masked(text[:cut], self._spellings).encode(errors="surrogateescape")
