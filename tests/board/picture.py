"""Makes docs/board.png from a scripted run with real tests: `python -m tests.board.picture docs/board.png`."""

import os
import sys
import tempfile
from pathlib import Path

from fsm.testing.project import Project
from fsm.testing.scripted import ScriptedWorker
from tests.board.browsers import launched
from tests.board.common import play, served
from tests.support import board, task

# id: title, lane, prerequisites, criterion, the function's body, its test
PLAN = {
    "money": ("Keep amounts in whole cents", "auto", [], "1.10 is 110 cents", "round(x * 100)", "(1.10) == 110"),
    "tax": ("Add VAT to each line", "auto", ["money"], "VAT is 20%", "x * 120 // 100", "(100) == 120"),
    "discount": ("Apply discount codes", "approve", ["money"], "A code takes 10% off", "x * 9 // 10", "(100) == 90"),
    "refund": ("Refund an invoice", "approve", ["money"], "A refund undoes a payment", "-x", "(120) == -120"),
    "fee": ("Charge a fee for late payment", "auto", ["money"], "The fee is 500 cents", "x + 500", "(0) == 500"),
}
LATER = {
    "credit": ("Issue a credit note for a refund", "approve", ["refund"]),
    "report": ("Sum up each month's VAT", "auto", ["tax", "refund"]),
}


def scripted_board(root):
    project = Project.create(root / "invoices", {"README.md": "# Invoices\n", "tests/test_start.py": "def test(): 1\n"})
    tasks, work = [], {}
    for id, (title, lane, needs, criterion, body, test) in PLAN.items():
        source, tests = f"src/{id}.py", f"tests/test_{id}.py"
        terms = {"criteria": [criterion], "surfaces": [source], "test_paths": [tests], "commands": [f"pytest {tests}"]}
        tasks.append(task(id, title=title, lane=lane, needs=needs, **terms))
        work[id] = {
            source: f"def {id}(x):\n    return {body}\n",
            tests: f"from {id} import {id}\n\n\ndef test_{id}():\n    assert {id}{test}\n",
        }
    tasks += [task(id, title=title, lane=lane, needs=needs) for id, (title, lane, needs) in LATER.items()]
    flow = board(project, *tasks, checks=["pytest"], policy="jobs = 4\n")
    scripted = ScriptedWorker(tasks, work)
    for id, turns in {"money": 1, "refund": 3, "discount": 1}.items():
        play(flow, scripted, id, turns)
    flow.plan.comment("refund", "Partial refunds can wait.")
    question = {
        "version": 1,
        "summary": "The tax rules name goods only.",
        "outcome": "blocked",
        "question": "Does VAT apply to the fee?",
    }
    play(flow, lambda turn: question, "fee", 1)
    flow.claim("scripted-1", slice="tax")
    flow.claim("scripted-2", slice="discount")
    return project


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        with served(scripted_board(Path(folder))) as server, launched("chromium") as browser:
            page = browser.new_page(viewport={"width": 1760, "height": 900})
            page.goto(server.new_address())
            page.click(".card[data-key=refund]")
            page.wait_for_selector("#decision .added")
            page.screenshot(path=sys.argv[1])
