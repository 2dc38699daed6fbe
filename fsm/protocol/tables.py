"""Both lifecycles. A row reads: from, event, to, guards, effects.

Order matters twice: among the rows of one event, and among the controller's own events, which are due in the order
in which they first appear.
"""

from collections.abc import Sequence

from fsm.protocol import conditions as when
from fsm.protocol import events as on
from fsm.protocol.effects import amending, concerns, holds, landing, run, turns, verdicts, wave, work
from fsm.protocol.effects import one_off as doing
from fsm.protocol.effects import plan as planning
from fsm.protocol.guards import authority, one_off, plan, start
from fsm.protocol.guards.sets import (
    ASSESS,
    BEGIN,
    CLAIM,
    COMMIT,
    DECIDE,
    DROP,
    EDIT,
    GRAPH,
    LAND,
    PERSON,
    PLAN,
    PROOF,
    REBASE,
    REBRIEF,
    RUN_STAGE,
    SELECT,
    STOP,
    TERMS,
    TURN,
    VOTE,
    verdict_guards,
)  # fmt: skip
from fsm.protocol.guards.verdicts import concerns_are_open, gate_is_unattended, verdicts_allow_acceptance
from fsm.protocol.rows import Row
from fsm.protocol.stages import STAGES, Stage
from fsm.protocol.states import AT_REST, FINAL, IMPLEMENTING, RUN_STATES, RUNNING, SLICES_MOVE, UNRELEASED
from fsm.protocol.states import RunState as R
from fsm.protocol.states import SliceState as S

LIVE = tuple(state for state in RUN_STATES if state not in FINAL)
UNDER_WAY = (*RUNNING, R.PARKED)
CONFIRMED = tuple(state for state in RUNNING if state is not R.DRAFT)
STOPPING = (R.STOP_WAVE, R.CLOSING)
WAITING = (*UNRELEASED, S.TODO)


# fmt: off
def _turn_rows(states: tuple[str, ...]) -> tuple[Row, ...]:
    """The same for the run's own turns and for a slice's."""
    return (
        Row(states,        on.TakeTurn,      None,        CLAIM, turns.grant),
        Row(states,        on.Fail,          None,        authority.key_is_current, (turns.end, holds.hold_after_turn), when=when.nobodys_fault),
        Row(states,        on.Fail,          None,        authority.key_is_current, (concerns.keep_refused_faults, turns.end, turns.count_failure)),
        Row(states,        on.Abandon,       None,        authority.key_is_current, turns.end),
        Row(states,        on.Expire,        None,        (authority.key_is_current, authority.lease_is_forfeit), turns.end),
        Row(states,        on.Ask,           None,        TURN, (turns.finish, holds.ask)),
        Row(states,        on.Answer,        None,        PERSON, holds.answer, when=when.asked),
    )


def _verdict_row(stage: Stage) -> Row:
    return {
        on.Assess:   Row(stage.name, on.Assess,   None,   ASSESS, (turns.finish, verdicts.record)),
        on.RunStage: Row(stage.name, on.RunStage, None,   RUN_STAGE, verdicts.record_command, when=when.verdict_owed),
        on.Decide:   Row(stage.name, on.Decide,   None,   DECIDE, verdicts.record_sign_off, when=when.verdict_owed),
    }.get(stage.event) or Row(stage.name, stage.event, None, verdict_guards(stage), (turns.finish, verdicts.record))


WORKFLOW = (
    # Nothing starts unasked.
    Row((*AT_REST, R.DRAFT), on.Propose, R.DRAFT,     (authority.not_from_inside_a_turn, start.brief_is_complete), run.propose),
    Row(R.DRAFT,       on.DraftBrief,    None,        (*TURN, start.brief_is_complete), (turns.finish, run.keep_brief)),
    Row(R.DRAFT,       on.Confirm,       R.BOOTSTRAP, (*PERSON, start.brief_is_complete), run.confirm, when=when.no_checks_given),
    Row(R.DRAFT,       on.Confirm,       R.REGROUND,  (*PERSON, start.brief_is_complete), run.confirm),
    Row(AT_REST,       on.Wake,          R.REGROUND,  PERSON, run.wake),
    Row(R.BOOTSTRAP,   on.ProposeChecks, None,        (*TURN, start.checks_are_proposed, start.checks_can_run), (turns.finish, run.keep_proposal)),
    Row(R.BOOTSTRAP,   on.Confirm,       R.REGROUND,  (*PERSON, start.checks_are_on_offer), run.confirm),
    Row((R.BOOTSTRAP, *SLICES_MOVE), on.SetUp, None,  (), run.note_set_up, when=when.set_up_owed),

    # A one-off: one request becomes one slice. It then goes as on a board.
    Row(AT_REST,       on.Do,            R.REGROUND,  (*PERSON, start.brief_is_complete, one_off.no_work_is_left_in_flight, one_off.checks_are_known), doing.begin),
    Row(R.REGROUND,    on.Refuse,        R.CANCELLED, (), (run.cancel, doing.note_checks_cannot_run), when=when.one_off_cannot_check),
    Row(R.REGROUND,    on.DraftContract, R.CANCELLED, TURN, (turns.finish, run.cancel, doing.note_declined), when=when.declines),
    Row(R.REGROUND,    on.DraftContract, None,        (*TURN, one_off.contract_is_given_in_full, plan.exemptions_are_known), (turns.finish, doing.note_contract), moves=doing.apply_contract),

    # Planning, and starting slices. Those in flight go on in both states.
    Row(R.REGROUND,    on.Rescaffold,    R.BOOTSTRAP, when=when.no_checks_set),
    Row(R.REGROUND,    on.Survey,        None,        (start.checks_can_run, start.baseline_can_show_breakage), run.record_baseline, when=when.no_baseline),
    Row(R.REGROUND,    on.Refuse,        R.BOOTSTRAP, (), turns.keep_reasons, when=when.checks_cannot_run),
    Row(R.REGROUND,    on.Plan,          None,        PLAN, (turns.finish, planning.note_plan), moves=planning.apply_report),
    Row(R.REGROUND,    on.StartWork,     R.WORKING,   when=when.nothing_to_plan),
    Row(R.WORKING,     on.Reground,      R.REGROUND,  when=when.something_to_plan),
    Row(R.WORKING,     on.Select,        None,        start.head_is_as_known, when=when.slice_can_start, moves="select"),
    Row(R.WORKING,     on.Refuse,        None,        (), holds.hold_next_slice, when=when.slice_may_not_start),
    Row(R.WORKING,     on.OpenWave,      R.STOP_WAVE, start.head_is_as_known, wave.open_wave, when=when.no_slice_open),
    Row(R.WORKING,     on.Rest,          R.IDLE,      (), run.rest, when=when.none_ready_on_board),
    Row(R.WORKING,     on.Rest,          R.REGROUND,  (), run.ask_for_work, when=when.none_ready),

    # Stopping.
    Row(R.STOP_WAVE,   on.Vote,          R.REGROUND,  VOTE, (turns.finish, wave.count_vote), when=when.says_no),
    Row(R.STOP_WAVE,   on.Vote,          R.CLOSING,   VOTE, (turns.finish, wave.count_vote), when=when.last_judge),
    Row(R.STOP_WAVE,   on.Vote,          None,        VOTE, (turns.finish, wave.count_vote)),
    Row(R.CLOSING,     on.VerifyStop,    None,        STOP, wave.note_verified, when=when.not_verified),
    Row(R.CLOSING,     on.Refuse,        R.REGROUND,  (), wave.note_stop_refused, when=when.planner_can_fix),
    Row(R.CLOSING,     on.Plan,          R.REGROUND,  PLAN, (turns.finish, planning.note_plan), when=when.finds_work, moves=planning.apply_report),
    Row(R.CLOSING,     on.Plan,          None,        PLAN, (turns.finish, planning.note_plan, wave.note_reconciled), moves=planning.apply_report),
    Row(R.CLOSING,     on.Close,         R.DONE,      STOP, when=when.nothing_to_reconcile),
    Row(STOPPING,      on.Reground,      R.REGROUND,  when=when.wave_outdated),
    Row(STOPPING,      on.Stale,         R.REGROUND,  (), run.note_moved_head),

    # In any running state.
    *_turn_rows(RUNNING),
    Row(CONFIRMED,     on.Stale,         None,        (), run.note_moved_head),
    Row(RUNNING,       on.Refuse,        None,        (), holds.hold),
    Row(RUNNING,       on.Exhaust,       None,        (), holds.hold_for_budget, when=when.budget_spent),
    Row(RUNNING,       on.Retry,         None,        (), holds.retry, when=when.hold_may_have_passed),
    Row(RUN_STATES,    on.Charge,        None,        (), turns.charge),

    # A person's acts.
    Row(RUN_STATES,    on.EditPlan,      None,        (authority.not_from_inside_a_turn, *GRAPH), planning.revise, moves=planning.apply_operations),
    Row(FINAL,         on.Rebrief,       R.DRAFT,     REBRIEF, (amending.reopen, amending.amend), when=when.brief_differs),
    Row(RUN_STATES,    on.Rebrief,       None,        REBRIEF, amending.amend),
    Row(UNDER_WAY,     on.Adopt,         None,        PERSON, run.adopt),
    Row(AT_REST,       on.Adopt,         None,        PERSON, run.adopt, when=when.extensions_changed),
    Row(RUN_STATES,    on.Waive,         None,        (*PERSON, authority.code_is_waivable), run.waive),
    Row(RUN_STATES,    on.CloseConcern,  None,        (*PERSON, concerns_are_open), (concerns.close, concerns.cancel_notes)),
    Row(LIVE,          on.Park,          R.PARKED,    PERSON, run.interrupt),
    Row(LIVE,          on.Cancel,        R.CANCELLED, PERSON, (run.interrupt, run.cancel)),
    Row(R.PARKED,      on.Resume,        R.DRAFT,     PERSON, holds.resume, when=when.mission_unconfirmed),
    Row(R.PARKED,      on.Resume,        R.IDLE,      PERSON, holds.resume, when=when.board_unconfirmed),
    Row(R.PARKED,      on.Resume,        R.REGROUND,  PERSON, holds.resume),
    Row(RUNNING,       on.Resume,        None,        PERSON, holds.resume, when=when.something_is_stopped),
)


def slice_table(stages: Sequence[Stage]) -> tuple[Row, ...]:
    way = (*(stage.name for stage in stages), S.GATE)
    proved = (*way, S.QUEUED)
    in_flight = (*IMPLEMENTING, *proved)
    return (
        Row(S.BACKLOG,     "add",        None,          (plan.id_is_free, plan.plan_has_room), planning.insert),
        Row(S.BACKLOG,     "scope",      S.SCOPE),
        Row(UNRELEASED,    "release",    S.TODO,        (plan.may_release, plan.edit_is_on_current_revision), planning.note_released),

        # The way forward. Each state has one way in, so a guard on that event cannot be got around.
        Row(S.TODO,        "select",     S.SELECTED,    SELECT, work.freeze_contract),
        Row(S.SELECTED,    on.Begin,     S.IN_PROGRESS, BEGIN),
        Row(S.IN_PROGRESS, on.HandIn,    None,          TURN, (turns.end, work.keep_submission)),
        Row(S.IN_PROGRESS, on.Prove,     way[0],        PROOF, work.record_attempt, when=when.handed_in),
        *map(_verdict_row, stages),
        *(Row(stage.name,  on.Pass,      onward,        (), verdicts.note_pass, when=when.passed_or_not_needed) for stage, onward in zip(stages, way[1:], strict=True)),
        Row(S.GATE,        on.Decide,    None,          DECIDE, verdicts.record_decision, when=when.undecided),
        Row(S.GATE,        on.Clear,     None,          (*TURN, gate_is_unattended), (turns.finish, verdicts.record_decision)),
        Row(S.GATE,        on.Accept,    S.QUEUED,      verdicts_allow_acceptance, landing.accept, when=when.approved_or_auto),
        Row(S.QUEUED,      on.Land,      S.DONE,        LAND, landing.note_landed, when=when.landing_begun),
        Row(S.QUEUED,      on.Rebase,    None,          REBASE, landing.note_rebased, when=when.first_and_behind),
        Row(S.QUEUED,      on.Commit,    None,          COMMIT, landing.begin_landing, when=when.first_and_current),
        Row(S.QUEUED,      on.Requeue,   None,          (), landing.requeue, when=when.landing_begun),

        # Ways back and out.
        Row(S.SELECTED,    on.Refuse,    S.SCOPE,       (), work.send_back, when=when.planner_can_fix),
        Row(S.IN_PROGRESS, on.GiveUp,    S.SCOPE,       TURN, (turns.end, work.send_back)),
        Row(S.IN_PROGRESS, on.Refuse,    S.SCOPE,       (), (work.drop_submission, work.send_back), when=when.ballooned_or_never_red),
        Row(S.IN_PROGRESS, on.Refuse,    None,          (), (work.drop_submission, turns.count_failure), when=when.worker_can_fix),
        Row(way,           on.Reopen,    S.TODO,        (), verdicts.reopen, when=when.rejected),
        Row(S.QUEUED,      on.Refuse,    S.TODO,        (), landing.return_for_rework, when=when.fails_on_head),
        Row(in_flight,     on.Refuse,    None,          (), holds.hold),
        Row(IMPLEMENTING,  on.Exhaust,   S.TODO,        (), holds.hold_for_budget, when=when.attempts_spent),
        Row(way,           on.Exhaust,   None,          (), holds.hold_for_budget, when=when.attempts_spent),
        Row(in_flight,     on.Lose,      S.TODO,        (), landing.note_lost),
        Row(in_flight,     "put_back",   S.TODO),
        Row(S.TODO,        "withdraw",   S.SCOPE,       (*EDIT, plan.may_withdraw)),
        Row(WAITING,       "cancel",     S.CANCELLED,   (*EDIT, plan.may_cancel)),
        Row(in_flight,     "cancel",     S.CANCELLED,   DROP, verdicts.note_dropped),
        Row(UNRELEASED,    "import_done", S.DONE,       (*PERSON, plan.finished_elsewhere)),

        # Steps that leave the state as it is.
        *_turn_rows((S.IN_PROGRESS, *way)),
        Row(WAITING,       "edit",       None,          TERMS, planning.change_task),
        Row(IMPLEMENTING,  "edit",       None,          (*EDIT, plan.contract_is_untouched), planning.change_task),
        Row(IMPLEMENTING,  "amend",      None,          (*PERSON, plan.amendment_is_complete), planning.amend_contract),
        Row((*WAITING, *in_flight, S.DONE, S.CANCELLED), "comment", None, (), planning.post_comment),
    )
# fmt: on


SLICE = slice_table(STAGES)

# Whichever row leads there. Leaving any state also ends the turns that are held in it.
ON_ENTERING_RUN = dict.fromkeys((R.REGROUND, R.PARKED, R.CANCELLED), (wave.drop_wave,))
ON_ENTERING_SLICE = {
    S.TODO: (work.put_down,),
    **dict.fromkeys((S.SCOPE, S.DONE, S.CANCELLED), (work.put_down, work.forget_activity)),
}
