"""Documents of format 1, as format 2 has them. Nothing here touches the disk."""

from typing import Any

Document = dict[str, Any]


def upgraded_attempt(old: Document) -> Document:
    """Receipts have this shape too, and may lack fields."""
    stages = ("review", "audit")
    verdicts = {stage: old[stage] for stage in stages if old.get(stage)} | old.get("verdicts", {})
    return {name: value for name, value in old.items() if name not in stages} | {"verdicts": verdicts}
