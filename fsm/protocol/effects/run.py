"""A run's start, its interruptions and its stop wave."""

from attrs import evolve

from fsm.errors import Reason
from fsm.protocol import events
from fsm.protocol.conditions import spent_budget
from fsm.protocol.effects.plan import operate
from fsm.protocol.effects.turns import claimant, end_turn, finish_turn
from fsm.protocol.effects.work import BRIEF_CHANGED, file_concerns, findings_of, put_down
from fsm.protocol.guards.authority import OBJECTION
from fsm.protocol.operations import Move
from fsm.protocol.records import Assessment, Baseline, Comment, Question, Run, Spent, Waiver, Wave
from fsm.protocol.reports import Verdict
from fsm.protocol.schedule import open_slices, why_nothing_is_ready
from fsm.protocol.states import Role, RunState, SliceState
from fsm.protocol.step import Step

PLAN_THE_BRIEF = "The brief has no plan yet. Cut it into slices."


def _new_run(step: Step, event: events.Propose | events.Wake) -> None:
    """The board outlives runs, and so does a review that a cancelled run still owes."""
    old = step.run
    step.run = Run(
        state=old.state,
        number=old.number + 1,
        isolated=event.isolated,
        policy=event.policy,
        epoch=old.epoch + 1,
        revision=old.revision,
        current=old.current,
        head=old.head if old.current else "",
        unfiled=old.unfiled,
    )


def propose(step: Step, event: events.Propose) -> None:
    _new_run(step, event)
    step.update(mission=True, brief=event.brief, request=event.request, proposal=event.checks)


def keep_brief(step: Step, event: events.DraftBrief) -> None:
    finish_turn(step, event)
    step.update(brief=event.report.brief)


def keep_proposal(step: Step, event: events.ProposeChecks) -> None:
    finish_turn(step, event)
    step.update(proposal=event.report.checks)


def adopt(step: Step, event: events.Adopt) -> None:
    if step.run.state is RunState.GATE:
        end_turn(step, event)  # the right to clear it came from the old policy
    same_checks = event.policy.checks == step.run.policy.checks
    step.update(policy=event.policy, control=event.control, needs_set_up=step.run.confirmed)
    if not same_checks:
        step.update(baseline=None)


def confirm(step: Step, event: events.Confirm) -> None:
    run = step.run
    if run.mission and not run.confirmed:
        step.update(findings=(PLAN_THE_BRIEF,))
    offered = run.checks_on_offer(event.policy)
    checks = event.policy.checks if offered is None else offered
    # While a review is owed, a moved HEAD is left for `stale`, which asks whether the commit is still in history.
    head = run.head if run.current else event.seen.head
    step.update(confirmed=True, proposal=None, checks_deferred=offered == (), head=head)
    adopt(step, evolve(event, policy=evolve(event.policy, checks=checks)))


def wake(step: Step, event: events.Wake) -> None:
    _new_run(step, event)
    confirm(step, event)


def note_set_up(step: Step, event: events.SetUp) -> None:
    step.update(needs_set_up=False, head=event.head, control=event.control)


def record_baseline(step: Step, event: events.Survey) -> None:
    tests = sorted({test for outcome in event.checks for test in outcome.failed})
    commands = [outcome.command for outcome in event.checks if not outcome.clean and not outcome.failed]
    step.update(baseline=Baseline(tests=tuple(tests), commands=tuple(commands)))


def note_reasons(step: Step, event: events.ChecksBroken) -> None:
    step.update(refusal=event.reasons)


def _tell_regrounder(step: Step, finding: str) -> None:
    if step.run.mission and finding not in step.run.findings:
        step.update(findings=(*step.run.findings, finding))


def rebrief(step: Step, event: events.Rebrief) -> None:
    if step.run.state is RunState.DRAFT:
        end_turn(step, event)  # a draft that is still being written must not replace the person's brief
    if event.brief != step.run.brief:
        step.update(brief=event.brief, epoch=step.run.epoch + 1, objection="")
        _tell_regrounder(step, BRIEF_CHANGED)


def answer(step: Step, event: events.Answer) -> None:
    asked = step.run.question.text if step.run.question else ""
    text = f"Q: {asked}\nA: {event.text}"
    step.update(question=None, answers=(*step.run.answers, Comment(author=str(step.actor), text=text, at=step.now)))
    step.spend(replans=0)
    if step.run.state is RunState.REGROUND:
        _tell_regrounder(step, "A person answered a question. Plan accordingly.")


def waive(step: Step, event: events.Waive) -> None:
    waiver = Waiver(code=event.code, reason=event.reason, at=step.now)
    if event.slice:
        step.subject_id = event.slice
        step.update_slice(waivers=(*step.subject.waivers, waiver))
    else:
        step.update(waivers=(*step.run.waivers, waiver))
    if event.code == OBJECTION:
        step.update(objection="", epoch=step.run.epoch + 1)


def interrupt(step: Step, event: object) -> None:
    """Leave whatever was going on. A committed slice stays current, so its review is still owed."""
    end_turn(step, event)
    if step.run.bench:
        if step.run.refusal:
            step.comment("controller", "Last refusal:\n" + "\n".join(map(str, step.run.refusal)))
        put_down(step, "put_back")
    if step.run.current and step.subject.state is SliceState.CANCELLED:
        step.update(current="")
    step.update(wave=None, question=None, refusal=(), unattended_gate=False)


def cancel(step: Step, event: events.Cancel) -> None:
    """What the regrounder released was released for this mission, and must not run in the next."""
    interrupt(step, event)
    planned = [item for item in open_slices(step.slices) if item.author is Role.REGROUNDER and not item.attempts]
    if step.run.mission:
        operate(step, [Move(item.id, "withdraw", "Its mission was cancelled.") for item in planned])


def reground_on_head(step: Step, event: events.Stale) -> None:
    interrupt(step, event)
    step.update(head=event.head, epoch=step.run.epoch + 1, objection="")
    if event.commit_lost and step.run.current:
        step.update_attempt(outcome="lost")
        step.move("reopen")
        step.update(current="")
    _tell_regrounder(step, "HEAD moved outside the run. Check that the plan still fits the project.")


def block(step: Step, event: events.Block | events.Exhaust) -> None:
    last = step.run.refusal
    if isinstance(event, events.Block):
        reasons = event.reasons
    else:
        way_out = "Mend or waive the cause, then run `fsm resume`, which grants the budgets anew."
        reasons = (Reason("budget-spent", spent_budget(step.before.run) or "", way_out),)
    interrupt(step, event)
    step.update(refusal=reasons + last)


def resume(step: Step, event: events.Resume) -> None:
    if step.before.run.state is RunState.BLOCKED:
        step.update(spent=Spent())
    interrupt(step, event)


def rest(step: Step, event: events.Rest) -> None:
    step.update(head=event.head, unfiled=(), confirmed=False)


def ask_for_work(step: Step, event: events.Rest) -> None:
    text = why_nothing_is_ready(step.slices)
    if step.run.objection:
        text = (
            f"A judge said no, and no work answers it: {step.run.objection}\n"
            f"Say what to do, or run `fsm waive {OBJECTION} --reason WHY`, then `fsm resume`."
        )
    step.update(question=Question(text=text, asked_in=RunState.REGROUND))


def open_wave(step: Step, event: events.OpenWave) -> None:
    step.update(wave=Wave(epoch=step.run.epoch, head=step.run.head))


def count_vote(step: Step, event: events.Vote) -> None:
    finish_turn(step, event)
    vote = Assessment.of(event.report, claimant(step, event), step.wave.head)
    file_concerns(step, vote, "the stop wave")
    if vote.verdict is Verdict.ACCEPT:
        step.update(wave=evolve(step.wave, votes=(*step.wave.votes, vote)))
    else:
        objection = " ".join([vote.summary, *findings_of(vote)])
        step.update(wave=None, objection=objection)
        _tell_regrounder(step, f"A stop judge said no: {objection}")


def note_verified(step: Step, event: events.VerifyStop) -> None:
    step.update(wave=evolve(step.wave, checks=tuple(outcome.result() for outcome in event.evidence.checks)))


def note_stop_refused(step: Step, event: events.StopRefused) -> None:
    objection = "The stop verifier refused:\n" + "\n".join(map(str, event.reasons))
    step.update(wave=None, objection=objection)
    _tell_regrounder(step, objection)


def note_reconciled(step: Step, event: events.Plan) -> None:
    step.update(wave=evolve(step.wave, reconciled=True))


def drop_wave(step: Step, event: events.Plan) -> None:
    step.update(wave=None)


def close(step: Step, event: events.Close) -> None:
    step.update(head=event.receipt, unfiled=())
