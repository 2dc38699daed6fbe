"""Three-way comparison of a slice here, in a file, and as that file last had it. Import and export share it."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from fsm.imports.entries import OWN_FORMAT, Entry, PlanFile, Progress, body_digest, short_digest, text_digest
from fsm.masking import mask_json
from fsm.protocol.records import Slice, Source
from fsm.protocol.states import Role
from fsm.protocol.tasks import Brief, Task
from fsm.store.codec import dump

Digests = dict[str, str]
_UNSET = dump(Task(title="-")) | {"title": "", "state": Progress.OPEN}


class Change(NamedTuple):
    """One line of an import's or an export's account."""

    kind: Literal["updated", "withdrawn", "renumbered", "conflict", "left-alone", "missing", "not-imported", "restored"]
    slice: str  # empty for the brief
    fields: tuple[str, ...] = ()
    detail: str = ""


class Differences(NamedTuple):
    """The fields that differ, by where they were changed."""

    here: list[str]
    there: list[str]
    both: list[str]


def progress_of(item: Slice) -> Progress:
    return Progress.__members__.get(item.state.name, Progress.OPEN)


def comments_of(item: Slice) -> list[str]:
    """A person's comments travel. What agents said belongs to one clone's attempts."""
    return list(mask_json([comment.text for comment in item.comments if comment.author == Role.PERSON]))


def fields_of(task: Task, progress: Progress) -> dict[str, Any]:
    """Those that are set, masked as the store would have them. The id and the edges are compared apart."""
    fields = dump(task) | {"state": progress}
    del fields["id"], fields["needs"]
    return dict(mask_json({name: value for name, value in fields.items() if value != _UNSET[name]}))


def digests_of(task: Task, progress: Progress) -> Digests:
    return {name: short_digest(value) for name, value in fields_of(task, progress).items()}


def brief_digests(brief: Brief | None) -> Digests:
    return {"brief": short_digest(mask_json(dump(brief)))} if brief else {}


def source_of(plan: PlanFile, entry: Entry, digests: Digests, needs: Sequence[str]) -> Source:
    return Source(
        format=plan.format,
        file=plan.file,
        group=entry.group,
        origin=entry.origin,
        title=mask_json(entry.task.title),
        body=body_digest(entry.description, entry.task),
        text=text_digest(entry.task),
        needs=tuple(needs),
        digests=digests,
    )


def bases_for(plan: PlanFile, sources: Sequence[Source]) -> list[Source]:
    """What the file may have held when it last agreed with this plan.

    A printed export can have been saved as any file, and a file that was never seen can be a copy of any export.
    """
    ours = [source for source in sources if source.format == plan.format]
    seen = [place for place, source in enumerate(ours) if source.file == plan.file]
    if plan.format == OWN_FORMAT and seen:
        ours = [source for source in ours[seen[0] :] if source.file in (plan.file, "")]
    return ours or [Source()]


def remembering(sources: tuple[Source, ...], new: Source) -> tuple[Source, ...]:
    """Another tool's plan has one place for a slice. Exports have one for each file, and for each printed version."""

    def is_replaced(old: Source) -> bool:
        if old.format != new.format or new.format != OWN_FORMAT:
            return old.format == new.format
        return old.file == new.file if new.file else old == new

    later = sources[sources.index(new) + 1 :] if new in sources else None
    if later is not None and not any(old.format == OWN_FORMAT and not old.file for old in later):
        return sources
    return (*(old for old in sources if not is_replaced(old)), new)


def compare(here: Digests, there: Digests, bases: Sequence[Source]) -> Differences:
    found = Differences([], [], [])
    for name in here | there:
        if here.get(name) == there.get(name):
            continue
        if any(base.digests.get(name) == there.get(name) for base in bases):
            found.here.append(name)
        else:
            is_untouched = all(base.digests.get(name) == here.get(name) for base in bases)
            (found.there if is_untouched else found.both).append(name)
    return found


def next_base(agreed: Mapping[str, str], bases: Sequence[Source], unsettled: Sequence[str]) -> Digests:
    """A field that is still in dispute keeps its old base, so that it comes up again."""
    digests = {name: digest for name, digest in agreed.items() if name not in unsettled}
    for name in unsettled:
        first, *others = {base.digests.get(name) for base in bases}
        if old := "unknown" if others else first:
            digests[name] = old
    return digests


def merged_needs(into: Sequence[str], other: Sequence[str], base: Sequence[str]) -> list[str]:
    """With the edges that the other side added, and without those that it took away. Edges never conflict."""
    before, after = set(base), set(other)
    kept = [need for need in into if need in after or need not in before]
    return list(dict.fromkeys([*kept, *(need for need in other if need not in before)]))


def base_needs(there: Sequence[str], bases: Sequence[Source]) -> tuple[str, ...]:
    """In doubt, only the edges that every base has, so that none made here counts as dropped by the file."""
    common = set.intersection(*(set(base.needs) for base in bases))
    exact = (base.needs for base in bases if set(base.needs) == set(there))
    return next(exact, tuple(need for need in bases[-1].needs if need in common))
