"""A person's acts. The model may ask for one; only the person's own answer to a form makes it happen."""

import shlex
from collections.abc import Callable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

from attrs import frozen

from fsm.errors import InputError, Reason, Refused
from fsm.extensions.sources import current_digests
from fsm.hosts.acts import NOT_FOR_A_CHAT
from fsm.inputs.policy import set_up_digest
from fsm.masking import mask
from fsm.protocol import events
from fsm.protocol.amending import amended
from fsm.protocol.fields import choice, slice_ids, text, texts
from fsm.protocol.records import State
from fsm.protocol.states import Role, RunState, SliceState
from fsm.protocol.step import Step, guard
from fsm.store.codec import dump
from fsm.workflow.amending import amendment_of
from fsm.workflow.confirmation import sections, what_is_confirmed
from fsm.workflow.facade import Workflow


class Act(StrEnum):
    CONFIRM = "confirm"
    RELEASE = "release"
    WAKE = "wake"
    APPROVE = "approve"
    REJECT = "reject"
    ANSWER = "answer"
    WAIVE = "waive"
    PARK = "park"
    RESUME = "resume"
    CANCEL = "cancel"
    AMEND = "amend"
    CLOSE_CONCERN = "close_concern"


EVENTS = (
    *(events.Confirm, events.Adopt, events.EditPlan, events.Wake, events.Decide),
    *(events.Answer, events.Waive, events.Park, events.Resume, events.Cancel, events.Rebrief, events.CloseConcern),
)
# What a chat is refused for, though a person would not be.
NOT_A_PERSON = {rule.code for rule in NOT_FOR_A_CHAT}
OWN_WORDS = {Act.REJECT: "Why", Act.ANSWER: "Your answer", Act.WAIVE: "Why", Act.CLOSE_CONCERN: "Why"}


@frozen(kw_only=True)
class Request:
    act: Act = choice(
        "What to ask for. `wake` starts a run on released slices. `amend` changes the mission's brief.", Act
    )
    slices: tuple[str, ...] = slice_ids("The slices to release, or the one to approve, reject, answer or waive for.")
    code: str = text("For `waive`: the refusal's code.", "")
    sentence: str = text("For `amend`: what to add to the brief, in the person's words. `B2: ...` rewords B2.", "")
    ids: tuple[str, ...] = texts("For `amend`: statements to drop, such as B2. For `close_concern`: the concerns.")

    def __attrs_post_init__(self) -> None:
        if self.act is Act.RELEASE and not self.slices:
            raise InputError("slices: name the slices to release")
        if self.act is Act.WAIVE and not self.code.strip():
            raise InputError("a waiver needs a `code`")
        if self.act is Act.CLOSE_CONCERN and not self.ids:
            raise InputError("ids: name the concerns to close")
        if self.act is not Act.RELEASE and len(self.slices) > 1:
            raise InputError(f"slices: `{self.act}` is for one slice at a time")


def _slice_for(request: Request, state: State) -> str:
    """The one that is named, or else the only one that waits for this act."""
    waiting = [id for id in state.run.in_flight if state.activity(id).awaits is Role.PERSON]
    at_gate = [id for id in waiting if state.slices[id].state in (SliceState.COMMITTED, SliceState.GATE)]
    asking = [id for id, activity in state.activities() if activity.question]
    ids = request.slices or {Act.APPROVE: at_gate, Act.REJECT: at_gate, Act.ANSWER: asking}.get(request.act, ())
    if not request.slices and len(ids) > 1 and ids[0]:  # the run's own question has no name, and comes first
        raise InputError(f"slices: name the one to {request.act}: {', '.join(ids)}")
    if not ids and request.act in (Act.APPROVE, Act.REJECT):
        raise InputError(f"slices: no slice waits at its gate, so there is none to {request.act}")
    return next(iter(ids), "")


def _stopped(state: State) -> list[tuple[str, str, tuple[Reason, ...]]]:
    return [(id, it.question, it.hold) for id, it in state.activities() if it.is_stopped]


def _tasks(state: State, ids: tuple[str, ...]) -> str:
    def fields(id: str) -> list[str]:
        task = dump(state.slices[id].task)
        return [f"{name}: {value}" for name, value in task.items() if value and name != "id"]

    return sections({id: fields(id) for id in ids})


class Question:
    """One form, bound to the state that it showed. Making it raises `Refused` if no answer could help."""

    def __init__(self, root: Path, request: Request) -> None:
        self._root, self._request, self.act = root, request, request.act
        chat = Workflow.open(root, as_chat=True)
        self._state, self._digest = chat.state, set_up_digest(chat.controller.where)
        self._extensions = current_digests(chat.controller.where) if request.act is Act.CONFIRM else None
        self._slice = _slice_for(request, self._state)
        item = self._state.slices.get(self._slice)
        self._commit = item.attempts[-1].commit if item and item.attempts else None
        try:
            self._perform(chat, "-", stash=False)
        except Refused as refusal:
            if others := [reason for reason in refusal.reasons if reason.code not in NOT_A_PERSON]:
                raise Refused(others) from None
        message = mask(self._message(chat))
        # An escape in an agent's text must not drive the terminal that shows the form.
        self.message = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message)

    @property
    def form(self) -> dict[str, Any]:
        # A yes is a field, never the mere acceptance of an empty form, which a client may grant by itself.
        fields: dict[str, Any] = {"agree": {"type": "boolean", "title": f"Yes, {self.act}", "default": False}}
        if self.act in OWN_WORDS:
            fields["text"] = {"type": "string", "title": OWN_WORDS[self.act], "minLength": 1}
        required = list(fields)
        if self.act in (Act.CONFIRM, Act.WAKE):
            fields["stash"] = {"type": "boolean", "title": "Stash my edits if they block a landing", "default": False}
        return {"type": "object", "properties": fields, "required": required}

    @property
    def command(self) -> str:
        """The same act in a terminal."""
        scope = ["--slice", self._slice] if self._slice else []
        seen = ["--commit", self._commit[:12]] if self._commit else []
        ids, sentence = self._request.ids, self._request.sentence
        words = {
            Act.RELEASE: ["plan", "release", *self._request.slices],
            Act.WAKE: ["run"],
            Act.APPROVE: ["approve", self._slice, *seen],
            Act.REJECT: ["reject", self._slice, *seen, "--reason", "WHY"],
            Act.ANSWER: ["answer", *scope, "TEXT"],
            Act.WAIVE: ["waive", self._request.code, *scope, "--reason", "WHY"],
            Act.AMEND: [
                "start",
                "--amend",
                *(f"--drop={id}" for id in ids),
                *[f"--accept={sentence}"] * bool(sentence),
            ],
            Act.CLOSE_CONCERN: ["concern", "close", *ids, "--reason", "WHY"],
        }
        return shlex.join(["fsm", *words.get(self.act, [self.act])])

    def settle(self, answer: Mapping[str, Any]) -> None:
        """Do it as the person. The comparison is a guard, so it is made under the lock that records the step."""
        shown = self._subject(self._state)

        @guard("changed-meanwhile", "Call `ask_person` again, so that the person sees it as it is now.")
        def is_still_as_shown(step: Step, event: object) -> str | None:
            same = self._subject(step.before) == shown and getattr(event, "digest", self._digest) == self._digest
            same &= self._extensions in (None, getattr(event, "extensions", None))
            return None if same else "What the person was shown changed before they answered."

        is_still_as_shown.is_rule = False
        person = Workflow.open(self._root, guards={event.name: [is_still_as_shown] for event in EVENTS})
        with person.controller.changing():
            self._perform(person, answer.get("text", ""), stash=answer.get("stash") is True)

    def _perform(self, flow: Workflow, words: str, *, stash: bool) -> None:
        request = self._request
        acts: dict[Act, Callable[[], object]] = {
            Act.CONFIRM: lambda: flow.confirm(stash=stash),
            Act.RELEASE: lambda: flow.plan.release(*request.slices),
            Act.WAKE: lambda: flow.wake(stash=stash),
            Act.APPROVE: lambda: flow.approve(self._slice, commit=self._commit),
            Act.REJECT: lambda: flow.reject(self._slice, words, commit=self._commit),
            Act.ANSWER: lambda: flow.answer(words, slice=self._slice),
            Act.WAIVE: lambda: flow.waive(request.code, words, slice=self._slice),
            Act.PARK: flow.park,
            Act.RESUME: flow.resume,
            Act.CANCEL: flow.cancel,
            Act.AMEND: lambda: flow.rebrief(request.sentence, drop=request.ids),
            Act.CLOSE_CONCERN: lambda: flow.close_concern(*request.ids, reason=words),
        }
        acts[self.act]()

    def _listed(self, state: State) -> tuple[str, ...]:
        if self.act is Act.WAKE:
            return tuple(id for id, item in state.slices.items() if item.state is SliceState.TODO)
        return tuple(id for id in self._request.slices if id in state.slices)

    def _subject(self, state: State) -> object:
        """All that the person's answer depends on."""
        run = state.run
        match self.act:
            case Act.RELEASE | Act.WAKE:
                return [state.slices[id].task for id in self._listed(state)]
            case Act.CONFIRM:
                return run.number, run.confirmed, run.brief, run.setup.proposal, run.policy, run.target.isolated
            case Act.APPROVE | Act.REJECT:
                return state.slices[self._slice].attempts
            case Act.ANSWER:
                return run.number, state.activity(self._slice).question
            case Act.AMEND:
                return run.number, run.brief, run.brief_ids
            case Act.RESUME:
                return run.number, run.state is RunState.PARKED, _stopped(state)
        return run.number

    def _message(self, chat: Workflow) -> str:
        state, run = self._state, self._state.run
        reasons = [
            f"{id or 'run'}: [{reason.code}] {reason.cause}"
            for id, activity in state.activities()
            for reason in activity.hold or activity.refusal
            if self._slice in ("", id)
        ]
        match self.act:
            case Act.CONFIRM:
                return f"Confirm this?\n{what_is_confirmed(chat)}"
            case Act.WAKE:
                return f"Start a run on these slices?{_tasks(state, self._listed(state))}\n{what_is_confirmed(chat)}"
            case Act.RELEASE:
                return f"Release these slices, so that a run may take them?{_tasks(state, self._listed(state))}"
            case Act.APPROVE | Act.REJECT:
                return f"{self.act.capitalize()} slice {self._slice}?{self._attempt()}"
            case Act.ANSWER:
                asker, question = (
                    f"Slice {self._slice}" if self._slice else "The run",
                    state.activity(self._slice).question,
                )
                return f"{asker} has a question for you.{sections({'Question': [question]})}"
            case Act.AMEND:
                sentence, ids = self._request.sentence, self._request.ids
                changes = amended(run, amendment_of(Role.PERSON, sentence, (), ids)).changes
                return f"Amend the brief?{sections({'Changes': [*map(str, changes)] or [sentence]})}"
            case Act.CLOSE_CONCERN:
                named = {id.strip().lower() for id in self._request.ids}
                closing = {one.id: [one.text] for one in chat.concerns() if one.id.lower() in named}
                return f"Close these concerns?{sections(closing)}"
            case Act.WAIVE:
                scope = f"slice {self._slice}" if self._slice else "the whole run"
                return f"Let `{self._request.code}` pass for {scope}, on the record?{sections({'Refused': reasons})}"
        mission = [run.brief.mission] if run.brief else []
        return f"{self.act.capitalize()} the run?{sections({'Mission': mission, 'Refused': reasons})}"

    def _attempt(self) -> str:
        attempt = self._state.slices[self._slice].attempts[-1]
        return sections(
            {"Goal": [attempt.contract.title], "Commit": [attempt.commit], "Changed": attempt.proof.paths}
            | {stage.capitalize(): [f"{said.verdict}: {said.summary}"] for stage, said in attempt.verdicts.items()}
        )
