"""Plan importers that other packages add."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import fsm
from fsm.imports import parse_plan

EXAMPLE = Path(__file__).parents[2] / "docs/examples/fsm-csv"
PLUGIN = """
import sys
from fsm.imports import Importer, SourceTask

class Sound(Importer):
    def recognises(self, text, path): return path.suffix == ".odd"
    def read(self, text, path): return [SourceTask(id="A 1", title="One", needs=["b"]), SourceTask(id="b", title="Two")]

class Odd(Sound):
"""


@pytest.mark.slow
def test_an_installed_package_has_the_command_import_and_update_a_spreadsheet(project, tmp_path, monkeypatch):
    project.write({"plan.csv": "\ufeffID,Title,Needs,Done\r\nt1,Add the table,,x\r\n,,,\r\nt2,Add the page,t1,\r\n"})
    assert "is not a format" in project.fsm("plan", "import", "plan.csv", "--format", "csv").stderr
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path / "site", EXAMPLE], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    assert "Added 2 slices from csv" in project.fsm("plan", "import", "plan.csv").stdout
    project.write({"plan.csv": "id,title,needs,done\nt1,Add the table,,x\nt2,Require a login,t1\nt3,Add the page,t2\n"})
    assert "is t3 in the file" in project.fsm("plan", "import", "plan.csv", "--format", "CSV").stdout
    slices = [(it.task.title, it.state, it.task.needs) for it in fsm.Workflow.open(project).plan.values()]
    assert slices == [
        ("Add the table", "done", ()),
        ("Add the page", "scope", ("t2-2",)),
        ("Require a login", "scope", ("t1",)),
    ]
    project.write({"plan.csv": "id,title\nt1,\n"})
    assert project.fsm("plan", "import", "plan.csv").stderr == "fsm: plan.csv: line 2: needs an id and a title\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a package out as an installer would."""

    def install(body="pass", entry="odd = odd_importer:Odd", package="odd-importer"):
        info = tmp_path / package / f"{package.replace('-', '_')}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[fsm.importers]\n{entry}\n")
        (info.parent / "odd_importer.py").write_text(PLUGIN + textwrap.indent(body, "    "))
        monkeypatch.syspath_prepend(info.parent)

    yield install
    sys.modules.pop("odd_importer", None)


def test_a_plugins_tasks_get_ids_and_edges_as_any_others(install):
    install()
    plan = parse_plan("", "plan.odd")
    assert plan.format == "odd" and [(task.id, task.needs) for task in plan.tasks] == [("a-1", ("b",)), ("b", ())]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("import not_there", "cannot be loaded: ModuleNotFoundError"),
        ("def __init__(self, key): pass", "cannot be loaded: TypeError"),
        ("def recognises(self, text, path): 1 / 0", "failed: ZeroDivisionError"),
        ("def read(self, text, path): sys.exit(0)", "SystemExit"),
        ("def read(self, text, path): pass", "TypeError"),
        ("def read(self, text, path): yield {}", "gave a dict"),
        ("def read(self, text, path): yield SourceTask(id='a', title='A', needs='bc')", "'needs' must be"),
    ],
)
def test_a_broken_plugin_is_named_with_its_package_and_stops_no_other_format(install, body, cause):
    install(body)
    with pytest.raises(fsm.InputError, match=f"(?s)the importer 'odd' .*{cause}.*uninstall the package odd-importer"):
        parse_plan("", "plan.odd")
    assert parse_plan("- [ ] One", "TODO.md").format == "checklist"


def test_an_endless_plugin_meets_the_limit(install):
    install("def read(self, text, path): return (SourceTask(id=str(n), title='A') for n in range(10**12))")
    with pytest.raises(fsm.InputError, match="limit of 10,000 tasks"):
        parse_plan("", "plan.odd")


@pytest.mark.parametrize(
    ("entry", "format", "cause"),
    [
        ("odd = odd_importer:Sound", "odd", "odd-importer and other each add the importer 'odd'"),
        ("even = odd_importer:Sound", None, "even and odd each recognise it. Choose one with --format"),
        ("beads = odd_importer:Sound", "beads", "has the name of one that fsm ships.*the package other"),
    ],
)
def test_plugins_that_clash_are_named(install, entry, format, cause):
    install()
    install(entry=entry, package="other")
    with pytest.raises(fsm.InputError, match=cause):
        parse_plan("", "plan.odd", format)
