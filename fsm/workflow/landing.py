"""The second half of the two-phase commit: from a recorded proof to exactly one commit."""

from fsm.errors import Reason, Refused
from fsm.git.commits import commit_tree, message, move_head, restore
from fsm.git.history import History
from fsm.git.program import GitFailed
from fsm.git.safekeeping import head_is_workers, save
from fsm.git.work import work_of
from fsm.proof.repository import forget_outcomes
from fsm.protocol import events
from fsm.protocol.records import Attempt
from fsm.protocol.reports import WorkReport
from fsm.workflow.evidence import gather
from fsm.workflow.receipts import CONTRACT_TRAILER, SLICE_TRAILER, receipt_path, slice_files
from fsm.workflow.recovery import machine_fault, machine_faults_explained
from fsm.workflow.site import Site

MEND_HOOK = "Mend what the hook objects to, or give a `subject` that it accepts, then report again."
HEAD_MOVED = Reason("head-moved", "HEAD moved before the slice was committed.", "Run `fsm run`, which regrounds.")
REWRITTEN = Reason(
    "hook-rewrote", "A commit hook keeps changing the proved files.", "Make the files as the hook wants them."
)


def _commit_already_made(history: History, intent: Attempt) -> str:
    since = history.commits_since(intent.contract.basis, history.head()) or []
    # A worker's own commit can copy the trailers, but it cannot hold the receipt.
    for commit in since:
        holds_receipt = history.entry(history.tree_of(commit), receipt_path(intent.contract.slice, intent.digest))
        if holds_receipt and history.trailers(commit).get(CONTRACT_TRAILER) == intent.digest:
            return commit
    return ""


def _message(intent: Attempt) -> str:
    contract = intent.contract
    trailers = {SLICE_TRAILER: contract.slice, CONTRACT_TRAILER: intent.digest}
    return message(f"{intent.proof.subject or contract.title} [{contract.slice}]", intent.proof.summary, trailers)


def _keep_what_is_staged(site: Site, basis: str, tree: str) -> None:
    """The commit replaces the index, and a person may have staged something since the crash."""
    history, index = site.history, site.worktree.write_tree(())
    staged = history.differences(history.tree_of(basis), index)
    if any(item.new != history.entry(tree, item.path) for item in staged):
        site.session.progress(f"what was staged is saved as {save(site.root, index, basis, 'the index')}")


@machine_faults_explained()
def land(site: Site, report: WorkReport | None = None) -> tuple[Reason, ...]:
    """Make or find the commit, and record it. Returns why not, having recorded that instead.

    Without `report` this is recovery: the files may hold a person's later edits, so only the proved tree counts.
    """
    session, history = site.session, site.history
    state = session.store.read()
    bench = state.run.bench
    assert bench and bench.intent, "only called once a proof is recorded"
    intent, basis = bench.intent, bench.contract.basis
    files = slice_files(state, intent, history)
    reasons: tuple[Reason, ...] = ()

    commit, head = _commit_already_made(history, intent), history.head()
    switched = not report and site.worktree.observe().branch != bench.branch
    if not commit and (switched or not head_is_workers(history, bench, head)):
        restore(site.root, history.tree_of(head), files, history)
        session.fire(events.CommitFailed(reasons=(HEAD_MOVED,)))
        return (HEAD_MOVED,)
    if not commit:
        tree = history.overlay(intent.proof.tree, {path: history.blob(data) for path, data in files.items()})
        if head != basis:
            move_head(site.root, basis, seen=head)  # the worker's own commit is rebuilt
        try:
            if not report:
                _keep_what_is_staged(site, basis, tree)
            commit_tree(site.root, tree, files, _message(intent), site.commit_seconds, **site.hook_environment)
        except GitFailed as error:
            if machine_fault(error):
                raise  # the proof stands, and the next controller commits it
            reasons = (Reason("commit-rejected", str(error), MEND_HOOK),)
        commit = _commit_already_made(history, intent)

    if commit:
        reasons = (REWRITTEN,) if report and site.worktree.observe().dirty else ()
    if commit and not reasons:
        product = history.product(history.tree_of(commit))
        try:
            session.fire(events.Commit(commit=commit, parents=history.parents(commit), product=product))
        except Refused as refusal:
            reasons = refusal.reasons
        else:
            forget_outcomes(site.where.outcomes, keep=[product])
            for finding in intent.proof.findings:
                session.progress(finding.headline)
            return ()

    if history.head() in (basis, commit) or report:
        if (head := history.head()) != basis:
            move_head(site.root, basis, seen=head)
            session.progress(f"commit {head[:10]} is not what was proved, so it is taken back; its files stay")
        restore(site.root, history.tree_of(basis), files, history)
    if report and not bench.proved_twice:
        changed = work_of(site.worktree, history, bench, basis)[0].tree
        if history.product(changed) != intent.proof.product:
            session.progress("a commit hook changed the files; proving once more")
            evidence = gather(site, report)
            try:
                session.fire(events.Reprove(evidence=evidence, report=report))
            except Refused as refusal:
                reasons = refusal.reasons
            else:
                return land(site, report)
    reasons = reasons or (REWRITTEN,)
    session.fire(events.CommitFailed(reasons=reasons))
    return reasons
