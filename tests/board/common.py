"""Boards to look at, and a client that behaves as the page does."""

import http.client
import json
import random
import threading
from contextlib import contextmanager

import fsm
from fsm.board.server import BoardServer
from tests.support import board, task, worker

HOSTILE = (
    "<img src=x onerror=\"document.title='ran'\"><b>bold</b>",
    "</script><script>document.title='ran'</script><!--<script>",
    'a --> b; click a call x() %%{init: {}}%% "]) $script ${name}',
    "\x1b[2J\x1b]0;title\x07 \u202eevil",
    "Fix\n\nFsm-Slice: other",
)


def at_gate(project):
    """`a` waits for a person, `b` needs it, and `c` is not released."""
    flow = board(project, task("a", lane="approve"), task("b", needs=["a"]))
    flow.plan.add(task("c"))
    assert fsm.run(flow, worker=worker("a", "b")).state == "gate"
    return flow


def play(flow, scripted, id, turns):
    for _ in range(turns):
        turn = flow.claim(slice=id)
        flow.submit(turn, scripted(turn))


def side_by_side(project):
    """`a` and `b` are at their gates, `c` asks, a file of the person's keeps `d` from landing, and two are held."""
    lanes = {"a": "approve", "b": "approve", "c": "auto", "d": "auto", "e": "approve", "f": "auto"}
    flow = board(project, *(task(id, lane=lane) for id, lane in lanes.items()), policy="jobs = 6\n")
    project.write({"src/d.txt": "mine\n"})
    for id, turns in {"a": 3, "b": 3, "d": 1, "e": 1}.items():
        play(flow, worker(id), id, turns)
    play(flow, lambda turn: {"version": 1, "summary": "?", "outcome": "blocked", "question": "Which <b>?"}, "c", 1)
    flow.claim("rita", slice="e")
    flow.claim("ivan", slice="f")
    return flow


def hostile(project):
    flow = fsm.Workflow.open(project)
    for n, text in enumerate(HOSTILE):
        flow.plan.add(task(f"h{n}", title=text, spec=text, criteria=[text], needs=[f"h{n - 1}"] if n else []))
        flow.plan.comment(f"h{n}", text)
    return flow


def large(project, size):
    """Each slice needs up to two of the thirty before it, and every third is released."""
    chance, flow = random.Random(1), fsm.Workflow.open(project)
    earlier = ([f"t{m}" for m in range(max(0, n - 30), n)] for n in range(size))
    flow.plan.add(*(task(f"t{n}", needs=chance.sample(ids, min(len(ids), n % 3))) for n, ids in enumerate(earlier)))
    flow.plan.release(*(f"t{n}" for n in range(0, size, 3)))
    return flow


@contextmanager
def running(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def served(project, **options):
    return running(BoardServer(fsm.Workflow.open(project, **options)))


class Client:
    def __init__(self, address):
        self.host, _, self.ticket = address.removeprefix("http://").partition("/#ticket=")
        self.headers = {"Origin": f"http://{self.host}"}

    def send(self, method, path, body=None, headers=None):
        """A header that is None is left out."""
        connection = http.client.HTTPConnection(self.host, timeout=60)
        given = {name: value for name, value in (self.headers | (headers or {})).items() if value is not None}
        connection.request(method, path, body, given)
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def post(self, path, text="", headers=None):
        return self.send("POST", path, text.encode(), headers)

    def decide(self, id, act, text=""):
        commit = self.read(f"/api/slices/{id}")["attempts"][-1]["commit"]
        return self.post(f"/api/slices/{id}/{act}", text, {"X-Fsm-Seen": commit})

    def read(self, path):
        response = self.send("GET", path)
        assert response.status == 200, response.text
        return json.loads(response.text)

    def enter(self):
        response = self.post("/api/enter", self.ticket)
        self.headers["X-Fsm-Token"] = json.loads(response.text)["token"]
        self.headers["Cookie"] = response.headers["Set-Cookie"].partition(";")[0]
        return self
