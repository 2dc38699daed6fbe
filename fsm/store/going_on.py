"""The command with which this person goes on. Like the status, it reads the saved documents only."""

import shlex
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from fsm.errors import Action, Reason
from fsm.protocol.states import EVALUATORS, UNRELEASED, Lane, Role, SliceState
from fsm.protocol.wording import listed
from fsm.store.documents import Document, Documents
from fsm.store.driving import SHELL, Driver, Driving

RUN_KEY = "run"
SLICE_PREFIX = "slice/"
GOING = "nothing, as `fsm run` is going"
START = "fsm start BRIEF, or fsm plan add TITLE"
MOST_IDS = 5


class Way(NamedTuple):
    command: str
    action: Action
    obstacles: tuple[Reason, ...] = ()


class GoingOn(NamedTuple):
    documents: Documents
    driving: Driving
    lacks_workers: bool  # a plain `fsm run` would find none
    is_going: bool  # in another process
    has_todo: bool

    @property
    def run(self) -> Document:
        return self.documents.get(RUN_KEY, {})

    def _slice(self, id: str) -> Document:
        return self.documents[SLICE_PREFIX + id]

    def _slices(self, *states: SliceState) -> Iterator[Document]:
        return (it for key, it in self.documents.items() if key.startswith(SLICE_PREFIX) and it["state"] in states)

    def _grader(self, role: Role | None, id: str) -> str:
        """The grading role that `fsm next` will come to, if it comes to one."""
        if role in EVALUATORS or (role is Role.REGROUNDER and id):
            return str(role)
        if role is not Role.CONTROLLER:
            return ""
        if id and (self._slice(id)["assignment"] or {}).get("submission"):
            return Role.REVIEWER
        taken_on = [*self.run["landed"], *self.run["in_flight"]]
        is_all_accepted = not self.has_todo and not any(_needs_work(self._slice(it)) for it in self.run["in_flight"])
        return Role.JUDGE if self.run["mission"] and taken_on and is_all_accepted else ""

    def _free_name(self, role: str, id: str) -> str:
        """Nobody grades their own work, and no judge votes twice."""
        turns = (turn for one in ([id] if id else self.run["landed"]) for turn in self._slice(one)["turns"])
        taken = {turn["claimant"]["name"] for turn in turns if turn["role"] == Role.IMPLEMENTER}
        taken |= {vote["by"]["name"] for vote in (self.run["wave"] or {}).get("votes", ())}
        taken |= {lease["claimant"]["name"] for lease in self.run["activity"]["leases"]}
        return next(name for n in count(1) if (name := role if n == 1 else f"{role}-{n}") not in taken)

    def by_hand(self, role: Role | None, id: str) -> str:
        own = self.driving.names if self.driving.driver is Driver.HAND else ()
        grader = self._grader(role, id)
        name = self._free_name(grader, id) if grader else next(iter(own), SHELL)
        is_one_of_several = len(self.run.get("in_flight", ())) > 1 and id and role is not Role.CONTROLLER
        needs_family = role in (Role.IMPLEMENTER, Role.REVIEWER) and id and _lane(self._slice(id)) == Lane.FULL
        flags = {
            "--slice": is_one_of_several and id,
            "--as": name != SHELL and name,
            "--family": needs_family and "FAMILY",
        }
        return " ".join(["fsm next", *(f"{flag} {shlex.quote(value)}" for flag, value in flags.items() if value)])

    def drive(self, role: Role | None = None, id: str = "") -> Way:
        if self.driving.driver is Driver.CHAT:
            return Way(self.driving.command, Action.RUN)
        if self.is_going:
            return Way(GOING, Action.WAIT)
        if self.driving.driver is Driver.HAND:
            return Way(self.by_hand(role, id), Action.RUN)
        if self.lacks_workers:
            return Way(f"fsm run --worker WORKER, or {self.by_hand(role, id)}", Action.RUN)
        return Way(self.driving.command, Action.RUN)

    def at_rest(self) -> Way:
        """With nothing in flight."""
        stuck: list[tuple[str, Document]] = []
        for item in self._slices(SliceState.TODO) if self.has_todo else ():
            needs = [need for need in map(self._slice, item["task"]["needs"]) if need["state"] != SliceState.DONE]
            if not needs:
                return self.drive()
            stuck += [(item["task"]["id"], need) for need in needs if need["state"] != SliceState.TODO]
        if stuck:
            return _unblocking(*stuck[0])
        drafts = list(self._slices(SliceState.SCOPE))
        if came_back := [item for item in drafts if item.get("sent_back")][:MOST_IDS]:
            id = came_back[0]["task"]["id"]
            return Way(f"fsm plan show {id}, or fsm plan release {id}", Action.PLAN, tuple(map(_sent_back, came_back)))
        if ids := [item["task"]["id"] for item in drafts]:
            named = " ".join(ids) if len(ids) <= MOST_IDS else "ID"
            unreleased = Reason(
                "not-released", f"Not released: {listed(ids)}.", "Release what is to be done.", Action.RELEASE
            )
            return Way(f"fsm plan release {named}, or fsm start BRIEF", Action.START, (unreleased,))
        return Way(START, Action.START)


def _needs_work(item: Document) -> bool:
    if item["state"] not in (SliceState.GATE, SliceState.QUEUED):
        return True
    return bool((item["attempts"][-1]["approval"] or {}).get("verdict") == "reject")


def _lane(item: Document) -> str:
    if item["assignment"]:
        return str(item["assignment"]["contract"]["lane"])
    return str(item["attempts"][-1]["lane"]) if item["attempts"] else ""


def _unblocking(id: str, need: Document) -> Way:
    name, is_a_draft = need["task"]["id"], need["state"] in UNRELEASED
    cause = f"{id} waits for {name}, which is {'not released' if is_a_draft else need['state']}."
    unlink = f"fsm plan link {id} {name} --remove"
    command, action = (f"fsm plan release {name}", Action.RELEASE) if is_a_draft else (unlink, Action.PLAN)
    way_out = f"Release {name}, or run `{unlink}`." if is_a_draft else f"Run `{unlink}`, or cancel {id} too."
    earlier = (_sent_back(need),) if need.get("sent_back") else ()
    return Way(command, action, (*earlier, Reason("nothing-ready", cause, way_out, action)))


def _sent_back(item: Document) -> Reason:
    id = item["task"]["id"]
    own = (it["text"] for it in reversed(item["comments"]) if it["author"] in (Role.CONTROLLER, Role.IMPLEMENTER))
    way_out = f"Change it with `fsm plan edit {id}`, then run `fsm plan release {id}`."
    return Reason("sent-back", f"{id}: {next(own, 'Returned to scope.')[:1_000]}", way_out, Action.PLAN)
