"""`fsm init`, `start` and `confirm`."""

import os
import sys
from argparse import Namespace
from pathlib import Path

from fsm.cli.output import Output, status_output, tell
from fsm.cli.progress import open_flow
from fsm.errors import InputError
from fsm.inputs.policy import read_policy
from fsm.protocol.states import Role
from fsm.protocol.tasks import Brief
from fsm.store.location import locate_run
from fsm.workers.registry import installed_adapter
from fsm.workflow.confirmation import what_is_confirmed
from fsm.workflow.facade import Workflow

BRIEF_SUFFIXES = (".md", ".markdown", ".txt", ".toml", ".json")


def init(_: Namespace) -> Output:
    written, where = open_flow().init(installed_adapter()), locate_run(".")
    policy = read_policy(where)
    checks, workers = [check.run for check in policy.checks], policy.workers_for(Role.IMPLEMENTER)
    lines = [
        f"Wrote {where.policy}" if written else f"Kept {where.policy} as it is.",
        f"Checks: {'; '.join(checks) or 'none found; the bootstrapper will propose some'}",
        f"Worker: {', '.join(workers) or 'none found; see `fsm doctor`'}",
        f"Jobs: {policy.jobs} (to work on several slices at once, set `jobs` there, or use `fsm run --jobs N`)",
        "Next: fsm start BRIEF.md, or fsm plan add TITLE",
    ]
    return Output({"policy": str(where.policy), "written": written, "checks": checks}, "\n".join(lines))


def _brief(given: str | None, acceptance: list[str] | None) -> Brief | Path | str:
    if given is None:
        found = [path for path in locate_run(".").root.iterdir() if path.name.lower() == "brief.md"]
        if not found:
            raise InputError('There is no BRIEF.md. Name a file, or give a sentence: fsm start "Add CSV export"')
        given = str(found[0])
    if os.path.isfile(given) or (" " not in given and given.lower().endswith(BRIEF_SUFFIXES)):
        if acceptance:
            raise InputError(f"--accept goes with a sentence. Put the statements into {given}.")
        return Path(given)
    return Brief(mission=given, acceptance=tuple(acceptance)) if acceptance else given


def _person_agrees(flow: Workflow) -> bool:
    tell(f"{what_is_confirmed(flow)}\nConfirm? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def start(arguments: Namespace) -> Output:
    flow, brief = open_flow(), _brief(arguments.brief, arguments.accept)
    if arguments.amend:
        if isinstance(brief, str):
            raise InputError("--amend needs a whole brief: a file, or a sentence with --accept.")
        return status_output(flow.rebrief(brief))
    status = flow.propose(brief, checks=arguments.check, isolate=arguments.isolate, worker=installed_adapter())
    if status.role is not Role.PERSON:
        return status_output(status, "The regrounder will draft a brief from this, for you to confirm.")
    shown = what_is_confirmed(flow)
    asked = sys.stdin.isatty() and not arguments.yes
    if arguments.yes or (asked and _person_agrees(flow)):
        status = flow.confirm(stash=arguments.stash)
    return status_output(status, "" if asked else shown, may_wait=True)


def confirm(arguments: Namespace) -> Output:
    flow = open_flow()
    asked = sys.stdin.isatty() and not arguments.yes
    if asked and not _person_agrees(flow):
        return status_output(flow.status(), "Not confirmed.", may_wait=True)
    shown = "" if asked else what_is_confirmed(flow)
    return status_output(flow.confirm(stash=arguments.stash), shown)
