"""A brief from a Markdown, TOML or JSON file."""

from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt

from fsm.errors import InputError
from fsm.protocol.tasks import Brief
from fsm.reading import parse_json, parse_toml, read_text
from fsm.store.codec import load

MAX_BRIEF = 200_000
HEADINGS = {
    "mission": "mission", "goal": "mission",
    "acceptance": "acceptance", "acceptance criteria": "acceptance", "done when": "acceptance",
    "scope": "scope", "constraints": "constraints", "risks": "risks",
}  # fmt: skip


def _from_markdown(text: str) -> dict[str, Any]:
    """Each paragraph or list item under a known heading is one statement. All else belongs to the mission."""
    sections: dict[str, list[str]] = {name: [] for name in HEADINGS.values()}
    section, section_level, heading_level = "mission", "h1", ""
    for token in MarkdownIt().parse(text.replace("\N{NO-BREAK SPACE}", " ")):
        if token.type in ("heading_open", "heading_close"):
            heading_level = token.tag if token.type == "heading_open" else ""
        elif token.type == "inline" and heading_level:
            if named := HEADINGS.get(" ".join(token.content.strip("*_: ").lower().split())):
                section, section_level = named, heading_level
            elif section == "mission" or heading_level <= section_level:
                section = "mission"
                sections[section].append(token.content)
        elif token.type == "inline" and token.content.strip():
            statement = " ".join(token.content.split())
            sections[section].append(statement.removeprefix("[ ] "))
        elif token.type in ("fence", "code_block"):
            introduction = sections[section].pop() if sections[section] else ""
            sections[section].append(f"{introduction}\n{token.content}".strip())
    return sections | {"mission": "\n\n".join(sections["mission"])}


def parse_brief(text: str, source: str) -> Brief:
    suffix = Path(source).suffix.lower()
    if suffix == ".json":
        fields = parse_json(text, source)
    else:
        fields = parse_toml(text, source) if suffix == ".toml" else _from_markdown(text)
    brief = load(Brief, fields, source)
    if not brief.acceptance:
        raise InputError(f"{source}: acceptance: needs at least one statement (in Markdown, under `## Acceptance`)")
    return brief


def read_brief(path: Path) -> Brief:
    return parse_brief(read_text(path, MAX_BRIEF), str(path))
