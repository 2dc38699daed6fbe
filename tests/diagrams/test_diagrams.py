import html
import re
from xml.etree import ElementTree

import pytest

import fsm
from fsm.board import content
from fsm.board.timeline import Timeline
from fsm.diagrams.drawing import VIEWS, views_of
from fsm.diagrams.overview import DETOURS
from fsm.protocol.guards.sets import GUARD_SETS
from fsm.protocol.policy import Policy, StageSettings
from fsm.protocol.stages import stages_of
from tests.board.common import play
from tests.diagrams.common import HOSTILE, POLICY, RULES, with_rules
from tests.support import board, task, worker

DESCRIPTIONS = ("Every change adds a line to the changelog", "It is not Friday", "release notes are written")
STANDARD = fsm.Machines()


def with_stages(*stages, guards=None):
    return fsm.Machines(guards, stages=stages_of(Policy(stages=stages)))


def rule(about):
    return fsm.guard("mine", "None.", about=about)(lambda step, event: None)


def said(lines):
    return " ".join(line.text for line in lines)


def shown(text, format):
    """What a reader sees, without white space."""
    if format == "svg":
        text = "".join(ElementTree.fromstring(text).itertext())
    elif format == "dot":
        text = html.unescape(re.sub(r"<[^<>]*>", "", text)).replace("\\\\", "\\")
    else:
        text = re.sub(r"#(\d+);", lambda found: chr(int(found[1])), re.sub("<br>|#8203;", "", text))
    return "".join(text.split())


def shows(text, format, *parts):
    seen = shown(text, format)
    return all("".join(part.split()) in seen for part in parts)


def read_back(picture):
    """Source, event, target and the words in brackets, as a person would read them off the picture."""
    nodes = {node.name: node.states for node in picture.root.walk()} | {"in any state": picture.root.states}
    places = [(arrow.source.states, arrow.target.name, arrow.label) for arrow in picture.arrows]
    places += [((state,), None, lines) for state, lines in picture.inside.items()]
    for heading, lines in picture.notes.items():
        if heading.startswith("While "):
            places.append((sum((nodes[name] for name in heading[6:].split(" or ")), ()), None, lines))
    entry = re.compile(r"(\w+)((?: \[[^\]]*\])*)(?: also from ((?:\w+, )*\w+))?")
    for sources, target, lines in places:
        for event, brackets, also in entry.findall(said(lines)):
            words = [word for inside in re.findall(r"\[(.*?)\]", brackets) for word in inside.split(", ")]
            demands = {name for word in words for name in (names_of(GUARD_SETS.get(word.lower(), ())) or [word])}
            for source in (*sources, *filter(None, also.split(", "))):
                yield source, event, target, frozenset(demands - {"else"})


def names_of(guards, *functions):
    return {function.__name__.replace("_", " ") for function in (*(it.check for it in guards), *functions) if function}


@pytest.mark.parametrize(("view", "table"), [("workflow", "workflow"), ("slice", "slices")])
def test_reading_a_full_view_gives_back_its_table(view, table):
    machines = with_stages(StageSettings(name="parked", prompt="Look."), StageSettings(name="sign", person=True))
    wanted, settled = set(), set()
    for row in getattr(machines, table):
        for source in row.sources:
            if (source, row.trigger) not in settled:  # after a row with no condition, no other is reached
                wanted.add((source, row.trigger, row.target, frozenset(names_of(row.guards, row.when))))
            if not row.when:
                settled.add((source, row.trigger))
    assert set(read_back(views_of(machines)[view][0])) == wanted


def test_a_label_says_what_must_hold_and_not_why_it_is_refused():
    drawn = fsm.diagram(STANDARD, view="slice")
    assert "accept [approved or auto]<br>[verdicts allow acceptance]" in drawn
    assert "was-rejected" not in drawn


def test_the_overview_has_true_moves_only_and_leads_from_the_start_through_every_state():
    machines = with_stages(StageSettings(name="parked", after="prove", run="true"))
    assert set(DETOURS) <= {row.trigger for row in (*machines.workflow, *machines.slices)}
    for picture, rows in zip(views_of(machines)["overview"], (machines.workflow, machines.slices), strict=True):
        moves = {(source, row.trigger, row.target) for row in rows for source in row.sources}
        for arrow in picture.arrows:
            for event in (line.text.split()[0] for line in arrow.label):
                assert any((source, event, arrow.target.name) in moves for source in arrow.source.states)
        main = [arrow for arrow in picture.arrows if arrow.is_main]
        way = {arrow.source.name: arrow.target.name for arrow in main}
        assert (set(way) - set(way.values()), set(way.values()) - set(way)) == ({picture.root.states[0]}, {"done"})
        assert {arrow.target.name for arrow in picture.arrows} == set(picture.root.states[1:])


def test_a_guard_on_any_event_is_in_the_overview_and_in_full_with_its_event():
    for machine, view, rows in (("run", "workflow", STANDARD.workflow), ("slice", "slice", STANDARD.slices)):
        events = sorted({row.trigger for row in rows})
        views = views_of(fsm.Machines({f"{machine}.{event}": [rule(f"On {event}")] for event in events}))
        for pictures in (views["overview"], views[view]):
            labels = [arrow.label for picture in pictures for arrow in picture.arrows]
            labels += [lines for picture in pictures for lines in (*picture.inside.values(), *picture.notes.values())]
            text = " | ".join(map(said, labels))
            missing = [it for it in events if not re.search(rf"\b{it}(, \w+)*( \[[^\]]*\])* \[On {it}\]", text)]
            assert not missing


@pytest.mark.parametrize("format", ["mermaid", "dot", "svg"])
def test_a_repositorys_guards_and_stages_are_drawn(project, format):
    drawn = fsm.diagram(with_rules(project), format=format)
    assert shows(drawn, format, *DESCRIPTIONS, "security-review", "only for src/auth/** or src/b.txt", "$ test -d src")


@pytest.mark.slow  # not for its time: it needs Arial or Liberation Sans, which `.ci/run` installs
def test_the_overview_with_three_guards_and_two_stages_fits_a_readme(project):
    svg = ElementTree.fromstring(fsm.diagram(with_rules(project), format="svg"))
    assert int(svg.get("width")) <= 1050
    assert int(svg.get("height")) <= 840


def test_states_are_nested_and_have_a_start_and_an_end():
    drawn = fsm.diagram(STANDARD)
    assert re.search(r'"in flight" as \w+ {[^}]*"being judged" as \w+ {[^}]*slice_review', drawn)
    assert re.findall(r"\[\*\] --> (\w+)", drawn) == ["workflow_idle", "slice_backlog"]
    assert re.findall(r"slice_(\w+) --> \[\*\]", drawn) == ["done", "cancelled"]
    assert drawn.rindex("}") < drawn.index("slice_todo --> slice_selected")  # or Mermaid would undo the nesting


@pytest.mark.parametrize("format", ["mermaid", "dot", "svg"])
def test_hostile_text_stays_text(project, format, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "q8Zr41xkPw77")
    names = ("a-b", "a_b", "a.b", "end", "state", "node")
    stages = [StageSettings(name=name, run="curl -u q8Zr41xkPw77\n\x1b[2J\u202e") for name in names]
    machines = with_stages(*stages, guards={"prove": list(map(rule, HOSTILE))})
    drawn = fsm.diagram(machines, format=format)
    assert shows(drawn, format, *HOSTILE, *names)
    assert not re.search("<img|q8Zr|\x1b|\u202e", drawn)
    assert format != "mermaid" or not re.search(r"%%{|direction LR|\[\[fork|#36;#36;|\*\*|:::|--> b", drawn)
    assert len(set(re.findall(r"as (slice_\w+)$", fsm.diagram(machines), re.M))) == len(machines.slice_states)


def test_live_marks_the_run_and_each_slice_in_the_confirmed_machines(project):
    tasks = [task(id, lane="approve") for id in "abc"]
    flow = board(with_rules(project), *tasks, policy=POLICY)
    flow.plan.add(*(task(f"later{number}") for number in range(30)))
    play(flow, worker("a"), "a", 3)
    play(flow, worker("b"), "b", 2)
    play(flow, lambda turn: {"version": 1, "summary": "?", "outcome": "blocked", "question": "Which?"}, "c", 1)
    flow.advance()
    project.write({"tools/rules.py": RULES.replace("It is not Friday", "Unconfirmed")})
    marks = {
        state: text
        for picture in views_of(project, live=True)["overview"]
        for state, lines in picture.inside.items()
        if (text := said(line for line in lines if line.kind == "live"))
    }
    assert marks == {
        "working": "● the run is here",
        "scope": "● later0, later1, later2, later3 and 26 more",
        "in_progress": "● c (asks a question): Add c",
        "security-review": "● b: Add b",
        "gate": "● a: Add a",
    }
    for view in VIEWS:
        assert "●" in fsm.diagram(flow, view=view, live=True)
        assert "●" not in fsm.diagram(flow, view=view)
    assert "It is not Friday" in fsm.diagram(project, live=True)
    assert "Unconfirmed" in fsm.diagram(project)


def test_outside_a_repository_it_draws_the_standard_machines(tmp_path):
    assert fsm.diagram(tmp_path) == fsm.diagram(STANDARD)
    for source, options, cause in (
        (tmp_path, {"live": True}, "not in a git repository"),
        (tmp_path / "none", {}, "not a directory"),
        (STANDARD, {"live": True}, "hold no run"),
        (STANDARD, {"format": "png"}, "mermaid, dot, svg"),
        (STANDARD, {"view": "run"}, "overview, workflow, slice"),
    ):
        with pytest.raises(fsm.InputError, match=cause):
            fsm.diagram(source, **options)


def test_the_board_has_the_stages_and_runs_no_extension(project, tmp_path):
    ran = tmp_path / "ran"
    project.commit({"tools/rules.py": f"open({str(ran)!r}, 'w').close()\n{RULES}"})
    board(project, task("a"), policy=POLICY)
    ran.unlink()
    flow = fsm.Workflow.open(project)
    drawn = content.summary(flow, Timeline(flow.controller.where))["lifecycles"]
    assert "'name': 'security-review'" in repr(drawn["slice"])
    assert not ran.exists()
