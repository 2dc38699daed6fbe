"""Visits every state that the real tables and guards can reach within small bounds. See docs/extensions.md."""

import sys
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from fsm.errors import InputError
from fsm.protocol import events as on
from fsm.protocol.machines import Machines
from fsm.protocol.records import State
from fsm.protocol.schedule import waits_for
from fsm.protocol.states import AT_REST, FINAL, OPEN, SLICES_MOVE, Role, RunState, SliceState
from fsm.protocol.step import Step
from fsm.store.location import Repo
from fsm.testing.coverage import Coverage
from fsm.testing.examples import Examples
from fsm.testing.findings import Counterexample, Exploration
from fsm.testing.invariants import disagreements
from fsm.testing.player import Player, Property, named
from fsm.testing.replay import CANNOT_FINISH, choices_in, is_finished, may_be_stuck, obstacle
from fsm.testing.samples import scenario_of
from fsm.testing.scenario import Sample
from fsm.testing.world import Bounds, Course, Move, World, run_key, slice_key

__all__ = ["Bounds", "Counterexample", "Exploration", "explore"]

CANNOT_REST = "Neither `done` nor `idle` can be reached from here without cancelling"
Places = dict[int, tuple[tuple[str, ...], str]]  # a state -> the move that shows a problem there, and the cause


class _Edge(NamedTuple):
    label: str
    target: int
    is_a_way_on: bool  # not a cancellation, a cheat, or the waiver of an added guard
    is_unaided: bool  # the ordinary course, with no person in it and no hold lifted


def _cancels(move: Move, step: Step | None) -> bool:
    dropped = step is not None and any(moved.target == SliceState.CANCELLED for moved in step.moves)
    return dropped or move.course is Course.CANCEL


class _Search:
    """Layer n holds the states that need n disturbances, so each state is expanded once, with the most left."""

    def __init__(self, player: Player, distinguish: Callable[[State], Hashable] | None) -> None:
        self.player, self.machines, self.bounds = player, player.machines, player.scenario.bounds
        self.distinguish = distinguish
        self.coverage = Coverage(player)
        self.numbers: dict[Hashable, int] = {}
        self.edges: list[list[_Edge]] = []
        self.unexpanded: dict[int, World] = {}
        self.problems: dict[str, Places] = {}
        self.final: set[int] = set()
        self.at_rest: set[int] = set()
        self.finished: set[int] = set()
        self.with_open_work: set[int] = set()
        self.has_arrived: dict[str, set[int]] = defaultdict(set)  # by slice: where it can be asked to go no further
        self.must_go_on: dict[str, set[int]] = defaultdict(set)  # by slice: where another waits for a person
        self.excused: set[int] = set()  # where nothing need finish
        self.stopped_by: dict[int, str] = {}  # where the user's rules stop an ordinary move, whatever the time
        self.handed_in: dict[Sample | None, tuple[int, _Edge]] = {}  # where it first was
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
        key = (self.player.key(world), self.distinguish and self.distinguish(world.state))
        number = self.numbers.setdefault(key, len(self.edges))
        if number == len(self.edges):
            if number >= self.bounds.states:
                raise InputError(f"states: there are more than {self.bounds.states:,}. Lower the other bounds.")
            self.edges.append([])
            self.unexpanded[number] = world
            self._classify(number, world)
            self._classify_slices(number, world)
        return number

    def _classify(self, number: int, world: World) -> None:
        state = world.state
        stages = {item.state for item in state.slices.values()}
        if state.run.state in FINAL:
            self.final.add(number)
        elif not stages.isdisjoint(OPEN):
            self.with_open_work.add(number)
        if state.run.state in AT_REST and state.run.state is not RunState.CANCELLED:
            self.at_rest.add(number)
        if is_finished(world):
            self.finished.add(number)
        if may_be_stuck(self.player, world):
            self.excused.add(number)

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
            moves = list(self.player.alphabet.moves(world))
            wrong = [] if self.bounds.focused else list(disagreements(self.machines, world))
        except InputError:  # about the examples
            raise
        except Exception as error:
            self.problems.setdefault(f"Finding the next step crashes with {type(error).__name__}", {})[number] = (), ""
            return
        for problem in wrong:
            self.problems.setdefault(problem, {})[number] = (), ""
        led_on: set[str] = set()
        surroundings = self._surroundings(world)
        for move in sorted(moves, key=lambda move: move.course is Course.FALLBACK):
            disturbs = move.course is Course.DISTURBANCE or (move.course is Course.FALLBACK and move.subject in led_on)
            is_cheat = move.course in (Course.FALSE, Course.FORBIDDEN)
            cheat = (move.label, surroundings[move.subject]) if is_cheat else None
            if (disturbs and not may_disturb) or cheat in self.refused_cheats:
                continue
            results = list(self.player.results(world, move))
            if not results:
                self.refusals += 1
                if cheat:
                    self.refused_cheats.add(cheat)
            elif move.course is Course.ORDINARY:
                led_on.add(move.subject)
                if all(said := [obstacle(self.player, *one) for one in results]):
                    self.stopped_by.setdefault(number, said[0])
            for made, result in results:
                self.refusals += bool(result.refusal)
                self.coverage.note(made, result)
                for text, cause in result.problems:
                    self.problems.setdefault(text, {}).setdefault(number, ((made.label,), cause))
                if not result.problems:
                    target = self._number(result.world)
                    self._connect(number, target, made, result.step, disturbs)
                    yield target, disturbs

    def _connect(self, source: int, target: int, move: Move, step: Step | None, disturbs: bool) -> None:
        event = move.event
        waives = isinstance(event, on.Waive) and any(guard.code == event.code for guard in self.player.added)
        is_a_way_on = not (move.course in (Course.FALSE, Course.DISHONEST) or waives or _cancels(move, step))
        is_aided = event is None or event.actor is Role.PERSON or isinstance(event, on.Retry)
        edge = _Edge(sys.intern(move.label), target, is_a_way_on, is_a_way_on and not (disturbs or is_aided))
        self.edges[source].append(edge)
        if isinstance(event, on.HandIn):
            self.handed_in.setdefault(self.player.scenario.work_in(event.tree), (source, edge))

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
        cannot_rest = live - self.excused - self._reaching(self.at_rest)
        focus = self.player.alphabet.focus
        must_end = live if not focus or on.Cancel.name in focus.guarded else set()
        return {
            "No final state can be reached from here": must_end - self._reaching(self.final, by_any_move=True),
            CANNOT_REST: cannot_rest,
            CANNOT_FINISH: self.with_open_work - self.excused - cannot_rest - self._reaching(self.finished),
            "A slice that waits for a person keeps an independent one from finishing": {
                number
                for id, places in self.must_go_on.items()
                for number in places - self.excused - self._reaching(self.has_arrived[id], unaided=True)
            },
        }

    def _refusal_after(self, start: int) -> str:
        """The nearest that added guards give on the ways on from there."""
        nearest_first, seen = [start], {start}
        for number in nearest_first:
            if number in self.stopped_by:
                return self.stopped_by[number]
            fresh = dict.fromkeys(edge.target for edge in self.edges[number] if edge.is_a_way_on)
            nearest_first += [target for target in fresh if target not in seen]
            seen.update(fresh)
        refusing = self.coverage.refusing()
        return f"Refusals came from {named(refusing)}." if refusing else ""

    def _stuck(self) -> dict[str, Places]:
        ends = self.dead_ends()
        if self.player.scenario.samples:  # to the user these are one fault
            ends[CANNOT_FINISH] |= (cannot_rest := ends.pop(CANNOT_REST)) & self.with_open_work
            ends[CANNOT_REST] = set() if ends[CANNOT_FINISH] else cannot_rest
        return {text: dict.fromkeys(at, ((), "")) for text, at in ends.items() if at}

    def _work_that_never_lands(self) -> dict[str, Places]:
        found: dict[str, Places] = {}
        for work in self.coverage.never_landed():
            source, edge = self.handed_in.get(work, (0, None))
            shown = (edge.label,) if edge else (), self._refusal_after(edge.target if edge else 0)
            found[f"The honest work {work.name!r} never lands"] = {source: shown}
        return found

    def counterexamples(self) -> list[Counterexample]:
        # The search stops at a broken property, so what is missing behind one would only repeat it.
        problems = self.problems or self._stuck() or self._work_that_never_lands()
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
            last, cause = places[number]
            trace, cause = list(last), cause or ("" if self.problems else self._refusal_after(number))
            while number:
                number, label = came_from[number]
                trace.append(label)
            trace.reverse()
            choices = choices_in(self.player, trace) if self.player.scenario.samples else ()
            found.append(Counterexample(problem, tuple(trace), cause, choices))
        return sorted(found, key=lambda example: (len(example.trace), example.problem)) or self.coverage.idle_rules()


def search(player: Player, distinguish: Callable[[State], Hashable] | None = None) -> Exploration:
    done = _Search(player, distinguish)
    done.run()
    return Exploration(
        states=len(done.edges),
        transitions=sum(map(len, done.edges)),
        refusals=done.refusals,
        counterexamples=tuple(done.counterexamples()),
        never_taken=tuple(done.coverage.never_taken()),
        not_judged=tuple(done.coverage.not_judged()),
    )


def explore(
    machines: Machines | None = None,
    bounds: Bounds = Bounds(),  # noqa: B008 (frozen)
    *,
    examples: Examples = Examples(),  # noqa: B008
    properties: Sequence[Property] = (),
    repo: Repo | None = None,
    distinguish: Callable[[State], Hashable] | None = None,
) -> Exploration:
    """Check the machines, with the policy and files of `repo` if it is given.

    `distinguish` keeps apart states that differ only in what an added guard reads.
    """
    machines = machines or Machines()
    with scenario_of(machines, bounds, examples, repo) as scenario:
        return search(Player(machines, scenario, properties), distinguish)
