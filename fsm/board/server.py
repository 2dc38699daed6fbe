"""The board over HTTP, on loopback."""

import json
import socketserver
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from fsm.board import acts, content, diffs
from fsm.board.access import Access
from fsm.board.liveness import liveness_of
from fsm.board.page import render
from fsm.board.timeline import Timeline
from fsm.errors import FsmError, InputError, Refused
from fsm.git.history import History
from fsm.masking import mask_json
from fsm.protocol.fields import MAX_PROSE
from fsm.protocol.records import Attempt
from fsm.workflow.facade import Workflow
from fsm.workflow.lanes import coming_run

LOOPBACK = "127.0.0.1"
MAX_BODY = 4 * MAX_PROSE  # the longest comment, in the widest characters
HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
NO_ACCESS = "This address works once. For a new one, press Enter in the terminal where `fsm board` runs."


class _Denied(Exception):
    """Its arguments are the HTTP status and the message."""


class BoardServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, flow: Workflow, port: int = 0) -> None:
        self.flow = flow
        self.page = render()
        self.access = Access()
        self.timeline = Timeline(flow.controller.where)
        super().__init__((LOOPBACK, port), _Handler)
        self.port = self.server_address[1]
        self.hosts = [name + (f":{self.port}" if self.port != 80 else "") for name in (LOOPBACK, "localhost")]
        self.cookie_name = f"fsm-board-{self.port}"

    def new_address(self) -> str:
        return f"http://{self.hosts[0]}/#ticket={self.access.new_ticket()}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a closed tab is no error
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: BoardServer
    timeout = 10

    def do_GET(self) -> None:
        try:
            self._check_source()
            if (self.command, self.path) == ("GET", "/"):
                self._send(HTTPStatus.OK, self.server.page.html, "text/html")
            elif (self.command, self.path) == ("POST", "/api/enter"):
                self._enter()
            else:
                self._check_secrets()
                self._send_json(HTTPStatus.OK, self._act() if self.command == "POST" else self._read())
        except _Denied as denial:
            self._send_json(denial.args[0], {"error": denial.args[1]})
        except Refused as refusal:
            reasons = [reason._asdict() for reason in refusal.reasons]
            self._send_json(HTTPStatus.CONFLICT, {"error": "Refused.", "reasons": reasons})
        except FsmError as error:
            status = HTTPStatus.BAD_REQUEST if isinstance(error, InputError) else HTTPStatus.INTERNAL_SERVER_ERROR
            self._send_json(status, {"error": str(error)})

    do_POST = do_GET

    def _check_source(self) -> None:
        host, origin = self.headers.get("Host"), self.headers.get("Origin")
        if host not in self.server.hosts:  # a foreign name that resolves to loopback
            raise _Denied(HTTPStatus.FORBIDDEN, "The board answers only under its own address.")
        if origin != f"http://{host}" and (origin is not None or self.command == "POST"):
            raise _Denied(HTTPStatus.FORBIDDEN, "The board answers only its own page.")

    def _check_secrets(self) -> None:
        # Not `SimpleCookie`: it drops every cookie if another program on this host set an odd one.
        pairs = (pair.strip().partition("=") for pair in self.headers.get("Cookie", "").split(";"))
        cookies = [value for name, _, value in pairs if name == self.server.cookie_name]
        if not self.server.access.admits(self.headers.get("X-Fsm-Token", ""), cookies):
            raise _Denied(HTTPStatus.UNAUTHORIZED, NO_ACCESS)

    def _enter(self) -> None:
        access = self.server.access
        if not access.redeem(self._text()):
            raise _Denied(HTTPStatus.UNAUTHORIZED, NO_ACCESS)
        cookie = f"{self.server.cookie_name}={access.cookie}; HttpOnly; SameSite=Strict; Path=/api"
        self._send_json(HTTPStatus.OK, {"token": access.token}, cookie)

    def _text(self) -> str:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            raise _Denied(HTTPStatus.LENGTH_REQUIRED, "The request does not say how long it is.")
        if len(length) > 10 or int(length) > MAX_BODY:
            raise _Denied(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"It is too long: the limit is {MAX_BODY:,} bytes.")
        try:
            return self.rfile.read(int(length)).decode()
        except UnicodeDecodeError:
            raise InputError("The request is not UTF-8 text.") from None

    def _act(self) -> object:
        flow = self.server.flow
        match self.path.split("/")[1:]:
            case ["api", "slices", id, name] if name in acts.SLICE_ACTS:
                id, act = content.find(flow.state, id).id, acts.SLICE_ACTS[name]
            case ["api", "run", name] if name in acts.RUN_ACTS:
                id, act = "", acts.RUN_ACTS[name]
            case ["api", "concerns", id, "close"]:
                act = acts.close_concern
            case _:
                raise _Denied(HTTPStatus.NOT_FOUND, "There is no such act.")
        outcome = act(flow, acts.Request(id, self._text(), self.headers.get("X-Fsm-Seen", "")))
        return {"outcome": outcome if isinstance(outcome, str) else ""}

    def _read(self) -> object:
        flow, timeline = self.server.flow, self.server.timeline
        match self.path.split("/")[1:]:
            case ["api", "pulse"]:
                status = flow.status()
                return {"step": status.step, "mark": content.mark_of(status), "driver": liveness_of(flow)}
            case ["api", "board"]:
                return content.summary(flow, timeline) | {"acts": acts.run_acts(flow, flow.state)}
            case ["api", "run", "confirmation"]:
                return acts.confirmation(flow)
            case ["api", "slices", id]:
                state = flow.state
                item = content.find(state, id)
                offer = {"acts": acts.slice_acts(flow, state, item), "seen": acts.task_seen(state, id)}
                return content.details(state, coming_run(flow.controller.where, state.run), item, timeline) | offer
            case ["api", "slices", id, "diffs", commit]:
                with History(flow.root) as history:
                    return diffs.diff(history, self._attempt(id, commit))
            case ["api", "slices", id, "diffs", commit, place] if place.isdecimal() and len(place) < 10:
                with History(flow.root) as history:
                    return diffs.file_body(history, self._attempt(id, commit), int(place))
        raise _Denied(HTTPStatus.NOT_FOUND, "There is nothing at this address.")

    def _attempt(self, id: str, commit: str) -> Attempt:
        for attempt in content.find(self.server.flow.state, id).attempts:
            if attempt.commit == commit:
                return attempt
        raise _Denied(HTTPStatus.NOT_FOUND, f"{id} has no attempt with this commit.")

    def _send_json(self, status: int, value: object, cookie: str = "") -> None:
        self._send(status, json.dumps(mask_json(value), separators=(",", ":")), "application/json", cookie)

    def _send(self, status: int, text: str, kind: str, cookie: str = "") -> None:
        body = text.encode()
        own = {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(len(body)),
            "Content-Security-Policy": f"{self.server.page.policy}; frame-ancestors 'none'",
        }
        self.send_response(status)
        for name, value in (HEADERS | own | ({"Set-Cookie": cookie} if cookie else {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The page asks twice a second, which would drown the terminal."""
