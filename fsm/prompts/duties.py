"""Each role's duty, in one line and in full. The rules that bind it come from the guards, not from here."""

from typing import NamedTuple

from fsm.protocol.reports import (
    AuditReport,
    ClearanceReport,
    ContractReport,
    Report,
    ReviewReport,
    StageReport,
    WorkReport,
)
from fsm.protocol.states import Kind, RunState


class Duty(NamedTuple):
    short: str
    full: str


_SLICING = """\
A slice is the smallest change that can be proved and committed alone. Give each a contract: `criteria` that can be \
observed, the `surfaces` it may touch, its `test_paths`, and `commands` that verify the criteria. Commands run from \
the root of a fresh checkout. Cut for independence: slices are worked on side by side unless one `needs` another or \
their surfaces overlap. So keep surfaces narrow, give each slice test files of its own, and use `needs` only where one \
really builds on another. Choose the `kind` by what can be seen:
- change: the slice's tests, laid over the basis, fail; with the work they pass.
- fix: a command that exists today fails; with the work it passes.
- preserve: a refactoring or docs. Green before and after.
- tests: only test paths change, and more tests pass than before. It needs results by test name; else use preserve.
- setup: may create the files that run the checks, and ends green. An empty project starts with one.
Use `allow` only when the goal itself is to change how the checks run, remove tests or add a suppression. Only a \
`change` may alter what an existing test expects.
Leave `lane` out unless the brief asks for one: `approve` and `full` make the slice wait for a person."""

_GRADING = """\
Grade the four dimensions as pass, concern or fail, each with a reason from what you read. Fail only what breaks a \
criterion or the brief, and name it. Anything less is a concern, which becomes a backlog note."""

DUTY_OF_STATE = {
    RunState.DRAFT: Duty(
        "Draft a brief from the person's request.",
        "Read the project first. A brief is not a plan: say what is to be achieved and what will be true when it is, "
        "with scope, constraints and risks. If the request can mean different things, ask. The person confirms it.",
    ),
    RunState.BOOTSTRAP: Duty(
        "Propose the repository's checks.",
        "Find how the project runs its tests, linters and type checks: its CI files and docs are the best sources. "
        "The controller tries each command in a fresh checkout, and a person confirms them. "
        "For a project with no code yet, propose none. Decide nothing about the plan.",
    ),
    RunState.REGROUND: Duty(
        "Bring the plan in line with the project, and answer each finding.",
        "Read the project as it is now. Give a contract, through `edit`, to each released slice that lacks one. "
        "A slice in `scope` stays there until it is mended and released. Add only what the brief asks for.\n\n"
        + _SLICING,
    ),
    RunState.STOP_WAVE: Duty(
        "Judge whether the mission is done: `accept` stops the work, `reject` goes on.",
        "Check each acceptance statement against the project itself, not against what the plan says of it. "
        "Each slice's proof and review are in its commit's message: see `git log`. You judge alone.\n\n" + _GRADING,
    ),
    RunState.CLOSING: Duty(
        "Make the final reconciliation of brief, plan and project.",
        "The judges agreed to stop and the checks pass. If the brief still needs something, add slices for it. "
        "Otherwise hand back a report with no operations.\n\n" + _SLICING,
    ),
}

_ONE_SLICE = """\
Find the code that the request is about, and read it with its tests. Another worker then does the work from your \
contract and the request, and it becomes one commit. Cover all that was asked, and nothing more.
- `title`: the commit's subject, in the style of this repository's log.
- `spec`: where the cause lies, and whatever else saves the worker a search.
- `criteria`: what can be observed afterwards. One or two usually do.
- `surfaces`: the source files that must change. `test_paths`: the test file to add to, preferably one that exists.
- `commands`: usually one, which runs that whole test file from the root of a fresh checkout, in the manner of \
`repository_checks`. Those are run as well.
Choose the `kind` by what can be seen, not by the request's wording:
- change: the worker adds a test that fails without the work and passes with it. This is the kind for a feature, and \
for a bug that no test catches yet, even if the request says "fix".
- fix: only if a test or a check of the project fails today because of this. Name it in `commands`. What fails \
today is under `failing_before_the_run`; without that block, nothing does.
- preserve: a refactoring or docs, with no change in behaviour. Green before and after.
- tests: only test paths change, and more tests pass than before. It needs results by test name; else use preserve.
- setup: creates the files that run the checks.
Only a `change` may alter what an existing test expects. Use `allow` only when the request itself is to change how \
the checks run, remove tests or add a suppression.
Give no contract, and say why in `summary`, if the request needs several commits or would pass `slice_limits` \
(`too_large`), or if the project already does what is asked (`nothing_to_do`). Ask a `question` only if the request \
can mean different things and the code does not settle it.
If there is a `plan`, it holds your earlier contract, and its comments say why that came back. Give a whole new one, \
and keep any criteria that a person or a review added."""

# What the implementer's work must show.
PROOF_OF_KIND = {
    Kind.CHANGE: "This is a `change`: write a test that fails without your change and passes with it.",
    Kind.FIX: "This is a `fix`: a command of the contract fails now. Make it pass, with its tests as they are.",
    Kind.PRESERVE: "This is a `preserve` slice: behaviour, and what the tests expect, stay as they are.",
    Kind.TESTS: "This is a `tests` slice: change test paths only, and add tests that pass.",
    Kind.SETUP: "This is a `setup` slice: it may create the files that run the checks, which must then pass.",
}

# For a turn on one slice.
DUTY_OF_REPORT: dict[type[Report], Duty] = {
    ContractReport: Duty("Write the contract for one slice that does what the person's `request` asks.", _ONE_SLICE),
    WorkReport: Duty(
        "Implement this one slice, inside its surfaces, with its tests.",
        "Your working directory is a private copy of the project: work there and nowhere else. "
        "Edit the files, run the contract's commands and the repository's checks, and leave the changes uncommitted. "
        "List what you saw pass under `claims`. The controller runs everything again in a fresh checkout and makes the "
        "commit. Unless the contract allows it, do not change test or CI configuration, delete or skip tests, or add "
        "marks such as `noqa`. Leave no scratch files behind. "
        "Edits from an earlier attempt may already be in the tree; resolve any conflict markers in them, keeping what "
        "both sides meant. To undo a change, use "
        "`git show HEAD:PATH > PATH`. If the contract is wrong or too large, say so through `outcome`; "
        "do not work around it, and do not start another slice.",
    ),
    ReviewReport: Duty(
        "Review this commit against its contract.",
        "The commands passed, so look for what they cannot show: criteria that no test covers, code that only "
        "satisfies the tests, an object that equals everything, existing tests that were weakened, and exemptions "
        "that were not needed. Accept it as it is, or reject it. Give `blockers` only for work that must land first "
        "and does not fit this slice. Rule on each entry of `findings_to_rule_on`: the controller saw something that "
        "can be honest or a way around the tests. Accept it only if the contract calls for it or it hides nothing. "
        "To reject one, also fail a dimension and name its id.\n\n" + _GRADING,
    ),
    AuditReport: Duty(
        "Audit the project at this commit: why is it not done yet?",
        "Look at the project as a whole. Other slices may be under way, and are not in this commit. "
        "Reject only if this commit leaves it broken. Under `gaps`, list work that the "
        "brief needs and no slice covers; work that is already planned is no gap.\n\n" + _GRADING,
    ),
    StageReport: Duty(
        "Examine this commit for one stage of this repository's own.",
        "Keep to what `stage` asks: others review the rest. Reject only for a fault in this slice's work, and say "
        "of each what must change and where.",
    ),
    ClearanceReport: Duty(
        "Decide, in the person's absence, whether this slice may pass its gate.",
        "Weigh the diff, the proof, the review and the audit. Your reasoning is posted for the person to read. "
        "If you are unsure, ask.",
    ),
}
