"""`Workflow`: the verbs that Python, the command and MCP share.

Modules that need git are imported where they are used, so that a plan edit or a status never loads them.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from fsm.errors import Action, InputError, Reason, Refused
from fsm.masking import mask
from fsm.protocol import events
from fsm.protocol.concerns import open_concerns
from fsm.protocol.fields import MAX_PROSE, member, text_problem
from fsm.protocol.guards import authority
from fsm.protocol.policy import Check
from fsm.protocol.records import Claimant, Concern, Run, State
from fsm.protocol.reports import Verdict
from fsm.protocol.schedule import next_ready
from fsm.protocol.states import AT_REST, Role
from fsm.protocol.step import Guard
from fsm.protocol.tasks import Brief
from fsm.store.location import Repo, locate_run
from fsm.store.status import MALFORMED, Status, malformed
from fsm.workflow.callbacks import synchronous
from fsm.workflow.controller import Controller
from fsm.workflow.plan import Plan
from fsm.workflow.session import Session
from fsm.workflow.transition import Listener, Transition
from fsm.workflow.usage import Usage

if TYPE_CHECKING:
    from fsm.workflow.turns import Turn

BriefSource = Brief | os.PathLike[str] | str


def _text(name: str, value: str, *, may_be_blank: bool = False) -> str:
    if problem := text_problem(value, MAX_PROSE, may_be_blank=may_be_blank):
        raise InputError(f"{name}: {problem}")
    return value


class Workflow:
    """One repository's run and plan. Any number of processes may have it open."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.plan = Plan(session)
        self.controller = Controller(session)

    @classmethod
    def open(
        cls,
        repo: Repo = ".",
        *,
        guards: Mapping[str, Iterable[Guard]] | None = None,
        listeners: Iterable[Listener] = (),
        as_chat: bool = False,
    ) -> Self:
        """Nothing is written. `guards` adds rules by event name. With `as_chat`, a person's acts are refused."""
        listeners = [synchronous("listeners", listener) for listener in listeners]
        return cls(Session(locate_run(repo), guards, listeners, Role.CHAT if as_chat else Role.PERSON))

    @classmethod
    def start(
        cls,
        repo: Repo,
        brief: BriefSource,
        *,
        checks: Sequence[str | Check] | None = None,
        isolate: bool = False,
        confirm: bool = False,
    ) -> Self:
        """`open` and `propose`. Work only starts once a person confirms."""
        flow = cls.open(repo)
        flow.propose(brief, checks=checks, isolate=isolate)
        if confirm:
            flow.confirm()
        return flow

    # Reading

    @property
    def root(self) -> Path:
        return self._session.where.root

    @property
    def state(self) -> State:
        """The run and every slice, as frozen records."""
        return self._session.store.read()

    def status(self) -> Status:
        return self._session.store.status()

    def concerns(self) -> list[Concern]:
        """Those that are open, oldest first. `state.run.concerns` has the closed ones too."""
        return open_concerns(self.state)

    def has_work_at_rest(self) -> bool:
        """Whether no run is going, and `wake` would find something to do."""
        state = self.state
        return state.run.state in AT_REST and bool(state.run.in_flight or next_ready(state.run, state.slices))

    def log(self, after: int = 0) -> Iterator[Transition]:
        for entry in self._session.store.journal.entries(after):
            try:
                step = Transition.of(entry["seq"], entry["step"])
            except MALFORMED as error:
                raise malformed(self._session.where, error) from None
            yield step

    def why(self) -> tuple[Reason, ...]:
        """What the run is waiting for, or was last refused."""
        from fsm.workflow.diagnosis import why

        return why(self._session)

    def verify(self, *, stop: bool = False) -> tuple[Reason, ...]:
        """What is wrong with the control plane or, with `stop`, keeps the mission from ending."""
        from fsm.workflow.diagnosis import verify

        reasons = verify(self._session, stopping=stop)
        if stop and not any(reason.action is Action.REPAIR for reason in reasons):
            self.controller.clean_up()  # if no run is going, none will end and clear the checkout away
        return reasons

    # A role's turn

    def advance(self) -> Status:
        """Let the controller do its own steps, until a role or a person is needed."""
        self.controller.advance()
        return self.status()

    def claim(
        self,
        claimant: str = "",
        *,
        role: Role | str | None = None,
        slice: str = "",
        model: str = "",
        family: str = "",
        detached: bool = False,
        take_over: bool = False,
    ) -> "Turn | None":
        """Advance, and take the first turn that is due, or that slice's. None if the run has ended or needs a person.

        Without a name, each role and each judge's seat counts as a claimant of its own. The lease ends with this
        process unless it is `detached`; the workspace then lies inside the project, where a chat may write.
        With `take_over`, a person ends someone else's turn first.
        """
        from fsm.workflow.turns import first_turn

        controller, slice = self.controller, slice.lower()
        wanted = Role(member(Role, role)) if role else None
        if take_over:
            controller.take_over(slice)
        controller.advance()
        while True:
            before = controller.due()
            try:
                return self._claim(wanted, slice, claimant, model, family, detached)
            except Refused:
                if slice or controller.due() == before:
                    raise
                controller.advance(retry=False)  # a guard has made that one wait, and another may be free
                if not first_turn(controller.due()):
                    raise

    def _claim(
        self, wanted: Role | None, slice: str, claimant: str, model: str, family: str, detached: bool
    ) -> "Turn | None":
        from fsm.workflow.turns import first_turn

        controller = self.controller
        dues = controller.due()
        due = first_turn(dues, wanted, slice) or first_turn(dues, None, slice)
        if due is None and not (slice and dues):
            controller.require_no_held_turn()
            return None
        role = wanted or (due.role if due else Role.IMPLEMENTER)  # the guards say what is wrong with a bad choice
        run = controller.run()
        seat = f"{role}-{_free_seat(run)}" if role is Role.JUDGE else str(role)
        who = Claimant(
            name=_text("claimant", claimant or seat),
            worker=claimant,
            model=_text("model", model, may_be_blank=True),
            family=_text("family", family, may_be_blank=True).lower(),
            pid=None if detached else os.getpid(),
        )
        return controller.claim(due.slice if due else slice, role, who, inside=detached)

    def submit(self, turn: "Turn | str", report: object, *, cost: float | None = None) -> Status:
        """Hand in a report (a dict, text that holds one, or a `Path`) for a turn or its key.

        Its slice then goes as far as it can without another turn: work is proved, and accepted work lands.
        `Refused` ends the turn and costs an attempt. `InputError` changes nothing, and the key stays good.
        """
        from fsm.inputs.report import MAX_REPORT
        from fsm.reading import read_text

        key, usage = (turn, Usage()) if isinstance(turn, str) else (turn.key, copy(turn.usage))
        usage.add(cost=cost)
        source = report if isinstance(report, Path) else None
        answer = read_text(source, MAX_REPORT) if source else report
        if id := self.controller.submit(key, answer, usage=usage, source=source):
            self.controller.advance_slice(id)
        return self.status()

    def abandon(self, turn: "Turn | str") -> None:
        """Give a turn back without a report. It costs no attempt."""
        key, usage = (turn, None) if isinstance(turn, str) else (turn.key, turn.usage)
        self.controller.end_turn(key, usage=usage)

    # Starting

    def init(self, worker: str = "") -> bool:
        """Write `.agent/policy.toml` with a guess at the checks. False if there is one: it is never overwritten."""
        from fsm.workflow.starting import init

        return init(self._session, worker)

    def propose(
        self,
        brief: BriefSource,
        *,
        checks: Sequence[str | Check] | None = None,
        isolate: bool = False,
        worker: str = "",
    ) -> Status:
        """Draft a mission from a `Brief`, a `Path` to one, or a sentence for the regrounder to draft one from.

        A repository without a policy gets one, as from `init(worker)`.
        """
        from fsm.workflow.starting import propose

        with self._starting():
            propose(self._session, _brief_or_request(brief), checks, isolate, worker)
        return self.status()

    def rebrief(self, brief: BriefSource = "", *, accept: Sequence[str] = (), drop: Sequence[str] = ()) -> Status:
        """Amend the mission's brief, at any time. `state.run.amendments` keeps what changed.

        A `Brief`, or a `Path` to one, replaces it. A sentence, like each of `accept`, is added as an acceptance
        statement, or rewords the one whose id it starts with (`"B2: ..."`). `drop` takes statements out by id.
        A mission that has ended is drafted again, for a person to confirm.
        """
        from fsm.workflow.amending import amendment_of

        event = amendment_of(self._session.actor, _brief_or_request(brief) if brief else "", accept, drop)
        with self._starting():
            return self._act(event)

    def confirm(self, *, stash: bool = False) -> Status:
        """Confirm the drafted brief, the proposed checks, or else the policy as it now stands."""
        from fsm.workflow.starting import confirm

        with self.controller.changing():
            confirm(self._session, stash=stash)
        return self.status()

    def wake(self, *, stash: bool = False, isolate: bool = False) -> Status:
        """Start a board run on the released slices."""
        from fsm.workflow.starting import wake

        with self._starting():
            wake(self._session, stash=stash, isolate=isolate)
        return self.status()

    def is_doing(self, request: str) -> bool:
        """Whether a one-off run for this request is under way."""
        run = self.controller.run()
        return run.one_off and run.state not in AT_REST and run.request == mask(_text("request", request).strip())

    def begin_one_off(
        self, request: str, *, checks: Sequence[str | Check] = (), stash: bool = False, **settings: Any
    ) -> Status:
        """Start what `fsm.do` drives, or take it up again. `settings` go before the policy's, for this run."""
        from fsm.workflow.starting import begin_one_off, resume_one_off

        with self._starting():
            if self.is_doing(request):
                resume_one_off(self._session, checks, settings)
            else:
                begin_one_off(self._session, _text("request", request).strip(), checks, stash, settings)
        return self.status()

    # A person's other acts

    def approve(self, slice: str, note: str = "", *, commit: str | None = None) -> Status:
        """With `commit`, it is refused unless that is the commit that waits. So is `reject`."""
        return self._decide(slice, Verdict.ACCEPT, _text("note", note, may_be_blank=True), commit)

    def reject(self, slice: str, reason: str, *, commit: str | None = None) -> Status:
        return self._decide(slice, Verdict.REJECT, _text("reason", reason), commit)

    def answer(self, text: str, *, slice: str = "") -> Status:
        """`slice` is needed only while several have a question."""
        asking = [id for id, activity in self.state.activities() if activity.question]
        if not slice and len(asking) > 1 and "" not in asking:
            raise InputError(f"These slices each have a question: {', '.join(asking)}. Name one with --slice.")
        id = slice.lower() or next(iter(asking), "")
        return self._act(events.Answer(actor=self._session.actor, slice=id, text=_text("answer", text)))

    def waive(self, code: str, reason: str, *, slice: str = "") -> Status:
        """Let a waivable guard pass, for one slice or for the run. It is kept in the receipts."""
        actor = self._session.actor
        return self._act(
            events.Waive(actor=actor, code=code.lower(), reason=_text("reason", reason), slice=slice.lower())
        )

    def close_concern(self, *ids: str, reason: str) -> Status:
        """All of them, or none."""
        if not ids:
            raise InputError("Name the concern to close. `fsm concern list` gives the ids.")
        named = tuple(_text("id", id).strip() for id in ids)
        return self._act(events.CloseConcern(actor=self._session.actor, ids=named, reason=_text("reason", reason)))

    def park(self) -> Status:
        return self._halt(events.Park(actor=self._session.actor))

    def cancel(self) -> Status:
        return self._halt(events.Cancel(actor=self._session.actor))

    def resume(self) -> Status:
        from fsm.proof.repository import forget_outcomes

        status = self._act(events.Resume(actor=self._session.actor))
        forget_outcomes(self._session.where.outcomes)  # the person may have fixed what the commands run in
        return status

    def _decide(self, slice: str, verdict: Verdict, note: str, commit: str | None) -> Status:
        actor, seen = self._session.actor, None if commit is None else _text("commit", commit).strip().lower()
        return self._act(events.Decide(actor=actor, slice=slice.lower(), verdict=verdict, note=note, commit=seen))

    def _act(self, event: events.Event) -> Status:
        self.controller.act(event)
        return self.status()

    def _halt(self, event: events.Event) -> Status:
        self.controller.act(event)
        self.controller.settle()  # a running driver stops its workers first, and then does so itself
        return self.status()

    @contextmanager
    def _starting(self) -> Iterator[None]:
        """A new run may have another branch, so a landing that the last one began is settled first."""
        self.controller.require([authority.not_from_inside_a_turn])
        with self.controller.changing():
            if (run := self.controller.run()).state in AT_REST and run.queue:
                self.controller.settle()
            yield


def _free_seat(run: Run) -> int:
    seated = [*(vote.by for vote in (run.wave.votes if run.wave else ())), *(it.claimant for it in run.activity.leases)]
    names = {judge.name for judge in seated}
    return next(seat for seat in range(1, len(names) + 2) if f"{Role.JUDGE}-{seat}" not in names)


def _brief_or_request(brief: BriefSource) -> Brief | str:
    from fsm.inputs.brief import read_brief

    if isinstance(brief, os.PathLike):
        return read_brief(Path(brief))
    return brief if isinstance(brief, Brief) else _text("brief", brief)
