"""Ralph's prd.json: user stories that the loop takes in priority order until each one passes."""

import math
from collections import defaultdict

from fsm.imports._drafts import Draft, Drafts, Status, one_line
from fsm.imports._records import Record, labelled, plain

# The first of each is Ralph's own; loops derived from it use the others.
STORY_FIELDS = ("userStories", "stories", "tasks", "features")
BLOCKER_FIELDS = ("dependsOn", "dependencies", "blockedBy")
STATUSES: dict[str, Status] = {
    **dict.fromkeys(("open", "pending", "todo", "inprogress", "blocked"), "open"),
    **dict.fromkeys(("done", "complete", "completed", "passed"), "done"),
    **dict.fromkeys(("cancelled", "canceled"), "cancelled"),
}
PASSES: dict[str, Status] = {"true": "done", "false": "open", **STATUSES}
PRIORITY_WORDS = {"critical": 0, "high": 1, "medium": 2, "low": 3}


def recognises(root: Record) -> bool:
    return any(
        isinstance(story, dict) and ("passes" in map(plain, story) or field in STORY_FIELDS[:2])
        for field in STORY_FIELDS
        if isinstance(stories := root.peek(field), list)
        for story in stories
    )


def read(root: Record, drafts: Drafts) -> None:
    field = next((field for field in STORY_FIELDS if root.peek(field) is not None), None)
    if field is None:
        raise root.error("userStories", "is missing")
    # Ralph starts each feature on a new branch, and again at US-001.
    feature = root.text("branchName") or root.text("project") or root.text("name") or root.text("title")
    if len(feature) > 200:
        raise root.error("branchName", "the feature's name is longer than the limit of 200 characters")
    about = root.text("description")
    if len(about) > 2_000:
        drafts.note("description", "cut to 2,000 characters in each spec")
    turns = defaultdict(list)
    for record in root.records(field):
        turn = _turn(record, drafts)
        draft = drafts.add(_story(record, feature, drafts))
        draft.spec.append(labelled("Feature", about[:2_000]))
        turns[turn].append(draft)
    groups = [turns[turn] for turn in sorted(turns)]
    for rank, group in enumerate(groups):
        for draft in group:
            draft.priority = -rank
    # Ralph's priority is its dependency order, unless the file spells dependencies out.
    if not any(draft.stated for draft in drafts.by_key.values()):
        drafts.in_order(groups)
    root.leave_out(*root.unread)


def _turn(record: Record, drafts: Drafts) -> float:
    word = record.text("priority").lower()
    try:
        turn = float(PRIORITY_WORDS.get(word, word.removeprefix("p")))
    except ValueError:
        turn = math.nan
    if word and math.isnan(turn):
        drafts.note(record.where, f"the priority {one_line(word)!r} is unknown, so it comes last")
    return math.inf if math.isnan(turn) else turn


def _story(record: Record, feature: str, drafts: Drafts) -> Draft:
    title = record.text("title") or record.text("name") or record.text("description")
    has_id = record.peek("id") is not None or not title
    id = record.id() if has_id else title
    name = f"story {id}" if id.isdigit() else id if has_id else one_line(title, 40)
    passes = plain(record.text("passes"))
    if passes and passes not in PASSES:
        raise record.error("passes", f"must be true or false, not {one_line(passes)!r}")
    draft = Draft(
        key=(feature, id),
        name=name,
        where=record.where,
        title=title,
        # Without a feature, only the title tells this US-001 from that of another file.
        distinction="" if feature else title,
        status=PASSES[passes] if passes else record.status(STATUSES, name),
        criteria=record.criteria("acceptanceCriteria"),
    )
    drafts.state(draft, [blocker for field in BLOCKER_FIELDS for blocker in record.ids(field)])
    draft.spec = [record.text("description"), record.section("notes", "Notes"), record.rest()]
    return draft
