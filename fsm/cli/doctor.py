"""`fsm doctor`."""

import re
import shutil
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from fsm.cli.output import Output, table
from fsm.driver.staff import available
from fsm.driver.work import is_confined
from fsm.errors import FsmError
from fsm.git.program import GitFailed, git
from fsm.inputs.policy import read_policy
from fsm.protocol.policy import Policy
from fsm.protocol.states import ROLE_OF_STATE, Role
from fsm.store.location import Location, locate
from fsm.workers.registry import adapter_names, find_adapter
from fsm.workflow.facade import Workflow

OLDEST_GIT = (2, 36)


class Finding(NamedTuple):
    subject: str
    level: str  # ok, note or problem
    detail: str


def _agent_cli(name: str) -> Finding:
    try:
        probe = find_adapter(name).probe()
    except FsmError as error:
        return Finding(name, "problem", str(error))
    found = probe.version if probe.installed else "not installed."
    detail = " ".join(filter(None, (found, "" if probe.tried else "(untried adapter)", probe.fix)))
    return Finding(name, "note" if probe.fix else "ok", detail)


def _programs() -> Iterator[Finding]:
    version = git(Path("/"), "version") if shutil.which("git") else ""
    recent = tuple(map(int, re.findall(r"\d+", version)[:2])) >= OLDEST_GIT
    yield Finding("git", "ok", version) if recent else Finding("git", "problem", "Install git 2.36 or later.")
    if not shutil.which("bash"):
        yield Finding("bash", "problem", "Install bash, which runs the checks.")
    with ThreadPoolExecutor() as pool:
        yield from pool.map(_agent_cli, adapter_names())


def _protection(policy: Policy) -> Finding:
    if is_confined(policy):
        return Finding("protection", "ok", "bubblewrap and comparison")
    fix = "Install bubblewrap, and allow user namespaces." if policy.confine else "The policy sets confine = false."
    return Finding("protection", "note", f"comparison only: a stray write is caught, not stopped. {fix}")


def _identity(where: Location) -> Iterator[Finding]:
    try:
        git(where.root, "var", "GIT_AUTHOR_IDENT")
    except GitFailed:
        yield Finding("identity", "problem", "git cannot commit. Set user.name and user.email with `git config`.")


def _staff(policy: Policy, where: Location) -> Iterator[Finding]:
    helpers = [Role.SCOUT] * policy.scout + [Role.CRITIC] * policy.critic
    roles = [role for role in ROLE_OF_STATE.values() if role is not Role.BOOTSTRAPPER or not policy.checks]
    try:
        for role in dict.fromkeys([*roles, *helpers]):
            members = available(policy, None, role, where.root)
            yield Finding(role, "ok", ", ".join(f"{one.name} ({one.family or 'family unknown'})" for one in members))
    except FsmError as error:
        yield Finding("workers", "problem", str(error))


def _repository() -> Iterator[Finding]:
    try:
        where = locate(".")
    except FsmError as error:
        yield from (_protection(Policy()), Finding("repository", "note", str(error)))
        return
    try:
        policy = read_policy(where)
        yield _protection(policy)
        checks = "; ".join(check.run for check in policy.checks)
        yield Finding("checks", "ok", checks) if checks else Finding("checks", "note", "None yet. Run `fsm init`.")
        for reason in Workflow.open().verify():
            yield Finding("state", "problem", reason.cause)
        yield from _identity(where)
        yield from _staff(policy, where)
    except FsmError as error:
        yield Finding("repository", "problem", str(error))


def doctor(_: Namespace) -> Output:
    findings = [*_programs(), *_repository()]
    broken = any(finding.level == "problem" for finding in findings)
    return Output({"findings": [finding._asdict() for finding in findings]}, table(findings), int(broken))
