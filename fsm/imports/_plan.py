"""The result of an import, and the bounds that it keeps whatever the source held."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from hashlib import sha256

from attrs import frozen

from fsm.imports._drafts import Draft, Drafts, Status, one_line, printable
from fsm.imports._edges import settle

MAX_ID = 64
MAX_TITLE = 200
MAX_SPEC = 20_000
MAX_CRITERIA = 50
MAX_CRITERION = 2_000


@frozen(kw_only=True)
class ImportedTask:
    id: str
    origin: str  # its group and id in the source
    group: str  # the feature, tag or file within which its id means something
    title: str
    spec: str
    description: str  # the part of the spec that is its own
    criteria: tuple[str, ...]
    needs: tuple[str, ...]
    priority: int  # higher runs first; 0 is normal
    status: Status


@frozen
class ImportedPlan:
    format: str
    tasks: tuple[ImportedTask, ...]
    notes: tuple[str, ...]  # everything that was left out or changed


def finish(format: str, drafts: Drafts) -> ImportedPlan:
    if not drafts.by_key:
        first_notes = [one_line(note, 200) for note in drafts.notes()[:3]]
        raise drafts.error("\n  ".join([f"holds no tasks in the {format} format", *first_notes]))
    needs = settle(drafts)
    ids = _unique_ids(needs, drafts)
    tasks = []
    for draft, blockers in needs.items():
        title, spec, criteria = _fit_text(draft, drafts)
        tasks.append(
            ImportedTask(
                id=ids[draft],
                origin=_origin(format, draft),
                group=printable(draft.key[0]),
                title=title,
                spec=spec,
                description=printable(draft.spec[0][:MAX_SPEC]),
                criteria=criteria,
                needs=tuple(ids[blocker] for blocker in blockers),
                priority=draft.priority,
                status=draft.status,
            )
        )
    if drafts.unused_fields:
        drafts.note("Fields left out", ", ".join(sorted(map(one_line, drafts.unused_fields))))
    return ImportedPlan(format, tuple(tasks), drafts.notes())


def _origin(format: str, draft: Draft) -> str:
    digest = sha256(json.dumps([*draft.key, draft.distinction]).encode()).hexdigest()[:16]
    return f"{format}:{one_line(draft.key[0], 60)}:{one_line(draft.key[1], 60)}:{digest}"


def _slug(name: str) -> str:
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name[:400])).lower()
    slug = "-".join(re.findall(r"[a-z0-9]+(?:[._][a-z0-9]+)*", letters))
    if len(slug) > MAX_ID:  # the end holds the number that tells it from its neighbours
        slug = f"{slug[:40].rstrip('._-')}-{slug[-16:].lstrip('._-')}"
    return slug or "task"


def _unique_ids(tasks: Iterable[Draft], drafts: Drafts) -> dict[Draft, str]:
    ids = {draft: _slug(draft.name) for draft in tasks}
    taken = set(ids.values())
    uses: Counter[str] = Counter()
    for draft, slug in ids.items():
        uses[slug] += 1
        if uses[slug] == 1:
            continue
        while (numbered := f"{slug[: MAX_ID - 7]}-{uses[slug]}") in taken:
            uses[slug] += 1
        taken.add(numbered)
        ids[draft] = numbered
        drafts.note(draft.name, f"has the id {numbered}, because {slug} is taken")
    return ids


def _fit_text(draft: Draft, drafts: Drafts) -> tuple[str, str, tuple[str, ...]]:
    if any(printable(text) != text for text in (draft.title, *draft.spec, *draft.criteria)):
        drafts.note(draft.name, "replaced control characters in its text")
    first = []
    title = one_line(draft.title, MAX_TITLE)
    if not title:
        title = one_line(draft.spec[0], MAX_TITLE) or one_line(draft.name, MAX_TITLE)
        drafts.note(draft.name, "has no title, so its description or id stands in")
    elif len(" ".join(draft.title.split())) > MAX_TITLE:
        first.append(draft.title)
        drafts.note(draft.name, f"title cut to {MAX_TITLE} characters; the whole of it opens the spec")
    criteria: list[str] = []
    overflow = []
    for criterion in filter(None, map(str.strip, draft.criteria)):
        if len(criteria) < MAX_CRITERIA and len(criterion) <= MAX_CRITERION:
            criteria.append(printable(criterion))
        else:
            overflow.append(f"- {criterion}")
    if overflow:
        first.append("\n".join(["More criteria:", *overflow]))
        drafts.note(draft.name, f"{len(overflow)} of its criteria moved to the spec: too long or too many")
    spec = printable("\n\n".join(filter(None, map(str.strip, [*first, *draft.spec]))))
    if len(spec) > MAX_SPEC:
        drafts.note(draft.name, f"spec cut from {len(spec):,} to {MAX_SPEC:,} characters; see {draft.where}")
        spec = spec[: MAX_SPEC - 1] + "…"
    return title, spec, tuple(criteria)
