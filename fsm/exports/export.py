"""Writing an export, or bringing one up to date without losing what people wrote in it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fsm.errors import InputError
from fsm.exports import toml_text
from fsm.exports.parts import cut
from fsm.imports.entries import OWN_FORMAT, Entry, PlanFile, Progress, place_of
from fsm.imports.matching import known_sources, match
from fsm.imports.merging import (
    Change,
    base_needs,
    bases_for,
    brief_digests,
    comments_of,
    compare,
    digests_of,
    fields_of,
    merged_needs,
    next_base,
    progress_of,
    remembering,
    source_of,
)
from fsm.imports.own_format import HEAD_FILE, SLICES_FOLDER, VERSION, Export, entry_of, read_export
from fsm.masking import mask_json
from fsm.protocol.operations import Operation, Track
from fsm.protocol.records import Run, SharedBrief, Slice, Source, State
from fsm.protocol.wording import listed
from fsm.reading import parse_toml
from fsm.store.codec import dump
from fsm.store.redaction import redacted

HEADER = f"""\
# A plan for fsm. Edit it by hand, then take the changes in with `fsm plan import`.
# A slice needs only a title. Its state is backlog, open, done or cancelled.
fsm_plan = {VERSION}
"""
_UNKNOWN = "?"  # before the name of a slice that only the file has, so that it is taken for no id


class Exported(NamedTuple):
    text: str  # empty if it went to a file or folder
    slices: tuple[str, ...]
    open: tuple[str, ...]  # those that are neither finished nor in the backlog
    written: tuple[str, ...]  # files
    notes: tuple[str, ...]
    changes: tuple[Change, ...]  # where the files had something else to say


def export(
    state: State, root: Path, path: Path | None, part: tuple[int, int] | None, *, force: bool
) -> tuple[list[Operation], Exported]:
    """Write the files. The operations record what they now hold."""
    ids, notes = cut(state.slices, *part) if part else (list(state.slices), [])
    draft = _Draft(state.slices, root, path, force)
    if part and (others := sorted(draft.old.places.keys() - {draft.names[id] for id in ids})):
        raise InputError(
            f"{path}: holds slices that are not in this part: {listed(others)}. Name a new file or folder."
        )
    draft.write_brief(state.run)
    ids = draft.write_slices(ids)
    texts = draft.texts(notes)
    for file, text in texts.items() if path else ():
        _save(file, text)
    return draft.operations, Exported(
        "" if path else texts[draft.head],
        tuple(ids),
        tuple(id for id in ids if progress_of(state.slices[id]) is Progress.OPEN),
        tuple(map(str, texts)) if path else (),
        tuple(notes),
        tuple(draft.changes),
    )


def _is_folder(path: Path | None) -> bool:
    if path is None or path.is_dir() or path.suffix.lower() == ".toml":
        return path is not None and path.is_dir()
    if path.suffix or path.exists():
        raise InputError(f"{path}: an export is TOML. Name a folder, such as plan, or one file, such as plan.toml.")
    return True


def _save(path: Path, text: str) -> None:
    """In one move, with the BOM, line ends and mode that the file had."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    old = path.read_bytes() if path.exists() else b""
    scratch = path.with_name(f".{path.name}.new")
    encoding = "utf-8-sig" if old.startswith(b"\xef\xbb\xbf") else "utf-8"
    scratch.write_text(text, encoding=encoding, newline="\r\n" if b"\r\n" in old else "\n")
    if path.exists():
        scratch.chmod(path.stat().st_mode)
    scratch.replace(path)


class _Draft:
    """What is to be added to each file, and changed in it."""

    def __init__(self, slices: Mapping[str, Slice], root: Path, path: Path | None, force: bool) -> None:
        self.slices, self.force = slices, force
        self.folder = path if _is_folder(path) else None
        self.head = self.folder / HEAD_FILE if self.folder else path or Path()
        self.added: dict[Path, list[str]] = defaultdict(list)
        self.edits: dict[Path, dict[tuple[str, ...], toml_text.Fields]] = defaultdict(dict)
        self.operations: list[Operation] = []
        self.changes: list[Change] = []
        file = place_of(path, root) if path else ""
        if path and ((self.head.is_file() and self.head.stat().st_size) or any(path.glob(f"{SLICES_FOLDER}/*"))):
            self.old = read_export(path, file)
            self.had = known_sources(self.old.plan, slices, root)
        else:
            self.old, self.had = Export(PlanFile(format=OWN_FORMAT, file=file), {}), {}
            self.added[self.head].append(HEADER)
        self.ids = match(self.old.plan, slices, root)
        self.names = _names(slices, {id: name for name, id in self.ids.items()}, self.old.places)

    def id_of(self, name: str) -> str:
        return self.ids.get(name, _UNKNOWN + name)

    def name_of(self, id: str) -> str:
        return self.names.get(id, id.removeprefix(_UNKNOWN))

    def _settle(self, id: str, there: list[str], both: list[str]) -> list[str]:
        """Account for the file's own edits. Returns those that stay."""
        if self.force:
            self.changes += [Change("restored", id, (*there, *both))] if there or both else []
            return []
        self.changes += [Change("not-imported", id, tuple(there))] if there else []
        self.changes += [Change("conflict", id, tuple(both))] if both else []
        return there + both

    def write_brief(self, run: Run) -> None:
        plan, brief = self.old.plan, redacted(run.brief_to_share)
        if brief is None:
            return
        bases, here, stays = bases_for(plan, run.shared.sources), brief_digests(brief), []
        fields = dump(brief)
        if plan.brief is None:
            self.added[self.head].append(toml_text.table(("brief",), fields))
        elif here != (there := brief_digests(plan.brief)):
            found = compare(here, there, bases)
            if not (stays := self._settle("", found.there, found.both)):
                old = dump(plan.brief)
                self.edits[self.head]["brief",] = {name: new for name, new in fields.items() if new != old[name]}
        source = Source(format=OWN_FORMAT, file=plan.file, digests=next_base(here, bases, stays))
        shared = SharedBrief(
            brief=run.shared.brief if stays else brief, sources=remembering(run.shared.sources, source)
        )
        self.operations += [shared] if shared != run.shared else []

    def write_slices(self, ids: list[str]) -> list[str]:
        """Returns those that the export holds."""
        entries = {entry.name: entry for entry in self.old.plan.entries}
        self.changes += [Change("not-imported", name, detail="only there") for name in entries if name not in self.ids]
        order = max((place.table.order or 0 for place in self.old.places.values()), default=0)
        cleared = self._cleared_away(ids, entries)
        for id in (ids := [id for id in ids if id not in cleared]):
            item, name = self.slices[id], self.names[id]
            ours = entry_of(name, redacted(item.task), progress_of(item), tuple(comments_of(item)))
            digests, bases = digests_of(ours.task, ours.progress), bases_for(self.old.plan, item.sources)
            if name in entries:
                digests = next_base(digests, bases, self._change(ours, entries[name], bases))
            else:
                self._add(ours, order := order + 1)
            sources = remembering(item.sources, source_of(self.old.plan, ours, digests, ours.task.needs))
            self.operations += [Track(id, sources)] if sources != item.sources else []
        return ids

    def _cleared_away(self, ids: list[str], entries: Mapping[str, Entry]) -> set[str]:
        """Finished slices that someone deleted from the export stay out of it, unless one in it needs them."""
        over = (Progress.DONE, Progress.CANCELLED)
        cleared = {id for id in self.had if self.names[id] not in entries and progress_of(self.slices[id]) in over}
        pending = [id for id in ids if id not in cleared]
        while pending:
            needed = cleared.intersection(self.slices[pending.pop()].task.needs)
            cleared -= needed
            pending += needed
        return cleared

    def _add(self, ours: Entry, order: int) -> None:
        task = ours.task
        first = {
            "title": task.title,
            "id": task.id if task.id != ours.name else None,
            "state": ours.progress,
            "order": order if self.folder else None,
            "needs": [self.names[need] for need in task.needs],
        }
        text = first | fields_of(task, ours.progress) | {"comments": list(ours.comments)}
        if self.folder:
            self.added[self.folder / SLICES_FOLDER / f"{ours.name}.toml"].append(toml_text.lines(text))
        else:
            self.added[self.head].append(toml_text.table(("slices", ours.name), text))
        if task.id in self.had:
            self.changes.append(Change("restored", task.id, detail="it had been deleted there"))

    def _change(self, ours: Entry, theirs: Entry, bases: list[Source]) -> list[str]:
        """Returns the fields in which the file keeps an edit of its own."""
        found = compare(digests_of(ours.task, ours.progress), digests_of(theirs.task, theirs.progress), bases)
        needs = [self.id_of(name) for name in theirs.task.needs]
        merged = merged_needs(needs, ours.task.needs, base_needs(needs, bases))
        edges = ["needs"] if set(merged) != set(ours.task.needs) else []
        stays = self._settle(ours.task.id, found.there + edges, found.both)
        own = fields_of(ours.task, ours.progress) | {"state": ours.progress}
        fields: dict[str, Any] = {name: own.get(name) for names in found for name in names if name not in stays}
        if set(merged := list(ours.task.needs) if self.force else merged) != set(needs):
            fields["needs"] = [self.name_of(id) for id in merged]
        said = set(mask_json(theirs.comments))
        if comments := [text for text in ours.comments if text not in said]:
            fields["comments"] = [*theirs.comments, *comments]
        if fields:
            path, key, _ = self.old.places[ours.name]
            self.edits[path][("slices", key) if key else ()] = fields
        return stays

    def texts(self, notes: list[str]) -> dict[Path, str]:
        """Of the files that change."""
        texts = {}
        for path in dict.fromkeys([*self.added, *self.edits]):
            old = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
            new = old if old.endswith("\n") or not old else old + "\n"
            if path in self.edits:
                new = toml_text.edited(new, self.edits[path])
                notes += [f"{path}: this comment went with its field: {it}" for it in toml_text.lost_comments(old, new)]
            texts[path] = new + "".join(self.added.get(path, ()))
            parse_toml(texts[path], f"{path}, with this export's additions")  # no table can be added to an inline one
        return texts


def _names(slices: Mapping[str, Slice], given: dict[str, str], in_file: Iterable[str]) -> dict[str, str]:
    """A name is a slice's identity in every clone, so it keeps the one that it has had.

    Each clone counts `s1`, `s2` and so on for itself. Words of the title keep two people's `s7` apart.
    """
    names, taken = dict(given), set(in_file)
    earlier = {id: it.origin for id, item in slices.items() for it in item.sources if it.format == OWN_FORMAT}
    for id in dict.fromkeys([*earlier, *slices]):
        if id in names:
            continue
        worded = "-".join([id[:40], *re.findall("[a-z0-9]+", mask_json(slices[id].task.title).lower())[:5]])[:58]
        name, number = earlier.get(id) or (worded if id[-1].isdigit() else id), 0
        while name in taken:
            number += 1
            name = f"{worded}-{number}" if number > 1 else worded
        names[id] = name
        taken.add(name)
    return names
