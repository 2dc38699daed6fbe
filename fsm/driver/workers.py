"""Which workers can take a role's turns, in order of fallback."""

import re
import shutil
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from pathlib import Path

from attrs import field, frozen

from fsm.errors import InputError
from fsm.protocol.fields import member
from fsm.protocol.policy import Policy, WorkerChoice
from fsm.protocol.states import Role
from fsm.workers.base import Adapter
from fsm.workers.command import CommandAdapter
from fsm.workers.registry import adapter_names, family_of, find_adapter
from fsm.workflow.callbacks import name_of, synchronous
from fsm.workflow.turns import Turn

Function = Callable[[Turn], object]
# A function of the turn, or text: a worker in the policy, an adapter (`claude`, `claude:MODEL`) or a shell command.
Worker = Function | str
Workers = Worker | Sequence[Worker] | Mapping[str, Worker | Sequence[Worker]]

SHELL_WORDS = re.compile(r"cd|eval|exec|exit|export|for|if|while|until|case|set|trap|read|source|umask|ulimit|unset|\.")


@frozen
class Candidate:
    """Equal to the same worker in another role or turn, so that what is learnt about it carries over."""

    name: str
    runs: Adapter | Function = field(eq=False)
    model: str
    family: str
    identity: object  # tells apart commands or functions of one name

    @property
    def is_process(self) -> bool:
        return isinstance(self.runs, Adapter)

    def missing(self, root: Path) -> str | None:
        """Why it plainly cannot start. Nothing is run to find out."""
        if isinstance(self.runs, CommandAdapter):
            word = self.runs.command.split()[0]
            is_plain = re.fullmatch(r"[\w./-]+", word) and not SHELL_WORDS.fullmatch(word)
            found = not is_plain or (shutil.which(root / word) if "/" in word else shutil.which(word))
            return None if found else f"the command {word!r} was not found"
        if isinstance(self.runs, Adapter) and not self.runs.installed():
            return f"{self.runs.name} is not installed. {self.runs.probe().fix}"
        return None


def _candidate(policy: Policy, worker: Worker, *, may_be_command: bool) -> Candidate:
    if not isinstance(worker, str):
        model, family = getattr(worker, "model", ""), getattr(worker, "family", "").lower()
        return Candidate(name_of(worker), synchronous("worker", worker, answers=True), model, family, id(worker))
    cli, _, model = worker.partition(":")
    name, choice = worker, policy.workers.get(worker)
    if choice is None and (not may_be_command or cli in adapter_names()):
        choice = WorkerChoice(cli=cli, model=model)
    elif choice is None:
        name, choice = "command", WorkerChoice(command=worker.strip())
    adapter = find_adapter(choice.cli) if choice.cli else CommandAdapter(choice.command)
    return Candidate(name, adapter, choice.model, choice.family.lower() or family_of(choice.cli, choice.model), choice)


def _listed(given: Worker | Sequence[Worker] | None) -> Sequence[Worker]:
    if not given:
        return ()
    return [given] if isinstance(given, str) or callable(given) else given


def functions_in(given: Workers | None) -> list[Function]:
    lines = given.values() if isinstance(given, Mapping) else [given]
    return [worker for line in lines for worker in _listed(line) if not isinstance(worker, str)]


def with_functions(given: Workers | None, change: Callable[[Function], Function]) -> Workers:
    """The same workers with each function changed. One that has several roles stays one."""
    changed = {id(function): change(function) for function in functions_in(given)}

    def line(workers: Worker | Sequence[Worker] | None) -> list[Worker]:
        return [changed.get(id(worker), worker) for worker in _listed(workers)]

    return {role: line(workers) for role, workers in given.items()} if isinstance(given, Mapping) else line(given)


def candidates_for(policy: Policy, given: Workers | None, role: Role) -> list[Candidate]:
    """What the caller gives goes before what the policy says."""
    if isinstance(given, Mapping):
        for name in given.keys() - {"default"}:
            member(Role, name)
        given = given.get(role) or given.get("default")
    if given:
        return [_candidate(policy, worker, may_be_command=True) for worker in _listed(given)]
    try:
        return [_candidate(policy, name, may_be_command=False) for name in policy.workers_for(role)]
    except InputError as error:
        raise InputError(f".agent/policy.toml: roles: {error}") from None


def available(policy: Policy, given: Workers | None, role: Role, root: Path) -> list[Candidate]:
    """The candidates that can start, or an InputError that says how to get one."""
    candidates = candidates_for(policy, given, role)
    if present := [candidate for candidate in candidates if not candidate.missing(root)]:
        return present
    raise nobody_for(role, filter(None, (candidate.missing(root) for candidate in candidates)))


def nobody_for(role: Role, causes: Iterable[str]) -> InputError:
    return InputError(
        f"No worker for the {role}: {'; '.join(causes).rstrip('.') or '.agent/policy.toml: roles: names none'}. "
        "Name one with `fsm run --worker`, or under [roles] in the policy (during a run, then `fsm confirm`). "
        "`fsm doctor` lists what is installed."
    )


def families(
    policy: Policy, given: Workers | None, root: Path, gone: Container[Candidate] = ()
) -> dict[Role, tuple[str, ...]]:
    """Of those who could implement and review, which decides whether the `full` lane has the workers that it needs."""
    return {
        role: tuple(
            one.family for one in candidates_for(policy, given, role) if one not in gone and not one.missing(root)
        )
        for role in (Role.IMPLEMENTER, Role.REVIEWER)
    }
