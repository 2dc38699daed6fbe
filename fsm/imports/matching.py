"""Which slice each entry of a plan file is. Tools renumber their tasks, so words count for more than ids."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Mapping
from difflib import SequenceMatcher
from pathlib import Path

from attrs import define, evolve

from fsm.imports._drafts import one_line
from fsm.imports.entries import OWN_FORMAT, Entry, PlanFile, Progress, short_digest, text_digest, title_words
from fsm.imports.merging import digests_of, progress_of, source_of
from fsm.protocol.records import Slice, Source
from fsm.protocol.states import UNRELEASED, SliceState
from fsm.protocol.tasks import Task

MAX_COMPARISONS = 40_000  # of titles that have nothing else in common; past it, they count as different tasks
_FILLERS = frozenset({"a", "an", "the", "add", "build", "create", "implement", "make", "write"})

Key = Callable[[Source], Hashable]


def has_started(item: Slice) -> bool:
    return item.state not in (*UNRELEASED, SliceState.TODO) or bool(item.unaccepted_on_branch)


def reads_alike(one: str, other: str) -> bool:
    """Words were only added or only taken away, or a typo was fixed. Another word in one's place is other work."""
    left, right = (set(title_words(title).split()) - _FILLERS for title in (one, other))
    if left <= right or right <= left:
        return 3 * min(len(left), len(right)) >= max(len(left), len(right), 1)
    old, new = left - right, right - left
    if len(old) != 1 or len(new) != 1 or not "".join(old | new).isalpha():
        return False
    return SequenceMatcher(None, old.pop(), new.pop()).ratio() >= 0.8


@define
class _Matcher:
    slices: Mapping[str, Slice]
    left: dict[str, Source]  # entries by name, in the terms in which slices remember them
    found: dict[str, str]  # name -> slice
    taken: set[str]

    def free(self, known: Mapping[str, Source]) -> dict[str, Source]:
        return {id: source for id, source in known.items() if id not in self.taken}

    def join(self, name: str, id: str) -> None:
        del self.left[name]
        self.found[name] = id
        self.taken.add(id)

    def by(self, known: Mapping[str, Source], key: Key, allowed: Callable[[str, str], bool] | None = None) -> None:
        """Pair those with the same key, in their order. None is no key."""
        waiting: dict[Hashable, deque[str]] = defaultdict(deque)
        for id, source in self.free(known).items():
            waiting[key(source)].append(id)
        waiting.pop(None, None)
        for name, source in list(self.left.items()):
            if (ids := waiting.get(key(source))) and (allowed is None or allowed(name, ids[0])):
                self.join(name, ids.popleft())


def match(plan: PlanFile, slices: Mapping[str, Slice], root: Path) -> dict[str, str]:
    """From an entry's name to its slice's id, for the entries that the plan has."""
    matcher = _Matcher(slices, {entry.name: source_of(plan, entry, {}, ()) for entry in plan.entries}, {}, set())
    entries = {entry.name: entry for entry in plan.entries}
    known = known_sources(plan, slices, root)
    if plan.format == OWN_FORMAT:
        _match_export(matcher, known, entries)
        strangers = [item for id, item in slices.items() if id not in known]
    else:
        _match_tasks(matcher, known, entries, plan.file)
        strangers = [item for item in slices.values() if _source_in(plan.format, item) is None]
    _match_strangers(matcher, strangers, entries)
    return {name: matcher.found[name] for name in entries if name in matcher.found}


def known_sources(plan: PlanFile, slices: Mapping[str, Slice], root: Path) -> dict[str, Source]:
    """The slices that this export, or this file's features and tags, held before."""
    if plan.format == OWN_FORMAT:
        place = (OWN_FORMAT, plan.file)
        return {id: it for id, item in slices.items() for it in item.sources if (it.format, it.file) == place}
    sources = {id: source for id, item in slices.items() if (source := _source_in(plan.format, item))}
    gone = {file for file in {source.file for source in sources.values()} if not (file and (root / file).exists())}
    groups = {entry.group for entry in plan.entries}
    starts = {f"{plan.format}:{one_line(group, 60)}:": group for group in groups}
    by_origin = {entry.origin: entry.group for entry in plan.entries}
    for id, source in sources.items():
        if not source.file:  # only its origin says where it is from
            cuts = (source.origin[: at + 1] for at, char in enumerate(source.origin) if char == ":")
            group = by_origin.get(source.origin, next((starts[cut] for cut in cuts if cut in starts), source.origin))
            source = evolve(source, group=group)
        sources[id] = evolve(source, file=plan.file) if source.file in gone else source
    renamed = _renamed_groups(plan, sources)
    moved = {id: evolve(source, group=renamed.get(source.group, source.group)) for id, source in sources.items()}
    return {id: source for id, source in moved.items() if source.group in groups}


def _source_in(format: str, item: Slice) -> Source | None:
    if source := next((source for source in item.sources if source.format == format), None):
        return source
    if item.origin.startswith(f"{format}:"):  # from a store that kept no sources
        return Source(format=format, origin=item.origin, title=item.task.title, text=text_digest(item.task))
    return None


def _renamed_groups(plan: PlanFile, sources: Mapping[str, Source]) -> dict[str, str]:
    """A group that has left this file, or whose file is gone, lives on in a new one that has most of its titles."""
    old: dict[str, set[str]] = defaultdict(set)
    new: dict[str, set[str]] = defaultdict(set)
    for source in sources.values():
        if source.file == plan.file:
            old[source.group].add(title_words(source.title))
    seen, present = {source.group for source in sources.values()}, {entry.group for entry in plan.entries}
    for entry in plan.entries:
        if entry.group not in seen:
            new[title_words(entry.task.title)].add(entry.group)
    renamed = {}
    for group in old.keys() - present:
        votes = Counter(other for title in sorted(old[group]) for other in sorted(new.get(title, ())))
        for other, count in votes.most_common(1):
            if 2 * count > len(old[group]):
                renamed[group] = other
    return renamed


def _match_tasks(matcher: _Matcher, known: Mapping[str, Source], entries: Mapping[str, Entry], file: str) -> None:
    """From the surest sign to the weakest. A task that another file still holds needs the same id and words."""
    here = {id: source for id, source in known.items() if source.file == file}

    def same_id(source: Source) -> Hashable:
        return (source.group, source.origin) if source.origin else None

    def alike(name: str, id: str) -> bool:
        new, old = matcher.left[name], here[id]
        return reads_alike(new.title, old.title) or bool(new.body and new.body == old.body)

    def holds_nothing_of_ours(name: str, id: str) -> bool:
        item = matcher.slices[id]
        as_imported = digests_of(item.task, progress_of(item)) == here[id].digests and item.task.needs == here[id].needs
        return as_imported and not (has_started(item) or item.comments or item.attempts or id in awaited)

    awaited = {need for id, item in matcher.slices.items() if id not in here for need in item.task.needs}
    matcher.by(known, lambda it: (it.group, it.origin, it.text))
    matcher.by(here, lambda it: (it.group, it.text))
    matcher.by(known, lambda it: (it.group, it.origin, title_words(it.title)))
    matcher.by(here, lambda it: (it.group, title_words(it.title)))
    matcher.by(here, same_id, alike)
    _match_reworded(matcher, here, entries, alike)
    matcher.by(here, same_id, holds_nothing_of_ours)


def _match_reworded(
    matcher: _Matcher, known: Mapping[str, Source], entries: Mapping[str, Entry], alike: Callable[[str, str], bool]
) -> None:
    """Both the id and the words changed, so each must be the other's only candidate."""
    free = matcher.free(known)
    if len(free) * len(matcher.left) > MAX_COMPARISONS:
        return
    pairs = [(name, id) for name, new in matcher.left.items() for id in free if new.group == free[id].group]
    pairs = [(name, id) for name, id in pairs if alike(name, id)]
    names, ids = Counter(name for name, _ in pairs), Counter(id for _, id in pairs)
    for name, id in pairs:
        if names[name] == ids[id] == 1 and not _would_hide(entries[name], matcher.slices[id]):
            matcher.join(name, id)


def _would_hide(entry: Entry, item: Slice) -> bool:
    """On a weak sign, open work is never taken for work that is over."""
    over = (Progress.DONE, Progress.CANCELLED)
    return entry.progress not in over and progress_of(item) in over


def _match_export(matcher: _Matcher, known: Mapping[str, Source], entries: Mapping[str, Entry]) -> None:
    """By name. In another file a name may mean other work, unless it or most of that file reads the same."""
    matcher.by(known, lambda it: it.origin)
    matcher.by(known, lambda it: title_words(it.title))  # its file was renamed
    pairs = [
        (source.origin, id, not source.file or reads_alike(source.title, entries[source.origin].task.title))
        for id, item in matcher.slices.items()
        for source in item.sources
        if source.format == OWN_FORMAT and source.origin in matcher.left and id not in known
    ]
    is_copy = 2 * len({name for name, _, alike in pairs if alike}) > len(entries)
    for name, id, alike in sorted(pairs, key=lambda pair: not pair[2]):
        if (alike or is_copy) and name in matcher.left and id not in matcher.taken:
            matcher.join(name, id)


def _match_strangers(matcher: _Matcher, strangers: list[Slice], entries: Mapping[str, Entry]) -> None:
    """The same work may have come here by another way: by hand, or from the plan that an export was made of."""

    def described(task: Task) -> Source:
        return Source(origin=task.id, title=title_words(task.title), body=short_digest(task.spec))

    if not matcher.left:
        return
    matcher.left = {name: described(entries[name].task) for name in matcher.left}
    known = {item.id: described(item.task) for item in strangers}
    matcher.by(known, lambda it: (it.origin, it.title, it.body))
    matcher.by(known, lambda it: (it.origin, it.title), lambda _, id: not matcher.slices[id].origin)
    matcher.by(
        known, lambda it: (it.title, it.body), lambda name, id: not _would_hide(entries[name], matcher.slices[id])
    )
