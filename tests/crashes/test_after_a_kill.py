"""What a person does between the kill and the restart."""

import pytest

import fsm
from tests.crashes.conftest import slow
from tests.crashes.scenarios import SCENARIOS
from tests.support import refusal, task, work, worker

MINE = {"README.md": "# Mine\n"}
PROVED, STAGED, COMMITTED = "after append prove", "before git commit #1 since prove", "before append commit"
RECEIPT_STAGED = "before git commit #1 since plan"


def restart(trial, **options):
    return fsm.run(trial.project, worker=worker("a"), **options)


def commit_only(project, files):
    project.write(files)
    project.git("commit", "-qm", "A person's commit", "--", *files)
    return project.git("rev-parse", "HEAD")


def touching(project, path):
    return project.git("log", "--format=%s", "--", path).splitlines()


@pytest.mark.parametrize("point", [STAGED, RECEIPT_STAGED, *slow("during implementer", COMMITTED)])
def test_a_persons_commit_is_kept_and_the_slice_is_committed_once(killed, point):
    trial = killed(point)
    project, mine = trial.project, commit_only(trial.project, MINE)
    assert restart(trial).state == "done"
    assert mine in project.git("rev-list", "HEAD")
    assert project.slice_commits() == ["a"]
    assert touching(project, "README.md") == ["A person's commit", "Start"]
    assert project.git("status", "--porcelain") == "?? notes.txt"
    assert len(list((project.root / ".agent/receipts/missions").iterdir())) == 1


@pytest.mark.parametrize("point", [PROVED, *slow(COMMITTED)])
def test_edits_after_the_proof_stay_in_the_tree_and_out_of_the_commit(killed, point):
    trial = killed(point)
    project, edits = trial.project, MINE | {"src/a.txt": "a, and mine\n"}
    project.write(edits)
    assert refusal(restart, trial).codes == ("tree-dirty",)
    assert project.git("show", "HEAD:src/a.txt") == "a"
    assert restart(trial, stash=True).state == "done"
    assert {name: (project.root / name).read_text() for name in edits} == edits
    assert touching(project, "README.md") == ["Start"]


def test_what_a_person_only_staged_is_saved(killed):
    project = (trial := killed(PROVED)).project
    project.write(MINE)
    project.git("add", *MINE)
    project.write({"README.md": "# Mine, later\n"})
    trial.flow.park()
    assert (project.root / "README.md").read_text() == "# Mine, later\n"
    saved = project.git("for-each-ref", "--format=%(refname)", "refs/fsm/recovery")
    assert project.git("show", f"{saved}:README.md") == "# Mine"


def test_the_commit_does_not_land_on_a_branch_that_a_person_switched_to(killed):
    project = (trial := killed(STAGED)).project
    project.git("switch", "-qc", "mine")
    assert trial.flow.advance().reasons[0].code == "head-moved"
    assert project.slice_commits() == []
    project.git("switch", "-q", "main")
    assert restart(trial).state == "done"
    assert project.slice_commits() == ["a"]


def test_work_that_a_person_committed_as_their_own_is_never_taken_for_proved(killed):
    project = (trial := killed(STAGED)).project
    mine = project.commit(MINE)  # with all that the controller had staged
    restart(trial)
    assert mine in project.git("rev-list", "HEAD")
    assert (project.slice_commits(), trial.flow.plan["a"].attempts) == ([], ())
    assert trial.flow.plan["a"].state != "done"


def test_an_edit_during_a_dead_workers_turn_passes_for_the_workers_and_is_saved(killed):
    """Nothing tells the two apart. Outside the surfaces the edit is refused, and ends under a recovery ref."""
    trial = killed("during implementer")
    trial.project.write(MINE)
    assert restart(trial).state == "blocked"
    assert trial.project.slice_commits() == []
    assert trial.project.git("show", f"{trial.flow.plan['a'].shelf.ref}:README.md") == "# Mine"


def test_a_commit_amended_before_it_was_recorded_is_proved_again(killed):
    """It looks like a hook's rewrite: the commit is taken back, and its files stay."""
    trial = killed(COMMITTED)
    trial.project.write({"src/a.txt": "unproved\n"})
    trial.project.git("commit", "-qa", "--amend", "--no-edit")
    trial.flow.advance()
    assert trial.project.slice_commits() == []
    assert (trial.project.root / "src/a.txt").read_text() == "unproved\n"
    assert trial.flow.status().role == "implementer"


@pytest.mark.parametrize("point", [STAGED, RECEIPT_STAGED])
def test_cancel_leaves_a_clean_tree(killed, point):
    trial = killed(point)
    assert trial.flow.cancel().state == "cancelled"
    assert trial.project.slice_commits() == ["a"]
    assert trial.project.git("status", "--porcelain") == "?? notes.txt"


def test_a_slice_released_while_the_receipt_was_half_filed_is_worked_on(killed):
    trial = killed(RECEIPT_STAGED)
    trial.flow.plan.add(task("b"), release=True)
    assert fsm.run(trial.project, worker=worker("a", "b")).state == "done"
    assert trial.project.slice_commits() == ["a", "b"]
    assert trial.project.git("status", "--porcelain") == "?? notes.txt"


@pytest.mark.parametrize("point", ["after git update-index #", "before append tidy"])
def test_edits_that_were_half_shelved_come_back_whole(killed, point):
    trial = killed("after append park", halt="park")
    trial.kill_at(point)
    trial.flow.resume()
    trial.flow.advance()
    assert {name: (trial.project.root / name).read_text() for name in work("a")} == work("a")


@pytest.mark.parametrize("point", ["after git stash store", "before git stash drop"])
def test_a_stash_that_was_half_made_or_half_brought_back_comes_back_once(killed, point):
    trial = killed(point, **SCENARIOS["cancelled"]._asdict())
    trial.finish()
    trial.check_end()


def test_a_worker_that_always_takes_the_controller_down_spends_the_budget(killed):
    trial = killed("after append confirm")
    policy = trial.project.root / ".agent/policy.toml"
    policy.write_text(policy.read_text().replace("10_000", "3"))
    trial.flow.confirm()
    for _ in range(3):
        trial.kill_at("during regrounder")
    status = restart(trial)
    assert (status.state, status.spent["turns"]) == ("blocked", 3)


def test_refused_attempts_are_still_counted(killed):
    trial = killed("after append fail", fails_first=True)
    status = fsm.run(trial.project, worker=lambda turn: "No report.")
    assert status.state == "blocked" and "attempts: 3 of 3" in status.reasons[0].cause
    assert [step.event for step in trial.flow.log()].count("fail") == 3
