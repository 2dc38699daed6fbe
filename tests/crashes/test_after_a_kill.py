"""What a person does between the kill and the restart."""

import signal

import pytest

import fsm
from fsm.git import branch
from tests.crashes.conftest import slow
from tests.crashes.scenarios import FOUR, SCENARIOS
from tests.crashes.triggers import kill_the_fast_forward
from tests.support import task, work, worker

MINE = {"diary.txt": "Mine\n"}
HANDED_IN, PROVED, COMMITTED = "after append hand_in", "after append prove", "after append commit"
MOVED, CLOSING = "after fast-forward #1 in land", "before append close"


def restart(trial, **options):
    return fsm.run(trial.project, worker=worker("a"), **options)


def commit_only(project, files):
    project.write(files)
    project.git("add", "--", *files)
    project.git("commit", "-qm", "A person's commit", "--", *files)
    return project.git("rev-parse", "HEAD")


def events(trial):
    return [step.event for step in trial.flow.log()]


@pytest.mark.parametrize("point", [MOVED, *slow("during implementer", COMMITTED, CLOSING)])
def test_a_persons_commit_is_kept_and_the_slice_lands_once(killed, point):
    trial = killed(point)
    project, mine = trial.project, commit_only(trial.project, MINE)
    assert restart(trial).state == "done"
    assert mine in project.git("rev-list", "HEAD")
    assert project.slice_commits() == ["a"] and events(trial).count("hand_in") == 1
    assert trial.status() == trial.persons_status


def test_a_persons_file_where_the_slice_is_about_to_land_is_kept(killed):
    project = (trial := killed(COMMITTED)).project
    project.write({"src/a.txt": "mine\n"})
    assert [reason.code for reason in restart(trial, stash=True).reasons] == ["files-in-the-way"]
    assert ((project.root / "src/a.txt").read_text(), project.slice_commits()) == ("mine\n", [])
    project.write({"src/a.txt": None})
    assert restart(trial).state == "done"
    assert project.slice_commits() == ["a"]


def test_the_commit_does_not_land_on_a_branch_that_a_person_switched_to(killed):
    project = (trial := killed(COMMITTED)).project
    project.git("switch", "-qc", "mine")
    assert restart(trial).state == "done"
    assert project.slice_commits() == [] and not (project.root / "src/a.txt").exists()
    project.git("switch", "-q", "main")
    assert project.slice_commits() == ["a"]


def test_work_that_a_person_committed_as_their_own_is_never_taken_for_proved(killed):
    project = (trial := killed(COMMITTED)).project
    mine = commit_only(project, work("a"))
    restart(trial)
    assert mine in project.git("rev-list", "HEAD")
    assert project.slice_commits() == [] and trial.flow.plan["a"].state != "done"


def test_a_commit_amended_before_it_was_recorded_is_not_taken_for_the_slices(killed):
    project = (trial := killed(MOVED)).project
    project.write({"src/a.txt": "unproved\n"})
    project.git("commit", "-q", "--amend", "--no-edit", "src/a.txt")
    trial.flow.advance()
    assert (project.root / "src/a.txt").read_text() == "unproved\n"
    assert "land" not in events(trial) and trial.flow.plan["a"].attempts[-1].outcome == "lost"


@pytest.mark.parametrize("refs_too", [False, True])
@pytest.mark.parametrize("point", [COMMITTED, *slow("during implementer", HANDED_IN, MOVED, CLOSING)])
def test_cancel_works_after_git_has_pruned(killed, point, refs_too):
    trial = killed(point)
    trial.prune(refs_too=refs_too)
    assert trial.flow.cancel().state == "cancelled"
    has_landed = point in (MOVED, CLOSING)
    assert (trial.project.slice_commits(), trial.flow.plan["a"].state == "done") == (["a"] * has_landed, has_landed)
    assert trial.status() == trial.persons_status and trial.flow.verify() == ()


@pytest.mark.parametrize("point", [HANDED_IN, *slow(PROVED, COMMITTED)])
def test_work_that_git_pruned_once_its_refs_were_deleted_is_done_again(killed, point):
    trial = killed(point, prunes=True, deletes_refs=True)
    trial.finish()
    trial.check_end()
    assert "lose" in events(trial)


def test_git_prunes_no_accepted_work_while_its_rebase_is_unrecorded(killed):
    trial = killed("before append rebase", **SCENARIOS["four-pruned"]._asdict())
    trial.finish()
    trial.check_end()


@pytest.mark.parametrize(("number", "stride"), [(signal.SIGKILL, 8), *slow((signal.SIGKILL, 1), (signal.SIGTERM, 1))])
def test_a_fast_forward_whose_own_process_is_killed_lands_once(killed, monkeypatch, tmp_path, number, stride):
    """It is killed later each time, until it gets through. A lock that it leaves is named."""
    trial, note, locks = killed(COMMITTED, **FOUR._replace(slices="ab")._asdict()), tmp_path / "killed", set()
    monkeypatch.setattr(branch, "LOCK_PATIENCE", 0)
    for calls in range(stride, 100, stride):
        note.unlink(missing_ok=True)
        with monkeypatch.context() as patch:
            kill_the_fast_forward(patch, calls, number, note)
            status = trial.flow.advance()
        if not note.exists():
            break
        assert not any(reason.action is not fsm.Action.RUN for reason in status.reasons)
        if (lock := trial.project.root / ".git/index.lock").exists():
            locks.add(calls)
            for reason in trial.flow.advance().reasons:
                assert reason.code == "git-locked" and str(lock) in reason.cause
            lock.unlink()
    assert calls > 2 * stride
    # SIGTERM leaves it only by cutting short its very removal, which is the last call.
    assert locks if number == signal.SIGKILL else locks <= {calls - 1}
    trial.finish()
    trial.check_end(holds=["landing-failed", "git-locked"])


def test_a_slice_released_while_the_mission_was_closing_is_worked_on(killed):
    trial = killed(CLOSING)
    trial.flow.plan.add(task("b"), release=True)
    assert fsm.run(trial.project, worker=worker("a", "b")).state == "done"
    assert trial.project.slice_commits() == ["a", "b"]
    assert trial.status() == trial.persons_status


@pytest.mark.parametrize("point", ["before git commit-tree #1 in clean_up", "before git update-ref #1 in clean_up"])
def test_edits_that_were_half_saved_come_back_whole(killed, point):
    trial = killed("after append park", halt="park")
    trial.kill_at(point)
    trial.flow.resume()
    directory = trial.flow.claim().directory
    assert {name: (directory / name).read_text() for name in work("a")} == work("a")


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
    trial = killed("after append refuse", fails_first=True)
    status = fsm.run(trial.project, worker=lambda turn: "No report.")
    assert status.state == "blocked" and "attempts: 3 of 3" in status.reasons[0].cause
    assert (events(trial).count("refuse"), events(trial).count("fail")) == (1, 2)
