import operator
import sqlite3
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver

from tests.bench.peers.shared import first_ready, flip, main, make_plan

THREAD = {"configurable": {"thread_id": "run"}, "recursion_limit": 10**6}


class State(TypedDict):
    plan: Annotated[dict, operator.or_]
    step: int


def saver(folder):
    return SqliteSaver(sqlite3.connect(f"{folder}/state.db", check_same_thread=False))


def steps(folder, size, count, mark):
    from langgraph.graph import END, START, StateGraph

    def move(state):
        mark()
        return {"plan": flip(state["plan"], state["step"]), "step": state["step"] + 1}

    graph = StateGraph(State).add_node("move", move).add_edge(START, "move")
    graph.add_conditional_edges("move", lambda state: "move" if state["step"] < count else END)
    graph.compile(checkpointer=saver(folder)).invoke({"plan": make_plan(size), "step": 0}, THREAD, durability="sync")


def resume(folder):
    """Straight from the saver, without building the graph: the quickest way that it offers."""
    return first_ready(saver(folder).get(THREAD)["channel_values"]["plan"])


main(steps, resume)
