"""A fast-forward that is ended between moving the files and moving the branch."""

import os
import shutil

import fsm
from tests.support import board, done, task, work, worker, write_in

LINES = [f"{number}\n" for number in range(20)]


def test_the_next_slice_waits_for_it_and_does_not_blame_the_person(project, tmp_path, monkeypatch):
    project.write({"deps.lock": "".join(LINES)})
    project.git("add", "deps.lock")
    project.git("commit", "-qm", "Lock")
    flow = board(project, task("a"), task("b"), policy='jobs = 2\nslices.companions = ["deps.lock"]')
    for turn, lines in ((flow.claim(), ["a\n", *LINES]), (flow.claim(), [*LINES, "b\n"])):
        write_in(turn, work(turn.slice) | {"deps.lock": "".join(lines)})
        flow.submit(turn, done(turn))
    scripted = worker("a", "b")
    fsm.run(flow, worker=scripted)
    (wrapper := tmp_path / "bin/git").parent.mkdir()
    ending = f'case "$*" in *"read-tree -m -u"*) mkdir {tmp_path}/once 2>/dev/null && kill $PPID;; esac'
    wrapper.write_text(f'#!/bin/sh\n{shutil.which("git")} "$@"; status=$?\n{ending}\nexit $status\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")
    for id in "ab":
        flow.approve(id)
    status = fsm.run(flow, worker=scripted)
    assert (project.root / "src/a.txt").exists() and project.slice_commits() == []
    assert {reason.code for reason in status.reasons} == {"landing-failed"}
    assert "a has to finish landing first" in flow.plan["b"].activity.hold[0].cause
    assert fsm.run(flow, worker=scripted).slices == {"done": 2}
    assert (project.root / "deps.lock").read_text() == "".join(["a\n", *LINES, "b\n"])
    assert project.git("status", "--porcelain", "--", ".", ":!.agent") == ""
