"""A role's turn: giving it a workspace and a prompt, and weighing the report that ends it."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from attrs import evolve, field, frozen

from fsm.errors import Action, Reason, Refused
from fsm.git.branch import faults_explained
from fsm.git.refs import resolve
from fsm.inputs.report import parse_report
from fsm.masking import mask
from fsm.process import Finished
from fsm.prompts.compose import compose
from fsm.prompts.occasion import Occasion
from fsm.protocol import events, reports
from fsm.protocol.guards.sets import KEY
from fsm.protocol.records import Claimant, Lease, State
from fsm.protocol.states import EVALUATORS, OPEN, Role
from fsm.protocol.step import Due
from fsm.protocol.tasks import Contract, digest_of
from fsm.protocol.tokens import Tokens, estimate
from fsm.store.notes import add_notes
from fsm.store.schema import schema_of
from fsm.workflow.evidence import has_no_code, run_checks
from fsm.workflow.reproductions import reproduce, with_faults, without_workspace
from fsm.workflow.session import Session, this_moment
from fsm.workflow.slice_steps import is_lost
from fsm.workflow.target_branch import branch_tip, synced_head
from fsm.workflow.turn_inputs import named_files, observe, without_tries
from fsm.workflow.usage import Usage
from fsm.workflow.work_locks import step_lock
from fsm.workspace.conversations import Conversations
from fsm.workspace.pool import Pool, Workspace
from fsm.workspace.records import read_record

PLAIN_EVENTS: dict[type[reports.Report], Any] = {
    reports.BriefReport: events.DraftBrief,
    reports.ContractReport: events.DraftContract,
    reports.PlanReport: events.Plan,
    reports.WorkReport: events.GiveUp,
    reports.ReviewReport: events.Review,
    reports.AuditReport: events.Audit,
    reports.StageReport: events.Assess,
    reports.ClearanceReport: events.Clear,
}
WORK_LOST = Reason("work-lost", "git no longer has the slice's work, so it starts again.", "Run `fsm run`.", Action.RUN)


@frozen(kw_only=True)
class Turn:
    """What a role is given. `key` lets exactly one report in."""

    role: Role
    report: str  # the name of the report that is due
    prompt: str = field(repr=False)
    quick_reference: str = field(repr=False)
    schema: dict[str, Any] = field(repr=False)
    key: str = field(repr=False)
    directory: Path  # its workspace
    writes: bool  # its edits are the work
    slice: str
    commit: str  # to examine or, for the implementer, the basis
    contract: Contract | None = field(repr=False)
    refusal: tuple[Reason, ...]  # of the previous attempt
    workspace: str = field(default="", repr=False)  # its name in the pool
    run: Callable[[str], Finished] = field(repr=False, eq=False)  # a shell command, confined as a CLI would be
    usage: Usage = field(factory=Usage, repr=False, eq=False)

    @property
    def runs_code(self) -> bool:
        """It may run commands and change its workspace. Of an evaluator's changes nothing is kept."""
        return _runs_code(self.role)

    def add_usage(self, *, input: int = 0, cached: int = 0, output: int = 0, cost: float | None = None) -> None:
        """Count tokens and US dollars, as often as the model is called. `input` is without the cached tokens."""
        self.usage.add(Tokens(input=input, cached=cached, output=output), cost)

    def as_json(self) -> dict[str, Any]:
        names = ("role", "report", "key", "writes", "runs_code", "slice", "commit", "schema", "prompt")
        return {name: getattr(self, name) for name in names} | {"directory": str(self.directory)}


def _runs_code(role: Role) -> bool:
    return role is Role.IMPLEMENTER or role in EVALUATORS


def pool_of(session: Session) -> Pool:
    return Pool(session.where, session.store.read_run().policy)


def leased_workspaces(session: Session) -> set[str]:
    return {lease.workspace for _, lease in session.store.read().leases()}


def lease_for(state: State, key: str) -> tuple[str, Lease] | None:
    """With the slice that it is for."""
    return next((found for found in state.leases() if found[1].key == digest_of(key)), None)


def _commit_for(session: Session, state: State, id: str) -> str:
    if item := state.slices.get(id):
        return item.contract.basis if item.assignment else item.attempts[-1].commit
    return state.run.target.head if state.run.confirmed else resolve(session.where.root, "HEAD")


def _describe(session: Session, state: State, occasion: Occasion, workspace: Workspace, key: str) -> Turn:
    item = state.slices.get(occasion.slice)
    prompt, quick = compose(session.machines_for(state.run), state, occasion, observe(session.where, state, occasion))
    workspace.note_prompt(len(prompt))
    return Turn(
        role=occasion.role,
        report=occasion.report.name,
        prompt=mask(prompt),
        quick_reference=mask(quick),
        schema=schema_of(occasion.report),
        key=key,
        directory=workspace.path,
        writes=occasion.role is Role.IMPLEMENTER,
        slice=occasion.slice,
        commit=occasion.commit,
        contract=item.contract if item else None,
        refusal=state.activity(occasion.slice).refusal,
        workspace=workspace.name,
        run=partial(workspace.run, writes=_runs_code(occasion.role)),
    )


def claim(session: Session, id: str, role: Role, claimant: Claimant, *, inside: bool) -> Turn:
    """The lease is recorded last, so that a workspace which cannot be made costs no turn."""
    key, root = secrets.token_hex(16), session.where.root
    event = events.TakeTurn(actor=role, slice=id, claimant=claimant, key=digest_of(key))
    session.rehearse(event)  # a refusal need not wait for the lock
    with step_lock(session, id), faults_explained(session.where.common_dir):
        if not id and session.store.read_run().confirmed:
            synced_head(session)
        rehearsal = session.rehearse(event)
        state, report = rehearsal.before, reports.REPORTS[rehearsal.activity.leases[-1].report]
        item, conflicts = state.slices.get(id), tuple[str, ...]()
        if item and is_lost(session, item):
            session.fire(events.Lose(slice=id))
            raise Refused([WORK_LOST])
        commit, extras = _commit_for(session, state, id), named_files(root, state.run, item)
        Conversations(session.where).keep_only(lambda id: id in state.slices and state.slices[id].state in OPEN)
        leased, jobs = partial(leased_workspaces, session), session.options.jobs or state.run.policy.jobs
        with pool_of(session).reserve(id, inside=inside, leased=leased, jobs=jobs) as workspace:
            if item and role is Role.IMPLEMENTER:
                conflicts = workspace.load_for_work(item.contract, state.run.target.branch, extras)
            else:
                workspace.load_for_reading(commit, extras)
            step = session.fire(evolve(event, workspace=workspace.name, commit=commit))
        state = State(step.run, session.store.read().slices if not id else {**state.slices, **step.changed})
        return _describe(session, state, Occasion(id, role, report, commit, conflicts), workspace, key)


def _event_for(
    session: Session, lease: Lease, report: reports.Report, source: Path | None, ending: dict[str, Any]
) -> events.TurnEnd:
    run = session.store.read_run()
    with pool_of(session).open(lease.workspace) as workspace:
        is_inside = source and source.resolve().is_relative_to(workspace.path)
        report_file = [source.resolve().relative_to(workspace.path).as_posix()] if source and is_inside else []
        if lease.role is Role.IMPLEMENTER:
            tree, strays = workspace.save(report_file)
        elif not _runs_code(lease.role):
            ending["touched"] = workspace.changes(report_file)
    if report.question.strip():
        return events.Ask(text=report.question, summary=report.summary, **ending)
    if isinstance(report, reports.WorkReport) and report.outcome is reports.WorkOutcome.DONE:
        return events.HandIn(report=without_tries(report), tree=tree, strays=strays, **ending)
    if isinstance(report, reports.Evaluation):
        report = without_workspace(report, workspace.path)
        ending["reproductions"] = reproduce(session, ending["slice"], lease.commit, report)
    if isinstance(report, reports.VoteReport):
        return events.Vote(report=report, head=branch_tip(session, run), **ending)
    if isinstance(report, reports.ChecksReport):
        is_empty, trying = (
            has_no_code(session, lease.commit),
            evolve(run, policy=evolve(run.policy, checks=report.checks)),
        )
        checks = () if is_empty else run_checks(session, trying, lease.commit)
        return events.ProposeChecks(report=report, checks=checks, project_is_empty=is_empty, **ending)
    event: events.TurnEnd = PLAIN_EVENTS[type(report)](report=report, **ending)
    return event


def _ending(session: Session, key: str, usage: Usage, answer: object) -> tuple[Lease | None, dict[str, Any]]:
    """With no `answer` the turn was given back, and only tokens that were reported count."""
    id, lease = lease_for(session.store.read(), key) or ("", None)
    tokens = usage.tokens
    if lease and not tokens and answer is not None:
        tokens = estimate(read_record(session.where, lease.workspace).prompt, len(str(answer)))
    actor = lease.role if lease else Role.CONTROLLER
    return lease, {"actor": actor, "slice": id, "key": digest_of(key), "cost": usage.cost, "tokens": tokens}


def submit(session: Session, key: str, answer: object, *, usage: Usage, model: str, source: Path | None) -> str:
    """Returns the slice that the turn was for."""
    moment = this_moment()  # the lease is for the role's work, not for the controller's checks
    lease, ending = _ending(session, key, usage, answer)
    given = answer if isinstance(answer, reports.Report) else None
    session.require(KEY, events.Plan(report=given, **ending))  # type: ignore[arg-type]
    assert lease, "the key's guard"
    report = given or parse_report(reports.REPORTS[lease.report], answer, str(source or "report"))
    ending["model"], event = model, None
    try:
        with faults_explained(session.where.common_dir):
            session.fire(event := _event_for(session, lease, report, source, dict(ending)), moment)
    except Refused as refusal:
        with suppress(Refused):  # the lease is gone
            session.fire(with_faults(events.Fail(reasons=refusal.reasons, **ending), event), moment)
        raise
    add_notes(session.where, getattr(report, "notes", ()))
    return str(ending["slice"])


def end_without_report(session: Session, key: str, reasons: tuple[Reason, ...], usage: Usage) -> None:
    """With reasons it costs an attempt."""
    _, ending = _ending(session, key, usage, "" if reasons else None)
    session.fire(events.Fail(reasons=reasons, **ending) if reasons else events.Abandon(**ending))


def holder_is_dead(lease: Lease) -> bool:
    if lease.claimant.pid is None:
        return False
    try:
        holder = psutil.Process(lease.claimant.pid)
        # A process that started after the lease only has the same number. Start times are coarse.
        return holder.status() == psutil.STATUS_ZOMBIE or holder.create_time() > lease.started + 2
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def first_turn(dues: list[Due], role: Role | None = None, slice: str = "") -> Due | None:
    fitting = (due for due in dues if due.report and role in (None, due.role) and slice in ("", due.slice))
    return next(fitting, None)
