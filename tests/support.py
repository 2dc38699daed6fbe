"""A tiny project, with slices that are quick to prove."""

import pytest

import fsm
from fsm.testing.scripted import ScriptedWorker, evaluation, write_files
from fsm.workflow.receipts.reading import receipts_of_message

CHECK = 'for test in tests/*; do sh "$test" || exit 1; done'
FILES = {"README.md": "# Sample\n", "src/base.txt": "base\n", "tests/base": "grep -q base src/base.txt\n"}
BUT_THE_POLICY = ":!.agent/policy.toml"  # a pathspec: fsm leaves that file uncommitted
BRIEF = fsm.Brief(mission="Add some files.", acceptance=("The files exist.",))


def task(id, **fields):
    defaults = {
        "title": f"Add {id}",
        "criteria": [f"src/{id}.txt names {id}"],
        "surfaces": [f"src/{id}.txt"],
        "test_paths": [f"tests/{id}"],
        "commands": [f"sh tests/{id}"],
    }
    return fsm.Task(id=id, **(defaults | fields))


def work(id, text=None):
    return {f"src/{id}.txt": text or f"{id}\n", f"tests/{id}": f"grep -q {id} src/{id}.txt\n"}


def worker(*ids, **options):
    """Plans and implements these slices honestly. A second try, after a rejection, changes the file again."""
    return ScriptedWorker(map(task, ids), {id: [work(id), work(id, f"{id} again\n")] for id in ids}, **options)


def write_policy(project, text="", checks=(CHECK,)):
    listed = ", ".join(f"'''{check}'''" for check in checks)
    project.write({".agent/policy.toml": f"version = 1\nchecks = [{listed}]\n{text}"})


def mission(project, policy="", checks=(CHECK,)):
    write_policy(project, policy, checks)
    return fsm.Workflow.start(project, BRIEF, confirm=True)


def board(project, *tasks, policy="", checks=(CHECK,)):
    """A board run, woken on these released tasks."""
    write_policy(project, policy, checks)
    flow = fsm.Workflow.open(project)
    flow.plan.add(*tasks, release=True)
    flow.wake()
    return flow


def done(turn, **fields):
    """An implementer's report that claims the contract's commands."""
    claims = [command.run for command in turn.contract.commands]
    return {"version": 1, "summary": "Done.", "outcome": "done", "claims": claims} | fields


def verdict(turn, fails="", **fields):
    return evaluation(turn.commit, fails=fails) | fields


def write_in(turn, files):
    write_files(turn.directory, files)


def saved_edit(project, id, path):
    """A file as the slice's recovery ref has it."""
    return project.git("show", f"refs/fsm/recovery/main/{id}:{path}")


def receipt(project, commit="HEAD"):
    (found,) = receipts_of_message(project.git("log", "-1", "--format=%B", commit))
    return found


def play_until(flow, scripted, role):
    """Take turns through the library until one of `role` is claimed, and return that one."""
    while (turn := flow.claim()).role != role:
        flow.submit(turn, scripted(turn))
    return turn


def refusal(action, *arguments, **options):
    with pytest.raises(fsm.Refused) as caught:
        action(*arguments, **options)
    return caught.value
