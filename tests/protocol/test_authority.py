import pytest
from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.policy import Lanes
from fsm.protocol.records import Claimant
from fsm.protocol.reports import ClearanceReport, ReviewReport, Verdict
from fsm.protocol.states import Lane, Role
from fsm.testing.specimens import BRIEF, GRADER, IMPLEMENTER, REASONS, evaluation, task
from tests.protocol.desk import Desk, board, mission, planning, refused, side_by_side


@pytest.mark.parametrize("actor", [role for role in Role if role is not Role.PERSON])
def test_only_a_person_confirms_approves_waives_parks_or_cancels(actor):
    draft, gate = Desk().propose(), board("gate")
    for desk, event in [
        (draft, on.Confirm(actor=actor, policy=draft.policy)),
        (Desk(), on.Wake(actor=actor, policy=draft.policy)),
        (gate, on.Decide(actor=actor, slice="a", verdict=Verdict.ACCEPT)),
        (gate, on.Waive(actor=actor, code="flaky", reason="Mine")),
        (gate, on.Adopt(actor=actor, policy=gate.policy)),
        (gate, on.Park(actor=actor)),
        (mission("implement").submit(on.Ask, text="Why?"), on.Answer(actor=actor, slice="a", text="So")),
        (board("gate").person(on.Park), on.Resume(actor=actor)),
        (gate, on.Cancel(actor=actor)),
    ]:
        with refused("person-only"):
            desk.fire(event)


@pytest.mark.parametrize("actor", [Role.NESTED, Role.IMPLEMENTER, Role.REGROUNDER])
def test_a_role_neither_starts_a_run_nor_edits_the_plan_outside_its_report(actor):
    desk = Desk()
    with refused("nested-run"):
        desk.fire(on.Propose(actor=actor, policy=desk.policy, brief=BRIEF))
    with refused("nested-run"):
        desk.edit(ops.Add(task("a")), actor=actor)


def test_two_roles_never_act_on_one_slice_at_once():
    desk = mission("implement").claim()
    with refused("turn-held"):
        desk.claim(GRADER)


@pytest.mark.parametrize("actor", [role for role in Role if role is not Role.IMPLEMENTER])
def test_a_wrong_role_gets_no_turn(actor):
    desk = mission("implement")
    with refused("wrong-role"):
        desk.claim(actor=actor)


@pytest.mark.parametrize("goal", ["gate", on.Prove, on.Pass, on.Accept])
def test_no_role_gets_a_turn_while_a_person_or_the_controller_is_due(goal):
    desk = board(goal)
    for id in ("", "a"):
        for role in (Role.IMPLEMENTER, Role.REVIEWER, Role.REGROUNDER):
            with refused("wrong-role"):
                desk.claim(actor=role, id=id)


@pytest.mark.parametrize("goal", ["review", "audit", "stop_wave"])
def test_the_implementer_grades_nothing(goal):
    desk = mission(goal)
    with refused("own-work"):
        desk.claim(IMPLEMENTER)


def test_an_unattended_gate_is_cleared_by_anyone_but_the_implementer():
    desk = board("gate", lanes=Lanes(unattended=(Lane.APPROVE,)))
    with refused("own-work"):
        desk.claim(IMPLEMENTER)
    desk.submit(on.Clear, report=ClearanceReport(version=1, summary="s", verdict="accept", reasoning="Small")).settle()
    assert desk["a"].state == "done"
    assert desk["a"].attempts[-1].approval.unattended


def test_a_new_policy_takes_back_the_right_to_clear_a_gate():
    desk = board("gate", lanes=Lanes(unattended=(Lane.APPROVE,))).claim().adopt(lanes=Lanes())
    assert desk["a"].activity.awaits == "person"
    with refused("gate-attended"):
        desk.submit(on.Clear, report=ClearanceReport(version=1, summary="s", verdict="accept", reasoning="Small"))
    assert not desk.decide().state.leases()


@pytest.mark.parametrize("family", [IMPLEMENTER.family, ""])
def test_the_full_lane_needs_a_reviewer_of_another_known_family(family):
    desk = mission("review", task("a", Lane.FULL))
    with refused("same-family"):
        desk.claim(Claimant(name="cousin", family=family))
    assert desk.claim(GRADER)["a"].activity.leases[0].role == "reviewer"


def test_one_slices_key_ends_no_turn_of_another():
    desk = side_by_side().claim(id="a").claim(id="b")
    with refused("stale-key"):
        desk.submit(on.Ask, "a", key=desk["b"].activity.leases[0].key, text="Why?")


@pytest.mark.parametrize(
    ("now", "uptime", "charged"),
    [(90_000, 160, 60), (1_060, 0, 60), (1_060, 5, 60), (900, 160, 0)],
    ids=["asleep", "no such clock", "restarted", "clock set back"],
)
def test_a_turn_is_charged_for_the_time_awake(now, uptime, charged):
    desk = planning()
    desk.now, desk.uptime = 1_000, 100
    desk.claim()
    desk.now, desk.uptime = now, uptime
    assert desk.plan().run.spent.seconds == charged


def test_a_key_works_once_and_for_its_own_turn():
    desk = planning().claim()
    with refused("stale-key"):
        desk.submit(on.Ask, key="another", text="Why?")
    (lease,) = desk.run.activity.leases
    desk.submit(on.Fail, reasons=REASONS)
    with refused("stale-key"):
        desk.fire(on.Fail(key=lease.key, reasons=REASONS))


def test_an_expired_key_is_refused_and_its_lease_is_forfeit():
    desk = planning().claim()
    desk.now = desk.state.leases()[0][1].seconds + 1
    with refused("lease-expired"):
        desk.plan()
    assert not desk.submit(on.Expire, actor=Role.CONTROLLER).state.leases()


@pytest.mark.parametrize("take_over", [{"holder_is_dead": True}, {"actor": Role.PERSON}])
def test_a_live_lease_ends_only_by_death_or_a_person(take_over):
    desk = planning().claim()
    with refused("lease-live"):
        desk.submit(on.Expire, actor=Role.CHAT)
    assert not desk.submit(on.Expire, **take_over).state.leases()


def test_a_review_does_not_pass_for_an_audit():
    desk = mission("audit")
    with refused("wrong-report"):
        desk.submit(on.Audit, report=evaluation(ReviewReport, desk["a"].attempts[0].commit))


def test_a_planner_changes_nothing():
    with refused("wrote-outside-role"):
        planning().submit(on.Ask, text="Which?", touched=("src/code.py",))


def test_a_waiver_names_a_waivable_code_and_a_known_slice():
    desk = mission("implement")
    with refused("not-waivable"):
        desk.person(on.Waive, reason="Please", code="check-failed")
    with refused("unknown-slice"):
        desk.person(on.Waive, reason="Please", code="flaky", slice="nope")


def test_a_refusal_lists_every_failed_guard():
    desk = mission("review").claim()
    desk.now = desk.state.leases()[0][1].seconds + 1
    report = evolve(evaluation(ReviewReport, "f" * 40, Verdict.REJECT), verdict=Verdict.ACCEPT)
    with refused("lease-expired", "wrong-commit", "verdict-contradicts"):
        desk.submit(on.Review, report=report)
