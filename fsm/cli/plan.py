"""`fsm plan`."""

import re
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from fsm.cli.output import Output, table, tell
from fsm.errors import InputError
from fsm.protocol.records import Slice
from fsm.protocol.schedule import stated_lane, waits_for
from fsm.protocol.tasks import Task
from fsm.store.codec import dump, load
from fsm.workflow.facade import Workflow
from fsm.workflow.lanes import coming_run, shown_lane
from fsm.workflow.plan import Plan

if TYPE_CHECKING:
    from fsm.imports.merging import Change

IMPORT_HEADINGS = {
    "updated": "Updated:",
    "withdrawn": "Back in scope, until you release them again:",
    "renumbered": "Renumbered in the file. They keep their ids here:",
    "left-alone": "Changed in the file, and left alone here:",
    "conflict": "Changed both in the file and here. Yours stay; --force takes the file's:",
    "missing": "No longer in the file. They stay; `fsm plan cancel ID` drops one:",
}
EXPORT_HEADINGS = {
    "not-imported": "Changed in the export, and kept there. `fsm plan import` takes them in:",
    "conflict": "Changed both in the export and here. The export's stay; --force writes yours:",
    "restored": "Written over what the export had:",
}


def _fields(arguments: Namespace) -> dict[str, Any]:
    given = {field.name: getattr(arguments, field.name) for field in attrs.fields(Task)}
    return {
        name: [item for item in value if item] if isinstance(value, list) else value
        for name, value in given.items()
        if value is not None
    }


def _state(item: Slice) -> str:
    notes = [item.stage, "question" if item.activity.question else "held" if item.activity.hold else ""]
    return f"{item.state} ({', '.join(filter(None, notes))})" if any(notes) else item.state


def _listing(flow: Workflow, ids: Iterable[str] | None = None) -> Output:
    state = flow.state
    run = coming_run(flow.controller.where, state.run)
    items = [state.slices[id.strip().lower()] for id in (state.slices if ids is None else ids)]
    rows = [
        dump(item.task)
        | {"state": item.state, "lane": shown_lane(run, item), "waits_for": waits_for(item, state.slices)}
        | {"stage": item.stage, "question": item.activity.question, "hold": [one.code for one in item.activity.hold]}
        for item in items
    ]
    lines = [
        (row["id"], _state(item), row["lane"], row["priority"], ",".join(row["waits_for"][:5]), row["title"])
        for item, row in zip(items, rows, strict=True)
    ]
    heading = ("ID", "STATE", "LANE", "PRIORITY", "WAITS FOR", "TITLE")
    return Output({"slices": rows}, table([heading, *lines]) if rows else "No slices.")


def _change(edit: Callable[[Plan], object], ids: Iterable[str]) -> Output:
    flow = Workflow.open()
    with flow.controller.changing():
        edit(flow.plan)
    return _listing(flow, ids)


def add(arguments: Namespace) -> Output:
    flow, task = Workflow.open(), load(Task, _fields(arguments), "fsm plan add")
    if not (run := coming_run(flow.controller.where, flow.controller.run())).mission:
        task = attrs.evolve(task, lane=stated_lane(run, task))  # or a later mission would skip the gate that is shown
    with flow.controller.changing():
        ids = flow.plan.add(task, release=arguments.release, backlog=arguments.backlog)
    return _listing(flow, ids)


def edit(arguments: Namespace) -> Output:
    fields = _fields(arguments)
    if fields.keys() == {"id"}:
        raise InputError("fsm plan edit: name a field to change. See `fsm plan edit --help`.")
    return _change(lambda plan: plan.edit(amend=arguments.amend, **fields), [arguments.id])


def link(arguments: Namespace) -> Output:
    return _change(lambda plan: plan.link(arguments.id, *arguments.needs, remove=arguments.remove), [arguments.id])


def release(arguments: Namespace) -> Output:
    return _change(lambda plan: plan.release(*arguments.ids), arguments.ids)


def withdraw(arguments: Namespace) -> Output:
    return _change(lambda plan: plan.withdraw(*arguments.ids), arguments.ids)


def cancel(arguments: Namespace) -> Output:
    return _change(lambda plan: plan.cancel(*arguments.ids), arguments.ids)


def comment(arguments: Namespace) -> Output:
    return _change(lambda plan: plan.comment(arguments.id, " ".join(arguments.text)), [arguments.id])


def list_slices(arguments: Namespace) -> Output:
    flow = Workflow.open()
    return _listing(flow, [id for id, item in flow.state.slices.items() if arguments.state in (None, item.state)])


def _sections(item: Slice) -> dict[str, list[str]]:
    task = dump(item.task) | {"commands": [command.run for command in item.task.commands]}
    sections = {name: value if isinstance(value, list) else [str(value)] for name, value in task.items() if value}
    sections["state"] = [f"{item.state}{' (imported)' if item.origin else ''}"]
    sections["stage"], sections["question"] = [item.stage], [item.activity.question]
    sections["hold"] = [str(reason) for reason in item.activity.hold]
    sections["attempts"] = [
        f"{attempt.commit[:10]} {attempt.outcome}; red gate: {attempt.proof.red_gate}"
        + "".join(f"\n  {name} {said.verdict}: {said.summary}" for name, said in attempt.verdicts.items())
        + "".join(f"\n  {finding.headline}" for finding in attempt.proof.findings)
        for attempt in item.attempts
    ]
    sections["turns"] = [
        f"{turn.role} {turn.claimant.name} {turn.seconds:g} s {' '.join(turn.refused)}".strip() for turn in item.turns
    ]
    sections["waivers"] = [f"{waiver.code}: {waiver.reason}" for waiver in item.waivers]
    sections["comments"] = [f"{comment.author}: {comment.text}" for comment in item.comments]
    return sections


def show(arguments: Namespace) -> Output:
    from fsm.git.refs import RECOVERY, private_ref, resolve

    flow = Workflow.open()
    item = flow.plan.get(arguments.id.lower())
    if item is None:
        raise InputError(f"There is no slice {arguments.id!r}. See `fsm plan list`.")
    ref = private_ref(flow.controller.where, RECOVERY, item.id)
    recovery = ref if resolve(flow.root, ref) else ""
    lines = [
        f"{name if number == 0 else '':<17}{line}"
        for name, values in (_sections(item) | {"recovery": [recovery]}).items()
        for number, line in enumerate("\n".join(values).splitlines())
    ]
    return Output(dump(item) | {"recovery": recovery}, "\n".join(lines))


def _account(changes: "Sequence[Change]", headings: Mapping[str, str]) -> list[str]:
    lines = []
    for kind, heading in headings.items():
        rows = [(" ", it.slice or "(brief)", ", ".join(it.fields), it.detail) for it in changes if it.kind == kind]
        lines += [heading, table(rows)] if rows else []
    return lines


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def import_file(arguments: Namespace) -> Output:
    flow = Workflow.open()
    with flow.controller.changing():
        result = flow.plan.import_file(arguments.file, arguments.format, force=arguments.force)
    lines = [_listing(flow, result.added).text] if result.added else []
    lines += [*_account(result.changes, IMPORT_HEADINGS), *(f"Note: {note}" for note in result.notes)]
    updated = sum(change.kind == "updated" for change in result.changes)
    others = f" Of {len(result.known)} known, {updated} updated." if result.known else ""
    lines.append(f"Added {_count(len(result.added), 'slice')} from {result.format}.{others}")
    return Output(result._asdict() | {"changes": [it._asdict() for it in result.changes]}, "\n".join(lines))


def export(arguments: Namespace) -> Output:
    part = None
    if arguments.part is not None:
        if not (found := re.fullmatch(r"(\d{1,9})/(\d{1,9})", arguments.part.strip())):
            raise InputError(f"--part: {arguments.part!r} must be K/N, such as 2/3")
        part = int(found[1]), int(found[2])
    flow, path = Workflow.open(), None if arguments.file == "-" else arguments.file
    with flow.controller.changing():
        result = flow.plan.export(path, part=part, force=arguments.force)
    lines = [*_account(result.changes, EXPORT_HEADINGS), *(f"Note: {note}" for note in result.notes)]
    data = result._asdict() | {"changes": [it._asdict() for it in result.changes]}
    if path is None:
        for line in lines:
            tell(line)
        return Output(data, result.text.removesuffix("\n"))
    lines.append(
        f"Exported {_count(len(result.slices), 'slice')} to {path}: {_count(len(result.written), 'file')} written."
    )
    return Output(data, "\n".join(lines))
