"""What keeps `fsm do` to one request and one slice."""

import shlex

from fsm.errors import Action
from fsm.protocol.events import Do, DraftContract
from fsm.protocol.states import AT_REST
from fsm.protocol.step import Step, guard
from fsm.protocol.wording import naming

LONGEST_QUOTE = 200


def quoted(request: str) -> str:
    """For a command that a person can paste."""
    return shlex.quote(request) if len(request) <= LONGEST_QUOTE and request.isprintable() else "REQUEST"


@guard("run-under-way", "Finish it (`fsm status` says how), or end it with `fsm cancel`.", Action.STATUS)
def no_run_is_under_way(step: Step, event: object) -> str | None:
    run = step.run
    if run.state in AT_REST:
        return None
    about = run.brief.mission.partition("\n\n")[0] if run.brief else run.request or "the board's released slices"
    return f"Another run is under way, in `{run.state}`: {about[:LONGEST_QUOTE]}"


@guard("work-in-flight", "Finish it with `fsm run`, or drop it with `fsm plan cancel ID`.", Action.PLAN)
def no_work_is_left_in_flight(step: Step, event: Do) -> str | None:
    return naming("An earlier run left work that would land with this one", step.run.in_flight)


@guard("no-test-command", "Name it: `fsm do --check COMMAND REQUEST`.")
def checks_are_known(step: Step, event: Do) -> str | None:
    return None if event.policy.checks else "No test command was found in this project."


@guard("contract-missing", "Give `contract` with criteria, surfaces and commands, or another `outcome`.")
def contract_is_given_in_full(step: Step, event: DraftContract) -> str | None:
    contract = event.report.contract
    return naming("The contract lacks", contract.missing_terms()) if contract else "`ready` came with no contract."
