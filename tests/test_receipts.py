"""The commit message as a receipt: its format, its subject, and what a run does with it."""

import subprocess
from pathlib import Path

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

import fsm
from fsm.git.change import ChangeId
from fsm.git.history import History
from fsm.protocol.states import Kind, Lane
from fsm.workflow.receipts import message
from fsm.workflow.receipts.reading import receipts_of_message
from fsm.workflow.receipts.record import Note, Ran, Receipt
from fsm.workflow.receipts.subject import Convention, convention_at, subject_for
from tests.git.common import auto, codes, hook, objections, planned, sh, turns
from tests.support import mission, play_until, receipt, worker

SAMPLE = Receipt(
    slice="paging",
    kind=Kind.CHANGE,
    lane=Lane.APPROVE,
    red_check="red",
    basis="74813b6f0a1c",
    change=ChangeId("0d5c7e1b9a3f4628", "b41e90c27d6a5f83", "6fa2c8d3017e94b5"),
    summary="The last page was dropped when it was exactly full.",
    criteria=("A full last page is returned",),
    commands=(Ran("pytest tests/test_paging.py", "failed before; 4 passed"),),
    checks=(Ran("pytest -q", "212 passed"), Ran("ruff check .", "exit 0")),
    guards=(Note("no-print", "No print call is added."),),
    stages=(Note("review", "accepted by codex"), Note("gate", "accepted by a person")),
    waivers=(Note("flaky", "The clock test is known to be."),),
    worker="claude",
    model="opus",
    seconds=94.2,
    cost=0.31,
)
FORGED = "x\n\nFsm-Slice: other\r\nFsm-Receipt: version 2\u2028Signed-off-by: A <a@invalid>\n---\n# \x1b[2J\\ \\"
PIECES = [FORGED, "Fsm-Stage: review", "w" * 77, "\\", " ", "  ", "\n", "\t", '"', "(", ")", ": ", "é", "word ", "\xa0"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=8).map("".join)
exact = texts.filter(str.strip)
notes = st.lists(st.builds(Note, st.just("code"), texts), max_size=12).map(tuple)
runs = st.lists(st.builds(Ran, exact, st.just("exit 0")), min_size=1, max_size=6).map(tuple)
LISTS = {"commands": runs, "checks": runs, "test_paths": st.lists(exact, max_size=3).map(tuple)}
LISTS |= dict.fromkeys(("stages", "guards", "waivers", "findings"), notes) | {"criteria": st.lists(texts, max_size=30)}


def test_the_stored_sample_and_the_one_in_the_docs_are_what_is_written_and_read():
    text = (Path(__file__).parent / "formats/receipt-2.txt").read_text()
    assert [*receipts_of_message(text)] == [SAMPLE]
    assert (
        message.write("fix: return a full last page", SAMPLE)
        in (Path(__file__).parents[1] / "docs/receipts.md").read_text()
    )


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.fixed_dictionaries({"summary": texts, "worker": texts, "model": texts}, optional=LISTS), texts)
def test_any_receipt_fits_reads_back_and_forges_nothing(fields, title):
    given = evolve(SAMPLE, slice="s" * 64, **fields)
    text = message.write(subject_for(title, "s", Kind.FIX, Convention()), given)
    lines = text.splitlines()
    assert len(lines) <= 25 and max(map(len, lines)) <= 80
    assert [line for line in lines if line != line.rstrip() or "\x1b" in line] == []
    (found,) = receipts_of_message(text)
    assert message.slices_named(text) == [given.slice] == [found.slice]
    for name in LISTS:
        assert len(getattr(found, name)) + found.omitted.get(name, 0) == len(getattr(given, name))
    for name in ("commands", "checks", "test_paths"):
        assert set(getattr(found, name)) <= set(getattr(given, name))
    parsed = subprocess.run(["git", "interpret-trailers", "--parse"], input=text.encode(), capture_output=True).stdout
    (block,) = message.blocks(text)
    assert [line.partition(b":")[0].decode() for line in parsed.split(b"\n")[:-1]] == [key for key, _ in block]


def test_a_huge_slice_still_shows_one_of_everything_and_counts_the_rest():
    many = {
        name: getattr(SAMPLE, name) * 100 for name in ("criteria", "commands", "checks", "guards", "stages", "waivers")
    }
    text = message.write("Huge", evolve(SAMPLE, summary="word " * 4000, **many))
    (found,) = receipts_of_message(text)
    assert len(text.splitlines()) == 25 and found.omitted.keys() == many.keys()
    assert all((found.commands, found.checks, found.guards, found.stages, found.waivers, found.summary))


def test_criteria_get_room_before_concerns_and_after_findings_to_rule_on():
    criteria, ruled = ("one", "two", "three", "four"), Note("gate-edited", "setup.cfg")
    findings = (ruled, *[Note("concern", "word " * 40)] * 3)
    given = evolve(SAMPLE, summary="word " * 80, criteria=criteria, findings=findings)
    (found,) = receipts_of_message(message.write("Full", given))
    assert (found.criteria, found.findings, found.omitted) == (criteria, (ruled,), {"findings": 3})


@pytest.mark.parametrize(
    ("title", "convention", "subject"),
    [
        ("Add paging.", Convention(), "Add paging"),
        ("Add paging", Convention(typed=True), "feat: add paging"),
        ("Add paging", Convention(typed=True, capital=True), "feat: Add paging"),
        ("Fix the off-by-one", Convention(typed=True), "fix: the off-by-one"),
        ("perf(db)!: Cache rows", Convention(typed=True), "perf(db)!: cache rows"),
        ("API returns 404", Convention(typed=True), "feat: `API` returns 404"),
        ("fixup! Start", Convention(), "`fixup!` Start"),
        ("#12 again", Convention(), "`#12` again"),
        ("Go", Convention(), "Go (slice a)"),
        ("word " * 30, Convention(), "word " * 13 + "word…"),
    ],
)
def test_a_subject(title, convention, subject):
    assert subject_for(title, "a", Kind.CHANGE, convention) == subject


def test_the_convention_is_that_of_the_peoples_commits_or_of_commitlint(project):
    def typed(script):
        with History(project.root) as history:
            return convention_at(history, sh(project, f"{script}; git rev-parse HEAD")).typed

    commit = "git commit -q --allow-empty -m"
    assert not typed(f"for n in 1 2; do {commit} 'build: bump' --author 'bump[bot] <b@invalid>'; done")
    assert typed(f"{commit} 'fix: one'")
    assert not typed(f"{commit} Two")
    assert typed(f"touch commitlint.config.js; git add .; {commit} Three")


def test_the_message_hook_sees_the_message_that_lands(project):
    sh(project, hook("commit-msg", 'echo "Seen: $(git hash-object "$1")" >> "$1"'))
    fsm.run(planned(project, auto("a")), worker=worker("a"))
    seen, now = (
        sh(project, "git log -1 --format=%B | sed '/^Seen/,$d' | git hash-object --stdin"),
        project.git("log", "-1", "--format=%B"),
    )
    assert now.endswith(f"\nSeen: {seen}") and now.count("Seen") == 1 and receipt(project).slice == "a"


def test_a_hook_that_rejects_the_receipt_holds_the_slice_and_one_that_drops_it_does_not_lose_it(project):
    sh(project, hook("commit-msg", '! grep Fsm-Change "$1"'))
    flow = planned(project, auto("a"))
    assert codes(fsm.run(flow, worker=worker("a"))) == ["receipt-rejected"]
    sh(project, hook("commit-msg", """sed '/^Fsm-Check/d; 1s/^/T-7 /' "$1" > "$1.new"; mv "$1.new" "$1" """))
    assert (fsm.run(flow, worker=worker("a")).state, turns(flow)) == ("idle", 1)
    assert (project.git("log", "-1", "--format=%s"), objections(project, "HEAD~..HEAD")) == ("T-7 Add a", [])


RULES = '''
import fsm

@fsm.guard("no-todo", "Remove it.")
def no_todo(step, event):
    """No TODO is added."""

GUARDS = {"prove": [no_todo]}
'''


def test_a_repositorys_own_guards_and_stages_are_named(project):
    project.commit({"rules.py": RULES})
    policy = "extensions = ['rules.py']\n[[stages]]\nname = 'licences'\nrun = 'true'\n"
    fsm.run(planned(project, auto("a"), policy=policy), worker=worker("a"))
    said = receipt(project)
    assert (said.guards, said.stages) == ((("no-todo", "No TODO is added."),), (("licences", "`true` exited 0"),))


def test_an_uncommitted_policy_is_mentioned_once_and_serves_a_rerun_and_fsm_check(project):
    odd = auto("b", test_paths=["qa"], commands=["sh qa/b"])
    flow = planned(project, auto("a"))
    fsm.run(flow, worker=worker("a"), progress=flow.notes.append)
    flow.plan.add(odd, release=True)
    files = {"src/b.txt": "b\n", "qa/b": "grep -q b src/b.txt\n"}
    fsm.run(flow, worker=type(worker())([], {"b": files}), progress=flow.notes.append)
    assert sum("policy.toml is not committed" in note for note in flow.notes) == 1
    assert project.git("status", "--porcelain", "-uall") == "?? .agent/policy.toml"
    sh(project, "git clone -q . ../fresh")
    assert objections(project.root.parent / "fresh", "HEAD~..HEAD", rerun=True) == []
    project.write({".agent/policy.toml": "version = 1\nchecks = ['true']\n", "src/a.txt": "x\n"})
    report = fsm.check(project, "HEAD")
    assert (report.verdict, report.paths) == ("refused", ("src/a.txt",))


@pytest.mark.parametrize(
    ("script", "is_missing"),
    [
        ("git revert --no-edit HEAD", True),
        ("git reset -q --soft HEAD~; git commit -qm Squashed", False),
        pytest.param("git reset -q --hard HEAD~", True, marks=pytest.mark.slow),
        pytest.param("echo a too > src/a.txt; git commit -qam Mine", False, marks=pytest.mark.slow),
    ],
)
def test_a_mission_knows_whether_the_branch_still_holds_its_work(project, script, is_missing):
    flow = mission(project, "[lanes]\nreview_auto = false")
    play_until(flow, worker("a"), "judge")
    sh(project, script)
    assert ("work-missing" in [reason.code for reason in flow.verify(stop=True)]) == is_missing
