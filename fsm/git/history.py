"""What is committed, read through dulwich. An empty id stands for no commit, and for the empty tree."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from dulwich.diff_tree import tree_changes
from dulwich.file import FileLocked
from dulwich.object_store import iter_tree_contents
from dulwich.objects import Blob, Commit, ObjectID, Tree
from dulwich.walk import Walker

from fsm.git.blobs import Sizes, stream
from fsm.git.line_counts import added_and_removed
from fsm.git.objects import Objects, lacking
from fsm.git.refs import resolve
from fsm.protocol.paths import CONTROL_DIRECTORY

GITLINK = 0o160000
FILE = 0o100644
MAX_TEXT_BYTES = 2 << 20
_TRAILER = re.compile(r"^([\w-]+): ([^\r\n]*)", re.MULTILINE)


class Entry(NamedTuple):
    mode: int
    id: str


class Difference(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None


def _is_file(entry: Entry) -> bool:
    return entry.mode != GITLINK and not stat.S_ISDIR(entry.mode)


def _is_binary(start: bytes) -> bool:
    return b"\0" in start[:8000]  # git's own rule


class History:
    """Of a working tree's root, or of a bare repository that borrows from `lender`. For one thread."""

    def __init__(self, root: Path, lender: Path | None = None) -> None:
        self.root = root
        self._sizes = Sizes(root)
        self._objects = Objects.of(root, lender)

    def __enter__(self) -> "History":
        return self

    def __exit__(self, *_: object) -> None:
        self._sizes.close()
        self._objects.close()

    def _object(self, id: str) -> Any:
        return self._objects[ObjectID(id.encode())]

    def resolve(self, ref: str) -> str:
        return resolve(self.root, ref)

    def head(self) -> str:
        return self.resolve("HEAD")

    def has(self, id: str) -> bool:
        """Without fetching it."""
        return ObjectID(id.encode()) in self._objects

    def commit(self, id: str) -> Commit:
        found: Commit = self._object(id)
        return found

    def parents(self, commit: str) -> tuple[str, ...]:
        return tuple(parent.decode() for parent in self.commit(commit).parents)

    def tree_of(self, commit: str) -> str:
        return self.commit(commit).tree.decode() if commit else ""

    def as_tree(self, id: str) -> str:
        """Of a commit, or the tree itself."""
        return self.tree_of(id) if id and isinstance(self._object(id), Commit) else id

    def message(self, commit: str) -> str:
        return str(self.commit(commit).message.decode(errors="replace"))

    def trailers(self, commit: str) -> dict[str, str]:
        """From anywhere below the subject, since hooks add paragraphs. An agent's text is quoted, so it has none."""
        body = self.message(commit).strip().partition("\n\n")[2]
        return dict(_TRAILER.findall(body))

    def subject(self, commit: str) -> str:
        return self.message(commit).strip().partition("\n")[0]

    def shallow(self) -> set[str]:
        """The commits whose parents a shallow clone left out."""
        try:
            return set(Path(self._objects.path).with_name("shallow").read_text().split())
        except FileNotFoundError:
            return set()

    def commits_since(self, basis: str, head: str) -> list[str] | None:
        """The commits that `head` adds to `basis`, oldest first, or None if it does not descend from it."""
        if head == basis:
            return []
        if not head or (basis and not self.has(basis)):
            return None
        shallow = self.shallow()
        walker = Walker(
            self._objects,
            [ObjectID(head.encode())],
            exclude=[ObjectID(basis.encode())] if basis else [],
            get_parents=lambda commit: [] if commit.id.decode() in shallow else commit.parents,
        )
        commits = [entry.commit.id.decode() for entry in walker]
        descends = not basis or any(basis in self.parents(commit) for commit in commits)
        return commits[::-1] if descends else None

    def _entries(self, tree: str) -> dict[str, Entry]:
        items = self._object(tree).iteritems() if tree else ()
        return {os.fsdecode(name): Entry(mode, id.decode()) for name, mode, id in items}

    def entry(self, tree: str, path: str) -> Entry | None:
        found: Entry | None = Entry(stat.S_IFDIR, tree)
        for name in path.split("/"):
            found = self._entries(found.id).get(name) if found and stat.S_ISDIR(found.mode) else None
        return found

    def names(self, tree: str, folder: str = "") -> list[str]:
        found = self.entry(tree, folder) if folder else Entry(stat.S_IFDIR, tree)
        return list(self._entries(found.id)) if found and stat.S_ISDIR(found.mode) else []

    def size(self, entry: Entry | None) -> int:
        """In bytes, without reading the file. 0 for what is missing, a folder or a submodule."""
        if not (entry and _is_file(entry)):
            return 0
        if (size := self._sizes.of(entry.id)) is None:
            self._objects.fetch(entry.id)
            size = self._sizes.of(entry.id)
        if size is None:
            raise lacking(self.root, entry.id)
        return size

    def content(self, entry: Entry | None) -> bytes:
        """The whole file, so only for one whose `size` is known to be small."""
        return bytes(self._object(entry.id).data) if entry and _is_file(entry) else b""

    def chunks(self, entry: Entry | None) -> Iterator[bytes]:
        """A file of any size, piece by piece."""
        if entry and self.size(entry) > MAX_TEXT_BYTES:
            yield from stream(self.root, entry.id)
        elif data := self.content(entry):
            yield data

    def text(self, entry: Entry | None) -> str | None:
        """Empty for a missing file. None for one that is binary, or too large to be source code."""
        if self.size(entry) > MAX_TEXT_BYTES:
            return None
        data = self.content(entry)
        return None if _is_binary(data) else data.decode("utf-8-sig", errors="replace")

    def text_chunks(self, entry: Entry | None) -> Iterator[bytes] | None:
        """The `chunks` of a text file of any size. None for one that is missing, empty or binary."""
        chunks = self.chunks(entry)
        first = next(chunks, b"")
        return chain([first], chunks) if first and not _is_binary(first) else None

    def changed_lines(self, difference: Difference) -> int:
        """Lines added plus lines removed, in a file of any size. A binary file has none."""
        return added_and_removed(self.text_chunks(difference.old), self.text_chunks(difference.new))

    def product(self, tree: str) -> str:
        """Identifies a tree apart from the controller's own files."""
        entries = sorted(item for item in self._entries(tree).items() if item[0] != CONTROL_DIRECTORY)
        listing = b"".join(
            b"%o %s %s\0" % (entry.mode, entry.id.encode(), os.fsencode(name)) for name, entry in entries
        )
        return hashlib.sha256(listing).hexdigest()

    def differences(self, old: str, new: str) -> list[Difference]:
        def side(entry: Any) -> Entry | None:
            return Entry(entry.mode, entry.sha.decode()) if entry else None

        ids = [ObjectID(tree.encode()) if tree else None for tree in (old, new)]
        changes: Any = tree_changes(self._objects, ids[0], ids[1], change_type_same=True)
        return [Difference(os.fsdecode((c.new or c.old).path), side(c.old), side(c.new)) for c in changes]

    def submodules(self, tree: str) -> Iterator[tuple[str, str]]:
        if self.entry(tree, ".gitmodules"):
            for path, mode, id in iter_tree_contents(self._objects, ObjectID(tree.encode())):
                if mode == GITLINK:
                    yield os.fsdecode(path), id.decode()

    def _add(self, made: Blob | Tree) -> str:
        try:
            self._objects.add_object(made)
        except FileLocked as locked:  # left by a kill; objects are named by content, so writing again is safe
            os.unlink(locked.lockfilename)
            self._objects.add_object(made)
        return made.get_id(self._objects.object_format).decode()

    def blob(self, data: bytes) -> Entry:
        return Entry(FILE, self._add(Blob.from_string(data)))

    def overlay(self, tree: str, changes: Mapping[str, Entry | None]) -> str:
        """A tree with some paths replaced or, for None, removed. Only the folders on their way are rewritten."""
        entries = self._entries(tree)
        nested: dict[str, dict[str, Entry | None]] = {}
        for path, entry in changes.items():
            name, _, rest = path.partition("/")
            if rest:
                nested.setdefault(name, {})[rest] = entry
            elif entry:
                entries[name] = entry
            else:
                entries.pop(name, None)
        for name, inner in nested.items():
            is_folder = name in entries and stat.S_ISDIR(entries[name].mode)
            subtree = self.overlay(entries[name].id if is_folder else "", inner)
            if self._entries(subtree):
                entries[name] = Entry(stat.S_IFDIR, subtree)
            elif is_folder:
                del entries[name]
        made = Tree()
        for name, entry in entries.items():
            made.add(os.fsencode(name), entry.mode, ObjectID(entry.id.encode()))
        return self._add(made)
