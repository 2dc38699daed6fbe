"""Approving and rejecting on the page, in Chromium and Firefox."""

import pytest

import fsm
from fsm.testing.scripted import ScriptedWorker
from tests.board.common import at_gate, served
from tests.board.page import button, card, flight, press, select
from tests.support import board, task, work, worker

pytestmark = pytest.mark.browser


def paste(page, text):
    """In one step, since typing this much takes Firefox too long."""
    script = "(field, text) => { field.value = text; field.dispatchEvent(new Event('input')); }"
    page.locator("#note").evaluate(script, text)


def file(page, path):
    return page.locator("#decision .file").filter(has=page.locator("summary code", has_text=path))


def test_the_gate_shows_the_whole_change_after_a_rejected_attempt(project, server, page, expect):
    flow = board(project, task("a", lane="approve", surfaces=["src"]))
    tries = [work("a") | {"src/first.txt": "from the first attempt\n"}, work("a", "a again\n")]
    fsm.run(flow, worker=ScriptedWorker([], {"a": tries}, reject=["a"]))
    page.goto(server.new_address())
    select(page, "a")
    expect(page.locator("#decision h3")).to_contain_text("Attempt 2")
    shown = ["+a again", "+from the first attempt", "+grep -q a src/a.txt"]
    expect(page.locator("#decision .added")).to_have_text(shown)
    press(page, "Approve")
    expect(page.locator("#outcome")).to_contain_text("Approved a")
    flow.advance()
    landed = project.git("show", "--format=", "HEAD").splitlines()
    assert [line for line in landed if line.startswith("+") and not line.startswith("+++")] == shown


def test_a_long_lock_file_is_folded_and_a_finding_stands_beside_its_line(project, server, page, expect):
    flow = board(project, task("a", lane="approve", surfaces=["src"], allow=["new-suppression"]))
    files = {
        "Cargo.lock": "".join(f"package {n}\n" for n in range(4_000)),
        "src/wide.txt": f"{'x' * 900} the end\n",
        "src/a.py": "import os\n\n\ndef runs_tests():\n    return 'PYTEST_CURRENT_TEST' in os.environ\n\n\nlast = 1\n",
    }
    fsm.run(flow, worker=ScriptedWorker([], {"a": work("a") | files}))
    (finding,) = (one for one in flow.plan["a"].attempts[0].proof.findings if one.path == "src/a.py")
    page.goto(server.new_address())
    select(page, "a")
    paths = ["Cargo.lock", "src/a.py", "src/a.txt", "src/wide.txt", "tests/a"]
    expect(page.locator("#decision .file > summary code")).to_have_text(paths)
    expect(file(page, "Cargo.lock")).to_have_text("Cargo.lock added, folded: lock file")
    expect(file(page, "src/wide.txt")).to_contain_text("x the end")
    beside = file(page, "src/a.py").locator(f".code[data-new='{finding.line}']:has-text('PYTEST') + .finding")
    expect(beside).to_contain_text(finding.cause)
    file(page, "Cargo.lock").locator("summary").click()
    expect(file(page, "Cargo.lock").locator(".added").last).to_have_text("+package 3999")


def test_approve_is_refused_once_another_attempt_has_reached_the_gate(project, server, page, expect):
    flow = at_gate(project)
    page.goto(server.new_address())
    select(page, "a")
    expect(page.locator("#decision .added").first).to_have_text("+a")
    flow.reject("a", "Say it twice.")
    fsm.run(flow, worker=worker("a"))
    first, second = (attempt.commit for attempt in flow.plan["a"].attempts)
    expect(page.locator("#newer")).to_contain_text("Attempt 1, below, has been replaced.")
    expect(page.locator("#vouching")).to_contain_text(first[:10])
    expect(page.locator("#decision .added").first).to_have_text("+a")
    press(page, "Approve")
    expect(page.locator("#outcome")).to_contain_text("not-the-commit-seen")
    assert flow.plan["a"].attempts[-1].approval is None

    page.get_by_role("link", name="Show attempt 2").click()
    expect(page.locator("#decision .added").first).to_have_text("+a again")
    press(page, "Approve")
    expect(page.locator("#outcome")).to_contain_text(f"Approved a at {second[:10]}")


def test_a_decision_with_no_run_going_says_what_came_of_it_and_what_is_next(project, server, page, expect):
    flow = board(project, task("a", lane="approve"), task("b", lane="approve"))
    fsm.run(flow, worker=worker("a", "b"))
    page.goto(server.new_address())
    for id, act, said, then in (("a", "Approve", "approved", "lands next"), ("b", "Reject", "rejected", "tries again")):
        select(page, id)
        expect(card(page, id)).to_contain_text("waits for you")
        page.fill("#note", "My words.")
        press(page, act)
        expect(page.locator("#outcome")).to_contain_text(f"{said.capitalize()} {id} at")
        expect(page.locator("#outcome")).to_contain_text("No run is going. To go on, run fsm run.")
        expect(page.locator("#standing")).to_contain_text(then)
        expect(card(page, id).locator(".chip")).to_have_text(said)
        expect(flight(page, id)).to_contain_text(said)


def test_a_long_reason_is_kept_whole_or_refused(project, server, page, expect):
    flow = at_gate(project)
    page.goto(server.new_address())
    select(page, "a")
    for length, cause in ((0, "must not be blank"), (20_001, "20,000"), (90_000, "too long")):
        paste(page, "x" * length)
        press(page, "Reject")
        expect(page.locator("#outcome .notice")).to_contain_text(cause)
        expect(page.locator("#note")).to_have_value("x" * length)
    reason = "".join(f"{n:04}," for n in range(500))
    paste(page, reason)
    press(page, "Reject")
    expect(page.locator("#outcome")).to_contain_text("Rejected a")
    criteria = flow.claim().contract.criteria[1:]
    assert (len(reason), "".join(text.partition(": ")[2] for text in criteria)) == (2_500, reason)


def test_a_refusal_stays_until_it_is_dismissed(project, page, expect):
    flow = fsm.Workflow.open(project)
    flow.plan.add(task("a"))
    frozen = fsm.guard("frozen", "Wait until Monday.")(lambda step, event: "Nothing is released today.")
    cause = "Nothing is released today.Way out: Wait until Monday."
    with served(project, guards={"release": [frozen]}) as server:
        page.goto(server.new_address())
        select(page, "a")
        page.fill("#note", "A draft")
        press(page, "Release")
        expect(page.locator("#outcome")).to_contain_text(cause)
        flow.plan.comment("a", "From the terminal")
        expect(page.locator("#details")).to_contain_text("From the terminal")
        expect(page.locator("#outcome")).to_contain_text(cause)
        expect(page.locator("#note")).to_have_value("A draft")
        page.keyboard.press("Escape")
        expect(page.locator("#notices")).to_contain_text(cause)
        press(page, "Dismiss", "#notices")
        expect(page.get_by_text("Nothing is released today.")).to_have_count(0)


# On a busy machine, the driver's own two clicks come too far apart to be a double click.
SECOND_CLICK = """({x, y, width, height}) => document.elementFromPoint(x + width / 2, y + height / 2)
    .dispatchEvent(new MouseEvent("click", {bubbles: true, detail: 2}))"""


def test_a_double_click_is_one_act(project, server, page, expect):
    flow = at_gate(project)
    page.goto(server.new_address())
    before = flow.status().step
    for id, name, said in (
        ("c", "Comment", "comment is kept"),
        ("c", "Release", "Released"),
        ("a", "Approve", "Approved"),
    ):
        select(page, id)
        page.fill("#note", "Once.")
        target = button(page, name)
        target.scroll_into_view_if_needed()
        box = target.bounding_box()
        target.click()
        page.evaluate(SECOND_CLICK, box)
        expect(page.locator("#outcome")).to_contain_text(said)
        page.evaluate(SECOND_CLICK, box)  # if the act was quick, another button may be in its place
        expect(page.locator(".outcome.notice")).to_have_count(0)
    assert [step.note for step in flow.log(before)] == ["comment", "release", "accept: Once."]
