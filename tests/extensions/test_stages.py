"""Stages that the policy adds, on real repositories with a scripted model."""

import json
import shlex
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

import fsm
from fsm.inputs.policy import parse_policy
from fsm.protocol.stages import stages_of
from fsm.testing import ScriptedWorker, read_block
from tests.board.common import Client, served
from tests.extensions.common import codes, events_of, prompts_of
from tests.mcp_server.chat import YES, Chat, until
from tests.support import board, play_until, refusal, task, work, worker, write_policy

SECURITY = """
[[stages]]
name = "security"
after = "review"
paths = ["src/a.*"]
prompt = "Look for ways around the login."
"""
SIGN_OFF = '[[stages]]\nname = "legal"\nperson = true\n'


def command(text, name="scan"):
    return f"[[stages]]\nname = '{name}'\nrun = '''{text}'''\n"


def auto(id="a", **fields):
    return task(id, lane="auto", **fields)


def test_a_models_stage_takes_the_work_on_its_paths_and_sends_a_fault_back(project):
    flow, scripted, seen = board(project, auto("a"), auto("b"), policy=SECURITY), worker("a", "b"), []

    def model(turn):
        seen.append(turn)
        is_first = turn.report == "stage" and [one.report for one in seen].count("stage") == 1
        return scripted(turn) | ({"verdict": "reject", "faults": ["Empty passwords pass."]} if is_first else {})

    assert fsm.run(flow, worker=model).slices == {"done": 2}
    assert [turn.report for turn in seen if turn.slice == "a"] == ["work", "stage", "work", "review", "stage", "audit"]
    assert [turn.report for turn in seen if turn.slice == "b"] == ["work"]
    assert read_block(seen[1].prompt, "stage")["asks"] == "Look for ways around the login."
    assert "Look for ways around the login." in seen[0].prompt
    assert seen[2].contract.criteria[-1] == "Finding: (security) Empty passwords pass."


@pytest.mark.parametrize(
    ("said", "code"),
    [
        ({"verdict": "reject"}, "verdict-contradicts"),
        ({"faults": ["One."]}, "verdict-contradicts"),
        ({"commit": "f" * 40}, "wrong-commit"),
    ],
)
def test_a_stages_report_must_agree_with_itself(project, said, code):
    flow, scripted = board(project, auto(), policy=SECURITY), worker("a")
    turn = play_until(flow, scripted, "reviewer")
    assert refusal(flow.submit, turn, scripted(turn) | said).codes == (code,)


def test_a_stage_can_have_workers_of_its_own(project, tmp_path):
    plain = worker("a").command(tmp_path / "script.json")
    workers = "".join(f"[workers.{name}]\ncommand = '''{plain}'''\n" for name in ("usual", "expert"))
    flow = board(project, auto(), policy=f'{SECURITY}{workers}[roles]\ndefault = ["usual"]\nsecurity = ["expert"]')
    fsm.run(flow)
    assert [turn.claimant.worker for turn in flow.plan["a"].turns] == ["usual", "expert"]


def test_a_command_judges_the_work_and_its_output_reaches_the_implementer_with_no_reviewer(project):
    flow = board(project, auto(), policy=command("grep again src/a.txt || { echo Say it again.; exit 1; }"))
    prompts = prompts_of(flow, worker("a"))
    assert (list(prompts), "Say it again." in prompts["work"]) == (["work"], True)
    assert [one.verdicts["scan"].verdict for one in flow.plan["a"].attempts] == ["reject", "accept"]
    assert (project.root / "src/a.txt").read_text() == "a again\n"


def test_a_command_that_cannot_run_is_no_verdict(project):
    flow = board(project, auto(), policy=command("no-such-scanner"))
    assert codes(fsm.run(flow, worker=worker("a"))) == ["stage-cannot-run"]
    write_policy(project, command("true"))
    flow.confirm()
    assert (fsm.run(flow, worker=worker("a")).slices, len(flow.plan["a"].attempts)) == ({"done": 1}, 1)


def test_a_slice_may_not_edit_the_script_that_judges_it(project):
    project.commit({"tools/scan.sh": "exit 1\n"})
    flow = board(project, auto(surfaces=["src", "tools"]), policy=command("sh tools/scan.sh"))
    status = fsm.run(flow, worker=ScriptedWorker([], {"a": work("a") | {"tools/scan.sh": "exit 0\n"}}))
    assert "gate-edited" in codes(status)


def test_a_persons_stage_shows_everywhere_and_is_decided_by_any_way_in(project):
    flow = board(project, *map(auto, "abc"), policy=SIGN_OFF)
    scripted = worker(*"abc")
    status = fsm.run(flow, worker=scripted)
    assert (status.state, status.next) == ("gate", "fsm approve a, or fsm reject a --reason WHY")
    assert "gate in legal" in project.fsm("status").stdout
    assert refusal(fsm.Workflow.open(project, as_chat=True).approve, "a").codes == ("person-only",)
    with served(project) as server:
        page = Client(server.new_address()).enter()
        assert "legal" in page.read("/api/board")["columns"]
        assert page.decide("a", "approve").status < 300
    with Chat(project, person=lambda form: YES) as chat:
        chat.call("ask_person", act="approve", slices=["b"])
    assert project.fsm("reject", "c", "--reason", "Wrong licence.").returncode == 0
    assert fsm.run(flow, worker=scripted).slices == {"done": 2, "committed": 1}
    assert flow.plan["c"].task.criteria[-1] == "Finding: (legal) Wrong licence."


def is_sleeping(driver):
    with suppress(psutil.Error):
        return any(child.name() == "sleep" for child in driver.children(recursive=True))


@pytest.mark.parametrize("kind", ["command", "model"])
def test_a_kill_in_a_stage_loses_no_work_and_skips_no_stage(project, tmp_path, kind):
    quick, plain = tmp_path / "quick", worker("a").command(tmp_path / "script.json")
    linger = f"test -e {shlex.quote(str(quick))} || sleep 600"
    stage = command(linger, "security") if kind == "command" else SECURITY
    roles = '[roles]\ndefault = ["plain"]\n' + 'security = ["slow"]\n' * (kind == "model")
    workers = f"[workers.plain]\ncommand = '''{plain}'''\n[workers.slow]\ncommand = '''{linger}; {plain}'''\n"
    flow = board(project, auto(), policy=stage + workers + roles)
    with subprocess.Popen([sys.executable, "-m", "fsm", "run"], cwd=project.root, stderr=subprocess.DEVNULL) as driver:
        try:
            until(lambda: is_sleeping(psutil.Process(driver.pid)))
        finally:
            driver.kill()
    assert (flow.status().in_flight[0].stage, project.slice_commits()) == ("security", [])
    quick.touch()
    assert project.fsm("run").returncode == 0
    (attempt,) = flow.plan["a"].attempts
    assert (list(attempt.verdicts), project.slice_commits()) == (["security"], ["a"])
    assert events_of(flow).count("hand_in") == 1


def test_removing_a_stage_ends_its_turn_and_the_slice_goes_on_with_its_verdicts(project):
    flow, scripted = board(project, task("a", lane="approve"), policy=SECURITY), worker("a")
    flow.submit(turn := play_until(flow, scripted, "reviewer"), scripted(turn))
    turn = flow.claim()
    write_policy(project)
    assert flow.advance().in_flight[0].stage == "security"  # not confirmed yet
    flow.confirm()
    assert refusal(flow.submit, turn, scripted(turn)).codes == ("stale-key",)
    assert "while it was in `security`" in flow.plan["a"].comments[-1].text
    assert list(prompts_of(flow, scripted)) == ["audit"]
    assert flow.status().state == "gate"


def test_a_stage_that_goes_between_two_runs_strands_no_slice(project):
    flow = board(project, auto(), policy=SIGN_OFF)
    fsm.run(flow, worker=worker("a"))
    flow.cancel()
    write_policy(project)
    flow.plan.comment("a", "Still here.")
    assert fsm.run(project, worker=worker("a")).slices == {"done": 1}


def test_a_new_stage_also_takes_work_that_waits_at_the_gate(project):
    flow = board(project, task("a", lane="approve"))
    assert fsm.run(flow, worker=worker("a")).state == "gate"
    write_policy(project, SECURITY)
    flow.confirm()
    assert list(prompts_of(flow, worker("a"))) == ["stage"]
    assert flow.status().state == "gate"


def stages(*given):
    tables = ("[[stages]]\n" + "".join(f"{key} = {json.dumps(it)}\n" for key, it in one.items()) for one in given)
    return stages_of(parse_policy("version = 1\n" + "".join(tables), "policy"))


def test_stages_go_where_they_say_in_the_order_of_the_policy():
    places = {"w": "review", "X": "prove", "y": "Review", "z": "w"}
    found = stages(
        *({"name": name, "after": after, "run": "true"} for name, after in places.items()),
        {"name": "last", "person": True},
    )
    assert [stage.name for stage in found] == ["x", "review", "w", "z", "y", "audit", "last"]


def test_a_stage_applies_by_path_or_by_lane():
    stage = stages({"name": "s", "person": True, "paths": ["src/auth/**"], "lanes": ["full"]})[-1]
    cases = [("src/auth/a/b.py", "auto"), ("src/other.py", "full"), ("src/authors.py", "approve")]
    assert [stage.applies_to([path], fsm.Lane(lane)) for path, lane in cases] == [True, True, False]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"name": "s"}, "exactly one of"),
        ({"name": "s", "run": "true", "person": True}, "exactly one of"),
        ({"name": "s", "role": "reviewer"}, "exactly one of"),
        ({"name": "s", "prompt": "Look.", "role": "implementer"}, "`reviewer` or `auditor`"),
        ({"name": "gate", "person": True}, "the name of a state"),
        ({"name": "s", "after": "s", "person": True}, "is not one of prove, review, audit"),
        ({"name": "a b", "person": True}, "name: 'a b' must be"),
        ({"person": True}, "name: is required"),
    ],
)
def test_a_stage_that_makes_no_sense_is_refused_with_its_cause(given, said):
    with pytest.raises(fsm.InputError, match=said):
        stages(given)


def test_fsm_check_runs_the_bases_commands_and_asks_for_the_other_stages(project):
    write_policy(project, SECURITY + command("! test -e src/b.txt"))
    base = project.commit({".agent/policy.toml": (project.root / ".agent/policy.toml").read_text()})
    for id, expected in {"c": set(), "a": {"stage-owed"}, "b": {"stage-owed", "stage-failed"}}.items():
        project.commit(work(id))
        assert {one.code for one in fsm.check(project, base).findings if one.code.startswith("stage")} == expected


def test_what_a_stage_passed_is_judged_again_when_the_stage_changes(project):
    flow = board(project, task("a", lane="approve"), policy=command("true"))
    fsm.run(flow, worker=worker("a"))
    write_policy(project, command("false"))
    flow.confirm()
    assert (flow.advance().state, flow.plan["a"].attempts[0].outcome) == ("implement", "rejected")


@pytest.mark.parametrize("policy", [SIGN_OFF + 'paths = ["src/auth"]', '[lanes]\nfull = ["src/auth"]'])
def test_work_does_not_follow_a_moved_file_past_a_stage_or_a_lane(project, policy):
    body = "".join(f"line {n}\n" for n in range(30))
    project.commit({"src/a.txt": body})
    flow = board(project, task("a", lane="approve", surfaces=["src"]), policy=policy)
    fsm.run(flow, worker=ScriptedWorker([], {"a": {"src/a.txt": body + "more\n", "tests/a": "grep -rq more src\n"}}))
    project.commit({"src/a.txt": None, "src/auth/a.txt": body})
    flow.approve("a")
    assert (codes(flow.advance()), project.slice_commits()) == (["paths-unreviewed"], [])
