"""Task Master's tasks.json: `{"tasks": [...]}`, or one such object for each tag."""

from typing import Any

from fsm.imports._drafts import Draft, Drafts, Status, one_line
from fsm.imports._records import Record, plain

STATUSES: dict[str, Status] = {
    **dict.fromkeys(("pending", "todo", "inprogress", "review", "deferred", "blocked"), "open"),
    **dict.fromkeys(("done", "completed"), "done"),
    **dict.fromkeys(("cancelled", "canceled"), "cancelled"),
}
PRIORITIES = {"critical": 2, "high": 1, "medium": 0, "low": -1}
DEFAULT_TAG = "master"  # where Task Master moves the tasks of a file from before tags


def recognises(root: Record) -> bool:
    return isinstance(root.peek("tasks"), list) or any(map(_is_tag, root.unread.values()))


def _is_tag(value: Any) -> bool:
    return isinstance(value, dict) and "tasks" in map(plain, value)


def read(root: Record, drafts: Drafts) -> None:
    tags = [tag for tag, value in root.unread.items() if _is_tag(value)]
    for tag in tags:
        if len(tag) > 200:
            raise root.error(tag, "the tag is longer than the limit of 200 characters")
        _read_tag(Record(root.take(tag), one_line(tag), drafts), tag, drafts)
    if not tags and root.peek("tasks") is None:
        raise root.error("tasks", "is missing, at the top and under every tag")
    _read_tag(root, DEFAULT_TAG, drafts)


def _read_tag(holder: Record, tag: str, drafts: Drafts) -> None:
    subtasks = []
    for record in holder.records("tasks"):
        children = list(record.records("subtasks"))
        blockers = record.ids("dependencies")
        task = _add(record, tag, record.id(), None, drafts)
        drafts.state(task, blockers)
        for child in children:
            id, blockers = child.id(), child.ids("dependencies")
            full_id = id if id.startswith(f"{task.key[1]}.") else f"{task.key[1]}.{id}"
            subtasks.append((_add(child, tag, full_id, task, drafts), task, blockers))
    for subtask, task, blockers in subtasks:
        for blocker in blockers:
            _link_subtask(subtask, task, blocker, drafts)
    holder.leave_out(*holder.unread)


def _link_subtask(subtask: Draft, parent: Draft, blocker: str, drafts: Drafts) -> None:
    """To Task Master a bare number means a sibling. Where there is none, its author meant a task."""
    tag, parent_id = parent.key
    sibling = f"{parent_id}.{blocker}"
    if (tag, sibling) in drafts.by_key:
        drafts.state(subtask, [sibling])
    elif blocker == parent_id:
        drafts.note(subtask.name, "left out its dependency on its own parent")
    elif "." not in blocker and (tag, blocker) in drafts.by_key:
        subtask.inferred.append((tag, blocker))
        drafts.note(subtask.name, f"has no sibling {one_line(blocker)}, so that dependency means the task")
    else:
        drafts.state(subtask, [blocker])


def _add(record: Record, tag: str, id: str, parent: Draft | None, drafts: Drafts) -> Draft:
    name = f"{'task' if tag == DEFAULT_TAG else tag} {id}"
    record.leave_out("createdAt", "updatedAt", "parentId", "parentTaskId", "expansionPrompt")
    draft = Draft(
        key=(tag, id),
        name=name,
        where=record.where,
        title=record.text("title"),
        status=record.status(STATUSES, name),
        priority=record.priority(PRIORITIES, name, parent.priority if parent else 0),
        criteria=record.criteria("acceptanceCriteria"),
        parent=parent.key if parent else None,
        spec=[
            record.text("description"),
            f"Part of {parent.name}: {one_line(parent.title[:400], 200)}" if parent else "",
            record.section("testStrategy", "Test strategy"),
            record.section("details", "Details"),
            record.rest(),
        ],
    )
    return drafts.add(draft)
