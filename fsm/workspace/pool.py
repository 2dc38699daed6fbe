"""The workspaces of one repository, shared by any number of threads and processes."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, count

from fsm.checkout.files import delete, names_in
from fsm.errors import FsmError
from fsm.git.refs import ATTEMPTS, RECOVERY, delete_refs, private_ref, refs_under
from fsm.protocol.policy import Policy
from fsm.store.location import Location
from fsm.store.locks import Busy, hold
from fsm.workspace.checks import remove_checkouts
from fsm.workspace.conversations import Conversations
from fsm.workspace.installs import Installs
from fsm.workspace.records import all_names, file_of, is_inside, name_of, pool_folder, read_record
from fsm.workspace.recovery import SET_ASIDE
from fsm.workspace.relocation import follow_move
from fsm.workspace.workspace import Snapshot, Workspace, holders_of

__all__ = ["Pool", "Snapshot", "Workspace"]

# The names of the workspaces that turns hold. A turn taken by hand outlives its process, and so its flock.
Leased = Callable[[], Collection[str]]


class Pool:
    def __init__(self, where: Location, policy: Policy) -> None:
        self._where, self._policy = where, policy

    @contextmanager
    def _if_free(self, name: str, leased: Leased, slice: str = "") -> Iterator[Workspace | None]:
        with ExitStack() as stack:
            try:
                lock = stack.enter_context(hold(file_of(self._where, name, "lock"), wait=0))
            except Busy:
                lock = None
            yield None if lock is None or name in leased() else Workspace(self._where, self._policy, name, slice, lock)

    @contextmanager
    def reserve(self, slice: str, *, inside: bool, leased: Leased, jobs: int = 1) -> Iterator[Workspace]:
        """A free workspace, if possible the one that `slice` had last. `inside`: it lies in the project.

        A conversation goes on only where it began, so with several `jobs` one more is made to leave those alone.
        """
        follow_move(self._where)
        known = {name: read_record(self._where, name) for name in all_names(self._where) if is_inside(name) == inside}

        places = Conversations(self._where).workspaces()
        wanted = places.pop(slice, "")
        spoken_for = set(places.values()) - {wanted} if 1 < jobs >= len(known) else set()

        def cost(name: str) -> tuple[bool, ...]:
            is_ours = known[name].slice == slice
            return name != wanted, name in places.values(), not is_ours, known[name].has_work != is_ours

        new = (name for number in count(1) if (name := name_of(number, inside=inside)) not in known)
        for name in chain(sorted((name for name in known if name not in spoken_for), key=cost), new):
            with self._if_free(name, leased, slice) as workspace:
                if workspace is None:
                    continue
                if (record := read_record(self._where, name)).has_work and record.slice != slice:
                    try:
                        workspace.vacate(record.slice)
                    except FsmError:  # work that cannot be saved stays, and is that slice's trouble alone
                        continue
                yield workspace
                return

    @contextmanager
    def open(self, name: str) -> Iterator[Workspace]:
        """Waits for that workspace's flock."""
        follow_move(self._where)
        with hold(file_of(self._where, name, "lock"), wait=None) as lock:
            yield Workspace(self._where, self._policy, name, read_record(self._where, name).slice, lock)

    def _for_each_free(self, leased: Leased, action: Callable[[Workspace], str]) -> list[str]:
        follow_move(self._where)
        refs = []
        for name in all_names(self._where):
            with self._if_free(name, leased) as workspace, suppress(FsmError):  # what cannot be saved stays
                refs.append(action(workspace) if workspace else "")
        return sorted(filter(None, refs))

    def save_unfinished(self, leased: Leased) -> list[str]:
        """Save what is unsaved in the free workspaces. Returns the refs that hold it."""
        return self._for_each_free(leased, Workspace.save_unsaved)

    def landed(self, slice: str) -> str:
        """Forget the slice's edits and attempts, and give everybody its dependencies. Returns a note, if any."""
        where, notes = self._where, []
        for workspace in holders_of(where, self._policy, slice):
            workspace.vacate(slice, save=False)
        Conversations(where).forget(slice)
        aside = private_ref(where, SET_ASIDE, slice)
        refs = refs_under(where.root, aside, *(private_ref(where, kind, slice) for kind in (RECOVERY, ATTEMPTS)))
        kept = [ref for ref in refs if ref.startswith(aside)]
        delete_refs(where.root, (ref for ref in refs if ref not in kept))
        if Installs(where).promote(slice):
            notes.append(f"{slice} changed the dependencies. The run has them, but install them yourself too.")
        if kept:
            notes.append(f"Earlier edits for {slice} that did not land are kept in {', '.join(kept)}.")
        return " ".join(notes)

    def close(self, leased: Leased) -> list[str]:
        """At a run's end: save and delete all that is not in use. Returns what `save_unfinished` does."""
        where = self._where
        refs = self._for_each_free(leased, Workspace.remove)
        if remove_checkouts(where) and not all_names(where):
            delete(Installs(where).folder)
        inside = pool_folder(where, inside=True)
        if names_in(inside) == [".gitignore"]:
            delete(inside / ".gitignore")
        for folder in (inside, where.agent, pool_folder(where, inside=False), where.outside):
            with suppress(OSError):
                folder.rmdir()
        return refs
