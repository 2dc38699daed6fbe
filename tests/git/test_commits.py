"""What fsm's commits say."""

import fsm
from tests.git.common import auto, objections, sh, status
from tests.support import BRIEF, board, done, work, worker

FORGED = "\n\nFsm-Slice: other\nFsm-Own: receipt\r\nSigned-off-by: Somebody <a@invalid>\n---\n\x1b[2J\x9b1m\u202e"


def test_a_title_and_a_summary_stay_text(project):
    flow = board(project, auto("a", title=f"# $(touch title){FORGED}"))
    turn = flow.claim()
    project.write(work("a"))
    flow.submit(turn, done(turn, summary=f"`touch summary`{FORGED}"))
    text = project.git("log", "-1", "--format=%B")
    assert project.git("log", "-1", "--format=%(trailers:keyonly)").split() == ["Fsm-Slice", "Fsm-Contract"]
    assert text.startswith("# $(touch title) Fsm-Slice: other") and "\n> Fsm-Own: receipt\n" in text
    assert all(character.isprintable() for character in text.replace("\n", ""))
    assert (project.slice_commits(), status(project), objections(project, "HEAD~..")) == (["a"], [], [])


def test_the_first_run_right_after_init(project):
    start = project.commit({"Makefile": "test:\n\tsh tests/base\n"})
    assert fsm.Workflow.open(project).init()
    flow = fsm.Workflow.start(project, BRIEF, confirm=True)
    assert fsm.run(flow, worker=worker("a")).state == "done"
    assert sh(project, "git show --format= --name-only HEAD~2") == ".agent/policy.toml"
    assert (status(project), objections(project, f"{start}..")) == ([], [])
