"""Guards that several rows share, or that are too many for a row's line."""

from fsm.protocol.events import Review
from fsm.protocol.guards import authority, decision, landing, plan, proof, start, stop, verdicts
from fsm.protocol.stages import Stage
from fsm.protocol.step import Guard

PERSON = (authority.by_a_person,)
DECIDE = (*PERSON, decision.decision_is_on_this_commit)
REBRIEF = (*PERSON, start.run_is_a_mission, start.statements_are_known, start.brief_is_complete)
CLAIM = (
    authority.no_turn_is_held,
    authority.role_is_due,
    authority.grader_did_not_implement,
    authority.judge_has_not_voted,
    authority.reviewer_is_of_another_family,
)
KEY = (authority.key_is_current, authority.lease_is_live, authority.report_is_the_one_asked_for)
TURN = (*KEY, authority.nothing_was_written)
GRAPH = (plan.edges_lead_somewhere, plan.plan_has_no_cycle, plan.exemptions_are_known)
PLAN = (*TURN, *GRAPH, plan.chosen_slice_is_ready)
EDIT = (plan.chat_keeps_to_drafts, plan.edit_is_on_current_revision)
TERMS = (*EDIT, plan.lane_is_not_lowered, plan.given_terms_are_kept)
DROP = (*PERSON, landing.slice_is_not_landing)
SELECT = (start.slice_is_next, start.contract_is_complete, start.lane_can_be_staffed)
BEGIN = (start.surfaces_are_in_this_repository, proof.basis_suits_the_kind)
VERDICT = (
    *TURN,
    verdicts.verdict_is_on_this_commit,
    verdicts.verdict_follows_from_faults,
    verdicts.failures_name_a_criterion,
    verdicts.commands_show_their_faults,
)
ASSESS = (*TURN, verdicts.verdict_is_on_this_commit, verdicts.verdict_follows_from_faults)
RUN_STAGE = (verdicts.command_ran_on_this_work, verdicts.command_came_to_an_end)
VOTE = (*VERDICT, stop.vote_is_current)
BEFORE_RUNNING = (  # no command is run for work that one of these refuses
    proof.hooks_accept_the_work,
    proof.hooks_keep_to_the_surfaces,
    proof.diff_is_inside_surfaces,
    proof.locks_are_kept,
    proof.nothing_is_left_astray,
    proof.something_changed,
    proof.slice_is_small_enough,
    proof.check_config_is_untouched,
    proof.nothing_is_suppressed,
    proof.no_secret_is_added,
    proof.tests_slice_adds_tests,
    proof.work_is_claimed,
)
RESULTS = (
    proof.evidence_is_current,
    proof.claims_reproduce,
    proof.commands_pass,
    proof.checks_pass,
    proof.checks_can_show_breakage,
    proof.tests_really_ran,
    proof.results_are_steady,
    proof.red_came_before_green,
)
PROOF = (
    *BEFORE_RUNNING,
    *RESULTS,
    proof.no_test_is_lost,
    proof.old_tests_still_hold_unless_the_kind_is_change,
    proof.shown_faults_are_fixed,
)
# What a commit and its receipt can show alone.
RECEIPT = (proof.diff_is_inside_surfaces, proof.locks_are_kept, proof.work_is_claimed, *RESULTS)
RERUN = (*RECEIPT, proof.no_test_is_lost, proof.old_tests_still_hold_unless_the_kind_is_change)
REBASE = (
    start.head_is_as_known,
    landing.work_merges_cleanly,
    *PROOF,
    landing.findings_were_reviewed,
    landing.paths_ask_for_no_more,
)
COMMIT = (start.head_is_as_known, landing.commit_is_on_its_basis, landing.commit_is_what_was_proved)
LAND = (landing.commit_is_in_the_branch,)
STOP = (
    stop.no_slice_is_open,
    stop.checks_pass_on_head,
    stop.faults_that_judges_showed_are_fixed,
    stop.control_plane_is_consistent,
    stop.accepted_work_is_in_head,
    stop.wave_is_unanimous_and_current,
)
# These refuse when another step came in while the evidence was gathered. Gathering it again is enough.
OUTDATED = (start.head_is_as_known, start.slice_is_next, proof.evidence_is_current, verdicts.command_ran_on_this_work)
GUARD_SETS = {
    "claim": CLAIM, "turn": TURN, "plan": PLAN, "graph": GRAPH, "terms": TERMS,
    "verdict": VERDICT, "vote": VOTE, "proof": PROOF, "stop": STOP,
}  # fmt: skip


def verdict_guards(stage: Stage) -> tuple[Guard, ...]:
    rulings = (verdicts.each_finding_is_ruled_on, verdicts.follow_ups_are_capped)
    return (*VERDICT, *rulings) if stage.event is Review else VERDICT
