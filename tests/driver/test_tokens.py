"""Tokens, from each kind of worker to the budget and `fsm stats`."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import fsm
from fsm.protocol.tokens import Tokens
from fsm.store.location import locate
from fsm.workflow.stats import stats
from tests.driver.crew import one_slice, refusals
from tests.support import worker


def counts(read, cached, written, estimated=False):
    return {"input": read, "cached": cached, "output": written, "estimated": estimated}


def test_each_kind_of_worker_is_counted_here_and_on_a_fresh_clone(project, crew, tmp_path):
    scripted, prompts = worker("a"), {}

    def reports(turn):
        for _ in range(2):
            turn.add_usage(input=50, cached=500, output=5, cost=0.25)
        return scripted(turn)

    def is_silent(turn):
        prompts[turn.role] = turn.prompt
        return scripted(turn)

    command = f"""echo '{{"input": 7, "cached": 80, "output": 3, "cost": 1}}' > "$FSM_USAGE"; {crew.honest}"""
    flow = one_slice(project, review=True)
    status = fsm.run(flow, worker={"implementer": reports, "reviewer": command, "default": is_silent})
    tokens = json.loads(project.fsm("stats", "--json").stdout)["tokens"]
    audit = tokens["role"].pop("auditor")
    assert tokens["role"] == {"implementer": counts(100, 1000, 10), "reviewer": counts(7, 80, 3)}
    assert audit["estimated"] and audit["input"] == pytest.approx(len(prompts["auditor"]) / 4, abs=1)
    assert (status.spent["tokens"], status.spent["cost"]) == (210 + 18 + audit["input"] + audit["output"], 1.5)
    shown = project.fsm("stats").stdout
    assert ["role", "implementer", "100", "1,000", "10"] in map(str.split, shown.splitlines())
    assert f"~{audit['input']:,}" in shown and "are estimated" in shown
    project.git("clone", "-q", ".", str(tmp_path / "clone"))
    assert stats(locate(tmp_path / "clone"))["tokens"]["slice"] == tokens["slice"]


def test_the_default_budget_stops_a_worker_that_reports_no_price(project):
    def wasteful(turn):
        turn.add_usage(input=9_000_000, cached=40_000_000)
        return "Not a report."

    flow = one_slice(project, attempts=9)
    status = fsm.run(flow, worker=wasteful)
    assert (status.state, status.spent["turns"], status.spent["cost"]) == ("blocked", 2, 0)
    assert "tokens: 26,000,000 of 25,000,000" in status.reasons[0].cause
    flow.resume()
    assert fsm.run(flow, worker=worker("a")).slices == {"done": 1}
    assert stats(locate(project), state=flow.state)["tokens"]["total"]["cached"] == 80_000_000


def test_a_turn_that_is_given_back_or_cut_short_still_counts(project):
    def is_parked(turn):
        turn.add_usage(output=20)
        with ThreadPoolExecutor() as the_person:
            the_person.submit(flow.park).result()
        return worker("a")(turn)

    flow = one_slice(project)
    turn = flow.claim()
    with pytest.raises(fsm.InputError, match="tokens: input"):
        turn.add_usage(input=-1)
    turn.add_usage(input=5)
    flow.abandon(turn)
    flow.abandon(flow.claim())
    assert [turn.tokens for turn in flow.plan["a"].turns] == [Tokens(input=5), None]
    assert fsm.run(flow, worker=is_parked).state == "parked"
    assert stats(locate(project), state=flow.state)["tokens"]["role"] == {"implementer": counts(5, 0, 20)}


def test_a_function_that_reviews_can_run_the_code(project):
    ran = []

    def reviews(turn):
        ran.append((turn.runs_code, turn.writes, turn.run("sh tests/a && echo x > scratch && cat scratch").stdout))
        return worker("a")(turn)

    flow = one_slice(project, review=True)
    assert fsm.run(flow, worker={"reviewer": reviews, "default": worker("a")}).slices == {"done": 1}
    assert (ran, refusals(flow), project.git("ls-tree", "HEAD", "scratch")) == ([(True, False, "x\n")], [], "")
