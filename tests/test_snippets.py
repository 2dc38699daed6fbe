"""Every example, and all Python in the manual, as a reader has it: copied out, with fsm installed from its wheel.

A snippet stands alone, but for `my_agent`, and runs in a small project. One whose first line is a comment with a file's
name is saved under that name, where the later snippets of its page find it. Tests in either are run by pytest.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest
from markdown_it import MarkdownIt

from fsm.testing import Project

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "docs/examples"
OUR_OWN_EXTRAS = {"dev", "bench"}
PROJECT = {
    ".gitignore": "__pycache__\n.*_cache\n.hypothesis\n",
    "CHANGELOG.md": "# Changes\n",
    "conftest.py": "",
    "report.py": "def total(orders):\n    return sum(orders[1:])\n",
    "tests/test_report.py": "from report import total\n\n\ndef test_nothing():\n    assert total([]) == 0\n",
}
FIX = {
    "report.py": "def total(orders):\n    return sum(orders)\n",
    "tests/test_total.py": "from report import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n",
}
AGENT = """
import fsm
from fsm.testing import ScriptedWorker

TASK = fsm.Task(
    id="csv",
    title="Export CSV",
    criteria=("One row per order.",),
    surfaces=("export.py", "CHANGELOG.md"),
    test_paths=("tests/test_export.py",),
    commands=(fsm.Command("pytest -q"),),
)
WORK = {
    "CHANGELOG.md": "# Changes\\n\\n- CSV.\\n",
    "export.py": "def rows(orders):\\n    return [','.join(order) for order in orders]\\n",
    "tests/test_export.py": "from export import rows\\n\\n\\ndef test_rows():\\n    assert rows(['ab']) == ['a,b']\\n",
}
my_agent = ScriptedWorker([TASK], {"csv": WORK})
"""


class Snippet(NamedTuple):
    page: Path
    line: int  # of its fence
    code: str

    @property
    def file(self):
        named = re.match(r"# ([\w/-]+\.py)\b", self.code)
        return named[1] if named else f"{self.page.stem.lower().replace('-', '_')}_line_{self.line}.py"

    def save_in(self, folder):
        """Its lines keep their numbers in the page, for messages."""
        head = "from reader import my_agent" if "my_agent" in self.code else ""
        (folder / self.file).parent.mkdir(parents=True, exist_ok=True)
        (folder / self.file).write_text(head + "\n" * self.line + self.code)


def snippets_in(page):
    fences = [token for token in MarkdownIt().parse(page.read_text()) if token.type == "fence"]
    return [Snippet(page, one.map[0] + 1, one.content) for one in fences if one.info.lower().startswith("py")]


PAGES = [page for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))] if snippets_in(page)]
SCRIPTS = sorted(path.relative_to(EXAMPLES).as_posix() for path in EXAMPLES.rglob("*.py"))


class Reader:
    """A fresh environment that has the wheel, and cannot see the checkout."""

    def __init__(self, home):
        self.home, self.python = home, home / "venv/bin/python"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "MYPY"))}
        self.env |= {"PATH": f"{self.python.parent}{os.pathsep}{os.environ['PATH']}"}
        self.call(sys.executable, "-m", "venv", "venv")
        self.call("pip", "wheel", "-q", "--no-deps", ROOT)
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        wheel = f"{next(home.glob('*.whl'))}[{','.join(extras.keys() - OUR_OWN_EXTRAS)}]"
        self.call("pip", "install", "-q", "--no-compile", wheel, "mypy")
        site = Path(self.call("python", "-c", "import fsm; print(fsm.__path__[0])").strip()).parent
        assert site.is_relative_to(home.resolve())
        (site / "reader").mkdir()
        (site / "reader/py.typed").touch()
        (site / "reader/__init__.py").write_text(AGENT)

    def call(self, *argv, cwd=None):
        env = self.env | {"XDG_STATE_HOME": str(self.home / "state")}
        result = subprocess.run(argv, cwd=cwd or self.home, env=env, capture_output=True, text=True)
        assert result.returncode == 0, f"{' '.join(map(str, argv))}\n{result.stdout}{result.stderr}"
        return result.stdout

    def check_types(self, folder, *files):
        self.call("mypy", "--strict", "--cache-dir", self.home / "mypy", *files, cwd=folder)

    def run(self, folder, file):
        names = [getattr(node, "name", "") for node in ast.parse((folder / file).read_text()).body]
        if Path(file).name.startswith("test_") or any(name.lower().startswith("test") for name in names):
            self.call("python", "-m", "pytest", "-q", file, cwd=folder)
        else:
            self.call("python", file, cwd=folder)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    return Reader(tmp_path_factory.mktemp("reader"))


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("copy") / "examples")


def test_snippets_are_found_however_they_are_fenced(tmp_path):
    page = tmp_path / "new-page.md"
    page.write_text("- A list\n\n  ```py\n  one\n  ```\n\n~~~Python\n# tools/rules.py\n~~~\n\n```sh\nls\n```\n")
    assert [(one.file, one.code) for one in snippets_in(page)] == [
        ("new_page_line_3.py", "one\n"),
        ("tools/rules.py", "# tools/rules.py\n"),
    ]
    assert ROOT / "README.md" in PAGES and "fsm-prove/fsm_prove.py" in SCRIPTS


@pytest.mark.slow
def test_the_wheels_types_are_really_read(reader, tmp_path):
    (tmp_path / "wrong.py").write_text("import fsm\nfsm.arun(jobs='two')\nfsm.events.Prove.nothing\nfsm.nothing\n")
    with pytest.raises(AssertionError, match=r"(?s)wrong.py:2.*arg-type.*:3.*attr-defined.*:4.*attr-defined"):
        reader.check_types(tmp_path, "wrong.py")


@pytest.mark.slow
def test_the_examples_pass_strict_mypy(reader, examples):
    reader.check_types(examples, *SCRIPTS)


@pytest.mark.slow
@pytest.mark.parametrize("script", SCRIPTS)
def test_an_example_runs(reader, examples, script):
    reader.run(examples, script)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_snippets_pass_strict_mypy_and_run(reader, tmp_path, page):
    snippets = snippets_in(page)
    for number, snippet in enumerate(snippets, 1):
        project = Project.create(tmp_path / str(number), PROJECT)
        for one in snippets[:number]:
            one.save_in(project.root)
        project.git("add", ".")
        project.git("commit", "-qm", "Copy from the manual")
        project.git("update-ref", "refs/remotes/origin/main", "HEAD")
        project.commit(FIX, "Count the first order")
        reader.check_types(project.root, snippet.file)
        reader.run(project.root, snippet.file)
