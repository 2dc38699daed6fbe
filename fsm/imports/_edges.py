"""Settle who waits for whom. Stated edges are kept or refused; inferred ones give way."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from fsm.imports._drafts import Draft, Drafts, one_line

MAX_ANCESTORS = 16
Graph = Mapping[Draft, list[Draft]]


def settle(drafts: Drafts) -> Graph:
    stated = {draft: _stated_blockers(draft, drafts) for draft in drafts.by_key.values()}
    _refuse_cycle(stated, drafts)
    _infer_from_parents(stated, drafts)
    wanted = {draft: list(dict.fromkeys([*stated[draft], *_inferred(draft, drafts)])) for draft in stated}
    # Every stated edge points down this ranking, so a knot keeps just the edges that do the same.
    rank = {draft: place for place, draft in enumerate(_blockers_first(stated, stated, set()))}
    knot = _knots(wanted)
    settled: dict[Draft, list[Draft]] = {draft: [] for draft in wanted}
    for draft, blockers in wanted.items():
        for blocker in blockers:
            if knot[blocker] is not knot[draft] or rank[blocker] < rank[draft]:
                settled[draft].append(blocker)
            else:
                drafts.note(
                    draft.name,
                    f"does not wait for {one_line(blocker.name)}, as its place suggests: that would make a cycle",
                )
    return settled


def _stated_blockers(draft: Draft, drafts: Drafts) -> list[Draft]:
    blockers = []
    for key in dict.fromkeys(draft.stated):
        if key == draft.key:
            drafts.note(draft.name, "left out its dependency on itself")
        elif key in drafts.by_key:
            blockers.append(drafts.by_key[key])
        else:
            drafts.note(draft.name, f"left out its dependency on {one_line(key[1])}, which is no task here")
    return blockers


def _refuse_cycle(stated: Graph, drafts: Drafts) -> None:
    try:
        TopologicalSorter(stated).prepare()
    except CycleError as error:
        names = [one_line(draft.name) for draft in reversed(error.args[1])]
        shown = names if len(names) <= 40 else [*names[:38], "…", names[-1]]
        raise drafts.error(
            f"has a dependency cycle: {' needs '.join(shown)}. Remove one of these dependencies."
        ) from None


def _inferred(draft: Draft, drafts: Drafts) -> Iterator[Draft]:
    for blocker in map(drafts.by_key.__getitem__, draft.inferred):
        finished_without_it = draft.status != "open" and blocker.status == "open"
        if blocker is not draft and blocker.status != "cancelled" and not finished_without_it:
            yield blocker


def _infer_from_parents(stated: Graph, drafts: Drafts) -> None:
    """A parent waits for its parts, and its parts wait for whatever blocks the parent."""
    parents = {draft: drafts.by_key[draft.parent] for draft in stated if draft.parent in drafts.by_key}
    descendants = defaultdict(list)
    for draft, parent in parents.items():
        parent.inferred.append(draft.key)
        if draft.status != "open":
            continue
        if parent.status != "open":
            drafts.note(draft.name, f"stays open, though its parent {one_line(parent.name)} is {parent.status}")
        if any(other.status == "open" and parents.get(other) is parent for other in stated[draft]):
            continue  # it inherits through that sibling
        ancestor = draft
        for _ in range(MAX_ANCESTORS):
            ancestor = parents[ancestor]
            descendants[ancestor].append(draft)
            if ancestor not in parents:
                break
        else:
            drafts.note(draft.name, f"takes on the blockers of its nearest {MAX_ANCESTORS} ancestors only")
    for ancestor, waiting in descendants.items():
        # A parent may name its own parts as blockers; those do not block each other.
        drafts.all_wait(waiting, [other for other in stated[ancestor] if parents.get(other) is not ancestor])


def _blockers_first(graph: Graph, starts: Iterable[Draft], seen: set[Draft]) -> Iterator[Draft]:
    """Depth-first post-order without recursion: a chain may be as long as the plan."""
    stack: list[tuple[Draft | None, Iterator[Draft]]] = [(None, iter(starts))]
    while stack:
        following = next((draft for draft in stack[-1][1] if draft not in seen), None)
        if following is not None:
            seen.add(following)
            stack.append((following, iter(graph[following])))
        elif (finished := stack.pop()[0]) is not None:
            yield finished


def _knots(graph: Graph) -> dict[Draft, Draft]:
    """Map each task to one member of its strongly connected component (Kosaraju)."""
    backwards: dict[Draft, list[Draft]] = {draft: [] for draft in graph}
    for draft, blockers in graph.items():
        for blocker in blockers:
            backwards[blocker].append(draft)
    seen: set[Draft] = set()
    return {
        member: leader
        for leader in reversed(list(_blockers_first(graph, graph, set())))
        for member in _blockers_first(backwards, [leader], seen)
    }
