"""However Python is started, it imports this tree's code, and loads the start-up hooks once."""

import os
import sys

import pytest

from tests.checkout.common import (
    COMMIT,
    NEW_VENV,
    checkout_of,
    either_way,
    load,
    needs_bubblewrap,
    run,
    sh,
    unchanged,
    write,
)
from tests.workspace.common import proving, working

SHOW = "import app, os; print(app.WHOSE, bool(os.environ['FSM_PROCESS']))"
CHANGE = {"lib/app.py": "WHOSE = 'tree'\n"}


def install(home, place):
    """An editable install, with a script."""
    write(home, {"lib/app.py": "WHOSE = 'home'\n", ".gitignore": ".venv\n__pycache__\n"})
    sh(home, f"{COMMIT}; {NEW_VENV} {place}; echo $PWD/lib > $(echo {place}/lib/*/site-packages)/app.pth")
    write(place, {"bin/show": f"#!{place}/bin/python\n{SHOW}\n"})
    (place / "bin/show").chmod(0o755)


def activate(monkeypatch, place):
    monkeypatch.setenv("VIRTUAL_ENV", str(place))
    monkeypatch.setenv("PATH", f"{place}/bin{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("place", ["home/.venv", "home/.direnv/python", "outside"])
def test_an_activated_environment(home, monkeypatch, place):
    install(home, place := home.parent / place)
    activate(monkeypatch, place)
    write(home.parent, {"hook.py": "print('hook')"})
    with unchanged(home, place), checkout_of(home, "with a space") as checkout:
        load(checkout, CHANGE)
        for command in f'python -c "{SHOW}"', f'python3 -Ic "{SHOW}"', "show", "PYTHONPATH=tests show":
            assert run(checkout, f"export FSM_PYTHON_HOOKS={home.parent}/hook.py; {command}") == "hook\ntree True"
        run(checkout, 'cd "$VIRTUAL_ENV"; touch bin/new; rm -r lib')


@pytest.mark.parametrize("shared", [False, True], ids=["folder", "link"])
def test_an_environment_that_the_command_names(home, shared):
    install(home, place := home.parent / "shared" if shared else home / ".venv")
    if shared:
        (home / ".venv").symlink_to(place)
    with unchanged(home, place), checkout_of(home, "with a space") as checkout:
        load(checkout, CHANGE)
        for command in f'.venv/bin/python -Ic "{SHOW}"', "PYTHONPATH=x .venv/bin/show", f"{place}/bin/show":
            assert run(checkout, command) == "tree True"


def test_activate_and_absolute_paths_are_repointed(home):
    install(home, home / ".venv")
    with unchanged(home), checkout_of(home) as checkout:
        load(checkout, CHANGE)
        assert run(checkout, ". .venv/bin/activate; PYTHONPATH=x show") == "tree True"
        assert run(checkout, checkout.repointed(f"PYTHONPATH=x {home}/.venv/bin/show")) == "tree True"


@needs_bubblewrap
def test_confined_an_absolute_path_reaches_the_copy(home):
    install(home, home / ".venv")
    with unchanged(home), checkout_of(home, confine=True) as checkout:
        load(checkout, CHANGE)
        assert run(checkout, f'{home}/.venv/bin/python -Ic "{SHOW}"; ! touch {home}/new 2> /dev/null') == "tree True"


def test_an_install_for_the_user_of_a_global_python(home, monkeypatch):
    install(home, home.parent / "unused")
    python, user = os.path.realpath(sys.executable), home.parent / "user"
    write(user, {f"lib/python3.{sys.version_info.minor}/site-packages/app.pth": f"{home}/lib\n"})
    monkeypatch.setattr("site.USER_BASE", str(user))
    monkeypatch.setenv("PATH", f"{os.path.dirname(python)}{os.pathsep}{os.environ['PATH']}")
    with unchanged(home, user), checkout_of(home) as checkout:
        load(checkout, CHANGE)
        for program in "python3", python:
            assert run(checkout, f'PYTHONPATH=x {program} -c "{SHOW}"') == "tree True"


def test_a_linked_worktree_that_shares_the_main_ones_environment(home, monkeypatch):
    install(home, home / ".venv")
    activate(monkeypatch, home / ".venv")
    sh(home, "git worktree add -q ../linked")
    with unchanged(home), checkout_of(home.parent / "linked") as checkout:
        load(checkout, CHANGE)
        assert run(checkout, "PYTHONPATH=x show") == "tree True"


def test_a_proof_gets_what_its_worker_installed_and_its_own_code(home, monkeypatch):
    install(home, home / ".venv")
    activate(monkeypatch, home / ".venv")
    with unchanged(home / ".venv"), working(home) as workspace:
        write(workspace.path, {"lib/app.py": "WHOSE = 'workspace'", "requirements.txt": "added"})
        script = 'PYTHONPATH=x show; touch $(echo "$VIRTUAL_ENV"/lib/*/site-packages)/added.py'
        assert run(workspace, script) == "workspace True"
        workspace.save()
        with proving(home, "s") as repository:
            history = repository.history
            changes = {name: history.blob(text.encode()) for name, text in CHANGE.items()}
            repository.load(history.overlay(history.tree_of(repository.base), changes))
            assert run(repository.checkout, "python -c 'import added'; PYTHONPATH=x show") == "tree True"


def test_the_tool_folder_is_built_again_only_when_something_changed(home, monkeypatch):
    sh(home.parent, f"{NEW_VENV} outer")
    activate(monkeypatch, home.parent / "outer")
    stamp = "python -c 'import os, sys; print(os.stat(sys.prefix).st_ctime_ns)'"
    with checkout_of(home) as checkout:
        fingerprint, built = load(checkout), run(checkout, stamp)
        assert (load(checkout), run(checkout, stamp)) == (fingerprint, built)
        run(checkout, 'touch "$VIRTUAL_ENV/left"')
        assert load(checkout) == fingerprint
        run(checkout, 'test ! -e "$VIRTUAL_ENV/left"')
        sh(home.parent, "touch $(echo outer/lib/*/site-packages)/new.py")
        assert load(checkout) != fingerprint


def test_the_projects_own_sitecustomize_still_runs(home):
    with checkout_of(home) as checkout:
        load(checkout, {"sitecustomize.py": "print('own')"})
        assert run(checkout, "python3 -c pass") == "own"


NESTED = """
import os
from pathlib import Path
from tests.checkout.common import checkout_of, load, run, sh

inner = Path(os.environ["INNER"])
sh(inner.parent, "git init -q home")
with checkout_of(inner, confine=True) as checkout:
    load(checkout, {"own.py": "WHOSE = 'inner'"})
    assert "FSM_PROCESS" not in checkout.environment()
    print(run(checkout, "python -c 'import app, own; print(app.WHOSE, own.WHOSE)'"))
"""


@either_way
def test_an_fsm_inside_another(home, monkeypatch, confine, pytestconfig):
    install(home, place := home.parent / "outside")
    ours = [str(pytestconfig.rootpath), *(path for path in sys.path if path.endswith("site-packages"))]
    write(next(place.glob("lib/*/site-packages")), {"ours.pth": "\n".join(ours)})
    activate(monkeypatch, place)
    (home.parent / "inner").mkdir()
    with checkout_of(home, confine=confine) as checkout:
        load(checkout, CHANGE | {"nested.py": NESTED})
        assert run(checkout, f"INNER={home.parent}/inner/home python nested.py") == "tree inner"
