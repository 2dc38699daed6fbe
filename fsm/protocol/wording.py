"""Lists of names, and long texts, in a message."""

from collections.abc import Iterable


def listed(items: Iterable[str], most: int = 20) -> str:
    names = list(items)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def shortened(text: str, width: int) -> str:
    """On one line. It is cut after a word, unless that would lose half of it, as with a long path."""
    line = " ".join(text.split())
    if len(line) <= width:
        return line
    space = line.rfind(" ", width // 2, width - 2)
    return f"{line[: space if space > 0 else width - 3]}..."


def naming(problem: str, items: Iterable[str]) -> str | None:
    """A cause that lists the offenders, or None if there are none."""
    offenders = listed(items)
    return f"{problem}: {offenders}" if offenders else None
