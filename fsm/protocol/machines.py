"""The run machine and the slice machine: deciding a step, and saying what can happen next."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from fsm.errors import Action, InputError, Reason, Refused
from fsm.protocol.added_guards import Guards, listed_guards, with_guards
from fsm.protocol.budgets import own_budget_spent, shared_budget_spent
from fsm.protocol.effects.turns import end_all
from fsm.protocol.effects.verdicts import fit_to_stages
from fsm.protocol.events import Automatic, Event, Land, TurnEnd
from fsm.protocol.lifecycle import Lifecycle, Trial
from fsm.protocol.records import State
from fsm.protocol.reports import REPORT_OF_STATE, ClearanceReport, ContractReport, Report, WorkReport
from fsm.protocol.rows import Row
from fsm.protocol.stages import STAGES, Stage
from fsm.protocol.states import (
    IN_FLIGHT,
    ROLE_OF_STATE,
    RUN_STATES,
    RUNNING,
    SLICES_MOVE,
    WORKER_ROLES,
    Role,
    RunState,
    SliceState,
)
from fsm.protocol.step import Due, Guard, Moment, Moved, Observer, Step
from fsm.protocol.tables import ON_ENTERING_RUN, ON_ENTERING_SLICE, WORKFLOW, slice_table

SEE_STATUS = "Run `fsm status` to see what can happen next."


class Machines:
    """Decides steps. `guards` adds rules to events by name; the tables themselves are shared and never change."""

    def __init__(
        self,
        guards: Guards | None = None,
        *,
        stages: Sequence[Stage] = STAGES,
        workflow: Sequence[Row] = WORKFLOW,
        slices: Sequence[Row] | None = None,
    ) -> None:
        names = ["", *SliceState, *(stage.name for stage in stages)]
        if taken := [name for name in names if names.count(name) > 1]:
            raise InputError(f"stages: {taken[0]!r} is empty, or is the name of a state or of another stage")
        slices = slice_table(stages) if slices is None else slices
        extra = listed_guards(guards or {})
        self.added = frozenset(guard for given in extra.values() for guard in given)
        self.stages: Mapping[str, Stage] = {stage.name: stage for stage in stages}
        self.workflow, self.slices = with_guards(workflow, slices, extra)
        self.slice_states = tuple(
            name for state in SliceState for name in (self.stages if state is SliceState.COMMITTED else [state.value])
        )
        self.run_machine = Lifecycle("run_state", RUN_STATES, self.workflow, ON_ENTERING_RUN, end_all)  # type: ignore[arg-type]
        self.slice_machine = Lifecycle("slice_state", self.slice_states, self.slices, ON_ENTERING_SLICE, end_all)  # type: ignore[arg-type]

    def guards(self) -> list[Guard]:
        return list(dict.fromkeys(guard for row in (*self.workflow, *self.slices) for guard in row.guards))

    @property
    def guard_commands(self) -> tuple[str, ...]:
        return tuple(sorted(guard.evidence for guard in self.added if isinstance(guard.evidence, str)))

    # What can happen next

    def due(self, state: State, jobs: int = 0) -> list[Due]:
        """For the run first, then for each slice in flight. `jobs` takes the place of the policy's."""
        step, found = Step(self, state, Role.CONTROLLER, Moment(), jobs=jobs), []
        for step.subject_id in ("", *state.run.in_flight):
            if due := self.next_for(step):
                found.append(due)
        return found

    def next_for(self, step: Step) -> Due | None:
        """For the step's subject. None while it waits for a person, for a report or for the run."""
        run, id = step.run, step.subject_id
        if len(step.activity.leases) >= self._seats(step):
            return None
        own = self._automatic_step(step)
        if id and run.state not in SLICES_MOVE and own is not Land:  # a landing that has begun is always settled
            return None
        if own:  # it waits for the turns under way, and no other joins them
            return None if step.activity.leases else Due(id, Role.CONTROLLER, own)
        role, report = self._turn(step)
        if role is None or role not in WORKER_ROLES:
            return None
        return None if shared_budget_spent(run) or own_budget_spent(run, step.activity) else Due(id, role, None, report)

    def _automatic_step(self, step: Step) -> type[Automatic] | None:
        if step.activity.is_stopped:
            return None
        return (self.slice_machine if step.subject_id else self.run_machine).automatic_step(step)

    @staticmethod
    def _seats(step: Step) -> int:
        if step.subject_id or step.run.state is not RunState.STOP_WAVE:
            return 1
        return min(step.jobs, max(1, step.run.policy.judges - len(step.wave.votes)))

    def _turn(self, step: Step) -> tuple[Role | None, type[Report] | None]:
        """Whose turn it is in the subject's state, once the controller has nothing to do there."""
        run = step.run
        if step.activity.is_stopped:
            return Role.PERSON, None
        if not step.subject_id:
            to_confirm = {RunState.DRAFT: run.brief, RunState.BOOTSTRAP: run.setup.proposal}.get(run.state)
            if to_confirm is not None or run.state is RunState.PARKED:
                return Role.PERSON, None
            if run.one_off and run.state is RunState.REGROUND:
                return Role.REGROUNDER, ContractReport
            return ROLE_OF_STATE.get(run.state), REPORT_OF_STATE.get(run.state)
        item = step.subject
        if stage := self.stages.get(item.stage):
            return stage.role, stage.report
        if item.state is SliceState.GATE:
            is_unattended = step.attempt.lane in run.policy.lanes.unattended
            return (Role.REGROUNDER, ClearanceReport) if is_unattended else (Role.PERSON, None)
        if item.state is SliceState.IN_PROGRESS:
            return Role.IMPLEMENTER, WorkReport
        return Role.CONTROLLER if item.state in IN_FLIGHT else None, None

    def note_who_is_awaited(self, step: Step, ids: Iterable[str]) -> None:
        """Bring `awaits` and `in_flight` up to date, for these slices and for the run."""
        for id in ids:
            item = step.slices[id]
            flies = item.state in IN_FLIGHT or bool(item.activity.hold)
            if flies != (id in step.run.in_flight):
                others = tuple(other for other in step.run.in_flight if other != id)
                step.update(in_flight=(*others, id) if flies else others)
            if flies or item.activity.awaits:
                with step.about(id):
                    is_own = not item.activity.leases and self._automatic_step(step)
                    step.update_activity(awaits=Role.CONTROLLER if is_own else self._turn(step)[0])
        if step.run.state in RUNNING or step.run.state is not step.before.run.state:
            with step.about(""):
                role = self._turn(step)[0]
                step.update_activity(awaits=role)  # first, because the budget's condition reads it
                all_wait = {item.activity.awaits for item in step.in_flight} == {Role.PERSON}
                if role is Role.CONTROLLER and all_wait and not self._automatic_step(step):
                    step.update_activity(awaits=Role.PERSON)

    # Deciding

    def decide(
        self,
        state: State,
        event: Event,
        now: float = 0.0,
        *,
        uptime: float = 0.0,
        jobs: int = 0,
        observer: Observer | None = None,
        mask: Callable[[str], str] = str,
    ) -> Step:
        """Return the step that the event makes, or raise `Refused`. `state` is never changed."""
        step = self.draft(state, event, Moment(now, uptime), jobs)
        kind, step.observer, step.mask = type(event), observer, mask
        on_slice = kind in self.slice_machine.kinds and (bool(event.slice) or kind not in self.run_machine.kinds)
        if (on_slice or event.slice) and event.slice not in state.slices:
            raise Refused([_unknown_slice(event.slice)])
        with step.about(event.slice if on_slice else ""):
            due = self.next_for(step) if isinstance(event, Automatic) else None
        if isinstance(event, Automatic) and not (due and due.event is kind):
            raise Refused([Reason("wrong-state", f"`{event.name}` is not due.", SEE_STATUS, Action.STATUS)])
        if on_slice:
            self.move_slice(step, event.name, event)
        elif not self.run_machine.fire(event.name, Trial(step, event)) and not step.reasons:
            cause = f"`{event.name}` is not possible now. The run is in `{state.run.state}`."
            step.reasons.append(Reason("wrong-state", cause, SEE_STATUS, Action.STATUS))
        if step.reasons:
            raise Refused(dict.fromkeys(step.reasons))
        if step.run.policy.stages != state.run.policy.stages:
            fit_to_stages(step)
        all_may_differ = step.run.policy is not state.run.policy or step.run.number != state.run.number
        self.note_who_is_awaited(step, [*step.changed, *(step.run.in_flight if all_may_differ else ())])
        return step

    def draft(self, state: State, event: Event, moment: Moment, jobs: int = 0) -> Step:
        step = Step(self, state, event.actor, moment, event.slice, jobs)
        step.event = event
        if isinstance(event, TurnEnd) and (not event.slice or event.slice in state.slices):
            step.lease = next((lease for lease in step.activity.leases if lease.key == event.key), None)
        return step

    def move_slice(self, step: Step, trigger: str, event: object) -> None:
        id = step.subject_id
        if trigger != "add" and id not in step.slices:
            step.reasons.append(_unknown_slice(id))
            return
        source, trial = step.slice_state, Trial(step, event)
        if trigger == "add" and source != SliceState.BACKLOG:  # its row leaves `backlog`, and would not be asked
            step.consult((rule for row in self.slices if row.trigger == "add" for rule in row.guards), event)
        elif self.slice_machine.fire(trigger, trial):
            if source != step.slice_state or isinstance(trial.row and trial.row.event, str):
                step.moves.append(Moved(id, trigger, source, step.slice_state))
        elif len(step.reasons) == trial.earlier_reasons:
            cause = f"`{trigger}` is not possible now for {id}, which is in `{source}`."
            way_out = f"Run `fsm plan show {id}`. `fsm park` returns a slice that is being implemented to `todo`."
            step.reasons.append(Reason("wrong-slice-state", cause, way_out, Action.PLAN))


def _unknown_slice(id: str) -> Reason:
    return Reason("unknown-slice", f"There is no slice {id!r}.", "Run `fsm plan list`.", Action.PLAN)
