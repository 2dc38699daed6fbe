"""`fsm do`."""

from argparse import Namespace

from fsm.cli.output import Output, concern_lines, status_output
from fsm.cli.parked import with_the_whole_way_on
from fsm.cli.progress import followed, open_flow, stop_on_signals
from fsm.driver import one_off
from fsm.git.history import History
from fsm.protocol.states import AT_REST
from fsm.workflow.facade import Workflow


def ending(flow: Workflow, arguments: Namespace) -> Output:
    """How a one-off run stands, whichever command drove it."""
    result = one_off.result_of(flow)
    if result.status.state not in AT_REST:
        status = with_the_whole_way_on(flow, arguments, result.status)
        return status_output(status, may_wait=True)._replace(data=result.as_json())
    if not result.commit:
        return Output(result.as_json(), "\n".join(["Nothing was committed.", *map(str, flow.why())]), 1)
    attempt = flow.state.slices[result.slice].attempts[-1]
    with History(flow.root) as history:
        lines = [f"Committed {result.commit[:10]}: {history.subject(result.commit)}"]
    lines += [f"  {path}" for path in attempt.proof.paths]
    lines += [f"{check.command}: {check.tally}" for check in attempt.proof.checks]
    lines += [f"Not covered, says the audit: {gap}" for gap in attempt.gaps]
    lines += concern_lines(result.status)
    reviewed = "Proved and reviewed." if "review" in attempt.verdicts else "Proved; no reviewer has read it."
    return Output(result.as_json(), "\n".join([*lines, f"{reviewed} Next: git show {result.commit[:10]}"]))


def do(arguments: Namespace) -> Output:
    flow, request = open_flow(), " ".join(arguments.request)
    with followed(flow):
        options = {"worker": arguments.worker, "checks": arguments.check or (), "stash": arguments.stash}
        one_off.do(flow, request, stop=stop_on_signals(), **options)
    return ending(flow, arguments)
