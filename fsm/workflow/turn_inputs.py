"""What a role is given beside its workspace: diffs, saved results, notes and uncommitted specs."""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from fsm.git.history import History
from fsm.git.patch import FilePatch, file_patches
from fsm.masking import mask
from fsm.prompts.occasion import Observed, Occasion
from fsm.proof.saved import saved_outcomes
from fsm.protocol.paths import covered
from fsm.protocol.records import Run, Slice, State
from fsm.protocol.reports import AuditReport, VoteReport, WorkReport
from fsm.store.location import Location
from fsm.store.notes import read_notes

# In characters.
DIFF_ROOM = 60_000
AUDIT_ROOM = 12_000  # an auditor looks outside the diff
MISSION_DIFF_ROOM = 40_000
LEAST_FILE_ROOM = 2_000
NAMES_ROOM = 4_000
DIFF_WIDTH = 400
MAX_NAMED_FILE_BYTES = 1 << 20
CUT = "(cut short: read the file)"
_TRY = re.compile(r"(?:^|[;&|/]|-m)\s*fsm try\b")
# A workspace's PATH may lack fsm, and its PYTHONPATH names the project's own code.
TRY_COMMAND = shlex.join([sys.executable, "-EP", "-m", "fsm", "try"])


def _heading(patch: FilePatch) -> str:
    name = patch.path if patch.path.isprintable() else ascii(patch.path)
    return f"=== {name[:DIFF_WIDTH]}" + (f" ({patch.note})" if patch.note else "")


def _within(lines: Iterator[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        kept.append(line if len(line) <= DIFF_WIDTH else f"{line[:DIFF_WIDTH]} (line cut short)")
        if (room := room - len(kept[-1]) - 1) < 0:
            return [*kept[:-1], CUT]
    return kept


def _shown(patches: list[FilePatch], companions: tuple[str, ...], room: int) -> str:
    """Each file leaves room for those after it, and a lock file gets none, so that no large one hides the rest."""
    parts: list[str] = []
    while len(parts) < len(patches) and room >= LEAST_FILE_ROOM:
        patch, after = patches[len(parts)], len(patches) - len(parts) - 1
        is_lock_file = covered(patch.path, companions) and not patch.path.endswith(".py")
        share = max(room - after * LEAST_FILE_ROOM, room // 4, LEAST_FILE_ROOM)
        parts.append("\n".join([_heading(patch), *([CUT] if is_lock_file else _within(patch.lines, share))]))
        room -= len(parts[-1])
    if rest := patches[len(parts) :]:
        parts += [f"({len(rest):,} more files changed: read them)", *_within(map(_heading, rest), NAMES_ROOM)]
    return "\n".join(parts)


def _slice_diff(history: History, run: Run, item: Slice, room: int) -> str:
    """All that accepting the slice accepts, with its tests first."""
    attempts = [attempt for attempt in reversed(item.under_review) if history.has(attempt.commit)]
    patches = [patch for one in attempts for patch in file_patches(history, one.contract.basis, one.commit)]
    tests = item.contract.test_paths + run.policy.slices.test_paths
    patches.sort(key=lambda patch: not covered(patch.path, tests))
    return _shown(patches, item.contract.companions, room)


def _mission_diff(history: History, state: State, head: str) -> str:
    """Tests come last: each slice's reviewer has read them."""
    run = state.run
    basis = state.slices[run.landed[0]].attempts[-1].contract.basis if run.landed else head
    if basis and not history.has(basis):  # a person has rewritten the branch since
        return ""
    settings = run.policy.slices
    patches = sorted(file_patches(history, basis, head), key=lambda patch: covered(patch.path, settings.test_paths))
    return _shown(patches, settings.companions, MISSION_DIFF_ROOM)


def observe(where: Location, state: State, occasion: Occasion) -> Observed:
    run, item = state.run, state.slices.get(occasion.slice)
    with History(where.root) as history:
        if item and not item.assignment:
            return Observed(
                diff=_slice_diff(history, run, item, AUDIT_ROOM if occasion.report is AuditReport else DIFF_ROOM)
            )
        commands = [command.run for command in (item.contract.commands if item else run.policy.checks)]
        outcomes = saved_outcomes(where.outcomes, history.product(history.tree_of(occasion.commit)), commands)
        if occasion.report is VoteReport:
            return Observed(diff=_mission_diff(history, state, occasion.commit), outcomes=outcomes)
    # No evaluator gets the notes, or an implementer could write to its reviewer.
    return Observed(outcomes=outcomes, notes=read_notes(where), try_command=TRY_COMMAND)


def without_tries(report: WorkReport) -> WorkReport:
    """`fsm try` is a command that the implementer saw pass, but it cannot be run again once the turn is over."""
    return evolve(report, claims=tuple(claim for claim in report.claims if not _TRY.search(claim)))


def named_files(root: Path, run: Run, item: Slice | None) -> dict[str, bytes]:
    """A brief or a task may point to a spec that was never committed."""
    texts = [run.request, *((item.task.title, item.task.spec) if item else ())]
    texts += (run.brief.mission, *run.brief.acceptance, *run.brief.scope, *run.brief.constraints) if run.brief else ()
    to_be_written = item.task.surfaces + item.task.test_paths if item else ()
    found = {}
    for name in sorted(set(re.findall(r"\w[\w/-]*\.(?:md|rst|txt)\b", " ".join(texts)))):
        with suppress(OSError):  # most such words name no file yet
            source = root / name
            if source.is_file() and source.stat().st_size <= MAX_NAMED_FILE_BYTES and not covered(name, to_be_written):
                found[name] = mask(source.read_bytes().decode(errors="surrogateescape")).encode(
                    errors="surrogateescape"
                )
    return found
