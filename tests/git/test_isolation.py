"""An isolated run lands on a branch of its own."""

import fsm
from fsm.cli.output import status_text
from tests.git.common import acting, auto, codes, everything, objections, planned, read, sh, status
from tests.support import BRIEF, CHECK, task, worker

EDITS = "echo staged >> README.md; git add README.md; echo unstaged >> README.md; echo mine > notes.txt"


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
    assert not flow.controller.where.outside.exists() and "\n" not in project.git("worktree", "list")
    merge_as_printed(project, flow)
    assert project.slice_commits() == ["a"]
    assert status(project) == ["MM README.md", "?? notes.txt"]
    assert objections(project, f"{start}..HEAD") == []


def test_a_board_is_approved_while_the_person_commits_on_their_own_branch(project):
    flow, scripted, left = planned(project, task("a")), worker("a"), []

    def while_the_person_works(turn):
        project.commit({"README.md": f"During the {turn.role}'s turn\n"})
        sh(project, EDITS)
        left.append(everything(project))
        return scripted(turn)

    assert fsm.run(flow, worker=while_the_person_works, isolate=True).state == "gate"
    assert flow.status().branch in project.fsm("status").stdout
    flow.approve("a")
    assert fsm.run(flow, worker=scripted).state == "idle"
    assert everything(project) == left[-1]
    assert "stale" not in [step.event for step in flow.log()]
    sh(project, "git commit -qam Mine")
    merge_as_printed(project, flow)
    assert (project.slice_commits(), objections(project, "HEAD~..HEAD")) == (["a"], [])


def test_a_copied_venv_serves_the_worker_and_the_proof_and_is_never_committed(project):
    project.commit({".gitignore": ".venv/\n.env\n"})
    sh(project, "mkdir -p .venv/bin; printf '#!/bin/sh\\nsh \"$@\"\\n' > .venv/bin/run; chmod +x .venv/bin/run")
    project.write({".env": "secret"})
    flow, before = planned(project, auto("a", commands=[".venv/bin/run tests/a"])), everything(project)
    implementer = acting("test ! -e .env; .venv/bin/run tests/a; git add -Af; git commit -qm Mine", "a")
    branch = fsm.run(flow, worker=implementer, isolate=True).branch
    assert project.git("ls-tree", "--name-only", branch, ".venv", "src/a.txt") == "src/a.txt"
    assert everything(project) == before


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


def test_a_person_who_has_the_runs_branch_checked_out_gets_its_files_and_keeps_their_own(project):
    flow = planned(project, auto("a"))
    project.git("switch", "-q", run(flow, "a").branch)
    project.write({"src/b.txt": "mine\n"})
    flow.plan.add(auto("b"), release=True)
    assert codes(run(flow, "b")) == ["files-in-the-way"]
    sh(project, "mv src/b.txt notes.txt")
    assert run(flow, "b").slices == {"done": 2}
    assert (read(project, "src/b.txt"), status(project)) == ("b\n", ["?? notes.txt"])


def test_a_plain_run_after_an_isolated_one_lands_on_the_persons_branch(project):
    flow = planned(project, auto("a"))
    flow.wake(isolate=True)
    flow.cancel()
    assert fsm.run(flow, worker=worker("a")).slices == {"done": 1}
    assert (project.slice_commits(), status(project)) == (["a"], [])


def test_isolation_needs_no_commit(fsm_project):
    branch = run(planned(fsm_project, auto("a", kind="setup")), "a").branch
    assert fsm_project.git("show", f"{branch}:src/a.txt") == "a"
    assert status(fsm_project) == []
