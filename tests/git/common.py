"""What the tests of the git side share."""

import os
import subprocess

import fsm
from fsm.git.program import clean_environment
from fsm.store.location import locate
from fsm.workflow.commit_range import check_range
from tests.support import task, write_policy


def sh(directory, script):
    """What a person or a worker types."""
    ran = subprocess.run(
        ["bash", "-ec", script], cwd=directory, env=clean_environment(), capture_output=True, text=True, check=False
    )
    assert ran.returncode == 0, f"{script}\n{ran.stdout}{ran.stderr}"
    return ran.stdout.rstrip("\n")


def hook(name, body, folder=".git/hooks"):
    """A script that installs a hook."""
    path = f"{folder}/{name}"
    return f"mkdir -p {folder}\ncat > {path} <<'HOOK'\n#!/bin/sh\n{body}\nHOOK\nchmod +x {path}\n"


def auto(id, **fields):
    """A slice that a board finishes in one turn."""
    return task(id, lane="auto", **fields)


def planned(project, *tasks, policy=""):
    """A board with these released tasks and no run yet. What the controller tells a person is in `flow.notes`."""
    write_policy(project, policy)
    flow = fsm.Workflow.open(project)
    flow.plan.add(*tasks, release=True)
    flow.notes = []
    flow._session.progress = flow.notes.append
    return flow


def read(project, path):
    return (project.root / path).read_text()


def status(project):
    return sh(project, "git status --porcelain -uall").splitlines()


def everything(project):
    """HEAD, the index and every file of a checkout, apart from the controller's own."""
    files = {
        path.relative_to(project.root).as_posix(): os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in project.root.rglob("*")
        if (path.is_symlink() or path.is_file()) and path.relative_to(project.root).parts[0] not in (".git", ".agent")
    }
    return sh(project, "git rev-parse HEAD --symbolic-full-name HEAD; git ls-files -sv"), files


def is_in_history(project, commit):
    return commit in project.git("rev-list", "HEAD").split()


def objections(project, commits, **options):
    """The codes of `fsm verify --range`."""
    return [reason.code for item in check_range(locate(project), commits, **options) for reason in item.reasons]
