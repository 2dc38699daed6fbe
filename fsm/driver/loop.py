"""`fsm.run`: advance, hand the turn to a worker, submit, until a person is needed or the run ends."""

import json
import os
import secrets
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress

from attrs import evolve

from fsm import process
from fsm.driver.staff import Member, Workers, available, families
from fsm.driver.work import perform
from fsm.errors import FsmError, InputError, Reason, Refused
from fsm.evidence.commands import Interrupted
from fsm.evidence.confinement import sandbox_for
from fsm.inputs.policy import read_policy
from fsm.inputs.report import parse_report
from fsm.prompts.compose import block
from fsm.protocol import events
from fsm.protocol.guards import authority
from fsm.protocol.records import Claimant, Run
from fsm.protocol.reports import AdviceReport
from fsm.protocol.states import ROLE_OF_STATE, WORKING, Role, RunState
from fsm.protocol.tasks import digest_of
from fsm.store.location import TURN_VARIABLE, Repo
from fsm.store.locks import Busy, hold
from fsm.store.status import Status
from fsm.workers.base import Adapter, Fault, WorkerFailed
from fsm.workflow import turns
from fsm.workflow.chores import UNFINISHED, advance, put_things_back
from fsm.workflow.facade import Workflow
from fsm.workflow.session import Transition
from fsm.workflow.site import on_site
from fsm.workflow.starting import stash_edits
from fsm.workflow.views import refresh_views

DEFAULT_LIMIT_SECONDS = 600  # for a usage limit that does not say when it lifts
WAIT_STEP_SECONDS = 300
NOTIFY_SECONDS = 60
WORKER_FAULT = "worker-"


class Driver:
    def __init__(self, flow: Workflow, workers: Workers | None, roles: Collection[Role] | None = None) -> None:
        self._flow, self._session, self._workers = flow, flow._session, workers
        self._roles = tuple(dict.fromkeys(ROLE_OF_STATE.values())) if roles is None else roles
        self._limited_until: dict[Member, float] = {}
        self._gone: dict[Member, str] = {}

    def drive(self, *, once: bool, stash: bool, isolate: bool) -> None:
        session = self._session
        state = session.store.read()
        waking = self._flow.has_work_at_rest()
        if waking or state.run.role not in (None, Role.PERSON):
            policy = read_policy(session.where) if waking else state.run.policy
            for role in self._roles:
                if role is not Role.BOOTSTRAPPER or not policy.checks:
                    available(policy, self._workers, role, session.where.root)
        if state.run.claim and state.run.claim.claimant.driven:
            session.fire(events.Expire(holder_is_dead=True))  # we hold the lock that its driver held
        if waking:
            self._flow.wake(stash=stash, isolate=isolate)
        elif stash and state.run.confirmed and state.run.state in WORKING:
            stash_edits(session)
        settled: list[Transition] = []

        def note_settled(step: Transition) -> None:
            if any(move.event in ("accept", "reopen", "send_back") for move in step.moves):
                settled.append(step)

        session.listeners.append(note_settled)
        try:
            while self._step(lambda: once and bool(settled)):
                pass
        finally:
            session.listeners.remove(note_settled)
        if once and settled:
            put_things_back(session)

    def _step(self, has_had_enough: Callable[[], bool]) -> bool:
        session = self._session
        if session.stop_requested():
            raise Interrupted
        session.families = families(session.store.read_run().policy, self._workers, session.where.root)
        try:
            advance(session, may_select=lambda: not has_had_enough())
            run = session.store.read_run()
            if has_had_enough() or run.role is None or run.role not in self._roles:
                return False
            self._take_turn(run, run.role)
        except Interrupted:
            if session.stop_requested():
                raise
        return True

    def _take_turn(self, run: Run, role: Role) -> None:
        members = [
            m for m in available(run.policy, self._workers, role, self._session.where.root) if m not in self._gone
        ]
        if not members:
            raise InputError(f"No worker for the {role}: {'; '.join(self._gone.values())}. See `fsm doctor`.")
        # Judges take the seats in turn, and a worker that just failed goes to the back.
        first = len(run.wave.votes) if run.wave and role is Role.JUDGE else 0
        first += run.spent.failures if any(reason.code.startswith(WORKER_FAULT) for reason in run.refusal) else 0
        members = members[first % len(members) :] + members[: first % len(members)]
        free = [member for member in members if self._limited_until.get(member, 0) <= time.time()]
        refusal = None
        for member in free:
            try:
                turn = turns.claim(self._session, role, self._claimant(run, role, member), own_checkout=True)
            except Refused as refused:
                if self._session.store.read_run().state is not run.state or "wrong-role" in refused.codes:
                    return  # a person's step came in between
                refusal = refused
            else:
                self._work(run, member, turn)
                return
        if refusal and len(free) == len(members):
            raise refusal
        self._wait(run, min(self._limited_until[member] for member in members if member not in free))

    def _claimant(self, run: Run, role: Role, member: Member) -> Claimant:
        spawned = isinstance(member.runs, Adapter)
        return Claimant(
            name=f"{member.name}/{role}-{secrets.token_hex(3)}",
            worker=member.name,
            model=member.model,
            family=member.family,
            driven=True,
            spawned=spawned,
            confined=spawned and sandbox_for(self._session.where, run.policy, None) is not None,
            pid=os.getpid(),
        )

    def _work(self, run: Run, member: Member, turn: turns.Turn) -> None:
        session = self._session
        costs: list[float | None] = []

        def cancelled() -> bool:
            claim = session.store.read_run().claim
            return session.stop_requested() or claim is None or claim.key != digest_of(turn.key)

        def total() -> float | None:
            return sum(known) if (known := [cost for cost in costs if cost is not None]) else None

        def end(*reasons: Reason) -> None:
            with suppress(Refused):  # the run was parked, and the key with it
                turns.end_without_report(session, turn.key, reasons, total())

        try:
            advice = self._advice(run, turn, cancelled, costs)
            answer, cost, model = perform(
                session, run.policy, member, evolve(turn, prompt=turn.prompt + advice), cancelled
            )
        except WorkerFailed as failure:
            costs.append(failure.cost)
            session.progress(f"{member.name}: {failure}")
            end(*self._reasons_for(member, failure))
            return
        except Exception:
            end()
            raise
        costs.append(cost)
        try:
            turns.submit(session, turn.key, "" if answer is None else answer, cost=total(), model=model)
        except InputError as error:
            end(Reason("invalid-report", str(error), "Answer with one JSON object that fits the schema."))
        except Refused:
            pass  # recorded, and the next prompt carries the reasons

    def _reasons_for(self, member: Member, failure: WorkerFailed) -> tuple[Reason, ...]:
        """None for what is not the worker's fault, so that it costs no attempt."""
        if failure.fault is Fault.USAGE_LIMIT:
            wait = DEFAULT_LIMIT_SECONDS if failure.retry_after is None else max(1.0, failure.retry_after)
            self._limited_until[member] = time.time() + wait
        elif failure.fault is Fault.MISSING:
            self._gone[member] = failure.detail
        elif failure.fault is not Fault.CANCELLED:
            way_out = "Its output is in .agent/current/logs. `fsm doctor` checks the workers."
            return (Reason(WORKER_FAULT + failure.fault, f"{member.name}: {failure.detail}", way_out),)
        return ()

    def _advice(self, run: Run, turn: turns.Turn, cancelled: Callable[[], bool], costs: list[float | None]) -> str:
        """From the scout or the critic. Advice that fails, or comes from a helper that wrote, is left out."""
        wanted = {
            RunState.IMPLEMENT: run.policy.scout and Role.SCOUT,
            RunState.REGROUND: run.policy.critic and Role.CRITIC,
        }
        helper, session = wanted.get(run.state), self._session
        if not isinstance(helper, Role) or turn.refusal:
            return ""
        with on_site(session) as site:
            state = session.store.read()
            room = turns.open_reading_room(site, state)
            before = room.fingerprint(room.observe())
            errand = turns.describe_turn(site, state, helper, room.root, key="")
        try:
            member = available(run.policy, self._workers, helper, session.where.root)[0]
            answer, cost, _ = perform(session, run.policy, member, errand, cancelled)
            costs.append(cost)
            if changed := turns.changes_since(room, before):
                with on_site(session) as site:
                    turns.open_reading_room(site, state)
                raise FsmError(f"it changed {', '.join(changed[:5])}")
            advice = parse_report(AdviceReport, answer).summary
        except FsmError as error:
            costs.append(error.cost if isinstance(error, WorkerFailed) else None)
            session.progress(f"going on without the {helper}'s advice: {error}")
            return ""
        return "\n\n" + block(f"advice_from_the_{helper}", advice)

    def _wait(self, run: Run, until: float) -> None:
        session, started = self._session, time.time()
        allowed = run.policy.budgets.wait_hours * 3600 - run.spent.waited
        session.progress(
            f"every worker is at its usage limit; waiting until {time.strftime('%H:%M:%S', time.localtime(until))}"
        )
        deadline = min(until, started + WAIT_STEP_SECONDS, started + allowed)
        while time.time() < deadline and not session.stop_requested() and session.store.read_run().state is run.state:
            time.sleep(0.1)
        with suppress(Refused):
            session.fire(events.Wait(seconds=max(time.time() - started, 0.001)))


@contextmanager
def _sole_driver(
    flow: Workflow, progress: Callable[[str], None] | None, stop: threading.Event | None
) -> Iterator[None]:
    session = flow._session
    session.require([authority.not_from_inside_a_turn])
    with ExitStack() as stack:
        try:
            stack.enter_context(hold(session.where.private / "driver.lock", wait=1))
        except Busy:
            raise Refused(
                [Reason("run-in-progress", "Another `fsm run` is going here.", "Wait, or `fsm park` it.")]
            ) from None
        stack.callback(vars(session).update, progress=session.progress, stop_requested=session.stop_requested)
        session.progress = progress or session.progress
        session.stop_requested = stop.is_set if stop else session.stop_requested
        yield


def _notify(flow: Workflow, reasons: tuple[Reason, ...] = ()) -> None:
    session, status = flow._session, flow.status()
    if command := session.store.read_run().policy.notify:
        finished = process.run(
            ["/bin/sh", "-c", command],
            cwd=flow.root,
            env={**os.environ, TURN_VARIABLE: session.repository},
            stdin=json.dumps(status._replace(reasons=reasons or status.reasons).as_json()),
            timeout=NOTIFY_SECONDS,
        )
        if finished.exit_code:
            session.progress(f"the notify command failed: {finished.stopped or finished.stderr.strip()[-300:]}")


def run(
    repo: Repo | Workflow = ".",
    *,
    worker: Workers | None = None,
    once: bool = False,
    stash: bool = False,
    isolate: bool = False,
    roles: Collection[Role] | None = None,
    progress: Callable[[str], None] | None = None,
    stop: threading.Event | None = None,
) -> Status:
    """Work until the run ends or needs a person. With no run going, start on the board's released slices.

    `worker` is a function of a `Turn`, an adapter's name or a shell command; a list of them in order of fallback;
    or a mapping from roles (and "default") to either. Without it the policy decides. `once` stops after one slice,
    and `roles` as soon as another role is due. Setting `stop`, like Ctrl-C, parks the run.
    """
    flow = repo if isinstance(repo, Workflow) else Workflow.open(repo)
    session = flow._session
    with _sole_driver(flow, progress, stop):
        first_step = flow.status().step
        try:
            Driver(flow, worker, roles).drive(once=once, stash=stash, isolate=isolate)
        except (Interrupted, KeyboardInterrupt) as interruption:
            session.stop_requested = process.never
            if flow.status().state in WORKING:
                with suppress(Refused):  # a chat may not park
                    flow.park()
            advance(session, only=UNFINISHED)
            if isinstance(interruption, KeyboardInterrupt):
                raise
        except Refused as refusal:
            _notify(flow, refusal.reasons)
            raise
        finally:
            if flow.status().step != first_step:
                refresh_views(session)
        status = flow.status()
        if status.continuation in ("await_user", "blocked") and status.step != first_step:
            _notify(flow)
        return status
