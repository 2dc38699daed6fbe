"""A Markdown brief. Each paragraph, list item or table row under a known heading is one statement.

All else belongs to the mission, so no text is lost.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from fsm.inputs.brief_headings import EXCLUDED, REQUIREMENTS, Opens, opened_by
from fsm.protocol.fields import MAX_ITEMS, MAX_LINE

PARTS = ("mission", "acceptance", "scope", "constraints", "risks")
# Depths, below the six of headings. A list's items are deeper than the block that leads it in.
_HTML, _BOLD_LINE, _BLOCK, _DEEPEST = 7, 8, 9, 1_000
_BOLD = re.compile(r"(?:\*\*|__)([^*_]{1,80}[^*_.!])(?:\*\*|__):?")
_HTML_LABEL = re.compile(r"(?is)<(?:summary|h[1-6])\b[^<>]*>(.{0,500}?)</(?:summary|h[1-6])>|</details>")
_HTML_FRAME = re.compile(r"(?i)</?(?:details|div|p|b|strong|br)\b[^<>]*>")
_LABELLED = re.compile(r"[*_]{0,2}([^:*_]{2,40})[*_]{0,2}:[*_]{0,2}(?: +|$)(.*)")
_MARK = re.compile(r"^(?:[•◦▪‣☐☑] ?|\[[ xX]\] )+")
_OWN_ID = re.compile(
    r"[*_\[(]{0,3}([A-Z]{1,6}-?\d{1,6})(?:[*_\])]{0,3}(?:[:.)]| [-\u2013\u2014])[*_]{0,2}|[*_\])]{1,3}) +"
)
_STRUCK = re.compile(r"~~[^~]+~~\W*(?:[(\u2013\u2014:-].*)?")
_CELL = re.compile(r"((?:`[^`]*`|\\\||[^|])*+)\|")
_STEP = re.compile(r"\W*(given|when|then|and|but)\b", re.IGNORECASE)


class _Label(NamedTuple):
    depth: int
    text: str
    opens: Opens


class _Sections:
    """Statements by part. One that stands under a sub-heading or a lead-in carries those words with it."""

    def __init__(self, requirements: str) -> None:
        """`requirements` is the part to which such a heading leads, if any."""
        self.statements: dict[str, list[str]] = {name: [] for name in PARTS}
        self._requirements = requirements
        self._labels: list[_Label] = []  # outermost first
        self._unused = False  # no statement carries the innermost label yet
        self._title: _Label | None = None
        self._scenario: tuple[list[_Label], set[str]] = ([], set())  # the labels and steps of the last statement

    @property
    def part(self) -> str:
        parts = [label.opens.part for label in self._labels if label.opens.part]
        return "scope" if EXCLUDED in parts else parts[-1] if parts else "mission"

    def opens(self, depth: int, text: str) -> Opens:
        opens = opened_by(text)
        is_title = depth == 1 and not any(self.statements.values())
        if is_title and (opens.part == REQUIREMENTS or not opens.is_plain):
            return Opens()
        if opens.part == REQUIREMENTS:
            return opens._replace(part=self._requirements) if self._requirements else Opens()
        # Inside a list of statements, "Scope:" is what one of them is about.
        return opens if depth <= _BLOCK or self.part == "mission" or opens.part == EXCLUDED else Opens()

    def label(self, depth: int, text: str) -> None:
        self.close(depth)
        label = _Label(depth, text, self.opens(depth, text))
        if depth == 1 and not any(self.statements.values()):
            self._title = label
        self._labels.append(label)
        if self.part == "mission" and not label.opens.is_plain:
            self.statements["mission"].append(text)
        self._unused = self.part != "mission" and not label.opens.part

    def close(self, depth: int) -> None:
        """Labels at this depth or deeper end here. One with nothing under it was a statement."""
        if self._unused and self._labels[-1].depth >= depth:
            self.say(_DEEPEST, self._labels.pop().text)
        self._labels = [label for label in self._labels if label.depth < depth]

    def _carried(self) -> list[str]:
        """Of those above the part's own heading, only the nearest: it names the story that this is about."""
        labels = [label for label in self._labels if label is not self._title or label.opens.part]
        first = next(place for place, label in enumerate(labels) if label.opens.part not in ("", "mission"))
        return [_bare(label.text) for label in labels[max(first - 1, 0) :] if not label.opens.is_plain]

    def say(self, depth: int, text: str) -> None:
        self._unused = self._unused and depth < _DEEPEST
        self.close(depth)
        self._unused, said = False, self.statements[self.part]
        if self.part == "mission":
            said.append(text)
        elif self.part == "acceptance" and _STRUCK.fullmatch(text):
            self.statements["scope"].append(f"No longer wanted: {text}")
        elif self._goes_on(text) and len(said[-1]) <= MAX_LINE:
            said[-1] += f" {text}"
        elif len(said) <= MAX_ITEMS:  # one too many is enough to be refused
            own = _OWN_ID.match(text)
            claim = [own[1]] if own and re.fullmatch(r"B\d+", own[1]) else []  # fsm's own kind of id stays first
            said.append(": ".join([*claim, *self._carried(), text[own.end() :] if own and claim else text]))

    def _goes_on(self, text: str) -> bool:
        """Whether it is a later step of a Given, When, Then scenario, which means nothing alone."""
        labels, steps = self._scenario
        step = found[1].lower() if (found := _STEP.match(text)) else ""
        is_open = "then" not in steps and (step == "then" or "when" not in steps)
        goes_on = bool(labels == self._labels and steps and step not in ("", "given")) and (
            is_open or step in ("and", "but")
        )
        own = set(re.findall(r"\b(?:given|when|then)\b", text.lower()) if goes_on or step in ("given", "when") else ())
        self._scenario = list(self._labels), steps | own if goes_on else own
        return goes_on

    def block(self, depth: int, text: str, *, leads_a_list: bool) -> None:
        labelled = _LABELLED.fullmatch(text)
        if depth == _BLOCK and labelled and text.startswith(("**", "__")):  # it ends a part that a bold line began
            self.close(_BOLD_LINE if any(one.depth == _BOLD_LINE and one.opens.part for one in self._labels) else depth)
        self.close(depth)
        opens = self.opens(depth, labelled[1]) if labelled else Opens()
        if labelled and labelled[2] and opens.part not in ("", "mission"):
            self.label(depth, labelled[1])
            self.say(depth + 1, labelled[2])
        elif depth == _BLOCK and (_BOLD.fullmatch(text) or (labelled and not labelled[2] and opens.part)):
            names_a_part = bool(opened_by(text).part)
            if names_a_part:
                self.close(_BOLD_LINE)
            self.label(depth if names_a_part and leads_a_list else _BOLD_LINE, text)
        elif leads_a_list and (depth > _BLOCK or text.endswith(":") or opened_by(text).part):
            self.label(depth, text)
        else:
            self.say(depth, text)

    def code(self, text: str) -> None:
        said = self.statements[self.part]
        if self._unused or not said or (self.part != "mission" and self._scenario[0] != self._labels):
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


def _starts_a_statement(line: str) -> bool:
    labelled = _LABELLED.fullmatch(line)
    names_a_part = opened_by(labelled[1]).part if labelled else _BOLD.fullmatch(line)
    return bool(_MARK.match(line) or _OWN_ID.match(line) or names_a_part)


def _statements(paragraph: str) -> list[str]:
    """Markdown joins lines that their writer meant apart: those with a bullet of their own, an id or a part's name."""
    found: list[list[str]] = []
    for line in (" ".join(line.split()) for line in paragraph.split("\n")):
        if not found or _starts_a_statement(line):
            found.append([])
        found[-1].append(_MARK.sub("", line))
    return list(filter(None, (" ".join(lines).strip() for lines in found)))


def _rows(lines: Sequence[str]) -> Iterator[str]:
    """A table's rows, with each cell under its column's name. The parser would drop the cells that have none."""
    names, _, *rows = (
        [cell.strip() for cell in _CELL.findall(line.strip(" >").removeprefix("|") + "|")] for line in lines
    )
    for row in rows or [names]:
        named = zip([*names * bool(rows), *[""] * len(row)], row, strict=False)
        if text := "; ".join(f"{name}: {cell}" if name else cell for name, cell in named if cell):
            yield text


def _read(tokens: Sequence[Token], lines: Sequence[str], requirements: str) -> dict[str, list[str]]:
    sections = _Sections(requirements)
    for place, token in enumerate(tokens):
        if token.type == "heading_open" and (words := tokens[place + 1].content.split()):
            sections.label(int(token.tag[1]), " ".join(words))
        elif token.type == "paragraph_open":
            leads = any(after.type.endswith("_list_open") for after in tokens[place + 3 : place + 4])
            statements = _statements(tokens[place + 1].content)
            for number, text in enumerate(statements, 1):
                sections.block(_BLOCK + token.level, text, leads_a_list=leads and number == len(statements))
        elif token.type == "table_open" and token.map:
            for row in _rows(lines[slice(*token.map)]):
                sections.say(_BLOCK + token.level + 1, row)
        elif token.type in ("fence", "code_block"):
            sections.code(token.content)
        elif token.type == "html_block":
            sections.html(token.content)
    sections.close(0)
    return sections.statements


def from_markdown(text: str) -> dict[str, Any]:
    text = re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")
    tokens, lines = MarkdownIt().enable("table").disable("reference").parse(text), text.split("\n")
    parts = _read(tokens, lines, "")
    parts = parts if parts["acceptance"] else _read(tokens, lines, "acceptance")
    return parts | {"mission": "\n\n".join(parts["mission"])}
