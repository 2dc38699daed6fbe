"""Guards that the policy names, on real repositories with a scripted model."""

import json
import subprocess
import sys

import pytest

import fsm
from fsm.testing import ScriptedWorker, read_block
from tests.board.common import Client, served
from tests.extensions.common import LISTED, PATH, codes, events_of, prompts_of, rule, ruled
from tests.mcp_server.chat import YES, Chat
from tests.support import mission, refusal, task, work, worker, write_policy

NO = '"Not today."'


def test_one_rule_refuses_the_same_step_by_every_way_in_until_a_person_waives_it(project):
    flow = ruled(project, rule("slice.decide", NO, "waivable=True"), task("a", lane="approve"))
    assert fsm.run(flow, worker=worker("a")).state == "gate"
    seq = flow.status().step

    (reason,) = refusal(fsm.Workflow.open(project).approve, "a").reasons
    assert reason[:2] == ("house-rule", "Not today.")
    assert "fsm waive house-rule --slice a" in reason.way_out
    command = project.fsm("approve", "a")
    assert (command.returncode, str(reason) in command.stderr) == (1, True)
    with served(project) as server:
        response = Client(server.new_address()).enter().decide("a", "approve")
    assert (response.status, "Not today." in response.text) == (409, True)
    with Chat(project, person=lambda form: YES) as chat:
        assert "Not today." in json.dumps(chat.refused("ask_person", act="approve"))
    assert flow.status().step == seq

    assert project.fsm("waive", "house-rule", "--slice", "a", "--reason", "Agreed.").returncode == 0
    with Chat(project, person=lambda form: YES) as chat:
        chat.call("ask_person", act="approve")
    assert fsm.run(flow, worker=worker("a")).slices == {"done": 1}
    record = flow.plan["a"].guards["house-rule"]
    assert (list(flow.plan["a"].guards), record.description, record.waived) == (
        ["house-rule"],
        "The house rule holds.",
        True,
    )


def test_a_rule_that_does_not_say_so_cannot_be_waived(project):
    assert refusal(ruled(project, rule("accept", NO)).waive, "house-rule", "Please.").codes == ("not-waivable",)


@pytest.mark.parametrize("event", ["select", "begin", "claim", "hand_in", "prove", "pass", "accept", "commit", "land"])
def test_what_no_worker_can_fix_makes_that_slice_wait_and_costs_nothing(project, tmp_path, event):
    (closed := tmp_path / "closed").touch()
    answer = f'{NO} if step.subject.id == "a" and __import__("os").path.exists({str(closed)!r}) else None'
    flow = ruled(project, rule(f"slice.{event}", answer, "fsm.Action.WAIT"), *(task(id, lane="auto") for id in "ab"))
    status = fsm.run(project, worker=worker("a", "b"))
    assert (status.state, status.slice, codes(status)[0]) == ("blocked", "a", "house-rule")
    assert "Not today." in project.fsm("why").stdout
    assert (project.slice_commits(), flow.plan["a"].activity.failures, flow.state.leases()) == (["b"], 0, [])

    closed.unlink()
    if event == "hand_in":  # going on takes another worker
        flow.resume()
    assert fsm.run(project, worker=worker("a", "b")).slices == {"done": 2}


def test_a_guard_reads_the_added_lines_and_its_refusal_goes_to_the_implementer(project):
    project.commit({"src/a.txt": "TODO old\n\n\n\n\n\n\n\nend\n"})
    found = (
        '", ".join(f"{path}:{it.number}" for path, new in step.added_lines.items() for it in new if "TODO" in it.text)'
    )
    flow = ruled(project, rule("prove", found))
    tries = [work("a", f"TODO old\n\n\n\n\n\n\n\n{line}\r\nend\n") for line in ("a TODO", "a")]
    prompts = prompts_of(flow, ScriptedWorker([], {"a": tries}))
    assert read_block(prompts["work"], "last_refusal")[0]["cause"] == "src/a.txt:9"
    assert project.slice_commits() == ["a"]


def test_a_rule_on_the_proof_is_asked_again_on_the_head_that_the_work_lands_on(project):
    flow = ruled(project, rule("prove", f'{NO} if event.name == "rebase" else None'), task("a", lane="approve"))
    fsm.run(flow, worker=worker("a"))
    project.commit({"other.txt": "mine\n"})
    flow.approve("a")
    assert (codes(flow.advance()), project.slice_commits()) == (["house-rule"], [])


def test_evidence_is_gathered_once_outside_the_lock_and_recorded_without_secrets(project, monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", "s3cr3t-0123456789abcdef")
    source = """
import os, subprocess, sys
import fsm

async def ticket(step, event):
    comment = [sys.executable, "-m", "fsm", "-C", ROOT, "plan", "comment", step.subject.id, "Looked up."]
    subprocess.run(comment, check=True, timeout=120)
    return {"paths": sorted(step.added_lines), "token": os.environ["TRACKER_TOKEN"]}

@fsm.guard("no-ticket", "File one.", evidence=ticket)
def has_a_ticket(step, event):
    return None if "src/a.txt" in step.evidence["paths"] else "There is none."

GUARDS = {"prove": [has_a_ticket]}
"""
    flow = ruled(project, source.replace("ROOT", repr(str(project.root))))
    assert fsm.run(flow, worker=worker("a")).slices == {"done": 1}
    item = flow.plan["a"]
    assert [comment.text for comment in item.comments] == ["Looked up."]
    assert json.loads(item.guards["no-ticket"].evidence)["paths"] == ["src/a.txt", "tests/a"]
    journal = flow.controller.where.journal_file.read_text()
    assert ('"no-ticket"' in journal, "s3cr3t" in journal) == (True, False)


@pytest.mark.parametrize("event", ["prove", "accept"])
def test_a_command_as_evidence_runs_on_the_work_and_not_in_the_persons_tree(project, event):
    source = rule(
        event, '"It says " + step.evidence["output"]', 'fsm.Action.WAIT, evidence="cat src/a.txt; touch mark"'
    )
    status = fsm.run(ruled(project, source), worker=worker("a"))
    assert (status.reasons[0].cause, (project.root / "mark").exists()) == ("It says a\n", False)


def test_descriptions_reach_the_planner_and_the_implementer(project):
    project.commit({PATH: rule("prove", "None")})
    prompts = prompts_of(mission(project, LISTED), worker("a"))
    told = {name for name, prompt in prompts.items() if "The house rule holds." in prompt}
    assert told == {"plan", "work"}


@pytest.mark.parametrize("event", ["slice.claim", "hand_in", "prove", "accept"])
@pytest.mark.parametrize(("answer", "said"), [("{}['x']", "6: KeyError"), ("False", "3: returned False")])
def test_a_guard_that_raises_or_answers_wrongly_stops_the_step_and_holds_no_turn(project, event, answer, said):
    flow = ruled(project, rule(event, answer))
    reason = fsm.run(flow, worker=worker("a")).reasons[0]
    line, what = said.split(": ")
    assert reason.cause.startswith(f"{PATH}:{line}: the guard house-rule failed") and what in reason.cause
    assert (flow.state.leases(), flow.plan["a"].activity.failures, project.slice_commits()) == ([], 0, [])

    project.commit({PATH: rule(event, "None")})
    flow.confirm()
    flow.resume()
    assert fsm.run(flow, worker=worker("a")).slices == {"done": 1}


def test_a_crash_on_every_event_can_still_be_replaced_and_leaves_no_turn_held(project):
    every = 'GUARDS = dict.fromkeys(["hand_in", "fail", "abandon", "expire", "refuse", "adopt", "park"], [rule])'
    flow = ruled(project, rule("prove", "1 / 0") + every)
    assert (codes(fsm.run(flow, worker=worker("a")))[0], flow.state.leases()) == ("guard-failed", [])
    project.write({PATH: "GUARDS = {}"})
    flow.confirm()
    assert flow.park().state == "parked"


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (rule("acept", NO), "'acept' is not one of the events"),
        (rule("run.accept", NO), "'run.accept' is not one of the run's events, so it could never fire"),
        (rule("slice.confirm", NO), "could never fire"),
        (rule("task.accept", NO), "could never fire"),
        (rule("run_stage", NO), "could never fire"),
        (rule("prove", NO).replace("def rule", "async def rule"), f"{PATH}:3: guard house-rule: is async"),
        (rule("prove", NO).replace("house-rule", "check-failed"), "one of fsm's own"),
        ("def rule(step, event): pass\nGUARDS = {'prove': [rule]}", "'rule' is not a guard"),
        ("guards = {}", "GUARDS: must map events"),
        ("\n\nimport no_such_module", f"{PATH}:3: ModuleNotFoundError"),
        ("\ndef broken(:", f"{PATH}:2: SyntaxError"),
        ("raise SystemExit(0)", f"{PATH}:1: SystemExit"),
        (None, f"there is no file {PATH}"),
    ],
)
def test_an_extension_that_cannot_work_is_refused_with_its_cause(project, source, said):
    project.write({PATH: source})
    write_policy(project, LISTED)
    flow = fsm.Workflow.open(project)
    for act in (lambda: flow.plan.add(task("a")), flow.wake, lambda: fsm.machines_of(project)):
        with pytest.raises(fsm.InputError) as caught:
            act()
        assert said in str(caught.value) and PATH in str(caught.value)
    assert events_of(flow) == []


def test_an_extension_saved_on_windows_that_prints_and_has_a_dataclass_works(project):
    source = "import dataclasses\n@dataclasses.dataclass\nclass A:\n    b: 'int'\nprint('hello')\n" + rule(
        "add", "print(1)"
    )
    project.write({PATH: "\ufeff" + source.replace("\n", "\r\n")})
    write_policy(project, LISTED)
    assert json.loads(project.fsm("plan", "add", "Something", "--json").stdout)


def test_a_workers_edit_changes_nothing_until_a_person_confirms_it(project):
    allowed = task("edit", lane="auto", surfaces=["src/edit.txt", PATH], allow=["gate-edited"])
    flow = ruled(project, rule("accept", f'{NO} if step.subject.id != "edit" else None'), allowed)
    scripted = ScriptedWorker([], {"edit": work("edit") | {PATH: "GUARDS = {}\n"}, "a": work("a")})
    assert fsm.run(flow, worker=scripted).state == "idle"
    assert (project.root / PATH).read_text() == "GUARDS = {}\n"

    flow.plan.add(task("a", lane="auto"), release=True)
    said = []
    assert codes(fsm.run(project, worker=scripted, progress=said.append)) == ["house-rule"]  # in a new run
    assert f"{PATH} has changed; the confirmed version applies until `fsm confirm`" in said
    assert f"{PATH} (changed: read it first)" in project.fsm("confirm").stdout
    assert fsm.run(project, worker=scripted).slices == {"done": 2}


def test_a_slice_may_not_edit_an_extension_unless_its_contract_says_so(project):
    flow = ruled(project, rule("accept", "None"), task("a", lane="auto", surfaces=["src/a.txt", "tools"]))
    status = fsm.run(flow, worker=ScriptedWorker([], {"a": work("a") | {PATH: "GUARDS = {}\n"}}))
    assert "gate-edited" in codes(status)


def test_a_changed_extension_is_confirmed_with_no_run_going_and_a_lost_copy_is_never_replaced_unasked(project):
    flow = ruled(project, rule("release", f'{NO} if step.subject.id == "b" else None'))
    fsm.run(flow, worker=worker("a"))
    project.write({PATH: "GUARDS = {}\n"})
    assert f"{PATH} has changed" in project.fsm("doctor").stdout
    assert refusal(flow.plan.add, task("b"), release=True).codes == ("house-rule",)
    for copy in (flow.controller.where.private / "extensions").iterdir():
        copy.write_text("GUARDS = {}  # tampered\n")
    assert "the confirmed version is lost" in project.fsm("plan", "add", "B").stderr
    flow.confirm()
    flow.plan.add(task("b"), release=True)
    assert flow.plan["b"].state == "todo"


def test_reading_a_fresh_clone_runs_none_of_an_extension(project, tmp_path):
    mark = tmp_path / "ran"
    project.write({PATH: f"open({str(mark)!r}, 'w').close()\nGUARDS = {{}}\n"})
    write_policy(project, LISTED)
    for command in (["status"], ["why"], ["log"], ["plan", "list"], ["board", "--export", str(tmp_path / "b.html")]):
        assert project.fsm(*command).returncode == 0
    hook = [sys.executable, "-m", "fsm", "hook", "claude", "stop"]
    subprocess.run(hook, cwd=project.root, input=b"{}", check=True)
    with Chat(project) as chat:
        chat.call("status")
    assert not mark.exists()
    project.fsm("plan", "add", "Something")
    assert mark.exists()


@pytest.mark.parametrize(("options", "verdict"), [("", "refused"), ("waivable=True", "needs-review")])
def test_fsm_check_takes_the_guards_from_the_base(project, options, verdict):
    write_policy(project, LISTED)
    policy = (project.root / ".agent/policy.toml").read_text()
    source = rule("prove", f'{NO} if "src/a.txt" in step.added_lines else None', options)
    base = project.commit({PATH: source, ".agent/policy.toml": policy})
    project.commit(work("b"))
    assert "house-rule" not in [finding.code for finding in fsm.check(project, base).findings]
    project.commit(work("a") | {PATH: "GUARDS = {}\n"})
    report = fsm.check(project, base)
    assert (report.verdict, "house-rule" in [finding.code for finding in report.findings]) == (verdict, True)


def test_a_stored_policy_that_names_the_scout_and_the_critic_still_opens(project):
    flow = mission(project, 'scout = true\ncritic = true\n[roles]\nscout = ["claude"]')
    assert fsm.run(flow, worker=worker("a")).state == "done"


def test_fsm_doctor_runs_the_confirmed_version_only(project, tmp_path):
    ruled(project, rule("accept", "None"))
    project.write({PATH: f"open({str(tmp_path / 'ran')!r}, 'w').close()\nGUARDS = {{}}\n"})
    assert ("house-rule" in project.fsm("doctor").stdout, (tmp_path / "ran").exists()) == (True, False)


def test_a_slice_may_not_edit_the_script_that_gives_a_guard_its_evidence(project):
    project.commit({"tools/size.sh": "exit 1\n"})
    source = rule("accept", f'{NO} if step.evidence["exit_code"] else None', 'evidence="sh tools/size.sh"')
    flow = ruled(project, source, task("a", lane="auto", surfaces=["src", "tools"]))
    status = fsm.run(flow, worker=ScriptedWorker([], {"a": work("a") | {"tools/size.sh": "exit 0\n"}}))
    assert "gate-edited" in codes(status)


def test_a_secret_in_a_guards_words_is_masked_also_when_it_is_waived(project, monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", "s3cr3t-0123456789abcdef")
    flow = ruled(project, rule("prove", '"Asked with " + __import__("os").environ["TRACKER_TOKEN"]', "waivable=True"))
    flow.waive("house-rule", "Fine.")
    assert fsm.run(flow, worker=worker("a")).slices == {"done": 1}
    journal = flow.controller.where.journal_file.read_text()
    assert ("Asked with" in journal, "s3cr3t" in journal) == (True, False)


def test_with_no_run_going_evidence_is_of_the_persons_head_and_the_printed_waiver_works(project):
    source = rule(
        "add", 'None if step.evidence["exit_code"] else step.subject.id', 'waivable=True, evidence="test -e FREEZE"'
    )
    flow = ruled(project, source)
    flow.cancel()
    project.commit({"FREEZE": ""})
    (reason,) = refusal(flow.plan.add, task("b")).reasons
    assert (reason.cause, reason.way_out) == ("b", "Keep to it. Or a person runs `fsm waive house-rule --reason WHY`.")
    flow.waive("house-rule", "Urgent.")
    flow.plan.add(task("b"))


def test_a_claim_by_hand_that_is_refused_makes_that_slice_wait_and_takes_the_next(project):
    flow = ruled(project, rule("slice.claim", f'{NO} if step.subject.id == "a" else None'), task("a"), task("b"))
    assert flow.claim().slice == "b"
    assert "house-rule" in [reason.code for reason in flow.why()]


def test_a_guard_that_will_not_let_a_turn_fail_is_named(project):
    flow = ruled(project, rule("fail", NO))
    assert refusal(fsm.run, flow, worker=lambda turn: "junk").codes == ("house-rule",)
    assert flow.park().state == "parked"


def test_a_guard_on_land_is_not_asked_again_once_the_branch_has_moved(project):
    source = rule("land", f"{NO} if __import__('os').path.exists({str(project.root / 'src/a.txt')!r}) else None")
    assert fsm.run(ruled(project, source), worker=worker("a")).slices == {"done": 1}


def test_a_chat_that_asks_for_confirmation_gets_the_edit_run_only_if_the_person_agrees(project, tmp_path):
    flow, mark, answers = ruled(project, rule("accept", "None")), tmp_path / "ran", [None, YES]
    flow.cancel()
    project.write({PATH: f"open({str(mark)!r}, 'w').close()\nGUARDS = {{}}\n"})
    with Chat(project, person=lambda form: answers.pop(0)) as chat:
        chat.portal.call(chat.send, "ask_person", {"act": "confirm"})
        assert ("changed: read it first" in chat.forms[0].message, mark.exists()) == (True, False)
        chat.call("ask_person", act="confirm")
    assert mark.exists()
