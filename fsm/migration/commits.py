"""What the branch says, where a journal of format 1 is silent or behind."""

from attrs import evolve

from fsm.git.branch import contains
from fsm.git.history import History
from fsm.inputs.policy import role_prompts, set_up_digest
from fsm.protocol.records import Attempt, AttemptOutcome, Run, State, replaced
from fsm.store.documents import Document, Documents
from fsm.store.location import Location
from fsm.store.status import RUN_KEY, SLICE_PREFIX
from fsm.store.upgrade import PLACES

ROLES = ".agent/roles"


def receipt_path(slice: str, digest: str) -> str:
    return f".agent/receipts/{slice}-{digest[:10]}.json"


def commit_of(history: History, intent: Document, tip: str) -> str:
    """The one that was made for proved work, if any. A worker can copy the trailers, but not the receipt."""
    contract, digest = intent["contract"], intent["digest"]
    for commit in history.commits_since(contract["basis"], tip) or ():
        has_receipt = history.entry(history.tree_of(commit), receipt_path(contract["slice"], digest))
        if has_receipt and history.trailers(commit).get("Fsm-Contract") == digest:
            return commit
    return ""


def settled(history: History, documents: Documents, tip: str) -> Documents:
    """The documents that differ once a commit that was made, or one that was lost, is noted. Still of format 1."""
    run = documents[RUN_KEY]
    key, intent = SLICE_PREFIX + run["current"], run["bench"] and run["bench"]["intent"]
    if intent:
        commit, basis = commit_of(history, intent, tip), intent["contract"]["basis"]
        is_as_proved = commit and history.product(history.tree_of(commit)) == intent["proof"]["product"]
        if is_as_proved and history.parents(commit) == ((basis,) if basis else ()):
            return _committed(run, key, documents[key], intent | {"commit": commit})
        if not history.has(intent["proof"]["tree"]):  # `git gc` has taken it
            return {RUN_KEY: run | {"bench": run["bench"] | {"intent": None}}}
    elif (item := documents.get(key)) and item["state"] in PLACES:
        *earlier, last = item["attempts"]
        if not contains(history.root, tip, last["commit"]):
            lost = item | {"state": "todo", "attempts": [*earlier, last | {"outcome": "lost"}]}
            return {key: lost, RUN_KEY: run | {"current": ""}}
    return {}


def _committed(run: Document, key: str, item: Document, attempt: Document) -> Documents:
    still, known = attempt["proof"]["tolerated"], run["baseline"]
    baseline = known and {kind: [name for name in names if name in still] for kind, names in known.items()}
    after = {"state": "review", "bench": None, "head": attempt["commit"], "epoch": run["epoch"] + 1, "objection": ""}
    after |= {"unfiled": [], "baseline": baseline, "refusal": [], "spent": run["spent"] | {"failures": 0, "replans": 0}}
    return {
        RUN_KEY: run | after,
        key: item | {"state": "committed", "attempts": [*item["attempts"], attempt], "shelf": None},
    }


def with_attempts_located(history: History, state: State, tip: str) -> State:
    """An attempt is on the branch if its receipt is, also after a person has amended or rebased its commit."""
    tree = history.tree_of(tip)

    def located(attempt: Attempt) -> Attempt:
        if attempt.outcome is AttemptOutcome.ACCEPTED and not attempt.on_branch:
            return attempt
        receipt = history.entry(tree, receipt_path(attempt.contract.slice, attempt.digest))
        return evolve(attempt, on_branch=receipt is not None)

    slices = {id: replaced(item, {"attempts": tuple(map(located, item.attempts))}) for id, item in state.slices.items()}
    return State(state.run, slices)


def confirmed_prompts(where: Location, history: History, run: Run) -> dict[str, str]:
    """Format 1 kept only their digest. Role files that were edited since then are taken from the run's head."""
    if set_up_digest(where) == run.setup.digest:
        return role_prompts(where)
    tree = history.tree_of(run.target.head) if run.target.head and history.has(run.target.head) else ""
    names = (name for name in history.names(tree, ROLES) if name.endswith(".md"))
    return {name[:-3].lower(): (history.text(history.entry(tree, f"{ROLES}/{name}")) or "").strip() for name in names}
