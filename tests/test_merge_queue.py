"""Slices side by side on real git, with a person at work in the same repository."""

import subprocess
import threading
import time
from collections import Counter, defaultdict
from itertools import count
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, Phase, example, given, seed, settings
from hypothesis import strategies as st

import fsm
from fsm.git.program import GitFailed
from fsm.store.location import locate
from fsm.testing import Project, ScriptedWorker
from fsm.workflow.commit_range import check_range
from tests.support import CHECK, FILES, done, task, verdict, write_policy

LOCKFILE = "deps.lock"  # a companion, so scheduling does not keep its writers apart
STORY = "src/story.txt"  # a surface of several slices, which the person writes too
START = FILES | {
    ".gitignore": "*.env\n",
    LOCKFILE: "base\n",
    STORY: "base\n",
    "diary.txt": "",
    "staged.txt": "",
    "tests/ports": 'test -z "$(cat src/* | grep ^port | sort | uniq -d)"\n',
}
MARKERS = ("<<<<<<<", "=======", ">>>>>>>")


class Job(NamedTuple):
    id: str
    needs: tuple[str, ...] = ()
    appends_to: tuple[str, ...] = ()
    takes_a_port: bool = False  # the lowest that is free, so two such slices pass alone and fail together
    rejected_by: str = ""

    def task(self):
        surfaces = [f"src/{self.id}.txt", *([STORY] if STORY in self.appends_to else [])]
        lane = "approve" if self.rejected_by == "gate" else "auto"
        return task(self.id, needs=self.needs, surfaces=surfaces, lane=lane)


def change_in(project, commit):
    """The lines that the commit adds and removes, wherever they are in their files."""
    lines = project.git("show", "--format=", "-U0", commit, "--", ".", ":!.agent").splitlines()
    return [line for line in lines if line.startswith(("+", "-"))]


class Crew:
    """Every try differs from the last, so a commit tells which one it holds."""

    def __init__(self, project, jobs):
        self.project, self.jobs, self._tries = project, {job.id: job for job in jobs}, count(1)
        self.accepted, self.rejected, self.turns = defaultdict(list), defaultdict(list), defaultdict(list)
        self.conflicts = []

    def __call__(self, turn):
        job = self.jobs[turn.slice]
        self.turns[job.id].append(turn)
        if turn.writes:
            return self._implement(job, turn)
        if turn.role == "reviewer" and job.rejected_by == "review" and not self.rejected[job.id]:
            self.rejected[job.id].append(change_in(self.project, turn.commit))
            return verdict(turn, fails="C1")
        if turn.role == "reviewer":
            self.accepted[job.id].append(change_in(self.project, turn.commit))
        return ScriptedWorker()(turn)

    def _implement(self, job, turn):
        here, own = Project(turn.directory), turn.directory / f"src/{job.id}.txt"
        taken = "".join(file.read_text() for file in own.parent.iterdir() if file != own)
        port = next(line for number in count(1) if (line := f"port {number}\n") not in taken)
        text = f"{job.id}, try {next(self._tries)}\n{port * job.takes_a_port}"
        here.write({f"src/{job.id}.txt": text, f"tests/{job.id}": f"grep -q {job.id} src/{job.id}.txt\n"})
        for path in job.appends_to:
            lines = (turn.directory / path).read_text().splitlines()
            if any(line.startswith(MARKERS) for line in lines):
                self.conflicts.append((path, lines))
            kept = [line for line in lines if not line.startswith(MARKERS) and line != job.id]
            here.write({path: "\n".join([*kept, job.id, ""])})
        return done(turn)


class Person:
    """Does each act as the run records the event that goes with it, while the other slices go on."""

    ACTS = ("commit", "commit_story", "edit_story", "edit", "stage", "leave_untracked", "leave_ignored", "switch")

    def __init__(self, project, script):
        self.project, self._script, self._texts = project, list(script), (f"mine {n}\n" for n in count(1))
        self.files, self.staged, self.story, self.commits, self.acts = {}, "", [], [], []

    def __call__(self, step):
        for event, act in list(self._script):
            if event == step.event:
                self._script.remove((event, act))
                getattr(self, act)()
                self.acts.append(act)
                return

    def _git(self, *arguments):
        for _ in range(400):
            try:
                return self.project.git(*arguments)
            except GitFailed as error:
                if "lock" not in str(error):
                    raise
                time.sleep(0.05)  # a landing holds git's locks
        raise AssertionError(f"git stayed locked for {arguments}")

    def _write(self, path):
        self.files[path] = next(self._texts)
        self.project.write({path: self.files[path]})

    def _append(self, path):
        with (self.project.root / path).open("a") as file:
            file.write(line := next(self._texts))
        return line.strip()

    def commit_file(self, path):
        self._git("commit", "-qm", subject := next(self._texts).strip(), "--", path)
        self.commits.append(subject)

    def commit(self):
        self._append("diary.txt")
        self.commit_file("diary.txt")

    def edit_story(self):
        self.story.append(self._append(STORY))

    def commit_story(self):
        self.edit_story()
        self.commit_file(STORY)

    def edit(self):
        self._write("README.md")

    def stage(self):
        self._write("staged.txt")
        self._git("add", "staged.txt")
        self.staged = self.files["staged.txt"]
        self._write("staged.txt")

    def leave_untracked(self):
        self._write("src/scratch.txt")

    def leave_ignored(self):
        self._write("src/local.env")

    def switch(self):
        if self._git("branch", "--show-current") == "main":
            self._git("switch", "-qc", f"side-{len(self.acts)}")
        elif not self._git("diff", "--name-only", "--", STORY):
            self._git("switch", "-q", "main")


def begin(project, jobs):
    """With these budgets, the first attempt that is counted as failed stops the run."""
    write_policy(project, "confine = false\nlanes.review_auto = true\nbudgets = { attempts = 1, reopenings = 20 }\n")
    project.git("add", ".agent/policy.toml")
    start = project.commit(START, "Start")
    fsm.Workflow.open(project).plan.add(*(job.task() for job in jobs), release=True)
    return start, Crew(project, jobs)


def work_through(flow, crew, person, workers):
    for _ in range(20):
        status = fsm.run(flow, worker=crew, jobs=workers)
        if status.state == "idle":
            return
        waiting = [item for item in status.in_flight if item.role == "person"]
        assert waiting, flow.why()
        for item in waiting:
            if item.state != "gate":
                assert [reason.code for reason in item.reasons] == ["files-in-the-way"]
                if person.project.git("diff", "--name-only", "--", STORY):
                    person.commit_file(STORY)
            elif crew.rejected[item.slice]:
                flow.approve(item.slice)
            else:
                crew.rejected[item.slice].append(change_in(crew.project, flow.plan[item.slice].attempts[-1].commit))
                flow.reject(item.slice, "Not like this.")
    raise AssertionError(f"The run does not end: {flow.why()}")


def check_the_branch(project, start, crew, scratch):
    checked = check_range(locate(project.root), f"{start}..main")
    ours = [found for found in checked if not found.subject.startswith("mine")]
    assert [found.reasons for found in ours] == [()] * len(ours)
    project.git("clone", "-q", "--no-checkout", ".", str(scratch))
    for found in checked:
        Project(scratch).git("checkout", "-q", found.commit)
        assert subprocess.run(CHECK, shell=True, cwd=scratch).returncode == 0, f"{found.subject} fails the checks"
    order = [found.slice for found in ours]
    assert sorted(order) == sorted(crew.jobs)
    for found in ours:
        job, landed = crew.jobs[found.slice], change_in(project, found.commit)
        assert landed == crew.accepted[job.id][-1] and landed not in crew.rejected[job.id]
        assert all(order.index(need) < order.index(job.id) for need in job.needs)
    assert project.git("for-each-ref", "refs/fsm") == ""


def check_the_persons_work(project, person):
    assert {path: (project.root / path).read_bytes().decode() for path in person.files} == person.files
    assert project.git("show", ":staged.txt") == person.staged.strip()
    assert project.git("diff", "--cached", "--name-only") == "staged.txt" * bool(person.staged)
    differing = project.git("ls-files", "--modified", "--others", "--", ".", ":!.agent").split()
    assert set(differing) - {STORY} == set(person.files)
    assert set(person.commits) <= set(project.git("log", "--branches", "--format=%s").splitlines())
    uncommitted = [line for line in project.git("diff", "-U0", "--", STORY).splitlines()[4:] if line[0] in "+-"]
    tips = project.git("grep", "-h", "", *project.git("branch", "--format=%(refname)").split(), "--", STORY)
    assert all(line.startswith("+mine") for line in uncommitted)
    assert set(person.story) <= {*tips.splitlines(), *(line[1:] for line in uncommitted)}


def situations(flow, crew, person):
    steps, seen = list(flow.log()), set(person.acts)
    seen |= {f"conflict in {path}" for path, _ in crew.conflicts}
    seen |= {f"rejected by {crew.jobs[id].rejected_by}" for id, changes in crew.rejected.items() if changes}
    seen |= {step.note.partition(" ")[0] for step in steps if step.event == "refuse"}
    seen |= {step.event for step in steps} & {"rebase", "requeue"}
    seen |= {"needs" for job in crew.jobs.values() if job.needs}
    seen |= {"overlap"} if sum(STORY in job.appends_to for job in crew.jobs.values()) > 1 else set()
    return seen


SITUATIONS = {
    *Person.ACTS,
    *(f"conflict in {LOCKFILE}", f"conflict in {STORY}", "rejected by review", "rejected by gate"),
    *("[check-failed]", "[files-in-the-way]", "rebase", "requeue", "needs", "overlap"),
}
# A few drawn examples may miss some of them, and many must not.
CROWDED = {
    "jobs": [
        Job("s0", appends_to=(LOCKFILE,)),
        Job("s1", appends_to=(LOCKFILE,)),
        Job("s2", appends_to=(STORY,), rejected_by="review"),
        Job("s3", needs=("s2",), appends_to=(STORY,), rejected_by="gate"),
    ],
    "script": [
        *(("claim", act) for act in ("edit_story", "edit", "stage", "leave_untracked", "leave_ignored")),
        ("commit", "commit"),
    ],
    "workers": 4,
}


@st.composite
def plans(draw):
    jobs = []
    for number in range(draw(st.integers(3, 4))):
        jobs.append(
            Job(
                id=f"s{number}",
                needs=draw(st.sampled_from([(), (), (), *((job.id,) for job in jobs)])),
                appends_to=draw(st.sampled_from([(), (STORY,), (LOCKFILE,), (LOCKFILE, STORY), ()])),
                takes_a_port=draw(st.sampled_from([True, True, False])),
                rejected_by=draw(st.sampled_from(["", "", "review", "gate"])),
            )
        )
    return jobs


@st.composite
def scripts(draw):
    events = st.sampled_from(["commit", "claim", "prove", "accept", "rebase", "land"])
    return [(draw(events), act) for act in draw(st.permutations([*Person.ACTS, "switch"]))[: draw(st.integers(5, 9))]]


@pytest.mark.parametrize(
    ("drawn", "phases"),
    [(4, [Phase.explicit, Phase.generate]), pytest.param(16, [Phase.generate], marks=pytest.mark.slow)],
    ids=["a few", "many"],
)
def test_the_branch_only_ever_gains_reviewed_work_that_passes(fsm_project, tmp_path_factory, drawn, phases):
    reached = Counter()

    @seed(drawn)
    @settings(max_examples=drawn, phases=phases, database=None, deadline=None, suppress_health_check=HealthCheck)
    @example(**CROWDED)
    @given(plans(), scripts(), st.integers(2, 4))
    def holds(jobs, script, workers):
        folder, failures = tmp_path_factory.mktemp("queue"), []
        project = Project.create(folder / "project")
        (start, crew), person = begin(project, jobs), Person(project, script)

        def listener(step):
            try:
                person(step)
            except Exception as error:  # the run only logs a listener's
                failures.append(error)

        work_through(flow := fsm.Workflow.open(project, listeners=[listener]), crew, person, workers)
        assert not failures
        assert {item.state for item in flow.plan.values()} == {"done"}
        check_the_branch(project, start, crew, folder / "clone")
        check_the_persons_work(project, person)
        reached.update(situations(flow, crew, person))

    holds()
    print(reached)
    assert set(reached) >= SITUATIONS


def run_side_by_side(project, *jobs):
    """Both are handed in on the same basis. Returns the crew, and the slice that came second."""
    (start, crew), together = begin(project, jobs), threading.Barrier(len(jobs))

    def worker(turn):
        if not crew.turns[turn.slice]:
            together.wait(120)
        return crew(turn)

    assert fsm.run(project, worker=worker, jobs=len(jobs)).state == "idle"
    check_the_branch(project, start, crew, project.root.parent / "clone")
    return crew, project.slice_commits()[-1]


def test_of_two_that_fail_together_the_second_is_reworked_and_reviewed_again(fsm_project):
    crew, second = run_side_by_side(fsm_project, Job("a", takes_a_port=True), Job("b", takes_a_port=True))
    turns = crew.turns[second]
    assert [turn.role for turn in turns] == ["implementer", "reviewer", "auditor"] * 2
    assert [reason.code for reason in turns[3].refusal] == ["check-failed"]
    assert ["+port 1" in change for change in crew.accepted[second]] == [True, False]
    assert "port 2" in (fsm_project.root / f"src/{second}.txt").read_text()


def test_a_conflict_reaches_the_implementer_with_markers_and_costs_no_attempt(fsm_project):
    crew, second = run_side_by_side(fsm_project, *(Job(id, appends_to=(LOCKFILE,)) for id in "ab"))
    first, rework = fsm_project.slice_commits()[0], crew.turns[second][3]
    assert crew.conflicts == [(LOCKFILE, ["base", "<<<<<<< branch", first, "=======", second, ">>>>>>> your-edits"])]
    assert [reason.code for reason in rework.refusal] == ["merge-conflict"] and LOCKFILE in rework.prompt
    assert (fsm_project.root / LOCKFILE).read_text().split() == ["base", first, second]
