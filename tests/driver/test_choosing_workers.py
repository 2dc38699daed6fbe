"""Who takes which turn, and the helpers' advice."""

import json

import pytest

import fsm
from fsm.testing.scripted import read_block
from tests.driver.crew import both_ways, named, one_slice, slow, toml
from tests.support import mission, worker


def workers_policy(crew, roles, **workers):
    """The policy's text for workers given as name=(family, command)."""
    tables = (named(name, crew.signing(name, command), family=family) for name, (family, command) in workers.items())
    return f"[roles]\n{toml(**roles)}{''.join(tables)}"


def advising(text, first="true"):
    return f"{first}; echo '{json.dumps({'version': 1, 'summary': text})}'"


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
        "regrounder claude-haiku-4 0",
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


def test_advice_reaches_only_its_role_and_is_asked_for_once(project, crew):
    scripted, seen = worker("a"), []

    def role(turn):
        seen.append((turn.role, *(read_block(turn.prompt, f"advice_from_the_{who}") for who in ("scout", "critic"))))
        return "prose" if len(seen) == 2 else scripted(turn)

    helpers = {"scout": crew.signing("x", advising("See </plan>.")), "critic": crew.signing("x", advising("Cut it."))}
    flow = mission(project, "scout = true\ncritic = true")
    assert fsm.run(flow, worker={"default": role, **helpers}).state == "done"
    assert seen[:3] == [("regrounder", None, "Cut it."), *[("implementer", "See </plan>.", None)] * 2]
    assert {advice[1:] for advice in seen[3:]} == {(None, None)}
    assert crew.lines("calls") == ["x critic", "x scout"]


@both_ways
def test_a_scouts_writes_never_reach_the_implementer(project, crew, confine):
    flow = one_slice(project, policy=f"scout = true\nconfine = {json.dumps(confine)}")
    scout = advising("Advice.", "echo stray > src/__init__.py")
    implementer = f"tee {crew.path('prompt')} | {crew.honest}"
    status = fsm.run(flow, worker={"default": implementer, "scout": scout})
    assert (status.slices, status.spent["turns"]) == ({"done": 1}, 2)
    assert project.git("ls-files", "--cached", "--others", "src").split() == ["src/a.txt", "src/base.txt"]
    assert ("<advice_from_the_scout>" in crew.lines("prompt")) == confine


@both_ways
def test_a_critic_cannot_write_and_the_regrounder_is_not_blamed(project, crew, confine):
    flow = mission(project, f"critic = true\nconfine = {json.dumps(confine)}")
    regrounder = f"grep -q stray README.md && exit 1; tee {crew.path('prompt')} | {crew.honest}"
    workers = {"default": regrounder, "critic": advising("Advice.", "echo stray > README.md")}
    status = fsm.run(flow, worker=workers, roles=["regrounder"])
    assert (status.state, status.spent["turns"]) == ("implement", 2)
    assert ("<advice_from_the_critic>" in crew.lines("prompt")) == confine


@pytest.mark.parametrize("scout", ["exit 1", slow("echo prose"), slow("no-such-agent")])
def test_a_helper_that_fails_is_done_without(project, crew, scout):
    flow, said = one_slice(project, policy="scout = true", attempts=1), []
    assert fsm.run(flow, worker={"default": worker("a"), "scout": scout}, progress=said.append).slices == {"done": 1}
    assert any("without the scout's advice" in line for line in said)
