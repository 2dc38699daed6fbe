"""Hear of each step once it is on disk."""

from sample import BRIEF, CHECKS, model, repository

import fsm

heard: list[fsm.Transition] = []


def show(step: fsm.Transition) -> None:
    heard.append(step)
    for move in step.moves:
        print(f"{step.seq:3} {move.slice}: {move.source} -> {move.target}")


with repository() as repo:
    flow = fsm.Workflow.open(repo, listeners=[show])
    flow.propose(BRIEF, checks=CHECKS)
    flow.confirm()
    fsm.run(flow, worker=model)
    assert heard == list(flow.log())  # `log(after=seq)` also has the steps of other processes
