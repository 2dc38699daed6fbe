"""Who takes which turn."""

import pytest

import fsm
from tests.driver.crew import named, one_slice, toml
from tests.support import mission, worker


def workers_policy(crew, roles, **workers):
    """The policy's text for workers given as name=(family, command)."""
    tables = (named(name, crew.signing(name, command), family=family) for name, (family, command) in workers.items())
    return f"[roles]\n{toml(**roles)}{''.join(tables)}"


def test_each_role_gets_its_worker_and_model_in_a_fresh_process_and_judges_differ_in_family(project, crew):
    honest = worker("a").command(crew.notes / "one.json")
    command = f'echo "$FSM_ROLE $FSM_MODEL $FSM_WRITES $$" >> {crew.path("calls")}; {honest}'
    models = {"big": "claude-opus-4", "small": "claude-haiku-4", "other": "gpt-5"}
    roles = toml(default=["small"], implementer=["big"], reviewer=["other"], judge=["big", "small", "other"])
    tables = "".join(named(name, command, model=model) for name, model in models.items())
    flow = mission(project, f"confine = false\n[roles]\n{roles}{tables}")
    assert fsm.run(flow).state == "done"
    calls = [line.rsplit(" ", 1) for line in crew.lines("calls")]
    assert [call for call, _ in calls] == [
        "regrounder claude-haiku-4 0",
        "implementer claude-opus-4 1",
        "reviewer gpt-5 0",
        "auditor claude-haiku-4 0",
        "judge claude-opus-4 0",
        "judge gpt-5 0",
    ]
    assert len({pid for _, pid in calls}) == len(calls)
    assert [vote.by.family for vote in flow.state.run.wave.votes] == ["anthropic", "openai"]


@pytest.mark.parametrize("reviewers_family", ["north", ""])
def test_the_full_lane_is_refused_before_work_without_another_family(project, crew, reviewers_family):
    roles = {"default": ["one"], "reviewer": ["two", "absent"]}
    policy = workers_policy(crew, roles, one=("north", None), two=(reviewers_family, None))
    flow = one_slice(project, lane="full", policy=policy + named("absent", "no-such-agent", family="south"))
    assert fsm.run(flow).reasons[0].code == "no-other-family"
    assert (crew.lines("calls"), flow.plan["a"].state) == ([], "todo")


@pytest.mark.parametrize(
    ("first", "calls"),
    [
        (None, ["one implementer", "two reviewer", "one auditor"]),
        ("exit 75", ["one implementer", "two implementer", "three reviewer", "two auditor"]),
    ],
)
def test_the_full_lanes_reviewer_is_of_another_family_than_whoever_implemented(project, crew, first, calls):
    policy = workers_policy(crew, {}, one=("north", first), two=("south", None), three=("west", None))
    assert fsm.run(one_slice(project, lane="full", policy=policy)).state == "gate"
    assert crew.lines("calls") == calls


def test_in_the_full_lane_the_only_reviewers_family_does_not_stand_in_for_the_implementer(project, crew):
    policy = workers_policy(crew, {"reviewer": ["two"]}, one=("north", crew.once("exit 1")), two=("south", None))
    assert fsm.run(one_slice(project, lane="full", policy=policy)).state == "gate"
    assert crew.lines("calls")[:3] == ["one implementer", "one implementer", "two reviewer"]
