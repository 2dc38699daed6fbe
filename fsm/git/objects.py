"""A repository's objects, opened apart from its refs and settings, of which dulwich knows only some forms."""

from pathlib import Path
from typing import Self

from dulwich.object_format import get_object_format
from dulwich.object_store import BaseObjectStore, DiskObjectStore
from dulwich.objects import ObjectID, RawObjectID

from fsm.errors import FsmError
from fsm.git.program import NO_HOOKS, finish, start
from fsm.git.settings import common_dir, object_format


def lacking(root: Path, id: str) -> FsmError:
    return FsmError(
        f"{root}: lacks the git object {id[:10]}. In a shallow or partial clone, fetch the rest: "
        "`git fetch --unshallow`, or `git fetch --refetch --no-filter`."
    )


class Objects(DiskObjectStore):
    _root: Path  # the repository that can fetch

    @classmethod
    def of(cls, root: Path, lender: Path | None = None) -> Self:
        objects = cls(common_dir(root) / "objects", object_format=get_object_format(object_format(lender or root)))
        objects._root = lender or root
        return objects

    @property
    def alternates(self) -> list[BaseObjectStore]:
        """dulwich takes the stores that are borrowed from for SHA-1, whatever the repository is."""
        lenders = list(super().alternates)
        for store in lenders:
            assert isinstance(store, DiskObjectStore)
            store.object_format = self.object_format
            lenders += store.alternates
        return super().alternates

    def __contains__(self, sha: ObjectID) -> bool:
        if len(sha) != self.object_format.hex_length:
            return False
        # Twice, as a repack may move it from where we have yet to look to where we have looked.
        return super().__contains__(sha) or super().__contains__(sha)

    def fetch(self, id: str) -> None:
        """If this is a partial clone, or borrows from one."""
        finish(start(self._root, *NO_HOOKS, "cat-file", "-e", id), fine=(0, 1, 128))
        self.close()  # forgets which packs and lenders there were

    def get_raw(self, name: RawObjectID | ObjectID) -> tuple[int, bytes]:
        try:
            return super().get_raw(name)
        except KeyError:
            id = name.decode() if len(name) == self.object_format.hex_length else name.hex()
        self.fetch(id)
        try:
            return super().get_raw(name)
        except KeyError:
            raise lacking(self._root, id) from None
