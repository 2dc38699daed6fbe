"""The served board, over real HTTP."""

import json
import os
import signal
import subprocess
import sys

import pytest

import fsm
from fsm.board import content, diffs
from fsm.board.server import MAX_BODY
from fsm.cli.main import main
from fsm.protocol.fields import MAX_PROSE
from fsm.testing.scripted import ScriptedWorker
from tests.board.common import Client, at_gate, play, served, side_by_side
from tests.support import BRIEF, board, task, work, worker, write_policy


@pytest.fixture
def flow(project):
    flow = fsm.Workflow.open(project)
    flow.plan.add(task("a", title="Telltale"))
    return flow


def test_a_board_with_no_plan_says_so_and_writes_nothing(project, client):
    assert "the plan is empty" in client.read("/api/board")["idle_because"]
    assert not (project.root / ".agent").exists()


def test_a_slice_at_the_gate_is_shown_whole_and_approved(project, client):
    flow = at_gate(project)
    shown = client.read("/api/board")
    assert (shown["status"]["state"], shown["status"]["slice"]) == ("gate", "a")
    assert [(card["state"], card["waits"]) for card in shown["slices"]] == [
        ("gate", []),
        ("todo", ["a"]),
        ("scope", []),
    ]
    acts = {id: client.read(f"/api/slices/{id}")["acts"] for id in "abc"}
    assert acts == {
        "a": ["comment", "reject", "approve"],
        "b": ["comment", "amend", "withdraw"],
        "c": ["comment", "amend", "release"],
    }
    details = client.read("/api/slices/a")
    (attempt,) = details["attempts"]
    assert attempt["proof"]["red_gate"] == "red"
    verdicts = [(stage, said["verdict"]) for stage, said in attempt["verdicts"].items()]
    assert verdicts == [("review", "accept"), ("audit", "accept")]
    assert [turn["role"] for turn in details["turns"]] == ["implementer", "reviewer", "auditor"]
    files = client.read(f"/api/slices/a/diffs/{attempt['commit']}")["files"]
    assert [(file["path"], file["body"]["lines"][1]) for file in files] == [
        ("src/a.txt", "+a"),
        ("tests/a", "+grep -q a src/a.txt"),
    ]
    assert client.send("GET", f"/api/slices/a/diffs/{attempt['contract']['basis']}").status == 404

    refused = client.post("/api/slices/b/approve", headers={"X-Fsm-Seen": attempt["commit"]})
    (reason,) = json.loads(refused.text)["reasons"]
    assert (refused.status, reason["code"]) == (409, "wrong-slice-state")
    assert reason["cause"] and reason["way_out"]
    assert client.decide("a", "reject", " ").status == 400
    assert client.post("/api/slices/a/approve").status == 400  # it names no commit
    assert client.decide("a", "approve", "Fine.").status == 200
    assert flow.plan["a"].attempts[0].approval.note == "Fine."
    assert client.read("/api/slices/a")["acts"] == ["comment"]


def test_each_slice_in_flight_has_its_own_place_and_acts(project, client):
    flow = side_by_side(project)
    shown = client.read("/api/board")
    places = {card["id"]: card["state"] for card in shown["slices"]}
    assert places == {"a": "gate", "b": "gate", "c": "in_progress", "d": "queued", "e": "review", "f": "in_progress"}
    assert set(places.values()) <= set(shown["columns"])
    assert (shown["run_state"], shown["queue"]) == ("working", ["d"])
    assert client.read("/api/slices/f")["frozen"]["digest"] == flow.plan["f"].assignment.digest

    def to_decide():
        return [id for id in places if "approve" in client.read(f"/api/slices/{id}")["acts"]]

    assert to_decide() == ["a", "b"]
    assert client.decide("b", "approve").status == 200
    assert to_decide() == ["a"]


def test_a_rework_shows_its_whole_diff_and_a_rejected_attempt_may_be_gone(project, client):
    flow = at_gate(project)
    assert client.decide("a", "reject", "Say it twice.").status == 200
    fsm.run(flow, worker=worker("a"))
    first, second = client.read("/api/slices/a")["attempts"]
    assert first["outcome"] == "rejected"
    assert "Say it twice." in second["contract"]["criteria"][-1]

    def diffs():
        project.git("gc", "-q", "--prune=now")
        attempts = client.read("/api/slices/a")["attempts"]
        return [client.read(f"/api/slices/a/diffs/{attempt['commit']}") for attempt in attempts]

    rejected, reworked = diffs()
    assert [file["body"]["lines"][1:] for file in rejected["files"]] == [["+a"], ["+grep -q a src/a.txt"]]
    assert [file["body"]["lines"][1:] for file in reworked["files"]] == [["+a again"], ["+grep -q a src/a.txt"]]
    flow.approve("a")
    flow.advance()
    rejected, landed = diffs()
    assert landed["files"] == reworked["files"]
    assert rejected["files"] == [] and "no longer in the repository" in rejected["note"]


def test_release_and_comment_are_a_persons_steps(flow, client):
    longest = "\N{ROCKET}" * MAX_PROSE
    assert client.post("/api/slices/a/comment", longest).status == 200
    assert client.post("/api/slices/a/release").status == 200
    assert (flow.plan["a"].state, flow.plan["a"].comments[0].text) == ("todo", longest)
    assert {step.actor for step in flow.log()} == {"person"}
    assert "wrong-slice-state" in client.post("/api/slices/a/release").text


def test_a_board_started_inside_a_turn_cannot_act(project, flow, monkeypatch):
    monkeypatch.setenv("FSM_TURN", str(project.root / ".git"))
    with served(project) as server:
        assert "nested-run" in Client(server.new_address()).enter().post("/api/slices/a/release").text
    assert flow.plan["a"].state == "scope"


def test_a_step_of_another_process_is_seen(project, flow, client):
    before = client.read("/api/pulse")["step"]
    project.fsm("plan", "release", "a")
    assert client.read("/api/pulse")["step"] == before + 1
    assert client.read("/api/board")["slices"][0]["state"] == "todo"


def test_details_and_diffs_are_bounded(project, client, monkeypatch):
    long = "a" + "x" * 5_000 + "\n" + "line\n" * diffs.LONG_FILE_LINES
    flow = board(project, task("a", lane="auto"), policy="[slices]\nmax_lines = 9000\n")
    fsm.run(flow, worker=ScriptedWorker([], {"a": work("a", long)}))
    monkeypatch.setitem(content.LATEST, "comments", 2)
    for text in "123":
        flow.plan.comment("a", text)
    details = client.read("/api/slices/a")
    assert ([each["text"] for each in details["comments"]], details["totals"]["comments"]) == (["2", "3"], 3)
    address = f"/api/slices/a/diffs/{details['attempts'][0]['commit']}"
    listed = [(file["path"], file["folded"], bool(file["body"])) for file in client.read(address)["files"]]
    assert listed == [("src/a.txt", "long", False), ("tests/a", "", True)]
    assert client.read(f"{address}/0") == {
        "lines": ["@@ -0,0 +1,1001 @@", *(f"+{x}" for x in long.split())],
        "left_out": 0,
    }
    monkeypatch.setattr(diffs, "MOST_LINES", 1_000)
    assert client.read(f"{address}/0")["left_out"] == 2
    assert client.send("GET", f"{address}/2").status == 400


def test_an_act_on_what_has_changed_since_it_was_shown_is_refused(project, client):
    write_policy(project)
    flow = fsm.Workflow.start(project, BRIEF)
    flow.plan.add(task("a"))
    seen = {"run/confirm": client.read("/api/run/confirmation"), "slices/a/amend": client.read("/api/slices/a")}
    write_policy(project, checks=["true"])
    flow.plan.edit("a", spec="Edited elsewhere.")
    step = flow.status().step
    for path, shown in seen.items():
        assert (
            "changed-meanwhile" in client.post(f"/api/{path}", '{"spec": "Mine."}', {"X-Fsm-Seen": shown["seen"]}).text
        )
    assert flow.status().step == step

    flow.confirm()
    flow.submit(flow.claim(), {"version": 1, "summary": "?", "question": "Which files?"})
    asked = client.read("/api/board")["stops"][""]["seen"]
    flow.answer("All.")
    flow.submit(flow.claim(), {"version": 1, "summary": "?", "question": "Delete them?"})
    assert "changed-meanwhile" in client.post("/api/run/answer", "Yes.", {"X-Fsm-Seen": asked}).text


@pytest.mark.parametrize(("lane", "expected"), [("auto", "urgent"), ("approve", "later")])
def test_the_slice_named_as_next_is_the_one_that_a_run_takes(project, client, lane, expected):
    flow = board(
        project, task("first", lane=lane, priority=1), task("later"), task("urgent", needs=["first"], priority=5)
    )
    assert client.read("/api/board")["upcoming"] == {"slice": "first", "after": ""}
    flow.advance()
    assert client.read("/api/board")["upcoming"] == {"slice": expected, "after": "first"}
    play(flow, worker("first"), "first", 1 if lane == "auto" else 3)
    assert flow.claim().slice == expected


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"X-Fsm-Token": None}, 401),
        ({"X-Fsm-Token": "wrông"}, 401),
        ({"Cookie": None}, 401),
        ({"Host": "board.example"}, 403),
        ({"Host": "board.example", "Origin": "http://board.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_a_stranger_can_neither_read_nor_act(flow, client, headers, status):
    for path in ("/api/pulse", "/api/board", "/api/slices/a"):
        response = client.send("GET", path, headers=headers)
        assert (response.status, "Telltale" in response.text) == (status, False)
    assert client.post("/api/slices/a/release", headers=headers).status == status
    assert flow.plan["a"].state == "scope"


def test_an_act_needs_a_post_with_an_origin(flow, client):
    assert client.post("/api/slices/a/release", headers={"Origin": None}).status == 403
    assert client.send("GET", "/api/slices/a/release").status == 404
    assert flow.plan["a"].state == "scope"


def test_another_programs_cookies_do_no_harm(client):
    client.headers["Cookie"] = f'odd={{"a": 1}}; {client.headers["Cookie"]}; bare'
    assert client.read("/api/pulse")["step"] == 0


def test_a_ticket_works_once_and_only_the_latest(server):
    old, new = Client(server.new_address()), Client(server.new_address())
    assert old.post("/api/enter", old.ticket).status == 401
    assert new.send("GET", "/api/board", headers={"X-Fsm-Token": new.ticket}).status == 401
    assert "HttpOnly; SameSite=Strict" in new.post("/api/enter", new.ticket).headers["Set-Cookie"]
    assert [new.post("/api/enter", ticket).status for ticket in (new.ticket, "")] == [401, 401]


def test_the_page_holds_no_data_or_secret_and_cannot_be_framed(flow, server):
    stranger = Client(server.new_address())
    page = stranger.send("GET", "/")
    assert server.server_address[0] == "127.0.0.1"
    assert not [text for text in ("Telltale", server.access.token, stranger.ticket) if text in page.text]
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert not [name for name in page.headers if name.startswith("Access-Control")]


@pytest.mark.parametrize(
    ("body", "length", "status"),
    [
        pytest.param(b"", str(MAX_BODY + 1), 413, id="too long"),
        pytest.param(b"", "9" * 5_000, 413, id="absurdly long"),
        pytest.param(b"", "-1", 411, id="negative length"),
        pytest.param(b"\xff", None, 400, id="not text"),
        pytest.param(b"a\0", None, 400, id="NUL"),
        pytest.param(b"", None, 400, id="empty"),
        pytest.param(b"x" * (MAX_PROSE + 1), None, 400, id="long comment"),
    ],
)
def test_a_bad_body_is_refused_with_a_message(flow, client, body, length, status):
    response = client.send("POST", "/api/slices/a/comment", body, {"Content-Length": length})
    assert (response.status, bool(json.loads(response.text)["error"])) == (status, True)
    assert flow.plan["a"].comments == ()


def test_the_command_opens_a_browser_prints_a_new_address_on_enter_and_stops(project, flow, tmp_path, monkeypatch):
    opened = tmp_path / "opened"
    os.mkfifo(opened)
    monkeypatch.setenv("BROWSER", f'sh -c \'echo "$0" > "{opened}"\' %s')
    command = [sys.executable, "-m", "fsm", "-C", project.root, "board", "--json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A test run in the background would hand down an ignored SIGINT.
    with subprocess.Popen(
        command, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **pipes
    ) as process:
        try:
            address = json.loads(process.stdout.readline())["url"]
            assert opened.read_text().strip() == address
            first = Client(address).enter()
            print(file=process.stdin, flush=True)
            second = Client(json.loads(process.stdout.readline())["url"]).enter()
            assert first.read("/api/pulse")["step"] == second.read("/api/pulse")["step"] == 1
            process.send_signal(signal.SIGINT)
            rest = "".join(process.communicate(timeout=60))
        finally:
            process.kill()
    assert process.returncode == 0
    assert first.headers["X-Fsm-Token"] not in address + rest


def test_a_bad_or_taken_port_is_named(project, server, monkeypatch, capsys):
    monkeypatch.chdir(project.root)
    assert main(["board", "--no-browser", "--port", "70000"]) == 2
    assert main(["board", "--no-browser", "--port", str(server.port)]) == 1
    assert f"--port {server.port}" in capsys.readouterr().err
