"""The comparison before and after a turn. It works with or without confinement."""

import hashlib
import json
from pathlib import Path

from attrs import evolve

from fsm.errors import FsmError
from fsm.git.safekeeping import made_by_worker
from fsm.git.worktree import Worktree
from fsm.protocol.records import Run
from fsm.workflow.session import Session
from fsm.workflow.site import Site, unowned
from fsm.workflow.views import edited_views


def _journal_sum(session: Session, size: int) -> str:
    digest = hashlib.sha256()
    with (session.where.private / "journal.jsonl").open("rb") as file:
        while size and (chunk := file.read(min(size, 1 << 20))):
            digest.update(chunk)
            size -= len(chunk)
    return digest.hexdigest()


def note_before(session: Session, worktree: Worktree, *, reads: bool) -> str:
    """What a claim keeps, for `touched` to compare with."""
    with session.store.locked():
        size = (session.where.private / "journal.jsonl").stat().st_size
    before = {
        "directory": str(worktree.root),
        "tree": worktree.fingerprint(worktree.observe()) if reads else "",
        "journal": [size, _journal_sum(session, size)],
    }
    return json.dumps(before)


def require_same_journal(session: Session, run: Run) -> None:
    """Others may append during a turn. What was there must still be there."""
    if run.claim:
        size, known = json.loads(run.claim.before)["journal"]
        if _journal_sum(session, size) != known:
            raise FsmError(f"The journal was rewritten during the {run.claim.role}'s turn. Run `fsm verify`.")


def changes_since(worktree: Worktree, fingerprint: str, report_file: str = "") -> list[str]:
    try:
        seen = worktree.observe()
    except FsmError:
        return [f"{worktree.root} (it is no longer a checkout)"]
    without_report = evolve(seen, untracked={path: "" for path in seen.untracked if path != report_file})
    if fingerprint in (worktree.fingerprint(seen), worktree.fingerprint(without_report)):
        return []
    return [*seen.dirty, *without_report.untracked, *seen.hidden] or ["HEAD, or a file that is now gone"]


def touched(site: Site, run: Run, report_file: str) -> tuple[str, ...]:
    """What changed that this turn may not change."""
    assert run.claim
    before = json.loads(run.claim.before)
    require_same_journal(site.session, run)
    found = edited_views(site.where)
    if before["tree"]:
        found += changes_since(Worktree(Path(before["directory"]), unowned(run.policy)), before["tree"], report_file)
        since = site.history.commits_since(run.head, site.history.head()) if run.confirmed else None
        found += [f"commit {commit[:10]}" for commit in since or () if made_by_worker(site.history, commit)]
    return tuple(found)
