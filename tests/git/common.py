"""What the tests of the git side share."""

import fsm
from fsm.store.location import locate
from fsm.workflow.commit_range import check_range
from tests.git import shell
from tests.git.shell import sh
from tests.support import BUT_THE_POLICY, task, worker, write_policy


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
    flow.controller.configure(progress=flow.notes.append)
    return flow


def read(project, path):
    return (project.root / path).read_text()


def status(project):
    return sh(project, f"git status --porcelain -uall '{BUT_THE_POLICY}'").splitlines()


def files(project):
    """Apart from the controller's own."""
    return {path: data for path, data in shell.files(project.root).items() if not path.startswith(".agent/")}


def everything(project):
    """HEAD, the index and the files."""
    return sh(project, "git rev-parse HEAD --symbolic-full-name HEAD; git ls-files -sv"), files(project)


def codes(status):
    return [reason.code for reason in status.reasons]


def turns(flow, id="a"):
    """How many the implementer has had."""
    return len(flow.plan[id].implementers)


def acting(script, *ids):
    """An honest worker that runs `script` in its workspace after each piece of work."""
    scripted = worker(*ids)

    def take(turn):
        report = scripted(turn)
        sh(turn.directory, script if turn.writes else "")
        return report

    return take


def is_in_history(project, commit):
    return commit in project.git("rev-list", "HEAD").split()


def objections(project, commits, **options):
    """The codes of `fsm verify --range`."""
    return [reason.code for item in check_range(locate(project), commits, **options) for reason in item.reasons]
