"""Run a mission from asyncio, give up on a slow agent after a while, and go on later with nothing lost."""

import asyncio
from pathlib import Path

from sample import BRIEF, CHECKS, model, repository

import fsm


async def slow_agent(turn: fsm.Turn) -> object:
    await asyncio.sleep(3600)
    return model(turn)


async def agent(turn: fsm.Turn) -> object:
    await asyncio.sleep(0.01)  # a call to a model
    return model(turn)


async def show(step: fsm.Transition) -> None:
    print(f"{step.seq:3} {step.actor}: {step.event}")


async def main(repo: Path) -> None:
    flow = await asyncio.to_thread(fsm.Workflow.start, repo, BRIEF, checks=CHECKS, confirm=True)
    try:
        async with asyncio.timeout(2):
            await fsm.arun(flow, worker=slow_agent, listeners=[show])
    except TimeoutError:
        assert flow.status().state is fsm.RunState.PARKED

    await asyncio.to_thread(flow.resume)
    status = await fsm.arun(flow, worker=agent, listeners=[show], jobs=2)
    assert status.state is fsm.RunState.DONE


with repository() as repo:
    asyncio.run(main(repo))
