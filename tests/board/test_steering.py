"""Questions, holds, missions and the person's other acts on the page, in Chromium and Firefox."""

import re

import pytest

import fsm
from tests.board.common import at_gate, play
from tests.board.page import button, card, flight, press, select, through_dialog
from tests.support import BRIEF, CHECK, board, play_until, task, verdict, worker, write_policy

pytestmark = pytest.mark.browser
QUESTION = {"version": 1, "summary": "I read both specs.", "outcome": "blocked", "question": "Which <b>?"}


def test_a_question_and_a_hold_say_who_what_and_what_was_tried(project, server, page, expect):
    flow = board(project, task("a"))
    flow.submit(flow.claim("ivan"), QUESTION)
    page.goto(server.new_address())
    for text in ("The implementer (ivan) asks about a", "Which <b>?", "So far: I read both specs."):
        expect(flight(page, "a")).to_contain_text(text)
    through_dialog(page, "Answer", "#flight", "That one.")
    expect(page.locator("#notices")).to_contain_text("You answered a: That one.")
    select(page, "a")
    expect(page.locator(".answer")).to_contain_text(re.compile(r"implementer asked about a.*Which <b>\?\sA: That one"))

    status = fsm.run(flow, worker=lambda turn: {"version": 1, "summary": "Changed nothing.", "outcome": "done"})
    assert status.state == "blocked"
    for text in (
        "fsm has stopped a",
        status.reasons[0].way_out,
        "implementer handed inChanged nothing.",
        "fsm refused",
    ):
        expect(page.locator("#details .stop")).to_contain_text(text)
    press(page, "Resume", "#run")
    expect(page.locator(".stop")).to_have_count(0)
    assert flow.status().continuation == "continue"


def test_a_mission_is_steered_from_its_confirmation_to_its_votes(project, server, page, expect):
    write_policy(project, "judges = 1\n")
    flow, scripted = fsm.Workflow.start(project, BRIEF), worker("a")
    page.goto(server.new_address())
    press(page, "Confirm", "#run")
    expect(page.locator("dialog")).to_contain_text(CHECK)
    page.keyboard.press("Escape")
    expect(button(page, "Confirm", "#run")).to_be_focused()
    assert not flow.state.run.confirmed
    through_dialog(page, "Confirm", "#run")

    flow.submit(flow.claim(), {"version": 1, "summary": "Looked around.", "question": "Which files?"})
    expect(page.locator("#status")).to_contain_text("The regrounder asks about the run")
    through_dialog(page, "Answer", "#run", "Only a.")
    through_dialog(page, "Amend", "#run", "They end in a newline.")
    expect(page.locator("#notices")).to_contain_text("Added B2: They end in a newline.")
    through_dialog(page, "Park", "#run")
    assert flow.status().state == "parked"
    press(page, "Resume", "#run")
    expect(page.locator("#notices")).to_contain_text("Resumed.")

    turn = play_until(flow, scripted, "judge")
    flow.submit(turn, verdict(turn, fails="B2", summary="One is missing."))
    page.locator("#views").get_by_role("link", name="mission").click()
    expect(page.locator("#votes")).to_contain_text("This objection stands:One is missing.")
    flow.waive("objection-stands", "It is there.")
    turn = play_until(flow, scripted, "judge")
    flow.submit(turn, verdict(turn, summary="All there.", concerns=["No <i>docs</i>."]))
    assert fsm.run(flow, worker=scripted).state == "done"
    said = {
        "#brief": ["Add some files.", "B1The files exist.", "B2They end in a newline."],
        "#checks": [CHECK, "pass"],
        "#votes": ["1 of 1 accept", "All there.", "rejectOne is missing."],
        "#answers": ["A: Only a."],
        "#concerns": ["No <i>docs</i>."],
        "#tokens": ["implementer~", "judge~", "SliceInCachedOuta~"],
    }
    for place, texts in said.items():
        for text in texts:
            expect(page.locator(place)).to_contain_text(text)
    through_dialog(page, "Close", "#concerns", "Not needed.")
    expect(page.locator("#concerns h2")).to_have_text("Open concerns: 0")
    assert [concern.closed for concern in flow.state.run.concerns] == ["Not needed."]


def test_a_slice_is_withdrawn_and_amended_and_escape_gives_the_focus_back(project, server, page, expect):
    flow = board(project, task("a", criteria=["One\nmore line", "Two"]), task("b", needs=["a"]))
    flow.advance()
    page.goto(server.new_address())
    select(page, "b")
    press(page, "Withdraw")
    expect(card(page, "b", "scope")).to_be_visible()

    select(page, "a")
    press(page, "Amend")
    page.get_by_label("Criterion 2").fill("")
    page.get_by_label("New criterion").fill("Three")
    flow.plan.comment("a", "An update behind the dialog")
    expect(page.locator("#details")).to_contain_text("An update behind the dialog")
    page.keyboard.press("Escape")
    expect(button(page, "Amend")).to_be_focused()
    through_dialog(page, "Amend", "#acts")
    assert flow.plan["a"].contract.criteria == ("One\nmore line", "Three")
    page.focus("#note")
    page.keyboard.press("Escape")
    expect(card(page, "a")).to_be_focused()


def test_what_waits_comes_first_and_the_newest_done_and_the_next_are_named(project, server, page, expect):
    lanes = {"old": "auto", "new": "auto", "dropped": "approve", "busy": "auto", "asks": "auto"}
    later = task("near", needs=["asks"]), task("far", needs=["near"], priority=9)
    flow = board(project, *(task(id, lane=lane) for id, lane in lanes.items()), *later, policy="jobs = 5\n")
    for id in ("old", "new", "dropped"):
        play(flow, worker(id), id, 1)
    flow.plan.cancel("dropped")
    play(flow, lambda turn: QUESTION, "asks", 1)
    flow.plan.add(task("free"), release=True)
    page.goto(server.new_address())
    expect(page.locator("#flight td:first-child")).to_have_text(["asks", "busy"])
    for state, ids in {
        "in_progress": ["asks", "busy"],
        "done": ["new", "old"],
        "todo": ["free", "far", "near"],
    }.items():
        expect(page.locator(f".column[data-tone={state}] .card code")).to_have_text(ids)
    expect(card(page, "new")).to_contain_text(re.compile(r"20\d\d.*\d:\d\d"))
    expect(page.locator("#upcoming")).to_have_text("Next slice: free")
    select(page, "dropped")
    expect(page.locator("#details summary", has_text="Attempt 1")).to_contain_text("cancelled")
    expect(page.locator("#body")).not_to_contain_text("reject")
    select(page, "asks")
    expect(page.locator("#held-up")).to_have_text("2 slices: near, far")


def test_the_page_works_at_380_pixels(project, server, page, expect):
    flow = at_gate(project)
    flow.plan.edit("c", title="W" * 200)
    page.set_viewport_size({"width": 380, "height": 700})
    page.goto(server.new_address())
    sticks_out = """() => [...document.querySelectorAll("body *")]
      .filter((node) => !node.closest("#graph-area") && node.getBoundingClientRect().right > 380.5).length"""
    for view, selector in {
        "run": "#checks",
        "workflow": "#workflow .state",
        "graph": ".node",
        "columns": ".card",
    }.items():
        page.click(f"#views [data-key={view}]")
        expect(page.locator(selector).first).to_be_visible()
        assert page.evaluate(sticks_out) == 0, view
    page.get_by_role("link", name="Read and decide").click()
    expect(page.locator("#decision .added").first).to_be_in_viewport()
    expect(button(page, "Approve")).to_be_in_viewport(ratio=1)
    assert page.evaluate(sticks_out) == 0
    press(page, "Approve")
    expect(page.locator("#outcome")).to_contain_text("Approved a")
    page.get_by_role("link", name="Close").click()
    press(page, "Park", "#run")
    expect(button(page, "Park", "dialog")).to_be_in_viewport(ratio=1)
