"""A person's uncommitted work stays as it is. A worker's is kept under a recovery ref."""

import pytest

import fsm
from fsm.testing.scripted import ScriptedWorker
from tests.git.common import auto, codes, everything, objections, planned, read, sh, status, turns
from tests.support import BRIEF, CHECK, done, mission, refusal, task, work, worker

RECOVERY = "refs/fsm/recovery/main/a"
TRACKED = {name: f"{name}\n" for name in ("both", "gone", "moved", "mode", "uncached")}
EDITS = """
echo mine >> README.md
echo staged > both; git add both; echo unstaged > both
rm gone; git mv moved 'new näme'; chmod +x mode
echo mine > added; git add added
git rm -q --cached uncached; echo mine > intended; git add -N intended
echo mine > notes.txt; echo .env > .git/info/exclude; echo mine > .env
"""
LINES = "base\n1\n2\n3\n4\n5\n"


def edits(project):
    return sh(project, "git diff; git diff --cached; git stash list; cat notes.txt .env uncached")


@pytest.mark.parametrize("stash", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_mission_needs_no_clean_tree_and_leaves_every_edit_as_it_was(project, stash):
    start = project.commit(TRACKED)
    sh(project, f"echo older >> README.md; git stash -q{EDITS}")
    before = edits(project)
    assert fsm.run(mission(project), worker=worker("a"), stash=stash).state == "done"
    assert edits(project) == before
    assert project.git("diff", "--name-only", start, "HEAD", ":!.agent").split() == sorted(work("a"))


def test_the_first_run_right_after_init(project):
    start = project.commit({"Makefile": "test:\n\tsh tests/base\n"})
    assert fsm.Workflow.open(project).init()
    flow = fsm.Workflow.start(project, BRIEF, confirm=True)
    assert fsm.run(flow, worker=worker("a")).state == "done"
    assert (project.git("rev-parse", "HEAD~"), project.git("ls-files", ".agent")) == (start, "")
    assert (status(project), objections(project, f"{start}..")) == ([], [])


def test_a_policy_edit_stays_staged_like_any_other(project):
    project.commit({".agent/policy.toml": "version = 1\n"})
    flow = planned(project, auto("a"))
    sh(project, "echo mine >> README.md; git add .agent/policy.toml README.md")
    fsm.run(flow, worker=worker("a"))
    assert project.slice_commits() == ["a"] and CHECK not in project.git("show", "HEAD:.agent/policy.toml")
    assert CHECK in project.git("show", ":.agent/policy.toml")
    assert status(project) == ["M  README.md"]


def editing_base(project):
    """A board whose slice a changes the first line of src/base.txt."""
    project.commit({"src/base.txt": LINES})
    scripted = ScriptedWorker(work={"a": work("a") | {"src/base.txt": f"theirs {LINES}"}, "b": work("b")})
    return planned(project, auto("a", surfaces=["src/a.txt", "src/base.txt"])), scripted


def test_an_edit_in_the_way_holds_only_its_slice_costs_no_attempt_and_is_stashed_on_request(project):
    flow, scripted = editing_base(project)
    flow.plan.add(auto("b"), release=True)
    sh(project, "echo mine >> src/base.txt")
    for _ in range(2):
        held = fsm.run(flow, worker=scripted)
        assert (held.state, codes(held), project.slice_commits()) == ("blocked", ["files-in-the-way"], ["b"])
    assert "src/base.txt" in held.reasons[0].cause and "fsm run --stash" in held.reasons[0].way_out
    assert (read(project, "src/base.txt"), flow.plan["a"].activity.failures) == (f"{LINES}mine\n", 0)
    assert project.fsm("run", "--stash").returncode == 0
    assert (project.slice_commits(), turns(flow)) == (["b", "a"], 1)
    assert (read(project, "src/base.txt"), status(project)) == (f"theirs {LINES}mine\n", [" M src/base.txt"])
    assert project.git("stash", "list") == ""


def test_stashed_edits_that_conflict_come_back_marked_and_the_originals_are_kept(project):
    flow, scripted = editing_base(project)
    project.write({"src/base.txt": f"mine {LINES}"})
    assert fsm.run(flow, worker=scripted, stash=True).state == "idle"
    assert project.git("show", "HEAD:src/base.txt").startswith("theirs")
    assert "<<<<<<<" in read(project, "src/base.txt") and "mine base" in read(project, "src/base.txt")
    assert any("conflict with what landed: src/base.txt" in note for note in flow.notes)
    assert project.git("show", "stash:src/base.txt").startswith("mine")


@pytest.mark.parametrize(
    "script",
    [
        "echo mine > src/a.txt",
        pytest.param("echo src/a.txt > .git/info/exclude; echo mine > src/a.txt", marks=pytest.mark.slow),
        pytest.param("mkdir src/a.txt; echo mine > src/a.txt/inner", marks=pytest.mark.slow),
    ],
)
def test_an_untracked_file_in_the_way_is_never_stashed_and_the_next_run_lands(project, script):
    flow = planned(project, task("a"))
    assert fsm.run(flow, worker=worker("a")).state == "gate"
    sh(project, script)
    before = everything(project)
    flow.approve("a")
    assert codes(fsm.run(flow, stash=True)) == ["files-in-the-way"]
    assert everything(project) == before
    sh(project, "mv src/a.txt moved")
    assert fsm.run(flow).state == "idle"
    assert (project.slice_commits(), turns(flow)) == (["a"], 1)


def test_rejected_dropped_and_cancelled_work_is_never_on_the_branch(project):
    flow = planned(project, task("a"), task("b"), task("c"), auto("d"))
    start, scripted = project.git("rev-parse", "HEAD"), worker("a", "b", "c", "d", reject=["a"])
    project.write({"src/d.txt": "mine\n"})
    fsm.run(flow, worker=scripted)
    assert project.slice_commits() == []
    flow.approve("a")
    flow.reject("b", "Not wanted.")
    flow.plan.cancel("b")
    flow.plan.cancel("d")  # it is waiting to land
    sh(project, "rm src/d.txt")
    assert fsm.run(flow, worker=scripted).state == "gate"
    flow.cancel()
    assert project.slice_commits() == ["a"]
    assert project.git("log", "--format=", "--name-only", f"{start}..", "--", "src") == "src/a.txt"
    assert (read(project, "src/a.txt"), status(project)) == ("a again\n", [])
    assert objections(project, f"{start}..HEAD") == []


HALF = """
echo half > src/a.txt; git add src/a.txt; git commit -qm Half
rm src/base.txt; mkdir src/base.txt; echo inner > src/base.txt/inner
"""


def half_finished(project, script=HALF):
    flow = planned(project, auto("a", surfaces=["src"]))
    flow.wake()
    turn, before = flow.claim(), everything(project)
    sh(turn.directory, script)
    return flow, turn, before


@pytest.mark.parametrize("end", ["park", "cancel", "give up"])
def test_half_finished_edits_are_saved_and_come_back(project, end):
    project.write({"src/notes.txt": "mine\n"})
    flow, turn, before = half_finished(project)
    if end == "give up":
        flow.submit(turn, done(turn, outcome="blocked", claims=[]))
        flow.advance()
        flow.plan.release("a")
    else:
        getattr(flow, end)()
    assert everything(project) == before
    assert project.git("ls-tree", "-r", "--name-only", RECOVERY, "src").split() == ["src/a.txt", "src/base.txt/inner"]
    flow.resume() if end == "park" else flow.wake()
    directory = flow.claim().directory
    assert sh(directory, "cat src/a.txt src/base.txt/inner") == "half\ninner"


def test_refused_edits_are_kept_for_the_retry(project):
    flow, turn, _ = half_finished(project, "echo half > src/a.txt")
    refusal(flow.submit, turn, done(turn))
    again = flow.claim()
    assert again.refusal and sh(again.directory, "cat src/a.txt") == "half"


@pytest.mark.slow
@pytest.mark.parametrize(
    "mischief",
    [
        "rm .gitignore; git add -A; git commit -qm All",
        "git switch -qc other; echo x >> README.md; git commit -qam Mine; git branch -qD main",
        "git reset -q --hard HEAD~; git clean -qffdx",
        "mv src elsewhere; ln -s elsewhere src",
    ],
)
def test_a_park_saves_none_of_a_persons_files_whatever_the_worker_did(project, mischief):
    project.commit({".gitignore": ".env\ndata/\n"})
    project.write({".env": "secret\n", "data/rows": "secret\n", "notes.txt": "secret\n"})
    flow, _, before = half_finished(project, mischief)
    flow.park()
    assert everything(project) == before
    assert project.git("ls-tree", RECOVERY, ".env", "data", "notes.txt") == ""
