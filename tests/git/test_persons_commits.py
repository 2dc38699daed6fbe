"""A person commits, amends, pulls and switches branch at any time. It never fails the run, and is never undone."""

import pytest

import fsm
from fsm.testing.project import Project
from fsm.testing.scripted import ScriptedWorker
from tests.git.common import auto, codes, everything, is_in_history, objections, planned, read, sh, status, turns
from tests.support import BRIEF, CHECK, board, done, mission, play_until, refusal, task, work, worker

QUESTION = {"version": 1, "summary": "Unsure.", "outcome": "blocked", "question": "Which one?"}


def in_draft(project):
    flow = fsm.Workflow.start(project, BRIEF, checks=[CHECK])
    return flow, flow.confirm


def in_bootstrap(project):
    flow = mission(project, checks=())
    assert fsm.run(flow, worker=ScriptedWorker(checks=[CHECK])).state == "bootstrap"
    return flow, flow.confirm


def parked_with_edits(project):
    flow = board(project, auto("a"))
    Project(flow.claim().directory).write(work("a"))
    flow.park()
    return flow, flow.resume


def parked_in_review(project):
    flow = board(project, auto("a"), policy="[lanes]\nreview_auto = true")
    play_until(flow, worker("a"), "reviewer")
    flow.park()
    return flow, flow.resume


def asked_by_the_implementer(project):
    flow = board(project, auto("a"))
    turn = flow.claim()
    Project(turn.directory).write(work("a"))
    assert flow.submit(turn, QUESTION).state == "awaiting_user"
    return flow, lambda: flow.answer("This one.")


def between_two_tries(project):
    flow = board(project, auto("a"))
    turn = flow.claim()
    Project(turn.directory).write(work("a", "wrong\n"))
    refusal(flow.submit, turn, done(turn))
    return flow, flow.status


def blocked(project):
    flow = board(project, auto("a"), policy="[budgets]\nattempts = 1")
    assert fsm.run(flow, worker=lambda turn: "no report").state == "blocked"
    return flow, flow.resume


def at_the_gate(project):
    flow = board(project, task("a"))
    assert fsm.run(flow, worker=worker("a")).state == "gate"
    return flow, lambda: flow.approve("a")


def in_the_stop_wave(project):
    flow, scripted = mission(project), worker("a")
    turn = play_until(flow, scripted, "judge")
    flow.submit(turn, scripted(turn))
    return flow, flow.status


def slow(*values, **options):
    return pytest.param(*values, marks=pytest.mark.slow, **options)


RARE = (in_bootstrap, parked_in_review, asked_by_the_implementer, between_two_tries, blocked, at_the_gate)


@pytest.mark.parametrize("wait", [in_draft, parked_with_edits, in_the_stop_wave, *map(slow, RARE)])
def test_a_commit_while_the_run_waits_is_kept(project, wait):
    flow, go_on = wait(project)
    mine = project.commit({"README.md": "# Mine\n"})
    go_on()
    assert fsm.run(flow, worker=worker("a")).state in ("done", "idle")
    assert flow.plan["a"].state == "done"
    assert project.slice_commits() == ["a"]
    assert is_in_history(project, mine)
    assert (read(project, "README.md"), status(project)) == ("# Mine\n", [])
    assert objections(project, "HEAD") == ["no-proof"] * 2  # the first commit, and theirs


DIRTY = "echo staged >> README.md; git add README.md; echo unstaged >> README.md; echo mine > notes.txt"
ACTS = {
    "commit": "echo $RANDOM >> mine; git add mine; git commit -qm Mine mine",
    "amend": "echo $RANDOM >> mine; git add mine; git commit -q --amend -m Amended mine; "
    "git reflog expire --expire=now --all; git gc -q --prune=now",
    "pull": "rm -rf ../other; git clone -q . ../other; cd ../other; echo $RANDOM >> theirs; git add theirs; "
    "git -c user.name=B -c user.email=b@invalid commit -qm Theirs; cd ../project; git pull -q --ff-only ../other",
    "switch and back": "git switch -qC side; echo $RANDOM >> mine; git add mine; git commit -qm Side mine; "
    "git switch -q main",
}


@pytest.mark.parametrize(
    "act",
    [
        pytest.param("; ".join(ACTS[name] for name in ("amend", "commit", "pull", "switch and back")), id="all"),
        *(slow(ACTS[k], id=k) for k in ACTS),
    ],
)
def test_git_is_used_during_each_turn_and_at_the_gate_with_a_dirty_tree(project, act):
    sh(project, DIRTY)
    flow, scripted, roles = planned(project, task("a")), worker("a"), []

    def meanwhile(turn):
        roles.append(turn.role)
        sh(project, act)
        return scripted(turn)

    assert fsm.run(flow, worker=meanwhile).state == "gate"
    mine, edits = sh(project, f"{act}; git rev-parse HEAD"), sh(project, "git diff; git diff --cached; cat notes.txt")
    assert project.slice_commits() == []
    flow.approve("a")
    assert fsm.run(flow, worker=meanwhile).state == "idle"
    assert roles == ["implementer", "reviewer", "auditor"]
    assert (project.git("rev-parse", "HEAD~"), project.slice_commits()) == (mine, ["a"])
    assert sh(project, "git diff; git diff --cached; cat notes.txt") == edits
    assert objections(project, f"{mine}..HEAD") == []


@pytest.mark.parametrize("away", ["git switch -q older", slow("git switch -q --detach"), slow("git switch -qc newer")])
def test_a_mission_ends_on_its_own_branch_while_the_person_is_on_another(project, tmp_path, away):
    project.git("branch", "older")
    project.commit({"newer": "x\n"})
    flow, scripted, left = mission(project), worker("a"), []

    def meanwhile(turn):
        if turn.writes:
            sh(project, f"{away}; {DIRTY}; echo mine > src/a.txt")
            left.append(everything(project))
        return scripted(turn)

    assert fsm.run(flow, worker=meanwhile).state == "done"
    assert [everything(project)] == left
    assert (project.git("show", "main:src/a.txt"), objections(project, "main~..main")) == ("a", [])


@pytest.mark.parametrize("gone", ["git branch -m main other", slow("git switch -qc other; git branch -qD main")])
def test_a_branch_that_has_gone_holds_the_slice_until_it_is_back(project, gone):
    flow, approve = at_the_gate(project)
    sh(project, gone)
    approve()
    (reason,) = fsm.run(flow, worker=worker("a")).reasons
    assert reason.code == "branch-missing"
    sh(project, reason.way_out.split("`")[1])
    assert fsm.run(flow, worker=worker("a")).state == "idle"
    assert (project.git("show", "main:src/a.txt"), project.slice_commits(), turns(flow)) == ("a", [], 1)


def test_a_commit_while_an_implementer_waits_outlives_a_cancel(project):
    flow, _ = asked_by_the_implementer(project)
    mine = project.commit({"src/a.txt": "mine\n"})
    flow.cancel()
    assert (project.git("rev-parse", "HEAD"), read(project, "src/a.txt"), status(project)) == (mine, "mine\n", [])


def test_a_basis_that_the_person_takes_off_the_branch_does_not_come_back_with_the_slice(project):
    flow = planned(project, task("a"))
    kept = project.commit({".agent/policy.toml": read(project, ".agent/policy.toml")})
    project.commit({"regretted": "x\n"})
    assert fsm.run(flow, worker=worker("a")).state == "gate"
    project.git("reset", "-q", "--hard", kept)
    flow.approve("a")
    assert fsm.run(flow, worker=worker("a")).state == "idle"
    assert (project.git("rev-parse", "HEAD~"), project.git("ls-files", "regretted"), turns(flow)) == (kept, "", 1)


def test_a_commit_that_conflicts_with_approved_work_has_it_mended_and_approved_anew(project):
    flow, approve = at_the_gate(project)
    mine = project.commit({"src/a.txt": "mine\n"})
    approve()
    assert fsm.run(flow, worker=worker("a")).state == "gate"
    assert project.git("rev-parse", "HEAD") == mine
    approve()
    assert fsm.run(flow, worker=worker("a")).state == "idle"
    assert [attempt.outcome for attempt in flow.plan["a"].attempts] == ["lost", "accepted"]
    assert objections(project, f"{mine}..HEAD") == []


@pytest.mark.parametrize("rewrite", ["git rebase -qf HEAD~", slow("git commit -q --amend -m Reworded")])
def test_a_mission_ends_although_the_person_rewrites_what_has_landed(project, rewrite):
    flow, _ = in_the_stop_wave(project)
    mine = sh(project, f"export GIT_COMMITTER_NAME=other; {rewrite}; git rev-parse HEAD")
    assert fsm.run(flow, worker=worker("a")).state == "done"
    assert (project.git("rev-parse", "HEAD"), turns(flow)) == (mine, 1)


CLASH = "git switch -qc side; echo side > README.md; git commit -qam Side; git switch -q main\n"
CLASH += "echo one > README.md; git commit -qam One; echo two > README.md; git commit -qam Two\n"
UNFINISHED = [
    ("revert", "git revert HEAD~ || true"),
    ("cherry-pick", "git cherry-pick side || true; echo both > README.md; git add README.md"),
    slow("revert", "git revert --no-commit HEAD"),
    slow("merge", "git merge side || true"),
    slow("rebase", "GIT_SEQUENCE_EDITOR='echo break >>' git rebase -qi HEAD~"),
]


@pytest.mark.parametrize(("operation", "script"), UNFINISHED)
def test_nothing_lands_in_an_unfinished_operation(project, operation, script):
    flow = board(project, auto("a"))
    turn = flow.claim()
    sh(project, CLASH + script)
    before = everything(project)
    flow.submit(turn, worker("a")(turn))
    held = fsm.run(flow, worker=worker("a"), stash=True)
    assert codes(held) == ["git-busy"] and f"git {operation} --abort" in held.reasons[0].way_out
    assert everything(project) == before
    project.git(operation, "--abort")
    assert fsm.run(flow, worker=worker("a")).state == "idle"
    assert (project.slice_commits(), turns(flow), status(project)) == (["a"], 1, [])


def test_a_run_that_starts_in_a_rebase_does_not_land_on_its_detached_head(project):
    sh(project, f"{CLASH}git rebase side || true")
    flow, before = planned(project, auto("a")), everything(project)
    assert refusal(fsm.run, flow, worker=worker("a")).codes == ("git-busy",)
    assert everything(project) == before
    project.git("rebase", "--abort")
    assert fsm.run(flow, worker=worker("a")).state == "idle"
    assert (project.git("branch", "--show-current"), project.slice_commits()) == ("main", ["a"])


def test_linked_worktrees_and_nested_repositories_have_their_own_state(project):
    board(project, auto("a"))
    sh(project, "git worktree add -q ../linked; git init -q inner")
    for other in ("../linked", "inner"):
        seen = fsm.Workflow.open(project.root / other).status()
        assert (seen.state, seen.slices) == ("idle", {})
