"""A scripted model on loopback, for real agent CLIs to talk to.

    def script(prompt):
        return Reply({"status": "done"}, files={"a.txt": "new"})

    with ModelServer(script) as server:
        env = cli_env(server, tmp_path / "home")    # tests.agents.clis; the model is MODELS[cli]

The script is asked once for each turn, and again if a CLI retries a refused request.
"""

import json
import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from shlex import quote
from urllib.parse import urlsplit

from tests.agents.protocols import BY_PATH_ENDING, latest_turn

SHELL_TOOLS = {
    "claude": lambda command: ToolCall("Bash", {"command": command}),
    "codex": lambda command: ToolCall("exec_command", {"cmd": command, "login": False}),
    "pi": lambda command: ToolCall("bash", {"command": command}),
    "opencode": lambda command: ToolCall("bash", {"command": command, "description": "Run it"}),
    "gemini": lambda command: ToolCall("run_shell_command", {"command": command}),
    "grok": lambda command: ToolCall("run_terminal_command", {"command": command, "description": "Run it"}),
}


@dataclass(frozen=True)
class ToolCall:
    """An MCP tool may be named without the prefix that each CLI puts before it."""

    name: str
    arguments: Mapping = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    """Write `files` and run `shell` through the CLI's shell tool, make the `calls`, then end.

    It ends with the first of these that is set. With none, the model says nothing.
    """

    report: dict | str | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    shell: str = ""
    calls: Sequence[ToolCall] = ()
    then: Callable[[list[str]], "Reply"] | None = None  # Given all tool results so far, goes on.
    error: str = ""  # An API error, with the HTTP status below.
    status: int = 400
    limit: int = 0  # A usage limit that ends in so many seconds.
    hang: bool = False


def native_write(cli, path, text):
    patch = f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch\nEND"
    return {
        "claude": ToolCall("Write", {"file_path": str(path), "content": text}),
        "codex": ToolCall("exec_command", {"cmd": patch}),
        "pi": ToolCall("write", {"path": str(path), "content": text}),
        "opencode": ToolCall("write", {"filePath": str(path), "content": text}),
        "gemini": ToolCall("write_file", {"file_path": str(path), "content": text}),
        "grok": ToolCall("search_replace", {"file_path": str(path), "old_string": "", "new_string": text}),
    }[cli]


def native_read(cli, path):
    return {
        "claude": ToolCall("Read", {"file_path": str(path)}),
        "codex": SHELL_TOOLS["codex"](f"cat {quote(str(path))}"),
        "pi": ToolCall("read", {"path": str(path)}),
        "opencode": ToolCall("read", {"filePath": str(path)}),
        "gemini": ToolCall("read_file", {"file_path": str(path)}),
        "grok": ToolCall("read_file", {"target_file": str(path)}),
    }[cli]


def _calls(reply, cli):
    commands = [
        f"mkdir -p {quote(str(PurePosixPath(path).parent))} && printf %s {quote(text)} > {quote(path)}"
        for path, text in reply.files.items()
    ]
    command = " && ".join(filter(None, [*commands, reply.shell]))
    return ([SHELL_TOOLS[cli](command)] if command else []) + list(reply.calls)


def _offered_as(name, tools):
    if name in tools:
        return name
    return min((tool for tool in tools if tool.endswith((f"_{name}", f".{name}"))), key=len, default=name)


class _Conversation:
    def __init__(self, number, request, reply):
        self.number, self.prompt, self.reply = number, request.prompt, reply
        self.session = request.session
        self.calls = _calls(reply, request.cli)
        self.reported = False

    def next_call(self, request):
        while len(request.results) >= len(self.calls) and self.reply.then:
            self.reply = self.reply.then(request.results)
            self.calls += _calls(self.reply, request.cli)
        if len(request.results) < len(self.calls):
            return self.calls[len(request.results)]
        if isinstance(self.reply.report, dict) and "StructuredOutput" in request.tools and not self.reported:
            self.reported = True
            return ToolCall("StructuredOutput", self.reply.report)
        return None


class ModelServer(ThreadingHTTPServer):
    """`requests` holds all that it was asked. An exception in the script is raised on leaving the block."""

    def __init__(self, script: Callable[[str], Reply]):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.hanging = threading.Event()
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._conversations = []
        self._errors = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self.shutdown()
        self.server_close()
        if self._errors:
            raise self._errors[0]

    def answer(self, protocol, cli, body):
        """The status, headers and body of the response."""
        try:
            body, earlier = latest_turn(body)
            return self._answer(protocol, replace(protocol.parse(cli, body), earlier=earlier))
        except Exception as error:
            self._errors.append(error)
            return 400, {}, protocol.error(f"The script failed: {error!r}")

    def _answer(self, protocol, request):
        if request.tools in ([], ["session_title"]):
            # A CLI's own side question is not the script's business: a title, or grok's review of a command.
            review = {"thinking": "", "shouldBlock": False, "reason": "Scripted."}
            return 200, {}, protocol.say(request, json.dumps(review) if "shouldBlock" in request.prompt else "Title")
        with self._lock:
            self.requests.append(request)
            conversation = self._conversation(request)
            call, reply = conversation.next_call(request), conversation.reply
        if call:
            call_id = f"scripted{conversation.number}x{len(request.results)}"
            return (
                200,
                {},
                protocol.call(request, call_id, _offered_as(call.name, request.tools), call.arguments),
            )
        if reply.error:
            return reply.status, {}, protocol.error(reply.error)
        if reply.limit:
            return 429, *protocol.limit(reply.limit, int(time.time()) + reply.limit)
        if reply.hang:
            self.hanging.set()
            self._closed.wait()
        text = json.dumps(reply.report) if isinstance(reply.report, dict) else reply.report or ""
        return 200, {}, protocol.say(request, text)

    def _conversation(self, request):
        if numbers := re.findall(r"scripted(\d+)x\d", json.dumps(request.body)):
            return self._conversations[int(numbers[-1])]
        for earlier in reversed(self._conversations):
            same = earlier.session == request.session and earlier.prompt == request.prompt
            if same and (request.session or request.continued):
                return earlier
        self._conversations.append(_Conversation(len(self._conversations), request, self.script(request.prompt)))
        return self._conversations[-1]


class _Handler(BaseHTTPRequestHandler):
    """Paths start with the name of the CLI."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = urlsplit(self.path).path
        for ending, protocol in BY_PATH_ENDING.items():
            if path.endswith(ending):
                return self._send(*self.server.answer(protocol, path.split("/")[1], json.loads(body)))
        return self.do_GET()

    def do_GET(self):
        self._send(404, {}, {"error": {"message": "Not scripted."}})

    do_CONNECT = do_HEAD = do_GET

    def _send(self, status, headers, body):
        kind = "text/event-stream" if isinstance(body, str) else "application/json"
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        try:
            self.send_response(status)
            for name, value in {"content-type": kind, "content-length": len(data), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            pass  # The CLI was killed while it waited.

    def log_message(self, *_):
        pass
