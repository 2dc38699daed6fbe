"""What is asked for: a brief, a task, and the contract that a task freezes into."""

import hashlib
import json
from typing import Any

import attrs
from attrs import frozen

from fsm.protocol.fields import (
    MAX_PROSE,
    choice,
    number,
    patterns,
    records,
    slice_id,
    slice_ids,
    text,
    texts,
)
from fsm.protocol.states import Kind, Lane


@frozen(kw_only=True)
class Brief:
    """What a mission is for. It is not a plan."""

    mission: str = text("What is to be achieved.", limit=MAX_PROSE)
    acceptance: tuple[str, ...] = texts("Statements that are true when the mission is done. At least one.")
    scope: tuple[str, ...] = texts("What is in and out of scope.")
    constraints: tuple[str, ...] = texts("Rules that the work must keep.")
    risks: tuple[str, ...] = texts("What could go wrong.")


@frozen
class Command:
    run: str = text("A shell command, run from the repository's root.")
    covers: tuple[int, ...] = records("Numbers of the criteria it verifies, from 1. Empty means all.")


@frozen(kw_only=True)
class Terms:
    """The part of a task that selection freezes."""

    title: str = text("The goal, in one line.", limit=200)
    spec: str = text("Everything else the implementer should know.", "", MAX_PROSE)
    kind: Kind = choice("Decides what must be seen before and after the work.", Kind, Kind.CHANGE)
    criteria: tuple[str, ...] = texts("Acceptance criteria.")
    surfaces: tuple[str, ...] = patterns("Files, directories and globs that may change.")
    test_paths: tuple[str, ...] = patterns("Where the slice's tests are. These may change too.")
    commands: tuple[Command, ...] = records("Commands that verify the criteria.", from_text=Command)
    locked_paths: tuple[str, ...] = patterns("Paths that must not change, even inside the surfaces.")
    locked_decisions: tuple[str, ...] = texts("Decisions that must not be revisited.")
    allow: tuple[str, ...] = texts("Exemptions: gate-edited, tests-lost, old-test-fails or new-suppression.")

    def terms(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in attrs.fields(Terms)}

    def missing_terms(self) -> list[str]:
        """What a contract needs and this still lacks."""
        present = {"criteria": self.criteria, "surfaces": self.surfaces or self.test_paths, "commands": self.commands}
        missing = [name for name, value in present.items() if not value]
        if self.commands and all(command.covers for command in self.commands):
            verified = {number for command in self.commands for number in command.covers}
            missing += [f"a command for criterion {n}" for n in range(1, len(self.criteria) + 1) if n not in verified]
        return missing


@frozen(kw_only=True)
class Task(Terms):
    """A slice as its author describes it. Only the title is required."""

    id: str = slice_id("A short unique name. Empty lets the controller choose.", "")
    needs: tuple[str, ...] = slice_ids("Slices that must be done first.")
    priority: int = number("Higher runs first.", 0, -1_000_000)
    lane: Lane | None = choice("Who must agree before the slice is done.", Lane, None)


@frozen(kw_only=True)
class TaskEdit:
    """New values for a slice. What is null or absent stays as it is."""

    id: str = slice_id("The slice to change.")
    title: str | None = text("", None, 200)
    spec: str | None = text("", None, MAX_PROSE)
    kind: Kind | None = choice("", Kind, None)
    criteria: tuple[str, ...] | None = texts("", None)
    surfaces: tuple[str, ...] | None = patterns("", None)
    test_paths: tuple[str, ...] | None = patterns("", None)
    commands: tuple[Command, ...] | None = records("", None, from_text=Command)
    locked_paths: tuple[str, ...] | None = patterns("", None)
    locked_decisions: tuple[str, ...] | None = texts("", None)
    allow: tuple[str, ...] | None = texts("", None)
    needs: tuple[str, ...] | None = slice_ids("", None)
    priority: int | None = number("", None, -1_000_000)
    lane: Lane | None = choice("", Lane, None)

    def applied_to(self, task: Task) -> Task:
        changes = attrs.asdict(self, recurse=False, filter=lambda _, value: value is not None)
        return attrs.evolve(task, **changes)


@frozen(kw_only=True)
class Contract(Terms):
    slice: str
    basis: str  # a commit; empty in a repository that has none
    lane: Lane
    companions: tuple[str, ...] = ()

    @property
    def paths(self) -> tuple[str, ...]:
        """All that may change."""
        return self.surfaces + self.test_paths + self.companions

    def digest(self) -> str:
        return digest_of(attrs.asdict(self))


def digest_of(value: object) -> str:
    """The hash of a JSON value, whatever its key order or layout."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
