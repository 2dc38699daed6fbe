"""One turn: claim it for the first worker that may have it, and record how it ended."""

import os
import secrets
import time
from contextlib import suppress

from attrs import evolve

from fsm.driver.advice import Advisers
from fsm.driver.roster import Roster
from fsm.driver.staff import Member
from fsm.driver.watch import Watch
from fsm.driver.work import Shift, is_confined
from fsm.errors import FsmError, InputError, Reason, Refused
from fsm.proof.repository import Interrupted
from fsm.protocol import events
from fsm.protocol.guards import authority
from fsm.protocol.records import Claimant, Run
from fsm.protocol.states import Lane, Role
from fsm.workers.base import WorkerFailed
from fsm.workflow import turns
from fsm.workflow.session import Session

WAIT_STEP_SECONDS = 300  # how much of a wait a kill can take off the budget
WAIT_POLL_SECONDS = 0.2
SEE_THE_LOG = "Its output is in .agent/current/logs. `fsm doctor` checks the workers."


class Dispatcher:
    def __init__(self, session: Session, roster: Roster) -> None:
        self._session, self._roster = session, roster
        self._advisers = Advisers(session, roster)
        self._has_warned = False

    def take_turn(self, run: Run, role: Role) -> None:
        """Or wait a while, if all who could take it are at their usage limit."""
        session, members, now = self._session, self._roster.in_line(run, role), time.time()
        if run.bench and run.bench.contract.lane is Lane.FULL:
            members = self._leaving_a_reviewer(run, members)
        limited = [until for member in members if (until := self._roster.free_at(member)) > now]
        refusal = None
        for member in (member for member in members if self._roster.free_at(member) <= now):
            try:
                turn = turns.claim(session, role, self._claimant(run, role, member), own_checkout=True)
            except Refused as refused:
                if session.store.read_run().state is not run.state or authority.role_is_due.code in refused.codes:
                    return  # a person's step came in between
                if refused.codes != (authority.reviewer_is_of_another_family.code,):
                    raise
                refusal = refused
            else:
                self._work(run, member, turn)
                return
        if refusal and not limited:
            raise refusal
        self._wait(run, role, min(limited))

    def _leaving_a_reviewer(self, run: Run, implementers: list[Member]) -> list[Member]:
        """A fallback from the last reviewer's own family would make a commit that nobody may review."""
        earlier = {by.family for by in self._session.store.read_slices()[run.current].implementers}
        reviewers = set(self._session.families[Role.REVIEWER]) - earlier - {""}
        return [member for member in implementers if member.family and reviewers - {member.family}] or implementers

    def _claimant(self, run: Run, role: Role, member: Member) -> Claimant:
        return Claimant(
            name=f"{member.name}/{role}-{secrets.token_hex(3)}",
            worker=member.name,
            model=member.model,
            family=member.family,
            driven=True,
            spawned=member.is_process,
            confined=member.is_process and is_confined(run.policy),
            pid=os.getpid(),
        )

    def _work(self, run: Run, member: Member, turn: turns.Turn) -> None:
        session = self._session
        shift = Shift(session, run.policy, turn.key)
        unconfined = member.is_process and not is_confined(run.policy)
        if unconfined and run.policy.confine and not self._has_warned:
            self._has_warned = True
            session.progress("protection: comparison only, as bubblewrap does not work here. See `fsm doctor`.")

        def end(*reasons: Reason) -> None:
            with suppress(Refused):  # the run was parked, and the key with it
                turns.end_without_report(session, turn.key, reasons, shift.cost)

        failure, answer, model = None, None, ""
        try:
            watch = Watch(session, turn) if unconfined else None
            try:
                advice = self._advisers.advice(run, shift)
                answer, model = shift.perform(member, evolve(turn, prompt=turn.prompt + advice))
            except WorkerFailed as failed:
                failure = failed
            trespass = watch.trespass() if watch else None
        except Exception:
            with suppress(FsmError):  # the first error is the one to tell
                end()
            raise
        if trespass:
            end()
            self._block(trespass)
        elif failure and self._roster.note(member, failure):
            end(Reason(f"worker-{failure.fault}", f"{member.name}: {failure.detail}", SEE_THE_LOG))
        elif failure:
            session.progress(f"{member.name}: {failure.summary}")
            end()
        else:
            try:
                turns.submit(session, turn.key, "" if answer is None else answer, cost=shift.cost, model=model)
            except InputError as error:
                end(Reason("invalid-report", str(error), "Answer with one JSON object that fits the schema."))
            except Interrupted:
                end()  # what the turn cost still counts
            except Refused:
                pass  # recorded, and the next prompt carries the reasons

    def _block(self, reason: Reason) -> None:
        try:
            self._session.fire(events.Block(reasons=(reason,)))
        except Refused:  # a person has stopped the run already
            self._session.progress(str(reason))

    def _wait(self, run: Run, role: Role, until: float) -> None:
        session, started = self._session, time.time()
        allowed = run.policy.budgets.wait_hours * 3600 - run.spent.waited
        end = time.strftime("%a %H:%M:%S", time.localtime(min(until, started + allowed)))
        session.progress(f"every {role} is at its usage limit; waiting until {end}")
        deadline = min(until, started + WAIT_STEP_SECONDS, started + allowed)
        while time.time() < deadline and not session.stop_requested():
            now = session.store.read_run()
            if now.state is not run.state or now.policy != run.policy:
                break
            time.sleep(WAIT_POLL_SECONDS)
        with suppress(Refused):
            session.fire(events.Wait(seconds=max(time.time() - started, 0.001)))
