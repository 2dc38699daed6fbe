"""A run's start, and what a person does to it."""

from attrs import evolve

from fsm.protocol import events
from fsm.protocol.amending import first_brief
from fsm.protocol.effects.plan import operate, tell_planner
from fsm.protocol.effects.turns import end_all
from fsm.protocol.guards.authority import OBJECTION
from fsm.protocol.operations import Move
from fsm.protocol.records import Activity, Baseline, Run, Setup, Waiver
from fsm.protocol.schedule import came_with_its_plan, open_slices, why_nothing_is_ready
from fsm.protocol.states import IN_FLIGHT, Role, SliceState
from fsm.protocol.step import Step


def new_run(step: Step, event: events.Propose | events.Wake) -> None:
    """The board outlives runs, and so does proved work that a cancelled run left in flight."""
    old = step.run
    step.run = Run(
        state=old.state,
        number=old.number + 1,
        policy=event.policy,
        setup=Setup(extensions=old.setup.extensions),
        shared=old.shared,
        tokens=old.tokens,
        target=evolve(old.target, isolated=event.isolated, autostash=False),  # a landing may be under way there
        epoch=old.epoch + 1,
        revision=old.revision,
        concerns=old.concerns,
        in_flight=old.in_flight,
        queue=old.queue,
    )


def propose(step: Step, event: events.Propose) -> None:
    new_run(step, event)
    first = first_brief(event.brief)
    step.update(mission=True, brief=first.brief, brief_ids=first.ids, request=event.request)
    step.update_setup(proposal=event.checks)


def keep_brief(step: Step, event: events.DraftBrief) -> None:
    first = first_brief(event.report.brief)
    step.update(brief=first.brief, brief_ids=first.ids)


def keep_proposal(step: Step, event: events.ProposeChecks) -> None:
    step.update_setup(proposal=event.report.checks)


def adopt(step: Step, event: events.Adopt) -> None:
    run = step.run
    baseline = run.setup.baseline if event.policy.checks == run.policy.checks else None
    step.update(policy=event.policy)
    step.update_setup(extensions=event.extensions)
    uncommitted = run.confirmed and not run.one_off
    step.update_setup(digest=event.digest, prompts=event.prompts, uncommitted=uncommitted, baseline=baseline)


def confirm(step: Step, event: events.Confirm) -> None:
    run = step.run
    if not run.confirmed:  # confirming new checks later on leaves the branch as it is
        own_branch = event.branch if run.target.isolated else run.target.own_branch
        step.update_target(branch=event.branch, head=event.head, own_branch=own_branch)
        if run.mission and not (run.planning.brief_changed or came_with_its_plan(run, step.slices)):
            tell_planner(step, "The brief has no plan yet. Cut it into slices.")
    offered = run.checks_on_offer(event.policy)
    step.update(confirmed=True, activity=Activity(leases=run.activity.leases))
    step.update_target(autostash=event.autostash or run.target.autostash)
    step.update_setup(proposal=None, checks_deferred=offered == ())
    adopt(step, evolve(event, policy=evolve(event.policy, checks=event.policy.checks if offered is None else offered)))


def wake(step: Step, event: events.Wake) -> None:
    new_run(step, event)
    confirm(step, event)


def note_set_up(step: Step, event: events.SetUp) -> None:
    step.update_setup(uncommitted=False, digest=event.digest or step.run.setup.digest)


def record_baseline(step: Step, event: events.Survey) -> None:
    tests = sorted({test for outcome in event.checks for test in outcome.failed})
    commands = [outcome.command for outcome in event.checks if not outcome.clean and not outcome.failed]
    step.update_setup(baseline=Baseline(tests=tuple(tests), commands=tuple(commands)))


def note_moved_head(step: Step, event: events.Stale) -> None:
    step.update(epoch=step.run.epoch + 1)
    step.update_target(head=event.head)
    step.update_planning(objection="", replans=0)
    if step.run.mission:
        moved = "The branch moved outside the run. Check that the plan still fits the project."
        tell_planner(step, f"{moved}\n{event.changes}".strip())


def waive(step: Step, event: events.Waive) -> None:
    waiver = Waiver(code=event.code, reason=event.reason, at=step.now)
    if event.slice:
        step.update_slice(waivers=(*step.subject.waivers, waiver))
    else:
        step.update(waivers=(*step.run.waivers, waiver))
    if event.code == OBJECTION:
        step.update(epoch=step.run.epoch + 1)
        step.update_planning(objection="", shown=())


def interrupt(step: Step, event: object) -> None:
    """End every turn. Work that was handed in or proved stays where it is, and so does a slice's question."""
    end_all(step, event)
    step.update(activity=Activity())
    for item in step.in_flight:
        with step.about(item.id):
            end_all(step, event)
            if item.assignment and not item.assignment.submission and not item.activity.question:
                step.move("put_back")


def cancel(step: Step, event: object) -> None:
    """What the regrounder released was released for this run, and must not run in the next."""
    run = step.run
    planned = [
        item.id
        for item in open_slices(step.slices)
        if ((run.mission and item.author is Role.REGROUNDER) or item.id == run.only_slice)
        and not (item.landing or item.unaccepted_on_branch)
    ]
    for item in step.in_flight:
        with step.about(item.id):
            step.update_activity(hold=(), question="", failures=0, refusal=())
            if item.state in IN_FLIGHT and item.id in planned:
                step.move("put_back")
    withdrawn = (id for id in planned if step.slices[id].state is SliceState.TODO)
    note = f"Its {'mission' if run.mission else 'run'} was cancelled."
    operate(step, [Move(id, "withdraw", note) for id in withdrawn], Role.PERSON)


def rest(step: Step, event: events.Rest) -> None:
    step.update(confirmed=False)


def ask_for_work(step: Step, event: events.Rest) -> None:
    text = why_nothing_is_ready(step.slices)
    if objection := step.run.planning.objection:
        text = (
            f"A judge said no, and no work answers it: {objection}\n"
            f"Say what to do, or run `fsm waive {OBJECTION} --reason WHY`, then `fsm resume`."
        )
    step.update_activity(question=text)
