"""The notes that an older fsm kept on a person's untracked and ignored files while an implementer had their tree."""

import filecmp
import os
from collections.abc import Callable
from pathlib import Path

from fsm.checkout.files import delete, read
from fsm.store.location import Location


def was_ignored(where: Location, root: Path) -> Callable[[str], bool]:
    """Tells files such as `.env`, which only the implementer's edit to .gitignore has brought into view."""
    listing = where.private / "belongings/ignored"
    ignored = {Path(path) for path in read(listing).split("\0")[:-1]}

    def check(path: str) -> bool:
        if ignored.isdisjoint((Path(path), *Path(path).parents)) or not os.path.lexists(root / path):
            return False
        return os.lstat(root / path).st_ctime_ns < listing.stat().st_mtime_ns

    return check


def release(where: Location, root: Path | None, tell: Callable[[str], None]) -> None:
    """The copies stay if one of the originals is gone or changed."""
    copies = where.private / "belongings/copies"
    for copy in filter(Path.is_file, copies.rglob("*")):
        name = copy.relative_to(copies)
        if not (root and (root / name).is_file() and filecmp.cmp(copy, root / name, shallow=False)):
            tell(f"untracked files, such as {name}, were deleted or changed; as they were, they are in {copies}")
            return
    delete(copies.parent)
