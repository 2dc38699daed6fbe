"""What a role is given beside its workspace. Some have no shell to ask git with."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from fsm.git.history import History
from fsm.git.patch import file_patches
from fsm.masking import mask
from fsm.protocol.paths import covered
from fsm.protocol.records import Attempt, Run, Slice

DIFF_LINES = 4_000
LINES_PER_FILE = 800
DIFF_WIDTH = 400
MAX_NAMED_FILE_BYTES = 1 << 20
CUT = "(cut short: read the file)"


def _lines_of(history: History, run: Run, attempt: Attempt) -> Iterator[str]:
    """Tests come first, and a lock file gets no lines, so that neither is crowded out by its size."""
    contract = attempt.contract
    tests = contract.test_paths + run.policy.slices.test_paths
    patches = file_patches(history, contract.basis, attempt.commit)
    for path, note, lines in sorted(patches, key=lambda patch: not covered(patch.path, tests)):
        yield f"--- {path!r} in {attempt.commit[:10]} {note}".rstrip()
        is_lock_file = covered(path, contract.companions) and not path.endswith(".py")
        yield from () if is_lock_file else (line[:DIFF_WIDTH] for line in islice(lines, LINES_PER_FILE))
        yield from [CUT] if is_lock_file or next(lines, None) else ()


def diff_to_review(root: Path, run: Run, item: Slice) -> str:
    """The slice's whole diff against its basis."""
    with History(root) as history:
        attempts = (attempt for attempt in reversed(item.under_review) if history.has(attempt.commit))
        shown = list(islice((line for attempt in attempts for line in _lines_of(history, run, attempt)), DIFF_LINES))
    return "\n".join([*shown, CUT] if len(shown) == DIFF_LINES else shown)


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
