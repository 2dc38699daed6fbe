"""A checklist's own names for its items and sections: `AUTH-3`, `2.1`, `Phase 2`, a list's numbers, or a title."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from fsm.imports._dependency_lines import ANNOUNCES
from fsm.imports._drafts import Draft
from fsm.imports._outline import Block
from fsm.imports.entries import words

_KINDS = "task|step|item|phase|milestone|story|part"
_NUMBER = r"\d{1,6}(?:\.\d{1,3}){0,4}[a-z]?(?![\w%]|\.\d)"
_ID = rf"(?:(?P<kind>{_KINDS})s? #?|(?P<letters>[a-z]{{1,10}})-?|(?P<hash>#))?(?P<number>{_NUMBER})"
_OPENING = re.compile(rf"[*_`\[(~ ]{{0,5}}{_ID}(?P<end>[*_`\]):.]| [-\u2013\u2014] )?", re.I)
_MENTION = re.compile(rf"(?<![\w./#]){_ID}", re.I)
# A number that counts something: "after 3 tries", "Retry after 3".
_COUNTS = re.compile(r" (?!(?:and|or|to|through|depends?|blocks?|needs?|requires?|before|after|must|is|waits?)\b)[a-z]")
_MID_SENTENCE = re.compile(r"[a-z] (?:after|before|needs?|requires?|blocks?) $")
_ASIDE = re.compile(r"[(\[].*")


def _key(found: re.Match[str]) -> tuple[str, str]:
    return (found["kind"] or found["letters"] or "").lower(), found["number"].lower().lstrip("0")


class OwnIds:
    """Gives each task and section an id of the form that `DependencyLines` reads."""

    def __init__(self, tasks: Mapping[Block, Draft]) -> None:
        under: dict[Block, list[Draft]] = defaultdict(list)
        for block, draft in tasks.items():
            for heading in (above for above in block.ancestors() if above.level and above not in tasks):
                under[heading].append(draft)
        self.sections = dict(under)
        named = {block: [draft] for block, draft in tasks.items()} | self.sections
        self.units = {f"T{number}": drafts for number, drafts in enumerate(named.values(), 1)}
        self._parents = {draft: block.parent for block, draft in tasks.items()}
        self._by_key: dict[object, dict[Block | None, list[str]]] = defaultdict(lambda: defaultdict(list))
        openings = {block: found for block in named if (found := _OPENING.match(block.text))}
        prefixes = Counter(_key(found)[0] for found in openings.values())
        for block, id in zip(named, self.units, strict=True):
            found, title = openings.get(block), block.text
            if found and (found["end"] or found["kind"] or prefixes[_key(found)[0]] > 1):
                title = title[found.end() :]
                self._by_key[_key(found)][block.parent].append(id)
                if found["letters"] and block in tasks:
                    tasks[block].name = block.text[found.start("letters") : found.end("number")]
            elif block.number:
                self._by_key["", block.number][block.parent].append(id)
            self._by_key[words(_ASIDE.sub("", ANNOUNCES.split(title[:400])[0]))][block.parent].append(id)

    def _only(self, key: object, near: Draft | None) -> str:
        """Where numbers start again in each section, one means the item beside it."""
        by_parent = self._by_key.get(key, {})
        found = by_parent.get(self._parents[near]) if near and len(by_parent) > 1 else None
        found = found or (next(iter(by_parent.values())) if len(by_parent) == 1 else [])
        return found[0] if len(found) == 1 else ""

    def _mention(self, found: re.Match[str], near: Draft | None) -> str:
        (prefix, number), text = _key(found), found.string
        is_bare = not (prefix or found["hash"])
        if is_bare and (_COUNTS.match(text, found.end()) or _MID_SENTENCE.search(text[: found.start()][-20:])):
            return found[0]
        others = () if found["letters"] else ("",) if prefix else ("task", "step")
        return next(filter(None, (self._only((one, number), near) for one in (prefix, *others))), "?")

    def _titles(self, text: str, near: Draft | None) -> str:
        if id := self._only(words(text), near):
            return id
        names = re.split(r",|;| and ", text)
        return ", ".join(self._only(words(name), near) or self._ids(name.strip(), near) for name in names)

    def _ids(self, text: str, near: Draft | None) -> str:
        return _MENTION.sub(lambda found: self._mention(found, near), text)

    def translate(self, text: str, near: Draft | None) -> str:
        if (lead := ANNOUNCES.search(text)) and (names := re.match(r"[^()\[\]]+", text[lead.end() :])):
            listed = self._titles(names[0], near)
            if re.fullmatch(r"T\d+(?:, T\d+)*", listed):
                return self._ids(text[: lead.end()], near) + listed + self._ids(text[lead.end() + names.end() :], near)
        return self._ids(text, near)
