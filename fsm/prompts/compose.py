"""A turn's prompt. Whatever people and agents wrote goes in as JSON, so that it cannot pose as an instruction block."""

import json
from typing import Any

from attrs import evolve

from fsm.prompts.duties import DUTY_OF_HELPER, DUTY_OF_STATE
from fsm.protocol import events
from fsm.protocol.findings import Weight
from fsm.protocol.guards.authority import nothing_was_written
from fsm.protocol.guards.plan import chat_keeps_to_drafts
from fsm.protocol.guards.verdicts import nobody_rejected
from fsm.protocol.machines import Machines
from fsm.protocol.records import Attempt, Proof, Slice, State
from fsm.protocol.reports import REPORT_OF_STATE, AdviceReport, Report, WorkReport
from fsm.protocol.states import OPEN, Role, RunState, SliceState
from fsm.protocol.tables import KEY
from fsm.store.codec import dump
from fsm.store.schema import schema_of

SLICES_IN_FULL = 40
SLICES_BY_TITLE = 300
LATEST_COMMENTS = 30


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
    shown.sort(key=lambda item: (item.state not in OPEN, item.state is not SliceState.SCOPE, -item.task.priority))
    rows: list[object] = []
    for place, item in enumerate(shown[:SLICES_BY_TITLE]):
        row: dict[str, Any] = {"id": item.id, "state": item.state, "title": item.task.title}
        if place < SLICES_IN_FULL:
            row |= _without_blanks(item.task)
            if role is not Role.JUDGE and item.state is not SliceState.DONE:
                extra = {"comments": _comments(item), "contract_lacks": item.task.missing_terms()}
                row |= {name: value for name, value in extra.items() if value}
        rows.append(row)
    return rows + ([f"and {len(shown) - SLICES_BY_TITLE} more"] if len(shown) > SLICES_BY_TITLE else [])


def _said_of(attempt: Attempt) -> dict[str, Any]:
    said = {name: getattr(attempt, name) for name in ("review", "audit", "approval", "blockers", "rulings", "gaps")}
    return {name: dump(value) for name, value in said.items() if value}


def _proof_for(role: Role, proof: Proof) -> Proof:
    """The reviewer has the findings that it must rule on in a block of their own."""
    notes = tuple(finding for finding in proof.findings if finding.weight is Weight.NOTE)
    return evolve(proof, findings=notes) if role is Role.REVIEWER else proof


def _rules(machines: Machines, state: RunState, report: type[Report]) -> str:
    """The guards of every row that takes this report, in the words of their names."""
    rows = [
        row
        for row in machines.workflow
        if state in row.sources
        and not isinstance(row.event, str)
        and issubclass(row.event, events.TurnEnd)
        and row.event.__annotations__.get("report") is report
    ]
    moves = {move for row in rows for move in row.moves if isinstance(move, str)}
    if any(callable(move) for row in rows for move in row.moves):
        moves |= {"add", "edit", "release", "withdraw", "cancel"}
    rows += [row for row in machines.slices if row.trigger in moves]
    # These would mislead: the implementer is there to write, and the others are not a report's doing.
    unsaid = (*KEY, chat_keeps_to_drafts, nobody_rejected, *([nothing_was_written] * (report is WorkReport)))
    guards = dict.fromkeys(guard for row in rows for guard in row.guards if guard not in unsaid)
    rules = "; ".join(guard.check.__name__.replace("_", " ") for guard in guards)
    return f"The controller refuses the report unless: {rules}." if rules else ""


def report_due(state: State, role: Role) -> type[Report]:
    return AdviceReport if role in DUTY_OF_HELPER else REPORT_OF_STATE[state.run.state]


def compose(machines: Machines, state: State, role: Role, commit: str, diff: str, addition: str) -> tuple[str, str]:
    """The full prompt, and the quick reference for a chat that has the context already."""
    run, report = state.run, report_due(state, role)
    duty = DUTY_OF_HELPER.get(role) or DUTY_OF_STATE[run.state]
    item = state.slices.get(run.current)
    attempt = item.attempts[-1] if item and item.attempts and not run.bench else None
    contract = run.bench.contract if run.bench else attempt.contract if attempt else None
    turn: dict[str, object] = {
        "role": role,
        "state": run.state,
        "report": report.name,
        "slice": run.current,
        "commit": commit,
    }
    turn |= {"commits": len(item.attempts) if item else 0, "refusals": run.spent.failures}
    authority = "" if role is Role.IMPLEMENTER else " Change nothing: you may only read."
    opening = [f"You are the {role} in a run of fsm. {duty.short}{authority}", block("turn", turn)]
    to_rule_on = {id: _without_blanks(one) for id, one in item.findings_to_rule_on.items()} if item else {}
    essentials = [
        block("contract", contract and _without_blanks(contract) | {"criteria": _numbered("C", contract.criteria)}),
        block("findings", run.findings if role in (Role.REGROUNDER, Role.CRITIC) else ()),
        block("findings_to_rule_on", to_rule_on if role is Role.REVIEWER else {}),
        block("last_refusal", [reason._asdict() for reason in run.refusal]),
        "Answer with one JSON object that fits this schema, and nothing else.",
        f"<schema>\n{json.dumps(schema_of(report))}\n</schema>",
    ]
    brief = run.brief and _without_blanks(run.brief) | {"acceptance": _numbered("B", run.brief.acceptance)}
    limits = {name: getattr(run.policy.slices, name) for name in ("max_files", "max_lines", "companions")}
    proved = state.slices[run.accepted[-1]].attempts[-1] if run.accepted else None
    context = [
        duty.full,
        _rules(machines, run.state, report),
        "" if run.mission else "This is a board: only a person releases slices, and what you add waits in `scope`.",
        addition,
        block("request", "" if brief else run.request),
        block("brief", brief),
        block("repository_checks", [check.run for check in run.policy.checks]),
        block("slice_limits", limits if role in (Role.REGROUNDER, Role.IMPLEMENTER) else None),
        block("failing_before_the_run", run.baseline and (run.baseline.tests + run.baseline.commands)[:100]),
        block("answers", [answer.text for answer in run.answers]),
        block("waivers", dump(run.waivers + (item.waivers if item else ()))),
        block("plan", _plan(state, role) if role not in (Role.IMPLEMENTER, Role.REVIEWER, Role.SCOUT) else ()),
        block("comments", item and _comments(item)),
        block("proof", attempt and _without_blanks(_proof_for(role, attempt.proof))),
        block("checks_at_the_last_proof", dump(proved.proof.checks) if role is Role.JUDGE and proved else None),
        block("verdicts", attempt and role is Role.REGROUNDER and _said_of(attempt)),
        block("diff", diff.splitlines()),
    ]
    return "\n\n".join(filter(None, opening + context + essentials)), "\n\n".join(filter(None, opening + essentials))
