import json
import sys
from html.parser import HTMLParser

import pytest

from fsm.board import export
from fsm.cli.main import main
from tests.board.common import HOSTILE, at_gate, hostile


class Document(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags, self.scripts = path.read_text(encoding="utf-8"), [], []
        self.feed(self.text)
        self.snapshot = json.loads(self.scripts[0])

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.cdata_elem == "script":
            self.scripts.append(data)


@pytest.fixture
def exported(project, monkeypatch):
    monkeypatch.chdir(project.root)

    def run():
        assert main(["board", "--export"]) == 0
        return Document(project.root / "board.html")

    return run


def test_the_file_holds_everything_but_acts_and_this_machines_paths(project, exported, tmp_path, monkeypatch):
    flow = at_gate(project)
    monkeypatch.setenv("HOME", str(tmp_path))
    checkouts = flow.controller.where.outside
    flow.plan.comment("a", f"{sys.prefix}/bin/python {project.root}/src/a.txt {checkouts}/x file://{tmp_path}/notes")
    page = exported()
    details = page.snapshot["details"]["a"]
    assert details["comments"][0]["text"] == "<python>/bin/python ./src/a.txt <checkouts>/x file://~/notes"
    assert page.snapshot["diffs"][details["attempts"][0]["commit"]]["files"][0]["body"]["lines"][1] == "+a"
    assert not [text for text in (str(tmp_path), "X-Fsm-Token", "fetch(", '"button"', "<button") if text in page.text]
    assert [attrs.get("src") or attrs["href"] for _, attrs in page.tags if {"src", "href"} & set(attrs)] == ["data:,"]


def test_hostile_text_adds_no_element(project, exported):
    empty = exported()
    hostile(project)
    page = exported()
    assert page.tags == empty.tags
    assert tuple(card["title"] for card in page.snapshot["board"]["slices"]) == HOSTILE
    assert "\x1b" not in page.text


def test_diffs_past_the_limit_are_left_out_with_a_note(project, exported, monkeypatch):
    at_gate(project)
    monkeypatch.setattr(export, "DIFF_BYTES", 0)
    (diff,) = exported().snapshot["diffs"].values()
    assert diff["files"] == [] and "git diff" in diff["note"]


@pytest.mark.parametrize("target", ["README.md", "src", "missing/board.html", ""])
def test_it_replaces_nothing_but_an_earlier_export(project, exported, target, capsys):
    assert main(["board", "--export", target]) == 2
    assert "--export" in capsys.readouterr().err
    assert project.git("status", "--porcelain") == ""
