"""The evidence for the run's own steps."""

from contextlib import suppress
from functools import partial

from fsm.errors import InputError
from fsm.git.commits import with_files
from fsm.git.history import History
from fsm.git.refs import current_branch
from fsm.inputs.policy import read_policy, role_prompts, set_up_digest, set_up_files, write_policy
from fsm.protocol import events
from fsm.protocol.paths import is_set_up_file
from fsm.protocol.records import Run, State
from fsm.protocol.schedule import next_to_start
from fsm.protocol.states import Role
from fsm.protocol.wording import listed
from fsm.store.location import Location
from fsm.workflow.evidence import has_no_code, run_checks
from fsm.workflow.receipts import late_verdicts, mission_receipt
from fsm.workflow.session import Session
from fsm.workflow.stopping import stop_evidence
from fsm.workflow.target_branch import commit_own, require_known_head, synced_head
from fsm.workflow.work_locks import branch_lock


def _write_confirmed_checks(where: Location, run: Run) -> bool:
    """Returns whether the files are as confirmed. If they have been edited since, they are left alone."""
    with suppress(InputError):
        if set_up_digest(where) == run.setup.digest and (read_policy(where) != run.policy or not where.policy.exists()):
            write_policy(where, run.policy.checks)
        return where.policy.exists() and (read_policy(where), role_prompts(where)) == (run.policy, run.setup.prompts)
    return False


def _with_set_up_files(where: Location, history: History, tree: str) -> str:
    tracked = (f".agent/roles/{name}" for name in history.names(tree, ".agent/roles"))
    deleted = dict.fromkeys(path for path in tracked if is_set_up_file(path) and path.endswith(".md"))
    present = {path.relative_to(where.root).as_posix(): path for path in set_up_files(where)}
    return with_files(where.root, tree, deleted | present)


def set_up(session: Session, state: State, _: str) -> None:
    where, run = session.where, state.run
    with branch_lock(session):
        is_confirmed, head = _write_confirmed_checks(where, run), session.store.read_run().target.head
        if is_confirmed and not run.target.isolated and current_branch(where.root) == run.target.branch:
            head = commit_own(session, session.store.read_run(), "set-up", partial(_with_set_up_files, where))
        session.fire(events.SetUp(head=head, digest=set_up_digest(where) if is_confirmed else ""))


def survey(session: Session, state: State, _: str) -> None:
    head = synced_head(session)
    checks = () if has_no_code(session, head) else run_checks(session, state.run, head)
    if session.store.read_run().policy.checks != state.run.policy.checks:
        return
    session.fire(events.Survey(checks=checks))
    for outcome in checks:
        if outcome.failed and not outcome.blind_spot():
            what = listed(sorted(outcome.failed), 5)
            session.progress(f"fails already, which is tolerated and recorded: {outcome.command} ({what})")


def selection(session: Session, state: State) -> events.Select:
    run, policy = state.run, state.run.policy
    chosen = next_to_start(run, state.slices, session.options.jobs or policy.jobs)
    assert chosen, "the row's condition"

    def families(role: Role) -> tuple[str, ...]:
        stated = tuple(policy.workers[name].family for name in policy.workers_for(role) if name in policy.workers)
        return session.options.families.get(role, stated)

    return events.Select(
        slice=chosen.id,
        head=run.target.head,
        implementer_family=next(iter(families(Role.IMPLEMENTER)), ""),
        reviewer_families=families(Role.REVIEWER),
    )


def select(session: Session, state: State, _: str) -> None:
    with branch_lock(session):
        if synced_head(session) == state.run.target.head:
            session.fire(selection(session, state))


def open_wave(session: Session, state: State, _: str) -> None:
    with branch_lock(session):
        session.fire(events.OpenWave(head=synced_head(session)))


def _file_receipts(session: Session, state: State, more: dict[str, bytes]) -> str:
    def with_receipts(history: History, tree: str) -> str:
        files = late_verdicts(state, history, tree) | more
        return history.overlay(tree, {path: history.blob(data) for path, data in files.items()})

    return commit_own(session, state.run, "receipt", with_receipts)


def rest(session: Session, state: State, _: str) -> None:
    with branch_lock(session):
        head = state.run.target.head if state.run.mission else _file_receipts(session, state, {})
        session.fire(events.Rest(head=head))


def verify_stop(session: Session, state: State, _: str) -> None:
    if (head := synced_head(session)) == state.run.target.head:
        session.fire(events.VerifyStop(evidence=stop_evidence(session, state, head)))


def close(session: Session, state: State, _: str) -> None:
    with History(session.where.root) as history:
        require_known_head(session, state.run, history)
    evidence = stop_evidence(session, state, state.run.target.head)
    with branch_lock(session):
        session.rehearse(events.Close(evidence=evidence, receipt=""))
        receipt = _file_receipts(session, state, mission_receipt(state.run))
        session.fire(events.Close(evidence=evidence, receipt=receipt))
