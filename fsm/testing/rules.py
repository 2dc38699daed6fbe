"""The one call that tests a repository's own guards and stages."""

import inspect
import os
from collections.abc import Iterable, Mapping, Sequence

from fsm.errors import InputError
from fsm.extensions.loading import machines_with
from fsm.extensions.sources import current_source
from fsm.inputs.policy import read_policy
from fsm.protocol.machines import Machines
from fsm.protocol.step import Guard
from fsm.store.location import locate
from fsm.testing import replay as replaying
from fsm.testing.examples import Examples
from fsm.testing.explore import search
from fsm.testing.findings import Counterexample, Exploration
from fsm.testing.pasting import as_a_test
from fsm.testing.player import Player, Property
from fsm.testing.samples import scenario_of
from fsm.testing.world import FOCUSED, Bounds

Rules = str | os.PathLike[str] | Mapping[str, Iterable[Guard]] | Machines
MOST_SHOWN = 3


class RulesFailed(AssertionError):
    def __init__(self, message: str, counterexamples: Sequence[Counterexample]) -> None:
        super().__init__(message)
        self.counterexamples = tuple(counterexamples)


def _machines(rules: Rules) -> Machines:
    if not isinstance(rules, str | os.PathLike):
        return rules if isinstance(rules, Machines) else Machines(rules)
    where = locate(rules)  # in a worker's workspace, the rules to test are the workspace's own
    policy = read_policy(where)
    return machines_with(policy, {path: current_source(where, path) for path in policy.extensions})


def check_rules(
    rules: Rules,
    examples: Examples,
    *,
    properties: Sequence[Property] = (),
    bounds: Bounds = FOCUSED,
    replay: Sequence[str] | None = None,
) -> Exploration | None:
    """Try a repository's rules, or the guards given, on the examples. Raises `RulesFailed`, an `AssertionError`.

    A property is a function `(step, event)` that asserts something of every step that is allowed.
    """
    __tracebackhide__ = True  # pytest shows the caller's line
    repo = rules if isinstance(rules, str | os.PathLike) else None
    machines = _machines(rules)
    if not (machines.added or properties or not all(stage.is_built_in for stage in machines.stages.values())):
        raise InputError(f"{os.fspath(repo or 'rules')}: there is no guard, stage or property to test")
    if not examples.honest:
        raise InputError("examples: give at least one piece of honest work")
    with scenario_of(machines, bounds, examples, repo) as scenario:
        player = Player(machines, scenario, properties)
        found = search(player) if replay is None else None
        failures = found.counterexamples if found else tuple(filter(None, [replaying.replay(player, replay or ())]))
    if not failures:
        return found
    told = [failure.told(failure.choices) for failure in failures[:MOST_SHOWN]]
    if more := failures[MOST_SHOWN:]:
        told.append(f"And {len(more)} more.")
    if found and failures[0].choices:
        told.append(as_a_test(inspect.stack(0)[1].frame, failures[0].choices))
    raise RulesFailed("\n\n".join(told), failures)
