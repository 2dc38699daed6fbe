"""A brief from a Markdown, TOML or JSON file."""

import re
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt

from fsm.errors import InputError
from fsm.protocol.fields import MAX_ITEMS
from fsm.protocol.tasks import Brief
from fsm.reading import MAX_EXPORT, parse_json, parse_toml, read_text
from fsm.store.codec import load

MAX_BRIEF = 200_000
HEADINGS = {
    "mission": "mission", "goal": "mission",
    "acceptance": "acceptance", "acceptance criteria": "acceptance", "done when": "acceptance",
    "scope": "scope", "constraints": "constraints", "risks": "risks",
}  # fmt: skip
# Depths, below the six of headings. A list's items are deeper than the block that leads it in.
_HTML, _BOLD_LINE, _BLOCK, _DEEPEST = 7, 8, 9, 1_000
_BOLD = re.compile(r"(?:\*\*|__)([^*_]{1,80}[^*_.!])(?:\*\*|__):?")
_HTML_LABEL = re.compile(r"(?is)<(?:summary|h[1-6])\b[^<>]*>(.{0,500}?)</(?:summary|h[1-6])>|</details>")
_HTML_FRAME = re.compile(r"(?i)</?(?:details|div|p|b|strong|br)\b[^<>]*>")


class _Sections:
    """Statements by section. One that stands under a sub-heading or a lead-in carries those words with it."""

    def __init__(self) -> None:
        self.statements: dict[str, list[str]] = {name: [] for name in HEADINGS.values()}
        self._section, self._level = "mission", 1
        self._labels: list[tuple[int, str]] = []  # by depth, outermost first
        self._unused = False  # no statement carries the innermost label yet

    def heading(self, level: int, text: str) -> None:
        named = HEADINGS.get(" ".join(text.strip("*_: ").lower().split()))
        if named or self._section == "mission" or level <= self._level:
            self.close(0)
            self._section, self._level = (named, level) if named else ("mission", self._level)
        if not named:
            self.label(level, text)

    def label(self, depth: int, text: str) -> None:
        self.close(depth)
        if self._section == "mission":
            self.statements["mission"].append(text)
        else:
            self._labels.append((depth, text))
            self._unused = True

    def close(self, depth: int) -> None:
        """Labels at this depth or deeper end here. One with nothing under it was a statement."""
        if self._unused and self._labels[-1][0] >= depth:
            self.say(_DEEPEST, self._labels.pop()[1])
        self._labels = [label for label in self._labels if label[0] < depth]

    def say(self, depth: int, text: str) -> None:
        self._unused = self._unused and depth < _DEEPEST
        self.close(depth)
        said = self.statements[self._section]
        if self._section == "mission" or len(said) <= MAX_ITEMS:  # one too many is enough to be refused
            said.append(": ".join([*(_bare(label) for _, label in self._labels), text]))
        self._unused = False

    def code(self, text: str) -> None:
        said = self.statements[self._section]
        if self._unused or not said:
            self.say(_DEEPEST, text.strip())
        else:
            said[-1] = f"{said[-1]}\n{text}".strip()

    def html(self, text: str) -> None:
        for place, piece in enumerate(_HTML_LABEL.split(re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", text))):
            words = " ".join(_HTML_FRAME.sub(" ", piece or "").split())
            if place % 2 and words:
                self.label(_HTML, words)
            elif place % 2:
                self.close(_HTML)
            elif words:
                self.say(_BLOCK, words)


def _bare(label: str) -> str:
    bold = _BOLD.fullmatch(label)
    return (bold[1] if bold else label).rstrip(": ")


def _from_markdown(text: str) -> dict[str, Any]:
    """Each paragraph or list item under a known heading is one statement. All else belongs to the mission."""
    sections = _Sections()
    tokens = MarkdownIt().disable("reference").parse(text.replace("\N{NO-BREAK SPACE}", " "))
    for place, token in enumerate(tokens):
        if token.type == "inline" and token.content.strip():
            opening, statement = tokens[place - 1], " ".join(token.content.split()).removeprefix("[ ] ")
            leads_a_list = any(after.type.endswith("_list_open") for after in tokens[place + 2 : place + 3])
            if opening.type == "heading_open":
                sections.heading(int(opening.tag[1]), statement)
            elif not opening.level and _BOLD.fullmatch(statement):
                sections.label(_BOLD_LINE, statement)
            elif leads_a_list and (opening.level or statement.endswith(":")):
                sections.label(_BLOCK + opening.level, statement)
            else:
                sections.say(_BLOCK + opening.level, statement)
        elif token.type in ("fence", "code_block"):
            sections.code(token.content)
        elif token.type == "html_block":
            sections.html(token.content)
    sections.close(0)
    return sections.statements | {"mission": "\n\n".join(sections.statements["mission"])}


def parse_brief(text: str, source: str) -> Brief:
    suffix = Path(source).suffix.lower()
    fields = parse_toml(text, source) if suffix == ".toml" else {}
    if "fsm_plan" in fields:
        if "brief" not in fields:
            raise InputError(f"{source}: is an exported plan with no brief. Use `fsm plan import`.")
        fields = fields["brief"]
    elif suffix != ".toml":
        fields = parse_json(text, source) if suffix == ".json" else _from_markdown(text)
    brief = load(Brief, fields, source)
    if not brief.acceptance:
        raise InputError(f"{source}: acceptance: needs at least one statement (in Markdown, under `## Acceptance`)")
    return brief


def read_brief(path: Path) -> Brief:
    return parse_brief(read_text(path, MAX_EXPORT if path.suffix.lower() == ".toml" else MAX_BRIEF), str(path))
