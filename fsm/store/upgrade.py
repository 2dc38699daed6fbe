"""Documents of format 1, as format 2 has them. Nothing here touches the disk: `fsm.migration` adds what git knows."""

from collections.abc import Iterable

from fsm.errors import Action
from fsm.protocol.machines import Machines
from fsm.protocol.records import Run, Slice, State
from fsm.protocol.states import Role
from fsm.protocol.step import Moment, Step
from fsm.store.codec import dump, load
from fsm.store.documents import Document, Documents
from fsm.store.location import Location
from fsm.store.status import RUN_KEY, SLICE_PREFIX

ON_A_SLICE = ("implement", "review", "audit", "gate", "reconcile")  # states of the run in format 1
PLACES = {"committed": ("committed", "review"), "reviewed": ("committed", "audit"), "audited": ("gate", "")}
SENT_BACK = "Returned to"  # format 1 has only this comment to tell by


def _picked(document: Document, names: Iterable[str]) -> Document:
    return {name: document[name] for name in names}


def _without(document: Document, names: Iterable[str]) -> Document:
    return {name: value for name, value in document.items() if name not in names}


def upgraded_attempt(old: Document) -> Document:
    """Receipts have this shape too, and may lack fields."""
    stages = ("review", "audit")
    verdicts = {stage: old[stage] for stage in stages if old.get(stage)} | old.get("verdicts", {})
    return _without(old, stages) | {"verdicts": verdicts}


def _slice(old: Document, unfiled: bool) -> Document:
    if "stage" in old:  # a migration that was cut short has got to it already
        return old
    attempts = [
        upgraded_attempt(attempt) | {"on_branch": attempt["outcome"] in ("pending", "rejected")}
        for attempt in old["attempts"]
    ]
    if unfiled and attempts:
        attempts[-1]["on_branch"] = attempts[-1]["outcome"] != "lost"
    state, stage = PLACES.get(old["state"], (old["state"], ""))
    sent_back = state == "scope" and any(comment["text"].startswith(SENT_BACK) for comment in old["comments"])
    return _without(old, ["shelf"]) | {"state": state, "stage": stage, "attempts": attempts, "sent_back": sent_back}


def _assignment(bench: Document) -> Document:
    """Work that was proved and not committed counts as handed in, so it is proved again and costs no turn."""
    assignment = _picked(bench, ("contract", "digest"))
    if intent := bench["intent"]:
        proof = intent["proof"]
        claims = [result["command"] for result in proof["claims"]]
        report = {"version": 1, "outcome": "done", "claims": claims} | _picked(proof, ("summary", "subject"))
        assignment["submission"] = {"report": report, "tree": proof["tree"]}
    return assignment


def _activity(old: Document) -> Document:
    """A turn that was held is over: its key is void."""
    if old["state"] == "blocked":
        return {"hold": [reason | {"action": Action.RESUME} for reason in old["refusal"]]}
    question = old["question"]["text"] if old["question"] else ""
    return {"failures": old["spent"]["failures"], "refusal": old["refusal"], "question": question}


def _run_state(old: Document) -> str:
    state: str = old["question"]["asked_in"] if old["state"] == "awaiting_user" else old["state"]
    if state == "blocked":
        return "reground" if old["confirmed"] else "draft"
    return "working" if state in ON_A_SLICE else state


def _run(where: Location, old: Document) -> Document:
    own_branch = f"fsm/{where.tag}" if old["isolated"] and old["head"] else ""
    same = ("number", "mission", "request", "brief", "confirmed", "policy", "epoch", "revision", "answers", "waivers")
    return _picked(old, (*same, "wave")) | {
        "state": _run_state(old),
        "setup": _picked(old, ("proposal", "checks_deferred", "baseline", "confined"))
        | {"digest": old["control"], "uncommitted": old["needs_set_up"]},
        "target": _picked(old, ("head", "isolated")) | {"branch": own_branch, "own_branch": own_branch},
        "planning": _picked(old, ("findings", "preferred", "objection")) | {"replans": old["spent"]["replans"]},
        "landed": old["accepted"],
        "spent": _without(old["spent"], ("failures", "replans")),
    }


def upgraded(where: Location, documents: Documents) -> Documents:
    old = documents[RUN_KEY]
    new = {
        key: _slice(document, document["task"]["id"] in old["unfiled"])
        for key, document in documents.items()
        if key.startswith(SLICE_PREFIX)
    }
    run, activity, source = _run(where, old), _activity(old), str(where.journal_file)
    slices: dict[str, Slice] = {}
    if run["state"] != "working":
        run["activity"] = activity
    if (item := new.get(SLICE_PREFIX + old["current"])) and item["state"] != "cancelled":
        if old["bench"]:
            item["assignment"] = _assignment(old["bench"])
        if run["state"] == "working" or "hold" in activity:  # in format 1 a hold stopped everything
            item["activity"] = activity
        slices[old["current"]] = load(Slice, item, f"{source}: {SLICE_PREFIX}{old['current']}")
    elif activity.get("question"):
        run["activity"] = activity
    machines = Machines()
    step = Step(machines, State(Run(), slices), Role.CONTROLLER, Moment())
    step.run = load(Run, run, f"{source}: {RUN_KEY}")
    machines.note_who_is_awaited(step, slices)
    return new | {SLICE_PREFIX + id: dump(item) for id, item in step.slices.items()} | {RUN_KEY: dump(step.run)}
