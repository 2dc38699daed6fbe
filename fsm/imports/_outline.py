"""A Markdown file as a tree of headings and checkbox items, each with the lines that are its own."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import PurePath

from attrs import Factory, define, frozen
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from fsm.imports._drafts import Drafts, Status, one_line
from fsm.reading import within_limit

MAX_CHARACTERS = 2_000_000
MAX_LINES = 100_000
MAX_DEPTH = 16
MAX_CONTEXT = 2_000
TICKS = ("x", "X", "✓", "✔", "✅")

_BOX = r"\[ ?([xX✓✔✅~/>!?-]?)\ufe0f? ?\](?!\()"
_OPENING_BOX = re.compile(rf"(?:[-*+] +)?{_BOX}\s*")
_BOX_ON_A_LINE = re.compile(rf"[\s>|]*(?:(?:[-*+•]|\d+[.)])\s*)?{_BOX}")
_STRUCK_WITH_A_REMARK = re.compile(r"~~[^~]+~~[ *_]*(?:[(:\u2013\u2014]|- )")
_FRONT_MATTER = re.compile(r"\A---\n\s*[\w-]+:.*\n(?:.*\n){0,50}?---$", re.MULTILINE)


def is_struck(text: str) -> bool:
    """All of it, or all but a remark on why. In "~~old~~ new", the task is only reworded."""
    return (text.startswith("~~") and text.endswith("~~")) or bool(_STRUCK_WITH_A_REMARK.match(text))


@define(eq=False, repr=False)
class Block:
    line: int
    text: str
    level: int  # of a heading; 0 for an item
    box: str | None  # what its checkbox holds, if it has one
    parent: "Block | None"
    body: list[str] = Factory(list)
    number: str = ""  # in a numbered list

    @property
    def where(self) -> str:
        return f"line {self.line}"

    @property
    def prose(self) -> str:
        return textwrap.dedent("\n".join(self.body)).strip()

    def ancestors(self) -> Iterator["Block"]:
        block = self.parent
        while block is not None:
            yield block
            block = block.parent

    def status(self, drafts: Drafts) -> Status:
        if self.box in TICKS:
            return "done"
        if is_struck(self.text):
            return "cancelled"
        if self.box:
            drafts.note(self.where, f"the mark [{self.box}] has no agreed meaning, so it counts as open")
        return "open"


@frozen
class Outline:
    blocks: list[Block]
    preamble: str
    title: Block | None

    def headings_over(self, block: Block) -> list[Block]:
        """Outermost first, without the document's title."""
        return [above for above in block.ancestors() if above.level and above is not self.title][::-1]


def file_name(place: PurePath) -> str:
    """The part of a path that stays the same when the repository moves."""
    return (place.name if place.is_absolute() else place.as_posix()).lower()


def read_outline(text: str, drafts: Drafts) -> Outline:
    within_limit(text, drafts.source, MAX_CHARACTERS)
    if text.count("\n") > MAX_LINES:
        raise drafts.error(f"has more than the limit of {MAX_LINES:,} lines")
    lines = [line.rstrip() for line in text.replace("\xa0", " ").split("\n")]
    text = "\n".join(lines)
    tokens = _tokens(_FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text), drafts)
    blocks: list[Block] = []
    headings: list[Block] = []
    owners: list[Block | None] = [None] * len(lines)  # of the lines inside items
    starts: dict[int, Block] = {}
    taken: set[int] = set()  # lines that are some block's `text`, or a mere rule
    for place, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "hr":
            taken.add(start)
        elif token.type == "heading_open" and token.level == 0:
            level = int(token.tag[1])
            headings = [heading for heading in headings if heading.level < level]
            block = _block(tokens[place + 1], level, headings[-1] if headings else None)
            headings.append(block)
            blocks.append(block)
            starts[start] = block
            taken.update(range(start, end))
        elif token.type == "list_item_open" and tokens[place + 1].type in ("paragraph_open", "heading_open"):
            block = _block(tokens[place + 2], 0, owners[start] or (headings[-1] if headings else None))
            block.number = token.info
            if block.box is not None:
                blocks.append(block)
                owners[start:end] = [block] * (end - start)
                taken.update(range(start, (tokens[place + 1].map or (0, 0))[1]))
    preamble: list[str] = []
    section = None
    for number, line in enumerate(lines):
        section = starts.get(number, section)
        if number not in taken:
            owner = owners[number] or section
            (owner.body if owner else preamble).append(line)
        if _BOX_ON_A_LINE.match(line) and not (number in taken and _opens(owners[number] or section, number)):
            drafts.note(f"line {number + 1}", f"is quoted, code or no list item, so it is no task: {one_line(line)}")
    first = blocks[0] if blocks else None
    return Outline(blocks, "\n".join(preamble).strip(), first if first and first.level == 1 else None)


def _opens(block: Block | None, number: int) -> bool:
    return block is not None and block.line == number + 1


def _tokens(text: str, drafts: Drafts) -> list[Token]:
    # A list and its item are a level each. Past maxNesting the parser skips text without a word.
    deepest = 2 * MAX_DEPTH + 1
    parser = MarkdownIt("commonmark", {"maxNesting": deepest + 4}).disable(["inline", "reference"])
    parser.block.ruler.at("blockquote", _quoted_line, {"alt": ["paragraph", "list"]})
    tokens = parser.parse(text)
    for token in tokens:
        if token.level > deepest and token.map:
            raise drafts.error(f"is nested deeper than the limit of {MAX_DEPTH}", f"line {token.map[0] + 1}")
    return tokens


def _quoted_line(state: StateBlock, line: int, _end: int, only_asking: bool) -> bool:
    """A quotation is prose here, line by line. The parser's own rule takes quadratic time on some."""
    quoted = state.src.startswith(">", state.bMarks[line] + state.tShift[line])
    if quoted and not only_asking:
        state.line = line + 1
    return quoted


def _block(inline: Token, level: int, parent: Block | None) -> Block:
    box = _OPENING_BOX.match(inline.content)
    text = " ".join(inline.content[box.end() if box else 0 :].split())
    return Block((inline.map or (0, 0))[0] + 1, text, level, box[1] if box else None, parent)


def section_texts(outline: Outline, tasks: list[Block], used: set[Block], drafts: Drafts) -> dict[Block, str]:
    """For each task, the headings over it and their prose. Notes the text that reaches no task."""
    said: dict[Block, str] = {}
    texts = {}
    for task in tasks:
        headings = [heading for heading in outline.headings_over(task) if heading not in used]
        for heading in headings:
            if heading not in said:
                text = f"Section: {heading.text}\n{heading.prose}".strip()
                if len(text) > MAX_CONTEXT:
                    drafts.note(heading.where, f"the section's text is cut to {MAX_CONTEXT:,} characters")
                said[heading] = text[:MAX_CONTEXT]
        texts[task] = "\n\n".join(said[heading] for heading in headings)
    left_out = ["the opening lines"] if outline.preamble else []
    left_out += [
        f"{one_line(block.text)!r} ({block.where})"
        for block in outline.blocks
        if block.level and block not in said and block not in used and block.prose
    ]
    if left_out:
        drafts.note("Text left out, because it belongs to no task", ", ".join(left_out))
    return texts
