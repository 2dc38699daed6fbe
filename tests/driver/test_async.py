"""`fsm.arun`, on a real event loop, and what the plain calls do with async functions."""

import asyncio
import contextvars
import functools
import gc
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

import fsm
from fsm.driver import async_run
from tests.driver.crew import PATIENCE, one_slice, refusals, slow, wait_for
from tests.driver.test_stopping import assert_stopped_cleanly, stuck_in
from tests.support import CHECK, mission, task, worker, write_in

SCRIPTED = worker("a", "b")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::pytest.PytestUnraisableExceptionWarning")


def on_a_loop(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(asyncio.wait_for(test(*arguments, **fixtures), PATIENCE))

    return run


async def honest(turn):
    await asyncio.sleep(0)
    return SCRIPTED(turn)


class Stuck:
    """Writes a file and waits for ever. Once cancelled, it tidies up until `may_end`."""

    def __init__(self, *, slow_to_end=False):
        self.started, self.cancelled, self.may_end = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.has_ended = False
        if not slow_to_end:
            self.may_end.set()

    async def __call__(self, turn):
        write_in(turn, {"src/a.txt": "a\n"})
        self.started.set()
        try:
            await asyncio.Event().wait()
        finally:
            self.cancelled.set()
            try:
                await self.may_end.wait()
            finally:
                self.has_ended = True


async def under_way(flow, stuck, **options):
    running = asyncio.create_task(fsm.arun(flow, **{"worker": stuck} | options))
    await stuck.started.wait()
    return running


def assert_nothing_is_left():
    assert len(asyncio.all_tasks()) <= 2  # the test, and what limits its time


def test_it_takes_all_that_run_takes():
    assert set(inspect.signature(fsm.arun).parameters) == {*inspect.signature(fsm.run).parameters, "listeners"}


@on_a_loop
async def test_a_mission_runs_on_the_callers_loop_and_context_and_every_step_is_told_in_order(project):
    flow, loop, request = mission(project), asyncio.get_running_loop(), contextvars.ContextVar("request")
    loop.set_default_executor(ThreadPoolExecutor(1))  # the run must leave this thread to the workers
    places, heard, lines, first = set(), [], [], flow.status().step
    request.set("ours")

    async def agent(turn):
        places.add((asyncio.get_running_loop(), request.get()))
        return await asyncio.to_thread(worker("a"), turn)

    async def listener(step):
        places.add((asyncio.get_running_loop(), request.get()))
        await asyncio.sleep(0.02 * (step.seq % 2))
        heard.append(step)

    async def progress(line):
        lines.append(line)

    agent.model, agent.family = "m-1", "Acme"
    status = await fsm.arun(project.root, worker=agent, listeners=[listener], progress=progress)
    assert (status.state, project.slice_commits(), places) == ("done", ["a"], {(loop, "ours")})
    assert heard == list(flow.log(first)) and any("running on" in line for line in lines)
    by = flow.plan["a"].turns[0].claimant
    assert (by.worker, by.model, by.family) == ("agent", "m-1", "acme")
    assert_nothing_is_left()


@on_a_loop
async def test_a_one_off_is_taken_on(project):
    flow = fsm.Workflow.open(project)
    with pytest.raises(fsm.InputError, match="is async"):
        fsm.do(flow, "Add a", worker=honest, checks=[CHECK])
    assert flow.status().step == 0
    flow.begin_one_off("Add a", checks=[CHECK])
    await fsm.arun(flow, worker=honest)
    assert project.slice_commits() == ["a"]


@on_a_loop
async def test_workers_run_at_once_and_are_no_person(project):
    flow, both, refused = one_slice(project, more=["b"]), asyncio.Barrier(2), []

    async def cancel():
        flow.cancel()

    async def agent(turn):
        await both.wait()
        for attempt in (cancel(), asyncio.create_task(cancel()), asyncio.to_thread(flow.park), fsm.arun(flow)):
            with pytest.raises(fsm.Refused) as refusal:
                await attempt
            refused.append(refusal.value.codes)
        return SCRIPTED(turn)

    status = await fsm.arun(flow, worker={"implementer": [lambda turn: agent(turn)], "default": SCRIPTED}, jobs=2)
    assert status.slices == {"done": 2} and len(refused) == 8
    assert set(refused) == {("nested-run",)}


@on_a_loop
async def test_a_slow_listener_approves_and_the_run_goes_on(project):
    flow, heard = one_slice(project, lane="approve"), []
    first = flow.status().step

    async def person(step):
        heard.append(step)
        if any(move.target == "gate" for move in step.moves):
            await asyncio.sleep(0.5)  # by when the run has nothing more to do
            fsm.Workflow.open(project).approve("a")
        if step.target == "idle" != step.source:
            flow.plan.add(task("later"))

    status = await fsm.arun(flow, worker=honest, listeners=[person])
    assert project.slice_commits() == ["a"] and "later" in flow.plan
    assert heard == list(flow.log(first)) and status.step == heard[-1].seq


@on_a_loop
async def test_listeners_that_fail_are_logged_and_spoil_nothing(project, caplog):
    async def broken(step):
        raise asyncio.CancelledError if step.seq % 2 else ZeroDivisionError

    flow, heard = one_slice(project), []
    first = flow.status().step
    await fsm.arun(flow, worker=honest, listeners=[broken, heard.append])
    assert project.slice_commits() == ["a"] and heard == list(flow.log(first))
    assert caplog.text.count("broken failed on") == len(heard)


@pytest.mark.parametrize("how", ["cancel", "timeout", "anyio", slow("jobs")])
@on_a_loop
async def test_cancelling_ends_the_worker_parks_the_run_and_costs_nothing(project, crew, how):
    flow, stuck, heard = one_slice(project), Stuck(), []

    async def listener(step):
        await asyncio.sleep(0.01)
        heard.append(step.event)

    async def once_started(act):
        await stuck.started.wait()
        act()

    running = fsm.arun(flow, worker=stuck, listeners=[listener], jobs=2 if how == "jobs" else 1)
    if how == "timeout":
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as limit:
                trigger = asyncio.create_task(once_started(lambda: limit.reschedule(0)))
                await running
    elif how == "anyio":
        with anyio.CancelScope() as scope:
            trigger = asyncio.create_task(once_started(scope.cancel))
            await running
        assert scope.cancelled_caught
    else:
        running = asyncio.create_task(running)
        trigger = asyncio.create_task(once_started(running.cancel))
        with pytest.raises(asyncio.CancelledError):
            await running
    assert trigger.done() and stuck.has_ended and heard[-2:] == ["abandon", "park"]
    assert_stopped_cleanly(project, flow, crew, "parked")
    assert_nothing_is_left()
    if how == "cancel":
        flow.resume()
        assert (await fsm.arun(flow, worker=honest)).slices == {"done": 1}


@on_a_loop
async def test_a_second_cancel_hurries_workers_and_listeners_and_the_run_is_still_parked(project, crew, monkeypatch):
    monkeypatch.setattr(async_run, "LISTENERS_SECONDS", 10 * PATIENCE)
    flow, stuck = one_slice(project), Stuck(slow_to_end=True)
    running = await under_way(flow, stuck, listeners=[lambda step: asyncio.Event().wait()])
    running.cancel()
    await stuck.cancelled.wait()
    await asyncio.wait([running], timeout=0.5)
    assert not stuck.has_ended and flow.status().holder  # it keeps its workspace while it tidies up
    while running.cancel():
        await asyncio.sleep(0.01)
    assert running.cancelled() and stuck.has_ended
    assert_stopped_cleanly(project, flow, crew, "parked")
    assert_nothing_is_left()


@on_a_loop
async def test_a_listener_that_hangs_does_not_defeat_one_cancel(project, crew, monkeypatch, caplog):
    monkeypatch.setattr(async_run, "LISTENERS_SECONDS", 0.1)
    flow = one_slice(project)
    running = await under_way(flow, Stuck(), listeners=[lambda step: asyncio.Event().wait()])
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled() and "was cancelled with the run" in caplog.text
    assert_stopped_cleanly(project, flow, crew, "parked")


@pytest.mark.parametrize("place", ["worker", slow("check")])
@on_a_loop
async def test_cancelling_ends_child_processes(project, crew, place):
    flow, command = stuck_in(place, project, crew)
    running = asyncio.create_task(fsm.arun(flow, worker=command))
    await asyncio.to_thread(crew.wait_until_lingering)
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled()
    assert_stopped_cleanly(project, flow, crew, "parked")


@pytest.mark.parametrize("ending", [None, RuntimeError("the connection was closed")], ids=["returns", "raises"])
@on_a_loop
async def test_what_a_worker_makes_of_its_cancellation_costs_no_attempt(project, crew, ending):
    flow, stuck, stop = one_slice(project), Stuck(), asyncio.Event()

    async def swallowing(turn):
        try:
            await stuck(turn)
        except asyncio.CancelledError:
            if ending:
                raise ending from None

    running = await under_way(flow, stuck, worker=swallowing, stop=stop)
    stop.set()
    assert (await running).state == "parked"
    assert_stopped_cleanly(project, flow, crew, "parked")


@pytest.mark.parametrize("by", ["the command", "a call on the loop"])
@on_a_loop
async def test_a_park_from_elsewhere_cancels_the_worker(project, crew, by):
    flow, stuck, heard = one_slice(project), Stuck(), []
    running = await under_way(flow, stuck, listeners=[heard.append])
    if by == "the command":
        assert (await asyncio.to_thread(project.fsm, "park")).returncode == 0
    else:
        flow.park()
    assert (await running).state == "parked" and stuck.has_ended
    assert "park" in [step.event for step in heard]
    assert_stopped_cleanly(project, flow, crew, "parked")


def test_a_loop_that_shuts_down_parks_the_run(project, crew):
    flow = one_slice(project)

    async def main():
        await under_way(flow, Stuck(), listeners=[lambda step: asyncio.sleep(0)])

    asyncio.run(main())
    assert_stopped_cleanly(project, flow, crew, "parked")


def test_a_loop_that_is_closed_with_no_cancel_parks_the_run_too(project, crew):
    flow, loop, started = one_slice(project), asyncio.new_event_loop(), asyncio.Event()

    async def left_behind(turn):
        write_in(turn, {"src/a.txt": "a\n"})
        started.set()
        await loop.create_future()

    running = loop.create_task(fsm.arun(flow, worker=left_behind))
    loop.run_until_complete(started.wait())
    loop.close()
    wait_for(lambda: "fsm run" not in [thread.name for thread in threading.enumerate()])
    assert_stopped_cleanly(project, flow, crew, "parked")
    assert flow.status().spent["turns"] == 1 and not running.done()
    del running
    gc.collect()  # asyncio logs the tasks that were left, and should do so in this test


@on_a_loop
async def test_a_worker_that_someone_else_cancels_cancels_the_run(project, crew):
    async def cancelled(turn):
        write_in(turn, {"src/a.txt": "a\n"})
        raise asyncio.CancelledError

    flow = one_slice(project)
    with pytest.raises(asyncio.CancelledError):
        await fsm.arun(flow, worker=cancelled)
    assert_stopped_cleanly(project, flow, crew, "parked")


@on_a_loop
async def test_a_worker_past_the_turns_time_is_cancelled_and_the_next_in_line_takes_over(project):
    flow, stuck = one_slice(project, turn_minutes=0.005), Stuck()
    assert (await fsm.arun(flow, worker=[stuck, SCRIPTED])).slices == {"done": 1}
    assert stuck.has_ended and refusals(flow) == ["worker-timeout"]


@on_a_loop
async def test_a_workers_error_is_raised_and_its_turn_given_back(project):
    async def broken(turn):
        raise TimeoutError("the model's own")

    flow = one_slice(project)
    with pytest.raises(TimeoutError, match="the model's own"):
        await fsm.arun(flow, worker=broken)
    assert (flow.status().holder, flow.plan["a"].activity.failures) == ("", 0)


async def streaming(turn):
    yield {}


@pytest.mark.parametrize("given", [{"worker": streaming}, {"listeners": [streaming]}, {"jobs": 0}])
@on_a_loop
async def test_bad_arguments_change_nothing(project, given):
    flow = one_slice(project)
    step = flow.status().step
    with pytest.raises(fsm.InputError, match=f"^{next(iter(given))}: "):
        await fsm.arun(flow, **given)
    assert flow.status().step == step


def test_the_plain_calls_refuse_async_functions_before_any_step(project):
    flow = one_slice(project)
    step = flow.status().step
    for function in (honest, functools.partial(honest), Stuck(), Stuck().__call__):
        for options in ({"worker": function}, {"worker": {"judge": ["true", function]}}, {"progress": function}):
            with pytest.raises(fsm.InputError, match=r"is async.*await fsm\.arun"):
                fsm.run(flow, **options)
        with pytest.raises(fsm.InputError, match=r"is async.*await fsm\.arun\(repo, listeners="):
            fsm.Workflow.open(project, listeners=[function])
    assert flow.status().step == step


def test_a_plain_function_that_returns_a_coroutine_is_found_out_at_its_first_call(project, caplog):
    one_slice(project)
    flow = fsm.Workflow.open(project, listeners=[lambda step: asyncio.sleep(0)])
    with pytest.raises(fsm.InputError, match=r"worker: <lambda> is async"):
        fsm.run(flow, worker=lambda turn: honest(turn))
    assert (flow.status().holder, flow.plan["a"].activity.failures) == ("", 0)
    assert "listeners: <lambda> is async" in caplog.text


@on_a_loop
async def test_a_future_is_no_report_for_the_plain_run(project):
    flow = one_slice(project)
    with pytest.raises(fsm.InputError, match=r"worker: <lambda> is async"):
        fsm.run(flow, worker=lambda turn: asyncio.get_running_loop().create_future())
    assert flow.plan["a"].activity.failures == 0
