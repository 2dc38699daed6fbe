"""The description as a whole, within a git host's limit."""

from collections.abc import Iterable, Sequence

from fsm.markdown import MAX_LENGTH
from fsm.store.location import Repo, locate
from fsm.workflow.summary import sections
from fsm.workflow.summary.gathering import Branch, gather

COMMITS = "Commits and their proof"
ROOM_FOR_THE_FRAME = 2_000  # headings, and the lines that say what was left out


def _size(lines: Iterable[str]) -> int:
    """In bytes, which no host's count exceeds."""
    return sum(len(line.encode()) + 1 for line in lines)


def _shares(sizes: dict[str, int], room: int) -> dict[str, int]:
    """Equal ones, with what a short section leaves going to the longer."""
    shares = {}
    for left, name in zip(range(len(sizes), 0, -1), sorted(sizes, key=sizes.__getitem__), strict=True):
        shares[name] = min(sizes[name], room // left)
        room -= shares[name]
    return shares


def _cut(lines: Sequence[str], room: int) -> list[str]:
    for kept, line in enumerate(lines):
        if (room := room - _size([line])) < 0:
            rest = sections.count(sum(map(bool, lines[kept:])), "more line")
            return [*lines[:kept], "", f"{rest} did not fit. `fsm summary` on a shorter range shows them."]
    return list(lines)


def _commits(blocks: Sequence[tuple[str, list[str]]], room: int) -> list[str]:
    """In full as far as there is room, and the rest by name."""
    names = [f"- {name}" for name, _ in blocks]
    lines, for_names = list[str](), _size(names)
    for done, (_, block) in enumerate(blocks):
        for_names -= _size([names[done]])
        if _size(block) > room - min(for_names, room // 2):
            return [*lines, "### Without room for their proof", "", *_cut(names[done:], room)]
        lines += block
        room -= _size(block)
    return lines


def _source(branch: Branch) -> str:
    proved = {entry.checked.commit for entry in branch.entries if entry.receipt and not entry.checked.reasons}
    total = len({entry.checked.commit for entry in branch.entries})
    text = f"Commits that match their receipts: {len(proved):,} of {total:,}. `fsm verify --range` checks that."
    if unknown := sum(bool(entry.receipt and not entry.item) for entry in branch.entries):
        text += (
            f" For {sections.count(unknown, 'slice')} this clone has only what was committed, which holds no brief,"
            " no names of tests and nothing of what was dropped."
        )
    return text


def summary(repo: Repo = ".", range: str | None = None) -> str:
    """A pull request's description, in Markdown, for `BASE..HEAD` or from where the branch began. Nothing is run."""
    branch = gather(locate(repo), range)
    blocks = [(sections.heading(one), list(sections.commit(one, one.receipt))) for one in branch.entries if one.receipt]
    parts = {
        "Brief": list(sections.brief(branch)),
        "Look at first": list(sections.look_first(branch)),
        COMMITS: [line for _, block in blocks for line in block],
        "Dropped or not done": list(sections.dropped(branch)),
        "Open concerns": list(sections.concerns(branch)),
        "Findings": list(sections.findings(branch)),
        "Waivers": list(sections.waivers(branch)),
    }
    sizes = {name: _size(lines) for name, lines in parts.items()}
    shares = _shares(sizes, MAX_LENGTH - ROOM_FOR_THE_FRAME)
    for name in (name for name in parts if shares[name] < sizes[name]):
        parts[name] = _commits(blocks, shares[name]) if name == COMMITS else _cut(parts[name], shares[name])
    shown = [f"## {name}\n\n" + "\n".join(lines).strip() for name, lines in parts.items() if lines]
    return "\n\n".join([*shown, "---", _source(branch)])
