"""`fsm concern`."""

from argparse import Namespace

from fsm.cli.output import Output
from fsm.cli.progress import open_flow
from fsm.protocol.records import Concern
from fsm.store.codec import dump
from fsm.store.open_concerns import source_of


def _described(concern: Concern) -> str:
    by = "" if concern.by == concern.role else f", {concern.by}"
    lines = [*concern.text.splitlines(), *([f"Closed: {concern.closed}"] if concern.closed else ())]
    return "\n  ".join([f"{concern.id} ({source_of(concern.role, concern.slice)}{by})", *lines])


def list_concerns(arguments: Namespace) -> Output:
    flow = open_flow()
    still_open = flow.concerns()
    shown = [*(one for one in flow.state.run.concerns if one.closed and arguments.all), *still_open]
    ending = "To close one: fsm concern close ID --reason WHY" if still_open else "No concern is open."
    return Output({"concerns": [dump(one) for one in shown]}, "\n".join([*map(_described, shown), ending]))


def close(arguments: Namespace) -> Output:
    flow = open_flow()
    flow.close_concern(*arguments.ids, reason=arguments.reason)
    left = flow.concerns()
    text = f"Closed {', '.join(arguments.ids)}. Still open: {len(left) or 'none'}."
    return Output({"concerns": [dump(one) for one in left]}, text)
