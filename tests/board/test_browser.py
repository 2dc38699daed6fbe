"""The page in Chromium."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import fsm
from fsm.cli.output import printable
from tests.board.chromium import chromium
from tests.board.common import HOSTILE, at_gate, hostile, large, running, served, side_by_side
from tests.support import board, mission, task, worker

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect


@pytest.fixture
def page(browser):
    """Fails the test on a script error, or on a breach of the page's own content policy."""
    with browser.new_context(viewport={"width": 1440, "height": 800}) as context:
        page, problems = context.new_page(), []
        page.on("pageerror", problems.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
        yield page
        assert problems == []


def card(page, id, state=None):
    return page.locator(f".column{f'[data-tone={state}]' if state else ''} .card[data-key={id}]")


def select(page, id):
    card(page, id).click()
    page.wait_for_selector(f"#details[data-slice={id}]")


def press(page, name):
    page.get_by_role("button", name=name).click()


def flight(page, id):
    return page.locator(f"#flight [data-slice={id}]")


def marks(page):
    """The diagram's lit states, each with the slices in it."""
    page.get_by_role("link", name="workflow").click()
    page.wait_for_selector("#workflow")
    lit = page.locator("#workflow [aria-current]").all()
    return {box.get_attribute("data-name"): box.locator("a").all_text_contents() for box in lit}


def test_slices_side_by_side_are_all_shown_and_decided_apart(project, server, page, expect):
    flow = side_by_side(project)
    page.goto(server.new_address())
    (hold,) = flow.plan["d"].activity.hold
    said = {
        "a": ["gate", "waits for you", "fsm approve a"],
        "b": ["gate", "waits for you", "fsm approve b"],
        "c": ["awaiting user", "Which <b>?", "fsm answer --slice c"],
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
    expect(page.get_by_role("button")).to_have_text(["Comment"])
    select(page, "b")
    for text in ("Red check", "Review by", "Audit by"):
        expect(page.locator("#details")).to_contain_text(text)
    press(page, "Approve")
    expect(flight(page, "b")).to_contain_text("landing")
    select(page, "a")
    expect(page.get_by_role("button")).to_have_text(["Comment", "Approve", "Reject"])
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

    page.fill("textarea", "Say it twice.")
    press(page, "Reject")
    expect(flight(page, "a")).to_contain_text("implement")
    assert [flow.plan[id].attempts[0].approval.verdict for id in "ab"] == ["reject", "accept"]
    project.write({"src/b.txt": None, "src/d.txt": None})
    flow.advance()
    expect(page.locator("#flight a")).to_have_count(4)
    assert marks(page) == {"working": [], "in_progress": ["a", "c", "f"], "review": ["e"]}


def test_an_update_keeps_the_selection_the_draft_and_the_caret(project, server, page, expect):
    at_gate(project)
    page.goto(server.new_address())
    select(page, "a")
    page.get_by_text("Diff (").click()
    page.locator("textarea").press_sequentially("Half typed")
    page.keyboard.press("Home")
    project.fsm("plan", "comment", "a", "From the terminal")
    project.fsm("approve", "a")
    expect(flight(page, "a")).to_contain_text("landing")
    expect(page.locator("#details")).to_contain_text("From the terminal")
    expect(page.get_by_role("button")).to_have_text(["Comment"])
    expect(page.locator(".diff").first).to_contain_text("+a")
    expect(card(page, "a")).to_have_attribute("aria-current", "true")
    page.keyboard.type("Still ")
    select(page, "b")
    expect(page.locator("textarea")).to_have_value("")
    select(page, "a")
    expect(page.locator("textarea")).to_have_value("Still Half typed")
    assert marks(page) == {"working": [], "gate": ["a"]}
    page.reload()
    expect(page.locator("#details h2")).to_have_text("Add a")


def test_the_four_acts(project, server, page, expect):
    flow = at_gate(project)
    page.goto(server.new_address())
    select(page, "c")
    page.fill("textarea", "Mind the gap.")
    press(page, "Comment")
    expect(page.locator(".comment")).to_contain_text("Mind the gap.")
    expect(page.locator("textarea")).to_have_value("")
    press(page, "Release")
    expect(card(page, "c", "todo")).to_be_visible()

    select(page, "a")
    press(page, "Reject")
    expect(page.locator("#outcome")).to_contain_text("reason: must not be blank")
    page.fill("textarea", "Say it twice.")
    press(page, "Reject")
    expect(flight(page, "a")).to_contain_text("implement")
    fsm.run(flow, worker=worker("a"))
    expect(page.locator("#details")).to_contain_text("Attempt 2")
    press(page, "Approve")
    expect(page.locator("#details")).to_contain_text("Approved.")
    assert [attempt.approval.verdict for attempt in flow.plan["a"].attempts] == ["reject", "accept"]


def test_a_refusal_shows_its_cause_and_way_out_and_keeps_the_text(project, page, expect):
    fsm.Workflow.open(project).plan.add(task("a"))
    frozen = fsm.guard("frozen", "Wait until Monday.")(lambda step, event: "Nothing is released today.")
    with served(project, guards={"release": [frozen]}) as server:
        page.goto(server.new_address())
        select(page, "a")
        page.fill("textarea", "A draft")
        press(page, "Release")
        expect(page.locator("#outcome")).to_contain_text("Nothing is released today.Way out: Wait until Monday.")
    expect(page.locator("#trouble")).to_contain_text("does not answer")
    expect(page.locator("textarea")).to_have_value("A draft")


def test_a_question_and_a_holds_reasons_are_shown(project, server, page, expect):
    flow = board(project, task("a"))
    page.goto(server.new_address())
    fsm.run(flow, worker=lambda turn: {"version": 1, "summary": "?", "outcome": "blocked", "question": "Which <b>?"})
    expect(page.locator("#status")).to_contain_text("fsm answer")
    expect(page.locator(".question")).to_contain_text("Which <b>?")
    flow.answer("That one.")
    status = fsm.run(flow, worker=lambda turn: {"version": 1, "summary": "Nothing.", "outcome": "done"})
    assert status.state == "blocked"
    expect(flight(page, "a")).to_contain_text(status.reasons[0].way_out)


def test_a_question_of_the_runs_own_is_shown(project, server, page, expect):
    flow = mission(project)
    flow.submit(flow.claim(), {"version": 1, "summary": "?", "question": "Which files?"})
    page.goto(server.new_address())
    expect(page.locator("#run")).to_contain_text("waits for youNext: fsm answer TEXT")
    expect(page.locator(".question")).to_contain_text("Which files?")
    assert marks(page) == {"reground": []}


def test_the_keyboard_alone_reaches_an_act(project, server, page, expect):
    flow = fsm.Workflow.open(project)
    flow.plan.add(task("a", title="Wanted"), task("b", title="Other"), task("c", title="Wanted too"))
    page.goto(server.new_address())
    expect(page.locator(".card")).to_have_count(3)
    page.keyboard.type("/wanted")
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#details[data-slice=c]")).to_be_focused()
    for _ in range(10):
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
    page.get_by_text("Diff (").click()
    page.get_by_text("Agent turns").click()
    for text in ("src/a.txt names a", "+grep -q a", "failed before the change", "correctness risk", "implementer"):
        expect(page.locator("#details")).to_contain_text(text)
    page.get_by_role("link", name="graph").click()
    expect(page.locator(".wire")).to_have_count(1)
    assert marks(page) == {"working": [], "gate": ["a"]}
    expect(page.locator("button, textarea")).to_have_count(0)
    assert requests == [address]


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


def test_a_spent_address_says_how_to_get_another(server, page, expect):
    address = server.new_address()
    page.goto(address)
    expect(page.locator("#connection")).to_have_text("live")
    assert "ticket" not in page.url
    second = page.context.new_page()
    second.goto(address)
    expect(second.locator("#trouble")).to_contain_text("press Enter")
    second.goto(server.new_address())
    expect(second.locator("#connection")).to_have_text("live")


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
