"""A lifecycle table as a statechart: nested states and transitions, before any format or layout."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fsm.protocol.machines import Machines
from fsm.protocol.rows import Row
from fsm.protocol.stages import Stage
from fsm.protocol.states import FINAL, IN_FLIGHT, ROLE_OF_STATE, RUN_STATES, RUNNING, Role, RunState, SliceState
from fsm.protocol.step import Guard
from fsm.protocol.tables import STOPPING


class Node(NamedTuple):
    """A state or, with `children`, a composite state."""

    name: str
    role: str = ""  # whose turn it is there
    children: tuple["Node", ...] = ()
    stage: Stage | None = None  # if the repository added it
    is_final: bool = False
    is_aside: bool = False  # off the way from start to end

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def states(self) -> tuple[str, ...]:
        return tuple(node.name for node in self.walk() if not node.children)

    def cover(self, states: Sequence[str]) -> list["Node"]:
        """The fewest nodes that hold exactly these states."""
        if set(self.states) <= set(states):
            return [self]
        return [node for child in self.children for node in child.cover(states)]


class Transition(NamedTuple):
    sources: tuple[str, ...]
    target: str | None  # None stays in the state
    event: str
    condition: str = ""
    guards: tuple[Guard, ...] = ()  # built in
    added: tuple[Guard, ...] = ()


class Chart(NamedTuple):
    name: str
    root: Node  # its name is the title, and its first state is where the machine starts
    transitions: tuple[Transition, ...]


def _nested(nodes: Sequence[Node], composites: Mapping[str, Sequence[str]]) -> tuple[Node, ...]:
    """`composites` has the inner ones first. Each takes the place of its first member."""
    for name, states in composites.items():
        members = tuple(node for node in nodes if set(node.states) <= set(states))
        whole = Node(name, children=members)
        nodes = [whole if node is members[0] else node for node in nodes if node not in members[1:]]
    return tuple(nodes)


def _transitions(rows: Sequence[Row], machines: Machines) -> Iterator[Transition]:
    for index, row in enumerate(rows):
        earlier = [other for other in rows[:index] if other.trigger == row.trigger]
        taken = {state for other in earlier if not other.when for state in other.sources}
        sources = tuple(str(state) for state in row.sources if state not in taken)
        has_choice = any(state in sources for other in earlier for state in other.sources)
        condition = getattr(row.when, "__name__", "a condition holds") if row.when else "else" * has_choice
        added = tuple(guard for guard in row.guards if guard in machines.added)
        built_in = tuple(guard for guard in row.guards if guard not in added)
        if sources:
            yield Transition(sources, row.target and str(row.target), row.trigger, condition, built_in, added)


def run_chart(machines: Machines) -> Chart:
    states = dict.fromkeys((RUN_STATES[0], RunState.PARKED, *RUN_STATES))  # a parked run starts again from the top
    aside = (RunState.PARKED, RunState.CANCELLED)
    nodes = [
        Node(str(state), ROLE_OF_STATE.get(state, ""), is_final=state in FINAL, is_aside=state in aside)
        for state in states
    ]
    root = Node("The run", children=_nested(nodes, {"stopping": STOPPING, "running": RUNNING}))
    return Chart("workflow", root, tuple(_transitions(machines.workflow, machines)))


def slice_chart(machines: Machines) -> Chart:
    stages = machines.stages
    roles: dict[str, Role] = {SliceState.IN_PROGRESS: Role.IMPLEMENTER, SliceState.GATE: Role.PERSON}
    final = (SliceState.DONE, SliceState.CANCELLED)
    nodes = [
        Node(name, stage.role, stage=None if stage.is_built_in else stage)
        if (stage := stages.get(name))
        else Node(name, roles.get(name, ""), is_final=name in final, is_aside=name == SliceState.CANCELLED)
        for name in machines.slice_states
    ]
    # No stage can have a space in its name, so none can be taken for one of these.
    composites = {
        "being judged": (*stages, SliceState.GATE),
        "in flight": (*stages, *IN_FLIGHT),
    }
    root = Node("Each slice", children=_nested(nodes, composites))
    return Chart("slice", root, tuple(_transitions(machines.slices, machines)))
