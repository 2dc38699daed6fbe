"""Beads' issues.jsonl: one issue a line."""

from typing import Any

from fsm.errors import InputError
from fsm.imports._drafts import MAX_TASKS, Draft, Drafts, Status, one_line
from fsm.imports._records import Record, as_text, labelled, plain
from fsm.reading import parse_json

STATUSES: dict[str, Status] = {
    **dict.fromkeys(("open", "inprogress", "blocked", "deferred", "hooked"), "open"),
    **dict.fromkeys(("closed", "done"), "done"),
}
PRIORITIES = {f"{prefix}{level}": 2 - level for level in range(5) for prefix in ("", "p")}
# The blocking links that say more than "after", and what the plan makes of them.
QUALIFIED_BLOCKERS = {
    "conditionalblocks": "was to run only if {} fails; now it simply waits for it",
    "waitsfor": "was to wait for the children of {}; now it waits for that issue itself",
}
BOOKKEEPING = (
    *("created_at", "created_by", "updated_at", "started_at", "closed_at", "closed_by_session"),
    *("content_hash", "source_repo", "source_repo_path", "compaction_level", "original_size"),
    *("compacted_at", "compacted_at_commit", "dependency_count", "dependent_count", "comment_count"),
)
MAX_LINES = 10 * MAX_TASKS


def recognises(first_line: Any) -> bool:
    if not isinstance(first_line, dict):
        return False
    fields = set(map(plain, first_line))
    return "_type" in first_line or (fields >= {"id", "title"} and not fields & {"tasks", "userstories"})


def read(text: str, drafts: Drafts) -> None:
    if text.count("\n") > MAX_LINES:
        raise drafts.error(f"has more than the limit of {MAX_LINES:,} lines")
    # Not splitlines(): a JSON string may hold U+2028 as it is.
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        record = Record(_parse_line(line, number, drafts), f"line {number}", drafts)
        if kind := _not_work(record):
            name = as_text(record.peek("id") or record.peek("key")) or record.where
            drafts.note(name, f"left out, because it is {kind}")
        else:
            _add(record, drafts)


def _parse_line(line: str, number: int, drafts: Drafts) -> Any:
    try:
        return parse_json(line, drafts.source)
    except InputError:
        # Again in its place, so that the message counts lines as the file does.
        return parse_json("\n" * (number - 1) + line, f"{drafts.source}: line {number}")


def _not_work(record: Record) -> str:
    kind = as_text(record.unread.pop("_type", "issue"))
    status = plain(as_text(record.peek("status")))
    if kind != "issue":
        return f"a record of the type {one_line(kind)!r}"
    if status == "tombstone":
        return "deleted (a tombstone)"
    if status == "pinned" or record.peek("pinned") is True:
        return "pinned context, not work"
    if record.peek("is_template") is True:
        return "a template"
    return "a message" if record.peek("issue_type") == "message" else ""


def _add(record: Record, drafts: Drafts) -> None:
    id = record.id()
    record.leave_out(*BOOKKEEPING)
    draft = Draft(
        key=("", id),
        name=id,
        where=record.where,
        title=record.text("title"),
        status=record.status(STATUSES, id),
        priority=record.priority(PRIORITIES, id),
        criteria=record.criteria("acceptance_criteria"),
    )
    links = [_link(link, draft, drafts) for link in record.records("dependencies")]
    comments = [
        f"- {labelled(comment.text('author') or 'Comment', comment.text('text') or comment.rest())}"
        for comment in record.records("comments")
    ]
    draft.spec = [
        record.text("description"),
        record.section("design", "Design"),
        record.section("notes", "Notes"),
        labelled("Links", "\n".join(filter(None, links))),
        record.rest(),
        labelled("Comments", "\n".join(comments)),
    ]
    drafts.add(draft)


def _link(link: Record, draft: Draft, drafts: Drafts) -> str:
    """Make an edge of a blocking link. Return what the spec should say of the link."""
    target, kind = link.id("depends_on_id"), link.text("type") or "blocks"
    if plain(kind) == "blocks":
        drafts.state(draft, [target])
        return ""
    if plain(kind) in QUALIFIED_BLOCKERS:
        drafts.state(draft, [target])
        drafts.note(draft.name, QUALIFIED_BLOCKERS[plain(kind)].format(one_line(target)))
    elif plain(kind) == "parentchild" and draft.parent is None and target != draft.key[1]:
        draft.parent = ("", target)
        return f"- parent: {target}"
    return f"- {kind}: {target}"
