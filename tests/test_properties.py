"""fsm's own test kit, pointed at fsm: whole missions, and every parser."""

import json
import shutil
from contextlib import suppress

import jsonschema
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import run_state_machine_as_test

import fsm
from fsm.imports import parse_plan
from fsm.inputs.brief import parse_brief
from fsm.inputs.report import parse_report
from fsm.protocol.policy import Policy
from fsm.protocol.reports import REPORTS
from fsm.store.codec import dump, load
from fsm.store.lines import START, encode
from fsm.store.schema import schema_of
from fsm.testing import Project, strategies
from fsm.testing.machine import QUICK, WorkflowMachine
from tests.support import mission, play_until, worker

seeded = settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
named_reports = st.sampled_from(list(REPORTS)).flatmap(lambda name: st.tuples(st.just(name), strategies.reports(name)))

TestMissions = WorkflowMachine.TestCase


def test_the_machine_catches_an_integration_that_swallows_refusals():
    class Forgiving(WorkflowMachine):
        def submit(self, turn, report):
            with suppress(fsm.FsmError):
                self.flow.submit(turn, report)

    with pytest.raises(AssertionError, match=r"^\d: "):
        run_state_machine_as_test(
            Forgiving, settings=settings(QUICK, phases=[Phase.generate], report_multiple_bugs=False)
        )


@seeded
@given(
    named_reports,
    st.sampled_from(["{}", "Done.\n```json\n{}\n```", "\ufeff{}\r\n", 'I saw {{"a": 1}} and {{b}}.\n{}\nBye.']),
)
def test_a_report_that_fits_its_schema_is_read_however_it_is_wrapped(named, wrapping):
    name, report = named
    jsonschema.validate(report, schema_of(REPORTS[name]))
    parsed = parse_report(REPORTS[name], wrapping.format(json.dumps(report)))
    assert parsed == parse_report(REPORTS[name], report) and parsed.summary == report["summary"]
    written = dump(parsed)
    assert written.pop("rubric", None) is None  # accepted, but in no schema
    jsonschema.validate(written, schema_of(REPORTS[name]))


@settings(seeded, max_examples=200)
@given(st.data(), st.sampled_from(list(REPORTS)))
def test_a_damaged_report_is_refused_or_can_be_stored(data, name):
    text = json.dumps(data.draw(strategies.damaged(strategies.reports(name))))
    try:
        report = parse_report(REPORTS[name], text[: data.draw(st.none() | st.integers(0, len(text)))], "answer")
    except fsm.InputError as error:
        assert str(error).startswith("answer: ")
    else:
        assert load(REPORTS[name], json.loads(json.dumps(dump(report), allow_nan=False)), "stored") == report


@settings(seeded, max_examples=200)
@given(
    strategies.damaged(
        st.just(dump(Policy(checks=["true"])) | {"workers": {"a": {"cli": "pi"}}, "roles": {"judge": ["a"]}})
    )
)
def test_a_damaged_policy_is_refused_or_can_be_stored(fields):
    try:
        policy = load(Policy, fields, "policy")
    except fsm.InputError as error:
        assert str(error).startswith("policy: ")
    else:
        assert load(Policy, json.loads(json.dumps(dump(policy), allow_nan=False)), "stored") == policy


MARKDOWN = st.lists(
    st.sampled_from(["# ", "## Acceptance", "## Phase 1", "- [ ] ", "  - [x] T001 ", "```", "depends on T001"])
    | strategies.texts()
).map("\n".join)
FOREIGN_PLANS = st.sampled_from(
    [
        {
            "tasks": [
                {"id": 1, "title": "A", "subtasks": [{"id": 1, "title": "B"}]},
                {"id": "2", "title": "C", "dependencies": [1]},
            ]
        },
        {"userStories": [{"id": "US-1", "title": "A", "acceptanceCriteria": ["x"], "priority": 1, "passes": False}]},
        {"id": "bd-1", "title": "A", "status": "open", "dependencies": [{"depends_on_id": "bd-2", "type": "blocks"}]},
    ]
)


@settings(seeded, max_examples=300)
@given(MARKDOWN | strategies.damaged(FOREIGN_PLANS).map(json.dumps))
def test_any_import_is_refused_or_makes_valid_tasks(text):
    try:
        found = parse_plan(text, "plan")
    except fsm.InputError as error:
        assert str(error).startswith("plan")
    else:
        made = [
            fsm.Task(id=t.id, title=t.title, spec=t.spec, criteria=t.criteria, needs=t.needs, priority=t.priority)
            for t in found.tasks
        ]
        assert {need for task in made for need in task.needs} <= {task.id for task in made}


@seeded
@given(MARKDOWN, st.sampled_from(["b.md", "b.toml", "b.json"]))
def test_any_brief_is_refused_or_has_acceptance(text, name):
    try:
        assert parse_brief(text, name).acceptance
    except fsm.InputError as error:
        assert str(error).startswith(name)


@settings(seeded, max_examples=15)
@given(strategies.plans(), strategies.briefs())
def test_any_plan_and_brief_come_back_from_disk(tmp_path_factory, plan, brief):
    project = Project.create(tmp_path_factory.mktemp("plan"))
    fsm.Workflow.start(project, brief).plan.add(*plan)
    state = fsm.Workflow.open(project).state
    assert [item.task for item in state.slices.values()] == plan and state.run.brief == brief


def test_a_journal_with_sound_checksums_and_damaged_content_gives_a_message(project):
    flow = mission(project)
    play_until(flow, worker("a"), "reviewer")
    (journal := flow.controller.where.journal()).refresh()
    whole = {key: {"set": document} for key, document in journal.documents.items()}
    shutil.rmtree(project.root / ".agent/store")

    @settings(seeded, max_examples=150)
    @given(strategies.damaged(st.just(whole)))
    def check(patches):
        with suppress(ValueError):
            (project.root / ".git/fsm/journal.jsonl").write_bytes(encode(START, {}, patches)[0])
        fresh = fsm.Workflow.open(project)
        for read in (fresh.status, lambda: fresh.state, lambda: list(fresh.log())):
            try:
                read()
            except fsm.FsmError as error:
                assert "journal.jsonl" in str(error) and error.exit_code == 2

    check()
