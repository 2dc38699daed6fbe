"""What an unconfined process changed outside the checkout that it was given.

A person may have made the same change, so nobody is blamed and nothing is thrown away.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from fsm.checkout.confinement import git_settings, signatures_under
from fsm.driver.staff import Member
from fsm.driver.work import is_confined
from fsm.errors import Reason
from fsm.git.commits import move_head, restore
from fsm.git.safekeeping import head_is_workers, save
from fsm.git.work import work_of
from fsm.proof.repository import forget_outcomes
from fsm.protocol.records import Run
from fsm.protocol.wording import listed
from fsm.workflow.session import Session
from fsm.workflow.site import on_site
from fsm.workflow.turns import Turn

WAY_OUT = "Undo what you did not do yourself (see `git status` and `git reflog`), then run `fsm resume`."


def _differing(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    return sorted(name for name in {*before, *after} if before.get(name) != after.get(name))


class Watch:
    """Made before a turn's process starts. `trespass` is asked when it has ended, with or without a report."""

    def __init__(self, session: Session, turn: Turn) -> None:
        self._session, self._turn = session, turn
        self._outcomes = self._saved_outcomes()
        self._guarded, self._untracked, self._head = self._look()

    def _saved_outcomes(self) -> dict[str, str]:
        where = self._session.where
        return signatures_under(where.private, [where.outcomes])

    def _look(self) -> tuple[dict[str, str], set[str], str]:
        where = self._session.where
        guarded = git_settings(where)
        if self._turn.directory != where.root:  # there the proof sees these
            guarded |= signatures_under(where.root, [where.agent / "receipts", where.agent / "metrics.jsonl"])
        if self._turn.writes:
            return guarded, set(), ""
        with on_site(self._session) as site:
            seen = site.worktree.observe()
            edits = dict.fromkeys(seen.dirty, "gone") | site.worktree.signatures_of_work(seen, seen.untracked)
        return guarded | edits | seen.hidden, set(seen.untracked), seen.head

    def trespass(self) -> Reason | None:
        """Why the run must stop for a person, if it must."""
        session, during = self._session, f"during the {self._turn.role}'s turn, which ran unconfined"
        if self._saved_outcomes().items() - self._outcomes.items():
            forget_outcomes(session.where.outcomes)
            session.progress(f"saved results of commands changed {during}, and are not believed")
        guarded, untracked, head = self._look()
        changed = _differing(self._guarded, guarded)
        if head != self._head:
            with on_site(session) as site:
                changed += ["HEAD (rewound)"] if site.history.commits_since(self._head, head) is None else []
        if strays := sorted((untracked ^ self._untracked) - set(changed)):
            session.progress(f"untracked files came or went {during}, and stay out of commits: {listed(strays)}")
        return Reason("changed-during-turn", f"These changed {during}: {listed(changed)}", WAY_OUT) if changed else None


@contextmanager
def work_kept_as_it_is(session: Session, run: Run, helper: Member) -> Iterator[list[str]]:
    """Put aside what changes in the implementer's tree, or it would pass for its work. Yields those paths."""
    undone: list[str] = []
    bench = run.bench
    if bench is None or (helper.is_process and is_confined(run.policy)):
        yield undone
        return
    with on_site(session) as site:
        before, _ = work_of(site.worktree, site.history, bench, bench.contract.basis)
    yield undone
    with on_site(session) as site:
        history = site.history
        after, _ = work_of(site.worktree, history, bench, bench.contract.basis)
        undone += [item.path for item in history.differences(before.tree, after.tree)]
        if undone and head_is_workers(history, bench, after.seen.head):
            ref = save(site.root, after.tree, after.seen.head, run.current)
            if after.seen.head != before.seen.head:
                move_head(site.root, before.seen.head)
            restore(site.root, before.tree, undone, history)
            session.progress(f"changes made before the implementer began are put aside as {ref}")
