"""`python -m tests.bench [SECTION ...]`: fsm beside its peers, in one run. docs/performance.md has the method."""

import json
import os
import platform
import shlex
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import fsm
from fsm.testing import Project
from tests import support
from tests.bench import whole_runs
from tests.bench.measuring import call, folder, in_turns, judge, peak_megabytes, show, timed, timed_in_turns

PEERS = {"LangGraph": "with_langgraph", "Burr": "with_burr", "DBOS": "with_dbos"}
FSM = Path(sys.executable).with_name("fsm")
STEPS, ROUNDS = 300, 5


def side(module, *arguments):
    return call(sys.executable, "-m", f"tests.bench.peers.{module}", *arguments)


def stepping(module, where, size, steps=STEPS):
    return json.loads(side(module, "steps", where, size, steps).splitlines()[-1])


def aged(scratch):
    where = scratch / "aged"
    if not where.exists():
        stepping("ours", where, 1000, 100_000)
    return where


def step(scratch):
    def fresh(module, size=1000):
        return lambda: stepping(module, folder(scratch), size)

    old = aged(scratch)
    scaled = {
        "fsm, 10 slices": fresh("ours", 10),
        "fsm, 10,000 slices": fresh("ours", 10_000),
        "fsm, after 100,000 steps": lambda: stepping("ours", old, 1000),
    }
    sides = {"fsm": fresh("ours"), "floor": fresh("floor"), **scaled, **{n: fresh(m) for n, m in PEERS.items()}}
    took = show("One plan edit, 1,000 slices", in_turns(sides, ROUNDS))
    judge("faster than the fastest peer", min(took[name] for name in PEERS) / took["fsm"], at_least=5)
    judge("of the floor", took["fsm"] / took["floor"], at_most=3)
    for name in scaled:
        judge(name, took[name] / took["fsm"], at_most=1.5)


def cold(scratch):
    old = aged(scratch)
    sides = {"fsm status --json": lambda: call(FSM, "-C", old, "status", "--json")}
    sides["python -c pass"] = lambda: call(sys.executable, "-c", "pass")
    for name, module in PEERS.items():
        stepping(module, where := folder(scratch), 1000)
        sides[name] = lambda module=module, where=where: side(module, "resume", where)
    took = show(
        f"New process to what is next (fsm after 100,000 steps, peers after {STEPS})", timed_in_turns(sides, 11)
    )
    judge("faster than the fastest peer", min(took[name] for name in PEERS) / took["fsm status --json"], at_least=3)


def hook(scratch):
    stepping("ours", where := folder(scratch), 1000)
    sides = {"hook": lambda: call(FSM, "hook", "claude", "stop", cwd=where)}
    sides["python -c pass"] = lambda: call(sys.executable, "-c", "pass")
    took = show("A host hook, with an idle board", timed_in_turns(sides, 41))
    judge("of python -c pass", took["hook"] / took["python -c pass"], at_most=2)


def large_project(scratch, files):
    project = Project.create(folder(scratch))
    project.write(support.FILES | {f"lib/{n // 100}/{n}.txt": f"{n}\n" for n in range(files)})
    project.git("add", ".")
    project.git("commit", "-qm", "Start")
    project.git("gc", "-q")
    project.git("update-index", "--refresh")
    return project


def by_hand(project, checkout, id):
    """The git commands for one slice: clean before, tree, diff, a fresh checkout per command, clean after, commit."""
    project.write(support.work(id))

    def git(*arguments, where=project.root):
        return call("git", "-C", where, *arguments).strip()

    def commands():
        git("status", "-s")
        git("add", "-A")
        tree = git("write-tree")
        git("diff", "HEAD", tree)
        for loaded in (tree, tree, "main"):  # the check, the contract's command, the red check
            git("read-tree", "--reset", "-u", loaded, where=checkout)
            git("clean", "-ffdxq", where=checkout)
        git("status", "-s")
        git("commit", "-qm", id)

    return [timed(commands)]


def slices(scratch):
    ours, theirs, ids = large_project(scratch, 50_000), large_project(scratch, 50_000), [f"s{n}" for n in range(9)]
    theirs.git("worktree", "add", "--detach", str(checkout := scratch / "checkout"))
    flow = support.board(ours, *(support.task(id, lane="auto") for id in ids))
    worker, names = support.worker(*ids), iter(ids)

    def one_slice():
        seconds = timed(lambda: fsm.run(flow, worker=worker, once=True))
        proof = flow.plan[flow.state.run.landed[-1]].attempts[0].proof
        return [seconds - sum(result.seconds for result in (*proof.checks, *proof.commands, *proof.before))]

    sides = {"fsm": one_slice, "git": lambda: by_hand(theirs, checkout, next(names))}
    first = in_turns(sides, 1)["fsm"][0]
    took = show("The controller's own time per slice, 50,000 files", in_turns(sides, len(ids) - 2))
    judge("of the git commands", took["fsm"] / took["git"], at_most=3)
    print(f"  The first slice of a run, which also makes the checkout: {first:.1f} s")


def memory(scratch):
    print("\nPeak memory of `fsm run --once`")
    for title, size, noise in (("10,000 slices", 10_000, ""), ("a worker that prints 1 GB", 1, "yes | head -c 1G; ")):
        project = Project.create(folder(scratch), support.FILES)
        support.board(project, *(support.task(f"s{n}", lane="auto") for n in range(size)))
        command = support.worker("s0").command(scratch / "script.json")
        worker = f"bash -c {shlex.quote(f'({noise}) >&2; {command}')}" if noise else command
        peak = peak_megabytes([FSM, "-C", project.root, "run", "--once", "--worker", worker])
        assert project.slice_commits() == ["s0"]
        judge(title, peak, at_most=150, unit=" MB")


def main():
    whole = (whole_runs.slice_steps, whole_runs.park, whole_runs.chain, whole_runs.asleep)
    whole += (whole_runs.jobs, whole_runs.suite)
    sections = {section.__name__: section for section in (step, cold, hook, slices, memory, *whole)}
    if not set(sys.argv[1:]) <= set(sections):
        raise SystemExit(f"The sections are: {', '.join(sections)}")
    wanted = sys.argv[1:] or list(sections)
    peers = ("langgraph", "burr", "dbos") if {"step", "cold"} & set(wanted) else ()
    try:
        versions = "".join(f", {name} {metadata.version(name)}" for name in peers)
    except metadata.PackageNotFoundError:
        raise SystemExit("The peers are missing. Run: pip install -e '.[dev,bench]'") from None
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}{versions}"
    )
    # Not the temporary folder, which may be in memory, where a sync costs nothing.
    (cache := Path.home() / ".cache").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="fsm-bench-", dir=cache) as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        for name in wanted:
            sections[name](Path(scratch))


main()
