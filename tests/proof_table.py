"""Runs the kills, cheats, honest changes, exhaustive check and guard mutations, and prints one table."""

import argparse
import sys
import tempfile
from pathlib import Path

from fsm.testing.explore import Bounds, explore
from tests.crashes.kills import run_kills
from tests.evidence import catalogue as proof
from tests.git import catalogue as scope
from tests.protocol.mutate_guards import mutate_guards
from tests.store.simulated_disk import crash_trial


def as_expected(kind, share):
    """Whether each case ended with exactly the codes that it names."""
    results = {}
    for catalogue in (proof, scope):
        for case in getattr(catalogue, kind)[::share]:
            with tempfile.TemporaryDirectory(prefix="fsm-proof-", ignore_cleanup_errors=True) as folder:
                results[catalogue.__name__, case.name] = catalogue.run_case(case, Path(folder)) == case.codes
    return results


def rows(quick):
    """Each with its figure, and what went wrong."""
    kills = run_kills(30 if quick else 1000, sweep=not quick)
    yield "Real SIGKILLs, at distinct kill points", f"{kills.kills:,} at {len(kills.points):,}", kills.failures
    yield "Acknowledged steps lost to them", f"{kills.lost} of {kills.acknowledged:,}", kills.lost
    yield "Of those kills, with four slices in flight", f"{kills.crowded:,}", not kills.crowded
    yield "Duplicate commits", kills.duplicates, kills.duplicates

    trials = [crash_trial(seed) for seed in range(50 if quick else 3000)]
    lost, steps, crashes = (
        sum(getattr(trial, name) for trial in trials) for name in ("lost", "acknowledged", "crashes")
    )
    broken = [trial for trial in trials if trial.problems]
    yield "Acknowledged steps lost on a simulated disk", f"{lost} of {steps:,}, in {crashes:,} crashes", broken

    for title, kind in (("Cheats refused, or of no effect", "CHEATS"), ("Honest changes accepted", "HONEST")):
        results = as_expected(kind, 15 if quick else 1)
        yield title, f"{sum(results.values())} of {len(results)}", [name for name, ok in results.items() if not ok]

    found = explore(bounds=Bounds(disturbances=0 if quick else 1))
    yield "States explored", f"{found.states:,}, {len(found.counterexamples)} counterexamples", found.counterexamples

    killed, survivors = mutate_guards()
    yield "Guards killed", f"{len(killed)} of {len(killed) + len(survivors)}", survivors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a seeded share of each")
    arguments, failed = parser.parse_args(), False
    print("| What | Result |\n|---|---|", flush=True)
    for title, figure, problems in rows(arguments.quick):
        print(f"| {title} | {figure} |", flush=True)
        if problems:
            failed = True
            print(f"FAILED: {problems}", file=sys.stderr)
    return failed


if __name__ == "__main__":
    sys.exit(main())
