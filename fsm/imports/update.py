"""The operations that bring the plan in line with a file, and the account of them."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from fsm.imports.entries import OWN_FORMAT, Entry, PlanFile, Progress
from fsm.imports.matching import has_started, known_sources, match
from fsm.imports.merging import (
    Change,
    base_needs,
    bases_for,
    brief_digests,
    comments_of,
    compare,
    digests_of,
    merged_needs,
    next_base,
    progress_of,
    remembering,
    source_of,
)
from fsm.masking import mask_json
from fsm.protocol.operations import Add, Edit, Note, Operation, Track, Update
from fsm.protocol.records import Run, SharedBrief, Slice, Source, State
from fsm.protocol.states import AT_REST, RunState, SliceState
from fsm.protocol.tasks import TaskEdit

# From `backlog`, or from `scope` but for the first two.
_WAY_TO = {
    Progress.BACKLOG: (),
    Progress.OPEN: ("scope",),
    Progress.DONE: ("import_done",),
    Progress.CANCELLED: ("cancel",),
}


class Imported(NamedTuple):
    format: str
    added: tuple[str, ...]
    known: tuple[str, ...]  # the file's slices that the plan had already
    notes: tuple[str, ...]  # what was left out of the file, or changed to fit
    changes: tuple[Change, ...]  # what became of the known slices, and of those that the file no longer has


def plan_import(plan: PlanFile, state: State, root: Path, *, force: bool) -> tuple[list[Operation], Imported]:
    slices, notes = state.slices, list(plan.notes)
    matched = match(plan, slices, root)
    before = known_sources(plan, slices, root)
    ids = matched | _new_ids(plan, matched, slices, notes)
    results: list[Operation | Change] = []
    for entry in plan.entries:
        id, needs = ids[entry.name], [ids[name] for name in entry.task.needs]
        if entry.name in matched:
            results += _update(plan, entry, needs, slices[id], force)
            if id in before and (before[id].origin, before[id].group) != (entry.origin, entry.group):
                results += _renumbered(plan, entry, id)
        else:
            results.append(Add(evolve(entry.task, id=id, needs=tuple(needs)), _WAY_TO[entry.progress], entry.origin))
            results += (Note(id, text) for text in entry.comments)
            results.append(Track(id, (source_of(plan, entry, digests_of(entry.task, entry.progress), needs),)))
    present = set(matched.values())
    for id, source in before.items():
        if id not in present and source.file == plan.file:
            results += _missing(slices[id], source)
    results += _brief(plan, state.run, notes)
    account = Imported(
        plan.format,
        tuple(id for name, id in ids.items() if name not in matched),
        tuple(matched.values()),
        tuple(notes),
        tuple(result for result in results if isinstance(result, Change)),
    )
    return [result for result in results if not isinstance(result, Change)], account


def _new_ids(
    plan: PlanFile, matched: Mapping[str, str], slices: Mapping[str, Slice], notes: list[str]
) -> dict[str, str]:
    fresh = [entry for entry in plan.entries if entry.name not in matched]
    ids: dict[str, str] = {}
    reserved, given = {name for entry in fresh for name in (entry.task.id, entry.name)}, set(slices)
    for entry in fresh:
        wanted = id = entry.task.id
        if id in given:
            id, number = entry.name, 1
            while id in given or (number > 1 and id in reserved):
                number += 1
                id = f"{wanted[:56]}-{number}"
            notes.append(f"{wanted}: renamed to {id}, as the plan has that id already")
        ids[entry.name] = id
        given.add(id)
    return ids


def _renumbered(plan: PlanFile, entry: Entry, id: str) -> Iterator[Change]:
    if plan.format != "checklist" and entry.name != id:  # a checklist's items have no numbers
        yield Change("renumbered", id, detail=f"is {entry.name} in the file")


def _update(plan: PlanFile, entry: Entry, needs: list[str], item: Slice, force: bool) -> Iterator[Operation | Change]:
    bases, there = bases_for(plan, item.sources), digests_of(entry.task, entry.progress)
    found = compare(digests_of(item.task, progress_of(item)), there, bases)
    wanted, disputed = (found.there + found.both, []) if force else (found.there, found.both)
    old_needs = base_needs(needs, bases)
    merged = needs if force and set(needs) != set(old_needs) else merged_needs(item.task.needs, needs, old_needs)
    said = set(comments_of(item))
    comments = tuple(text for text in mask_json(entry.comments) if text not in said)
    wanted += ["needs"] * (set(merged) != set(item.task.needs)) + ["comments"] * bool(comments)
    if has_started(item):
        wanted, disputed = [], wanted + disputed
        if disputed:
            yield Change("left-alone", item.id, tuple(disputed), _new_title(entry, disputed) or item.state)
    else:
        if "state" in wanted and entry.progress is Progress.BACKLOG:
            wanted.remove("state")
            disputed = [*disputed, "state"]
            yield Change("left-alone", item.id, ("state",), "no slice returns to the backlog")
        if conflicts := [name for name in found.both if name not in wanted and not force]:
            yield Change("conflict", item.id, tuple(conflicts), _new_title(entry, conflicts))
    if wanted:
        then = _WAY_TO[entry.progress] if "state" in wanted else ()
        yield Update(item.id, entry.origin, _edit(entry, item.id, wanted, merged), comments, then)
        details = [f'was "{item.task.title}"'] * ("title" in wanted) + [f"now {entry.progress}"] * bool(then)
        yield Change("updated", item.id, tuple(wanted), "; ".join(details))
        if item.state is SliceState.TODO and not then:
            yield Change("withdrawn", item.id)
    source = source_of(plan, entry, next_base(there, bases, disputed), old_needs if "needs" in disputed else needs)
    if (sources := remembering(item.sources, source)) != item.sources:
        yield Track(item.id, sources)


def _new_title(entry: Entry, fields: list[str]) -> str:
    return f'the file calls it "{entry.task.title}"' if "title" in fields else ""


def _edit(entry: Entry, id: str, wanted: list[str], needs: list[str]) -> Edit | None:
    task = evolve(entry.task, needs=tuple(needs))
    fields = {name: getattr(task, name) for name in wanted if name not in ("state", "comments")}
    return Edit(TaskEdit(id=id, **fields), clear_lane="lane" in fields and task.lane is None) if fields else None


def _missing(item: Slice, source: Source) -> Iterator[Operation | Change]:
    """It stays: cancelling cannot be undone. Its id in another tool's file is free for other work."""
    frees_id = source.format != OWN_FORMAT and bool(source.origin)
    if frees_id or progress_of(item) in (Progress.BACKLOG, Progress.OPEN):
        yield Change("missing", item.id, detail=f'"{item.task.title}" ({item.state})')
    if frees_id:
        yield Track(item.id, remembering(item.sources, evolve(source, origin="")))


def _brief(plan: PlanFile, run: Run, notes: list[str]) -> Iterator[Operation]:
    """It is kept for the next export. Only `fsm start` makes it a mission's."""
    if plan.brief is None:
        return
    bases, there = bases_for(plan, run.shared.sources), brief_digests(plan.brief)
    found = compare(brief_digests(run.brief_to_share), there, bases)
    is_news = found.there + found.both
    if is_news:
        flag = " --amend" if run.mission and run.state not in (*AT_REST, RunState.DRAFT) else ""
        what = "differs from the mission's, which stays" if run.brief else "is new, and nothing was started"
        notes.append(f"The file's brief {what}. To work to it: fsm start{flag} {shlex.quote(plan.brief_file)}")
    source = Source(format=plan.format, file=plan.file, digests=next_base(there, bases, is_news if run.brief else ()))
    shared = SharedBrief(
        brief=plan.brief if is_news else run.shared.brief, sources=remembering(run.shared.sources, source)
    )
    if shared != run.shared:
        yield shared
