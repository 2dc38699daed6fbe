"""What a role that only reads is given beside its checkout. Some have no shell to ask git with."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from fsm.git.patch import file_patches
from fsm.masking import mask
from fsm.protocol.paths import covered
from fsm.protocol.records import Attempt, Run, State
from fsm.workflow.site import Site

DIFF_LINES = 4_000
LINES_PER_FILE = 800
DIFF_WIDTH = 400
MAX_NAMED_FILE_BYTES = 1 << 20
CUT = "(cut short: read the file)"


def _lines_of(site: Site, attempt: Attempt) -> Iterator[str]:
    """Tests come first, and a lock file gets no lines, so that neither is crowded out by its size."""
    contract = attempt.contract
    tests = contract.test_paths + site.policy.slices.test_paths
    patches = file_patches(site.history, contract.basis, attempt.commit)
    for path, note, lines in sorted(patches, key=lambda patch: not covered(patch.path, tests)):
        yield f"--- {path!r} in {attempt.commit[:10]} {note}".rstrip()
        is_lock_file = covered(path, contract.companions) and not path.endswith(".py")
        yield from () if is_lock_file else (line[:DIFF_WIDTH] for line in islice(lines, LINES_PER_FILE))
        yield from [CUT] if is_lock_file or next(lines, None) else ()


def diff_for_readers(site: Site, state: State) -> str:
    """Of all the slice's attempts, the latest first."""
    run = state.run
    attempts = state.slices[run.current].attempts if run.current and not run.bench else ()
    lines = (line for each in reversed(attempts) if site.history.has(each.commit) for line in _lines_of(site, each))
    shown = list(islice(lines, DIFF_LINES))
    return "\n".join([*shown, CUT] if len(shown) == DIFF_LINES else shown)


def copy_files_the_brief_names(site: Site, run: Run) -> None:
    """A brief may point to a spec that was never committed."""
    texts = (run.brief.mission, *run.brief.acceptance, *run.brief.scope, *run.brief.constraints) if run.brief else ()
    for name in set(re.findall(r"\w[\w/-]*\.(?:md|rst|txt)\b", " ".join((run.request, *texts)))):
        source, target = site.where.root / name, site.reading_room.path / name
        with suppress(OSError):  # most such words name no file yet
            stays_inside = target.resolve().is_relative_to(site.reading_room.path)
            is_small = source.is_file() and source.stat().st_size <= MAX_NAMED_FILE_BYTES
            if stays_inside and is_small and not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                text = source.read_bytes().decode(errors="surrogateescape")
                target.write_bytes(mask(text).encode(errors="surrogateescape"))
