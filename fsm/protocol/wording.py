"""Lists of names in a message."""

from collections.abc import Iterable


def listed(items: Iterable[str], most: int = 20) -> str:
    names = list(items)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def naming(problem: str, items: Iterable[str]) -> str | None:
    """A cause that lists the offenders, or None if there are none."""
    offenders = listed(items)
    return f"{problem}: {offenders}" if offenders else None
