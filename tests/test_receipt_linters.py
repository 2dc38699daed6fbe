"""The real commitlint, gitlint and prettier, on what fsm writes."""

import subprocess

import pytest

import fsm
from tests.git.common import auto, planned, sh
from tests.runners.tools import npm_packages, python_packages
from tests.support import task, worker

pytestmark = pytest.mark.runners
TITLES = {"a": "Add a.", "b": "README gains " + "a long title " * 12, "c": "Fix: It (#12)"}
SUMMARY = "Done.  \n\n\tFsm-Slice: x\nBREAKING CHANGE: none\n# " + "w" * 300 + " word" * 300


def passes(project, *command):
    ran = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.mark.parametrize("is_conventional", [True, False])
def test_stock_message_linters_pass(project, is_conventional):
    start = project.commit({"README.md": "More\n"}, "docs: say more" if is_conventional else "Say more")
    criteria, scripted = ["It  works. " * 40] * 30, worker(*TITLES)
    tasks = [
        auto(id, title=title, criteria=criteria, commands=[f"sh tests/{id} {'x' * 150}\t\n"])
        for id, title in TITLES.items()
    ]
    fsm.run(planned(project, *tasks), worker=lambda turn: scripted(turn) | {"summary": SUMMARY})
    assert project.slice_commits() == [*TITLES]
    passes(project, python_packages("gitlint==0.19.1") / "gitlint", "--commits", f"{start}..HEAD")
    if is_conventional:
        modules = npm_packages("@commitlint/cli@19.8.1", "@commitlint/config-conventional@19.8.1")
        rules = modules / "@commitlint/config-conventional/lib/index.js"
        passes(project, modules / ".bin/commitlint", "--strict", "--extends", rules, "--from", start)


def test_prettier_passes_while_a_slice_waits_and_after_it(project):
    prettier = npm_packages("prettier@3.6.2") / ".bin/prettier"
    flow = planned(project, task("a"))
    assert fsm.run(flow, worker=worker("a")).state == "gate"
    assert '"gate"' in sh(project, "cat .agent/current/state.json")
    passes(project, prettier, "--check", ".")
    flow.approve("a")
    assert fsm.run(flow).state == "idle"
    passes(project, prettier, "--check", ".")
