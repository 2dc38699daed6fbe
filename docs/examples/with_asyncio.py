"""Use fsm from asyncio. Its calls wait for disk, git and tests, so they go to a thread, and your agent stays async."""

import asyncio

from sample import BRIEF, CHECKS, model, repository

import fsm


async def agent(turn: fsm.Turn) -> object:
    await asyncio.sleep(0.01)  # a call to a model
    return model(turn)


async def mission(repo) -> fsm.Status:
    flow = await asyncio.to_thread(fsm.Workflow.start, repo, BRIEF, checks=CHECKS, confirm=True)
    while turn := await asyncio.to_thread(flow.claim):
        await asyncio.to_thread(flow.submit, turn, await agent(turn))
    return flow.status()


async def main(repo) -> None:
    work, ticks = asyncio.create_task(mission(repo)), 0
    while not work.done():
        await asyncio.sleep(0.01)
        ticks += 1
    print(f"{work.result().state}, and the loop ticked {ticks} times meanwhile")
    assert work.result().state is fsm.RunState.DONE


with repository() as repo:
    asyncio.run(main(repo))
