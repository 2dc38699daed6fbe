"""The page says when nothing works on the run or the server is away, and opens in a new tab."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

import fsm
from tests.board.page import button, card, flight, select
from tests.support import board, task

pytestmark = pytest.mark.browser


@contextmanager
def started(project, *arguments):
    command = [sys.executable, "-m", "fsm", "-C", project.root, *arguments]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_suspended_or_killed_run_is_shown_as_such(project, server, page, expect, tmp_path):
    board(project, task("a"))
    (waiting := tmp_path / "waiting").touch()
    worker = f"sh -c 'while test -e {waiting}; do sleep 0.2; done'"
    page.goto(server.new_address())
    try:
        with started(project, "run", "--worker", worker) as run:
            expect(flight(page, "a")).to_contain_text("implementer's turn, held by")
            expect(page.locator("#stopped")).to_have_count(0)
            run.send_signal(signal.SIGSTOP)
            expect(page.locator("#stopped")).to_have_text("Suspended fsm run is suspended. Type fg in its terminal.")
        expect(page.locator("#stopped")).to_contain_text("Stopped No run is going. To go on, run fsm run")
        expect(flight(page, "a")).to_contain_text("stopped at the implementer's turn")
    finally:
        waiting.unlink()


def test_a_suspended_or_ended_server_is_not_connected(project, page, expect):
    fsm.Workflow.open(project).plan.add(task("a"))
    with started(project, "board", "--no-browser", "--json") as server:
        page.goto(json.loads(server.stdout.readline())["url"])
        select(page, "a")
        page.fill("#note", "A draft")
        server.send_signal(signal.SIGSTOP)
        expect(page.locator("#connection")).to_have_text("not connected")
        expect(page.locator("#trouble")).to_contain_text("type `fg`")
        expect(button(page, "Release")).to_be_disabled()
        server.send_signal(signal.SIGCONT)
        expect(page.locator("#connection")).to_have_text("connected")
        expect(button(page, "Release")).to_be_enabled()
    expect(page.locator("#trouble")).to_contain_text("run `fsm board`")
    expect(page.locator("#details h2")).to_have_text("Add a")
    expect(page.locator("#note")).to_have_value("A draft")


def test_a_slice_opens_in_a_new_tab_and_in_no_other_browser(project, server, browser, page, expect):
    fsm.Workflow.open(project).plan.add(task("a"))
    address = server.new_address()
    page.goto(address)
    link = card(page, "a").evaluate("link => link.href")
    assert "ticket" not in page.url + link
    tab = page.context.new_page()
    tab.goto(link)
    expect(tab.locator("#details h2")).to_have_text("Add a")
    assert tab.evaluate("localStorage.length + document.cookie.length") == 0
    with browser.new_context() as elsewhere:
        stranger = elsewhere.new_page()
        stranger.goto(address)
        expect(stranger.locator("#trouble")).to_contain_text("press Enter")
        stranger.goto(server.new_address())
        expect(card(stranger, "a")).to_be_visible()
