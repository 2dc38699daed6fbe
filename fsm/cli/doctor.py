"""`fsm doctor`."""

import re
import shutil
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from attrs import evolve

from fsm.checking.check import standing_in, usual_checks
from fsm.cli.output import Output, table, tell
from fsm.driver.worker_call import is_confined
from fsm.driver.workers import available
from fsm.errors import FsmError
from fsm.extensions.sources import changed_extensions
from fsm.git.program import GitFailed, git
from fsm.git.revisions import find_commit
from fsm.inputs.policy import read_policy
from fsm.proof.retries import survey
from fsm.protocol.policy import Policy
from fsm.protocol.states import WORKER_ROLES, Role
from fsm.protocol.wording import listed
from fsm.store.location import Location, locate_run
from fsm.workers.registry import adapter_names, find_adapter
from fsm.workflow.facade import Workflow

OLDEST_GIT = (2, 38)


class Diagnosis(NamedTuple):
    subject: str
    level: str  # ok, note or problem
    detail: str


def _agent_cli(name: str) -> Diagnosis:
    try:
        probe = find_adapter(name).probe()
    except FsmError as error:
        return Diagnosis(name, "problem", str(error))
    found = probe.version if probe.installed else "not installed."
    detail = " ".join(filter(None, (found, "" if probe.tried else "(untried adapter)", probe.fix)))
    return Diagnosis(name, "note" if probe.fix else "ok", detail)


def _programs() -> Iterator[Diagnosis]:
    version = git(Path("/"), "version") if shutil.which("git") else ""
    recent = tuple(map(int, re.findall(r"\d+", version)[:2])) >= OLDEST_GIT
    yield Diagnosis("git", "ok", version) if recent else Diagnosis("git", "problem", "Install git 2.38 or later.")
    if not shutil.which("bash"):
        yield Diagnosis("bash", "problem", "Install bash, which runs the checks.")
    with ThreadPoolExecutor() as pool:
        yield from pool.map(_agent_cli, adapter_names())


def _protection(policy: Policy) -> Diagnosis:
    if is_confined(policy):
        return Diagnosis("protection", "ok", "bubblewrap")
    get_it = "Install bubblewrap, and allow user namespaces." if psutil.LINUX else "bubblewrap is for Linux only."
    fix = get_it if policy.confine else "The policy sets confine = false."
    return Diagnosis("protection", "note", f"workspace only: nothing stops a write outside a workspace. {fix}")


def _identity(where: Location) -> Iterator[Diagnosis]:
    try:
        for name in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"):
            git(where.root, "var", name)
    except GitFailed:
        yield Diagnosis("identity", "problem", "git cannot commit. Set user.name and user.email with `git config`.")


def _checks(policy: Policy, where: Location) -> Iterator[Diagnosis]:
    """They run on HEAD in a checkout, as a proof's do."""
    with standing_in(where, policy, find_commit(where.root, "HEAD"), tell) as repository:
        if not policy.checks:
            yield Diagnosis("checks", "note", "None in the policy yet. Run `fsm init`.")
            usual = usual_checks(repository, repository.history.tree_of(repository.base))
            repository.policy = evolve(policy, checks=usual)
        for outcome in survey(repository, afresh=True):
            problem, tally = outcome.false_start() or outcome.blind_spot(), outcome.result().tally
            level = "problem" if problem else "ok" if outcome.clean else "note"
            tolerated = f" Tolerated: {listed(sorted(outcome.failed), 5)}" if outcome.failed else ""
            yield Diagnosis("checks", level, problem or f"{outcome.command}: {tally} in a checkout of HEAD.{tolerated}")


def _workers(policy: Policy, where: Location) -> Iterator[Diagnosis]:
    roles = [role for role in WORKER_ROLES if role is not Role.BOOTSTRAPPER or not policy.checks]
    try:
        for role in roles:
            members = available(policy, None, role, where.root)
            yield Diagnosis(role, "ok", ", ".join(f"{one.name} ({one.family or 'family unknown'})" for one in members))
    except FsmError as error:
        yield Diagnosis("workers", "problem", str(error))


def _advice(where: Location) -> Iterator[Diagnosis]:
    for name in adapter_names():
        with suppress(FsmError):  # a broken plugin has its own line
            if (adapter := find_adapter(name)).installed() and (advice := adapter.advice(where.root)):
                yield Diagnosis(name, "note", advice)


def _extensions(policy: Policy, where: Location) -> Iterator[Diagnosis]:
    controller = Workflow.open().controller
    if policy.extensions:
        codes = sorted({guard.code for guard in controller.machines.added})
        yield Diagnosis("guards", "ok", listed(codes) or "none")
    for path in changed_extensions(where, controller.run().setup.extensions):
        yield Diagnosis("guards", "note", f"{path} has changed; the confirmed version applies until `fsm confirm`")


def _repository() -> Iterator[Diagnosis]:
    try:
        where = locate_run(".")
    except FsmError as error:
        yield from (_protection(Policy()), Diagnosis("repository", "note", str(error)))
        return
    try:
        policy = read_policy(where)
        yield _protection(policy)
        yield from _checks(policy, where)
        for reason in Workflow.open().verify():
            yield Diagnosis("state", "problem", reason.cause)
        yield from _identity(where)
        yield from _workers(policy, where)
        yield from _advice(where)
        yield from _extensions(policy, where)
    except FsmError as error:
        yield Diagnosis("repository", "problem", str(error))


def doctor(_: Namespace) -> Output:
    findings = [*_programs(), *_repository()]
    broken = any(finding.level == "problem" for finding in findings)
    return Output({"findings": [finding._asdict() for finding in findings]}, table(findings), int(broken))
