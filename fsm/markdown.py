"""People's and agents' text for a git host's Markdown, where it must stay text.

A host finds mentions, references and addresses after it has undone escapes, so only code is safe from it.
"""

import re

from fsm.masking import mask

MAX_LENGTH = 60_000  # a description or a comment on GitHub holds 65,536 characters
WORD_JOINER = "\u2060"
_WORD = re.compile(r"(?:`[^`]+`|\S)+")
_OPENING, _CLOSING = "(\"'", ")\"'.,;:?!"
_ACTIVE = re.compile(
    r"[#$&*<>@\[\\\]^_`{|}~]"  # markup, a mention or a reference
    r"|\.[^\W\d]{2}|//|:\S"  # an address or an emoji
    r"|[!%]\S|[A-Za-z]-\d|\b[0-9a-f]{7,40}\b"  # a host's or a tracker's other references
)
# Even in code, "Closes #1" closes once a squash has made the description a commit's message.
_ISSUE = re.compile(r"(?i)(#|\bGH-|/(?:issues|pull|work_items)/)(?=\d)")
_STARTS_A_BLOCK = re.compile(r"^(\d*)((?<=\d)[.)]|(?<!\d)[-+=/:])")


def fence(text: str, shortest: int) -> str:
    return "`" * max(shortest, *(len(run) + 1 for run in re.findall("`*", text)))


def _line(text: str, limit: int) -> str:
    """Masked before it is cut, since a part of a secret is no longer known as one."""
    line = " ".join(mask(text).split())
    line = line if len(line) <= limit else line[: limit - 1] + "…"
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in line)


def _span(line: str) -> str:
    marks, space = fence(line, 1), " " * ("`" in line or not line)
    return marks + space + _ISSUE.sub(rf"\1{WORD_JOINER}", line) + space + marks


def code(text: str, limit: int = 300) -> str:
    """A command, a path or a name."""
    return _span(_line(text, limit))


def _word(word: str) -> str:
    rest = word.lstrip(_OPENING)
    core = rest.rstrip(_CLOSING)
    if not _ACTIVE.search(word):
        return word
    if not core:
        return _span(word)
    while core.count("(") > core.count(")") and ")" in rest[len(core) :]:  # a call keeps its own bracket
        core = rest[: rest.index(")", len(core)) + 1]
    quoted = re.fullmatch("`([^`]+)`", core)
    return word[: -len(rest)] + _span(quoted[1] if quoted else core) + rest[len(core) :]


def prose(text: str, limit: int = 600) -> str:
    """One line, in which each word that a host would act on is code."""
    return _STARTS_A_BLOCK.sub(r"\1\\\2", " ".join(map(_word, _WORD.findall(_line(text, limit)))))
