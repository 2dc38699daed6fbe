"""`fsm do` on real repositories, with a scripted model."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import fsm
from fsm.testing.scripted import ScriptedWorker, read_block
from tests.support import BRIEF, CHECK, refusal, task, work, worker, write_policy

REQUEST = "Add the file a"


def commits(project):
    return int(project.git("rev-list", "--count", "HEAD"))


def answers(**fields):
    return lambda _: {"version": 1, "summary": "It has five parts."} | fields


def test_a_sentence_becomes_one_commit_in_two_turns_with_nothing_set_up(project):
    start = project.commit({"Makefile": f"test:\n\t{CHECK.replace('$', '$$')}\n"})
    turns, scripted = [], worker("a")

    def model(turn):
        turns.append(turn)
        return scripted(turn)

    result = fsm.do(project, REQUEST, worker=model)
    assert [turn.report for turn in turns] == ["contract", "work"]
    assert all(read_block(turn.prompt, "request") == REQUEST for turn in turns)
    assert read_block(turns[0].prompt, "repository_checks") == ["make test"]
    assert (result.commit, result.slice) == (project.git("rev-parse", "HEAD"), "a")
    assert project.git("rev-parse", "HEAD^") == start
    changed = project.git("show", "--format=", "--name-only").split()
    assert changed == ["src/a.txt", "tests/a"]
    assert not project.git("status", "--porcelain") and not (project.root / ".agent/policy.toml").exists()


def test_the_policy_applies_and_is_not_rewritten_and_other_slices_wait(project):
    write_policy(project, "[lanes]\napprove = ['src/a.txt']\n", checks=["true"])
    policy = (project.root / ".agent/policy.toml").read_text()
    flow = fsm.Workflow.open(project)
    flow.plan.add(task("other", lane="auto", priority=5), release=True)
    result = fsm.do(flow, REQUEST, worker=worker("a", "other"), checks=[CHECK])
    assert (result.commit, result.status.state) == ("", "gate")
    flow.approve("a")
    fsm.run(flow, worker=worker("a", "other"))
    assert commits(project) == 2 and flow.state.slices["other"].state == "todo"
    assert [check.command for check in flow.state.slices["a"].attempts[-1].proof.checks] == [CHECK]
    assert (project.root / ".agent/policy.toml").read_text() == policy and flow.has_work_at_rest()


GUARD = """
import fsm

@fsm.guard("no-drafts", "Finish it.")
def no_drafts(step, event):
    \"No line says draft.\"
    return "A draft." if any("draft" in line.text for lines in step.added_lines.values() for line in lines) else None

GUARDS = {"prove": [no_drafts]}
"""


def test_the_repositorys_guards_and_stages_apply_and_the_planner_hears_of_them(project):
    write_policy(project, "extensions = ['rules.py']\n[[stages]]\nname = 'lint'\nrun = 'test -s src/a.txt'\n")
    project.commit({"rules.py": GUARD})
    prompts, scripted = [], ScriptedWorker([task("a")], {"a": [work("a", "a draft\n"), work("a")]})
    assert fsm.do(project, REQUEST, worker=lambda turn: prompts.append(turn.prompt) or scripted(turn)).commit
    assert "No line says draft." in prompts[0] and read_block(prompts[2], "last_refusal")[0]["code"] == "no-drafts"
    assert list(fsm.Workflow.open(project).state.slices["a"].attempts[-1].verdicts) == ["lint"]


def test_a_finding_for_review_brings_a_reviewer(project):
    test = "from calc import size\n\n\ndef test_size():\n    assert size() == {}\n"
    project.commit({"calc.py": "def size():\n    return 1\n", "test_calc.py": test.format(1)})
    command = f"{sys.executable} -m pytest -q test_calc.py"
    scripted = ScriptedWorker(
        [task("a", surfaces=["calc.py"], test_paths=["test_calc.py"], commands=[command])],
        {"a": {"calc.py": "def size():\n    return 2\n", "test_calc.py": test.format(2)}},
    )
    assert fsm.do(project, "Make the size 2", worker=scripted, checks=[command]).commit
    assert fsm.Workflow.open(project).state.slices["a"].attempts[-1].rulings


def test_it_is_refused_while_another_run_is_under_way(project):
    flow = fsm.Workflow.start(project, BRIEF, checks=[CHECK])
    (reason,) = refusal(fsm.do, project, REQUEST, worker=worker("a")).reasons
    assert reason.code == "run-under-way" and BRIEF.mission in reason.cause and flow.state.run.brief == BRIEF


def test_with_no_test_command_no_worker_or_no_request_nothing_starts(project, tmp_path, monkeypatch):
    assert refusal(fsm.do, project, REQUEST, worker=worker("a")).codes == ("no-test-command",)
    with pytest.raises(fsm.InputError, match="must not be blank"):
        fsm.do(project, " ", worker=worker("a"), checks=[CHECK])
    with pytest.raises(fsm.InputError, match="'no-such-worker' was not found"):
        fsm.do(project, REQUEST, worker="no-such-worker", checks=[CHECK])
    monkeypatch.setattr("fsm.driver.one_off.installed_adapter", str)
    with pytest.raises(fsm.InputError, match="fsm do --worker"):
        fsm.do(project, REQUEST, checks=[CHECK])
    assert not list(fsm.Workflow.open(project).log())


def test_an_installed_agent_is_picked_and_kept_for_the_run(project, monkeypatch):
    monkeypatch.setattr("fsm.driver.one_off.installed_adapter", lambda: "codex")
    monkeypatch.setattr("fsm.driver.loop.run", lambda *_, **__: None)
    fsm.do(project, REQUEST, checks=[CHECK])
    assert fsm.Workflow.open(project).state.run.policy.workers_for(fsm.Role.IMPLEMENTER) == ("codex",)


def test_a_request_that_is_too_large_ends_with_a_command_that_works(project):
    reply = json.dumps(answers(outcome="too_large")(None))
    result = project.fsm("do", "Rewrite", "it all", "--check", CHECK, "--worker", f"cat >/dev/null; echo '{reply}'")
    assert result.returncode == 1 and "It has five parts." in result.stdout
    assert "`fsm start 'Rewrite it all'`" in result.stdout
    flow = fsm.Workflow.open(project)
    assert flow.why()[0].code == "too-large" and flow.propose("Rewrite it all").state == "draft"


def test_a_question_waits_for_its_answer_even_if_the_request_is_repeated(project):
    asking, flow = answers(question="Which a?"), fsm.Workflow.open(project)
    for _ in range(2):
        status = fsm.do(flow, REQUEST, worker=asking, checks=[CHECK]).status
        assert (status.question, status.next, status.spent["turns"]) == ("Which a?", "fsm answer TEXT", 1)
    assert refusal(fsm.do, flow, "Something else", worker=asking).codes == ("run-under-way",)
    flow.answer("The first.")
    assert fsm.do(flow, REQUEST, worker=worker("a")).commit


def test_a_worker_that_is_named_on_repeating_the_request_is_the_one_that_is_kept(project, tmp_path):
    flow, asking = fsm.Workflow.open(project), f"cat >/dev/null; echo '{json.dumps(answers(question='Which?')(None))}'"
    fsm.do(flow, REQUEST, worker=asking, checks=[CHECK])
    fsm.do(flow, REQUEST, worker=worker("a").command(tmp_path / "script.json"))
    flow.answer("The first.")
    fsm.run(flow)
    assert commits(project) == 2


def test_a_check_that_cannot_start_ends_the_run_before_any_turn(project):
    status = fsm.do(project, REQUEST, worker=worker("a"), checks=["no-such-runner"]).status
    assert (status.state, status.spent["turns"], status.reasons[0].code) == ("cancelled", 0, "check-cannot-run")
    assert f"fsm do --check COMMAND '{REQUEST}'" in status.reasons[0].way_out
    assert fsm.do(project, REQUEST, worker=worker("a"), checks=[CHECK]).commit


@pytest.mark.parametrize("way", ["mend the base", "name another check", "write a policy"])
def test_a_broken_base_holds_the_run_until_the_request_is_repeated(project, way):
    project.commit({"tests/base": "false\n"})
    status = fsm.do(project, REQUEST, worker=worker("a"), checks=[CHECK]).status
    assert (status.state, status.reasons[0].code) == ("blocked", "broken-base")
    if way == "mend the base":
        project.commit({"tests/base": "true\n"})
    elif way == "write a policy":
        write_policy(project, checks=["true"])
        fsm.Workflow.open(project).confirm()
    result = fsm.do(project, REQUEST, worker=worker("a"), checks=["true"] * (way == "name another check"))
    assert result.commit and result.status.spent["turns"] == 2
    assert (project.root / ".agent/policy.toml").exists() == (way == "write a policy")


@pytest.mark.parametrize("again", [["run"], ["do", REQUEST]], ids=["run", "do"])
def test_after_a_kill_it_goes_on_with_the_same_checks_and_worker(project, tmp_path, again):
    script, flow = tmp_path / "script.json", fsm.Workflow.open(project)
    command = worker("a", pause={"a": 60}).command(script)
    arguments = ["-C", str(project.root), "do", REQUEST, "--check", CHECK, "--worker", command]
    with subprocess.Popen([sys.executable, "-m", "fsm", *arguments], stderr=subprocess.DEVNULL) as first:
        while not any(item.holder for item in flow.status().in_flight):
            assert first.poll() is None
            time.sleep(0.05)
        assert refusal(fsm.do, flow, REQUEST).codes == ("run-in-progress",)
        children = psutil.Process(first.pid).children(recursive=True)
        os.kill(first.pid, signal.SIGKILL)
    for child in filter(psutil.Process.is_running, children):
        with contextlib.suppress(psutil.NoSuchProcess):
            child.kill()
    ScriptedWorker([task("a")], {"a": work("a")}).command(script)
    result = project.fsm(*again)
    assert result.returncode == 0 and "Committed" in result.stdout, result.stderr
    assert commits(project) == 2 and not project.git("status", "--porcelain")
    assert f"{CHECK}: " in result.stdout
