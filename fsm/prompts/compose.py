"""A turn's prompt. Whatever people and agents wrote goes in as JSON, so that it cannot pose as an instruction block."""

import json
from typing import Any, NamedTuple

from attrs import evolve

from fsm.prompts.duties import DUTY_OF_REPORT, DUTY_OF_STATE, PROOF_OF_KIND
from fsm.protocol.findings import Weight
from fsm.protocol.guards.authority import nothing_was_written
from fsm.protocol.guards.plan import chat_keeps_to_drafts
from fsm.protocol.guards.proof import evidence_is_current, hooks_keep_to_the_surfaces
from fsm.protocol.guards.sets import KEY
from fsm.protocol.machines import Machines
from fsm.protocol.records import Attempt, Proof, Slice, State
from fsm.protocol.reports import ClearanceReport, ContractReport, PlanReport, Report, ReviewReport, WorkReport
from fsm.protocol.states import OPEN, Role, RunState, SliceState
from fsm.store.codec import dump
from fsm.store.schema import schema_of

SLICES_IN_FULL = 40
SLICES_BY_TITLE = 300
LATEST_COMMENTS = 30
ON_A_BOARD = "This is a board: only a person releases slices, and what you add waits in `scope`."
ONE_COMMIT = "This run makes one commit for the `request`. Check that the contract covers it, and give no `blockers`."


class Occasion(NamedTuple):
    slice: str
    role: Role
    report: type[Report]
    commit: str
    conflicts: tuple[str, ...] = ()  # files in the implementer's workspace that hold conflict markers


def block(name: str, value: object) -> str:
    if not value:
        return ""
    text = json.dumps(value, indent=1 if name != "turn" else None, ensure_ascii=False).replace("</", "<\\/")
    return f"<{name}>\n{text}\n</{name}>"


def _without_blanks(record: object) -> dict[str, Any]:
    return {name: value for name, value in dump(record).items() if value not in ("", [], None)}


def _numbered(letter: str, statements: tuple[str, ...]) -> dict[str, str]:
    return {f"{letter}{number}": text for number, text in enumerate(statements, 1)}


def _comments(item: Slice) -> list[dict[str, str]]:
    return [{"by": comment.author, "text": comment.text} for comment in item.comments[-LATEST_COMMENTS:]]


def _plan(state: State, role: Role) -> list[object]:
    # Backlog notes hold earlier judges' concerns, which a judge must not see.
    shown = [item for item in state.slices.values() if role is not Role.JUDGE or item.state is not SliceState.BACKLOG]
    shown = [item for item in shown if item.id == state.run.only_slice or not state.run.one_off]
    shown.sort(key=lambda item: (item.state not in OPEN, item.state is not SliceState.SCOPE, -item.task.priority))
    rows: list[object] = []
    for place, item in enumerate(shown[:SLICES_BY_TITLE]):
        row: dict[str, Any] = {"id": item.id, "state": item.state, "title": item.task.title}
        if place < SLICES_IN_FULL:
            row |= _without_blanks(item.task)
            if role is not Role.JUDGE and item.state is not SliceState.DONE:
                extra: dict[str, Any] = {"comments": _comments(item), "contract_lacks": item.task.missing_terms()}
                extra["only_a_person_may_release"] = item.unread
                row |= {name: value for name, value in extra.items() if value}
        rows.append(row)
    return rows + ([f"and {len(shown) - SLICES_BY_TITLE} more"] if len(shown) > SLICES_BY_TITLE else [])


def _said_of(attempt: Attempt) -> dict[str, Any]:
    said = attempt.verdicts | {name: getattr(attempt, name) for name in ("approval", "blockers", "rulings", "gaps")}
    return {name: dump(value) for name, value in said.items() if value}


def _proof_for(report: type[Report], proof: Proof) -> Proof:
    """The reviewer has the findings that it must rule on in a block of their own."""
    notes = tuple(finding for finding in proof.findings if finding.weight is Weight.NOTE)
    return evolve(proof, findings=notes) if report is ReviewReport else proof


def _rules(machines: Machines, state: str, report: type[Report]) -> str:
    """The guards of every row that takes this report, in the words of their names."""
    rows = [
        row
        for row in (*machines.workflow, *machines.slices)
        if state in row.sources and not isinstance(row.event, str) and row.event.__annotations__.get("report") is report
    ]
    moves = {move for row in rows for move in row.moves if isinstance(move, str)}
    if report is PlanReport:
        moves |= {"add", "edit", "release", "withdraw", "cancel"}
    rows += [row for row in machines.slices if row.trigger in moves]
    # These would mislead: the implementer is there to write, and the others are not a report's doing.
    unsaid = [*KEY, chat_keeps_to_drafts, evidence_is_current, hooks_keep_to_the_surfaces, *machines.added]
    unsaid += [nothing_was_written] * (report is WorkReport)
    guards = dict.fromkeys(guard for row in rows for guard in row.guards if guard not in unsaid)
    rules = "; ".join(guard.check.__name__.replace("_", " ") for guard in guards)
    return f"The controller refuses the report unless: {rules}." if rules else ""


def _own_rules(machines: Machines, report: type[Report]) -> list[dict[str, object]]:
    """The user's guards and stages. Whoever plans or implements needs them all, and others those on their report."""
    needs_all = report in (PlanReport, ContractReport, WorkReport)
    rows = (*machines.slices, *(() if report is WorkReport else machines.workflow))
    rules: dict[object, dict[str, object]] = {}
    for row in rows:
        if needs_all or (not isinstance(row.event, str) and row.event.__annotations__.get("report") is report):
            for guard in (guard for guard in row.guards if guard in machines.added and guard.is_rule):
                rules.setdefault(guard, {"rule": guard.description, "code": guard.code, "checked_at": row.trigger})
    for stage in (stage for stage in machines.stages.values() if needs_all and not stage.is_built_in):
        rule = f"`{stage.command}` passes" if stage.command else stage.prompt or "A person approves the work"
        limits = {name: value for name in ("paths", "lanes") if (value := getattr(stage, name))}
        rules[stage] = {"rule": rule, "checked_at": stage.name, **limits}
    return list(rules.values())


def compose(machines: Machines, state: State, occasion: Occasion, diff: str) -> tuple[str, str]:
    """The full prompt, and the quick reference for a chat that has the context already."""
    run, role, report = state.run, occasion.role, occasion.report
    item, activity = state.slices.get(occasion.slice), state.activity(occasion.slice)
    duty = DUTY_OF_REPORT.get(report) or DUTY_OF_STATE[run.state]
    attempt = item.attempts[-1] if item and item.attempts and not item.assignment else None
    contract = item.contract if item and (item.assignment or attempt) else None
    position = item.stage or item.state if item else run.state
    turn: dict[str, object] = {
        "role": role,
        "state": RunState.IMPLEMENT if position is SliceState.IN_PROGRESS else position,
        "report": report.name,
        "slice": occasion.slice,
        "commit": occasion.commit,
        "commits": len(item.attempts) if item else 0,
        "refusals": activity.failures,
    }
    authority = "" if role is Role.IMPLEMENTER else " Change nothing: you may only read."
    opening = [f"You are the {role} in a run of fsm. {duty.short}{authority}", block("turn", turn)]
    stage = machines.stages.get(position)
    to_rule_on = {id: _without_blanks(one) for id, one in item.findings_to_rule_on.items()} if item else {}
    essentials = [
        block("stage", stage and stage.prompt and {"name": stage.name, "asks": stage.prompt}),
        block("rules_of_this_repository", _own_rules(machines, report)),
        block("contract", contract and _without_blanks(contract) | {"criteria": _numbered("C", contract.criteria)}),
        block("findings", () if item or role is not Role.REGROUNDER else run.planning.findings),
        block("findings_to_rule_on", to_rule_on if report is ReviewReport else {}),
        block("last_refusal", [dict(zip(("code", "cause", "way_out"), one, strict=False)) for one in activity.refusal]),
        block("files_with_conflict_markers", occasion.conflicts),
        "Answer with one JSON object that fits this schema, and nothing else.",
        f"<schema>\n{json.dumps(schema_of(report))}\n</schema>",
    ]
    brief = run.brief and _without_blanks(run.brief) | {"acceptance": run.statements}
    limits = {name: getattr(run.policy.slices, name) for name in ("max_files", "max_lines", "companions")}
    proved = state.slices[run.landed[-1]].attempts[-1] if run.landed else None
    context = [
        duty.full,
        PROOF_OF_KIND[contract.kind] if contract and report is WorkReport else "",
        _rules(machines, position, report),
        ON_A_BOARD if report is PlanReport and not run.mission else "",
        ONE_COMMIT if report is ReviewReport and run.one_off else "",
        run.setup.prompts.get(role, ""),
        block("request", "" if brief else run.request),
        block("brief", brief),
        block("repository_checks", [check.run for check in run.policy.checks]),
        block("slice_limits", limits if role in (Role.REGROUNDER, Role.IMPLEMENTER) else None),
        block("failing_before_the_run", (known := run.setup.baseline) and (known.tests + known.commands)[:100]),
        block("answers", [answer.text for answer in run.answers]),
        block("waivers", dump(run.waivers + (item.waivers if item else ()))),
        block("plan", _plan(state, role) if role not in (Role.IMPLEMENTER, Role.REVIEWER) else ()),
        block("comments", item and _comments(item)),
        block("proof", attempt and _without_blanks(_proof_for(report, attempt.proof))),
        block("checks_at_the_last_proof", dump(proved.proof.checks) if role is Role.JUDGE and proved else None),
        block("verdicts", attempt and report is ClearanceReport and _said_of(attempt)),
        block("diff", diff.splitlines()),
    ]
    return "\n\n".join(filter(None, opening + context + essentials)), "\n\n".join(filter(None, opening + essentials))
