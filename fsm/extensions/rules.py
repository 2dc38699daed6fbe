"""Which stages, and which version of each extension, decide a step."""

import os
from functools import lru_cache
from typing import NamedTuple

from fsm.extensions.loading import machines_with
from fsm.extensions.sources import current_source, digest_of_source, source_with_digest
from fsm.inputs.policy import read_policy
from fsm.protocol import events
from fsm.protocol.added_guards import Guards, listed_guards
from fsm.protocol.machines import Machines
from fsm.protocol.policy import Policy, StageSettings
from fsm.protocol.records import Run
from fsm.protocol.states import AT_REST
from fsm.store.location import Location, Repo, locate_run

Stages = tuple[StageSettings, ...]
# Between them they bring every event that a stage can.
EVERY_KIND = (StageSettings(name="command", run="true"), StageSettings(name="model", prompt="Look."))


class Choice(NamedTuple):
    stages: Stages
    extensions: tuple[tuple[str, str], ...]  # paths and digests


@lru_cache(maxsize=32)
def _tables(stages: Stages) -> Machines:
    return machines_with(Policy(stages=stages), {})


class Rules:
    """Extensions are only run once a step is decided, so that reading the state runs none."""

    def __init__(self, where: Location, guards: Guards | None) -> None:
        self._where, self._guards = where, listed_guards(guards or {})
        self._policy_file = os.fspath(where.policy)
        self._loaded: dict[Choice, Machines] = {}
        self._read: tuple[object, Policy] = (None, Policy())
        if self._guards:  # a wrong name is told at once
            machines_with(Policy(stages=EVERY_KIND), {}, self._guards)

    def tables(self, policy: Policy) -> Machines:
        return _tables(policy.stages)

    def _policy_on_disk(self) -> Policy:
        try:
            stat = os.stat(self._policy_file)
        except OSError:
            return _NO_POLICY
        if (stamp := (stat.st_ctime_ns, stat.st_size)) != self._read[0]:
            self._read = stamp, read_policy(self._where)
        return self._read[1]

    def choose(self, run: Run, event: events.Event | None) -> Choice:
        """A step that adopts new rules is decided by them, so that a broken rule can always be replaced."""
        if isinstance(event, events.Adopt):
            return Choice(event.policy.stages, tuple(event.extensions.items()))
        if run.confirmed and run.state not in AT_REST:
            return Choice(run.policy.stages, tuple(run.setup.extensions.items()))
        policy = event.policy if isinstance(event, events.Propose) else self._policy_on_disk()
        confirmed = run.setup.extensions
        versions = (
            (path, confirmed.get(path) or digest_of_source(current_source(self._where, path)))
            for path in policy.extensions
        )
        # Work that a cancelled run left in flight is in that run's stages.
        has_own_stages = run.in_flight and not isinstance(event, events.Propose)
        return Choice(run.policy.stages if has_own_stages else policy.stages, tuple(versions))

    def is_loaded(self, choice: Choice) -> bool:
        return not choice.extensions or choice in self._loaded

    def machines(self, choice: Choice) -> Machines:
        if not (choice.extensions or self._guards):
            return _tables(choice.stages)
        if choice not in self._loaded:
            sources = {path: source_with_digest(self._where, path, digest) for path, digest in choice.extensions}
            self._loaded[choice] = machines_with(Policy(stages=choice.stages), sources, self._guards)
        return self._loaded[choice]


_NO_POLICY = Policy()


def machines_of(repo: Repo = ".") -> Machines:
    """With the guards and stages of the working tree, confirmed or not: for tests and diagrams."""
    where = locate_run(repo)
    policy = read_policy(where)
    return machines_with(policy, {path: current_source(where, path) for path in policy.extensions})
