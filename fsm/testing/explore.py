"""Visits every state that the real tables and guards can reach within small bounds. See docs/exploring.md."""

import sys
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from attrs import frozen

from fsm.errors import InputError, Refused
from fsm.protocol import events as on
from fsm.protocol.machines import Machines
from fsm.protocol.records import State
from fsm.protocol.schedule import waits_for
from fsm.protocol.states import AT_REST, FINAL, OPEN, SLICES_MOVE, Role, RunState, SliceState
from fsm.protocol.step import Step
from fsm.testing.alphabet import Alphabet
from fsm.testing.invariants import disagreements, remember, violations
from fsm.testing.world import Bounds, Course, Move, World, canonical, run_key, slice_key

__all__ = ["Bounds", "Counterexample", "Exploration", "explore"]


@frozen
class Counterexample:
    problem: str
    trace: tuple[str, ...]

    def __str__(self) -> str:
        steps = (f"{number:4}. {label}" for number, label in enumerate(self.trace, 1))
        return "\n".join((f"{self.problem}:", *steps)) if self.trace else f"{self.problem}: the very first state"


@frozen
class Exploration:
    states: int
    transitions: int
    refusals: int
    counterexamples: tuple[Counterexample, ...]  # one for each problem, shortest first
    never_taken: tuple[str, ...]  # rows of either table

    def __str__(self) -> str:
        counts = (
            f"{self.states:,} states, {self.transitions:,} transitions, {self.refusals:,} refusals, "
            f"{len(self.counterexamples)} counterexamples"
        )
        untaken = [f"Never taken: {', '.join(self.never_taken)}"] if self.never_taken else []
        return "\n\n".join((counts, *untaken, *map(str, self.counterexamples)))


class Result(NamedTuple):
    """What came of a move that was not refused. The search does not go on past a problem."""

    world: World
    step: Step | None
    problems: tuple[str, ...] = ()


def play(machines: Machines, bounds: Bounds, world: World, move: Move) -> Result | None:
    """Make one move, or return None if the machines refuse it."""
    state, step = world.state, None
    if move.event is not None:
        try:
            step = machines.decide(state, move.event)
        except Refused:
            return None
        except Exception as error:
            return Result(world, None, (f"`{move.event.name}` crashes with {type(error).__name__}",))
        if found := tuple(violations(world.history, move, step, bounds)):
            return Result(world, step, found)
        if move.is_rehearsal:
            step = None
        else:
            state = State(step.run, {**state.slices, **step.changed})
    return Result(World(state, remember(world, move, step), move.head or world.head), step)


class _Edge(NamedTuple):
    label: str
    target: int
    is_a_way_on: bool  # neither a cancellation nor a cheat
    is_unaided: bool  # the ordinary course, with no person in it and no hold lifted


def _cancels(move: Move, step: Step | None) -> bool:
    dropped = step is not None and any(moved.target == SliceState.CANCELLED for moved in step.moves)
    return dropped or move.course is Course.CANCEL


class _Search:
    """Layer n holds the states that need n disturbances, so each state is expanded once, with the most left."""

    def __init__(self, machines: Machines, bounds: Bounds, distinguish: Callable[[State], Hashable] | None) -> None:
        self.machines, self.bounds, self.distinguish = machines, bounds, distinguish
        self.alphabet = Alphabet(machines, bounds)
        self.numbers: dict[Hashable, int] = {}
        self.edges: list[list[_Edge]] = []
        self.unexpanded: dict[int, World] = {}
        self.problems: dict[str, dict[int, tuple[str, ...]]] = {}  # -> state -> the move that shows it
        self.final: set[int] = set()
        self.at_rest: set[int] = set()
        self.finished: set[int] = set()
        self.with_open_work: set[int] = set()
        self.has_arrived: dict[str, set[int]] = defaultdict(set)  # by slice: where it can be asked to go no further
        self.must_go_on: dict[str, set[int]] = defaultdict(set)  # by slice: where another waits for a person
        self.taken: set[int] = set()
        self.refused_cheats: set[Hashable] = set()
        self.refusals = 0

    def run(self) -> None:
        layer = deque([self._number(World())])
        for left in reversed(range(self.bounds.disturbances + 1)):
            later: deque[int] = deque()
            while layer:
                number = layer.popleft()
                if world := self.unexpanded.pop(number, None):
                    for target, disturbs in self._expand(number, world, may_disturb=left > 0):
                        if target in self.unexpanded:
                            (later if disturbs else layer).append(target)
            layer = later

    def _number(self, world: World) -> int:
        key = (canonical(world), self.distinguish and self.distinguish(world.state))
        number = self.numbers.setdefault(key, len(self.edges))
        if number == len(self.edges):
            if number >= self.bounds.states:
                raise InputError(f"states: there are more than {self.bounds.states:,}. Lower the other bounds.")
            self.edges.append([])
            self.unexpanded[number] = world
            self._classify(number, world.state)
            self._classify_slices(number, world)
        return number

    def _classify(self, number: int, state: State) -> None:
        stages = {item.state for item in state.slices.values()}
        if state.run.state in FINAL:
            self.final.add(number)
        elif not stages.isdisjoint(OPEN):
            self.with_open_work.add(number)
        if state.run.state in AT_REST and state.run.state is not RunState.CANCELLED:
            self.at_rest.add(number)
            if stages.isdisjoint((*OPEN, SliceState.SCOPE)):
                self.finished.add(number)

    def _classify_slices(self, number: int, world: World) -> None:
        slices = world.state.slices
        run_goes_on = world.state.run.state in SLICES_MOVE and not world.history.run_is_stopped
        waiting = [id for id, item in slices.items() if item.activity.awaits is Role.PERSON]
        for id, item in slices.items():
            if not run_goes_on or item.state not in OPEN or id in waiting or waits_for(item, slices):
                self.has_arrived[id].add(number)
            elif waiting:
                self.must_go_on[id].add(number)

    def _surroundings(self, world: World) -> dict[str, Hashable]:
        """By subject: all that a cheat's refusal is taken to depend on."""
        run = run_key(world.state.run), self.distinguish and self.distinguish(world.state)
        return {"": run} | {id: (run, slice_key(item, world)) for id, item in world.state.slices.items()}

    def _expand(self, number: int, world: World, may_disturb: bool) -> Iterator[tuple[int, bool]]:
        try:
            moves = list(self.alphabet.moves(world))
            wrong = list(disagreements(self.machines, world))
        except Exception as error:
            self.problems.setdefault(f"Finding the next step crashes with {type(error).__name__}", {})[number] = ()
            return
        for problem in wrong:
            self.problems.setdefault(problem, {})[number] = ()
        led_on: set[str] = set()
        surroundings = self._surroundings(world)
        for move in sorted(moves, key=lambda move: move.course is Course.FALLBACK):
            disturbs = move.course is Course.DISTURBANCE or (move.course is Course.FALLBACK and move.subject in led_on)
            is_cheat = move.course in (Course.FALSE, Course.FORBIDDEN)
            cheat = (move.label, surroundings[move.subject]) if is_cheat else None
            if (disturbs and not may_disturb) or cheat in self.refused_cheats:
                continue
            result = play(self.machines, self.bounds, world, move)
            if result is None:
                self.refusals += 1
                if cheat:
                    self.refused_cheats.add(cheat)
                continue
            if move.course is Course.ORDINARY:
                led_on.add(move.subject)
            self.taken.update(map(id, result.step.rows if result.step else ()))
            for problem in result.problems:
                self.problems.setdefault(problem, {}).setdefault(number, (move.label,))
            if not result.problems:
                target = self._number(result.world)
                is_a_way_on = move.course is not Course.FALSE and not _cancels(move, result.step)
                is_aided = move.event is None or move.event.actor is Role.PERSON or isinstance(move.event, on.Retry)
                is_unaided = is_a_way_on and not (disturbs or is_aided)
                self.edges[number].append(_Edge(sys.intern(move.label), target, is_a_way_on, is_unaided))
                yield target, disturbs

    def _reaching(self, goals: Iterable[int], *, by_any_move: bool = False, unaided: bool = False) -> set[int]:
        sources: list[list[int]] = [[] for _ in self.edges]
        for source, edges in enumerate(self.edges):
            for edge in edges:
                if by_any_move or ((edge.is_unaided if unaided else edge.is_a_way_on) and source not in self.final):
                    sources[edge.target].append(source)
        reached = set(goals)
        pending = list(reached)
        while pending:
            fresh = set(sources[pending.pop()]) - reached
            reached |= fresh
            pending += fresh
        return reached

    def dead_ends(self) -> dict[str, set[int]]:
        live = set(range(len(self.edges))) - self.final
        cannot_rest = live - self._reaching(self.at_rest)
        return {
            "No final state can be reached from here": live - self._reaching(self.final, by_any_move=True),
            "Neither `done` nor `idle` can be reached from here without cancelling": cannot_rest,
            "The open slices cannot be finished from here": (
                self.with_open_work - cannot_rest - self._reaching(self.finished)
            ),
            "A slice that waits for a person keeps an independent one from finishing": {
                number
                for id, places in self.must_go_on.items()
                for number in places - self._reaching(self.has_arrived[id], unaided=True)
            },
        }

    def counterexamples(self) -> list[Counterexample]:
        # The search stops at a broken property, so the dead ends behind one would only repeat it.
        problems = self.problems or {text: dict.fromkeys(at, ()) for text, at in self.dead_ends().items() if at}
        came_from: dict[int, tuple[int, str]] = {0: (0, "")}
        nearest_first = [0]
        for source in nearest_first:
            for edge in self.edges[source]:
                if edge.target not in came_from:
                    came_from[edge.target] = source, edge.label
                    nearest_first.append(edge.target)
        found = []
        for problem, places in problems.items():
            number = next(number for number in nearest_first if number in places)
            trace = list(places[number])
            while number:
                number, label = came_from[number]
                trace.append(label)
            found.append(Counterexample(problem, tuple(reversed(trace))))
        return sorted(found, key=lambda example: (len(example.trace), example.problem))

    def never_taken(self) -> list[str]:
        untaken = (
            f"{row.trigger} -> {row.target}" if row.target else row.trigger
            for row in (*self.machines.workflow, *self.machines.slices)
            if id(row) not in self.taken
        )
        return list(dict.fromkeys(untaken))


def explore(
    machines: Machines | None = None,
    bounds: Bounds = Bounds(),  # noqa: B008 (frozen)
    *,
    distinguish: Callable[[State], Hashable] | None = None,
) -> Exploration:
    """Check the machines. `distinguish` keeps apart states that differ only in what an added guard reads."""
    search = _Search(machines or Machines(), bounds, distinguish)
    search.run()
    return Exploration(
        states=len(search.edges),
        transitions=sum(map(len, search.edges)),
        refusals=search.refusals,
        counterexamples=tuple(search.counterexamples()),
        never_taken=tuple(search.never_taken()),
    )
