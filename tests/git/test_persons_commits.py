"""A person's commit makes the run reground. It never fails the run, and is never undone."""

import shlex

import pytest

import fsm
from fsm.testing.scripted import ScriptedWorker
from tests.git.common import auto, is_in_history, objections, planned, read, sh, status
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
    flow.claim()
    project.write(work("a"))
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
    project.write(work("a"))
    assert flow.submit(turn, QUESTION).state == "awaiting_user"
    return flow, lambda: flow.answer("This one.")


def between_two_tries(project):
    flow = board(project, auto("a"))
    turn = flow.claim()
    project.write(work("a", "wrong\n"))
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


WAITS = [
    *(in_draft, in_bootstrap, parked_with_edits, parked_in_review, asked_by_the_implementer),
    *(between_two_tries, blocked, at_the_gate, in_the_stop_wave),
]


@pytest.mark.parametrize("wait", WAITS)
def test_a_commit_while_the_run_waits_is_kept(project, wait):
    flow, go_on = wait(project)
    mine = project.commit({"README.md": "# Mine\n"})
    go_on()
    assert fsm.run(flow, worker=worker("a")).state in ("done", "idle")
    assert flow.plan["a"].state == "done"
    assert project.slice_commits() == ["a"]
    assert is_in_history(project, mine)
    assert (read(project, "README.md"), status(project)) == ("# Mine\n", [])
    assert objections(project, f"{mine}..HEAD") == []


def test_a_commit_while_an_implementer_waits_outlives_a_cancel(project):
    flow, _ = asked_by_the_implementer(project)
    mine = project.commit({"src/a.txt": "mine\n"})
    flow.cancel()
    assert (project.git("rev-parse", "HEAD"), read(project, "src/a.txt"), status(project)) == (mine, "mine\n", [])


def test_amending_the_basis_while_an_implementer_waits_is_kept(project):
    flow, go_on = asked_by_the_implementer(project)
    mine = sh(project, "git commit -q --amend -m Reworded; git rev-parse HEAD")
    go_on()
    fsm.run(flow, worker=worker("a"))
    assert flow.plan["a"].attempts[0].contract.basis == mine


def test_switching_branches_while_parked_moves_the_run_and_not_the_old_branch(project):
    flow, go_on = parked_with_edits(project)
    main = sh(project, "git switch -qc mine; git rev-parse main")
    go_on()
    fsm.run(flow, worker=worker("a"))
    assert (project.git("branch", "--show-current"), project.git("rev-parse", "main")) == ("mine", main)
    assert project.slice_commits() == ["a"]


@pytest.mark.parametrize(
    "rewrite",
    ["echo mine >> README.md; git commit -qa --amend --no-edit", "git reset -q --hard HEAD~"],
    ids=["amended", "dropped"],
)
def test_a_rewritten_commit_under_review_is_proved_and_approved_anew(project, rewrite):
    flow, go_on = at_the_gate(project)
    mine = sh(project, f"{rewrite}; git rev-parse HEAD")
    go_on()  # it is about a commit that is gone
    assert fsm.run(flow, worker=worker("a")).state == "gate"
    go_on()
    assert fsm.run(flow, worker=worker("a")).state == "idle"
    lost, second = flow.plan["a"].attempts
    assert (lost.outcome, second.outcome, second.contract.basis) == ("lost", "accepted", mine)
    assert objections(project, f"{mine}..HEAD") == []
    if "amend" in rewrite:
        assert '"outcome": "lost"' in read(project, f".agent/receipts/a-{lost.digest[:10]}.json")


def spawned(script, tmp_path):
    """A worker in a process of its own, which runs `script` and then does slice a."""
    return f"sh -c {shlex.quote(script)} </dev/null; {worker('a').command(tmp_path / 'script.json')}"


@pytest.mark.parametrize("option", ["", "--amend"])
def test_a_commit_during_a_spawned_implementers_turn_is_not_undone(project, tmp_path, option):
    flow = planned(project, auto("a", surfaces=["src"]), policy="confine = false")
    person = f"env -u GIT_COMMITTER_NAME -u GIT_COMMITTER_EMAIL git commit {option} -qm Mine src/base.txt"
    meanwhile = f"grep -q mine src/base.txt || {{ echo mine >> src/base.txt; {person}; }}"
    assert fsm.run(flow, worker=spawned(meanwhile, tmp_path)).state == "idle"
    assert project.git("log", "-2", "--format=%s").splitlines() == ["Add a [a]", "Mine"]


def test_a_spawned_implementer_cannot_take_the_run_to_a_persons_other_branch(project, tmp_path):
    flow = board(project, auto("a"), policy="confine = false\n[budgets]\nattempts = 1")
    flow.advance()
    side = sh(project, "git branch side $(git commit-tree -p HEAD -m Mine HEAD^{tree}); git rev-parse side")
    ended = fsm.run(flow, worker=spawned("git switch -q side", tmp_path))
    assert "history-changed" in [reason.code for reason in ended.reasons]
    assert (project.git("branch", "--show-current"), project.git("rev-parse", "side")) == ("main", side)


def test_no_commit_goes_into_a_persons_rebase(project):
    flow = board(project, auto("a"))
    flow.advance()
    flow.park()
    sh(project, "GIT_SEQUENCE_EDITOR='echo break >>' git rebase -qi HEAD~")
    flow.resume()
    refused = refusal(fsm.run, flow, worker=worker("a"))
    assert refused.codes == ("tree-dirty",) and "unfinished rebase" in str(refused)
    sh(project, "git rebase --continue")
    assert fsm.run(flow, worker=worker("a")).state == "idle"


def test_a_persons_merge_is_not_taken_apart_by_a_cancel(project):
    sh(project, "git switch -qc side; echo side >> README.md; git commit -qam Side; git switch -q main")
    flow, _ = asked_by_the_implementer(project)
    sh(project, "git merge -q --no-commit side")
    assert refusal(flow.cancel).codes == ("git-busy",)
    sh(project, "git commit -qm Merge")
    assert flow.advance().state == "cancelled"
    assert ("side" in read(project, "README.md"), status(project)) == (True, [])


def test_linked_worktrees_and_nested_repositories_have_their_own_state(project):
    flow = board(project, auto("a"))
    flow.claim()
    sh(project, "git worktree add -q ../linked; git init -q inner")
    for other in ("../linked", "inner"):
        seen = fsm.Workflow.open(project.root / other).status()
        assert (seen.state, seen.slices) == ("idle", {})
