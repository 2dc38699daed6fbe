"""A brief from a Markdown, TOML or JSON file."""

from pathlib import Path

from fsm.errors import InputError
from fsm.inputs.brief_markdown import from_markdown
from fsm.protocol.fields import MAX_PROSE
from fsm.protocol.tasks import Brief
from fsm.reading import MAX_EXPORT, parse_json, parse_toml, read_text
from fsm.store.codec import load

MAX_BRIEF = 200_000
LISTS = "the sections for acceptance, scope, constraints and risks"


def parse_brief(text: str, source: str) -> Brief:
    suffix = Path(source).suffix.lower()
    fields = parse_toml(text, source) if suffix == ".toml" else {}
    if "fsm_plan" in fields:
        if "brief" not in fields:
            raise InputError(f"{source}: is an exported plan with no brief. Use `fsm plan import`.")
        fields = fields["brief"]
    elif suffix != ".toml":
        fields = parse_json(text, source) if suffix == ".json" else from_markdown(text)
    if suffix not in (".toml", ".json") and not 0 < len(fields["mission"]) <= MAX_PROSE:
        cause = f"is longer than the limit of {MAX_PROSE:,} characters" if fields["mission"] else "must not be blank"
        raise InputError(f"{source}: mission: {cause}. It is the title and all text outside {LISTS}.")
    brief = load(Brief, fields, source)
    if not brief.acceptance:
        raise InputError(f"{source}: acceptance: needs at least one statement (in Markdown, under `## Acceptance`)")
    return brief


def read_brief(path: Path) -> Brief:
    return parse_brief(read_text(path, MAX_EXPORT if path.suffix.lower() == ".toml" else MAX_BRIEF), str(path))
