"""Whole missions through `fsm.run`, with a scripted worker."""

import sys

import fsm
from fsm.testing.scripted import ScriptedWorker, read_block
from tests.support import BRIEF, BUT_THE_POLICY, CHECK, mission, receipt, saved_edit, task, verdict, work, worker


def turns(flow):
    return [step.actor for step in flow.log() if step.event == "claim"]


def test_a_clean_mission_takes_thirteen_turns_and_one_commit_per_slice(project):
    flow = mission(project)
    assert fsm.run(flow, worker=worker("a", "b", "c")).state == "done"
    assert turns(flow) == ["regrounder", *["implementer", "reviewer", "auditor"] * 3, "judge", "judge"]
    assert project.slice_commits() == ["a", "b", "c"]
    assert project.git("status", "--porcelain", BUT_THE_POLICY) == ""
    assert project.git("worktree", "list").count("\n") == 0
    assert not (project.root / ".agent/current").exists()
    assert flow.verify(stop=True) == ()
    stages = [[stage.name for stage in receipt(project, f"HEAD~{back}").stages] for back in range(3)]
    assert stages == [["review", "audit"]] * 3
    assert (project.git("log", "-1", "--format=%s", "HEAD~3"), project.git("ls-files", ".agent")) == ("Start", "")


def test_nothing_starts_before_a_person_confirms(project):
    flow = fsm.Workflow.start(project, BRIEF, checks=[CHECK])
    assert fsm.run(flow, worker=worker("a")).next == "fsm confirm"
    assert flow.claim() is None
    assert turns(flow) == []


def test_a_rejected_slice_is_reopened_with_the_finding_as_a_criterion(project):
    flow = mission(project)
    assert fsm.run(flow, worker=worker("a", reject=["a"])).state == "done"
    first, second = flow.plan["a"].attempts
    assert turns(flow)[1:6] == ["implementer", "reviewer", "implementer", "reviewer", "auditor"]
    assert project.slice_commits() == ["a"]
    assert (first.outcome, second.outcome) == ("rejected", "accepted")
    assert first.commit not in project.git("rev-list", "--all")
    assert "Scripted objection" in second.contract.criteria[-1]
    assert (second.contract.basis, second.proof.red_gate) == (first.contract.basis, "red")
    assert second.proof.paths == ("src/a.txt", "tests/a")


def test_an_empty_repository_gets_a_setup_slice_and_then_checks(fsm_project):
    pytest = f"{sys.executable} -m pytest -q"
    plan = [
        task("setup", kind="setup", surfaces=["pytest.ini", "app.py"], test_paths=["tests"], commands=[pytest]),
        task(
            "two", surfaces=["app.py"], test_paths=["tests"], commands=[f"{pytest} tests/test_two.py"], needs=["setup"]
        ),
    ]
    test = "import app\ndef test_{0}():\n    assert app.{0}\n"
    files = {
        "setup": {"pytest.ini": "[pytest]\n", "app.py": "one = 1\n", "tests/test_one.py": test.format("one")},
        "two": {"app.py": "one = 1\ntwo = 2\n", "tests/test_two.py": test.format("two")},
    }
    flow = fsm.Workflow.start(fsm_project, BRIEF, confirm=True)
    for checks in ([], [pytest]):
        scripted = ScriptedWorker(plan, files, checks=checks)
        assert fsm.run(flow, worker=scripted).state == "bootstrap"
        flow.confirm()
    assert fsm.run(flow, worker=scripted).state == "done"
    assert fsm_project.slice_commits() == ["setup", "two"]
    assert pytest in (fsm_project.root / ".agent/policy.toml").read_text()


def test_a_sentence_becomes_a_brief_after_a_question(project):
    scripted, prompts = worker("a"), []

    def asking(turn):
        prompts.append(turn.prompt)
        return scripted(turn) if len(prompts) > 1 else {"version": 1, "summary": "Unclear.", "question": "Which file?"}

    flow = fsm.Workflow.start(project, "Add a file", checks=[CHECK])
    assert fsm.run(flow, worker=asking).question == "Which file?"
    assert flow.answer("a.txt").state == "draft"
    assert fsm.run(flow, worker=asking).next == "fsm confirm"
    assert read_block(prompts[1], "answers") == ["Q: Which file?\nA: a.txt"]
    flow.confirm()
    assert fsm.run(flow, worker=asking).state == "done"


def test_a_refused_report_goes_back_with_its_reasons_until_the_budget_is_spent(project):
    scripted, refusals = ScriptedWorker([task("a")], {"a": work("a", "wrong\n")}), []

    def implementer(turn):
        refusals.append([reason["code"] for reason in read_block(turn.quick_reference, "last_refusal") or ()])
        return scripted(turn)

    flow = mission(project)
    status = fsm.run(flow, worker={"default": scripted, "implementer": implementer})
    assert refusals == [[], *[["claim-false", "command-failed", "check-failed"]] * 2]
    assert (status.state, status.reasons[0].code) == ("blocked", "budget-spent")
    assert project.git("status", "--porcelain", BUT_THE_POLICY) == ""
    assert saved_edit(project, "a", "src/a.txt") == "wrong"
    flow.resume()
    assert fsm.run(flow, worker=worker("a")).state == "done"


def test_a_judges_no_is_not_voted_on_again_until_something_answers_it(project):
    flow = mission(project)
    status = fsm.run(flow, worker={"default": worker("a"), "judge": lambda turn: verdict(turn, fails="B1")})
    assert status.state == "awaiting_user"
    flow.resume()
    assert fsm.run(flow, worker=worker("a")).state == "awaiting_user"
    assert turns(flow).count("judge") == 1
    flow.waive("objection-stands", "The judge misread the brief.")
    flow.resume()
    assert fsm.run(flow, worker=worker("a")).state == "done"
    assert "misread" in flow.state.run.waivers[0].reason


def test_no_judge_sees_anothers_vote(project):
    prompts = []

    def judge(turn):
        prompts.append(turn.prompt)
        return verdict(turn, summary="Telltale summary.", concerns=["Telltale concern."])

    flow = mission(project)
    assert fsm.run(flow, worker={"default": worker("a"), "judge": judge}).state == "done"
    assert [concern.text for concern in flow.concerns()] == ["Telltale concern."]
    assert len(prompts) == 2 and prompts[0] == prompts[1]


def test_a_regrounder_that_makes_no_progress_is_stopped(project):
    bare = {"version": 1, "summary": "Thinking.", "add": [{"title": "No contract"}]}
    status = fsm.run(mission(project), worker=lambda turn: bare)
    assert status.state == "blocked"
    assert "replans" in status.reasons[0].cause


def test_a_test_runner_that_is_not_installed_is_a_broken_check_not_an_old_failure(project):
    status = mission(project, checks=[f"{sys.executable} -S -m pytest"]).advance()
    assert (status.state, status.reasons[0].code) == ("bootstrap", "check-cannot-run")
