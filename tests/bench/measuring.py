"""Timing sides in turns, so that a busy moment hits them alike, and printing the figures."""

import statistics
import subprocess
import sys
import time
from itertools import count

# A child inherits its parent's high-water mark, so a small process stands in between.
PEAK = (
    "import os,subprocess,sys; p=subprocess.Popen(sys.argv[1:],stdout=subprocess.DEVNULL,stderr=subprocess.DEVNULL); "
)
PEAK += "_,status,use=os.wait4(p.pid,0); print(os.waitstatus_to_exitcode(status),use.ru_maxrss)"
numbers = count()


def folder(scratch):
    (made := scratch / str(next(numbers))).mkdir()
    return made


def call(*argv, errors_too=False, **options):
    done = subprocess.run([*map(str, argv)], capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    if done.returncode:
        raise SystemExit(f"{argv} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr * errors_too


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def in_turns(sides, rounds):
    """`sides` maps a name to a function that returns samples in seconds."""
    samples = {name: [] for name in sides}
    for _ in range(rounds):
        for name, measure in sides.items():
            samples[name] += measure()
    return samples


def timed_in_turns(actions, rounds):
    for action in actions.values():
        action()
    return in_turns({name: lambda action=action: [timed(action)] for name, action in actions.items()}, rounds)


def peak_megabytes(argv, exit_code=0):
    code, peak = map(int, call(sys.executable, "-c", PEAK, *argv).split())
    if code != exit_code:
        raise SystemExit(f"{argv} exited {code}")
    return peak / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def show(title, samples):
    """Print median, quartiles and mean, and return the medians."""
    print(f"\n{title}")
    for name, values in samples.items():
        low, middle, high = (1000 * value for value in statistics.quantiles(values, n=4))
        mean = 1000 * statistics.mean(values)
        print(f"  {name:<34}{middle:10.3f} ms  (quartiles {low:.3f} to {high:.3f}, mean {mean:.3f}, n={len(values)})")
    return {name: statistics.median(values) for name, values in samples.items()}


def judge(what, figure, *, at_least=None, at_most=None, unit="x"):
    met = figure >= at_least if at_least else figure <= at_most
    target = f"at least {at_least}" if at_least else f"at most {at_most}"
    print(f"  => {what}: {figure:.4g}{unit} (target {target}{unit}): {'met' if met else 'MISSED'}", flush=True)
