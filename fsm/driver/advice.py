"""The scout and the critic, whose advice is added to the implementer's or the regrounder's prompt."""

import time

from fsm.driver.roster import Roster
from fsm.driver.watch import work_kept_as_it_is
from fsm.driver.work import Shift
from fsm.errors import InputError
from fsm.inputs.report import parse_report
from fsm.prompts.compose import block
from fsm.protocol.records import Run
from fsm.protocol.reports import AdviceReport
from fsm.protocol.states import Role, RunState
from fsm.protocol.wording import listed
from fsm.workers.base import WorkerFailed
from fsm.workflow import turns
from fsm.workflow.comparison import changes_since
from fsm.workflow.session import Session
from fsm.workflow.site import on_site


class Advisers:
    def __init__(self, session: Session, roster: Roster) -> None:
        self._session, self._roster = session, roster
        self._latest: tuple[object, str] = (None, "")

    def advice(self, run: Run, shift: Shift) -> str:
        """Asked for once, and repeated when the turn is tried again. Without it the turn still goes ahead."""
        subject: object
        if run.state is RunState.IMPLEMENT and run.policy.scout and run.bench:
            helper, subject = Role.SCOUT, run.bench.digest
        elif run.state is RunState.REGROUND and run.policy.critic:
            helper, subject = Role.CRITIC, (run.revision, run.head, run.findings, run.answers)
        else:
            return ""
        if self._latest[0] != subject:
            try:
                advice = "\n\n" + block(f"advice_from_the_{helper}", self._ask(run, helper, shift))
            except InputError as error:
                self._session.progress(f"going on without the {helper}'s advice: {error}")
                advice = ""
            self._latest = (subject, advice)
        return self._latest[1]

    def _ask(self, run: Run, helper: Role, shift: Shift) -> str:
        """Of one worker only, so that the turn's lease has time for the role itself."""
        session, roster = self._session, self._roster
        member = next((m for m in roster.in_line(run, helper) if roster.free_at(m) <= time.time()), None)
        if member is None:
            raise InputError("its workers are at their usage limit")
        with on_site(session) as site:
            state = session.store.read()
            room = turns.open_reading_room(site, state)
            before = room.fingerprint(room.observe())
            errand = turns.describe_turn(site, state, helper, room.root, key="")
        session.progress(f"asking the {helper}: {member.name}")
        answer, problem = None, ""
        with work_kept_as_it_is(session, run, member) as undone:
            try:
                answer, _ = shift.perform(member, errand)
            except WorkerFailed as failure:
                roster.note(member, failure)
                problem = failure.summary
        if changed := changes_since(room, before) + undone:
            with on_site(session) as site:  # the regrounder is about to read this very checkout
                turns.open_reading_room(site, state)
            problem = f"it changed {listed(changed, 5)}"
        if problem:
            raise InputError(problem)
        return parse_report(AdviceReport, answer).summary
