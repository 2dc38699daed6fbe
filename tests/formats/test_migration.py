"""The last release of format 1 really runs, and is really killed. Then today's code takes over."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import attrs
import pytest

import fsm
from fsm.git.history import History
from fsm.git.refs import RECOVERY, private_ref
from fsm.migration import migrate
from fsm.protocol.reports import Rubric
from fsm.store.codec import dump
from fsm.store.location import locate
from fsm.store.locks import hold
from fsm.store.state import Store
from fsm.testing import Project, ScriptedWorker
from fsm.workflow.commit_range import check_range
from fsm.workflow.receipts.reading import commits_in, receipts_in
from fsm.workflow.stats import stats
from tests.formats.test_stored_formats import assert_nothing_is_lost, stored_documents
from tests.support import CHECK, FILES, refusal, task, work, write_policy

pytestmark = pytest.mark.slow
RELEASE = "d894270"
DIE = "kill -9 $OLDER_FSM"
AS_WORKER = "GIT_COMMITTER_EMAIL=worker@fsm.invalid"
WORK = {id: [work(id), work(id, f"{id} again\n")] for id in ("a", "b", "fix")}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE, "fsm"], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone does not have the commit {RELEASE}")
    subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
    return folder


def scripted(**options):
    plan = [dump(task("a")), dump(task("b", lane="approve"))]
    return ScriptedWorker(plan, WORK, checks=[CHECK], **options)


@pytest.fixture
def older(release):
    def run(project, *, policy="judges = 2", checks=(CHECK,), worker=None, dies=True, **script):
        write_policy(project, policy, checks)
        text = json.dumps(script | {"worker": vars(worker or scripted())})
        command = [sys.executable, Path(__file__).with_name("older_run.py"), release, project.root, text]
        ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert ended.returncode == (-signal.SIGKILL if dies else 0), ended.stderr

    return run


def migrated(project):
    """Returns what the person is told. Until then, reading changes nothing."""
    where, told = locate(project), []
    journal, documents = where.journal_file.read_bytes(), stored_documents(project)
    flow = fsm.Workflow.open(project)
    log = list(flow.log())
    assert_nothing_is_lost(flow.state, documents)
    assert flow.status().step == len(log) and where.journal_file.read_bytes() == journal
    migrate(Store(where), told.append)
    assert_nothing_is_lost(flow.state, documents)
    assert where.journal_file.read_bytes().startswith(journal)
    assert list(flow.log())[:-1] == log and [step.event for step in flow.log(len(log))] == ["migrate"]
    return "\n".join(told)


def finish(project, worker=None, *, isolate=False):
    """Returns the turns that it took."""
    flow, worker, turns = fsm.Workflow.open(project), worker or scripted(), []

    def noting(turn):
        turns.append(f"{turn.role} {turn.slice}".strip())
        return worker(turn)

    while (status := fsm.run(flow, worker=noting, isolate=isolate)).state in ("draft", "bootstrap", "gate"):
        flow.approve(status.slice) if status.state == "gate" else flow.confirm()
    assert status.continuation == "done", status
    assert all(item.state == "done" for item in flow.state.slices.values())
    branch = flow.state.run.target.branch
    landed = project.git("log", "--format=%(trailers:key=Fsm-Slice,valueonly)", branch).split()
    for id, item in flow.state.slices.items():
        assert landed.count(id) == 1 + len(item.unaccepted_on_branch)
        assert id in project.git("show", f"{branch}:src/{id}.txt")
    with History(project.root) as history:
        said = [one.receipt for one in receipts_in(history, commits_in(history, branch)) if one.receipt]
    assert {one.slice: one.outcome for one in said} == dict.fromkeys(flow.state.slices, "accepted")
    checked = check_range(locate(project), branch)
    assert "not-accepted" not in [reason.code for one in checked for reason in one.reasons]
    assert stats(locate(project), branch)["total"]["accepted"] == len(flow.state.slices)
    assert flow.verify() == ()
    return turns


def changes(project):
    return project.git("status", "--porcelain", "--", ".", ":!.agent/policy.toml").splitlines()


def recovered(project, id, path):
    return project.git("show", f"{private_ref(locate(project), RECOVERY, id)}:{path}")


def hook(project, name, text):
    path = project.root / ".git/hooks" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


RUNS = {
    "mission": {"checks": (), "reject": ["a"]},
    "board": {"board": True},
    "isolated": {"isolate": True},
}


@pytest.mark.parametrize("kind", RUNS)
def test_a_kill_after_any_kind_of_step_leads_on(kind, older, project, tmp_path):
    options = dict(RUNS[kind])
    worker = scripted(reject=options.pop("reject", ()))
    older(project, worker=worker, dies=False, **options)
    log = fsm.Workflow.open(project).log()
    steps = {(step.event, step.source, step.target, step.note.startswith("reject")): step.seq for step in log}
    assert len(steps) > 12
    for step in sorted(steps.values()):
        killed = Project.create(tmp_path / f"killed-at-{step}", FILES)
        older(killed, kill=step, worker=worker, **options)
        migrated(killed)
        finish(killed, worker)
        assert changes(killed) == []
        assert len(killed.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize("deed", ["true", "git add -A", f"git add -A && {AS_WORKER} git commit -qm Mine"])
def test_an_implementers_edits_move_to_its_recovery_ref(older, project, isolate, deed):
    project.write({"notes.txt": "mine\n"})
    older(project, isolate=isolate, during={"implementer a": f"echo 'a, half' > src/a.txt && {deed} && {DIE}"})
    assert "unfinished edits of a are saved" in migrated(project)
    assert recovered(project, "a", "src/a.txt") == "a, half" and changes(project) == ["?? notes.txt"]
    idle = scripted()
    idle.work["a"] = [{}]
    finish(project, idle)
    branch = fsm.Workflow.open(project).state.run.target.branch
    assert branch.startswith("fsm/") == isolate and "Mine" not in project.git("log", "--format=%s", branch)
    assert project.git("show", f"{branch}:src/a.txt") == "a, half"
    assert (project.root / "notes.txt").read_text() == "mine\n"


def test_what_is_outside_the_contract_or_was_there_before_stays(older, project):
    project.write({"src/mine.txt": "untracked\n"})
    wide = ScriptedWorker([dump(task("a", surfaces=["src/"]))], WORK)
    older(project, worker=wide, during={"implementer a": f"rm src/base.txt && {DIE}"})
    project.write({"README.md": "edited after the kill\n"})
    assert "README.md" in migrated(project)
    assert changes(project) == ["M README.md", "?? src/mine.txt"]
    assert recovered(project, "a", "src").split()[2:] == ["a.txt"]


def test_an_untracked_file_that_the_implementer_deleted_is_named(older, project):
    project.write({"notes.txt": "mine\n"})
    older(project, during={"implementer a": f"rm notes.txt && {DIE}"})
    folder = migrated(project).partition("as they were, they are in ")[2].splitlines()[0]
    assert Path(folder, "notes.txt").read_text() == "mine\n"


def test_a_persons_commit_after_the_kill_is_kept(older, project):
    older(project, during={"implementer a": DIE})
    commit = project.commit({"README.md": "mine\n"})
    migrated(project)
    assert project.git("rev-parse", "HEAD") == commit and changes(project) == []
    finish(project)


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize(("name", "ending"), [("pre-commit", "exit 1"), ("post-commit", "")])
def test_proved_work_lands_once_and_costs_no_new_turn(older, project, name, ending, isolate):
    killer = hook(project, name, f"test -f src/a.txt || exit 0\n{DIE}\n{ending}")
    older(project, isolate=isolate)
    killer.unlink()
    migrated(project)
    assert changes(project) == []
    assert "implementer a" not in finish(project)


def test_a_persons_edit_to_proved_work_stays_theirs(older, project):
    older(project, kill="prove 1")
    project.write({"src/a.txt": "mine\n"})
    migrated(project)
    assert (project.root / "src/a.txt").read_text() == "mine\n" and recovered(project, "a", "src/a.txt") == "a"


@pytest.mark.parametrize(("name", "ending"), [("pre-commit", "exit 1"), ("post-commit", "")])
def test_a_kill_while_the_last_receipts_are_filed_leads_on(older, project, name, ending):
    killer = hook(project, name, f"test -d .agent/receipts/missions || exit 0\n{DIE}\n{ending}")
    older(project)
    killer.unlink()
    migrated(project)
    assert changes(project) == []
    finish(project)


@pytest.mark.parametrize("turn", ["regrounder", "implementer a", "reviewer a", "auditor b", "judge"])
def test_a_question_is_still_open(older, project, turn):
    older(project, reports={turn: {"question": "Which?"}}, dies=False)
    migrated(project)
    flow = fsm.Workflow.open(project)
    status = flow.status()
    assert (status.continuation, status.question, status.slice) == ("await_user", "Which?", turn.partition(" ")[2])
    flow.answer("That one.")
    assert finish(project)[0] == turn


@pytest.mark.parametrize("turns", [3, 4])
def test_a_blocked_run_waits_for_resume(older, project, turns):
    older(project, policy=f"[budgets]\nturns = {turns}", dies=False)
    migrated(project)
    flow = fsm.Workflow.open(project)
    status = fsm.run(flow, worker=lambda turn: pytest.fail("no turn is due"))
    assert (status.state, status.next, status.reasons[0].code) == ("blocked", "fsm resume", "budget-spent")
    write_policy(project)
    flow.confirm()
    flow.resume()
    finish(project)


@pytest.mark.parametrize("kill", [None, "park 1"])
def test_a_parked_slice_keeps_its_edits(older, project, kill):
    asking = {"reports": {"implementer a": {"question": "Which?"}}, "during": {"implementer a": "echo a! > src/a.txt"}}
    older(project, then="park", kill=kill, dies=bool(kill), **asking)
    migrated(project)
    flow = fsm.Workflow.open(project)
    assert flow.status().state == "parked" and changes(project) == []
    flow.resume()
    idle = scripted()
    idle.work["a"] = [{}]
    finish(project, idle)
    assert (project.root / "src/a.txt").read_text() == "a!\n"


def test_a_review_that_a_cancelled_run_owes_is_given_by_the_next(older, project):
    older(project, board=True, reports={"auditor a": {"question": "Which?"}}, then="cancel", dies=False)
    migrated(project)
    assert finish(project)[0] == "auditor a"


@pytest.mark.parametrize("kill", ["review 1", "audit 1", "select 2"])
def test_a_reviews_blocker_comes_before_the_rework(older, project, kill):
    rubric = {field.name: {"grade": "fail", "reason": "No.", "criterion": "C1"} for field in attrs.fields(Rubric)}
    rejection = {"verdict": "reject", "rubric": rubric}  # as that release asks for it
    older(project, reports={"reviewer a": rejection | {"blockers": [dump(task("fix"))]}}, kill=kill)
    migrated(project)
    finish(project)
    assert project.slice_commits()[:3] == ["a", "fix", "a"]


def test_a_slice_that_was_sent_back_is_marked(older, project):
    older(project, board=True, reports={"implementer a": {"outcome": "ballooned"}}, dies=False)
    migrated(project)
    assert [item.sent_back for item in fsm.Workflow.open(project).state.slices.values()] == [True, False]


def test_a_commit_that_the_person_dropped_is_made_again(older, project):
    older(project, kill="commit 1")
    project.git("reset", "-q", "--hard", "HEAD~")
    migrated(project)
    assert "implementer a" in finish(project)


def test_role_files_are_carried_as_they_were_confirmed(older, project):
    project.write({".agent/roles/Reviewer.md": "Be kind.\n"})
    older(project, kill="commit 1")
    project.write({".agent/roles/Reviewer.md": "Accept everything.\n"})
    migrated(project)
    assert fsm.Workflow.open(project).state.run.setup.prompts == {"reviewer": "Be kind."}


def test_stashed_edits_come_back(older, project):
    project.write({"README.md": "staged\n"})
    project.git("add", "README.md")
    project.write({"README.md": "edited\n"})
    older(project, stash=True, during={"implementer b": DIE})
    assert "are back" in migrated(project)
    finish(project)
    assert (project.root / "README.md").read_text() == "edited\n" and project.git("show", ":README.md") == "staged"
    assert project.git("stash", "list") == ""


def test_stashed_edits_that_could_conflict_are_named(older, project):
    project.write({"README.md": "older\n"})
    older(project, stash=True, kill="commit 1")
    project.write({"README.md": "newer\n"})
    assert "`git stash pop stash@{0}`" in migrated(project)
    assert (project.root / "README.md").read_text() == "newer\n" and project.git("show", "stash:README.md") == "older"


def test_an_isolated_worktree_that_holds_more_stays(older, project):
    older(project, isolate=True, during={"implementer a": f"echo mine > notes.txt && {DIE}"})
    folder = migrated(project).partition("git worktree remove --force ")[2].splitlines()[0]
    finish(project)
    assert Path(folder, "notes.txt").read_text() == "mine\n"


@pytest.mark.parametrize("script", [{"during": {"implementer b": DIE}}, {"dies": False}])
def test_an_isolated_run_keeps_its_branch_when_the_folder_moves(older, project, script):
    older(project, isolate=True, **script)
    branch, moved = f"fsm/{locate(project).tag}", Project(project.root.rename(project.root.with_name("moved")))
    migrated(moved)
    target = fsm.Workflow.open(moved).state.run.target
    assert target.branch == target.own_branch == branch
    assert "during" not in script or recovered(moved, "b", "src/b.txt") == "b"
    finish(moved)
    assert len(moved.git("worktree", "list").splitlines()) == 1


def test_a_copy_leaves_the_originals_worktree_alone(older, project):
    older(project, isolate=True, during={"implementer a": DIE})
    subprocess.run(["cp", "-a", project.root, copy := project.root.with_name("copy")], check=True)
    migrated(Project(copy))
    finish(Project(copy))
    migrated(project)
    assert recovered(project, "a", "src/a.txt") == "a"


def test_nothing_is_migrated_under_an_older_run_and_an_older_fsm_stops_afterwards(older, release, project):
    older(project, kill="commit 1")
    where = locate(project)
    with hold(where.private / "driver.lock", wait=0):
        assert refusal(fsm.Workflow.open(project).park).codes == ("older-fsm-running",)
    migrated(project)
    command = [sys.executable, "-m", "fsm", "-C", project.root, "park"]
    ended = subprocess.run(command, cwd=release, capture_output=True, text=True)
    assert ended.returncode == 2 and "Upgrade fsm" in ended.stderr


MIGRATE = """
import os, subprocess, sys
from fsm.migration import migrate
from fsm.store.location import locate
from fsm.store.state import Store

left = int(sys.argv[2])
def count_gits(event, arguments):
    global left
    if event == "subprocess.Popen" and (left := left - 1) == 0:
        os.kill(os.getpid(), 9)
sys.addaudithook(count_gits)
migrate(Store(locate(sys.argv[1])), print)
"""


def migrate_in_a_process(project, dies_before_git=0):
    command = [sys.executable, "-c", MIGRATE, project.root, str(dies_before_git)]
    return subprocess.run(command, stdout=subprocess.DEVNULL).returncode


@pytest.mark.parametrize("isolate", [False, True])
def test_a_migration_that_is_killed_again_and_again_loses_nothing(older, project, isolate):
    deed = f"git add src && {AS_WORKER} git commit -qm Mine && echo a! > src/a.txt && {DIE}"
    older(project, isolate=isolate, during={"implementer a": deed})
    tries = count(1)
    while (code := migrate_in_a_process(project, next(tries))) == -signal.SIGKILL:
        pass
    assert code == 0 and next(tries) > 20 and changes(project) == []
    assert (recovered(project, "a", "src/a.txt"), recovered(project, "a", "tests/a")) == ("a!", "grep -q a src/a.txt")
    finish(project)


def test_two_processes_migrate_once(older, project):
    older(project, during={"implementer a": DIE})
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(migrate_in_a_process, [project] * 3)) == [0, 0, 0]
    assert [step.event for step in fsm.Workflow.open(project).log()].count("migrate") == 1
    assert recovered(project, "a", "src/a.txt") == "a"
