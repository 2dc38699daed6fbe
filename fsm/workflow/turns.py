"""A role's turn: claiming it, and weighing the report that ends it."""

import secrets
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from attrs import evolve, field, frozen

from fsm.checkout.confinement import git_settings, sandbox_for
from fsm.errors import Reason, Refused
from fsm.git.safekeeping import persons_commits, save
from fsm.git.worktree import Worktree
from fsm.inputs.policy import role_addition, set_up_digest
from fsm.inputs.report import parse_report
from fsm.masking import mask
from fsm.prompts.compose import compose, report_due
from fsm.protocol import events, reports
from fsm.protocol.guards import proof
from fsm.protocol.records import Claimant, Run, State
from fsm.protocol.states import Role
from fsm.protocol.tables import KEY
from fsm.protocol.tasks import Contract, digest_of
from fsm.protocol.wording import listed
from fsm.store.schema import schema_of
from fsm.workflow.comparison import note_before, require_same_journal, touched
from fsm.workflow.evidence import gather
from fsm.workflow.landing import HEAD_MOVED, land
from fsm.workflow.reading_matter import copy_files_the_brief_names, diff_for_readers
from fsm.workflow.session import Session
from fsm.workflow.site import Site, on_site
from fsm.workflow.views import refresh_views

PLAIN_EVENTS: dict[type[reports.Report], Any] = {
    reports.BriefReport: events.DraftBrief,
    reports.PlanReport: events.Plan,
    reports.WorkReport: events.GiveUp,
    reports.ReviewReport: events.Review,
    reports.AuditReport: events.Audit,
    reports.ClearanceReport: events.Clear,
    reports.VoteReport: events.Vote,
}


@frozen(kw_only=True)
class Turn:
    """What a role is given. `key` lets exactly one report in."""

    role: Role
    report: str  # the name of the report that is due
    prompt: str = field(repr=False)
    quick_reference: str = field(repr=False)
    schema: dict[str, Any] = field(repr=False)
    key: str = field(repr=False)
    directory: Path  # where to work
    writes: bool
    slice: str
    commit: str  # to examine or, for the implementer, the basis
    contract: Contract | None = field(repr=False)
    refusal: tuple[Reason, ...]  # of the previous attempt

    def as_json(self) -> dict[str, Any]:
        names = ("role", "report", "key", "writes", "slice", "commit", "schema", "prompt")
        return {name: getattr(self, name) for name in names} | {"directory": str(self.directory)}


def _commit_to_examine(state: State, head: str) -> str:
    run = state.run
    if run.bench:
        return run.bench.contract.basis
    return state.slices[run.current].attempts[-1].commit if run.current else head


def describe_turn(site: Site, state: State, role: Role, directory: Path, key: str) -> Turn:
    run, report = state.run, report_due(state, role)
    commit = _commit_to_examine(state, site.history.head())
    addition = role_addition(site.where, role)
    prompt, quick = compose(site.session.machines, state, role, commit, diff_for_readers(site, state), addition)
    reviewed = state.slices[run.current].attempts[-1].contract if run.current and not run.bench else None
    return Turn(
        role=role,
        report=report.name,
        prompt=mask(prompt),
        quick_reference=mask(quick),
        schema=schema_of(report),
        key=key,
        directory=directory,
        writes=role is Role.IMPLEMENTER,
        slice=run.current,
        commit=commit,
        contract=run.bench.contract if run.bench else reviewed,
        refusal=run.refusal,
    )


def open_reading_room(site: Site, state: State) -> Worktree:
    """A checkout of the commit for a role that only reads, so that a person's edit is never blamed on it."""
    commit = _commit_to_examine(state, site.history.head())
    site.reading_room.load(site.history.tree_of(commit), commit, site.policy.checkout)
    copy_files_the_brief_names(site, state.run)
    return Worktree(site.reading_room.path, site.worktree.unowned)


def claim(session: Session, role: Role, claimant: Claimant, *, own_checkout: bool) -> Turn:
    key = secrets.token_hex(16)
    with on_site(session) as site:
        event = events.TakeTurn(actor=role, claimant=claimant, key=digest_of(key), control=set_up_digest(site.where))
        session.rehearse(event)
        reads = role is not Role.IMPLEMENTER
        worktree = open_reading_room(site, session.store.read()) if reads and own_checkout else site.worktree
        session.fire(evolve(event, before=note_before(session, worktree, reads=reads)))
        refresh_views(session)
        return describe_turn(site, session.store.read(), role, worktree.root, key)


def _event_for(site: Site, run: Run, report: reports.Report, ending: dict[str, Any]) -> events.TurnEnd:
    if report.question.strip():
        return events.Ask(text=report.question, **ending)
    if isinstance(report, reports.ChecksReport):
        head = site.history.head()
        empty = site.is_empty(head)
        checks = () if empty else site.run_checks(head, evolve(run.policy, checks=report.checks))
        return events.ProposeChecks(report=report, checks=checks, project_is_empty=empty, **ending)
    if isinstance(report, reports.WorkReport) and report.outcome is reports.WorkOutcome.DONE and run.bench:
        return events.Prove(report=report, evidence=gather(site, report), **ending)
    event: events.TurnEnd = PLAIN_EVENTS[type(report)](report=report, **ending)
    return event


def _observed(site: Site, run: Run, report: reports.Report, ending: dict[str, Any], report_file: str) -> events.TurnEnd:
    """The report with its evidence. The comparison comes last, because gathering runs the agent's code."""
    runs_unconfined = isinstance(report, reports.WorkReport) and not sandbox_for(site.where, run.policy, None)
    settings = git_settings(site.where) if runs_unconfined else {}
    if report_file:
        site.worktree.unowned = (*site.worktree.unowned, report_file)
    event = _event_for(site, run, report, ending)
    changes = touched(site, run, report_file)
    if runs_unconfined and (changed := {name for name, _ in settings.items() ^ git_settings(site.where).items()}):
        # A mere refusal would not do: the next attempt would take the planted hook for granted.
        cause = f"These changed while the commands ran unconfined: {listed(sorted(changed))}"
        reasons = (Reason("changed-during-turn", cause, "Undo what you did not do yourself, then run `fsm resume`."),)
        site.session.fire(events.Block(reasons=reasons))
        raise Refused(reasons)
    return evolve(event, control=set_up_digest(site.where), touched=changes)


def _ending(site: Site, key: str, cost: float | None, model: str) -> dict[str, Any]:
    run = site.session.store.read_run()
    role = run.claim.role if run.claim else Role.CONTROLLER
    head = run.bench.worker_head if run.bench and _person_committed(site, run) else site.history.head()
    return {"actor": role, "key": digest_of(key), "cost": cost, "model": model, "head": head}


def _person_committed(site: Site, run: Run) -> bool:
    """During an implementer's turn. It can only be told where the controller started the worker, and marked it."""
    return bool(run.bench and run.claim and run.claim.claimant.spawned and persons_commits(site.history, run.bench))


def end_without_report(session: Session, key: str, reasons: tuple[Reason, ...], cost: float | None = None) -> None:
    """With reasons it costs an attempt. Without, the turn is only given back."""
    with on_site(session) as site:
        require_same_journal(session, session.store.read_run())
        ending = _ending(site, key, cost, "")
        session.fire(events.Fail(reasons=reasons, **ending) if reasons else events.Abandon(**ending))


def submit(
    session: Session, key: str, answer: object, *, cost: float | None, model: str, source: Path | None = None
) -> None:
    now = time.time()  # the lease is for the role's work, not for the controller's checks
    with on_site(session) as site:
        run = session.store.read_run()
        session.require(
            KEY, SimpleNamespace(key=digest_of(key), report=answer if isinstance(answer, reports.Report) else None)
        )
        assert run.claim
        due = reports.REPORTS[run.claim.report]
        report = answer if isinstance(answer, reports.Report) else parse_report(due, answer, str(source or "report"))
        in_tree = source and source.resolve().is_relative_to(site.root)
        report_file = source.resolve().relative_to(site.root).as_posix() if source and in_tree else ""
        ending = _ending(site, key, cost, model)
        if _person_committed(site, run):
            session.fire(events.Abandon(**ending))
            raise Refused([HEAD_MOVED])
        event = _observed(site, run, report, ending, report_file)
        try:
            session.fire(event, now)
        except Refused as refusal:
            if session.store.read_run().claim == run.claim:
                if isinstance(event, events.Prove) and proof.diff_is_inside_surfaces.code in refusal.codes:
                    # The worker will be told to undo these, and one of them may be a person's.
                    session.progress(
                        f"the tree is saved as {save(site.root, event.evidence.tree, event.head, run.current)}"
                    )
                session.fire(events.Fail(reasons=refusal.reasons, **ending), now)
            raise
        if isinstance(event, events.Prove) and (reasons := land(site, event.report)):
            raise Refused(reasons)
