"""`fsm verify --range`, `fsm stats` and the CI recipe, on fresh clones of a branch of three slices."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from attrs import evolve

import fsm
from fsm.git.change import ChangeId
from fsm.git.history import History
from fsm.store.location import locate
from fsm.testing.project import Project
from fsm.testing.scripted import ScriptedWorker
from fsm.workflow.commit_range import check_range
from fsm.workflow.receipts import message
from fsm.workflow.stats import stats
from tests.git.common import objections, sh
from tests.support import FILES, mission, receipt, task, work, write_policy

LINES = "".join(f"line {number}\n" for number in range(9))
FIXED = LINES.replace("line 4", "    c")
MEANWHILE = "sed 's/line 2/two\\nmore/' src/long.txt > new; mv new src/long.txt; git commit -qam Meanwhile"
ONE_BYTE = "sed 's/    c/     c/' src/long.txt > new; mv new src/long.txt; git commit -qa --amend --no-edit"


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """`main`, and `topic` with a mission's a, b and c. c changes one line of a file that `main` has."""
    folder = tmp_path_factory.mktemp("origin")
    apart = {"XDG_STATE_HOME": str(folder), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    with mock.patch.dict(os.environ, apart):
        project = Project.create(folder / "project", FILES | {"src/long.txt": LINES})
        write_policy(project)
        sh(project, "git add -A; git commit -qm Policy; git switch -qc topic")
        works = {"a": [work("a"), work("a", "a again\n")], "b": work("b")}
        works["c"] = {"src/long.txt": FIXED, "tests/c": "grep -q ' c' src/long.txt\n"}
        plan = [task("a"), task("b"), task("c", surfaces=["src/long.txt"])]
        assert fsm.run(mission(project), worker=ScriptedWorker(plan, works, reject=["a"])).state == "done"
    return project


@pytest.fixture
def clone(origin, fsm_project):
    sh(fsm_project, f"git fetch -qu '{origin.root}' main:main topic:topic; git switch -qf topic")
    return fsm_project


def test_a_one_line_fix_is_one_commit_of_that_line_and_its_test(clone):
    assert clone.git("log", "--format=%s", "main..topic").split("\n") == ["Add c", "Add b", "Add a"]
    assert clone.git("show", "--numstat", "--format=").split() == ["1", "1", "src/long.txt", "1", "0", "tests/c"]


def test_the_branch_verifies_as_it_is_and_nothing_is_written(clone):
    ran = clone.fsm("verify", "--range", "main..HEAD", "--rerun", "--json")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    said = [(item["slice"], item["outcome"], item["new_parent"]) for item in json.loads(ran.stdout)["commits"]]
    assert said == [(id, "accepted", False) for id in "abc"]
    assert clone.git("status", "--porcelain", "--ignored") == ""
    assert not (clone.root / ".git/fsm").exists() and "\n" not in clone.git("worktree", "list")


def test_rebased_it_is_the_same_change_and_a_rerun_proves_it_there(clone):
    sh(clone, f"git switch -q main; {MEANWHILE}; git rebase -q main topic")
    read, ran = (clone.fsm("verify", "--range", "main..HEAD", *more) for more in ([], ["--rerun"]))
    assert (read.returncode, read.stdout.count("same change on a new parent, accepted")) == (0, 3), read.stdout
    assert "--rerun" in read.stdout
    assert (ran.returncode, ran.stdout.count("same change on a new parent, proved there")) == (0, 3), ran.stdout


@pytest.mark.parametrize(
    "script", ["git cherry-pick -xs topic topic~2", "git format-patch --stdout main~..topic | git am -q"]
)
def test_cherry_picked_or_mailed_it_is_the_same_change(clone, script):
    sh(clone, f"git switch -q main; {MEANWHILE.replace('line 2', 'line 0')}; git switch -qc picked; {script}")
    checked = check_range(locate(clone), "main..HEAD")
    assert {(item.kind, item.new_parent, item.reasons) for item in checked} == {("slice", True, ())}


@pytest.mark.parametrize("before", ["true", f"git switch -q main; {MEANWHILE}; git rebase -q main topic"])
def test_one_byte_of_indentation_is_named(clone, before):
    sh(clone, f"{before}; {ONE_BYTE}")
    *others, last = check_range(locate(clone), "main..HEAD")
    (reason,) = last.reasons
    assert [item.reasons for item in others] == [(), ()]
    assert reason.code == "change-differs" and "src/long.txt" in reason.cause
    assert "`fsm check main..HEAD`" in reason.way_out


@pytest.mark.parametrize(
    ("files", "code"),
    [({"tests/new": "! grep -q ' c' src/long.txt\n"}, "check-failed"), ({"src/b.txt": "b\n"}, "not-red")],
)
def test_a_rerun_finds_what_does_not_hold_on_the_new_parent(clone, files, code):
    commit = clone.git("rev-parse", "topic" if code == "check-failed" else "topic~")
    sh(clone, "git switch -q main")
    clone.commit(files)
    sh(clone, f"git cherry-pick {commit}")
    if code == "not-red":  # git has dropped the part that was there already
        assert objections(clone, "HEAD~..HEAD") == ["change-differs"]
        reseal(clone)
    assert objections(clone, "HEAD~..HEAD") == []
    assert objections(clone, "HEAD~..HEAD", rerun=True) == [code]


def reseal(project, **changes):
    """Write a receipt that agrees with the last commit, as anyone can."""
    with History(project.root) as history:
        held = history.differences(*(history.tree_of(project.git("rev-parse", name)) for name in ("HEAD~", "HEAD")))
        text = message.write("Forged", evolve(receipt(project), change=ChangeId.of(history, held), **changes))
    project.git("commit", "-q", "--amend", "-m", text)


def test_a_rerun_refuses_a_change_to_the_policy(clone):
    sh(clone, "echo 'judges = 1' >> .agent/policy.toml; git commit -qa --amend --no-edit")
    reseal(clone)
    assert objections(clone, "HEAD~..HEAD", rerun=True) == ["outside-surfaces"]


def test_what_a_receipt_had_no_room_for_is_said_and_the_policy_stands_in(clone):
    long, broken = receipt(clone).checks[0]._replace(command="true " * 200), "echo false > tests/d; git add tests"
    sh(clone, f"{broken}; git commit -q --amend --no-edit")
    reseal(clone, checks=(long,))
    (checked,) = check_range(locate(clone), "HEAD~..HEAD", rerun=True)
    assert (checked.omitted, [reason.code for reason in checked.reasons]) == (("checks",), ["check-failed"])
    reseal(clone, commands=(long,))
    assert objections(clone, "HEAD~..HEAD", rerun=True) == ["rerun-impossible"]


@pytest.mark.parametrize(
    ("edit", "codes"),
    [
        ("1s/.*/Reworded (#12)/; s/^> .*/In my own words./", []),
        ("s/$/\\r/", []),
        ("/^Fsm-Stage: audit/d", ["receipt-unreadable"]),
        ("s/lane auto/lane full/", ["receipt-unreadable"]),
        ("s/version 2/version 3/", ["receipt-unreadable"]),
        ("/^Fsm-Receipt/d", ["receipt-missing"]),
        ("/^Fsm-/d", ["no-proof"]),
    ],
)
def test_an_edited_message(clone, edit, codes):
    sh(clone, f"git log -1 --format=%B | sed '{edit}' | git commit -q --amend --cleanup=verbatim -F -")
    assert objections(clone, "main..HEAD") == codes


def test_the_command_names_a_commit_without_a_receipt(clone):
    mine = clone.commit({"README.md": "Mine\n"}, "By hand \x1b[2J")
    ran = clone.fsm("verify", "--range", "main..")
    assert ran.returncode == 1
    assert f"{mine[:10]} [no-proof]" in ran.stdout and "README.md" in ran.stdout and "`fsm check main..`" in ran.stdout
    assert "\x1b" not in ran.stdout


SQUASH = "git switch -qc merged; git merge -q --squash topic; git commit -q"
AS_A_HOST_WOULD = """-m Topic -m "$(git log --reverse --format='* %B' main..topic)" """


@pytest.mark.parametrize(
    ("options", "code", "counted"),
    [("--no-edit", "squashed", 0), (AS_A_HOST_WOULD, "squashed", 3), ("-m Topic", "no-proof", 0)],
)
def test_a_squash_points_to_fsm_check(clone, options, code, counted):
    sh(clone, f"git switch -q main; {SQUASH} {options}")
    ((reason,),) = (item.reasons for item in check_range(locate(clone), "main..HEAD"))
    assert reason.code == code and "`fsm check main..HEAD`" in reason.way_out
    assert stats(locate(clone))["total"]["slices"] == counted


def recipe(project):
    page = (Path(__file__).parents[2] / "docs/receipts.md").read_text()
    script = re.search(r"      - run: \|\n((?:          .*\n)+)", page)[1]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"BASE": project.git("rev-parse", "main"), "PATH": path}
    return subprocess.run(["bash", "-ec", script], cwd=project.root, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        pytest.param("git switch -qc merged; git merge -q --no-edit topic", "clean merge", marks=pytest.mark.slow),
        pytest.param("git rebase -q main topic", "same change on a new parent", marks=pytest.mark.slow),
        (f"{SQUASH} --no-edit", "[squashed]"),
    ],
)
def test_the_ci_recipe_passes_sound_work_and_fails_broken_work(clone, script, said):
    sh(clone, f"git switch -q main; {MEANWHILE}; {script}")
    ran = recipe(clone)
    assert ran.returncode == 0 and said in ran.stdout, ran.stdout + ran.stderr
    sh(clone, "echo x > src/b.txt; git commit -qa --amend --no-edit")
    assert recipe(clone).returncode == 1


def test_stats_on_a_fresh_clone_count_a_picked_commit_once(clone, origin):
    figures = stats(locate(clone))
    counts = {name: figures["total"][name] for name in ("slices", "accepted", "rejected", "first_try", "attempts")}
    assert counts == {"slices": 3, "accepted": 3, "rejected": 1, "first_try": 2, "attempts": 4}
    spent = sum(turn.seconds for item in fsm.Workflow.open(origin).state.slices.values() for turn in item.turns)
    assert figures["total"]["seconds"] == pytest.approx(spent, abs=0.21)
    sh(clone, "git switch -q main; git cherry-pick topic; git merge -q --no-edit topic")
    assert stats(locate(clone)) == figures
