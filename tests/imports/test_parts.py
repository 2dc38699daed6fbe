"""Parts of a plan, and the CI workflow that runs them."""

import os
import random
import re
import subprocess
import sys
import tomllib
from itertools import combinations
from pathlib import Path

import pytest
import yaml

import fsm
from fsm.exports.parts import cut
from fsm.protocol.paths import may_overlap
from fsm.testing.project import Project
from tests.support import task, worker, write_policy

WORKFLOW = Path(__file__).parents[2] / "docs/examples/plan-parts.yml"
PATTERNS = ["src/p1", "src/p1/a.py", "src/p2/*.py", "src/p2/b.py", "docs/**/x.md", "docs/a/x.md", "*.toml", "a.toml"]


def board_of(*tasks):
    return {one.id: fsm.Slice(task=one, state=fsm.SliceState.SCOPE) for one in tasks}


@pytest.mark.parametrize("seed", range(20))
def test_parts_cover_the_plan_once_share_no_edge_or_file_and_ignore_its_order(seed):
    chance, tasks = random.Random(seed), []
    for number in range(24):
        needs = [chance.choice(tasks).id] if tasks and chance.random() < 0.3 else []
        surface = chance.choice(PATTERNS) if chance.random() < 0.3 else f"lib/{number}.py"
        tasks.append(task(f"t{number}", needs=needs, surfaces=[surface]))
    slices, shuffled = board_of(*tasks), board_of(*chance.sample(tasks, len(tasks)))
    parts = [cut(slices, number, 3)[0] for number in (1, 2, 3)]
    assert sorted(id for part in parts for id in part) == sorted(slices) and all(parts)
    assert [set(part) for part in parts] == [set(cut(shuffled, number, 3)[0]) for number in (1, 2, 3)]
    part_of = {id: number for number, part in enumerate(parts) for id in part}
    for one, other in combinations(tasks, 2):
        if one.id in other.needs or may_overlap(*one.surfaces, *other.surfaces):
            assert part_of[one.id] == part_of[other.id]


def test_a_plan_that_cannot_be_cut_evenly_says_why():
    slices = board_of(*(task(id, surfaces=["README.md"]) for id in "abc"), fsm.Task(id="d", title="Bare"))
    (first, _), (second, notes), (third, last) = (cut(slices, number, 3) for number in (1, 2, 3))
    assert (first, second, third) == (["a", "b", "c"], ["d"], [])
    assert "join 3 slices: a, b, c" in notes[0] and notes[1].endswith("files: d") and "empty" in last[-1]


def test_a_finished_prerequisite_joins_nothing_and_comes_with_each_part(project, tmp_path):
    project.write({"TODO.md": "- [x] Base"})
    flow = fsm.Workflow.open(project)
    flow.plan.import_file(project.root / "TODO.md")
    flow.plan.add(task("a", needs=["base"]), task("b", needs=["base"]))
    flow.plan.add(task("idea"), backlog=True)
    assert list(tomllib.loads(project.fsm("plan", "export", "--part", "1/2").stdout)["slices"]) == ["base", "a"]
    assert flow.plan.export(tmp_path / "part.toml", part=(2, 2)).open == ("b",)
    with pytest.raises(fsm.InputError, match="not in this part: b"):
        flow.plan.export(tmp_path / "part.toml", part=(1, 2))
    other = fsm.Workflow.open(Project.create(tmp_path / "other"))
    other.plan.import_file(tmp_path / "part.toml")
    assert {id: item.state for id, item in other.plan.items()} == {"base": "done", "b": "scope"}


@pytest.mark.parametrize("part", ["0/3", "4/3", "2", "1/0"])
def test_a_part_that_cannot_be_is_bad_input(project, part):
    result = project.fsm("plan", "export", "--part", part)
    assert result.returncode == 2 and "must be K/N" in result.stderr


class Host:
    """Runs the workflow's `run` steps in fresh clones of a bare remote. It stands in for checkout and installing."""

    def __init__(self, project, folder, tasks, implemented):
        command = worker(*implemented).command(folder / "script.json")
        write_policy(project, f"[workers.scripted]\ncommand = '''{command}'''\n")
        flow = fsm.Workflow.open(project)
        flow.plan.add(*tasks)
        flow.plan.export(project.root / "plan")
        project.git("add", "plan", ".agent/policy.toml")
        project.git("commit", "-qm", "Share the plan")
        self.folder, self.base = folder, project.git("rev-parse", "HEAD")
        project.git("clone", "-q", "--bare", ".", str(folder / "remote.git"))
        self.remote, self.workflow = Project(folder / "remote.git"), yaml.safe_load(WORKFLOW.read_text())
        self.parts = self.workflow["jobs"]["part"]["strategy"]["matrix"]["part"]

    def clone(self, name, *options):
        self.remote.git("clone", "-q", *options, ".", str(self.folder / name))
        return Project(self.folder / name)

    def job(self, name, part=0):
        """The output of each step that failed."""
        job, clone, failures = self.workflow["jobs"][name], self.clone(f"{name}-{part}"), []
        known = {"github.run_id": 7, "matrix.part": part, "strategy.job-total": len(self.parts), "vars.FSM_SOURCE": ""}
        given = self.workflow["env"] | job.get("env", {})
        env = {key: re.sub(r"\$\{\{ (.*?) }}", lambda it: str(known[it[1]]), text) for key, text in given.items()}
        env |= {"GITHUB_SHA": self.base, "RUNNER_TEMP": str(self.folder)}
        env |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        for step in job["steps"]:
            if "run" in step and step["name"] != "Install" and (not failures or "!cancelled()" in step.get("if", "")):
                script = ["bash", "-eo", "pipefail", "-c", step["run"]]
                ran = subprocess.run(script, cwd=clone.root, env=os.environ | env, capture_output=True, text=True)
                failures += [ran.stdout + ran.stderr] if ran.returncode else []
        return failures


def test_three_clones_land_each_of_twelve_slices_once_and_the_merged_tree_passes(project, tmp_path):
    ids, edges = list("abcdefghijkl"), {"b": "a", "c": "b", "e": "d", "l": "f"}
    host = Host(project, tmp_path, [task(id, needs=list(edges.get(id, "")), lane="auto") for id in ids], ids)
    assert [host.job("part", part) for part in host.parts] == [[], [], []]
    assert [len(Project(tmp_path / f"part-{part}").slice_commits()) for part in host.parts] == [4, 4, 4]
    assert host.job("merge") == []
    merged = host.clone("merged", "--branch", "plan/7/all")
    assert sorted(merged.slice_commits()) == ids and all((merged.root / f"src/{id}.txt").exists() for id in ids)
    flow = fsm.Workflow.open(merged)
    flow.plan.import_file(merged.root / "plan")
    assert [item.state for item in flow.plan.values()] == ["done"] * 12


@pytest.mark.slow
def test_an_unfinished_part_fails_but_pushes_what_landed_and_a_broken_merge_is_not_pushed(project, tmp_path):
    host = Host(project, tmp_path, [task("a", lane="auto"), task("b", needs=["a"], lane="auto")], ["a"])
    assert len(host.job("part", 1)) == 1 and host.job("part", 2) == []
    pushed = host.clone("pushed", "--branch", "plan/7/part-1")
    assert pushed.slice_commits() == ["a"]
    pushed.write({"src/base.txt": "broken\n"})
    pushed.git("-c", "user.name=fsm", "-c", "user.email=fsm@example.invalid", "commit", "-qam", "Break it")
    pushed.git("push", "-q")
    (failure,) = host.job("merge")
    assert "refused" in failure.lower() and "plan/7/all" not in host.remote.git("branch")
