"""The evidence for the run's own steps."""

from contextlib import suppress

from fsm.errors import FsmError, InputError
from fsm.git.history import History
from fsm.git.program import git
from fsm.inputs.policy import read_policy, role_prompts, set_up_digest, write_policy
from fsm.protocol import events
from fsm.protocol.paths import POLICY_PATH
from fsm.protocol.records import Run, State
from fsm.protocol.schedule import next_to_start
from fsm.protocol.states import Role
from fsm.protocol.wording import listed
from fsm.store.location import Location
from fsm.workflow.evidence import has_no_code, run_checks
from fsm.workflow.receipts.late_verdicts import message_owed
from fsm.workflow.session import Session
from fsm.workflow.stopping import stop_evidence
from fsm.workflow.target_branch import branch_tip, commit_as_person, move_branch, synced_head
from fsm.workflow.work_locks import branch_lock


def _write_confirmed_checks(where: Location, run: Run) -> bool:
    """Returns whether the files are as confirmed. If they have been edited since, they are left alone."""
    with suppress(InputError):
        if set_up_digest(where) == run.setup.digest and (read_policy(where) != run.policy or not where.policy.exists()):
            write_policy(where, run.policy.checks)
        return where.policy.exists() and (read_policy(where), role_prompts(where)) == (run.policy, run.setup.prompts)
    return False


def _tell_once_of_the_policy(session: Session) -> None:
    where = session.where
    if not (told := where.private / "told-of-policy").exists() and not git(where.root, "ls-files", "--", POLICY_PATH):
        session.progress(f"{POLICY_PATH} is not committed, and need not be. Commit it to share it with CI and a team.")
        told.touch()


def set_up(session: Session, state: State, _: str) -> None:
    where, run = session.where, state.run
    with branch_lock(session):
        is_confirmed = _write_confirmed_checks(where, run)
        session.fire(events.SetUp(digest=set_up_digest(where) if is_confirmed else ""))
    if is_confirmed:
        _tell_once_of_the_policy(session)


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


def _file_late_verdicts(session: Session, state: State) -> None:
    """Under the branch lock, once the run has ended. If it fails, the end of the next run makes up for it."""
    run = state.run
    if not any(attempt.on_branch for item in state.slices.values() for attempt in item.attempts):
        return
    try:
        with History(session.where.root) as history:
            head = branch_tip(session, run)
            tree, text = history.tree_of(head), message_owed(history, state, head)
        if text:
            move_branch(session, run, head, commit_as_person(session, run, tree, head, text))
    except FsmError as error:
        session.progress(f"the verdicts on an earlier release's commits are not on the branch yet: {error}")


def rest(session: Session, state: State, _: str) -> None:
    with branch_lock(session):
        session.fire(events.Rest())
        if not state.run.mission:
            _file_late_verdicts(session, state)


def verify_stop(session: Session, state: State, _: str) -> None:
    if (head := synced_head(session)) == state.run.target.head:
        session.fire(events.VerifyStop(evidence=stop_evidence(session, state, head)))


def close(session: Session, state: State, _: str) -> None:
    if (head := synced_head(session)) != state.run.target.head:
        return
    evidence = stop_evidence(session, state, head)
    with branch_lock(session):
        if synced_head(session) == head:
            session.fire(events.Close(evidence=evidence))
            _file_late_verdicts(session, state)
