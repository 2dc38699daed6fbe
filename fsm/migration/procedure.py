"""The git side first, then one step. Until that step is recorded, everything here may be done again."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from attrs import evolve

from fsm.checkout.files import delete
from fsm.errors import Action, Reason, Refused
from fsm.git.faults import faults_explained
from fsm.git.history import History
from fsm.git.program import inheriting
from fsm.git.refs import current_branch
from fsm.migration import commits, edits, linked, stash, untracked_files
from fsm.protocol.records import Run, Slice, State, replaced
from fsm.protocol.states import Role
from fsm.store.codec import load
from fsm.store.documents import Documents
from fsm.store.locks import Busy, hold
from fsm.store.state import Store
from fsm.store.status import RUN_KEY, SLICE_PREFIX, current_documents

WORK_LOCK_SECONDS = 30  # a git of a killed run may still hold it


def migrate(store: Store, progress: Callable[[str], None]) -> None:
    """Does nothing to a store that is of format 2. The caller must hold none of the store's locks."""
    where = store.where
    if not store.needs_migration():
        return
    with hold(where.private / "migration.lock", wait=None) as lock, inheriting(lock):
        while store.needs_migration():  # an older fsm may edit the plan meanwhile
            with _no_older_run(store), faults_explained(where.common_dir):
                _migrate(store, progress)


@contextmanager
def _no_older_run(store: Store) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(hold(store.where.driver_lock, wait=1))
            stack.enter_context(hold(store.where.private / "work.lock", wait=WORK_LOCK_SECONDS))
        except Busy:
            cause = "An older fsm is still running here, so its store cannot be migrated."
            way_out = "Let that `fsm run` end, or stop it with Ctrl-C. Then try again."
            raise Refused([Reason("older-fsm-running", cause, way_out, Action.WAIT)]) from None
        yield


def _migrate(store: Store, progress: Callable[[str], None]) -> None:
    where, notes = store.where, list[str]()

    def tell(note: str) -> None:
        notes.append(note)
        progress(note)

    with store.locked():
        documents, seq = dict(store.journal.documents), store.journal.seq
    old = documents[RUN_KEY]
    with History(where.root) as history:
        own_branch = linked.own_branch(where, old)
        bench = old["bench"] or old["leftover"]
        branch = own_branch if old["isolated"] else bench["branch"] if bench else current_branch(where.root)
        tip = history.resolve(f"refs/heads/{branch}" if branch else "HEAD")
        documents |= commits.settled(history, documents, tip)
        root = linked.work_folder(where, own_branch) if old["isolated"] else where.root
        edits.take_over(where, root, history, documents, tell)
        untracked_files.release(where, root, tell)
        linked.remove_all(where, old, tell)
        state = commits.with_attempts_located(history, _upgraded(store, documents), tip)
        prompts = commits.confirmed_prompts(where, history, state.run)
        stashed = stash.entries(where)
        notes += [stash.how_to_get(name) for name in stashed.values()]  # in the log, in case of a kill
        target = evolve(state.run.target, branch=branch, own_branch=own_branch, autostash=bool(stashed))
        run = replaced(state.run, {"target": target, "setup": evolve(state.run.setup, prompts=prompts)})
        shutil.rmtree(where.outcomes, ignore_errors=True)
        step = {"at": round(time.time(), 3), "event": "migrate", "actor": Role.CONTROLLER, "source": old["state"]}
        step |= {"target": run.state, "slice": old["current"], "note": "\n".join(notes), "moves": []}
        with store.locked():
            if store.journal.seq != seq:
                return
            store.record_whole(step, State(run, state.slices))
        progress("the store is now of format 2, which an older fsm does not read")
        for name in ("shelving.json", "filing.json"):
            delete(where.private / name)
        for entry in stashed:  # only now: a second try would take these edits for the implementer's
            progress(stash.bring_back(where, history, entry))


def _upgraded(store: Store, documents: Documents) -> State:
    source, new = store.where.journal_file, current_documents(store.where, documents)
    slices = [load(Slice, item, f"{source}: {key}") for key, item in new.items() if key.startswith(SLICE_PREFIX)]
    ordered = {item.id: item for item in sorted(slices, key=lambda item: item.order)}
    return State(load(Run, new[RUN_KEY], f"{source}: {RUN_KEY}"), ordered)
