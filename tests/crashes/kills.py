"""Kill real controllers with SIGKILL, and count what is lost: `python -m tests.crashes.kills --kills 1000`.

A series is a scenario, a mode and a seed. Each restart is armed again, so recovery is killed too.
With several jobs, the seed does not fix how the threads interleave.

    sweep   every named point: the run is repeated until it passes none that has not had its kill
    landing the same, for only the points of the merge queue
    sample  a seeded share of the named points, in one run
    random  seeded places between any two calls, in one run
"""

import argparse
import json
import os
import sys
import tempfile
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain, count
from pathlib import Path
from random import Random
from typing import NamedTuple
from unittest.mock import patch

import fsm
from tests.crashes.scenarios import SCENARIOS, Scenario
from tests.crashes.trial import Trial
from tests.crashes.triggers import kill_at_random

SAMPLED_SHARE = 0.12
MEAN_WRITES = 25
GROWTH = 1.6
MAX_LIVES = 1_000


class Counts(NamedTuple):
    runs: int = 0
    kills: int = 0
    points: frozenset = frozenset()
    acknowledged: int = 0
    lost: int = 0
    duplicates: int = 0
    crowded: int = 0  # kills with four slices in flight
    failures: tuple[str, ...] = ()

    def plus(self, other):
        return Counts(*(a | b if isinstance(a, frozenset) else a + b for a, b in zip(self, other, strict=True)))

    def as_json(self):
        return self._asdict() | {"points": len(self.points)}


@contextmanager
def _scratch():
    with tempfile.TemporaryDirectory(prefix="fsm-kills-", ignore_cleanup_errors=True) as name:
        apart = {"XDG_STATE_HOME": f"{name}/state", "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        with patch.dict(os.environ, apart):
            yield Path(name).resolve()


@cache
def warm_up():
    """One run in this process, so that no forked child pays for imports and generated code."""
    with _scratch() as folder:
        scenario = Scenario("a", confined=True)
        project, command = scenario.create(folder)
        scenario.play(fsm.Workflow.open(project), command)
        assert fsm.Workflow.open(project).state.run.state == "done"


def _one_run(name, mode, seed, spared):
    series, failures = f"{name}/{mode}/{seed}", ()
    with _scratch() as folder:
        trial = Trial(SCENARIOS[name], folder)

        def is_wanted(point):
            is_new = point not in spared and point not in trial.points
            if mode == "landing":
                return is_new and point.endswith((" in rebase", " in commit", " in land"))
            return is_new and (mode == "sweep" or Random(f"{series} {point}").random() < SAMPLED_SHARE)

        try:
            for life in range(MAX_LIVES):
                random = Random(f"{series} {life}")
                # Preparing a checkout takes hundreds of writes, so lives get longer until one gets past it.
                writes = MEAN_WRITES * GROWTH**trial.lives_in_vain
                arm = partial(kill_at_random, random, writes) if mode == "random" else trial.named_points(is_wanted)
                if not trial.live(arm, whole_group=random.random() < 0.5):
                    break
            trial.check_end()
        except (AssertionError, fsm.FsmError) as error:
            replay = f"python -m tests.crashes.kills --replay {series}"
            failures = (f"{error}\nThe last kills: {trial.points[-4:]}\nReplay: {replay}",)
    points, steps = trial.points, len(trial.acknowledged)
    return Counts(1, len(points), frozenset(points), steps, trial.lost, trial.duplicates, trial.crowded, failures)


def run_series(name, mode, seed):
    warm_up()
    total = last = _one_run(name, mode, seed, frozenset())
    while mode in ("sweep", "landing") and last.kills and not last.failures:
        total = total.plus(last := _one_run(name, mode, seed, total.points))
    return total


def run_kills(kills, seed=0, *, sweep=True, report=lambda series, counts: None):
    """Sweep every scenario, then sample and kill at random until there were `kills` kills. It forks: use one thread."""
    total = Counts()
    sweeps = [(name, "sweep", seed) for name in SCENARIOS if sweep]
    seeded = ((name, mode, n) for n in count(seed) for name in SCENARIOS for mode in ("random", "sample"))
    least = len(sweeps) + 2 * len(SCENARIOS) if sweep else 0
    for number, series in enumerate(chain(sweeps, seeded)):
        if number >= least and (total.kills >= kills or total.failures):
            break
        counts = run_series(*series)
        report("/".join(map(str, series)), counts)
        total = total.plus(counts)
    return total


def _series(text):
    name, mode, seed = text.split("/")
    if name not in SCENARIOS or mode not in ("sweep", "landing", "sample", "random"):
        raise ValueError(text)
    return name, mode, int(seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=1000, help="at least this many")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-sweep", action="store_true", help="only the seeded modes, for a short run")
    parser.add_argument("--replay", type=_series, metavar="SCENARIO/MODE/SEED", help=f"one of: {', '.join(SCENARIOS)}")
    arguments = parser.parse_args()

    def report(series, counts):
        print(f"{series}: {counts.kills} kills in {counts.runs} runs", *counts.failures, sep="\n", file=sys.stderr)

    if arguments.replay:
        report("replay", total := run_series(*arguments.replay))
    else:
        total = run_kills(arguments.kills, arguments.seed, sweep=not arguments.no_sweep, report=report)
    print(json.dumps(total.as_json() | {"failures": len(total.failures)}))
    return bool(total.failures)


if __name__ == "__main__":
    sys.exit(main())
