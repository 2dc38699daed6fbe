"""How a branch has moved, in a few lines."""

from fsm.git.history import History
from fsm.masking import mask
from fsm.protocol.paths import is_control
from fsm.protocol.wording import listed

SUBJECTS_SHOWN = 10
WIDTH = 100


def movement(history: History, old: str, new: str) -> str:
    if not new or (old and not history.has(old)):
        return "Its history was rewritten."
    commits = history.commits_since(old, new)
    if commits is None:
        lines = [f"It was rewritten or moved back, from {old[:10]} to {new[:10]}."]
    else:
        subjects = [f"- {id[:10]} {mask(history.subject(id))[:WIDTH]}" for id in commits[-SUBJECTS_SHOWN:]]
        lines = [f"New commits ({len(commits):,}), the latest last:", *subjects]
    paths = (one.path for one in history.differences(history.tree_of(old), history.tree_of(new)))
    changed = listed(ascii(mask(path)[:WIDTH]) for path in paths if not is_control(path))
    return "\n".join([*lines, f"Changed files: {changed or 'none'}"])
