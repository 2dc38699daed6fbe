"""`fsm run`, and `next` and `submit` for taking turns by hand."""

import sys
from argparse import Namespace
from pathlib import Path

from fsm.cli.do import ending
from fsm.cli.output import Output, status_output
from fsm.cli.parked import offer_to_resume, with_the_whole_way_on
from fsm.cli.progress import followed, open_flow, stop_on_signals
from fsm.driver import loop
from fsm.driver.workers import families
from fsm.errors import Action
from fsm.inputs.report import MAX_REPORT
from fsm.protocol import events
from fsm.protocol.states import AT_REST, RunState
from fsm.store.driving import Driver, note_driving
from fsm.workflow.confirmation import what_is_confirmed
from fsm.workflow.transition import Transition


def run(arguments: Namespace) -> Output:
    offer_to_resume(flow := open_flow(), arguments)
    stop, first_step = stop_on_signals(), flow.status().step

    def note_workers(step: Transition) -> None:
        if step.event == events.TakeTurn.name:  # so they can be started
            note_driving(flow.controller.where, Driver.RUN, arguments.worker or ())

    with followed(flow), flow.controller.listening(note_workers):
        options = {name: getattr(arguments, name) for name in ("worker", "jobs", "once", "stash", "isolate")}
        status = loop.run(flow, stop=stop, **options)
    if flow.controller.run().one_off and status.state in AT_REST and status.step != first_step:
        return ending(flow, arguments)._replace(data=status.as_json() | {"why": flow.why()[0].cause})
    if status.action is Action.CONFIRM:
        return status_output(status, what_is_confirmed(flow), may_wait=True)
    at_rest = status.state is RunState.IDLE or (status.role is None and status.step == first_step)
    why = flow.why()[0].cause if at_rest else ""
    output = status_output(with_the_whole_way_on(flow, arguments, status), why, may_wait=True)
    return output._replace(data=status.as_json() | {"why": why})


def next_turn(arguments: Namespace) -> Output:
    flow = open_flow()
    if flow.has_work_at_rest():
        flow.wake()
    flow.controller.configure(families=families(flow.controller.run().policy, None, flow.root))
    options = {name: getattr(arguments, name) for name in ("role", "slice", "family", "take_over")}
    turn = flow.claim(arguments.claimant, detached=True, **options)
    if turn is None:
        return status_output(flow.status(), "No role's turn is due.", may_wait=True)
    prompt = turn.quick_reference if arguments.quick else turn.prompt
    data = turn.as_json() | {"prompt": prompt}
    return Output(data, f"{prompt}\n\nWork in {turn.directory}, then: fsm submit --key {turn.key} < REPORT")


def submit(arguments: Namespace) -> Output:
    flow = open_flow()
    from_stdin = arguments.report == "-"
    report = (
        sys.stdin.buffer.read(4 * MAX_REPORT + 1).decode(errors="replace") if from_stdin else Path(arguments.report)
    )
    with followed(flow):
        return status_output(flow.submit(arguments.key, report))
