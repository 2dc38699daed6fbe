"""The evidence for ending a mission, and the controller's own commits."""

from attrs import evolve

from fsm.errors import InputError
from fsm.git.commits import commit_own_files, message
from fsm.git.history import History
from fsm.inputs.policy import read_policy, set_up_digest
from fsm.protocol.observations import StopEvidence
from fsm.protocol.paths import is_control
from fsm.protocol.records import State
from fsm.protocol.states import AT_REST
from fsm.workflow.receipts import OWN_TRAILER, receipt_path
from fsm.workflow.session import Session
from fsm.workflow.site import Site
from fsm.workflow.views import edited_views

SUBJECTS = {"set-up": "chore(fsm): record the policy", "receipt": "chore(fsm): record the verdicts"}


def control_plane_problems(session: Session) -> list[str]:
    if problems := session.store.journal.verify():
        return problems
    problems = [f"{view}: was edited by hand, and is not believed." for view in edited_views(session.where)]
    run = session.store.read_run()
    try:
        differs = run.confirmed and run.state not in AT_REST and set_up_digest(session.where) != run.control
        # The controller writes the confirmed checks into the policy before it records having done so.
        if differs and not (run.needs_set_up and read_policy(session.where) == run.policy):
            problems.append(".agent/policy.toml or .agent/roles: differs from what was confirmed. See `fsm confirm`.")
    except InputError as error:
        problems.append(str(error))
    return problems


def is_own_commit(history: History, commit: str, parent: str) -> bool:
    """Whether `commit` is one of the controller's on top of `parent`, holding nothing else."""
    if not commit or history.parents(commit) != ((parent,) if parent else ()):
        return False
    held = history.differences(history.tree_of(parent), history.tree_of(commit))
    return OWN_TRAILER in history.trailers(commit) and all(is_control(item.path) for item in held)


def commit_own(site: Site, purpose: str, paths: list[str]) -> str:
    text = message(SUBJECTS[purpose], "", {OWN_TRAILER: purpose})
    return commit_own_files(site.root, paths, text, site.commit_seconds, site.history, **site.hook_environment)


def stop_evidence(site: Site, state: State) -> StopEvidence:
    history, run = site.history, state.run
    seen = site.worktree.observe()
    if run.wave and is_own_commit(history, seen.head, run.wave.head):
        seen = evolve(seen, head=run.wave.head)
    if run.wave and run.wave.reconciled:  # a receipt that a crash left uncommitted is written again
        seen = evolve(seen, dirty=tuple(path for path in seen.dirty if not is_control(path)))
    tree = history.tree_of(seen.head)
    missing = [
        id for id in run.accepted if not history.entry(tree, receipt_path(id, state.slices[id].attempts[-1].digest))
    ]
    return StopEvidence(
        seen=seen,
        product=history.product(tree),
        checks=site.run_checks(seen.head),
        problems=tuple(control_plane_problems(site.session)),
        missing=tuple(missing),
    )
