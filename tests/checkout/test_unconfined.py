"""As on a Mac: no bubblewrap, and temporary folders behind a link. Honest commands leave the person's own alone."""

import os
import shlex
import subprocess
import sys
import zipfile

import pytest

from tests.checkout.common import COMMIT, checkout_of, contents, load, run, sh, unchanged, write
from tests.support import CHECK, FILES, board, task, worker

PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\n[tool.uv]\npackage = false\n'
TIDYING = "rm -rf node_modules .venv; git stash -uq; git clean -fdxq; git reset -q --hard; git gc -q --prune=now"


def wheel(folder, name, version):
    info, path = f"{name}-{version}.dist-info", folder / f"{name}-{version}-py3-none-any.whl"
    files = {
        f"{name}.py": f"VERSION = {version}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for file, text in (
            files | {f"{info}/RECORD": "".join(f"{file},,\n" for file in (*files, f"{info}/RECORD"))}
        ).items():
            archive.writestr(file, text)
    return path


@pytest.fixture
def linked(tmp_path, monkeypatch):
    """Everything is reached through this, as /tmp and /var lead into /private."""
    (link := tmp_path / "link").symlink_to(tmp_path)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", f"{link}/temporary/")
    monkeypatch.setenv("XDG_STATE_HOME", f"{link}/state")
    return link


def theirs(project):
    """All but what a run is meant to change."""
    ours = (".git", ".agent", "src/a.txt", "tests/a")
    files = {
        name: file
        for name, file in contents(project.root).items()
        if not f"{name}/".startswith(tuple(f"{one}/" for one in ours))
    }
    return files, project.git("stash", "list"), project.git("diff", "--cached")


def run_with(project, linked, monkeypatch, commands, *more):
    """The commands run in the worker, in the check, and at last as the worker tidies up."""
    project.write({"README.md": "Stashed\n"})
    project.git("stash")
    project.write({"README.md": "Not committed\n", "notes.txt": "Not tracked\n", "local.cfg": "Ignored\n"})
    check = f"(set -e; {commands}) && {CHECK}"
    flow = board(project, task("a", lane="auto"), policy="confine = false", checks=[check])
    monkeypatch.setenv("PWD", str(root := linked / project.root.name))
    script = f"(set -e; {commands}; {TIDYING}) >&2 </dev/null && {worker('a').command(linked / 'script.json')}"
    before = theirs(project)
    with unchanged(*more):
        ran = subprocess.run(
            [sys.executable, "-m", "fsm", "run", "--worker", script], cwd=root, capture_output=True, text=True
        )
    assert project.slice_commits() == ["a"], ran.stdout + ran.stderr
    assert theirs(project) == before and flow.status().protection == "workspace only"


def test_git_clean_and_rm(project, linked, monkeypatch):
    project.commit({".gitignore": "node_modules\n.venv\nlocal.cfg\n"})
    project.write({"node_modules/left/index.js": "1\n", ".venv/pyvenv.cfg": "home = /usr/bin\n"})
    commands = 'test -e node_modules/left; rm -rf "$PWD"/node_modules/* .venv/; git clean -fdXq'
    run_with(project, linked, monkeypatch, commands)


@pytest.mark.runners
@pytest.mark.parametrize("place", ["project/.venv", "outside"])
def test_package_managers_in_an_activated_environment(project, linked, managers, monkeypatch, place):
    old, new, other = wheel(linked, "dep", 1), wheel(linked, "dep", 2), wheel(linked, "other", 1)
    write(linked, {"left/package.json": '{"name": "left", "version": "1.0.0"}'})
    project.write({"pyproject.toml": PROJECT, "package.json": "{}", ".gitignore": "node_modules\n.venv\nlocal.cfg\n"})
    sh(linked, "tar czf left.tgz left")
    venv = linked / place
    sh(
        linked / "project",
        f"cp ../left.tgz .; npm install --silent ./left.tgz; {shlex.quote(sys.executable)} -m venv {venv}",
    )
    sh(project.root, f"uv lock -q; {venv}/bin/pip install -q {old}; {COMMIT}")
    monkeypatch.setenv("VIRTUAL_ENV", str(venv))
    monkeypatch.setenv("PATH", f"{venv}/bin{os.pathsep}{os.environ['PATH']}")
    commands = (
        f"pip install -q {new}; python -c 'import dep; assert dep.VERSION == 2'; python -m pip uninstall -qy dep; "
        f"uv pip install -q {other}; uv sync -q; uv sync -q --active; "
        "rm -rf node_modules; npm ci --silent --ignore-scripts"
    )
    run_with(project, linked, monkeypatch, commands, venv)


@pytest.mark.runners
def test_uv_does_not_install_into_an_activated_conda_environment(home, managers, monkeypatch, tmp_path):
    write(home, FILES)
    sh(home, f"{COMMIT}; uv venv -q --python {shlex.quote(sys.executable)} {(conda := tmp_path / 'envs/work')}")
    (conda / "conda-meta").mkdir()
    monkeypatch.setenv("CONDA_PREFIX", str(conda))
    monkeypatch.setenv("CONDA_DEFAULT_ENV", "work")
    monkeypatch.setenv("PATH", f"{conda}/bin{os.pathsep}{os.environ['PATH']}")
    with unchanged(conda), checkout_of(home) as checkout:
        load(checkout)
        run(checkout, f"uv pip install -q {wheel(tmp_path, 'dep', 1)}; python -c 'import dep'")
