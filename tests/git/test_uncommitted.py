"""Uncommitted edits: a person's go to the stash and come back, a worker's go under a recovery ref."""

import pytest

import fsm
from fsm.testing.scripted import ScriptedWorker
from tests.git.common import auto, everything, hook, planned, read, sh, status
from tests.support import BRIEF, CHECK, done, refusal, work, worker

TRACKED = {name: f"{name}\n" for name in ("both", "gone", "moved", "mode", "uncached")}
EDITS = """
echo mine >> README.md
echo staged > both; git add both; echo unstaged > both
rm gone; git mv moved 'new näme'; chmod +x mode
echo mine > added; git add added
echo mine > notes.txt
"""


@pytest.fixture
def edited(project):
    project.commit(TRACKED)
    sh(project, EDITS)
    return project


def edits(project):
    return sh(project, "git diff; git diff --cached; cat notes.txt")


def test_edits_are_refused_by_name_and_left_alone(edited):
    flow, before = planned(edited, auto("a")), everything(edited)
    refused = refusal(fsm.run, flow, worker=worker("a"))
    assert refused.codes == ("tree-dirty",)
    assert all(name in str(refused) for name in ("README.md", "both", "gone", "new näme", "mode", "added"))
    assert "notes.txt" not in str(refused)
    assert everything(edited) == before


@pytest.mark.parametrize("end", ["done", "idle", "cancel", "park"])
def test_stashed_edits_come_back_as_they_were(edited, end):
    before, start = edits(edited), edited.git("rev-parse", "HEAD")
    if end == "done":
        flow = fsm.Workflow.start(edited, BRIEF, checks=[CHECK])
        flow.confirm(stash=True)
    else:
        flow = planned(edited, auto("a"))
        flow.wake(stash=True)
    assert edited.git("diff", "HEAD") == ""
    if end in ("done", "idle"):
        assert fsm.run(flow, worker=worker("a")).state == end
    else:
        flow.claim()
        edited.write(work("a"))
        getattr(flow, end)()
    assert edits(edited) == before
    assert edited.git("stash", "list") == ""
    committed = edited.git("log", "--format=", "--name-only", f"{start}..").split()
    assert {path for path in committed if not path.startswith(".agent/")} <= set(work("a"))


def test_after_a_park_the_edits_can_be_put_aside_again(edited):
    flow, before = planned(edited, auto("a")), edits(edited)
    flow.wake(stash=True)
    flow.park()
    flow.resume()
    assert refusal(fsm.run, flow, worker=worker("a")).codes == ("tree-dirty",)
    assert fsm.run(flow, worker=worker("a"), stash=True).state == "idle"
    assert edits(edited) == before


def test_a_persons_own_stash_is_left_alone(project):
    sh(project, "echo older >> README.md; git stash -q; echo mine >> README.md")
    flow = planned(project, auto("a"))
    flow.wake(stash=True)
    sh(project, "echo newer >> src/base.txt; git stash -q")
    flow.cancel()
    assert read(project, "README.md") == "# Sample\nmine\n"
    assert project.git("stash", "list").count("WIP on main") == 2


@pytest.mark.parametrize("stage", ["true", "git add src"], ids=["unstaged", "staged"])
def test_edits_that_conflict_come_back_marked_and_the_originals_are_kept(project, stage):
    sh(project, f"echo 'base mine' > src/base.txt; {stage}; echo mine >> README.md")
    flow = planned(project, auto("a", surfaces=["src"]))
    fsm.run(flow, worker=ScriptedWorker(work={"a": work("a") | {"src/base.txt": "base theirs\n"}}), stash=True)
    assert project.git("show", "HEAD:src/base.txt") == "base theirs"
    assert status(project) == ["M  README.md", "UU src/base.txt"]
    assert "base mine" in read(project, "src/base.txt")
    assert "conflicts to resolve in src/base.txt" in flow.notes[-1]
    assert project.git("show", flow.notes[-1].split()[-1].rstrip(".") + ":src/base.txt") == "base mine"


@pytest.mark.parametrize("newer", ["README.md", "added"], ids=["edited", "untracked"])
def test_edits_stay_in_the_stash_when_newer_ones_are_in_their_way(edited, newer):
    flow, before = planned(edited, auto("a")), edits(edited)
    flow.wake(stash=True)
    edited.write({newer: "newer\n"})
    flow.cancel()
    assert read(edited, newer) == "newer\n"
    assert "git stash pop stash@{0}" in flow.notes[-1]
    sh(edited, "git restore .; rm -f added; git stash pop -q --index")
    assert edits(edited) == before


def test_newer_staged_edits_elsewhere_stay_staged(project):
    project.write({"README.md": "mine\n"})
    flow = planned(project, auto("a"))
    flow.wake(stash=True)
    sh(project, "echo staged > src/base.txt; git add src; echo unstaged > src/base.txt")
    flow.cancel()
    assert (read(project, "README.md"), project.git("show", ":src/base.txt")) == ("mine\n", "staged")


def test_files_that_the_index_only_half_knows_come_back(edited):
    sh(edited, "git rm -q --cached uncached; echo mine >> uncached; echo mine > intended; git add -N intended")
    flow, before = planned(edited, auto("a")), everything(edited)[1]
    flow.wake(stash=True)
    flow.cancel()
    assert everything(edited)[1] == before


@pytest.mark.parametrize(
    "situation",
    [
        "rm README.md; mkdir README.md; echo mine > README.md/notes",
        "git switch -qc side; echo x > f; git add f; git commit -qm Side; git switch -q main\n"
        "git merge -q --no-ff --no-commit side",
        "git update-ref -d HEAD",
    ],
    ids=["a folder in a file's place", "a merge", "no commit"],
)
def test_what_a_stash_would_lose_is_not_stashed(project, situation):
    sh(project, situation)
    flow = planned(project, auto("a"))
    before = sh(project, "git status -uall")
    assert refusal(flow.wake, stash=True).codes == ("cannot-stash",)
    assert sh(project, "git status -uall") == before


def test_a_policy_edit_is_committed_and_not_stashed(project):
    project.commit({".agent/policy.toml": "version = 1\n"})
    flow = planned(project, auto("a"))
    sh(project, "git add .agent/policy.toml; echo mine >> README.md")
    fsm.run(flow, worker=worker("a"), stash=True)
    assert CHECK in project.git("show", "HEAD:.agent/policy.toml")
    assert status(project) == [" M README.md"]


def test_a_hook_cannot_sweep_a_persons_file_into_the_controllers_own_commit(project):
    sh(project, "echo mine > notes.txt\n" + hook("pre-commit", "git add -A"))
    flow, head = planned(project, auto("a")), project.git("rev-parse", "HEAD")
    assert fsm.run(flow, worker=worker("a")).reasons[0].code == "own-commit-rejected"
    assert (project.git("rev-parse", "HEAD"), status(project)) == (head, ["?? .agent/policy.toml", "?? notes.txt"])
    sh(project, "rm .git/hooks/pre-commit")
    flow.resume()
    assert fsm.run(flow, worker=worker("a")).state == "idle"


HALF = """
echo half > src/a.txt; git add src/a.txt; git commit -qm Half
rm src/base.txt; mkdir src/base.txt; echo inner > src/base.txt/inner
echo debris > debris
"""


def half_finished(project, script=HALF, surfaces=("src",)):
    flow = planned(project, auto("a", surfaces=surfaces))
    flow.wake()
    turn, before = flow.claim(), everything(project)
    sh(project, script)
    return flow, turn, before


@pytest.mark.parametrize("end", ["park", "cancel", "give up"])
def test_half_finished_edits_are_saved_and_come_back_inside_the_surfaces(project, end):
    project.write({"src/notes.txt": "mine\n"})
    flow, turn, before = half_finished(project)
    if end == "give up":
        flow.submit(turn, done(turn, outcome="blocked", claims=[]))
        flow.advance()
    else:
        flow.abandon(turn)
        getattr(flow, end)()
    assert everything(project) == before
    saved = project.git("ls-tree", "-r", "--name-only", flow.plan["a"].shelf.ref).split()
    assert "debris" in saved and "src/notes.txt" not in saved
    if end == "give up":
        flow.plan.release("a")
    flow.resume() if end == "park" else flow.wake()
    assert flow.claim().role == "implementer"
    assert (read(project, "src/a.txt"), read(project, "src/base.txt/inner")) == ("half\n", "inner\n")
    assert not (project.root / "debris").exists()


def test_an_unmarked_commit_that_was_never_handed_back_may_be_a_persons_and_stays(project):
    flow, _, _ = half_finished(project)
    head = project.git("rev-parse", "HEAD")
    flow.park()
    assert (project.git("rev-parse", "HEAD"), status(project)) == (head, [])


def test_refused_edits_are_kept_for_the_retry(project):
    flow, turn, _ = half_finished(project, "echo half > src/a.txt")
    refusal(flow.submit, turn, done(turn))
    assert flow.claim().refusal
    assert read(project, "src/a.txt") == "half\n"


def test_saved_edits_never_overwrite_what_a_person_has_made_since(project):
    flow, _, _ = half_finished(project, "mkdir src/d; echo half | tee src/{a.txt,base.txt,b,c,d/e,free}")
    flow.park()
    project.commit({"src/base.txt": "base, mine\n"})
    sh(project, "echo src/b >> .git/info/exclude; mkdir src/c; echo mine | tee src/{a.txt,b,c/inner,d}")
    before = everything(project)[1]
    flow.resume()
    flow.claim()
    assert everything(project)[1] == before | {"src/free": b"half\n"}


@pytest.mark.parametrize(
    "mischief",
    [
        "rm .gitignore",
        "rm .gitignore; git add -A; git commit -qm All",
        "git update-index --assume-unchanged README.md; echo x >> README.md",
        "git switch -qc other; echo x >> README.md; git commit -qam Mine; git branch -qD main",
        "git reset -q --hard HEAD~2",
        "mv src elsewhere; ln -s elsewhere src",
    ],
)
def test_a_park_undoes_a_workers_mischief_and_leaves_a_persons_files(project, mischief):
    project.commit({".gitignore": ".env\ndata/\n"})
    project.write({".env": "secret\n", "data/rows": "secret\n", "notes.txt": "secret\n"})
    flow, turn, before = half_finished(project, mischief)
    flow.abandon(turn)
    flow.park()
    assert everything(project) == before
    for ref in project.git("for-each-ref", "--format=%(refname)", "refs/fsm").split():
        assert project.git("ls-tree", ref, ".env", "data", "notes.txt") == ""


def test_an_ignored_file_in_a_tracked_ones_place_is_moved_aside(project):
    project.commit({".gitignore": "*.db\n"})
    flow, _, _ = half_finished(project, "rm README.md; mkdir README.md; echo rows > README.md/a.db")
    flow.park()
    assert read(project, "README.md") == "# Sample\n"
    assert [path.read_text() for path in project.root.rglob("a.db")] == ["rows\n"]
