"""Whole runs of the command, with a scripted worker: side by side, as a chain, and beside the released version."""

import compileall
import json
import os
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import fsm
from fsm.testing import Project, ScriptedWorker
from tests import support
from tests.bench.measuring import call, folder, in_turns, judge, show, timed

RELEASED = "d894270"
SLICES, JOBS, SLEEP, CHAIN = 16, 8, 30, 8
PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q"


def run_command(project, worker, *arguments, **options):
    """Its seconds, and how many of the project's commands it ran for slices."""
    command = worker.command(project.root.parent / f"{project.root.name}.json")
    argv, started = [sys.executable, "-m", "fsm", "run", "--worker", command, *arguments], time.perf_counter()
    said = call(*argv, cwd=project, errors_too=True, **options)
    return time.perf_counter() - started, said.count(": running on ")


def shell_board(scratch, ids):
    project = Project.create(folder(scratch), support.FILES)
    support.board(project, *(support.task(id, lane="auto") for id in ids))
    return project, support.worker(*ids, pause=dict.fromkeys(ids, SLEEP))


def suite_board(scratch, ids):
    """Each slice adds a module and its test to a copy of the Python project that FSM_BENCH_PROJECT names."""
    call("git", "clone", "-q", os.environ["FSM_BENCH_PROJECT"], root := folder(scratch))
    project = Project.create(root)
    paths = {id: (f"extra_{id}.py", f"tests/test_extra_{id}.py") for id in ids}
    tasks = [
        support.task(id, lane="auto", surfaces=[code], test_paths=[test], commands=[f"{PYTEST} {test}"])
        for id, (code, test) in paths.items()
    ]
    text = "def test_twice():\n    from extra_{0} import twice\n\n    assert twice(21) == 42\n"
    work = {
        id: {code: "def twice(n):\n    return n + n\n", test: text.format(id)} for id, (code, test) in paths.items()
    }
    support.board(project, *tasks, checks=[PYTEST])
    return project, ScriptedWorker([], work, pause=dict.fromkeys(ids, SLEEP))


def speed_up(title, make, scratch):
    ids, took = [f"s{n}" for n in range(SLICES)], {}
    print(f"\n{SLICES} independent slices, a worker that sleeps {SLEEP} s, {title}", flush=True)
    for jobs in (JOBS, 1):
        project, worker = make(scratch, ids)
        before = os.times()
        took[jobs], runs = run_command(project, worker, "--jobs", jobs)
        used = sum(os.times()[2:4]) - sum(before[2:4])
        assert sorted(project.slice_commits()) == sorted(ids)
        own = took[jobs] - SLEEP * -(-SLICES // jobs)
        suite = fsm.Workflow.open(project).plan[ids[-1]].attempts[-1].proof.checks[0]
        print(
            f"  --jobs {jobs}: {took[jobs]:.1f} s, of which {own:.1f} s ({own / took[jobs]:.1%}) is not the workers' "
            f"sleep; {used:.1f} s of CPU; {runs / SLICES:.2f} commands run for each slice; "
            f"the check: {suite.seconds} s, {suite.tally}",
            flush=True,
        )
    judge(f"faster at --jobs {JOBS}", took[1] / took[JOBS], at_least=6.4)


def jobs(scratch):
    speed_up("shell scripts as the check", shell_board, scratch)


def suite(scratch):
    if "FSM_BENCH_PROJECT" not in os.environ:
        print("\nSet FSM_BENCH_PROJECT to a Python repository with a tests folder, to time a real suite as the check.")
        return
    speed_up("a real test suite as the check", suite_board, scratch)


def chains(scratch, sleep):
    """For this code and the release: a function that runs a chain, and gives a slice's seconds beside the sleep."""
    released, ids = folder(scratch), [f"s{n}" for n in range(CHAIN)]
    call("bash", "-c", f"git archive {RELEASED} fsm | tar x -C {released}", cwd=Path(__file__).parents[2])
    chained = [support.task(id, lane="auto", needs=ids[n - 1 : n]) for n, id in enumerate(ids)]
    tasks = json.dumps([task | {"commands": [task["commands"][0]["run"]]} for task in ScriptedWorker(chained).plan])

    def one_chain(code):
        project, env = Project.create(folder(scratch), support.FILES), os.environ | {"PYTHONPATH": str(code)}
        support.write_policy(project)
        add = (
            "import fsm, json, sys\n"
            "fsm.Workflow.open('.').plan.add(*(fsm.Task(**task) for task in json.loads(sys.argv[1])), release=True)"
        )
        call(sys.executable, "-c", add, tasks, cwd=project, env=env)
        seconds, _ = run_command(project, support.worker(*ids, pause=dict.fromkeys(ids, sleep)), env=env)
        assert project.slice_commits() == ids
        return [seconds / len(ids) - sleep]

    places = {"fsm": Path(fsm.__file__).parents[1], RELEASED: released}
    for code in places.values():  # as after an install, also where PYTHONDONTWRITEBYTECODE is set
        compileall.compile_dir(code / "fsm", quiet=1)
    return {name: partial(one_chain, code) for name, code in places.items()}


def chain(scratch):
    took = show(f"A chain of {CHAIN} slices with no sleep, for each slice", in_turns(chains(scratch, 0), 5))
    judge(f"of {RELEASED}", took["fsm"] / took[RELEASED], at_most=1)


def asleep(scratch):
    """Three chains of each at once, started so far apart that only one is awake at a time."""
    sides, started = [*chains(scratch, SLEEP).items()] * 3, {}
    with ThreadPoolExecutor(len(sides)) as pool:
        for name, one_chain in sides:
            started.setdefault(name, []).append(pool.submit(one_chain))
            time.sleep(SLEEP / len(sides))
    samples = {name: [run.result()[0] for run in runs] for name, runs in started.items()}
    took = show(f"A chain of {CHAIN} slices, a worker that sleeps {SLEEP} s, for each slice beside the sleep", samples)
    share = (took["fsm"] + SLEEP) / (took[RELEASED] + SLEEP)
    judge(f"of {RELEASED}, with the sleep", share, at_most=1)


def slice_steps(scratch):
    """Every step of reviewed slices, from `select` to `land`, with the worker's and the commands' time taken out."""
    ids, marks = [f"s{n}" for n in range(12)], []
    project = Project.create(folder(scratch), support.FILES)
    support.board(project, *(support.task(id, lane="auto") for id in ids), policy="[lanes]\nreview_auto = true")
    flow = fsm.Workflow.open(project, listeners=[lambda step: marks.append((step, time.perf_counter()))])
    assert fsm.run(flow, worker=support.worker(*ids)).slices == {"done": len(ids)}
    samples = {}
    for (_, earlier), (step, later) in pairwise(marks):
        if step.slice in ids[1:]:  # the first also makes the workspace
            proof = flow.plan[step.slice].attempts[-1].proof
            commands = sum(result.seconds for result in (*proof.checks, *proof.commands, *proof.before))
            samples.setdefault(step.event, []).append(later - earlier - commands * (step.event == "prove"))
    every = [seconds for values in samples.values() for seconds in values]
    show(f"The steps of a slice, {len(every) // len(ids[1:])} for each", samples | {"all": every})


def park(scratch):
    def parking(size):
        project = Project.create(folder(scratch), support.FILES)
        flow = support.board(project, *(support.task(f"s{n}", lane="auto") for n in range(size)))
        flow.advance()
        return flow

    flows = {size: parking(size) for size in (10, 1000)}
    ways = {
        "library": lambda flow, act: getattr(flow, act)(),
        "command": lambda flow, act: call(sys.executable, "-m", "fsm", "-C", flow.root, act),
    }
    for way, do in ways.items():
        samples = {f"{act}, {size:,} slices": [] for act in ("park", "resume") for size in flows}
        for _ in range(101 if way == "library" else 11):
            for size, flow in flows.items():
                for act in ("park", "resume"):
                    samples[f"{act}, {size:,} slices"].append(timed(partial(do, flow, act)))
        took = show(f"Park and resume through the {way}", samples)
        for act in ("park", "resume"):
            judge(f"{act} at 1,000 slices", took[f"{act}, 1,000 slices"] / took[f"{act}, 10 slices"], at_most=2)
