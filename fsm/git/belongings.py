"""A person's untracked and ignored files, while an implementer has the working tree."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path

from fsm.git.program import finish, start

MAX_FILE_BYTES = 8 << 20
MAX_COPIED_BYTES = 64 << 20


class Belongings:
    """Noted when a slice is selected, and let go when it is committed or put aside."""

    def __init__(self, root: Path, private: Path) -> None:
        self._root, self._private = root, private
        self._folder = private / "belongings"
        self._copies, self._listing = self._folder / "copies", self._folder / "ignored"
        self._ignored: set[str] = set()
        self._since = 0

    def note(self, untracked: Iterable[str]) -> None:
        if not self._listing.exists():
            self._copy(untracked)
            listed = finish(start(self._root, "ls-files", "-z", "-oi", "--exclude-standard", "--directory"))
            draft = self._listing.with_suffix(".new")
            draft.write_bytes(os.fsencode(listed))
            draft.replace(self._listing)
        self._ignored = {path.rstrip("/") for path in os.fsdecode(self._listing.read_bytes()).split("\0")[:-1]}
        self._since = self._listing.stat().st_mtime_ns

    def _copy(self, untracked: Iterable[str]) -> None:
        """git has no copy of these, and one `git clean` by a worker would be the end of them."""
        self._copies.mkdir(parents=True, exist_ok=True)
        room = MAX_COPIED_BYTES
        for path in untracked:
            try:
                info = os.lstat(self._root / path)
                if stat.S_ISREG(info.st_mode) and info.st_size <= min(MAX_FILE_BYTES, room):
                    (self._copies / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(self._root / path, self._copies / path)
                    room -= info.st_size
            except (FileNotFoundError, PermissionError):  # gone already, or not ours to read
                continue

    def was_ignored(self, path: str) -> bool:
        """Whether this is a file such as `.env`, which only an edit to .gitignore has brought into view."""
        folder = path.rstrip("/")
        while folder and folder not in self._ignored:
            folder = folder.rpartition("/")[0]
        file = self._root / path
        return bool(folder) and os.path.lexists(file) and os.lstat(file).st_ctime_ns < self._since

    def release(self) -> str:
        """Drop the copies, but for those of files that are gone or overwritten. Returns what to tell a person."""
        if not self._folder.exists():
            return ""
        self._listing.unlink(missing_ok=True)
        copies = [path.relative_to(self._copies) for path in self._copies.rglob("*") if path.is_file()]
        harmed = sorted(path for path in copies if not self._is_intact(path))
        note = ""
        if harmed:
            rescued = Path(tempfile.mkdtemp(prefix="rescued-", dir=self._private))
            for path in harmed:
                (rescued / path).parent.mkdir(parents=True, exist_ok=True)
                (self._copies / path).replace(rescued / path)
            note = f"untracked files, such as {harmed[0]}, were deleted or changed; as they were, they are in {rescued}"
        shutil.rmtree(self._folder)
        return note

    def _is_intact(self, path: Path) -> bool:
        before = (self._copies / path).read_bytes()
        try:
            with (self._root / path).open("rb") as file:
                return file.read(len(before)) == before  # a log may have grown
        except OSError:
            return False
