import os
import re
import subprocess
import sys
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import attrs
import pytest

import fsm
from fsm.cli.main import main
from fsm.diagrams import drawings
from fsm.diagrams.chart import slice_chart, workflow_chart
from fsm.diagrams.layout import CHARACTER
from fsm.protocol.machines import Machines
from fsm.protocol.stages import STAGES
from fsm.protocol.states import RUN_STATES

COMMITTED = Path(__file__).parents[2] / "diagrams"
WITH_SECURITY = Machines(stages=(STAGES[0], attrs.evolve(STAGES[0], name="security"), STAGES[1]))
SVG = "{http://www.w3.org/2000/svg}"


def test_the_committed_diagrams_are_current():
    committed = {path.name: path.read_text(encoding="utf-8") for path in COMMITTED.glob("[!.]*")}
    drawn = drawings(Machines())
    stale = [name for name in committed | drawn if committed.get(name) != drawn.get(name)]
    assert not stale, "run `fsm diagram`"


def test_every_process_draws_the_same_bytes_with_no_other_program(tmp_path):
    for seed in "12":
        command = [sys.executable, "-m", "fsm", "diagram", "--out", tmp_path / seed]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed, "PATH": ""}, check=True, capture_output=True)
        written = {path.name: path.read_bytes().decode() for path in (tmp_path / seed).iterdir()}
        assert written == drawings(Machines())


def test_check_names_what_is_stale_and_writes_nothing(tmp_path, capsys):
    out = ["diagram", "--out", str(tmp_path / "out")]
    assert main([*out, "--check"]) == 1
    assert not (tmp_path / "out").exists()
    assert main(out) == 0
    resaved = tmp_path / "out/workflow.mmd"
    resaved.write_bytes(b"\xef\xbb\xbf" + resaved.read_bytes().replace(b"\n", b"\r\n"))
    assert main([*out, "--check"]) == 0
    (tmp_path / "out/slice.svg").write_bytes(b"\xff edited")
    capsys.readouterr()
    assert main([*out, "--check"]) == 1
    assert re.findall(r"\w+\.(?:svg|mmd)", capsys.readouterr().out) == ["slice.svg"]
    assert (tmp_path / "out/slice.svg").read_bytes() == b"\xff edited"
    assert main(["diagram", "--out", str(resaved)]) == 2


def states_in(name, chart):
    """Reads a box's name as a person would."""
    family, _, but = name.partition(" but ")
    families = {"state": [box.name for box in chart.boxes if not box.is_group], **chart.legend}
    named = families[family.removeprefix("any ")] if family.startswith("any ") else re.split(", | or ", family)
    return set(named) - set(re.split(", | or ", but))


def codes_in(names, legend):
    return frozenset(code for name in names for code in (codes_in(legend[name], legend) if name in legend else [name]))


@pytest.mark.parametrize("machines", [Machines(), WITH_SECURITY], ids=["standard", "added stage"])
@pytest.mark.parametrize(("draw", "table"), [(workflow_chart, "workflow"), (slice_chart, "slices")])
def test_reading_a_chart_with_its_legend_gives_back_the_table(draw, table, machines):
    chart = draw(machines)
    read = {
        (source, edge.event, edge.target, edge.when, codes_in(edge.guards, chart.legend))
        for edge in chart.edges
        for source in states_in(edge.source, chart)
    }
    assert read == {
        (source, row.trigger, row.target, getattr(row.when, "__name__", ""), frozenset(g.code for g in row.guards))
        for row in getattr(machines, table)
        for source in row.sources
    }


def test_the_overview_holds_every_state_and_move_of_both_machines_with_an_added_stage():
    svg = ElementTree.fromstring(drawings(WITH_SECURITY)["overview.svg"])
    for chart, states, rows in (
        (workflow_chart(WITH_SECURITY), RUN_STATES, WITH_SECURITY.workflow),
        (slice_chart(WITH_SECURITY), WITH_SECURITY.slice_states, WITH_SECURITY.slices),
    ):
        drawn = svg.find(f"*[@data-chart='{chart.name}']")
        assert tuple(box.get("data-name") for box in drawn.iterfind(".//*[@class='state']")) == states
        wires = [title.text.split(" → ") for title in drawn.iter(f"{SVG}title")]
        moves = {(source, target) for name, target in wires for source in states_in(name, chart.outline())}
        assert moves == {(source, row.target) for row in rows if row.target for source in row.sources}
    assert {("review", "security"), ("security", "audit"), ("security", "todo")} <= moves


@pytest.mark.parametrize("suffix", ["svg", "mmd"])
def test_every_guard_and_condition_is_in_the_files(suffix):
    machines = Machines()
    files = drawings(machines)
    for name, rows in (("workflow", machines.workflow), ("slice", machines.slices)):
        wanted = {guard.code for row in rows for guard in row.guards} | {row.when.__name__ for row in rows if row.when}
        assert wanted <= set(re.findall(r"[\w-]+", files[f"{name}.{suffix}"]))


def test_an_added_guard_is_drawn_and_its_code_stays_text():
    added = fsm.guard("<b>;-->", "None.")(lambda step, event: None)
    files = drawings(Machines({"park": [added]}))
    assert "<b>;-->" in "".join(ElementTree.fromstring(files["workflow.svg"]).itertext())
    assert "#60;b#62;#59;--#62;" in files["workflow.mmd"]


@pytest.mark.parametrize("name", ["workflow.svg", "slice.svg", "overview.svg"])
def test_no_label_overlaps_another_or_leaves_the_picture(name):
    svg = ElementTree.fromstring(drawings(Machines())[name])
    places = []
    for chart in svg.iterfind("*[@data-chart]"):
        middle = int(re.search(r"\d+", chart.get("transform"))[0])
        for text in chart.iterfind(f"{SVG}g/{SVG}g/{SVG}text"):
            length = CHARACTER * len(text.text)
            start = middle + int(text.get("x", 0)) - length * {"start": 0, "end": 1, None: 0.5}[text.get("text-anchor")]
            places.append((start, start + length, int(text.get("y")), text.text))
    assert len(places) > 30
    assert all(start > 0 and end < int(svg.get("width")) for start, end, *_ in places)
    assert not [(a, b) for a, b in combinations(places, 2) if a[0] < b[1] and b[0] < a[1] and abs(a[2] - b[2]) < 12]
