"""An exported plan: read back, edited, merged and exported again."""

import itertools
import random
import shutil
import subprocess
import tomllib

import pytest
from attrs import evolve
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import fsm
from fsm.cli.output import printable
from fsm.exports import toml_text
from fsm.testing.project import Project
from tests.support import BRIEF, mission, task, write_policy

PIECES = [
    '"',
    '"""',
    "'",
    "'''",
    "\\",
    "\n",
    "\r",
    "\r\n",
    " \n",
    "\t",
    "#",
    "\n[slices.x]\n",
    "\n<<<<<<< a\n=======\n",
]
ODD = ["\x1b[2J", "\x7f", "\x85", "\u2028", "\u202e", "\u3000\n", "\ufeff", "😀", " ", "a", "${{ x }}"]
HOSTILE = st.sampled_from([*PIECES, *ODD])
ANY = st.lists(HOSTILE | st.integers(1, 0x2100).map(chr), max_size=6).map("".join)
TEXT = ANY.filter(str.strip)
WORDED = ANY.map(lambda text: f"{text}Export orders{text}")
TEXTS = st.lists(TEXT, max_size=2).map(tuple)
PATHS = st.lists(TEXT.filter(lambda text: not set(text) & set("\\/.")), max_size=2).map(tuple)
TASKS = st.builds(
    fsm.Task,
    title=TEXT,
    spec=ANY,
    kind=st.sampled_from(fsm.Kind),
    lane=st.none() | st.sampled_from(fsm.Lane),
    priority=st.integers(-5, 5),
    commands=st.lists(st.builds(fsm.Command, TEXT, st.sampled_from([(), (1,), (2, 1)])), max_size=2),
    allow=st.sampled_from([(), ("tests-lost",)]),
    **dict.fromkeys(("criteria", "locked_decisions"), TEXTS),
    **dict.fromkeys(("surfaces", "test_paths", "locked_paths"), PATHS),
)
BRIEFS = st.builds(fsm.Brief, mission=WORDED, acceptance=st.tuples(WORDED), scope=TEXTS, constraints=TEXTS, risks=TEXTS)
layouts = pytest.mark.parametrize("name", ["plan", "plan.toml"])


@pytest.fixture
def fresh(tmp_path):
    numbers = itertools.count()
    return lambda: fsm.Workflow.open(Project.create(tmp_path / f"clone{next(numbers)}"))


@pytest.fixture
def flow(project):
    flow = fsm.Workflow.open(project)
    flow.plan.add(task("a"), task("b", needs=["a"]), task("c"))
    return flow


def held(flow):
    return [(item.task, item.state, [comment.text for comment in item.comments]) for item in flow.plan.values()]


def files(path):
    return sorted(path.rglob("*.toml")) if path.is_dir() else [path]


def rewrite(path, old, new):
    (file,) = (file for file in files(path) if old in file.read_text())
    file.write_text(file.read_text().replace(old, new))


def text_of(path):
    return "".join(file.read_text() for file in files(path))


def kinds(result):
    return {(change.kind, change.slice, *change.fields) for change in result.changes}


def test_any_text_is_written_and_written_over_exactly():
    chance = random.Random(3)

    def text():
        return "".join(chance.choices([*PIECES, *ODD, chr(chance.randint(1, 0x2100))], k=chance.randint(0, 7)))

    def fields():
        return {"spec": text(), "criteria": [text(), text()], "commands": [{"run": text(), "covers": [1]}]}

    for _ in range(300):
        old, new = fields(), fields()
        written = toml_text.table(("a.b",), old) + toml_text.table(("next",), old)
        assert tomllib.loads(printable(written)) == {"a.b": old, "next": old}
        assert tomllib.loads(toml_text.edited(written, {("a.b",): new})) == {"a.b": new, "next": old}


@layouts
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=4,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(brief=BRIEFS, first=TASKS, second=TASKS, comment=TEXT)
def test_every_field_comes_back_exactly_also_when_it_is_written_over_another(
    fresh, name, brief, first, second, comment
):
    here, there = fresh(), fresh()
    first = evolve(first, spec=first.spec + "".join([*PIECES, *ODD]))
    here.propose(brief, checks=["true"])
    one, two = here.plan.add(first, second)
    here.plan.link(two, one)
    here.plan.add(first, backlog=True)
    here.plan.comment(one, comment)
    path = here.root / name
    for _ in range(2):
        here.plan.export(path)
        for file in files(path):  # as an editor on Windows saves it, trimming the ends of lines
            lines = file.read_text(encoding="utf-8-sig").split("\n")
            file.write_text("\n".join(map(str.rstrip, lines)), encoding="utf-8-sig", newline="\r\n")
        there.plan.import_file(path)
        assert held(there) == held(here) and there.state.run.shared.brief == brief
        assert there.plan.export().text == here.plan.export().text
        assert here.plan.export(path).written == ()
        here.plan.edit(one, **second.terms())
        here.plan.edit(two, **first.terms())


def test_what_the_command_prints_is_the_export_and_can_be_edited_and_imported(project, flow):
    flow.plan.edit("a", spec="\x1b[2J\u202e\r\n")
    text = project.fsm("plan", "export").stdout
    assert text == flow.plan.export().text
    project.write({"saved.txt": text.replace("Add c", "Something else")})
    flow.plan.edit("a", priority=3)
    flow.plan.export()
    assert kinds(flow.plan.import_file(flow.root / "saved.txt")) == {("updated", "c", "title")}
    assert flow.plan["a"].task.priority == 3


def test_printing_an_export_does_not_make_a_local_edit_count_as_shared(flow):
    path = flow.root / "plan"
    flow.plan.export(path)
    flow.plan.edit("b", title="Our b", needs=["a", "c"])
    flow.plan.export()
    rewrite(path, "Add b", "Their b")
    rewrite(path, 'needs = ["a"]', "")
    for _ in range(2):
        assert ("conflict", "b", "title") in kinds(flow.plan.import_file(path))
        assert (flow.plan["b"].task.title, flow.plan["b"].task.needs) == ("Our b", ("c",))


@pytest.mark.parametrize("text", ["- [ ] One", 'fsm_plan = 1\n[slices.one]\ntitle = "One"'])
def test_a_plan_can_come_through_a_pipe(project, text):
    assert "Added 1 slice" in project.fsm("plan", "import", "/dev/stdin", stdin=text).stdout


def test_progress_travels_but_a_release_does_not_and_the_brief_starts_nothing(project, fresh):
    here, there = mission(project), fresh()
    here.plan.add(task("a"), task("b"), release=True)
    here.plan.cancel("b")
    here.plan.export(here.root / "plan")
    (note,) = there.plan.import_file(here.root / "plan").notes
    assert [item.state for item in there.plan.values()] == ["scope", "cancelled"] and there.status().state == "idle"
    write_policy(Project(there.root))
    there.wake()
    assert there.advance().state == "idle"
    assert tomllib.loads(there.plan.export().text)["brief"]["mission"] == BRIEF.mission
    assert Project(there.root).fsm(*note.partition("fsm ")[2].split()).returncode == 3  # it waits to be confirmed
    assert there.state.run.brief == BRIEF


def test_an_edited_brief_leaves_the_mission_as_it_is_and_is_not_written_over(project):
    flow, path = mission(project), project.root / "plan"
    flow.plan.export(path)
    rewrite(path, BRIEF.mission, "Do more.")
    assert "fsm start --amend" in flow.plan.import_file(path).notes[0] and flow.state.run.brief == BRIEF
    assert kinds(flow.plan.export(path)) == {("not-imported", "", "brief")}
    flow.rebrief(path / "brief.toml")
    assert flow.state.run.brief.mission == "Do more." and flow.plan.export(path).changes == ()


@layouts
def test_an_export_keeps_what_people_wrote_in_it(flow, name):
    path = flow.root / name
    flow.plan.export(path)
    rewrite(path, 'title = "Add a"', '# Ask the team.\ntitle = "Add a, by hand"')
    rewrite(path, 'title = "Add b"', 'title = "Their b"')
    flow.plan.edit("a", priority=2)
    flow.plan.edit("b", title="Our b")
    flow.plan.export(flow.root / "backup.toml")
    assert kinds(flow.plan.export(path)) == {("not-imported", "a", "title"), ("conflict", "b", "title")}
    assert all(part in text_of(path) for part in ("# Ask the team.", "by hand", "Their b", "priority = 2"))
    assert kinds(flow.plan.import_file(path)) == {("updated", "a", "title"), ("conflict", "b", "title")}
    assert kinds(flow.plan.export(path, force=True)) == {("restored", "b", "title")}
    assert "Our b" in text_of(path) and flow.plan.import_file(path).changes == ()


def test_a_comment_that_goes_with_its_list_is_named(flow):
    path = flow.root / "plan"
    flow.plan.export(path)
    rewrite(path, '["src/a.txt"]', '[\n"src/a.txt", # only this\n]')
    flow.plan.edit("a", surfaces=["src"])
    assert "# only this" in flow.plan.export(path).notes[0]


def test_slices_can_be_added_renamed_cleared_and_deleted_by_hand(project, flow):
    path = flow.root / "plan"
    flow.plan.edit("a", lane="full")
    flow.plan.export(path)
    rewrite(path, 'lane = "full"\n', "")
    project.write({"plan/slices/New.toml": 'title = "By hand"\nneeds = ["A"]\n', "plan/slices/c.toml": None})
    (path / "slices/b.toml").rename(path / "slices/bee.toml")
    result = flow.plan.import_file(path)
    assert result.added == ("new",) and flow.plan["new"].task.needs == ("a",) and flow.plan["a"].task.lane is None
    assert kinds(result) == {("updated", "a", "lane"), ("missing", "c"), ("renumbered", "b")}
    assert kinds(flow.plan.export(path)) == {("restored", "c")}
    flow.plan.cancel("c")
    project.write({"plan/slices/c.toml": None})
    assert flow.plan.export(path).slices == ("a", "b", "new")


def test_an_unrelated_export_with_the_same_name_replaces_nothing(flow, fresh):
    other = fresh()
    other.plan.add(fsm.Task(id="a", title="Translate the manual"))
    other.plan.export(other.root / "plan")
    flow.plan.export(flow.root / "plan")
    assert flow.plan.import_file(other.root / "plan").added == ("a-2",) and flow.plan["a"].task == task("a")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<<<<<<< HEAD\ntitle = "x"\n=======\n', "merge conflict"),
        ('titel = "x"', "unknown field 'titel'"),
        ('title = "x"\nstate = "todo"', "backlog, open, done, cancelled"),
        ("", "title: is required"),
    ],
)
def test_a_damaged_file_is_named_and_nothing_changes_on_either_side(project, flow, text, cause):
    path = flow.root / "plan"
    flow.plan.export(path)
    flow.plan.edit("a", priority=1)
    project.write({"plan/slices/c.toml": text})
    before = text_of(path), flow.status().step
    for act in (flow.plan.import_file, flow.plan.export):
        with pytest.raises(fsm.InputError, match=f"c.toml: .*{cause}"):
            act(path)
    assert (text_of(path), flow.status().step) == before


def test_an_edge_to_nowhere_and_a_cycle_are_refused(flow):
    path = flow.root / "plan"
    flow.plan.export(path)
    rewrite(path, 'title = "Add a"', 'title = "Add a"\nneeds = ["gone"]')
    with pytest.raises(fsm.InputError, match="a needs 'gone'"):
        flow.plan.import_file(path)
    rewrite(path, '"gone"', '"b"')
    with pytest.raises(fsm.Refused, match="cycle"):
        flow.plan.import_file(path)


@pytest.mark.parametrize("name", ["README.md", "pyproject.toml", "LICENSE"])
def test_a_file_that_is_no_export_is_never_written_over(project, flow, name):
    project.write({name: "mine = 1\n"})
    with pytest.raises(fsm.InputError, match=name):
        flow.plan.export(flow.root / name, force=True)
    assert (flow.root / name).read_text() == "mine = 1\n"


def test_a_secret_that_was_stored_before_it_was_known_is_not_exported(flow, monkeypatch):
    secret = "zq81hf0w7k2mxv93"
    flow.plan.comment(*flow.plan.add(fsm.Task(title=f"Use {secret}", spec=secret)), secret)
    monkeypatch.setenv("DEPLOY_TOKEN", secret)
    result = flow.plan.export(flow.root / "plan")
    assert secret not in text_of(flow.root / "plan") + "".join(result.written)
    assert flow.plan.import_file(flow.root / "plan").changes == ()
    monkeypatch.delenv("DEPLOY_TOKEN")
    flow.plan.edit("a", commands=[f"deploy {secret}"])
    monkeypatch.setenv("DEPLOY_TOKEN", secret)
    with pytest.raises(fsm.InputError, match="DEPLOY_TOKEN"):
        flow.plan.export()


def test_two_people_add_and_edit_neighbouring_slices_and_git_merges_them(project, flow, tmp_path):
    def share(person):
        person.plan.export(person.root / "plan")
        Project(person.root).git("add", "plan")
        Project(person.root).git("commit", "-qm", "Change the plan")

    share(flow)
    clone = Project.create(tmp_path / "clone")
    clone.git("pull", "-q", str(project.root), "main")
    other = fsm.Workflow.open(clone)
    other.plan.import_file(clone.root / "plan")
    for person, mine, title in ((flow, "a", "Cache the query"), (other, "b", "Translate the page")):
        assert person.plan.add(fsm.Task(title=title)) == ("s4",)
        person.plan.edit(mine, title=f"A better {mine}")
        person.plan.link(mine, "s4")
        (person.root / f"plan/slices/by-hand-{mine}.toml").write_text(f'title = "Written for {mine}"\n')
        share(person)
    project.git("fetch", "-q", str(clone.root), "main")
    project.git("merge", "-q", "--no-edit", "FETCH_HEAD")
    clone.git("pull", "-q", str(project.root), "main")
    for person in (flow, other):
        person.plan.import_file(person.root / "plan")
        edges = {it.task.title: {person.plan[id].task.title for id in it.task.needs} for it in person.plan.values()}
        assert len(person.plan) == len(edges) == 7
        assert edges["A better a"] == {"Cache the query"} and edges["A better b"] == {
            "A better a",
            "Translate the page",
        }
        assert person.plan.export(person.root / "plan").written == ()


@pytest.mark.runners
def test_prettier_passes_an_export_and_its_toml_plugin_changes_no_value(flow, fresh, tmp_path):
    flow.plan.edit("a", spec="".join(PIECES), criteria=[f"a{piece}b" for piece in PIECES])
    flow.plan.export(flow.root / "plan")
    tools = tmp_path / "tools"
    subprocess.run(
        ["npm", "install", "--silent", "--prefix", tools, "prettier@3", "prettier-plugin-toml@2"], check=True
    )
    shutil.copytree(flow.root / "plan", tools / "plan")
    for options in (["--check"], ["--write", "--plugin=prettier-plugin-toml"]):
        subprocess.run([tools / "node_modules/.bin/prettier", *options, "."], cwd=tools, check=True)
    assert text_of(tools / "plan") != text_of(flow.root / "plan")
    other = fresh()
    other.plan.import_file(tools / "plan")
    assert held(other) == held(flow)
