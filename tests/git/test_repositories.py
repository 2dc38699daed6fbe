"""Whole runs under reftable, in partial clones, around other repositories, and with new dependencies."""

import pytest

import fsm
from fsm.testing.project import Project
from tests.git.catalogue import NESTED, SUBMODULE
from tests.git.common import acting, auto, codes, files, objections, planned, read, sh, status, turns
from tests.support import FILES, task, work, worker

LONG_NAME = "feature/" + "/".join(["a-rather-long-name" * 5] * 3)


@pytest.fixture
def folder(fsm_project, tmp_path):
    """Every repository in it has an identity."""
    (tmp_path / "gitconfig").write_text("[user]\nname = A\nemail = a@invalid\n[init]\ndefaultBranch = main\n")
    return tmp_path


def run_mission(project, *, isolate=False):
    """Two slices side by side, one rejected once, with a person's commit meanwhile. Returns its branch."""
    scripted = worker("a", "b", reject=["a"])
    planned(project)
    flow = fsm.Workflow.start(project, fsm.Brief(mission="Add.", acceptance=("Added.",)), isolate=isolate, confirm=True)

    def take(turn):
        if (turn.slice, turn.role) == ("b", "reviewer"):
            sh(project, "git commit -q --allow-empty -m Mine")
        sh(turn.directory, "git log -1; git status; git diff")
        return scripted(turn)

    ended = fsm.run(flow, worker=take, jobs=2)
    assert (ended.state, ended.slices) == ("done", {"done": 2}), ended.reasons
    return ended.branch or "HEAD"


@pytest.mark.runners
@pytest.mark.parametrize(
    ("options", "script", "isolate"),
    [
        ("", f"git switch -qc {LONG_NAME}", False),
        ("", "git worktree add -q ../linked; cd ../linked", False),
        ("", "true", True),
        ("--object-format=sha256", "git worktree add -q ../linked; cd ../linked", True),
        ("--object-format=sha256", "git switch -q --detach", False),
    ],
    ids=["a long branch name", "a linked worktree", "isolated", "SHA-256, linked and isolated", "SHA-256, detached"],
)
def test_a_mission_under_reftable(new_git, folder, options, script, isolate):
    sh(folder, f"git init -q --ref-format=reftable {options} table")
    start = Project(folder / "table").commit(FILES, "Start")
    project = Project(folder / sh(folder / "table", f"{script}; pwd"))
    end = run_mission(project, isolate=isolate)
    assert project.git("show", f"{end}:src/a.txt") == "a again"
    assert objections(project, f"{start}..{end}", rerun=True) == ([] if isolate else ["no-proof"])
    assert status(project) == []
    assert project.git("for-each-ref", "refs/fsm") == ""
    project.git("fsck")


@pytest.mark.runners
def test_an_unfinished_cherry_pick_under_reftable(new_git, folder):
    sh(folder, "git init -q --ref-format=reftable table")
    project = Project(folder / "table")
    project.commit(FILES, "Start")
    flow = planned(project, auto("a"))
    sh(project, "git cherry-pick HEAD || true")
    assert codes(fsm.run(flow, worker=worker("a"))) == ["git-busy"]
    project.git("cherry-pick", "--abort")
    assert fsm.run(flow, worker=worker("a")).slices == {"done": 1}


@pytest.mark.parametrize("filter", ["tree:0", pytest.param("blob:none", marks=pytest.mark.slow)])
def test_a_mission_in_a_sparse_partial_clone_verifies_in_another(project, folder, filter):
    project.commit({"docs/guide.md": "guide\n"})
    start = project.commit({"docs/guide.md": "guide, again\n"})
    clone = "git -C {0} config uploadpack.allowFilter true; git clone -q --filter={1} {2} file://$PWD/{0} {3}"
    sh(folder, clone.format("project", filter, "--sparse", "partial"))
    partial = Project(folder / "partial")
    partial.git("sparse-checkout", "set", "src", "tests")
    run_mission(partial)
    assert (status(partial), (partial.root / "docs").exists()) == ([], False)
    sh(folder, "git -C project pull -q --ff-only ../partial; " + clone.format("project", filter, "--no-checkout", "ci"))
    assert objections(folder / "ci", f"{start}..HEAD", rerun=True) == ["no-proof"]


def test_a_check_fetches_what_a_partial_clone_lacks_of_the_base(project, folder):
    planned(project)
    project.commit({".agent/policy.toml": read(project, ".agent/policy.toml")})
    project.commit(work("a") | {"src/base.txt": "base, changed\n"})
    sh(project, 'git config uploadpack.allowFilter true; git clone -q --filter=tree:0 "file://$PWD" ../partial')
    ran = Project(folder / "partial").fsm("check", "HEAD~..HEAD")
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.mark.parametrize(
    ("script", "surface"),
    [(NESTED.format("lib"), "lib/lib.txt"), pytest.param(SUBMODULE, "lib/**", marks=pytest.mark.slow)],
)
def test_a_surface_in_another_repository_is_named_before_any_worker_starts(project, folder, script, surface):
    sh(project, script)
    flow = planned(project, auto("a", surfaces=["src", surface]))
    fsm.run(flow, worker=worker("a"))
    assert (flow.plan["a"].state, turns(flow)) == ("scope", 0)
    assert surface in flow.plan["a"].comments[-1].text


def test_wide_surfaces_land_nothing_in_a_persons_nested_repository(project):
    sh(project, NESTED.format("lib"))
    flow, before = planned(project, auto("a", surfaces=["**"])), files(project)
    held = fsm.run(flow, worker=acting("mkdir -p lib; echo x > lib/lib.txt", "a"), stash=True)
    assert codes(held) == ["files-in-the-way"] and "lib" in held.reasons[0].cause
    assert files(project) == before


def test_a_person_moves_a_submodule_meanwhile_and_a_slice_removes_it(project, folder):
    sh(project, SUBMODULE)
    flow = planned(project, task("a", commands=["sh tests/a && test -e lib/lib.txt"]))
    assert fsm.run(flow, worker=worker("a")).state == "gate"
    sh(project, "echo two >> lib/lib.txt; git -C lib commit -qam Two; git commit -qam 'Move lib'")
    flow.approve("a")
    assert fsm.run(flow).state == "idle"
    assert (status(project), turns(flow)) == ([], 1)
    flow.plan.add(auto("b", surfaces=["src", "lib", ".gitmodules"]), release=True)
    assert fsm.run(flow, worker=acting("rm -r lib .gitmodules", "b")).slices == {"done": 2}
    assert (project.git("ls-files", "lib"), read(project, "lib/lib.txt")) == ("", "lib\ntwo\n")


def test_a_later_slice_gets_what_an_earlier_one_installed_and_the_persons_copy_is_untouched(project):
    project.commit({".gitignore": "node_modules/\n", "package.json": "{}\n"})
    project.write({"node_modules/old/index.js": "old\n"})
    uses = "sh tests/{} && cat node_modules/old/index.js node_modules/new/index.js"
    flow = planned(
        project,
        auto("a", surfaces=["src/a.txt", "package.json"], commands=[uses.format("a")]),
        task("b", needs=["a"], commands=[uses.format("b")]),
    )
    install = """mkdir node_modules/new; echo new > node_modules/new/index.js
        echo '{"dependencies": {"new": "1"}}' > package.json"""
    scripted = acting(f"if grep -q new package.json; then cat node_modules/new/index.js; else {install}; fi", "a", "b")
    assert fsm.run(flow, worker=scripted).state == "gate"
    project.commit({"README.md": "Mine\n"})
    flow.approve("b")
    assert fsm.run(flow).slices == {"done": 2}
    assert (turns(flow, "a"), turns(flow, "b"), sh(project, "ls node_modules")) == (1, 1, "old")
    assert any("install them yourself" in note for note in flow.notes)
