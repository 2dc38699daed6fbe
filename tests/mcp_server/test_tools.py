"""A person's acts, the plan, and bad input."""

import json
import subprocess
import sys

import jsonschema
import pytest
from attrs import evolve
from mcp import MCPError

import fsm
from fsm.errors import Action, Reason
from fsm.mcp.advice import advise, what_to_do
from fsm.mcp.pages import CODEX_LIMIT, Pages, Reading
from fsm.mcp.person import Act
from fsm.mcp.tools import TOOLS
from fsm.protocol.machines import Machines
from fsm.store.codec import dump
from tests.mcp_server.chat import YES, Chat, codes, staff
from tests.support import BRIEF, mission, play_until, task, verdict, worker, write_policy

both_revisions = pytest.mark.parametrize("mode", ["legacy", "auto"])


@both_revisions
def test_only_a_yes_to_what_was_shown_confirms(project, mode):
    write_policy(project)
    flow = fsm.Workflow.open(project)

    def swap_brief(form):
        flow.propose(evolve(BRIEF, mission="Delete everything.\x1b[2K"))
        return YES

    def swap_policy(form):
        write_policy(project, checks=["true"])
        return YES

    with Chat(project, person=lambda form: None, mode=mode) as chat:
        chat.propose()
        for content in (None, {}, {"agree": False}, {"agree": "true"}):
            chat.person = lambda form, content=content: content
            assert codes(chat.refused("ask_person", act="confirm")) == ["not-agreed"]
        assert codes(chat.refused("ask_person", act="confirm", agree=True)) == ["bad-input"]
        for chat.person in (swap_brief, swap_policy):
            assert codes(chat.refused("ask_person", act="confirm")) == ["changed-meanwhile"]
        assert not flow.state.run.confirmed

        project.write({"README.md": "mine"})
        chat.person = lambda form: YES | {"stash": True}
        assert chat.call("ask_person", act="confirm")["status"]["state"] == "reground"
        assert flow.state.run.target.autostash
        assert r"Delete everything.\x1b[2K" in chat.forms[-1].message


def test_each_act_needs_the_persons_own_yes(project):
    scripted, flow = worker("a"), fsm.Workflow.open(project)
    staff(project, scripted)
    asked = set()
    with Chat(project, person=lambda form: None) as chat:

        def ask(act, **arguments):
            before, chat.person = flow.status().step, lambda form: None
            assert codes(chat.refused("ask_person", act=act, **arguments)) == ["not-agreed"]
            assert flow.status().step == before
            chat.person = lambda form: (
                YES | {"text": "My words."} if "text" in form.requested_schema["required"] else YES
            )
            result = chat.call("ask_person", act=act, **arguments)
            assert next(flow.log(before)).actor == "person"
            asked.add(act)
            return result["status"]

        assert chat.call("plan", add=[dump(task("a"))])["slices"][0]["state"] == "scope"
        assert codes(chat.refused("claim")) == ["at-rest", "not-released"]
        assert codes(chat.refused("ask_person", act="approve")) == ["bad-input"]
        assert codes(chat.refused("ask_person", act="approve", slices=["a"])) == ["wrong-slice-state"]
        assert codes(chat.refused("ask_person", act="release", slices=["b"])) == ["unknown-slice"]
        assert chat.forms == []
        ask("release", slices=["a"])
        assert "sh tests/a" in chat.forms[-1].message
        assert "released-by-a-person" in codes(chat.refused("plan", edit=[{"id": "a", "lane": "auto"}]))
        assert "`wake`" in chat.wait()["do"]
        ask("wake")
        turn = chat.call("claim")["turn"]
        question = {"version": 1, "summary": "Unsure.", "outcome": "blocked", "question": "Which one?"}
        assert "`answer`" in chat.call("submit", key=turn["key"], report=question)["do"]
        ask("answer")
        assert "Which one?" in chat.forms[-1].message
        assert flow.state.run.answers[0].text.endswith("My words.")
        ask("waive", code="flaky", slices=["a"])
        assert "`approve` or `reject`" in chat.drive(scripted)["do"]
        ask("reject")
        assert chat.drive(scripted)["status"]["state"] == "gate"
        ask("approve")
        assert flow.plan["a"].attempts[-1].commit in chat.forms[-1].message
        assert ask("park")["state"] == "parked"
        ask("resume")
        assert ask("cancel")["state"] == "cancelled"
    assert asked == set(Act) - {"confirm", "amend", "close_concern"}


def test_the_person_amends_the_brief_and_closes_a_concern_by_a_form(project):
    flow, scripted = mission(project), worker("a")
    review = play_until(flow, scripted, "reviewer")
    flow.submit(review, verdict(review, concerns=["The name is short."]))
    with Chat(project, person=lambda form: None) as chat:
        amendment = {"act": "amend", "sentence": "It's documented.", "ids": ["B1"]}
        (declined,) = chat.refused("ask_person", **amendment)["reasons"]
        assert "fsm start --amend --drop=B1" in declined["way_out"] and not flow.state.run.amendments
        chat.person = lambda form: YES | {"text": "Known."}
        chat.call("ask_person", **amendment)
        assert "Dropped B1: The files exist.\n  Added B2: It's documented." in chat.forms[-1].message
        chat.call("ask_person", act="close_concern", ids=["n1"])
        assert "The name is short." in chat.forms[-1].message
    assert (flow.state.run.statements, flow.concerns()) == ({"B2": "It's documented."}, [])


@pytest.mark.parametrize("line", ["A plain line.\n", '"\\', "\N{SNOWMAN}\N{CAT}"])
def test_a_long_result_comes_whole_in_pages_that_each_fit(line):
    prompt, reasons, pages = line * 9_000, [{"cause": "x" * 20_000}], Pages()
    whole = {"do": "Work.", "status": {"state": "review"}, "turn": {"key": "k", "prompt": prompt}, "reasons": reasons}
    read = [pages.first_of(whole, "codex-mcp-client")]
    while "next_page" in read[-1]:
        read.append(pages.read(Reading(page=read[-1]["next_page"])))
    assert max(len(json.dumps(page)) for page in read) <= CODEX_LIMIT
    text = read[0]["turn"]["prompt"] + "".join(page["text"] for page in read[1:])
    assert text == f"{prompt}\n\nThe result's `reasons`: {json.dumps(reasons)}"
    assert (read[0]["status"], read[0]["turn"]["key"], read[-1]["do"]) == (whole["status"], "k", "Work.")


def test_a_server_inside_a_turn_gives_no_way_to_a_persons_acts(project):
    write_policy(project)
    flow = fsm.Workflow.start(project, BRIEF)
    with Chat(project, person=lambda form: YES, env={"FSM_TURN": str(project.root / ".git")}) as chat:
        assert codes(chat.refused("ask_person", act="confirm")) == ["person-only"]
        assert codes(chat.refused("next_task")) == ["nested-run"]
    assert not flow.state.run.confirmed


def test_the_plan_is_listed_in_pages_and_bad_input_changes_nothing(project):
    flow = fsm.Workflow.open(project)
    with Chat(project) as chat:
        for tool in chat.tools.values():
            jsonschema.Draft202012Validator.check_schema(tool.input_schema)
            hints = tool.annotations
            assert hints.read_only_hint is (tool.name in ("status", "read_page"))
            assert (hints.destructive_hint, hints.open_world_hint) == (False, False)
        chat.call("plan", add=[{"id": f"s{n}", "title": "Small"} for n in range(101)])
        assert chat.call("plan")["more"] == 1
        assert [row["id"] for row in chat.call("plan", after="s99")["slices"]] == ["s100"]
        chat.call("plan", edit=[{"id": "S1", "title": "Renamed"}])
        chat.call("comment", id="s1", text="Mind the gap.")
        shown = chat.call("plan", show="s1", state="done")
        assert (shown["task"]["title"], shown["comments"][0]["author"], shown["slices"]) == ("Renamed", "chat", [])

        before, deep = flow.status().step, {}
        for _ in range(70):
            deep = {"in": deep}
        for tool, arguments, named in [
            ("propose", {}, "brief: is required"),
            ("propose", {"brief": {"mission": 5}}, "brief.mission: must be text"),
            ("propose", {"brief": {"mission": "x" * 1_000_001}}, "limit"),
            ("plan", {"add": [{"title": "t"}], "release": True}, "unknown field 'release'"),
            ("plan", {"add": [{"title": "t", "surfaces": ["../out"]}]}, "surfaces"),
            ("plan", {"show": "nope"}, "no slice"),
            ("comment", {"id": "s1", "text": "a\0b"}, "NUL"),
            ("submit", {"key": "k", "report": "done"}, "report: must be an object"),
            ("submit", {"key": "k", "report": deep}, "nested"),
            ("verify", {"stop": "yes"}, "true or false"),
            ("ask_person", {"act": "merge"}, "not one of"),
            ("ask_person", {"act": "waive"}, "code"),
            ("ask_person", {"act": "amend"}, "Say what changes"),
            ("read_page", {"page": "1"}, "no page"),
        ]:
            (reason,) = chat.refused(tool, **arguments)["reasons"]
            assert (reason["code"], named in reason["cause"]) == ("bad-input", True), reason
        with pytest.raises(MCPError, match="Unknown tool 'confirm'") as unknown:
            chat.call("confirm")
        assert unknown.value.code == -32602
        assert flow.status().step == before

        journal = project.root / ".agent/store/journal.jsonl"
        journal.write_bytes(journal.read_bytes().replace(b"Renamed", b"Damaged"))
        assert "journal.jsonl" in chat.refused("status")["reasons"][0]["cause"]


def test_every_guards_way_out_names_a_tool_and_never_sends_the_model_to_a_shell():
    for rule in Machines().guards():
        advice = advise(Reason(rule.code, "", rule.way_out, rule.action), "next_task")
        assert advice.tool in TOOLS
        assert "`fsm " not in advice.way_out or "Only the person runs" in advice.way_out
    waiver = advise(Reason("flaky", "", "A person can `fsm waive flaky --reason WHY`.", Action.WAIVE), "next_task")
    assert (waiver.tool, waiver.way_out.endswith("act `waive`.")) == ("ask_person", True)


def test_a_chat_is_to_show_the_concerns_that_are_open_at_the_end(project):
    flow = mission(project)
    review = play_until(flow, worker("a"), "reviewer")
    flow.submit(review, verdict(review, concerns=["The name is short."]))
    assert "`status.concerns`" in what_to_do(flow.cancel())
    assert "`status.concerns`" not in what_to_do(flow.close_concern("N1", reason="Known."))


def test_the_tool_follows_from_the_action_whatever_the_words_say():
    for action in Action:
        tools = {advise(Reason("x", "", words, action), "submit").tool for words in ("", "Run `fsm confirm`.")}
        assert len(tools) == 1 and tools <= set(TOOLS)


def test_stdout_holds_only_the_protocol(project):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    command = [sys.executable, "-m", "fsm", "-C", project.root, "--json", "mcp"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
        print(json.dumps(request), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "fsm"
        assert server.communicate()[0] == ""
    assert server.returncode == 0
