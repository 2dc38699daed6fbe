"""fsm as a node of a LangGraph graph. Where a slice waits at its gate, the graph is interrupted to ask a person."""

from typing import Literal, TypedDict

from attrs import evolve
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt
from sample import BRIEF, CHECKS, TASK, model, repository

import fsm


class Job(TypedDict):
    """The plan and the work stay in fsm's journal, so the graph's checkpoints are small."""

    repo: str
    state: str
    slice: str


def work(state: Job) -> Job:
    """Safe to run again after a crash: fsm goes on from its last step."""
    status = fsm.run(state["repo"], worker=model)
    return Job(repo=state["repo"], state=status.state.value, slice=status.slice)


def ask_a_person(state: Job) -> Job:
    flow, id = fsm.Workflow.open(state["repo"]), state["slice"]
    attempt = flow.plan[id].attempts[-1]
    objection = interrupt({"approve": id, "commit": attempt.commit, "paths": list(attempt.proof.paths)})["objection"]
    if objection:
        flow.reject(id, objection)
    else:
        flow.approve(id)
    return state


def after_work(state: Job) -> Literal["gate", "stop"]:
    return "gate" if state["state"] == fsm.RunState.GATE else "stop"


builder = StateGraph(Job)
builder.add_node(work)
builder.add_node(ask_a_person)
builder.add_edge(START, "work")
builder.add_conditional_edges("work", after_work, {"gate": "ask_a_person", "stop": END})
builder.add_edge("ask_a_person", "work")
graph = builder.compile(checkpointer=InMemorySaver())

with repository() as repo:
    flow = fsm.Workflow.start(repo, BRIEF, checks=CHECKS, confirm=True)
    flow.plan.add(evolve(TASK, lane=fsm.Lane.APPROVE), release=True)
    thread = RunnableConfig(configurable={"thread_id": "greeting"})

    paused = graph.invoke(Job(repo=str(repo), state="", slice=""), thread)
    print(paused["__interrupt__"][0].value)
    assert not (repo / "greeting.txt").exists()

    ended = graph.invoke(Command(resume={"objection": ""}), thread)
    assert ended["state"] == fsm.RunState.DONE
    assert (repo / "greeting.txt").read_text() == "hello\n"
