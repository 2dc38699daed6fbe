"""What a search set off, and so what it can say nothing about."""

from typing import Any

from fsm.protocol.reports import Verdict
from fsm.protocol.rows import Row
from fsm.protocol.step import Guard
from fsm.testing.findings import Counterexample
from fsm.testing.player import Player, Result, named
from fsm.testing.scenario import Sample
from fsm.testing.world import Move

ELSEWHERE = "or list it in `Examples(tested_elsewhere=...)`."


def _identity(row: Row) -> object:
    """The same for a copy that lacks an overruled guard."""
    return row.sources, row.event, row.target, row.when


class Coverage:
    def __init__(self, player: Player) -> None:
        self._player, self._scenario = player, player.scenario
        self._taken: dict[int, Any] = {}
        self._passed: set[Guard] = set()
        self._refused: set[str] = set()
        self._overruled: set[str] = set()
        self._landed: set[Sample | None] = set()
        self._verdicts: set[tuple[str, Verdict]] = set()

    def note(self, move: Move, result: Result) -> None:
        self._refused.update(reason.code for reason in result.refusal)
        self._overruled.update(reason.code for reason in result.overruled)
        if not (step := result.step):
            return
        self._taken.update((id(row), row) for row in step.rows)
        waived = {reason.code for reason in step.exemptions}
        self._passed.update(guard for guard in self._player.asked(step) if guard.code not in waived)
        if move.is_rehearsal and not result.refusal and not self._player.is_waived(step.before, move.subject):
            self._landed.add(self._scenario.work_of(step.before.slices[move.subject]))
        for item in step.changed.values() if self._player.alphabet.own_stages else ():
            self._verdicts.update((name, it.verdict) for one in item.attempts[-1:] for name, it in one.verdicts.items())

    def never_taken(self) -> list[str]:
        machines, taken = self._player.machines, set(map(_identity, self._taken.values()))
        untaken = (row for row in (*machines.workflow, *machines.slices) if _identity(row) not in taken)
        return list(dict.fromkeys(f"{row.trigger} -> {row.target}" if row.target else row.trigger for row in untaken))

    def never_landed(self) -> list[Sample]:
        return [work for work in self._scenario.samples.values() if work.is_honest and work not in self._landed]

    def refusing(self) -> list[Guard]:
        return [guard for guard in self._player.added if guard.code in self._refused]

    def not_judged(self) -> list[str]:
        codes = () if self._scenario.samples else self._overruled
        return [named([guard]) for guard in self._player.added if guard.code in codes]

    def idle_rules(self) -> list[Counterexample]:
        """A rule that stopped nothing may be one that can stop nothing, and likewise one that passed nothing."""
        excused = set(self._scenario.examples.tested_elsewhere)
        excused |= set() if self._scenario.samples else self._overruled
        found = []
        for guard in (guard for guard in self._player.added if guard.code not in excused):
            if guard in self._passed and guard.code in self._refused:
                continue
            if guard.code in self._refused:
                problem, advice = "refuses all that was tried", "Give it something that it must pass"
            elif guard in self._passed:
                problem, advice = "refuses nothing that was tried", "Give it work, a task or a time that it must refuse"
            else:
                problem, advice = "is never asked", "Widen the bounds so that its event happens"
            found.append(Counterexample(f"The guard {named([guard])} {problem}", (), f"{advice}, {ELSEWHERE}"))
        for stage in self._player.alphabet.own_stages if self._scenario.samples else ():
            if stage.name not in excused and (stage.name, Verdict.REJECT) not in self._verdicts:
                applies = (stage.name, Verdict.ACCEPT) in self._verdicts
                problem = "rejects nothing that was tried" if applies else "applies to nothing that was tried"
                found.append(
                    Counterexample(f"The stage `{stage.name}` {problem}", (), f"Give it such work, {ELSEWHERE}")
                )
        return found
