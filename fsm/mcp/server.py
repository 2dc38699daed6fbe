"""The tools on the SDK's server, over stdio."""

import json
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import anyio
from anyio.to_thread import run_sync
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from fsm.errors import Action, FsmError, InputError, Reason, Refused
from fsm.hosts.chat import WORK_LOCK
from fsm.masking import mask, mask_json
from fsm.mcp.advice import ForChat, advise, what_to_do
from fsm.mcp.chat import Chat, Result
from fsm.mcp.jobs import Job
from fsm.mcp.pages import Pages
from fsm.mcp.person import Question, Request
from fsm.mcp.tools import INSTRUCTIONS, READ_PAGE, TOOLS
from fsm.proof.repository import Interrupted
from fsm.store.location import locate
from fsm.store.locks import Busy, hold
from fsm.store.status import read_status

Context = ServerRequestContext[Any]
PATIENCE_SECONDS = 45.0  # several hosts give up on a call after 60
FORM = "person"


def _reasons_of(error: BaseException) -> tuple[Reason, ...]:
    if isinstance(error, Refused):
        return error.reasons
    if isinstance(error, InputError):
        return (ForChat("bad-input", str(error), "Fix what the cause names, and call again. A key stays good."),)
    if isinstance(error, Busy):
        return (Reason("controller-busy", "Another process is at work on this run.", "Wait.", Action.WAIT),)
    if isinstance(error, Interrupted):
        return (
            ForChat("interrupted", "The work was stopped, or the run was halted.", "Call `status`.", Action.STATUS),
        )
    return (ForChat("fault", str(error), "Tell the person.", Action.ASK),)


def _can_show_forms(context: Context) -> bool:
    capabilities = context.session.client_capabilities
    offer = capabilities.elicitation if capabilities else None
    return offer is not None and (offer.form is not None or offer.url is None)


def _reply(result: Result, *, refused: bool) -> types.CallToolResult:
    text = json.dumps(result)
    content = types.TextContent(type="text", text=text)
    return types.CallToolResult(content=[content], structured_content=json.loads(text), is_error=refused)


class Service:
    def __init__(self, root: Path, pick_worker: Callable[[str], str], patience: float) -> None:
        self._where, self._patience = locate(root), patience
        self._client = ""
        self._chat = Chat(self._where.root, lambda: pick_worker(self._client))
        self._job: Job | None = None
        self._pages, self._waits = Pages(), count(1)
        self._asked: tuple[str, Question] | None = None

    async def list_tools(self, context: Context, _: object) -> types.ListToolsResult:
        """A hint that is left out counts as true. The tools add to one repository's journal, and lose nothing."""
        tools = [
            types.Tool(
                name=name,
                description=tool.about,
                input_schema=tool.input_schema,
                output_schema=tool.output_schema,
                annotations=types.ToolAnnotations(
                    read_only_hint=tool.reads_only, destructive_hint=False, open_world_hint=False
                ),
            )
            for name, tool in TOOLS.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        self, context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if client := context.session.client_params:
            self._client = client.client_info.name
        if (tool := TOOLS.get(call.name)) is None:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool {call.name[:80]!r}. The tools are: {', '.join(TOOLS)}")
        refused = False
        try:
            given = tool.read(call.name, call.arguments or {})
            if call.name == READ_PAGE:
                return _reply(self._pages.read(given), refused=False)
            result = await self._call(context, call, given)
        except (FsmError, OSError, Interrupted) as error:
            refused, result = True, {"reasons": _reasons_of(error), "do": "Refused. Follow each reason's `way_out`."}
            is_repeatable = call.name == "ask_person" or isinstance(error, InputError)
            retry = call.name if is_repeatable else "next_task"
        if isinstance(result, types.InputRequiredResult):
            return result
        reasons = [advise(reason, retry if refused else "status")._asdict() for reason in result.get("reasons", ())]
        whole = {"do": "Tell the person."} | await run_sync(self._standing) | result | {"reasons": reasons}
        return _reply(self._pages.first_of(mask_json(whole), self._client), refused=refused)

    def close(self) -> None:
        if self._job:
            self._job.end()

    def _standing(self) -> Result:
        try:
            status = read_status(self._where)
        except (FsmError, OSError):
            return {}
        return {"do": what_to_do(status), "status": status.as_json()}

    def _still_working(self) -> Result:
        """Gemini ends a chat that makes the same call five times, so each wait has its own number."""
        wait = next(self._waits)
        do = f"The controller is still at work. Change nothing, and call `next_task` with `wait` set to {wait}."
        return {"working": True, "wait": wait, "do": do}

    async def _call(
        self, context: Context, call: types.CallToolRequestParams, given: Any
    ) -> Result | types.InputRequiredResult:
        tool = TOOLS[call.name]
        if (verb := tool.verb) is None:
            return await self._ask(context, call, given)
        if not tool.is_slow:
            return await run_sync(lambda: verb(self._chat, self._chat.open(), given))

        def work(progress: Callable[[str], None], stop: threading.Event) -> Result:
            with hold(self._where.private / WORK_LOCK, wait=1):
                return verb(self._chat, self._chat.open(progress, stop), given)

        return await self._slowly(context, call.name, work)

    async def _slowly(self, context: Context, name: str, work: Callable[..., Result]) -> Result:
        sent = count(1)

        async def tell(text: str) -> None:
            await context.session.report_progress(next(sent), message=mask(text))

        job = self._job
        if job and job.stop.is_set() and not await job.wait(self._patience, tell):
            return self._still_working()
        if job is None or job.stop.is_set() or (job.outcome.done() and name != "next_task"):
            job = self._job = Job(name, work)
        elif name != "next_task":
            cause = f"The controller is still at work on `{job.tool}`."
            raise Refused([ForChat("controller-busy", cause, "Call `next_task` to wait for it.", Action.WAIT)])
        if not await job.wait(self._patience, tell):
            return self._still_working()
        if self._job is job:
            self._job = None
        return job.outcome.result()

    async def _ask(
        self, context: Context, call: types.CallToolRequestParams, request: Request
    ) -> Result | types.InputRequiredResult:
        answer: object = None
        if self._asked and call.request_state == self._asked[0]:
            question, self._asked = self._asked[1], None
            answer = (call.input_responses or {}).get(FORM)
        else:
            question = await run_sync(Question, self._where.root, request)
            if not _can_show_forms(context):
                raise _left_to_the_command("no-elicitation", "This client cannot show the person a form.", question)
            if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                # From that revision on, the client asks, and then calls again with the answer.
                self._asked = secrets.token_hex(16), question
                form = types.ElicitRequestFormParams(message=question.message, requested_schema=question.form)
                requests = {FORM: types.ElicitRequest(params=form)}
                return types.InputRequiredResult(input_requests=requests, request_state=self._asked[0])  # type: ignore[arg-type]
            with suppress(MCPError):
                answer = await context.session.elicit_form(question.message, question.form, context.request_id)
        content = answer.content if isinstance(answer, types.ElicitResult) and answer.action == "accept" else None
        if not content or content.get("agree") is not True:
            raise _left_to_the_command("not-agreed", f"The person did not agree to {question.act}.", question)
        await run_sync(question.settle, content)
        return {}


def _left_to_the_command(code: str, cause: str, question: Question) -> Refused:
    way_out = f"Stop, and tell the person that they can do it in a terminal with: {question.command}"
    return Refused(
        [ForChat(code, cause, f"{way_out} (never run it yourself). Afterwards, call `next_task`.", Action.WAIT)]
    )


def serve(root: Path, pick_worker: Callable[[str], str], patience: float = PATIENCE_SECONDS) -> None:
    """Until stdin closes. `pick_worker` is given the client's name, and gives the worker for a new policy."""
    service = Service(root, pick_worker, patience)
    server = Server(
        "fsm",
        version=version("completion-fsm"),
        instructions=INSTRUCTIONS,
        on_list_tools=service.list_tools,
        on_call_tool=service.call_tool,
    )

    async def main() -> None:
        async with stdio_server() as (reading, writing):  # it also points descriptors 0 and 1 away from the wire
            await server.run(reading, writing, server.create_initialization_options())

    try:
        anyio.run(main)
    finally:
        service.close()
