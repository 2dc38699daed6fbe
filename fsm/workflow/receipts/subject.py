"""A commit's subject, in the manner of the repository's own."""

import re
import textwrap
from typing import NamedTuple

from fsm.git.commits import one_line
from fsm.git.history import History
from fsm.git.program import listed
from fsm.masking import mask
from fsm.protocol.states import Kind

LONGEST, SHORTEST = 72, 5  # gitlint's defaults
SAMPLE = 30
TYPES = {Kind.CHANGE: "feat", Kind.FIX: "fix", Kind.PRESERVE: "refactor", Kind.TESTS: "test", Kind.SETUP: "chore"}
_CONVENTIONAL = re.compile(r"(build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(\([^()]+\))?!?: (?=\S)")
# git would take these for a comment, an order to squash, a patch divider or, below a hook's own subject, a trailer.
_MEANS_SOMETHING = re.compile(r"#|---|(fixup|squash|amend)!|(fsm-\S+|\S+-by):", re.IGNORECASE)


class Convention(NamedTuple):
    typed: bool = False  # Conventional Commits
    capital: bool = False  # after the type


def _has_commitlint(history: History, tree: str) -> bool:
    is_set_up = any(name.startswith(("commitlint.config.", ".commitlintrc")) for name in history.names(tree))
    return is_set_up or "@commitlint/config-conventional" in (history.text(history.entry(tree, "package.json")) or "")


def convention_at(history: History, commit: str) -> Convention:
    if not commit:
        return Convention()
    options = ("--no-show-signature", "--no-merges", "--encoding=UTF-8", "--format=%s", "-z", f"-{SAMPLE}")
    # Bots write typed subjects whatever the people do.
    subjects = listed(history.root, "log", *options, "--basic-regexp", "--author=[^]] <", commit, "--")
    typed = [subject[found.end() :] for subject in subjects if (found := _CONVENTIONAL.match(subject))]
    is_usual = bool(typed) and 2 * len(typed) >= len(subjects)
    return Convention(
        typed=is_usual or _has_commitlint(history, history.tree_of(commit)),
        capital=2 * sum(text[0].isupper() for text in typed) > len(typed),
    )


def _quoting_first_word(text: str) -> str:
    word, space, rest = text.partition(" ")
    return f"`{word}`{space}{rest}"


def _typed(text: str, kind: Kind, convention: Convention) -> str:
    if found := _CONVENTIONAL.match(text):
        prefix, text = found[0], text[found.end() :]
    elif found := re.match(r"fix:? (?=\S)", text, re.IGNORECASE):
        prefix, text = "fix: ", text[found.end() :]
    else:
        prefix = f"{TYPES[kind]}: "
    word = text.partition(" ")[0]
    if any(letter.isupper() for letter in word[1:]):  # a name, whose case must stay
        return prefix + (_quoting_first_word(text) if word[0].isupper() and not convention.capital else text)
    return prefix + (text[0].upper() if convention.capital else text[0].lower()) + text[1:]


def subject_for(title: str, slice: str, kind: Kind, convention: Convention) -> str:
    text = one_line(mask(title)) or slice
    if convention.typed:
        text = _typed(text, kind, convention)
    elif _MEANS_SOMETHING.match(text):
        text = _quoting_first_word(text)
    if len(text) > LONGEST:
        whole_words = textwrap.shorten(text, LONGEST - 1, placeholder="", break_on_hyphens=False)
        text = (whole_words if len(whole_words) > LONGEST // 2 else text[: LONGEST - 1]).rstrip() + "…"
    text = text.rstrip("?:!.,; ")
    return text if len(text) >= SHORTEST else f"{text} (slice {slice})".strip()[:LONGEST]
