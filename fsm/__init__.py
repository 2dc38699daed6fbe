"""Makes a coding agent's long job finish for real.

Names are loaded on first use, so that importing the package costs a host's hook next to nothing.
"""

TYPE_CHECKING = False  # not from `typing`, which is slow to import
if TYPE_CHECKING:
    from fsm import events
    from fsm.checking.check import check
    from fsm.checking.report import CheckReport
    from fsm.diagrams.drawing import diagram
    from fsm.driver.async_run import arun
    from fsm.driver.loop import run
    from fsm.driver.one_off import DoResult, do
    from fsm.errors import Action, FsmError, InputError, Reason, Refused
    from fsm.extensions.rules import machines_of
    from fsm.protocol.findings import Finding
    from fsm.protocol.machines import Machines
    from fsm.protocol.policy import Check
    from fsm.protocol.records import Slice, State
    from fsm.protocol.states import Kind, Lane, Role, RunState, SliceState
    from fsm.protocol.step import Guard, Step, guard
    from fsm.protocol.tasks import Brief, Command, Task
    from fsm.store.status import Status
    from fsm.workflow.facade import Workflow
    from fsm.workflow.summary.page import summary
    from fsm.workflow.transition import Transition
    from fsm.workflow.turns import Turn

__all__ = [
    "Action", "Brief", "Check", "CheckReport", "Command", "DoResult", "Finding", "FsmError", "Guard", "InputError",
    "Kind", "Lane", "Machines", "Reason", "Refused", "Role", "RunState", "Slice", "SliceState", "State", "Status",
    "Step", "Task", "Transition", "Turn", "Workflow", "arun", "check", "diagram", "do", "events", "guard",
    "machines_of", "run", "summary",
]  # fmt: skip

_HOMES = {
    "checking.check": "check",
    "checking.report": "CheckReport",
    "diagrams.drawing": "diagram",
    "driver.async_run": "arun",
    "driver.loop": "run",
    "driver.one_off": "DoResult do",
    "errors": "Action FsmError InputError Reason Refused",
    "extensions.rules": "machines_of",
    "protocol.findings": "Finding",
    "protocol.machines": "Machines",
    "protocol.policy": "Check",
    "protocol.records": "Slice State",
    "protocol.states": "Kind Lane Role RunState SliceState",
    "protocol.step": "Guard Step guard",
    "protocol.tasks": "Brief Command Task",
    "store.status": "Status",
    "workflow.facade": "Workflow",
    "workflow.summary.page": "summary",
    "workflow.transition": "Transition",
    "workflow.turns": "Turn",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "events":
            return __import__("fsm.events").events
        for module, names in _HOMES.items():
            if name in names.split():
                globals()[name] = getattr(__import__(f"fsm.{module}", fromlist=[name]), name)
                return globals()[name]
        raise AttributeError(f"module 'fsm' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
