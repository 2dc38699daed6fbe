"""`fsm init`, `start` and `confirm`."""

import os
import sys
from argparse import Namespace
from pathlib import Path

from attrs import evolve

from fsm.cli.output import Output, says_yes, status_output
from fsm.cli.progress import open_flow
from fsm.errors import InputError
from fsm.inputs.brief import read_brief
from fsm.inputs.policy import read_policy
from fsm.protocol.amending import amended
from fsm.protocol.states import Role, RunState
from fsm.protocol.tasks import Brief
from fsm.store.codec import dump
from fsm.store.location import locate_run
from fsm.workers.registry import installed_adapter
from fsm.workflow.amending import amendment_of, changes_between, listing, what_changed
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
    return says_yes(f"{what_is_confirmed(flow)}\nConfirm?")


def _offer_to_confirm(flow: Workflow, arguments: Namespace, preface: str = "") -> Output:
    status, shown = flow.status(), "\n".join(filter(None, (preface, what_is_confirmed(flow))))
    asked = sys.stdin.isatty() and not arguments.yes
    if arguments.yes or (asked and says_yes(f"{shown}\nConfirm?")):
        status = flow.confirm(stash=arguments.stash)
    return status_output(status, "" if asked else shown, may_wait=True)


def _amendment(flow: Workflow, arguments: Namespace) -> tuple[Brief | str, list[str], list[str]]:
    accept, drop = arguments.accept or [], arguments.drop or []
    if arguments.check or arguments.isolate:
        raise InputError(
            "--amend changes the brief alone, so it takes no --check or --isolate. "
            "For other checks, edit .agent/policy.toml and run `fsm confirm`."
        )
    if arguments.brief is None and (accept or drop):
        return "", accept, drop
    brief = _brief(arguments.brief, accept)
    if isinstance(brief, Brief) and (old := flow.state.run.brief):  # no flag can state the other lists, so they stay
        brief = evolve(old, mission=brief.mission, acceptance=brief.acceptance)
    return read_brief(brief) if isinstance(brief, Path) else brief, [], drop


def _amend(flow: Workflow, arguments: Namespace) -> Output:
    brief, accept, drop = _amendment(flow, arguments)
    before = flow.state.run
    if isinstance(brief, Brief) and sys.stdin.isatty() and not arguments.yes:
        changes = amended(before, amendment_of(Role.PERSON, brief, accept, drop)).changes
        if any(not change.new for change in changes) and not says_yes(f"{listing(changes)}\nAmend the brief?"):
            return status_output(flow.status(), "Not amended. To add a statement: fsm start --amend SENTENCE")
    status = flow.rebrief(brief, accept=accept, drop=drop)
    run = flow.state.run
    told = what_changed(before, run)
    if run.state is RunState.DRAFT and run.brief and (arguments.yes or sys.stdin.isatty()):
        output = _offer_to_confirm(flow, arguments, told)
    else:
        output = status_output(status, told)
    data = flow.status().as_json() | {"changes": dump(changes_between(before, run))}
    return output._replace(data=data)


def start(arguments: Namespace) -> Output:
    if arguments.amend:
        return _amend(open_flow(), arguments)
    if arguments.drop:
        raise InputError("--drop goes with --amend.")
    flow, brief = open_flow(), _brief(arguments.brief, arguments.accept)
    status = flow.propose(brief, checks=arguments.check, isolate=arguments.isolate, worker=installed_adapter())
    if status.role is not Role.PERSON:
        return status_output(status, "The planner will draft a brief from this, for you to confirm.")
    return _offer_to_confirm(flow, arguments)


def confirm(arguments: Namespace) -> Output:
    flow = open_flow()
    asked = sys.stdin.isatty() and not arguments.yes
    if asked and not _person_agrees(flow):
        return status_output(flow.status(), "Not confirmed.", may_wait=True)
    shown = "" if asked else what_is_confirmed(flow)
    return status_output(flow.confirm(stash=arguments.stash), shown)
