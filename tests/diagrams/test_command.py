import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fsm
from fsm.cli.main import main
from fsm.diagrams import svg
from tests.diagrams.common import RULES, with_rules
from tests.support import board, task

ROOT = Path(__file__).parents[2]


@pytest.fixture
def command(project, monkeypatch, capsys):
    monkeypatch.chdir(project.root)

    def call(*arguments):
        code = main(["diagram", *arguments])
        return code, "".join(capsys.readouterr())

    return call


def hide_graphviz(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)


def written(project):
    return {path.name: path.read_bytes() for path in (project.root / "diagrams").glob("*")}


def test_the_committed_diagrams_are_current(command, monkeypatch):
    hide_graphviz(monkeypatch)
    formats = ["--format=mermaid", "--format=dot", "--format=svg"]
    assert command("--check", "--out", str(ROOT / "diagrams"), *formats) == (0, "The diagrams are current.\n")


def test_every_process_prints_the_same_overview_with_no_other_program(project):
    with_rules(project)
    for seed, format in (("1", "mermaid"), ("2", "dot"), ("3", "svg")):
        argv = [sys.executable, "-m", "fsm", "-C", project, "diagram", "--out", "-", "--format", format]
        done = subprocess.run(argv, env=os.environ | {"PYTHONHASHSEED": seed, "PATH": ""}, capture_output=True)
        assert (done.stdout.decode(), done.stderr) == (fsm.diagram(project, format=format), b"")


def test_check_names_what_is_stale_and_writes_nothing(project, command):
    def stale():
        before, (code, said) = written(project), command("--check")
        assert written(project) == before
        assert code == ("stale" in said)
        return re.findall(r"\w+\.(?:svg|mmd|dot)", said)

    with_rules(project)
    assert len(stale()) == 9
    assert command()[0] == 0
    for path in (project.root / "diagrams").iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert stale() == []
    edited = project.root / "diagrams/workflow.svg"
    edited.write_bytes(edited.read_bytes().replace(b"parked", b"\xff"))
    assert stale() == ["workflow.svg"]
    project.write({"tools/rules.py": RULES.replace("Friday", "Sunday")})
    assert set(stale()) == {"workflow.svg"} | {f"{a}.{b}" for a in ("overview", "slice") for b in ("svg", "mmd", "dot")}


def test_another_layout_is_neither_stale_nor_redrawn(project, command, monkeypatch):
    with monkeypatch.context() as other:
        other.setattr(svg, "LAY_OUT", svg.LAY_OUT.replace("graph.draw(", "graph.draw(args='-Granksep=1', "))
        assert command("--format", "svg")[0] == 0
    before = written(project)
    assert before["overview.svg"].decode() != fsm.diagram(project, format="svg")
    assert (command("--check")[0], command()[0], written(project)) == (0, 0, before)


def test_without_graphviz_it_says_how_to_get_it(project, command, monkeypatch):
    hide_graphviz(monkeypatch)
    code, said = command("--format", "dot", "--format", "SVG")
    assert (code, written(project)) == (1, {})
    assert "pip install pygraphviz" in said
    code, said = command()
    assert (code, {Path(name).suffix for name in written(project)}) == (0, {".mmd", ".dot"})
    assert "pip install pygraphviz" in said
    assert command("--check") == (0, "The diagrams are current.\n")


def test_live_pictures_leave_the_committed_ones_alone(project, command):
    flow = board(project, task("a"))
    command("--format", "mermaid")
    command("--format", "mermaid", "--live")
    assert "● a".encode() in written(project)["overview.live.mmd"]
    flow.advance()
    assert command("--check")[0] == 0
    code, said = command("--check", "--live")
    assert (code, said.splitlines()[-1]) == (1, "Run `fsm diagram --out diagrams --live`.")


def test_bad_input_is_named_and_nothing_is_lost(project, command):
    project.write({"diagrams/slice.dot": "digraph mine {}"})
    for arguments, cause in (
        ((), "slice.dot: was not written by"),
        (("--out", "README.md"), "not a folder"),
        (("--out", "-", "--check"), "cannot be checked"),
    ):
        code, said = command(*arguments)
        assert (code, cause in said) == (2, True)
    with_rules(project).write({"tools/rules.py": "\n1 / 0"})
    assert "tools/rules.py:2: ZeroDivisionError" in command()[1]
    assert written(project) == {"slice.dot": b"digraph mine {}"}
