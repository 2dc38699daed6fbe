"""A trace as the few choices in it. Between them, and after them, a run takes its ordinary course."""

from collections.abc import Hashable, Iterator, Sequence

from fsm.errors import InputError
from fsm.protocol import events as on
from fsm.protocol.states import AT_REST, OPEN, RunState, SliceState
from fsm.testing.findings import Counterexample
from fsm.testing.player import Player, Problem, Result, named
from fsm.testing.world import Course, Move, World

LONGEST_WAIT = 200  # moves between two choices
CANNOT_FINISH = "The open slices cannot be finished from here"


def is_finished(world: World) -> bool:
    run, slices = world.state.run, world.state.slices.values()
    is_left = any(item.state in (*OPEN, SliceState.SCOPE) for item in slices)
    return run.state in AT_REST and run.state is not RunState.CANCELLED and not is_left


def may_be_stuck(player: Player, world: World) -> bool:
    """What must not land may stay where it was stopped, until a person cancels it."""
    return any(
        item.state in (*OPEN, SliceState.SCOPE) and player.scenario.must_not_land(item)
        for item in world.state.slices.values()
    )


def obstacle(player: Player, move: Move, result: Result) -> str:
    """How the user's own rules stand in the way of the move, if they do."""
    event = move.event
    if isinstance(event, on.RunStage) and player.scenario.samples and not (event.outcome.clean or result.refusal):
        return f"The stage `{result.world.state.slices[event.slice].stage}` rejects it: {event.outcome.failure()}"
    said = ((named(one for one in player.added if one.code == it.code), it.cause) for it in result.refusal)
    return "\n".join(f'{guard} refuses "{move.label}": {cause}' for guard, cause in said)


def _find(player: Player, moves: Sequence[Move], label: str) -> Move | None:
    alike = (move for move in moves if label.startswith(move.label))
    return next((one for move in alike for one in (move, *player.variants(move)) if one.label == label), None)


def _ordinary(player: Player, world: World, moves: Sequence[Move]) -> Iterator[tuple[Move, Result]]:
    """The first is the ordinary course: in the circumstances that let it through, if there are any."""
    for move in moves:
        if move.course is Course.ORDINARY:
            yield from sorted(player.results(world, move), key=lambda pair: bool(pair[1].refusal))


def choices_in(player: Player, trace: Sequence[str]) -> tuple[str, ...]:
    world = World()
    places: list[tuple[str, list[Move], bool]] = []
    for label in trace:
        moves = list(player.alphabet.moves(world))
        move = _find(player, moves, label)
        result = move and player.play(world, move)
        assert move and result, "the search made this move"
        usual = next((one.label for one, _ in _ordinary(player, world, moves)), "")
        names_work = isinstance(move.event, on.HandIn) and bool(player.scenario.samples)
        places.append((label, moves, label != usual or names_work or not places))
        world = result.world
    kept: list[str] = []
    for label, moves, is_a_choice in reversed(places):
        if is_a_choice or (kept and _find(player, moves, kept[0])):  # else the next choice would be made too early
            kept.insert(0, label)
    return tuple(kept)


def replay(player: Player, choices: Sequence[str]) -> Counterexample | None:
    """Make each choice as soon as it is on offer, then finish with honest work."""
    world, made, waited, tree, was_stopped = World(), 0, 0, "", False
    while made < len(choices):
        moves = list(player.alphabet.moves(world))
        move = _find(player, moves, choices[made])
        result = move and player.play(world, move)
        made, waited = (made + 1, 0) if result else (made, waited + 1)
        if not result:
            move, result = next(_ordinary(player, world, moves), (None, None))
        if not (move and result) or waited > LONGEST_WAIT or (waited and is_finished(result.world)):
            if not _rules_keep_it_away(player, choices[made], was_stopped):
                raise InputError(f"replay: {choices[made]!r} is never on offer. Has a task or a work been renamed?")
            tree = ""
            break
        if result.problems:
            return _counterexample(result.problems[0], choices[:made])
        was_stopped = was_stopped or bool(obstacle(player, move, result))
        world, tree = result.world, move.event.tree if isinstance(move.event, on.HandIn) else ""
    work = player.scenario.work_in(tree)
    problem = _finish(player, world, tree if work and work.is_honest else "")
    return problem and _counterexample(problem, choices[:made])


def _rules_keep_it_away(player: Player, label: str, was_stopped: bool) -> bool:
    """A fixed rule may well stop a run before a choice comes up, or leave nothing to waive."""
    _, hands_in, name = label.partition(" hands in ")
    is_known = not hands_in or any(name.startswith(repr(work.name)) for work in player.scenario.samples.values())
    return is_known and (was_stopped or "person waives" in label)


def _counterexample(problem: Problem, choices: Sequence[str]) -> Counterexample:
    return Counterexample(problem.text, tuple(choices), problem.cause, tuple(choices))


def _finish(player: Player, start: World, only_tree: str) -> Problem | None:
    """Depth first, so the ordinary course comes first. With `only_tree`, no other work is handed in."""
    seen: set[Hashable] = set()
    pending: list[tuple[Move | None, Result]] = [(None, Result(start, None))]
    cause = ""
    while pending:
        _, result = pending.pop()
        if result.problems:
            return result.problems[0]
        if is_finished(world := result.world):
            return None
        if (key := player.key(world)) not in seen:
            seen.add(key)
            moves = [
                move
                for move in player.alphabet.moves(world)
                if not (only_tree and isinstance(move.event, on.HandIn) and move.event.tree != only_tree)
            ]
            onward = list(_ordinary(player, world, moves))
            cause = cause or (obstacle(player, *onward[0]) if onward else "")
            pending += reversed(onward)
    return None if may_be_stuck(player, start) else Problem(CANNOT_FINISH, cause)
