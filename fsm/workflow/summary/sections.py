"""The lines of each section. All that a person or an agent wrote goes through `prose` or `code`."""

from collections.abc import Iterable, Iterator, Sequence

from fsm.markdown import code, prose
from fsm.masking import mask
from fsm.protocol.concerns import open_concerns
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.records import Attempt, AttemptOutcome, Slice
from fsm.protocol.states import AT_REST, OPEN, Kind, Role, RunState, SliceState
from fsm.workflow.receipts.record import CONCERN, Note, Ran, Receipt
from fsm.workflow.summary.gathering import Branch, Entry

NAMES_SHOWN = 8
CRITERIA_SHOWN = 30
DETAILS_SHOWN = 3
OUTCOME_OF_MISSION = {
    RunState.DONE: "The mission ended: its judges agreed that this holds.",
    RunState.CANCELLED: "The mission was cancelled, so no judge has agreed that this holds.",
}
FATES = {SliceState.CANCELLED: "cancelled", SliceState.DONE: "done, but not in these commits"}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _names(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - NAMES_SHOWN:,} more" if len(unique) > NAMES_SHOWN else ""
    return ", ".join(code(name, 120) for name in unique[:NAMES_SHOWN]) + more


def _id(entry: Entry) -> str:
    return entry.checked.commit[:10]


def heading(entry: Entry) -> str:
    return f"{_id(entry)} {prose(entry.checked.subject, 120)}"


def brief(branch: Branch) -> Iterator[str]:
    for run in branch.runs:
        if run.brief:
            for text in filter(str.strip, run.brief.mission.partition("\n\n")[::2]):  # a heading stands alone
                yield from (prose(text, 3_000), "")
            yield from (f"- Acceptance: {prose(text)} ({id})" for id, text in run.statements.items())
            for name in ("scope", "constraints", "risks"):
                yield from (f"- {name.capitalize()}: {prose(text)}" for text in getattr(run.brief, name))
            yield from ("", OUTCOME_OF_MISSION.get(RunState(run.state), "The mission has not ended yet."), "")
        elif run.request:
            yield from (f"Asked for: {prose(run.request, 3_000)}", "")


def _findings_of(entry: Entry) -> list[Note]:
    return [note for note in entry.receipt.findings if note.name != CONCERN] if entry.receipt else []


def _doubts(entry: Entry) -> Iterator[tuple[int, str]]:
    """Each with its rank."""
    yield from ((0, prose(reason.cause, 300).rstrip(".")) for reason in entry.checked.reasons[:3])
    if not (receipt := entry.receipt):
        return
    if receipt.outcome is not AttemptOutcome.ACCEPTED:
        yield 0, f"Its review is {receipt.outcome}"
    if receipt.waivers or "waivers" in receipt.omitted:
        yield 1, f"It has waivers: {_names(note.name for note in receipt.waivers) or 'its message names none'}"
    if entry.attempt:
        found = [one.place or one.code for one in entry.attempt.proof.findings if one.weight is Weight.REVIEW]
        yield from [(2, f"A reviewer had to rule on {_names(found)}")] if found else ()
        if entry.attempt.approval and entry.attempt.approval.unattended:
            yield 3, "An agent cleared its gate, in a person's absence"
    elif found := [note.name for note in _findings_of(entry)]:
        yield 2, f"It has findings: {_names(found)}"
    if receipt.kind in (Kind.PRESERVE, Kind.SETUP):
        yield 4, f"It is of the kind {receipt.kind}, so no test had to fail without it"
    if "stages" not in receipt.omitted and not any(note.name == "review" for note in receipt.stages):
        yield 5, "No reviewing agent has read it"


def look_first(branch: Branch) -> Iterator[str]:
    doubted = [(list(_doubts(entry)), entry) for entry in branch.entries]
    for doubts, entry in sorted((pair for pair in doubted if pair[0]), key=lambda pair: min(pair[0])[0]):
        yield f"- {heading(entry)}"
        yield from (f"  - {text}." for _, text in doubts)
    if moved := sum(entry.checked.new_parent for entry in branch.entries):
        rerun = "`fsm verify --range A..B --rerun` proves them where they are now"
        yield f"- Rebased or cherry-picked since the proof: {count(moved, 'commit')}. {rerun}."


def _ran(ran: Ran) -> str:
    return f"{code(ran.command)}: {prose(ran.result, 80)}"


def _shown_by(attempt: Attempt, command: str) -> str:
    """The tests that failed before are known for each command. Which of them is about which criterion is not."""
    proof = attempt.proof
    now = next((result for result in proof.commands if result.command == command), None)
    text = f"{code(command)}: {now.tally}" if now else code(command)
    before = next((result for result in proof.before if result.command == command), None)
    if attempt.contract.kind not in (Kind.CHANGE, Kind.FIX) or not before:
        return text
    if turned := [test for test in before.failed if not (now and test in now.failed)]:
        return f"{text}. Without the change, these fail: {_names(turned)}"
    return f"{text}. Without the change, it {'fails' if before.exit_code and not before.failed else 'ends the same'}"


def _criteria_from_journal(attempt: Attempt) -> Iterator[str]:
    contract, groups = attempt.contract, dict[tuple[str, ...], list[str]]()
    for number, text in enumerate(contract.criteria[:CRITERIA_SHOWN], 1):
        commands = tuple(one.run for one in contract.commands if not one.covers or number in one.covers)
        groups.setdefault(commands, []).append(text)
    for commands, criteria in groups.items():
        yield from (f"- {prose(text)}" for text in criteria)
        covers = "Shown by" if len(criteria) == 1 else f"These {len(criteria)} are shown by"
        yield from (f"  - {covers} {_shown_by(attempt, command)}." for command in commands[:NAMES_SHOWN])
    if (more := len(contract.criteria) - CRITERIA_SHOWN) > 0:
        yield f"- And {more} more."
    if new := [name for name in attempt.proof.added if name not in attempt.proof.paths]:
        yield from ("", f"New tests: {_names(new)}.")


def _criteria_from_receipt(receipt: Receipt) -> Iterator[str]:
    yield from (f"- {prose(text)}" for text in receipt.criteria[:CRITERIA_SHOWN])
    if (more := len(receipt.criteria) - CRITERIA_SHOWN) > 0:
        yield f"- And {more} more."
    if receipt.commands:
        yield from ("", f"Shown by {', and '.join(map(_ran, receipt.commands[:NAMES_SHOWN]))}.")
    if receipt.omitted:
        left_out = ", ".join(f"{prose(name, 20)} ({number})" for name, number in receipt.omitted.items())
        yield from ("", f"Its message had no room for: {left_out}.")


def commit(entry: Entry, receipt: Receipt) -> Iterator[str]:
    yield from (f"### {heading(entry)}", "")
    if entry.checked.reasons:
        yield from ("**What follows was proved of another change than this commit holds.**", "")
    if receipt.summary:
        yield from (f"> {prose(receipt.summary)}", "")
    yield from _criteria_from_journal(entry.attempt) if entry.attempt else _criteria_from_receipt(receipt)
    facts = [f"Check {_ran(ran)}." for ran in receipt.checks[:NAMES_SHOWN]]
    facts += [f"{_note(note)}." for note in (*receipt.stages, *receipt.guards)[:NAMES_SHOWN]]
    yield from ("", " ".join(facts), "")


def _note(note: Note) -> str:
    return f"{code(note.name, 60)}: {prose(note.text).rstrip('.')}" if note.text else code(note.name, 60)


def _is_concern(item: Slice) -> bool:
    return item.author is Role.CONTROLLER and not item.depth


def dropped(branch: Branch) -> Iterator[str]:
    state, here = branch.state, {entry.item.id for entry in branch.entries if entry.item}
    ids = [id for run in branch.runs for id in (*run.set_aside, *run.landed)]
    if state.run.mission and any(run.state not in AT_REST for run in branch.runs):
        ids += [item.id for item in state.slices.values() if item.state in OPEN]
    for item in (state.slices[id] for id in dict.fromkeys(ids) if id not in here):
        if not _is_concern(item):
            fate = FATES.get(item.state, "not done yet" if item.state in OPEN else "set aside")
            has_reason = item.comments and item.state not in (*OPEN, SliceState.DONE)
            why = f" Last comment: {prose(item.comments[-1].text, 300)}" if has_reason else ""
            yield f"- {prose(item.task.title)} ({code(item.id)}): {fate}.{why}"


def concerns(branch: Branch) -> Iterator[str]:
    where = {"": "The judges"} | {entry.item.id: _id(entry) for entry in branch.entries if entry.item}
    numbers, notes = {run.number for run in branch.runs}, {id for run in branch.runs for id in run.added}
    for one in open_concerns(branch.state):
        if one.slice in where and (one.slice or one.run in numbers or one.id in notes):
            yield f"- {where[one.slice]}, kept as {code(one.id)}: {prose(one.text, 1_500)}"
        elif one.run in numbers:  # its slice did not land, but it may be about the project
            yield f"- On {code(one.slice)}, kept as {code(one.id)}: {prose(one.text, 1_500)}"
    planned = {id for run in branch.runs if run.brief for id in run.landed}  # a mission's planner answers each gap
    for entry in branch.entries:
        if entry.item and entry.item.id not in planned:
            gaps = entry.item.attempts[-1].gaps
            yield from (f"- {_id(entry)}, not covered by any slice: {prose(gap)}" for gap in gaps)
        elif entry.receipt and not entry.item:
            said = (note.text for note in entry.receipt.findings if note.name == CONCERN)
            yield from (f"- {_id(entry)}, when it was committed: {prose(text)}" for text in said)


def _rulings(item: Slice) -> dict[Finding, str]:
    due, rulings = item.findings_to_rule_on, item.attempts[-1].rulings
    said = {one.finding.strip().upper(): f" The reviewer {one.verdict}ed it: {prose(one.reason)}" for one in rulings}
    return {finding: said.get(id, "") for id, finding in due.items()}


def findings(branch: Branch) -> Iterator[str]:
    notes: list[str] = []
    for entry in branch.entries:
        if not entry.item:
            yield from (f"- {_id(entry)} {_note(note)}" for note in _findings_of(entry))
            continue
        rulings = _rulings(entry.item)
        for one in entry.item.attempts[-1].proof.findings:
            place, (cause, *details) = f" in {code(one.place)}" if one.path else "", mask(one.cause).split("\n")
            lines = [f"- {_id(entry)} {code(one.code)}{place}: {prose(cause).rstrip('.')}.{rulings.get(one, '')}"]
            lines += [f"  - {code(line)}" for line in details[:DETAILS_SHOWN] if line.strip()]
            if one.weight is Weight.REVIEW:
                yield from lines
            else:
                notes += lines
    yield from notes


def waivers(branch: Branch) -> Iterator[str]:
    told: set[Note] = set()
    for entry in branch.entries:
        notes: Sequence[Note] = entry.receipt.waivers if entry.receipt else ()
        told.update(notes)
        yield from (f"- {_id(entry)} {_note(note)}" for note in notes)
    of_runs = dict.fromkeys(Note(one.code, one.reason) for run in branch.runs for one in run.waivers)
    yield from (f"- For the whole run, {_note(note)}" for note in of_runs if note not in told)
