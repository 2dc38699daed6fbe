"""The tools, with schemas that come from the records."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import attrs

from fsm.errors import InputError
from fsm.inputs.report import MAX_REPORT
from fsm.mcp import chat
from fsm.mcp.advice import Advice
from fsm.mcp.chat import Chat, Result
from fsm.mcp.pages import Reading
from fsm.mcp.person import Request
from fsm.protocol.operations import Note
from fsm.protocol.records import Comment
from fsm.protocol.states import Lane, SliceState
from fsm.protocol.tasks import Task
from fsm.reading import parse_json, within_limit
from fsm.store.codec import load
from fsm.store.schema import schema_of
from fsm.store.status import Status
from fsm.workflow.facade import Workflow
from fsm.workflow.turns import Turn

INSTRUCTIONS = (
    "fsm takes a long coding job through planned, proved and reviewed slices. Use it only when the person asks for it. "
    "Every result has a `do` field: follow it. Never commit, or run an `fsm` command other than `fsm try`. "
    "Each turn has a private copy of the project, `turn.directory`: work there, and write nowhere else."
)
READ_PAGE = "read_page"
# Each turn brings its own report's schema. Listing them all would cost every chat thousands of tokens.
REPORT: dict[str, Any] = {"type": "object", "additionalProperties": True}


def _object(fields: Mapping[str, Any], optional: Mapping[str, Any] | None = None) -> dict[str, Any]:
    properties = {name: _schema(kind) for name, kind in {**fields, **(optional or {})}.items()}
    return {"type": "object", "properties": properties, "required": list(fields), "additionalProperties": False}


def _schema(kind: Any) -> dict[str, Any]:
    """`schema_of`, extended to named tuples and to dicts that map names to types."""
    if isinstance(kind, dict):
        return _object(kind)
    if get_origin(kind) is tuple:
        return {"type": "array", "items": _schema(get_args(kind)[0])}
    return _object(get_type_hints(kind)) if hasattr(kind, "_fields") else schema_of(kind)


class Row(NamedTuple):
    id: str
    title: str
    state: SliceState
    lane: Lane
    waits_for: tuple[str, ...]


_TURN_FIELDS = ("role", "report", "key", "writes", "slice", "commit", "prompt")
TURN = {name: attrs.fields_dict(Turn)[name].type for name in _TURN_FIELDS} | {"directory": str, "runs_code": bool}
# `next_task` hands on the result of any slow call that outlasted its own, so they share their fields.
SLOW_RESULT = {"working": bool, "wait": int, "task": Task, "turn": TURN, "passed": bool}


class Tool(NamedTuple):
    about: str
    takes: Any
    verb: Callable[[Chat, Workflow, Any], Result] | None  # None: the server answers it, or the person
    gives: Mapping[str, Any]
    reads_only: bool = False

    @property
    def is_slow(self) -> bool:
        return self.gives is SLOW_RESULT

    @property
    def input_schema(self) -> dict[str, Any]:
        if self.takes is not chat.Submission:
            return schema_of(self.takes)
        fields = attrs.fields_dict(chat.Submission)
        properties = {
            name: kind | {"description": fields[name].metadata["about"]}
            for name, kind in {"key": schema_of(str), "report": REPORT}.items()
        }
        return {"type": "object", "properties": properties, "required": list(properties)}

    @property
    def output_schema(self) -> dict[str, Any]:
        """Refusals fit it too. `status` is missing from a later page, and if the journal cannot be read."""
        return _object({"do": str, "reasons": tuple[Advice, ...]}, {"status": Status, "next_page": str, **self.gives})

    def read(self, name: str, arguments: Mapping[str, Any]) -> Any:
        source = f"{name}'s arguments"
        try:
            text = json.dumps(arguments, ensure_ascii=False)
        except RecursionError:
            raise InputError(f"{source}: are nested too deeply") from None
        return load(self.takes, parse_json(within_limit(text, source, MAX_REPORT), source), source)


TOOLS = {
    "propose": Tool(
        "Draft a mission from a brief, when the person has asked for one. Nothing starts until they confirm it.",
        chat.Proposal,
        Chat.propose,
        {},
    ),
    "status": Tool(
        "Say where the run and its slices are. Changes nothing.", chat.Nothing, Chat.status, {}, reads_only=True
    ),
    "next_task": Tool(
        "Let the controller do its part (checks, selection, review, audit, judges), and say what is due from you.",
        chat.Waiting,
        Chat.next_task,
        SLOW_RESULT,
    ),
    "claim": Tool(
        "Take the turn that is due, and get its prompt, directory and key. Calling it again repeats your turn.",
        chat.Claiming,
        Chat.claim,
        SLOW_RESULT,
    ),
    READ_PAGE: Tool("Read on in a result that has a `next_page`.", Reading, None, {"text": str}, reads_only=True),
    "submit": Tool(
        "Hand in the report for your turn. The controller runs the checks itself, and makes the commit.",
        chat.Submission,
        Chat.submit,
        SLOW_RESULT,
    ),
    "plan": Tool(
        "List the slices or show one. With `add` or `edit`, change drafts, and list what changed.",
        chat.Planning,
        Chat.plan,
        {"slices": tuple[Row, ...], "more": int, "task": Task, "comments": tuple[Comment, ...]},
    ),
    "comment": Tool("Post a comment on a slice. It reaches the prompts for that slice.", Note, Chat.comment, {}),
    "verify": Tool("Check that the saved state is sound.", chat.Verifying, Chat.verify, SLOW_RESULT),
    "ask_person": Tool(
        "Show the person a form for a decision that is theirs alone. You cannot answer it for them.",
        Request,
        None,
        {},
    ),
}
