"""The controller's own steps. The workflow table says which is due; this gathers its evidence and acts."""

import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from fsm.checkout.files import delete
from fsm.checkout.isolation import close_workspace
from fsm.checkout.linked import LinkedWorktree
from fsm.errors import Reason, Refused
from fsm.git.commits import restore
from fsm.git.history import History
from fsm.git.program import GitFailed
from fsm.git.safekeeping import head_is_workers, made_by_worker, save, shelve, unshelve, unstash
from fsm.git.work import work_of
from fsm.inputs.policy import read_policy, set_up_digest, set_up_files, write_policy
from fsm.proof.repository import forget_outcomes
from fsm.proof.retries import confirmed
from fsm.protocol import events
from fsm.protocol.guards import authority, start, stop
from fsm.protocol.paths import is_set_up_file
from fsm.protocol.records import Bench, Claim, Shelf, State
from fsm.protocol.schedule import next_ready
from fsm.protocol.states import AT_REST, Kind, Role, RunState
from fsm.protocol.tables import CONFIRMED
from fsm.protocol.wording import listed
from fsm.workflow.landing import land
from fsm.workflow.receipts import later_verdicts, mission_receipt
from fsm.workflow.recovery import Memo, machine_fault, machine_faults_explained
from fsm.workflow.session import Session
from fsm.workflow.site import Site, on_site, unowned, work_lock
from fsm.workflow.stopping import commit_own, is_own_commit, stop_evidence
from fsm.workflow.views import catch_up_views

ROLE_COMMITTED = (
    "Drop it with `git reset`, or take it as your own with `git commit --amend --no-edit`. Then run `fsm resume`."
)


def _saved_whole(site: Site, bench: Bench) -> dict[str, str] | None:
    history, head = site.history, site.history.head()
    basis = bench.contract.basis if head_is_workers(history, bench, head) else head
    snapshot, differences = work_of(site.worktree, history, bench, basis)
    return {"ref": save(site.root, snapshot.tree, head, bench.contract.slice), "basis": basis} if differences else None


def _tidy(site: Site, state: State) -> None:
    bench, memo = state.run.leftover, Memo(site.where, "shelving")
    assert bench
    # After a crash in here, the tree holds only some of the edits, or none.
    occasion = [bench.digest, len(state.slices[bench.contract.slice].turns)]
    noted, whole = memo.read() or (None, None)
    if noted != occasion:
        memo.write([occasion, whole := _saved_whole(site, bench)])
    rest = shelve(site.worktree, site.history, bench)
    shelf = Shelf(**whole) if whole else rest
    site.session.fire(events.Tidy(shelf=shelf))
    memo.drop()
    for ref in dict.fromkeys(saved.ref for saved in (shelf, rest) if saved):
        site.session.progress(f"unfinished edits are saved as {ref}")


def _set_up(site: Site, state: State) -> None:
    where, run = site.where, state.run
    if read_policy(where) != run.policy or not where.policy.exists():
        site.session.require([authority.set_up_files_are_as_confirmed], _turn_end(site))
        write_policy(where, run.policy.checks)
    head = site.history.head()
    if not run.isolated:
        tree = site.history.tree_of(head)
        tracked = [
            path for name in site.history.names(tree, ".agent/roles") if is_set_up_file(path := f".agent/roles/{name}")
        ]
        present = [path.relative_to(where.root).as_posix() for path in set_up_files(where)]
        head = commit_own(site, "set-up", sorted({*present, *(path for path in tracked if path.endswith(".md"))}))
    site.session.fire(events.SetUp(head=head, control=set_up_digest(where)))


def _turn_end(site: Site) -> events.TurnEnd:
    return events.TurnEnd(key="", control=set_up_digest(site.where))


def _survey(site: Site, state: State) -> None:
    head = state.run.head
    checks = () if site.is_empty(head) else site.run_checks(head)
    try:
        site.session.fire(events.Survey(checks=checks))
    except Refused as refusal:
        if "wrong-state" in refusal.codes:
            raise  # a person's step came in between, and the checks are not to blame
        # Other commands may mend a check that cannot run. Only a person can say what to do about a broken project.
        way_on = events.ChecksBroken if start.checks_can_run.code in refusal.codes else events.Block
        site.session.fire(way_on(reasons=refusal.reasons))
        return
    for outcome in checks:
        if outcome.failed and not outcome.blind_spot():
            what = listed(sorted(outcome.failed), 5)
            site.session.progress(f"fails already, which is tolerated and recorded: {outcome.command} ({what})")


def selection(site: Site, state: State) -> events.Select:
    ready, policy = next_ready(state.run, state.slices), state.run.policy
    assert ready, "the row's condition"

    def families(role: Role) -> tuple[str, ...]:
        stated = tuple(policy.workers[name].family for name in policy.workers_for(role) if name in policy.workers)
        return site.session.families.get(role, stated)

    return events.Select(
        slice=ready.id,
        seen=site.worktree.observe(),
        implementer_family=next(iter(families(Role.IMPLEMENTER)), ""),
        reviewer_families=families(Role.REVIEWER),
    )


def _begin(site: Site, state: State) -> None:
    bench, item = state.run.bench, state.slices[state.run.current]
    assert bench
    contract = bench.contract
    gated = contract.commands if contract.kind in (Kind.FIX, Kind.PRESERVE) else ()
    tree = site.history.tree_of(contract.basis)
    with site.repository(contract.basis) as repository:
        repository.take_stock()
        before = (repository.outcome(command.run, tree, "the base") for command in gated)
        event = events.Begin(before=tuple(confirmed(repository, one, tree, "the base") for one in before))
    try:
        site.session.rehearse(event)
    except Refused as refusal:
        if "wrong-state" in refusal.codes:
            raise
        site.session.fire(events.SendBack(reasons=refusal.reasons))
        return
    if item.shelf:
        unshelve(site.root, site.history, item.shelf, bench)
    site.session.fire(event)


def _file_receipts(site: Site, state: State, more: dict[str, bytes]) -> str:
    tree = site.history.tree_of(state.run.head)
    files = later_verdicts(state, state.run.unfiled, site.history, tree) | more
    if not files:
        return state.run.head
    memo = Memo(site.where, "filing")
    memo.write(list(files))
    try:
        for path, data in files.items():
            (site.root / path).parent.mkdir(parents=True, exist_ok=True)
            (site.root / path).write_bytes(data)
        head = commit_own(site, "receipt", list(files))
    except (GitFailed, OSError):
        take_back_unfiled_receipts(site.session)
        raise
    memo.drop()
    return head


def take_back_unfiled_receipts(session: Session) -> None:
    """Receipts that were written and never committed would pass for a person's edits, wherever the run goes next."""
    memo = Memo(session.where, "filing")
    if paths := memo.read():
        with on_site(session) as site:
            restore(site.root, site.history.tree_of(site.history.head()), paths, site.history)
        memo.drop()


def _rest(site: Site, state: State) -> None:
    run = state.run
    worth_a_commit = not run.mission and not all(state.slices[id].attempts[-1].review_skipped for id in run.unfiled)
    site.session.fire(events.Rest(head=_file_receipts(site, state, {}) if worth_a_commit else run.head))


def _stop_step(site: Site, state: State) -> None:
    evidence, wave = stop_evidence(site, state), state.run.wave
    try:
        if wave and wave.reconciled:
            site.session.rehearse(events.Close(evidence=evidence, receipt=""))
            receipt = _file_receipts(site, state, mission_receipt(state.run))
            site.session.fire(events.Close(evidence=evidence, receipt=receipt))
        else:
            site.session.fire(events.VerifyStop(evidence=evidence))
    except Refused as refusal:
        if not {stop.checks_pass_on_head.code, stop.no_slice_is_open.code} & set(refusal.codes):
            raise  # only a person can mend the rest
        site.session.fire(events.StopRefused(reasons=refusal.reasons))


HANDLERS: dict[type[events.Chore], Callable[[Site, State], object]] = {
    events.Tidy: _tidy,
    events.Commit: lambda site, _: land(site),
    events.SetUp: _set_up,
    events.Survey: _survey,
    events.Select: lambda site, state: site.session.fire(selection(site, state)),
    events.Begin: _begin,
    events.OpenWave: lambda site, _: site.session.fire(events.OpenWave(seen=site.worktree.observe())),
    events.Rest: _rest,
    events.VerifyStop: _stop_step,
    events.Close: _stop_step,
}
UNFINISHED = (events.Tidy, events.Commit)
COMMITS_ITSELF = (events.SetUp, events.Rest, events.Close)


def _reground_if_stale(site: Site, state: State, chore: type[events.Chore] | None) -> bool:
    history, run = site.history, state.run
    head = history.head()
    if run.state not in CONFIRMED or chore in UNFINISHED or head == run.head:
        return False
    if (run.bench and head_is_workers(history, run.bench, head)) or (
        chore in COMMITS_ITSELF and is_own_commit(history, head, run.head)
    ):
        return False
    new = history.commits_since(run.head, head) or ([head] if head else [])
    if unproved := next((commit for commit in new if made_by_worker(history, commit)), None):
        cause = f"A role made the commit {unproved[:10]}, which has no proof."
        site.session.fire(events.Block(reasons=(Reason("role-committed", cause, ROLE_COMMITTED),)))
    else:
        site.session.fire(events.Stale(head=head, commit_lost=_commit_is_lost(site, state, head)))
    return True


def _commit_is_lost(site: Site, state: State, head: str) -> bool:
    run = state.run
    under_review = run.current and not run.bench
    return (
        bool(under_review) and site.history.commits_since(state.slices[run.current].attempts[-1].commit, head) is None
    )


def _holder_is_dead(claim: Claim) -> bool:
    if claim.claimant.pid is None:
        return False
    try:
        holder = psutil.Process(claim.claimant.pid)
        # A process that started after the claim only has the same number. Start times are coarse.
        return holder.status() == psutil.STATUS_ZOMBIE or holder.create_time() > claim.started + 2
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def _next_chore(session: Session, only: tuple[type[events.Chore], ...] | None, may_select: Callable[[], bool]) -> bool:
    """Take one step. False when there is none to take."""
    state = session.store.read()
    if claim := state.run.claim:
        forfeit = (dead := _holder_is_dead(claim)) or time.time() > claim.expires
        return forfeit and bool(session.fire(events.Expire(holder_is_dead=dead)))
    chore = session.machines.chore_due(state)
    if (only is not None and chore not in only) or (chore is None and state.run.state not in CONFIRMED):
        return False
    with on_site(session) as site:
        if _reground_if_stale(site, state, chore):
            return True
        if chore is None or (chore is events.Select and not may_select()):
            return False
        try:
            HANDLERS[chore](site, state) if chore in HANDLERS else session.fire(chore())
        except GitFailed as error:
            if chore not in COMMITS_ITSELF or machine_fault(error):
                raise
            way_out = "Mend the hook, identity or key that git objects to, then run `fsm resume`."
            session.fire(events.Block(reasons=(Reason("own-commit-rejected", str(error), way_out),)))
    return True


def advance(
    session: Session,
    *,
    only: tuple[type[events.Chore], ...] | None = None,
    may_select: Callable[[], bool] = lambda: True,
) -> None:
    """Do chores until a role or a person is needed."""
    with work_lock(session), machine_faults_explained():
        take_back_unfiled_receipts(session)
        while True:
            seq = session.store.status().step
            try:
                if not _next_chore(session, only, may_select):
                    break
            except Refused:
                if session.store.status().step == seq:
                    raise
                # A person's step came in between: look again.
        run = session.store.read_run()
        if run.state in (*AT_REST, RunState.PARKED) and run.number:
            put_things_back(session)
            catch_up_views(session)


def put_things_back(session: Session) -> None:
    """Give the person their stashed edits back, and after a run's end clear its checkouts away."""
    where, run = session.where, session.store.read_run()
    with work_lock(session), History(where.root) as history:
        notes = [] if run.bench or run.leftover else [unstash(where.root, history, where.tag)]
        if run.state in AT_REST and not run.leftover:
            for name in ("read", "proof"):  # a stored run may still have its commands' worktree
                LinkedWorktree(where.root, where.outside / name, history).remove()
            delete(where.outside / "checkout")
            notes.append(close_workspace(where, unowned(run.policy)))
            forget_outcomes(where.outcomes)
            with suppress(OSError):
                where.outside.rmdir()
    for note in filter(None, notes):
        session.progress(note)
