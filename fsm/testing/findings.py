"""What a search found, and how it reads."""

from collections.abc import Iterable

from attrs import frozen


@frozen
class Counterexample:
    problem: str
    trace: tuple[str, ...]  # every move
    cause: str = ""  # the guard or property, with its file and line
    choices: tuple[str, ...] = ()  # the moves that do not go without saying: enough for `check_rules(replay=...)`

    def told(self, moves: Iterable[str]) -> str:
        steps = [f"{number:4}. {label}" for number, label in enumerate(moves, 1)]
        return "\n".join(filter(None, (self.problem + (":" if steps else "."), *steps, self.cause)))

    def __str__(self) -> str:
        return self.told(self.trace)


@frozen
class Exploration:
    states: int
    transitions: int
    refusals: int
    counterexamples: tuple[Counterexample, ...]  # one for each problem, shortest first
    never_taken: tuple[str, ...]  # rows of either table
    not_judged: tuple[str, ...] = ()  # guards that refused work which was made up, and were overruled

    def __str__(self) -> str:
        counts = (
            f"{self.states:,} states, {self.transitions:,} transitions, {self.refusals:,} refusals, "
            f"{len(self.counterexamples)} counterexamples"
        )
        untaken = [f"Never taken: {', '.join(self.never_taken)}"] if self.never_taken else []
        unjudged = [f"Not judged: {guard} refuses made-up work. Give it examples." for guard in self.not_judged]
        return "\n\n".join((counts, *untaken, *unjudged, *map(str, self.counterexamples)))
