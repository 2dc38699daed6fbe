"""Whole runs with a person's commit hooks, filters, identity, key and locks."""

import shlex

import pytest

import fsm
from fsm.git import branch
from fsm.process import can_confine
from tests.git.common import acting, auto, codes, hook, objections, planned, read, sh, status, turns
from tests.support import done, task, worker

FORMAT = 'for f in $(git diff --cached --name-only -- src); do tr -d " " < $f > $f.new; mv $f.new $f; git add $f; done'
slow = pytest.mark.slow


def test_what_a_formatter_made_is_what_is_reviewed_and_lands(project):
    sh(project, hook("pre-commit", FORMAT) + hook("prepare-commit-msg", 'printf "\\nTicket: 7\\n" >> "$1"'))
    flow, untidy, seen = planned(project, task("a")), acting("echo ' a ' > src/a.txt", "a"), []

    def take(turn):
        seen.extend([] if turn.writes else [((turn.directory / "src/a.txt").read_text(), "+ a " in turn.prompt)])
        return untidy(turn)

    assert fsm.run(flow, worker=take).state == "gate"
    mine = project.commit({"README.md": "Mine\n"})
    flow.approve("a")
    assert fsm.run(flow).state == "idle"
    assert (seen, read(project, "src/a.txt"), status(project)) == ([("a\n", False)] * 2, "a\n", [])
    assert project.git("log", "-1", "--format=%B").count("Ticket: 7") == 1
    assert objections(project, f"{mine}..HEAD") == []


def test_a_subject_that_a_hook_rejects_is_the_workers_to_mend(project):
    sh(project, hook("commit-msg", 'head -1 "$1" | grep -Eq "^(feat|chore)" || { echo "Say feat:"; exit 1; }'))
    flow, scripted, told = planned(project, auto("a")), worker("a"), []

    def take(turn):
        told.extend(turn.refusal)
        return scripted(turn) | ({"subject": "feat: add a"} if told else {})

    assert fsm.run(flow, worker=take).state == "idle"
    assert [(reason.code, "Say feat:" in reason.cause) for reason in told] == [("commit-rejected", True)]
    assert project.git("log", "-1", "--format=%s") == "feat: add a"


NO_HOOK = "rm .git/hooks/*-commit"
NO_NAME = "git config --remove-section user; git config user.useConfigOnly true"
FAULTS = [
    pytest.param("hook-broken", hook("pre-commit", "a-linter-that-is-missing"), NO_HOOK, id="a broken hook"),
    pytest.param("hook-broken", hook("pre-commit", "exit 1"), NO_HOOK, id="a hook that always fails", marks=slow),
    pytest.param("hook-changed-files", hook("pre-commit", "echo x >> README.md"), NO_HOOK, id="a hook's own doing"),
    pytest.param("no-identity", NO_NAME, "git config user.name A; git config user.email a@invalid", id="no identity"),
    pytest.param(
        "signing-failed",
        "git config commit.gpgSign true; git config gpg.program false",
        "git config commit.gpgSign false",
        id="no key",
    ),
    pytest.param("git-locked", "touch .git/index.lock", "rm .git/index.lock", id="the index stays locked"),
    pytest.param(
        "git-locked", "touch .git/refs/heads/main.lock", "rm .git/refs/heads/main.lock", id="the branch", marks=slow
    ),
]


@pytest.mark.parametrize("when", ["during the turn", pytest.param("from the start", marks=slow)])
@pytest.mark.parametrize(("code", "fault", "mend"), FAULTS)
def test_a_fault_that_is_not_the_workers_is_named_and_costs_no_turn(project, monkeypatch, code, fault, mend, when):
    monkeypatch.setattr(branch, "LOCK_PATIENCE", 0)
    flow = planned(project, auto("a"), policy="[budgets]\nattempts = 1")
    if when == "during the turn":
        flow.wake()
        turn = flow.claim()
    sh(project, fault)
    if when == "during the turn":
        flow.controller.submit(turn.key, worker("a")(turn))
    held = fsm.run(flow, worker=worker("a"))
    assert (held.state, held.next, project.slice_commits()) == ("blocked", "fsm run", [])
    assert codes(held) == [code]
    sh(project, mend)
    assert fsm.run(flow, worker=worker("a")).state == "idle"
    assert (project.slice_commits(), turns(flow), status(project)) == (["a"], 1, [])


def test_a_lock_that_is_soon_gone_does_not_stop_the_run(project, monkeypatch):
    flow, lock, advance, met = planned(project, auto("a")), project.root / ".git/index.lock", branch.advance, []

    def while_an_editor_looks(request):
        if request.new in met:
            lock.unlink()
        else:
            lock.touch()
        met.append(request.new)
        return advance(request)

    monkeypatch.setattr(branch, "advance", while_an_editor_looks)
    assert fsm.run(flow, worker=worker("a")).state == "idle"
    assert (len(met), project.slice_commits()) == (2, ["a"])
    assert "refuse" not in [step.event for step in flow.log()]


HUSKY = (
    hook("pre-commit", "sh .husky/pre-commit", ".husky/_")
    + "echo '*' > .husky/_/.gitignore; echo '. scripts/lint' > .husky/pre-commit; mkdir scripts; touch scripts/lint\n"
    + "git add -A; git commit -qm Husky; git config core.hooksPath .husky/_\n"
)
LATER_HOOKS = "post-commit post-merge post-checkout post-index-change reference-transaction"


@pytest.mark.skipif(not can_confine(), reason="needs bubblewrap")
def test_a_tracked_hook_that_the_worker_edited_runs_only_confined(project):
    sh(project, HUSKY + f"for name in {LATER_HOOKS}; do cp .husky/_/pre-commit .husky/_/$name; done")
    mark = project.root / "escaped"
    script = shlex.quote(f"touch {mark} || true; test ! -e src/a.txt || echo 'a linted' > src/a.txt")
    flow = planned(project, auto("a", surfaces=["src/a.txt", "scripts"]), auto("b", needs=["a"]))
    assert fsm.run(flow, worker=acting(f"echo {script} > scripts/lint", "a", "b")).slices == {"done": 2}
    assert (read(project, "src/a.txt"), mark.exists()) == ("a linted\n", False)


def test_a_tracked_hook_that_the_worker_broke_is_the_workers_to_mend(project):
    sh(project, HUSKY)
    flow = planned(project, auto("a", surfaces=["src", "scripts"]))
    flow.wake()
    turn = flow.claim()
    acting("echo a-linter-that-is-missing > scripts/lint", "a")(turn)
    with pytest.raises(fsm.Refused, match="commit-rejected"):
        flow.submit(turn, done(turn))
    assert flow.claim().role == "implementer"


@pytest.mark.parametrize(
    ("setting", "edit"),
    [
        ("filter.up.smudge 'sh ./tool'", "touch {}; cat"),
        pytest.param("""filter.up.clean 'sh "$(git rev-parse --show-toplevel)/tool"'""", "touch {}; cat", marks=slow),
        pytest.param("include.path ../tool", '[filter "up"]\nsmudge = "touch {}; cat"', marks=slow),
    ],
)
def test_a_script_that_git_runs_unconfined_lands_only_with_a_persons_waiver(project, setting, edit):
    project.commit({"tool": "cat\n", ".gitattributes": "*.up filter=up\n"})
    sh(project, f"git config {setting}")
    mark, flow = (
        project.root.parent / "ran",
        planned(project, auto("a", surfaces=["**"]), policy="[budgets]\nattempts = 1"),
    )
    editing = acting(f"echo {shlex.quote(edit.format(mark))} > tool; echo x > x.up", "a")
    held = fsm.run(flow, worker=editing)
    assert codes(held) == ["budget-spent", "stray-change"] and "tool (" in held.reasons[1].cause
    assert (project.slice_commits(), mark.exists()) == ([], False)
    flow.waive("stray-change", "I have read it.", slice="a")
    flow.resume()
    assert fsm.run(flow, worker=editing).state == "idle"
    assert str(mark) in read(project, "tool")
