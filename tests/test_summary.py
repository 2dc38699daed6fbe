"""`fsm summary` on real repositories, with a scripted model."""

import re
import shutil
import sys
from pathlib import Path

import pytest

import fsm
from fsm import summary
from fsm.markdown import MAX_LENGTH
from fsm.testing.project import Project
from fsm.testing.scripted import ScriptedWorker
from tests.git.common import sh
from tests.support import CHECK, play_until, task, work, write_policy
from tests.test_markdown import HOSTILE, PARSER, assert_is_inert

PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"
OUR_BLOCKS = {"hr", *(f"{name}_open" for name in ("heading", "paragraph", "bullet_list", "list_item", "blockquote"))}
CALC = "def size():\n    return {}\n"
TEST = "from calc import size\n\n\ndef test_size():\n    assert size() == {}\n"


def sections(markdown):
    return dict(re.findall(r"(?ms)^## ([^\n]*)\n(.*?)(?=^## |^---$)", markdown))


def do(project, id, **fields):
    scripted = ScriptedWorker([task(id, **fields)], {id: work(id)})
    return fsm.do(project, f"Please add {id}", worker=scripted, checks=[CHECK]).commit


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A mission on a branch: one slice with a finding and a concern, one that was cancelled, and a waiver."""
    files = {"calc.py": CALC.format(1), "test_calc.py": TEST.format(1)}
    project = Project.create(tmp_path_factory.mktemp("summary") / "project", files)
    project.git("switch", "-qc", "feature")
    terms = {"surfaces": ["calc.py"], "test_paths": ["test_calc.py"], "criteria": ["The size is 2", "It is even"]}
    commands = [fsm.Command(f"{PYTEST} -k size", covers=(1,)), fsm.Command(f"{PYTEST} -k even", covers=(2,))]
    even = "\n\ndef test_even():\n    assert size() % 2 == 0\n"
    scripted = ScriptedWorker(
        [task("grow", commands=commands, **terms), task("extra", needs=["grow"])],
        {"grow": {"calc.py": CALC.format(2), "test_calc.py": TEST.format(2) + even}},
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(project.root.parent / "state"))
        patch.setenv("GIT_CONFIG_GLOBAL", str(project.root.parent / "gitconfig"))
        brief = fsm.Brief(mission="Make it larger.", acceptance=("It is larger.",))
        flow = fsm.Workflow.start(project, brief, checks=[PYTEST], confirm=True)
        review = scripted(turn := play_until(flow, scripted, "reviewer"))
        review["concerns"] = ["Callers may assume one."]
        flow.plan.cancel("extra")
        flow.waive("flaky", "The machine is slow.")
        flow.submit(turn, review)
        assert fsm.run(flow, worker=scripted).state == "done"
    return project


@pytest.fixture
def branch(finished, fsm_project):
    shutil.copytree(finished.root, fsm_project.root, symlinks=True, dirs_exist_ok=True)
    return fsm_project


def test_it_tells_of_the_brief_the_proof_and_all_that_is_open(branch):
    said = sections(branch.fsm("summary").stdout)
    assert "Make it larger." in said["Brief"] and "It is larger." in said["Brief"] and "judges agreed" in said["Brief"]
    assert "A reviewer had to rule on `test_calc.py" in said["Look at first"]
    proof = said["Commits and their proof"]
    assert re.search(r"- The size is 2\n.*-k size`: 1 passed.* fail: `\S*test_size`\.\n", proof)
    assert re.search(r"- It is even\n.*-k even`: 1 passed.* fail: `\S*test_even`\.\n", proof)
    assert "New tests: `test_even`." in proof
    assert said["Dropped or not done"].strip() == "- Add extra (`extra`): cancelled."
    assert "Callers may assume one." in said["Open concerns"]
    assert "`old-test-fails`" in said["Findings"] and "The reviewer accepted it" in said["Findings"]
    assert "`flaky`: The machine is slow" in said["Waivers"]


def test_a_concern_that_a_person_has_closed_is_not_open(branch):
    flow = fsm.Workflow.open(branch)
    flow.close_concern("N1", reason="No caller does.")
    said = sections(summary(branch))
    assert "Open concerns" not in said


def test_a_rebase_loses_nothing_and_an_edit_is_the_first_thing_to_look_at(branch):
    sh(
        branch,
        "git switch -q main; git commit -q --allow-empty -m Elsewhere; git switch -q feature; git rebase -q main",
    )
    said = sections(summary(branch))
    assert "Make it larger." in said["Brief"] and "Rebased or cherry-picked" in said["Look at first"]
    sh(branch, "echo ' ' >> calc.py; git commit -qa --amend --no-edit")
    text = summary(branch)
    assert "not the one that was proved" in sections(text)["Look at first"] and "receipts: 0 of 1." in text


def test_a_fresh_clone_says_what_the_messages_give_and_writes_nothing(finished, tmp_path):
    clone = Project(tmp_path / "clone")
    finished.git("clone", "-q", ".", str(clone.root))
    text = summary(clone, "origin/main")
    said = sections(text)
    assert "The size is 2" in said["Commits and their proof"] and "failed before" in said["Commits and their proof"]
    assert "`old-test-fails`" in said["Findings"] and "`flaky`" in said["Waivers"]
    assert "Brief" not in said and "only what was committed" in text and not (clone.root / ".agent").exists()


def test_only_this_branch_is_told_of_with_the_requests_of_earlier_runs(project):
    do(project, "a")
    project.git("switch", "-qc", "feature")
    do(project, "b")
    by_hand = project.commit({"notes.txt": "Mine.\n"})
    do(project, "c")
    said = sections(summary(project))
    assert said["Brief"].split() == ["Asked", "for:", "Please", "add", "b", "Asked", "for:", "Please", "add", "c"]
    assert said["Look at first"].strip().startswith(f"- {by_hand[:10]}") and "src/a" not in str(said)


def test_a_teammates_slice_with_the_same_id_is_not_taken_for_ours(project, tmp_path):
    theirs = Project.create(tmp_path / "theirs")
    theirs.git("pull", "-q", str(project.root))
    do(project, "a", criteria=["Ours holds"])
    do(theirs, "a", criteria=["Theirs holds"])
    project.git("fetch", "-q", str(theirs.root))
    text = summary(project, "HEAD~1..FETCH_HEAD")
    assert "Theirs holds" in text and "Ours holds" not in text and "Please add" not in text


def test_receipt_files_count_beside_messages(fsm_project):
    sh(fsm_project, f"git fast-import --quiet < '{Path(__file__).parent / 'git/format_1.fast-export'}'")
    sh(fsm_project, "git reset -q --hard old-receipt; git rm -q .agent/policy.toml; git commit -qm Tidy")
    do(fsm_project, "z")
    proof = sections(summary(fsm_project, "old-start..HEAD"))["Commits and their proof"]
    assert all(f"`src/{id}.txt` names {id}" in proof for id in "abz")


def test_agents_text_stays_text_and_holds_no_secret(project, monkeypatch):
    """The secret is unknown while the run goes, so the journal and the message do hold it."""
    said, secret = f"kx7qv91mzp4w8rt2 {HOSTILE}", "kx7qv91mzp4w8rt2"
    commands = [f"sh tests/a # <b> @someone Closes #1 `` {secret}"]
    plan = [task("a", title=said[:200], criteria=[said], commands=commands), task("b", title=said[-200:], needs=["a"])]
    scripted = ScriptedWorker(plan, {"a": work("a")})
    write_policy(project)
    flow = fsm.Workflow.start(project, fsm.Brief(mission=said, acceptance=(said,), risks=(said,)), confirm=True)
    turn = play_until(flow, scripted, "implementer")
    flow.submit(turn, scripted(turn) | {"summary": said})
    review = scripted(turn := flow.claim())
    review["concerns"] = [said]
    flow.submit(turn, review)
    flow.plan.comment("b", said)
    flow.plan.cancel("b")
    flow.waive("flaky", said, slice="a")
    fsm.run(flow, worker=scripted, once=True)
    monkeypatch.setenv("API_TOKEN", secret)
    with_journal = summary(project, "HEAD~1..HEAD")
    project.git("clone", "-q", ".", "clone")
    for text, headings in ((with_journal, 7), (summary(project.root / "clone", "HEAD~1..HEAD"), 5)):
        assert_is_inert(text, allowed=["softbreak"])
        blocks = [token.type for token in PARSER.parse(text) if token.nesting >= 0 and token.type != "inline"]
        assert set(blocks) <= OUR_BLOCKS
        assert [blocks.count(name) for name in ("heading_open", "blockquote_open", "hr")] == [headings, 1, 1]
        assert secret[:6] not in text and "someone" in text


def test_a_long_branch_fits_a_description_and_keeps_every_section(branch):
    message = branch.git("log", "-1", "--format=%B").encode()
    header = b"commit refs/heads/long\ncommitter fsm <fsm@example.invalid> 1 +0000\n"
    commit = header + b"data %d\n%s\n" % (len(message), message)
    (branch.root / ".git/stream").write_bytes(commit + b"from refs/heads/feature\n" + commit * 400)
    sh(branch, "git fast-import --quiet < .git/stream")
    text = summary(branch, "main..long")
    assert MAX_LENGTH / 2 < len(text.encode()) <= MAX_LENGTH and "did not fit" in text
    assert sections(text).keys() == sections(summary(branch)).keys()


@pytest.mark.parametrize(
    ("range", "words"), [(None, "Name a range"), ("nowhere..HEAD", "not a commit"), ("HEAD", "holds no commits")]
)
def test_a_range_with_nothing_in_it_gets_a_clear_error(project, range, words):
    with pytest.raises(fsm.InputError, match=words):
        summary(project, range)
