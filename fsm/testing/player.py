"""Makes one move as the controller would: with the evidence that guards ask for, and what follows their refusals."""

import inspect
import os
import traceback
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from attrs import evolve

from fsm.errors import Reason, Refused
from fsm.extensions.observing import gathered
from fsm.protocol import events as on
from fsm.protocol.machines import Machines
from fsm.protocol.observations import Line
from fsm.protocol.records import Slice, State
from fsm.protocol.rows import Row
from fsm.protocol.step import GUARD_FAILED, Guard, Moment, Step
from fsm.testing.alphabet import Alphabet
from fsm.testing.invariants import remember, violations
from fsm.testing.scenario import Sample, Scenario
from fsm.testing.specimens import outcome
from fsm.testing.world import Course, Move, World, canonical

Property = Callable[[Step, Any], object]
AWAKE = 1.0  # an uptime that stands still, so that no lease runs out as the clock jumps
MADE_UP_RUNS = ({"exit_code": 0, "output": ""}, {"exit_code": 1, "output": "Failed."})


class Problem(NamedTuple):
    text: str
    cause: str = ""


class Result(NamedTuple):
    """What came of a move. The search does not go on past a problem."""

    world: World
    step: Step | None
    problems: tuple[Problem, ...] = ()
    refusal: tuple[Reason, ...] = ()  # by added guards. The step is then what follows from it, if anything does
    overruled: tuple[Reason, ...] = ()  # refusals of work that was made up


def place_of(function: Callable[..., object]) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return _place(code.co_filename, code.co_firstlineno) if code else repr(function)


def _place(path: str, line: int | None) -> str:
    return f"{path.removeprefix(os.getcwd() + os.sep)}:{line}"


def named(guards: Iterable[Guard]) -> str:
    return ", ".join(f"`{guard.code}` ({place_of(guard.check)})" for guard in guards)


class Player:
    def __init__(self, machines: Machines, scenario: Scenario, properties: Sequence[Property] = ()) -> None:
        self.machines, self.scenario, self.properties = machines, scenario, properties
        self.alphabet = Alphabet(machines, scenario)
        self.added = [guard for guard in machines.guards() if guard in machines.added]
        self._codes = {guard.code for guard in self.added}
        self._times = [time.timestamp() for time in scenario.examples.times]
        commands = (guard.code for guard in self.added if isinstance(guard.evidence, str) and not scenario.samples)
        self._choices = {**dict.fromkeys(commands, MADE_UP_RUNS), **scenario.examples.evidence}
        self._gathered: dict[object, Any] = {}
        self._steady: set[object] = set()  # kinds of move on which no circumstance had any bearing
        self._without: dict[frozenset[str], Machines] = {}

    def key(self, world: World) -> Hashable:
        """`canonical`, and what added guards are most likely to read beside it."""
        if not (self.added or self.scenario.samples):
            return canonical(world)
        state = world.state
        return canonical(world), self._said(state.run), tuple(map(self._slice_key, state.slices.values()))

    def _said(self, holder: Any) -> Hashable:
        said = (*holder.activity.hold, *holder.activity.refusal)
        return tuple(frozenset(one.code for one in some) & self._codes for some in (said, holder.waivers))

    def _slice_key(self, item: Slice) -> Hashable:
        latest = tuple(self.scenario.work_in(attempt.proof.tree) for attempt in item.attempts[-1:])
        return item.id, self._said(item), self.scenario.work_of(item), latest, len(item.attempts) > 1

    # The circumstances of a move

    def asked(self, step: Step | None) -> list[Guard]:
        rows: list[Any] = step.rows if step and self.added else []
        return [guard for row in rows for guard in row.guards if guard in self.machines.added]

    def variants(self, move: Move) -> Iterator[Move]:
        """The move at each time, and with each value of the evidence that is given for any step."""
        choices = self._choices
        for time, when in enumerate(self.scenario.examples.times):
            for picks in product(*(range(len(values)) for values in choices.values())):
                given = {code: values[pick] for (code, values), pick in zip(choices.items(), picks, strict=True)}
                notes = [f"on {when:%a %Y-%m-%d %H:%M}"] if time else []
                notes += [f"`{code}` sees {given[code]!r}" for code, pick in zip(given, picks, strict=True) if pick]
                if notes:
                    yield move._replace(label=f"{move.label} ({', '.join(notes)})", time=time, given=given)

    def results(self, world: World, move: Move) -> Iterator[tuple[Move, Result]]:
        """Nothing if fsm's own guards refuse the move. Else one for each answer that added guards can give to it."""
        first = self.play(world, move)
        if first is None:
            return
        yield move, first
        if not (first.refusal or first.overruled or self.asked(first.step) or (self.properties and first.step)):
            return
        seen, slices = {_answer(first)}, world.state.slices.values()
        kind = move.label, _answer(first), world.history.mission, *((it.task.lane, len(it.attempts)) for it in slices)
        for variant in () if kind in self._steady else self.variants(move):
            result = self.play(world, variant, first)
            if result and _answer(result) not in seen:
                seen.add(_answer(result))
                yield variant, result
        if len(seen) == 1:
            self._steady.add(kind)

    # Making it

    def play(self, world: World, move: Move, usual: Result | None = None) -> Result | None:
        """None if fsm's own guards refuse it. `usual` is what came of it in the usual circumstances."""
        if move.event is None:
            return self._after(world, move, None)
        if usual and usual.step and not (usual.refusal or usual.overruled or self.asked(usual.step)):
            usual.step.now = self._times[move.time]  # only a property can tell the difference
            return usual._replace(problems=(*usual.problems, *self._broken_properties(usual.step, move.event)))
        try:
            return self._decide(self.machines, world, move)
        except Exception as error:
            crash = Problem(f"`{move.event.name}` crashes with {type(error).__name__}", _described(error))
            return Result(world, None, (crash,))

    def _decide(self, machines: Machines, world: World, move: Move) -> Result | None:
        assert move.event
        try:
            now, observer = self._times[move.time], _Observer(self, move)
            step = machines.decide(world.state, move.event, now, uptime=AWAKE, observer=observer)
        except Refused as refusal:
            is_cheat = move.course in (Course.FALSE, Course.FORBIDDEN)
            if is_cheat or not set(refusal.codes) <= {*self._codes, GUARD_FAILED}:
                return None
            return self._refused(machines, world, move, refusal.reasons)
        return self._after(world, move, step)

    def _after(self, world: World, move: Move, step: Step | None) -> Result:
        state = world.state
        if step:
            found = [*map(Problem, violations(world.history, move, step, self.scenario.bounds))]
            found += [*self._undeserved(move, step), *self._broken_properties(step, move.event)]
            if found:
                return Result(world, step, tuple(found))
            if not move.is_rehearsal:
                state = State(step.run, {**state.slices, **step.changed})
        recorded = None if move.is_rehearsal else step
        return Result(World(state, remember(world, move, recorded), move.head or world.head), step)

    def _refused(self, machines: Machines, world: World, move: Move, reasons: tuple[Reason, ...]) -> Result | None:
        if failed := next((reason for reason in reasons if reason.code == GUARD_FAILED), None):
            return Result(world, None, (Problem("A guard raises, or gives neither a pass nor a reason", failed.cause),))
        if unfair := tuple(reason for reason in reasons if self._is_about_made_up_work(world, move, reason)):
            result = self._decide(self._lacking(machines, unfair), world, move)
            return result and result._replace(overruled=(*unfair, *result.overruled))
        event = _sequel(move, reasons)
        followed = event and self.play(world, Move(move.label, event, time=move.time, given=move.given))
        return (followed or Result(world, None))._replace(refusal=reasons)

    def _is_about_made_up_work(self, world: World, move: Move, reason: Reason) -> bool:
        """It says nothing of a rule that it refuses work which knows nothing of it."""
        assert move.event
        item = world.state.slices.get(move.event.slice)
        if item is None or self.scenario.work_for(item.id):
            return False
        if self.scenario.samples:
            return True
        guard = next(guard for guard in self.added if guard.code == reason.code)
        if guard.evidence:
            return not move.given
        return _reads_the_work(self.machines, guard, world.state, move.event, self._times[move.time])

    def _lacking(self, machines: Machines, reasons: Iterable[Reason]) -> Machines:
        codes = frozenset(self._codes - {guard.code for guard in machines.guards()} | {one.code for one in reasons})

        def stripped(rows: Iterable[Row]) -> list[Row]:
            return [evolve(row, guards=tuple(one for one in row.guards if one.code not in codes)) for row in rows]

        if codes not in self._without:
            whole, stages = self.machines, tuple(self.machines.stages.values())
            fewer = Machines(stages=stages, workflow=stripped(whole.workflow), slices=stripped(whole.slices))
            fewer.added = whole.added
            self._without[codes] = fewer
        return self._without[codes]

    # The user's own properties

    def is_waived(self, state: State, id: str) -> bool:
        return any(waiver.code in self._codes for waiver in (*state.run.waivers, *state.slices[id].waivers))

    def _undeserved(self, move: Move, step: Step) -> Iterator[Problem]:
        what = move.is_rehearsal and self.scenario.must_not_land(step.before.slices[move.subject])
        if what and not self.is_waived(step.before, move.subject):
            stages = (f"the stage `{stage.name}`" for stage in self.alphabet.own_stages)
            rules = ", ".join(filter(None, (named(self.added), *stages)))
            yield Problem(f"{what} lands", rules and f"It gets past {rules}.")

    def _broken_properties(self, step: Step, event: object) -> Iterator[Problem]:
        for holds in self.properties:
            try:
                answer = holds(step, event)
                if answer is None or answer is True:
                    continue
                cause = f"It returns {answer!r} ({place_of(holds)})."
            except Exception as error:
                cause = _described(error)
            yield Problem(f"The property `{getattr(holds, '__name__', holds)}` does not hold", cause)

    # What a guard may ask to see

    def evidence(self, guard: Guard, step: Step, event: object, move: Move, work: Sample | None) -> Any:
        if work and guard.code in work.evidence:
            return work.evidence[guard.code]
        if values := self._choices.get(guard.code):
            return (move.given or {}).get(guard.code, values[0])
        item, run = step.before.slices.get(step.subject_id), self.scenario.run
        key = guard, type(event), step.subject_id, work, len(item.attempts) if item else 0
        if guard.evidence and key not in self._gathered:  # it may be slow
            self._gathered[key] = gathered(
                guard.evidence, step, event, lambda it: run(it, work) if run else outcome(it)
            )
        return self._gathered.get(key)


class _Observer(NamedTuple):
    player: Player
    move: Move

    def _work(self, step: Step) -> Sample | None:
        scenario, item = self.player.scenario, step.before.slices.get(step.subject_id)
        if isinstance(self.move.event, on.HandIn):
            return scenario.work_in(self.move.event.tree)
        return scenario.work_of(item) if item else None

    def added_lines(self, step: Step, event: object) -> Mapping[str, tuple[Line, ...]]:
        if work := self._work(step):
            return work.added_lines
        if isinstance(event, on.Prove):
            return {change.path: (Line(1, "pass"),) for change in event.evidence.diff.changes}
        attempts = step.subject.attempts[-1:] if step.subject_id and not self.player.scenario.samples else ()
        return {path: (Line(1, "pass"),) for attempt in attempts for path in attempt.proof.paths}

    def evidence(self, guard: Guard, step: Step, event: object) -> Any:
        return self.player.evidence(guard, step, event, self.move, self._work(step))


def _answer(result: Result) -> object:
    codes = (tuple(reason.code for reason in reasons) for reasons in (result.refusal, result.overruled))
    return *codes, frozenset(problem.text for problem in result.problems)


def _described(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    said = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__} at {_place(frame.filename, frame.lineno)}{': ' * bool(said)}{said}"


def _sequel(move: Move, reasons: tuple[Reason, ...]) -> on.Event | None:
    """What the controller records once guards have refused the event."""
    event = move.event
    if isinstance(event, on.Automatic | on.TakeTurn):
        return on.Refuse(step=type(event), slice=move.subject, reasons=reasons)
    if isinstance(event, on.TurnEnd) and hasattr(event, "report"):
        return on.Fail(actor=event.actor, slice=event.slice, key=event.key, reasons=reasons)
    return None


def _reads_the_work(machines: Machines, guard: Guard, state: State, event: on.Event, now: float) -> bool:
    """Whether the guard cannot answer once all that was seen of the work is taken away."""
    nothing: Any = None
    item = state.slices[event.slice]
    item = evolve(item, attempts=tuple(evolve(attempt, proof=nothing) for attempt in item.attempts))
    event = evolve(event, evidence=nothing, report=nothing) if isinstance(event, on.Prove) else event
    try:
        guard.check(machines.draft(State(state.run, {**state.slices, item.id: item}), event, Moment(now)), event)
    except Exception:
        return True
    return False
