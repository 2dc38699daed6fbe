"""Both lifecycles. A row reads: from, event, to, guards, effects.

Order matters twice: among the rows of one event, and among the controller's chores in one state.
"""

from fsm.protocol import conditions as when
from fsm.protocol import events as on
from fsm.protocol.effects import plan as planning
from fsm.protocol.effects import run, turns, work
from fsm.protocol.guards import authority, plan, proof, start, stop, verdicts
from fsm.protocol.rows import Row
from fsm.protocol.states import AT_REST, FINAL, ON_THE_BENCH, UNDER_REVIEW, UNRELEASED, WORKING
from fsm.protocol.states import RunState as R
from fsm.protocol.states import SliceState as S
from fsm.protocol.step import Step

ANY = tuple(R)
LIVE = tuple(state for state in R if state not in FINAL)
UNDER_WAY = tuple(state for state in LIVE if state is not R.IDLE)
CONFIRMED = tuple(state for state in WORKING if state is not R.DRAFT)
PAST_PLANNING = tuple(state for state in CONFIRMED if state not in (R.BOOTSTRAP, R.REGROUND))
HALTED = (R.PARKED, R.BLOCKED, R.AWAITING_USER)
WAITING = (*UNRELEASED, S.TODO)

PERSON = (authority.by_a_person,)
HALT = (*PERSON, authority.no_commit_is_in_flight)
UNCLAIMED = (authority.no_turn_is_held, authority.no_commit_is_in_flight)
CLAIM = (
    authority.no_turn_is_held,
    authority.role_is_due,
    authority.grader_did_not_implement,
    authority.judge_has_not_voted,
    authority.reviewer_is_of_another_family,
    authority.set_up_files_are_as_confirmed,
)
KEY = (authority.key_is_current, authority.lease_is_live, authority.report_is_the_one_asked_for)
TURN = (*KEY, authority.set_up_files_are_as_confirmed, authority.nothing_was_written)
GRAPH = (plan.edges_lead_somewhere, plan.plan_has_no_cycle, plan.exemptions_are_known)
PLAN = (*TURN, *GRAPH, plan.chosen_slice_is_ready)
EDIT = (plan.chat_keeps_to_drafts, plan.edit_is_on_current_revision)
TERMS = (*EDIT, plan.lane_is_not_lowered, plan.given_terms_are_kept)
SETTLED = (start.tree_is_clean, start.head_is_as_known)
VERDICT = (
    *TURN,
    verdicts.verdict_is_on_this_commit,
    verdicts.verdict_follows_from_rubric,
    verdicts.failures_name_a_criterion,
)
VOTE = (*VERDICT, stop.vote_is_current)
BEFORE_RUNNING = (  # no command is run for work that one of these refuses
    proof.history_is_intact,
    proof.diff_is_inside_surfaces,
    proof.locks_are_kept,
    proof.nothing_is_left_astray,
    proof.something_changed,
    proof.slice_is_small_enough,
    proof.gate_is_untouched,
    proof.nothing_is_suppressed,
    proof.no_secret_is_added,
    proof.tests_slice_adds_tests,
    proof.work_is_claimed,
)
PROOF = (
    *BEFORE_RUNNING,
    proof.evidence_is_current,
    proof.no_test_is_lost,
    proof.old_tests_still_hold_unless_the_kind_is_change,
    proof.claims_reproduce,
    proof.commands_pass,
    proof.checks_pass,
    proof.checks_can_show_breakage,
    proof.tests_really_ran,
    proof.results_are_steady,
    proof.red_came_before_green,
)
STOP = (
    stop.no_slice_is_open,
    stop.final_tree_is_clean,
    stop.checks_pass_on_head,
    stop.control_plane_is_consistent,
    stop.accepted_work_is_in_head,
    stop.wave_is_unanimous_and_current,
)
GUARD_SETS = {
    "claim": CLAIM, "turn": TURN, "plan": PLAN, "graph": GRAPH, "terms": TERMS,
    "verdict": VERDICT, "vote": VOTE, "proof": PROOF, "stop": STOP,
}  # fmt: skip

REPLAN = planning.apply_report
REOPEN = ("reopen", work.add_blockers, REPLAN, work.add_findings)


def _answer_row(state: R) -> Row:
    def asked_there(step: Step, _: object) -> bool:
        return step.run.question is not None and step.run.question.asked_in is state

    return Row(R.AWAITING_USER, on.Answer, state, PERSON, run.answer, when=asked_there)


# fmt: off
WORKFLOW = (
    # What was interrupted comes first.
    Row(ANY,           on.Tidy,          None,        (), work.note_shelf, when=when.edits_left_over),
    Row(R.IMPLEMENT,   on.Commit,        R.REVIEW,    (), work.note_commit, when=when.proved, moves="commit"),
    Row(PAST_PLANNING, on.Outdate,       R.REGROUND,  (), run.interrupt, when=when.policy_or_plan_changed),
    Row(CONFIRMED,     on.SetUp,         None,        (), run.note_set_up, when=when.set_up_owed),

    # Nothing starts unasked.
    Row((*AT_REST, R.DRAFT), on.Propose, R.DRAFT,     (authority.not_from_inside_a_turn, authority.no_edits_are_left_over, start.brief_is_complete), run.propose),
    Row(R.DRAFT,       on.DraftBrief,    None,        (*TURN, start.brief_is_complete), run.keep_brief),
    Row(R.DRAFT,       on.Confirm,       R.BOOTSTRAP, (*PERSON, start.brief_is_complete, start.tree_is_clean), run.confirm, when=when.no_checks_given),
    Row(R.DRAFT,       on.Confirm,       R.REGROUND,  (*PERSON, start.brief_is_complete, start.tree_is_clean), run.confirm),
    Row(AT_REST,       on.Wake,          R.REGROUND,  (*PERSON, authority.no_edits_are_left_over, start.tree_is_clean), run.wake),
    Row(R.BOOTSTRAP,   on.ProposeChecks, None,        (*TURN, start.checks_are_proposed, start.checks_can_run), run.keep_proposal),
    Row(R.BOOTSTRAP,   on.Confirm,       R.REGROUND,  (*PERSON, start.checks_are_on_offer), (run.interrupt, run.confirm)),

    # Regrounding: settle what is owed, then find the next piece of work.
    Row(R.REGROUND,    on.Recall,        R.REVIEW,    when=when.review_owed),
    Row(R.REGROUND,    on.Recall,        R.AUDIT,     when=when.audit_owed),
    Row(R.REGROUND,    on.Recall,        R.GATE,      (), work.open_gate, when=when.approval_owed),
    Row(R.REGROUND,    on.Recall,        R.RECONCILE, when=when.decision_owed),
    Row(R.REGROUND,    on.Rescaffold,    R.BOOTSTRAP, when=when.no_checks_set),
    Row(R.REGROUND,    on.Survey,        None,        (start.checks_can_run, start.baseline_can_show_breakage), run.record_baseline, when=when.no_baseline),
    Row(R.REGROUND,    on.ChecksBroken,  R.BOOTSTRAP, UNCLAIMED, run.note_reasons),
    Row(R.REGROUND,    on.Plan,          None,        PLAN, work.note_plan, moves=REPLAN),
    Row(R.REGROUND,    on.Select,        R.IMPLEMENT, SETTLED, work.freeze_contract, when=when.contract_ready, moves=(work.pick, "select")),
    Row(R.REGROUND,    on.OpenWave,      R.STOP_WAVE, SETTLED, run.open_wave, when=when.no_slice_open),
    Row(R.REGROUND,    on.Rest,          R.IDLE,      (), run.rest, when=when.none_ready_on_board),
    Row(R.REGROUND,    on.Rest,          R.AWAITING_USER, (), run.ask_for_work, when=when.none_ready),

    # One slice.
    Row(R.IMPLEMENT,   on.Begin,         None,        when=when.just_selected, moves="begin"),
    Row(R.IMPLEMENT,   on.SendBack,      R.REGROUND,  (), work.send_back, when=when.just_selected),
    Row(R.IMPLEMENT,   on.Prove,         None,        TURN, work.intend_commit, moves="prove"),
    Row(R.IMPLEMENT,   on.Reprove,       None,        (), work.intend_commit, when=when.proved_once, moves="prove"),
    Row(R.IMPLEMENT,   on.CommitFailed,  None,        (), work.drop_intent, when=when.proved),
    Row(R.IMPLEMENT,   on.GiveUp,        R.REGROUND,  TURN, work.send_back),
    Row(R.IMPLEMENT,   on.Fail,          R.REGROUND,  authority.key_is_current, work.send_back, when=when.ballooned_or_never_red),
    Row(R.REVIEW,      on.Skip,          R.RECONCILE, (), work.note_skip, when=when.policy_drops_review, moves="skip"),
    Row(R.REVIEW,      on.Review,        R.AUDIT,     (*VERDICT, verdicts.each_finding_is_ruled_on, verdicts.follow_ups_are_capped), work.note_review, moves="review"),
    Row(R.AUDIT,       on.Audit,         R.GATE,      VERDICT, (work.note_audit, work.open_gate), when=when.lane_asks_and_nothing_failed, moves="audit"),
    Row(R.AUDIT,       on.Audit,         R.RECONCILE, VERDICT, work.note_audit, moves="audit"),
    Row(R.GATE,        on.Decide,        R.RECONCILE, (*PERSON, verdicts.decision_is_on_this_slice), work.note_approval),
    Row(R.GATE,        on.Clear,         R.RECONCILE, TURN, work.note_approval),
    Row(R.RECONCILE,   on.Accept,        R.REGROUND,  (), work.note_accepted, when=when.nothing_found, moves="accept"),
    Row(R.RECONCILE,   on.Plan,          R.BLOCKED,   PLAN, (work.note_plan, work.note_reopened, work.block_reopenings), when=when.reopened_too_often, moves=REOPEN),
    Row(R.RECONCILE,   on.Plan,          R.REGROUND,  PLAN, (work.note_plan, work.note_reopened), when=when.reopened, moves=REOPEN),
    Row(R.RECONCILE,   on.Plan,          R.REGROUND,  (*PLAN, verdicts.decision_is_given), (work.note_plan, work.note_accepted), moves=("accept", REPLAN)),

    # Stopping.
    Row(R.STOP_WAVE,   on.Vote,          R.REGROUND,  VOTE, run.count_vote, when=when.says_no),
    Row(R.STOP_WAVE,   on.Vote,          R.CLOSING,   VOTE, run.count_vote, when=when.last_judge),
    Row(R.STOP_WAVE,   on.Vote,          None,        VOTE, run.count_vote),
    Row(R.CLOSING,     on.VerifyStop,    None,        STOP, run.note_verified, when=when.not_verified),
    Row(R.CLOSING,     on.StopRefused,   R.REGROUND,  UNCLAIMED, run.note_stop_refused),
    Row(R.CLOSING,     on.Plan,          R.REGROUND,  PLAN, (work.note_plan, run.drop_wave), when=when.finds_work, moves=REPLAN),
    Row(R.CLOSING,     on.Plan,          None,        PLAN, (work.note_plan, run.note_reconciled), moves=REPLAN),
    Row(R.CLOSING,     on.Close,         R.DONE,      STOP, run.close, when=when.reconciled),

    # In any working state.
    Row(WORKING,       on.TakeTurn,      None,        CLAIM, turns.grant_turn),
    Row(WORKING,       on.Fail,          None,        authority.key_is_current, turns.count_failure),
    Row(WORKING,       on.Abandon,       None,        authority.key_is_current, turns.refund_turn),
    Row(WORKING,       on.Expire,        None,        authority.lease_is_forfeit, turns.end_turn),
    Row(WORKING,       on.Wait,          None,        (), turns.count_wait),
    Row(WORKING,       on.Ask,           R.AWAITING_USER, TURN, turns.ask),
    Row(CONFIRMED,     on.Stale,         R.REGROUND,  UNCLAIMED, run.reground_on_head),
    Row(WORKING,       on.Exhaust,       R.BLOCKED,   (), run.block, when=when.budget_spent),
    Row(WORKING,       on.Block,         R.BLOCKED,   authority.no_commit_is_in_flight, run.block),

    # A person's acts.
    *map(_answer_row, WORKING),
    Row(ANY,           on.EditPlan,      None,        (authority.not_from_inside_a_turn, *GRAPH), planning.revise, moves=planning.apply_operations),
    Row(UNDER_WAY,     on.Rebrief,       None,        (*PERSON, start.run_is_a_mission, start.brief_is_complete), run.rebrief),
    Row(UNDER_WAY,     on.Adopt,         None,        PERSON, run.adopt),
    Row(LIVE,          on.Waive,         None,        (*PERSON, authority.code_is_waivable), run.waive),
    Row(LIVE,          on.Park,          R.PARKED,    HALT, run.interrupt),
    Row(LIVE,          on.Cancel,        R.CANCELLED, HALT, run.cancel),
    Row(HALTED,        on.Resume,        R.DRAFT,     PERSON, run.resume, when=when.mission_unconfirmed),
    Row(HALTED,        on.Resume,        R.IDLE,      PERSON, run.resume, when=when.board_unconfirmed),
    Row(HALTED,        on.Resume,        R.REGROUND,  PERSON, run.resume),
)

SLICE = (
    Row(S.BACKLOG,     "add",       None,          (plan.id_is_free, plan.plan_has_room), planning.insert),
    Row(S.BACKLOG,     "scope",     S.SCOPE),
    Row(UNRELEASED,    "release",   S.TODO,        (plan.may_release, plan.edit_is_on_current_revision)),
    Row(S.TODO,        "select",    S.SELECTED,    (start.slice_is_ready, start.contract_is_complete, start.lane_can_be_staffed)),
    Row(S.SELECTED,    "begin",     S.IN_PROGRESS, proof.basis_suits_the_kind),
    Row(S.IN_PROGRESS, "prove",     None,          PROOF),
    Row(S.IN_PROGRESS, "commit",    S.COMMITTED,   proof.commit_is_what_was_proved),
    Row(S.COMMITTED,   "review",    S.REVIEWED),
    Row(S.REVIEWED,    "audit",     S.AUDITED),
    Row(S.COMMITTED,   "skip",      S.AUDITED),
    Row(S.AUDITED,     "accept",    S.DONE,        verdicts.nobody_rejected),

    # Ways back and out.
    Row(S.TODO,        "withdraw",  S.SCOPE,       (*EDIT, plan.may_withdraw)),
    Row(ON_THE_BENCH,  "send_back", S.SCOPE),
    Row(ON_THE_BENCH,  "put_back",  S.TODO),
    Row(UNDER_REVIEW,  "reopen",    S.TODO),
    Row(WAITING,       "cancel",    S.CANCELLED,   (*EDIT, plan.may_cancel)),
    Row(UNDER_REVIEW,  "cancel",    S.CANCELLED,   (*PERSON, authority.no_turn_is_held), work.note_dropped),
    Row(S.BACKLOG,     "import_done", S.DONE,      (*PERSON, plan.finished_elsewhere)),

    # Changes that leave the state as it is.
    Row(WAITING,       "edit",      None,          TERMS, planning.change_task),
    Row(ON_THE_BENCH,  "edit",      None,          (*EDIT, plan.contract_is_untouched), planning.change_task),
    Row(ON_THE_BENCH,  "amend",     None,          (*HALT, plan.amendment_is_complete), planning.amend_contract),
    Row(tuple(S),      "comment",   None,          (), planning.post_comment),
)
# fmt: on
