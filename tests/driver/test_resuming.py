"""When an implementer's conversation goes on. The adapter is scripted here; tests/agents has the real CLIs."""

import pytest
from attrs import evolve

from fsm.driver.resuming import ImplementersTurn
from fsm.protocol.tokens import Tokens
from fsm.workers.base import Answer, Fault, WorkerFailed
from fsm.workers.command import CommandAdapter
from fsm.workflow.usage import Usage
from fsm.workspace.conversations import Conversation, Conversations
from fsm.workspace.pool import Pool
from tests.driver.crew import one_slice
from tests.workers.jobs import make_job


class Scripted(CommandAdapter):
    tokens_are_totals = cost_is_a_total = True

    def __init__(self):
        self.faults, self.calls, self.turns = [], [], {}

    def run(self, job):
        self.calls.append((job.resume, job.prompt))
        job.on_session(session := job.resume or f"s{len(self.calls)}")
        count = self.turns[session] = self.turns.get(session, 0) + 1
        if self.faults:
            raise WorkerFailed(self.faults.pop(0), "Scripted.", cost=count, tokens=Tokens(input=10 * count))
        return Answer("{}", count, tokens=Tokens(input=10 * count))


@pytest.fixture
def cli():
    return Scripted()


@pytest.fixture
def take(project, tmp_path, cli):
    flow = one_slice(project)
    turn, job = evolve(flow.claim(), quick_reference="short"), make_job(tmp_path, prompt="whole", writes=True)

    def take(*faults, **changes):
        cli.faults, this = list(faults), evolve(turn, usage=Usage())
        ImplementersTurn(cli, evolve(job, **changes), this, Conversations(flow.controller.where)).take(print)
        return this.usage

    return take


def test_a_retry_is_short_and_counts_only_its_own_part_of_the_totals(take, cli):
    assert [take() for _ in range(3)] == [Usage(Tokens(input=10), 1)] * 3
    assert cli.calls == [("", "whole"), ("s1", "short"), ("s1", "short")]


def test_another_model_or_workspace_starts_afresh(take, cli, tmp_path):
    take(), take(model="other"), take(model="other", directory=tmp_path)
    assert cli.calls == [("", "whole")] * 3


def test_a_model_that_never_answered_gets_the_whole_prompt_again(take, cli):
    with pytest.raises(WorkerFailed):
        take(Fault.USAGE_LIMIT)
    take()
    assert cli.calls[-1] == ("s1", "whole")


def test_a_conversation_that_fails_is_replaced_within_the_turn(take, cli):
    take()
    assert take(Fault.API_ERROR) == Usage(Tokens(input=20), 2)
    take()
    assert cli.calls[1:] == [("s1", "short"), ("", "whole"), ("s3", "short")]


@pytest.mark.parametrize(("fault", "then"), [(Fault.USAGE_LIMIT, ("s1", "short")), (Fault.TIMEOUT, ("", "whole"))])
def test_a_limit_keeps_the_conversation_and_a_timeout_ends_it(take, cli, fault, then):
    take()
    with pytest.raises(WorkerFailed):
        take(fault)
    take()
    assert cli.calls[2:] == [then]


def test_side_by_side_a_conversations_workspace_is_left_for_its_slice(project):
    flow = one_slice(project)
    pool, conversations = Pool(flow.controller.where, flow.state.run.policy), Conversations(flow.controller.where)

    def reserved(slice, jobs):
        with pool.reserve(slice, inside=False, leased=tuple, jobs=jobs) as workspace:
            workspace.load_for_reading(project.git("rev-parse", "HEAD"), {})
            return workspace.name

    conversations.keep("a", Conversation(cli="x", model="", directory="", workspace=reserved("a", 2), session="s"))
    assert [reserved("b", 1), reserved("b", 2), reserved("", 2)] == ["outside-1", "outside-2", "outside-2"]
    assert reserved("a", 2) == "outside-1"
