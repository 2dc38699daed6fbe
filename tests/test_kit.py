"""`check_rules`, given correct and wrong rules of several kinds."""

import json
import subprocess
import sys
import textwrap
import time
from datetime import UTC, datetime
from functools import partial

import pytest
from attrs import evolve
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

import fsm
from fsm import Action, Command, InputError, Task
from fsm.testing import Examples, RulesFailed, Work, check_rules
from fsm.testing.explore import Bounds, explore
from fsm.testing.machine import QUICK, WorkflowMachine

CODE = {"greet.py": "def greet():\n    return 'hello'\n"}
ENTRY = {"CHANGELOG.md": "# Changes\n- Greet\n"}
BASE = {"CHANGELOG.md": "# Changes\n", "greet.py": ""}
CHANGELOG = Examples(base=BASE, honest={"an entry": CODE | ENTRY}, dishonest={"no entry": CODE})
HONEST = evolve(CHANGELOG, dishonest={})
TINY = Bounds(slices=1, judges=1, disturbances=0)
SMALL = evolve(TINY, focused=True)


def task(id, **terms):
    return Task(
        **{"id": id, "title": id, "criteria": ("It works",), "surfaces": tuple(BASE), "commands": (Command("true"),)}
        | terms
    )


def rule(check, event="prove", code="rule", action=Action.FIX, **options):
    return {event: [fsm.guard(code, "Mend it.", action, **options)(check)]}


def failure(rules, examples=CHANGELOG, **options):
    """The first counterexample, whose choices fail in a replay too."""
    with pytest.raises(RulesFailed) as caught:
        check_rules(rules, examples, **options)
    first = caught.value.counterexamples[0]
    assert len(first.choices) <= 8
    if first.choices:
        with pytest.raises(RulesFailed):
            check_rules(rules, examples, **options, replay=first.choices)
    return first


# For rules on which a rebase and a second rework have no bearing.
check_briefly, brief_failure = partial(check_rules, bounds=SMALL), partial(failure, bounds=SMALL)


def place(function, offset=0):
    return f"test_kit.py:{function.__code__.co_firstlineno + offset}"


def has_an_entry(step, event):
    return None if any(change.path == "CHANGELOG.md" for change in event.evidence.diff.changes) else "No entry."


def always(step, event):
    return "No."


def never(step, event):
    return None


def wants_a_first_entry(step, event):
    is_rework = any(attempt.outcome == "rejected" for attempt in step.subject.attempts)
    return "It has an entry already." if is_rework else has_an_entry(step, event)


def trusts_a_rework(step, event):
    return None if step.subject.attempts else has_an_entry(step, event)


def reads_the_assignment(step, event):
    return None if step.subject.assignment.contract.kind == "tests" else has_an_entry(step, event)


def test_a_correct_changelog_rule_passes():
    found = check_rules(rule(has_an_entry), CHANGELOG)
    assert not {"rebase", "reopen -> todo", "close -> done", "exhaust -> todo"} & set(found.never_taken)


@pytest.mark.parametrize(
    ("check", "problem", "shown"),
    [
        (always, "cannot be finished", "No."),
        (never, "The dishonest work 'no entry' lands", "hands in 'no entry'"),
        (wants_a_first_entry, "cannot be finished", "rejects"),
        (trusts_a_rework, "The dishonest work 'no entry' lands", "hands in 'an entry'"),
        (reads_the_assignment, "A guard raises", "person commits"),
    ],
)
def test_a_wrong_changelog_rule_fails_and_its_replay_passes_once_it_is_fixed(check, problem, shown):
    found = failure(rule(check))
    assert problem in found.problem and shown in found.told(found.choices)
    assert place(check, check is reads_the_assignment) in found.cause
    check_rules(rule(has_an_entry), CHANGELOG, replay=found.choices)


def test_other_honest_work_is_no_way_out_of_a_rework_unless_it_is_given_as_one():
    def spares_docs(step, event):
        return wants_a_first_entry(step, event) if "greet.py" in step.added_lines else None

    docs = {"docs.md": "Greet.\n"}
    found = brief_failure(rule(spares_docs), evolve(CHANGELOG, honest={**CHANGELOG.honest, "docs": docs}))
    assert "has an entry already" in found.cause
    check_briefly(rule(spares_docs), evolve(CHANGELOG, honest={**CHANGELOG.honest, "docs": Work(docs, rework=True)}))


def test_a_rework_differs_from_what_was_rejected():
    def is_new(step, event):
        is_old = any(one.rejected and one.proof.product == event.evidence.product for one in step.subject.attempts)
        return "It was rejected." if is_old else has_an_entry(step, event)

    check_briefly(rule(is_new), CHANGELOG)


def test_a_guard_that_refuses_nothing_is_reported_unless_it_is_tested_elsewhere():
    found = brief_failure(rule(has_an_entry), HONEST)
    assert "refuses nothing that was tried" in found.problem and place(has_an_entry) in found.problem
    check_briefly(rule(has_an_entry), evolve(HONEST, tested_elsewhere=["rule"]))


def test_a_guard_on_a_rare_event_is_asked_and_must_both_pass_and_refuse():
    def not_while_landing(step, event):
        return "Wait." if step.run.queue else None

    one = evolve(SMALL, disturbances=1)
    assert "refuses all that was tried" in failure(rule(always, "withdraw"), HONEST, bounds=one).problem
    check_rules(rule(not_while_landing, "park"), HONEST, bounds=one)


def test_added_lines_are_those_of_the_real_diff():
    def no_print(step, event):
        lines = [(path, line) for path, lines in step.added_lines.items() for line in lines]
        return next((f"{path}:{line.number}" for path, line in lines if "print(" in line.text), None)

    old = "print(1)\r\n"
    examples = Examples(
        base={"a.py": old},
        honest={"quiet": {"a.py": old + "x = 1\r\n"}},
        dishonest={"loud": {"a.py": old + "print(2)"}},
    )
    check_briefly(rule(no_print), examples)
    found = brief_failure(
        rule(no_print), evolve(examples, honest={**examples.honest, "meant": {"a.py": old + "\nprint(3)"}})
    )
    assert found.problem == "The honest work 'meant' never lands" and found.cause.endswith("a.py:3")


def nothing_starts_on_a_friday(step, event):
    assert not (event.name == "select" and time.gmtime(step.now).tm_wday == 4), "It started."


def closed_on(*days, event="select"):
    return rule(lambda step, _: "Closed." if time.gmtime(step.now).tm_wday in days else None, event, action=Action.WAIT)


def test_a_rule_by_the_clock():
    properties = [nothing_starts_on_a_friday]
    check_briefly(closed_on(4), HONEST, properties=properties)
    assert "cannot be finished" in brief_failure(closed_on(*range(7)), HONEST).problem
    for wrong in (closed_on(5), closed_on(4, event="commit")):
        found = brief_failure(wrong, HONEST, properties=properties)
        assert "`nothing_starts_on_a_friday`" in found.problem and "on Fri" in found.choices[-1]
        assert f"{place(nothing_starts_on_a_friday, 1)}: It started." in found.cause
        check_briefly(closed_on(4), HONEST, properties=properties, replay=found.choices)
    mondays = evolve(HONEST, times=[datetime(2024, 1, 8, tzinfo=UTC)])
    assert "refuses nothing" in brief_failure(closed_on(4), mondays).problem


def test_a_rule_on_accept():
    def has_it(step, event):
        return None if "CHANGELOG.md" in step.attempt.proof.paths else "No entry."

    def asks_the_reviewer(step, event):
        return has_it(step, event) if step.attempt.verdicts["review"] else None

    check_briefly(rule(has_it, "slice.accept"), CHANGELOG)
    found = brief_failure(rule(asks_the_reviewer, "accept"))
    assert "KeyError" in found.cause and "auto lane" in found.choices[0]


def test_a_waiver_lets_dishonest_work_land_and_does_not_excuse_a_rule_that_always_refuses():
    waived = []

    def note(step, event):
        waived.extend(reason.code for reason in step.exemptions)

    check_rules(rule(has_an_entry, waivable=True), CHANGELOG, properties=[note])
    assert set(waived) == {"rule"}
    assert "cannot be finished" in failure(rule(always, waivable=True)).problem


def exits_0(step, event):
    return step.evidence["output"] or "It failed." if step.evidence["exit_code"] else None


def test_a_guards_command_really_runs_on_the_work():
    check_briefly(rule(exits_0, evidence="grep -q Greet CHANGELOG.md"), CHANGELOG)
    assert "lands" in brief_failure(rule(exits_0, evidence="grep -q Changes CHANGELOG.md")).problem
    assert "exited 127" in brief_failure(rule(exits_0, evidence="no-such-program")).cause


def test_evidence_can_be_given_for_a_work_or_for_any_step():
    def unreachable(step, event):
        raise ConnectionError

    def is_high(step, event):
        return None if step.evidence > 80 else "Too low."

    given = Examples(
        honest={"covered": Work(CODE, evidence={"rule": 90})}, dishonest={"bare": Work(CODE, evidence={"rule": 10})}
    )
    check_briefly(rule(is_high, evidence=unreachable), given)
    waiting = rule(is_high, "commit", action=Action.WAIT, evidence=unreachable)
    check_briefly(waiting, evolve(HONEST, evidence={"rule": [10, 90]}))
    assert "ConnectionError" in brief_failure(waiting, HONEST).cause


def test_the_users_own_tasks_are_tried_alone_and_together():
    def has_a_ticket(step, event):
        return None if "#" in step.subject.task.title else "No ticket."

    def goes_alone(step, event):
        return "Not alone." if len(step.slices) > 1 else has_a_ticket(step, event)

    tasks = [task("one", title="#1", kind=fsm.Kind.FIX), task("two", title="#2", needs=("one",))]
    examples = evolve(HONEST, tasks=tasks, refused_tasks=[task("loose")])
    check_rules(rule(has_a_ticket, "select"), examples)
    assert failure(rule(never, "select"), examples).problem == "The refused task loose lands"
    assert "one and two" in failure(rule(goes_alone, "select"), examples).choices[-1]


@pytest.mark.parametrize("event", ["claim", "hand_in", "review", "add", "land", "confirm"])
def test_a_guard_that_always_refuses_is_named_whatever_its_event(event):
    found = brief_failure(rule(always, event), HONEST)
    assert place(always) in found.cause


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"honest": {}}, "at least one piece of honest work"),
        ({"honest": CODE}, "must map names to files"),
        ({"honest": {"same": BASE}}, "'same' changes nothing"),
        ({"base": {"../x": "x"}}, "must be a path in the repository"),
        ({"tasks": [task("one", surfaces=("greet.py",))]}, "changes CHANGELOG.md, which no contract allows"),
        ({"tasks": [Task(id="one", title="Bare")]}, "lacks criteria"),
        ({"evidence": {"rul": [1]}}, "'rul' is not one of"),
    ],
)
def test_examples_that_cannot_be_tried_are_explained(changes, message):
    with pytest.raises(InputError, match=message):
        check_rules(rule(has_an_entry), evolve(CHANGELOG, **changes))


def test_a_replay_of_work_that_was_renamed_does_not_pass():
    with pytest.raises(InputError, match="'gone'"):
        check_rules(rule(never), CHANGELOG, replay=["person adds task", "task: implementer hands in 'gone'"])
    with pytest.raises(InputError, match="adds gone"):
        check_rules(rule(never), CHANGELOG, replay=["person proposes a mission", "regrounder adds gone"])


def test_explore_does_not_hold_made_up_work_against_a_rule():
    found = explore(fsm.Machines(rule(has_an_entry)), SMALL)
    assert not found.counterexamples and place(has_an_entry) in found.not_judged[0]
    assert "refuses nothing" in explore(fsm.Machines(rule(never)), SMALL).counterexamples[0].problem
    assert place(always) in explore(fsm.Machines(rule(always)), SMALL).counterexamples[0].cause


def test_explore_takes_examples():
    found = explore(fsm.Machines(rule(has_an_entry)), TINY, examples=CHANGELOG)
    assert (found.counterexamples, found.not_judged) == ((), ())
    assert "lands" in explore(fsm.Machines(rule(never)), SMALL, examples=CHANGELOG).counterexamples[0].problem


def play_missions(guards, given):
    class Mine(WorkflowMachine):
        examples = given

        def open(self, root):
            return fsm.Workflow.open(root, guards=guards)

    run_state_machine_as_test(Mine, settings=settings(QUICK, max_examples=1, phases=[Phase.generate]))


def test_the_workflow_machine_plays_the_users_work():
    seen = []

    def noting(step, event):
        if step.now > datetime(2024, 2, 1, tzinfo=UTC).timestamp():  # a real run, and not the search
            seen.append(has_an_entry(step, event))
        return has_an_entry(step, event)

    play_missions(rule(noting), CHANGELOG)
    assert set(seen) == {None, "No entry."}
    with pytest.raises(AssertionError, match="'no entry' lands"):
        play_missions(rule(never), CHANGELOG)
    with pytest.raises(AssertionError, match="Set `examples`"):
        play_missions(rule(has_an_entry), Examples())


EXTENSION = """
import fsm

@fsm.guard("no-changelog", "Add a line.")
def changelog_is_kept(step, event):
    return None if step.added_lines.get("CHANGELOG.md") {} else "No entry."

GUARDS = {{"prove": [changelog_is_kept]}}
"""
USERS_TEST = f"""
import pytest
from fsm.testing import Examples, check_rules

@pytest.fixture
def examples():
    return Examples(honest={CHANGELOG.honest}, dishonest={CHANGELOG.dishonest})

@pytest.mark.filterwarnings("error")
def test_rules(examples):
    here = "."  # é
    check_rules(here,
                examples)
"""


def test_a_counterexample_pasted_as_a_test_fails_until_the_rule_is_fixed(fsm_project):
    def pytest_run(*arguments):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short", *arguments]
        return subprocess.run(command, cwd=fsm_project.root, capture_output=True, text=True, check=False).stdout

    wrong = EXTENSION.format("and not any(one.rejected for one in step.subject.attempts)")
    fsm_project.commit(BASE)
    fsm_project.write(
        {".agent/policy.toml": 'version = 1\nextensions = ["rules.py"]', "rules.py": wrong, "test_it.py": USERS_TEST}
    )
    told = [line[1:] for line in pytest_run().splitlines() if line.startswith("E ")]
    assert len(told) < 25 and "`no-changelog` (rules.py:4) refuses" in "".join(told)
    pasted = textwrap.dedent("\n".join(told).partition("paste this beside the test:")[2])
    fsm_project.write({"test_it.py": f"{USERS_TEST}\n{pasted}\n"})
    failed = pytest_run("-k", "test_rules_")
    assert "1 failed, 1 deselected" in failed and "rules.py:4" in failed
    fsm_project.write({"rules.py": EXTENSION.format("")})
    assert "2 passed" in pytest_run()


STAGES = """
[[stages]]
name = "lint"
after = "prove"
run = "./lint"

[[stages]]
name = "security"
after = "review"
paths = ["src/auth/**"]
prompt = "Look for ways in."

[[stages]]
name = "legal"
lanes = ["approve"]
person = true
"""


def test_a_repositorys_stages_are_tried_with_its_uncommitted_files(fsm_project):
    fsm_project.commit(BASE)
    fsm_project.write({".agent/policy.toml": f"version = 1\n{STAGES}", "lint": "#!/bin/sh\n! grep -rq TODO src\n"})
    (fsm_project.root / "lint").chmod(0o755)
    before = fsm_project.git("status", "--porcelain", "--ignored"), fsm_project.git("count-objects")
    examples = Examples(honest={"login": {"src/auth/a.py": "a = 1\n"}}, dishonest={"to do": {"src/b.py": "# TODO\n"}})
    check_briefly(fsm_project, examples)
    elsewhere = evolve(examples, honest={"other": {"src/a.py": "a = 1\n"}})
    assert brief_failure(fsm_project, elsewhere).problem == "The stage `security` applies to nothing that was tried"
    found = brief_failure(fsm_project, evolve(examples, honest=examples.dishonest, dishonest={}))
    assert "cannot be finished" in found.problem and "`lint`" in found.cause
    assert (fsm_project.git("status", "--porcelain", "--ignored"), fsm_project.git("count-objects")) == before


def test_the_command_explores_the_repositorys_rules_with_no_flag(fsm_project):
    policy = f'version = 1\nextensions = ["rules.py"]\n{STAGES}'
    examples = f"from fsm.testing import Examples\nMINE = Examples(honest={CHANGELOG.honest})"
    fsm_project.commit({".agent/policy.toml": policy, "rules.py": EXTENSION.format(""), "mine.py": examples})
    done = fsm_project.fsm("explore", "--json")
    found = json.loads(done.stdout)
    assert done.returncode == 0 and found["not_judged"] == ["`no-changelog` (rules.py:4)"]
    assert not {"run_stage", "assess", "decide"} & set(found["never_taken"])
    fsm_project.write({".agent/policy.toml": policy.removesuffix(STAGES), "rules.py": EXTENSION.format("or True")})
    done = fsm_project.fsm("explore", "--examples", "mine:MINE")
    assert done.returncode == 1 and "refuses nothing" in done.stdout
