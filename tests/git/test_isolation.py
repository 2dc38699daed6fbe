"""An isolated run works in a worktree and on a branch of its own."""

import shutil

import pytest

import fsm
from fsm.checkout.isolation import close_workspace, open_workspace, workspace_of
from fsm.cli.output import status_text
from fsm.protocol.policy import CheckoutSettings
from fsm.store.location import locate
from tests.git.common import auto, everything, objections, planned, read, sh, status
from tests.support import BRIEF, CHECK, refusal, task, work, worker

EDITS = "echo staged >> README.md; git add README.md; echo unstaged >> README.md; echo mine > notes.txt"


def workspace(project):
    return workspace_of(locate(project))


def merge_as_printed(project, flow):
    sh(project, status_text(flow.status()).partition("To merge it: ")[2].splitlines()[0] + " --no-edit")


def run(flow, *ids):
    return fsm.run(flow, worker=worker(*ids), isolate=True)


def test_a_mission_leaves_the_persons_checkout_alone_and_merges_as_printed(project):
    sh(project, EDITS)
    before, start = everything(project), project.git("rev-parse", "HEAD")
    flow = fsm.Workflow.start(project, BRIEF, checks=[CHECK], isolate=True)
    flow.confirm()
    assert fsm.run(flow, worker=worker("a")).state == "done"
    assert everything(project) == before
    assert not workspace(project).exists() and "\n" not in project.git("worktree", "list")
    merge_as_printed(project, flow)
    assert project.slice_commits() == ["a"]
    assert status(project) == ["MM README.md", "?? .agent/policy.toml", "?? notes.txt"]
    assert objections(project, f"{start}..HEAD") == []


def test_a_board_is_approved_from_the_main_checkout_while_the_person_commits_there(project):
    flow, scripted, left = planned(project, task("a")), worker("a"), []

    def while_the_person_works(turn):
        assert turn.directory != project.root
        project.commit({"README.md": f"During the {turn.role}'s turn\n"})
        sh(project, EDITS)
        left.append(everything(project))
        return scripted(turn)

    assert fsm.run(flow, worker=while_the_person_works, isolate=True).state == "gate"
    assert flow.status().branch in project.fsm("status").stdout
    assert project.fsm("approve", "a").returncode == 0
    assert fsm.run(flow, worker=scripted).state == "idle"
    assert everything(project) == left[-1]
    assert "stale" not in [step.event for step in flow.log()]
    sh(project, "git commit -qam Mine")
    merge_as_printed(project, flow)
    assert objections(project, "HEAD~..HEAD") == []


def test_a_copied_venv_serves_the_worker_and_the_proof_and_is_never_committed(project):
    project.commit({".gitignore": ".venv/\n"})
    sh(project, "mkdir -p .venv/bin; printf '#!/bin/sh\\nsh \"$@\"\\n' > .venv/bin/run; chmod +x .venv/bin/run")
    flow, scripted = planned(project, auto("a", commands=[".venv/bin/run tests/a"])), worker("a")

    def implementer(turn):
        report = scripted(turn)
        sh(turn.directory, ".venv/bin/run tests/a; git add -A; git commit -qm Mine")
        return report

    branch = fsm.run(flow, worker=implementer, isolate=True).branch
    assert project.git("ls-tree", "--name-only", branch, ".venv", "src/a.txt") == "src/a.txt"
    assert not workspace(project).exists() and (project.root / ".venv/bin/run").exists()


def test_a_workspace_has_copies_that_keep_what_a_worker_installs_and_no_secrets(project):
    project.commit({".gitignore": "node_modules\nvendor\n_version.py\n.env\n", "go.mod": ""})
    project.write({"node_modules/m": "m", "vendor/v": "v", "_version.py": "1", ".env": "secret"})
    before, where = everything(project), locate(project)
    path = open_workspace(where, CheckoutSettings(), new_run=True)
    sh(path, "test ! -e .env; echo n > node_modules/n; rm node_modules/m")
    open_workspace(where, CheckoutSettings(), new_run=False)
    assert sh(path, "ls node_modules; git status --short; git clean -qfdx") == "n"
    open_workspace(where, CheckoutSettings(), new_run=False)
    assert sh(path, "cat node_modules/* vendor/v _version.py") == "mv1"
    assert close_workspace(where, ()) == ""
    assert everything(project) == before and list(where.outside.iterdir()) == []


def test_a_link_from_an_earlier_version_becomes_a_copy(project):
    where = locate(project)
    project.git("worktree", "add", "-q", "-b", where.branch, str(workspace(project)))
    project.write({"node_modules/m": "m"})
    (workspace(project) / "node_modules").symlink_to(project.root / "node_modules")
    sh(open_workspace(where, CheckoutSettings(), new_run=False), "rm node_modules/m")
    assert read(project, "node_modules/m") == "m"


def test_a_second_run_goes_on_from_unmerged_work_and_a_third_from_the_merge(project):
    flow = planned(project, auto("a"))
    run(flow, "a")
    flow.plan.add(auto("b"), release=True)
    run(flow, "b")
    merge_as_printed(project, flow)
    assert project.slice_commits() == ["a", "b"]
    mine = project.commit({"README.md": "Mine\n"})
    flow.plan.add(auto("c"), release=True)
    run(flow, "c")
    assert flow.plan["c"].attempts[0].contract.basis == mine
    merge_as_printed(project, flow)
    assert project.slice_commits() == ["a", "b", "c"]


@pytest.mark.parametrize("name", ["notes.txt", "local.env"], ids=["untracked", "ignored"])
def test_a_worktree_that_holds_a_persons_file_stays_and_serves_the_next_run(project, name):
    project.commit({".gitignore": "*.env\n"})
    flow = planned(project, auto("a"))
    flow.wake(isolate=True)
    (workspace(project) / name).write_text("mine\n")
    run(flow, "a")
    assert name in flow.notes[-1]
    merge_as_printed(project, flow)
    mine = project.commit({"README.md": "Mine\n"})
    flow.plan.add(auto("b"), release=True)
    run(flow, "b")
    assert flow.plan["b"].attempts[0].contract.basis == mine
    assert (workspace(project) / name).read_text() == "mine\n"
    sh(project, flow.notes[-1].partition("To drop it: ")[2])
    assert not workspace(project).exists()


def test_a_cancel_saves_the_workers_edits_before_the_worktree_goes(project):
    flow = planned(project, auto("a"))
    flow.wake(isolate=True)
    (flow.claim().directory / "src/a.txt").write_text("half\n")
    flow.cancel()
    assert not workspace(project).exists()
    assert project.git("show", f"{flow.plan['a'].shelf.ref}:src/a.txt") == "half"


def test_a_deleted_worktree_is_made_again(project):
    flow = planned(project, task("a"), auto("b", needs=["a"]))
    assert run(flow, "a").state == "gate"
    shutil.rmtree(workspace(project))
    flow.approve("a")
    assert run(flow, "b").slices == {"done": 2}


def test_a_worktree_that_git_has_forgotten_is_moved_aside(project):
    flow = planned(project, auto("a"))
    flow.wake(isolate=True)
    (workspace(project) / "notes.txt").write_text("mine\n")
    shutil.rmtree(project.root / ".git/worktrees")
    assert run(flow, "a").slices == {"done": 1}
    assert [path.read_text() for path in workspace(project).parent.rglob("notes.txt")] == ["mine\n"]


def test_the_runs_branch_is_not_moved_under_a_person_who_has_it_checked_out(project):
    flow = planned(project, auto("a"))
    project.git("switch", "-q", run(flow, "a").branch)
    flow.plan.add(auto("b"), release=True)
    assert refusal(run, flow, "b").codes == ("branch-in-use",)
    assert read(project, "src/a.txt") == work("a")["src/a.txt"]
    project.git("switch", "-q", "main")
    assert run(flow, "b").slices == {"done": 2}


def test_stash_is_heeded_in_a_plain_run_after_an_isolated_one_whose_worktree_stayed(project):
    flow = planned(project, auto("a"))
    flow.wake(isolate=True)
    (workspace(project) / "notes.txt").write_text("mine\n")
    flow.cancel()
    project.write({"README.md": "Mine\n"})
    assert fsm.run(flow, worker=worker("a"), stash=True).slices == {"done": 1}
    assert (project.slice_commits(), status(project)) == (["a"], [" M README.md"])


def test_there_is_no_isolation_without_a_commit(fsm_project):
    assert refusal(planned(fsm_project, auto("a")).wake, isolate=True).codes == ("no-commit",)
