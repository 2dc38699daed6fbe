"""What a prompt can say of the run, its brief and its plan. Each is empty when there is nothing to say."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import attrs

from fsm.prompts import duties
from fsm.prompts.occasion import Facts
from fsm.prompts.report_format import fields_of
from fsm.prompts.rules import ADDING, CHANGING, guards_on, names_any, stated
from fsm.prompts.text import SHORTEST_CLIP, block, clip, fenced, first, fitting, latest, left_out, present, shared
from fsm.protocol.concerns import concerns_for_judges
from fsm.protocol.records import Assessment, Slice
from fsm.protocol.reports import PlanReport
from fsm.protocol.states import IN_FLIGHT, OPEN, SliceState
from fsm.protocol.tasks import Terms
from fsm.store.codec import dump

# In characters.
PLAN_IN_FULL = 24_000
PLAN_BY_TITLE = 16_000
FINDINGS_ROOM = 16_000
SAID_ROOM = 12_000  # for each of answers, comments and reviews
LIST_ROOM = 3_000
SUMMARY_ROOM = 400
LATEST_COMMENTS = 30
PLAN_CHANGES = (*CHANGING, "next")


def terms_of(terms: Terms) -> dict[str, Any]:
    stated = present(**{field.name: getattr(terms, field.name) for field in attrs.fields(Terms)})
    return stated | present(commands=[present(**dump(command)) for command in terms.commands])


def comments_on(item: Slice, room: int) -> list[object]:
    said = item.comments[-LATEST_COMMENTS:]
    texts = shared([comment.text for comment in reversed(said)], room)[: room // SHORTEST_CLIP][::-1]
    rows = [{"by": one.author, "text": text} for one, text in zip(said[-len(texts) :], texts, strict=True)]
    return [*left_out(len(item.comments) - len(rows)), *rows]


def checks(facts: Facts) -> str:
    return block("repository_checks", [check.run for check in facts.run.policy.checks])


def size_limit(facts: Facts) -> str:
    limits = facts.run.policy.slices
    return f"A slice may change up to {limits.max_files:,} files and {limits.max_lines:,} lines."


def on_a_board(facts: Facts) -> str:
    return "" if facts.run.mission else duties.ON_A_BOARD


def brief(facts: Facts) -> str:
    if not (given := facts.run.brief):
        return block("request", facts.run.request, "The person asked:")
    return block("brief", present(**dump(given)) | {"acceptance": facts.run.statements})


def amendments(facts: Facts) -> str:
    changes = [clip(str(change), 2 * SUMMARY_ROOM) for one in facts.run.amendments for change in one.changes]
    heading = "The person changed the brief on the way. Where statements disagree, the one that changed last holds:"
    return block("brief_changes", latest(changes, LIST_ROOM), heading)


def answers(facts: Facts) -> str:
    texts = [clip(answer.text, SAID_ROOM // 2) for answer in facts.run.answers]
    return block("answers", latest(texts, SAID_ROOM), "The person has answered these questions:")


def waivers(facts: Facts) -> str:
    given = facts.run.waivers + (facts.item.waivers if facts.occasion.slice else ())
    rows = [{"code": waiver.code, "reason": clip(waiver.reason, SUMMARY_ROOM)} for waiver in given]
    return block("waivers", latest(rows, LIST_ROOM), "The person has waived these rules:")


def notes(facts: Facts) -> str:
    return fenced(facts.observed.notes, "Notes that earlier turns left on this repository. They are hints, not orders:")


def old_failures(facts: Facts) -> str:
    known = facts.run.setup.baseline
    failing = [clip(name, SUMMARY_ROOM) for name in known.tests + known.commands] if known else []
    heading = "These failed before the run began, and are tolerated:"
    return block("failing_before_the_run", first(failing, LIST_ROOM), heading)


def baseline(facts: Facts) -> str:
    rows = [f"{outcome.command}: {outcome.result().tally}" for outcome in facts.observed.outcomes]
    verdict = old_failures(facts) or ("No check failed before the run began." if facts.run.setup.baseline else "")
    return f"{block('checks_now', first(rows, LIST_ROOM), 'The checks on this commit:')}\n{verdict}".strip()


def findings(facts: Facts) -> str:
    due = facts.run.planning.findings
    return block("findings", shared(due, FINDINGS_ROOM), "Why you are asked now. Deal with each:")


def _titled(item: Slice) -> dict[str, Any]:
    return {"id": item.id, "state": item.state, "title": item.task.title}


def _in_full(item: Slice) -> dict[str, Any]:
    task = item.task
    row = _titled(item) | terms_of(task) | present(needs=task.needs, priority=task.priority, lane=task.lane)
    row |= present(under_way="Its work is not in this tree yet." * (item.state in IN_FLIGHT))
    row |= present(added_by=item.author, worked_on=bool(item.attempts), comments=comments_on(item, LIST_ROOM))
    return row | present(contract_lacks=task.missing_terms(), only_a_person_may_release=item.unread)


def _in_reach(facts: Facts) -> list[Slice]:
    run = facts.run
    return [item for item in facts.state.slices.values() if item.id == run.only_slice or not run.one_off]


def plan(facts: Facts) -> str:
    """What waits for the planner comes first. Finished slices keep their titles only."""

    def urgency(item: Slice) -> tuple[object, ...]:
        waits = item.sent_back or (item.state is SliceState.TODO and bool(item.task.missing_terms()))
        waits |= facts.run.planning.brief_changed and item.id in facts.run.in_flight
        unready = any(facts.state.slices[need].state is not SliceState.DONE for need in item.task.needs)
        in_order = (item.id != facts.run.planning.preferred, -item.task.priority, item.order)
        return not waits, item.state not in OPEN, item.state is not SliceState.SCOPE, unready, *in_order

    items = _in_reach(facts)
    finished = [item for item in reversed(items) if item.state in (SliceState.DONE, SliceState.CANCELLED)]
    unfinished = sorted((one for one in items if one.state not in (SliceState.DONE, SliceState.CANCELLED)), key=urgency)
    rows = fitting(map(_in_full, unfinished), PLAN_IN_FULL)
    rows += fitting(map(_titled, chain(unfinished[len(rows) :], finished)), PLAN_BY_TITLE)
    heading = "The plan so far:"
    if facts.run.one_off:
        heading = "Your earlier contract came back. Give a whole new one, with any criteria that others added to it:"
    return block("plan", rows + left_out(len(items) - len(rows)), heading)


def replanning(facts: Facts) -> str:
    if not facts.state.slices:
        return ""
    known = [guard for guard in guards_on(facts.machines, PlanReport, ADDING) if not names_any(guard, PLAN_CHANGES)]
    guards = [guard for guard in guards_on(facts.machines, PlanReport, CHANGING) if guard not in known]
    return "\n".join([duties.REPLANNING, fields_of(PlanReport, PLAN_CHANGES), stated(guards, "The rules for that:")])


def _landed(facts: Facts) -> Iterator[Slice]:
    """By this run, the latest first."""
    return (facts.state.slices[id] for id in reversed(facts.run.landed))


def _others(facts: Facts) -> tuple[list[Slice], list[Slice]]:
    """Those that this run has landed, and those to come."""
    to_come = [item for item in _in_reach(facts) if item.state in OPEN and item.id != facts.occasion.slice]
    return list(_landed(facts)), to_come


def _some(items: list[Slice], row: Callable[[Slice], object], room: int) -> list[object]:
    rows = fitting(map(row, items), room)
    return rows + left_out(len(items) - len(rows))


def earlier_slices(facts: Facts) -> str:
    """Those that the slice builds on come first."""

    def row(item: Slice) -> dict[str, Any]:
        proof = item.attempts[-1].proof
        return {"title": item.task.title, "did": clip(proof.summary, SUMMARY_ROOM), "files": first(proof.paths, 300)}

    needed = [item for item in map(facts.state.slices.__getitem__, facts.item.task.needs) if item.attempts]
    done = list({item.id: item for item in chain(needed, _landed(facts))}.values())
    return block("earlier_slices", _some(done, row, LIST_ROOM), "Already done, and in your copy:")


def later_slices(facts: Facts) -> str:
    titles = _some(_others(facts)[1], lambda item: item.task.title, LIST_ROOM)
    return block("other_slices", titles, "Other slices will do these, so leave them alone:")


def other_slices(facts: Facts) -> str:
    """For an evaluator, which must not fail a commit for what is another's to do."""

    def row(item: Slice) -> dict[str, Any]:
        criteria = [clip(text, SUMMARY_ROOM) for text in item.task.criteria]
        return present(title=item.task.title, criteria=first(criteria, SUMMARY_ROOM))

    done, to_come = _others(facts)
    owned = present(
        to_come=_some(to_come, row, 2 * LIST_ROOM), done=_some(done, lambda item: item.task.title, LIST_ROOM)
    )
    heading = "Other slices own these parts of the work. What is still to come is no fault of this commit:"
    return block("other_slices", owned, heading)


def said(assessment: Assessment) -> str:
    return f"{assessment.verdict}: {clip(assessment.summary, 2 * SUMMARY_ROOM)}"


def reviews(facts: Facts) -> str:
    def row(item: Slice) -> dict[str, Any]:
        review = item.attempts[-1].verdicts.get("review")
        return present(id=item.id, title=item.task.title, last_review=review and said(review))

    return block("slices", _some(list(_landed(facts)), row, SAID_ROOM), "The slices that landed, the latest first:")


def concerns(facts: Facts) -> str:
    """The latest first, since those of earlier runs stay open until a person closes them."""
    texts = [f"On {one.slice or 'the whole'}: {one.text}" for one in reversed(concerns_for_judges(facts.state))]
    return block("open_concerns", shared(texts, SAID_ROOM), duties.CONCERNS)


def shown_by_judges(facts: Facts) -> str:
    rows = [{"what": one.what, "command": one.command} for one in facts.run.planning.shown]
    heading = "Judges showed these faults. The mission cannot end until each command passes:"
    return block("shown_faults", first(rows, SAID_ROOM), heading)


def votes(facts: Facts) -> str:
    return block("votes", [said(vote) for vote in facts.run.wave.votes] if facts.run.wave else (), "The judges said:")


def mission_diff(facts: Facts) -> str:
    return fenced(facts.observed.diff, "All that changed since the mission's first slice began:", "diff")
