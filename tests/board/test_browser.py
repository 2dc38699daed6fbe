"""The page in Chromium and Firefox."""

import re
from datetime import date
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import fsm
from fsm.cli.output import printable
from tests.board.common import HOSTILE, at_gate, hostile, large, running, side_by_side
from tests.board.page import card, flight, marks, press, select
from tests.support import task

pytestmark = pytest.mark.browser


def test_slices_side_by_side_are_all_shown_and_decided_apart(project, server, page, expect):
    flow = side_by_side(project)
    page.set_viewport_size({"width": 1440, "height": 900})
    page.goto(server.new_address())
    (hold,) = flow.plan["d"].activity.hold
    said = {
        "a": ["gate", "waits for you", "Read and decide"],
        "b": ["gate", "waits for you", "Read and decide"],
        "c": ["awaiting user", "Which <b>?", "Answer"],
        "d": ["blocked", "1 of 1 in the merge queue", "src/d.txt", hold.way_out],
        "e": ["review", "reviewer's turn, held by rita"],
        "f": ["implement", "implementer's turn, held by ivan"],
    }
    for id, texts in said.items():
        for text in texts:
            expect(flight(page, id)).to_contain_text(text)
        expect(flight(page, id)).to_be_in_viewport()
    expect(page.locator("#run")).to_contain_text("6 slices in flight")
    expect(page.locator(".card.current")).to_have_count(6)

    select(page, "e")
    expect(page.locator("#buttons button")).to_have_text(["Comment"])
    select(page, "b")
    for text in ("Red check", "Review by", "Audit by"):
        expect(page.locator("#details")).to_contain_text(text)
    press(page, "Approve")
    expect(flight(page, "b")).to_contain_text("landing")
    select(page, "a")
    expect(page.locator("#buttons button")).to_have_text(["Comment", "Reject", "Approve"])
    project.write({"src/b.txt": "mine\n"})
    flow.advance()
    expect(flight(page, "b")).to_contain_text("2 of 2 in the merge queue")
    expect(page.locator(".column[data-tone=queued] .card code")).to_have_text(["d", "b"])
    assert marks(page) == {
        "working": [],
        "in_progress": ["c", "f"],
        "review": ["e"],
        "gate": ["a"],
        "queued": ["b", "d"],
    }

    page.fill("#note", "Say it twice.")
    press(page, "Reject")
    expect(flight(page, "a")).to_contain_text("implement")
    assert [flow.plan[id].attempts[0].approval.verdict for id in "ab"] == ["reject", "accept"]
    project.write({"src/b.txt": None, "src/d.txt": None})
    flow.advance()
    expect(page.locator("#flight [data-slice]")).to_have_count(4)
    assert marks(page) == {"working": [], "in_progress": ["a", "c", "f"], "review": ["e"]}


def test_an_update_keeps_the_selection_the_draft_and_the_caret(project, server, page, expect):
    at_gate(project)
    page.goto(server.new_address())
    select(page, "a")
    page.get_by_text("Agent turns").click()
    page.locator("#note").press_sequentially("Half typed")
    page.keyboard.press("Home")
    project.fsm("plan", "comment", "a", "From the terminal")
    project.fsm("approve", "a")
    expect(flight(page, "a")).to_contain_text("landing")
    expect(page.locator("#details")).to_contain_text("From the terminal")
    expect(page.locator("#buttons button")).to_have_text(["Comment"])
    expect(page.locator("#details .tokens")).to_be_visible()
    expect(card(page, "a")).to_have_attribute("aria-current", "true")
    page.keyboard.type("Still ")
    select(page, "b")
    expect(page.locator("#note")).to_have_value("")
    select(page, "a")
    expect(page.locator("#note")).to_have_value("Still Half typed")
    assert marks(page) == {"working": [], "gate": ["a"]}
    page.reload()
    expect(page.locator("#details h2")).to_have_text("Add a")


def test_the_keyboard_alone_reaches_an_act(project, server, page, expect):
    flow = fsm.Workflow.open(project)
    flow.plan.add(task("a", title="Wanted"), task("b", title="Other"), task("c", title="Wanted too"))
    page.goto(server.new_address())
    expect(page.locator(".card")).to_have_count(3)
    page.keyboard.type("/wanted")
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#details[data-slice=c]")).to_be_focused()
    for _ in range(12):
        if page.evaluate("document.activeElement.textContent") != "Release":
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(card(page, "c", "todo")).to_be_visible()
    page.keyboard.press("Escape")
    expect(card(page, "c")).to_be_focused()


@pytest.mark.parametrize("how", ["served", "exported"])
def test_hostile_text_stays_text(project, server, page, expect, how):
    hostile(project)
    project.fsm("board", "--export")
    page.goto(server.new_address() if how == "served" else (project.root / "board.html").as_uri())
    for view, kind in (("columns", ".card"), ("graph", ".node")):
        page.get_by_role("link", name=view).click()
        for n, text in enumerate(map(printable, HOSTILE)):
            page.click(f"{kind}[data-key=h{n}]")
            page.wait_for_selector(f"#details[data-slice=h{n}]")
            for place in (f"{kind}[data-key=h{n}] .title", "#details h2", ".comment .prose", "#details td .prose"):
                assert page.text_content(place) == text
    expect(page.locator("img, b")).to_have_count(0)
    expect(page.locator("script")).to_have_count(2)
    assert page.title() == "project: idle"


def test_the_export_works_from_a_file_with_no_request_and_no_button(project, page, expect):
    at_gate(project)
    project.fsm("board", "--export")
    requests, address = [], (project.root / "board.html").as_uri()
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    select(page, "a")
    page.get_by_text("Agent turns").click()
    for text in ("src/a.txt names a", "+grep -q a", "failed before the change", "Review by", "implementer"):
        expect(page.locator("#details")).to_contain_text(text)
    page.get_by_role("link", name="graph").click()
    expect(page.locator(".wire")).to_have_count(1)
    assert marks(page) == {"working": [], "gate": ["a"]}
    expect(page.locator("#connection")).to_contain_text(re.compile(rf"Exported .*{date.today().year}.*, at step \d+"))
    expect(page.locator("button, textarea")).to_have_count(0)
    assert set(requests) <= {address, "data:,"}  # the page and its empty icon


FOREIGN_SCRIPT = """async ([board, token]) => {
  const tried = (path, options) => fetch(board + path, { credentials: "include", ...options })
    .then((response) => response.text(), () => "");
  const post = { method: "POST", body: "{}" }, headers = { "X-Fsm-Token": token };
  const frame = Object.assign(document.createElement("iframe"), { src: board });
  await new Promise((onload) => document.body.append(Object.assign(frame, { onload })));
  return [
    await tried("/", {}),
    await tried("/api/board", {}),
    await tried("/api/board", { headers }),
    await tried("/api/slices/a/release", { ...post, headers }),
    await tried("/api/slices/a/release", { ...post, mode: "no-cors" }),
  ];
}"""


def test_a_page_on_another_port_can_neither_read_nor_act_nor_frame(project, server, page, expect, tmp_path):
    """Even though the browser holds the cookie, and the page has somehow learnt the token."""
    flow, own = fsm.Workflow.open(project), f"http://{server.hosts[0]}"
    flow.plan.add(task("a"))
    page.goto(server.new_address())
    expect(card(page, "a")).to_be_visible()
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text(f'<form method="post" action="{own}/api/slices/a/release"><button>Go')
    with running(
        ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    ) as other:
        foreign = page.context.new_page()
        foreign.goto(f"http://127.0.0.1:{other.server_port}/")
        assert foreign.evaluate(FOREIGN_SCRIPT, [own, server.access.token]) == [""] * 5
        assert foreign.frames[1].locator("#filter").count() == 0
        foreign.click("button")
        expect(foreign.locator("body")).to_contain_text("only its own page")
    assert flow.plan["a"].state == "scope"


def test_a_thousand_slices_can_be_found_followed_and_released(project, server, page, expect):
    flow = large(project, 1_000)
    page.goto(server.new_address())
    expect(page.locator(".card")).to_have_count(100)
    page.locator(".more").first.click()
    expect(page.locator(".card")).to_have_count(300)
    page.fill("#filter", "T998")
    expect(page.locator(".card")).to_have_count(1)
    select(page, "t998")
    press(page, "Release")
    expect(card(page, "t998", "todo")).to_be_visible()
    page.fill("#filter", "")
    page.get_by_role("link", name="graph").click()
    expect(page.locator("#graph-note")).to_contain_text("of 1,000 slices, around t998")
    chosen = page.locator(".node[data-key=t998]")
    expect(chosen).to_be_in_viewport()
    for need in flow.plan["t998"].task.needs:
        assert page.locator(f".node[data-key={need}]").bounding_box()["x"] < chosen.bounding_box()["x"]
    page.fill("#filter", "t101")
    expect(page.locator(".node[data-key=t101]")).to_be_in_viewport()
