import pytest
from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.policy import Lanes
from fsm.protocol.records import Claimant
from fsm.protocol.reports import ClearanceReport, ReviewReport, Verdict
from fsm.protocol.states import Lane, Role
from fsm.testing.specimens import BRIEF, GRADER, IMPLEMENTER, KEY, REASONS, evaluation, task
from tests.protocol.desk import Desk, board, mission, planning, refused, reopened


@pytest.mark.parametrize("actor", [role for role in Role if role is not Role.PERSON])
def test_only_a_person_confirms_approves_waives_parks_or_cancels(actor):
    draft, gate = Desk().propose(), board("gate")
    for desk, event in [
        (draft, on.Confirm(actor=actor, policy=draft.policy, seen=draft.seen)),
        (Desk(), on.Wake(actor=actor, policy=draft.policy, seen=draft.seen)),
        (gate, on.Decide(actor=actor, slice="a", verdict=Verdict.ACCEPT)),
        (gate, on.Waive(actor=actor, code="flaky", reason="Mine")),
        (gate, on.Adopt(actor=actor, policy=gate.policy)),
        (gate, on.Park(actor=actor)),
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


def test_two_roles_never_act_at_once():
    desk = mission("implement").claim()
    with refused("turn-held"):
        desk.claim(GRADER)


@pytest.mark.parametrize("actor", [role for role in Role if role is not Role.IMPLEMENTER])
def test_a_wrong_role_gets_no_turn(actor):
    desk = mission("implement")
    with refused("wrong-role"):
        desk.claim(actor=actor)


@pytest.mark.parametrize("goal", ["gate", on.Begin, on.Commit])
def test_no_role_gets_a_turn_while_a_person_or_the_controller_is_due(goal):
    desk = board(goal)
    with refused("wrong-role"):
        desk.claim()


@pytest.mark.parametrize("goal", ["review", "audit", "stop_wave"])
def test_the_implementer_grades_nothing(goal):
    desk = mission(goal)
    with refused("own-work"):
        desk.claim(IMPLEMENTER)


def test_the_implementer_does_not_judge_a_commit_that_was_never_accepted():
    desk = reopened().edit(ops.Move("a", "cancel")).until("stop_wave")
    with refused("own-work"):
        desk.claim(IMPLEMENTER)


def test_an_unattended_gate_is_cleared_by_anyone_but_the_implementer():
    desk = board("gate", lanes=Lanes(unattended=(Lane.APPROVE,)))
    with refused("own-work"):
        desk.claim(IMPLEMENTER)
    desk.submit(on.Clear, report=ClearanceReport(version=1, summary="s", verdict="accept", reasoning="Small")).settle()
    assert desk["a"].state == "done"
    assert desk["a"].attempts[-1].approval.unattended


def test_a_new_policy_ends_the_turn_at_an_unattended_gate():
    desk = board("gate", lanes=Lanes(unattended=(Lane.APPROVE,))).claim()
    desk.person(on.Adopt, policy=evolve(desk.policy, lanes=Lanes())).settle()
    assert (desk.run.state, desk.run.role, desk.run.claim) == ("gate", "person", None)


@pytest.mark.parametrize("family", [IMPLEMENTER.family, ""])
def test_the_full_lane_needs_a_reviewer_of_another_known_family(family):
    desk = mission("review", task("a", Lane.FULL))
    with refused("same-family"):
        desk.claim(Claimant(name="cousin", family=family))
    assert desk.claim(GRADER).run.claim.role == "reviewer"


def test_changed_set_up_files_stop_turns_until_a_person_adopts_them():
    desk = planning()
    with refused("policy-changed"):
        desk.claim(control="edited")
    desk.person(on.Adopt, policy=desk.policy, control="edited").do_chore(control="edited").claim(control="edited")
    assert desk.run.claim


def test_a_key_works_once_and_for_its_own_turn():
    desk = planning().claim()
    with refused("stale-key"):
        desk.submit(on.Ask, key="another", text="Why?")
    desk.submit(on.Fail, reasons=REASONS)
    with refused("stale-key"):
        desk.fire(on.Fail(key=KEY, reasons=REASONS))


def test_an_expired_key_is_refused_and_its_lease_is_forfeit():
    desk = planning().claim()
    desk.now = desk.run.claim.expires + 1
    with refused("lease-expired"):
        desk.plan()
    assert desk.fire(on.Expire()).run.claim is None


@pytest.mark.parametrize("take_over", [on.Expire(holder_is_dead=True), on.Expire(actor=Role.PERSON)])
def test_a_live_lease_ends_only_by_death_or_a_person(take_over):
    desk = planning().claim()
    with refused("lease-live"):
        desk.fire(on.Expire(actor=Role.CHAT))
    assert desk.fire(take_over).run.claim is None


def test_a_review_does_not_pass_for_an_audit():
    desk = mission("audit")
    with refused("wrong-report"):
        desk.submit(on.Audit, report=evaluation(ReviewReport, desk.head))


def test_a_read_only_role_changes_nothing():
    desk = mission("review")
    with refused("wrote-outside-role"):
        desk.submit(on.Review, report=evaluation(ReviewReport, desk.head), touched=("src/code.py",))


@pytest.mark.parametrize("kind", [on.Park, on.Cancel])
def test_a_commit_in_flight_is_finished_before_a_halt(kind):
    desk = mission(on.Commit)
    with refused("commit-in-flight"):
        desk.person(kind)
    assert desk.do_chore().person(kind)["a"].state == "committed"


def test_unfinished_edits_are_put_aside_before_the_next_run():
    desk = mission("implement").person(on.Cancel)
    with refused("edits-left-over"):
        desk.propose()
    assert desk.settle().propose().run.state == "draft"


@pytest.mark.parametrize("fields", [{"code": "check-failed"}, {"code": "flaky", "slice": "nope"}])
def test_a_waiver_names_a_waivable_code_and_a_known_slice(fields):
    desk = mission("implement")
    with refused("not-waivable"):
        desk.person(on.Waive, reason="Please", **fields)


def test_a_refusal_lists_every_failed_guard():
    desk = mission("review").claim()
    desk.now = desk.run.claim.expires + 1
    report = evolve(evaluation(ReviewReport, "f" * 40, Verdict.REJECT), verdict=Verdict.ACCEPT)
    with refused("stale-key", "lease-expired", "wrote-outside-role", "wrong-commit", "verdict-contradicts"):
        desk.submit(on.Review, key="old", touched=("x",), report=report)
