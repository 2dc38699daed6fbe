"""An implementer's work, put to `prove` on its contract's terms."""

from attrs import asdict

from fsm.errors import Refused
from fsm.git.work import strays_of, work_of
from fsm.proof.prove import prove
from fsm.proof.terms import ProofTerms, Rework
from fsm.protocol import events
from fsm.protocol.observations import Evidence, Judgement
from fsm.protocol.records import Slice
from fsm.protocol.reports import WorkReport
from fsm.protocol.tables import BEFORE_RUNNING
from fsm.workflow.site import Site


def rework_of(item: Slice) -> Rework | None:
    if not item.attempts:
        return None
    last = item.attempts[-1]
    return Rework(
        paths=frozenset(path for attempt in item.attempts for path in attempt.proof.paths),
        added=frozenset(name for attempt in item.attempts for name in attempt.proof.added),
        was_red=item.was_red,
        # Its blockers, or a person's rewrite of history, may already hold all that is needed.
        may_be_empty=bool(last.blockers) or last.outcome == "lost",
    )


def gather(site: Site, report: WorkReport) -> Evidence:
    state, worktree = site.session.store.read(), site.worktree
    bench = state.run.bench
    assert bench, "only an implementer's work is proved"
    contract = bench.contract
    snapshot, _ = work_of(worktree, site.history, bench, contract.basis)
    signatures = worktree.signatures_of_work(snapshot.seen, bench.untracked)
    since = site.history.commits_since(contract.basis, snapshot.seen.head)
    strays = (*snapshot.strays, *strays_of(worktree, bench, snapshot.seen))

    def evidence(judgement: Judgement, *, settled: bool) -> Evidence:
        return Evidence(
            **asdict(judgement, recurse=False),
            contract=bench.digest,
            tree=snapshot.tree,
            seen=snapshot.seen,
            commits=None if since is None else len(since),
            strays=strays,
            settled=settled,
        )

    def worth_running(judgement: Judgement) -> bool:
        try:
            so_far = events.Reprove(evidence=evidence(judgement, settled=True), report=report)
            site.session.require(BEFORE_RUNNING, so_far, state)
        except Refused:
            return False
        return True

    rework = rework_of(state.slices[contract.slice])
    terms = ProofTerms(kind=contract.kind, contract=contract, claims=report.claims, rework=rework)
    with site.repository(contract.basis) as repository:
        judgement = prove(repository, snapshot.tree, terms, worth_running)
    return evidence(judgement, settled=worktree.is_unchanged(snapshot.seen, signatures))
