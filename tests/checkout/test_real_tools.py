"""Package managers and compilers work in the checkout, judge its tree, and change nothing of the person's."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.checkout.common import COMMIT, checkout_of, either_way, load, needs_bubblewrap, run, sh, unchanged, write

pytestmark = pytest.mark.runners

PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\n[project.scripts]\nshow = "app:show"\n'
APP = "def show():\n    print({!r})\n"
CRATE = '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n'
MAIN = 'fn main() {{ println!("{}"); }}'


def package(name, **more):
    return json.dumps({"name": name, "version": "1.0.0", **more})


def python_project(home, requires, backend, source="src/app/__init__.py"):
    build = f'[build-system]\nrequires = ["{requires}"]\nbuild-backend = "{backend}"\n'
    ignored = ".venv\n__pycache__\n*.egg-info\n"
    write(home, {"pyproject.toml": PROJECT + build, source: APP.format("home"), ".gitignore": ignored})
    return {source: APP.format("tree")}


@either_way
def test_npm_ci_and_a_global_install(home, confine):
    write(home, {"package.json": package("app", bin={"only-here": "a.js"}), ".gitignore": "node_modules"})
    write(home, {"a.js": "#!/usr/bin/env node\nconsole.log(require('ms')('1s'))"})
    sh(home, f"npm install --silent ms@2; {COMMIT}")
    with unchanged(home), checkout_of(home, confine=confine) as checkout:
        load(checkout)
        assert run(checkout, "npm ci --silent --prefer-offline; npm install --silent -g .; only-here") == "1000"
    assert not shutil.which("only-here")


@either_way
def test_a_pnpm_workspace(home, managers, confine):
    needs = {"ms": "2", "semver": "7", "b": "workspace:*"}
    test = """semver 1.0.0 && node -p 'require("b") + require("ms")("1s")'"""
    write(home, {"package.json": package("root"), "pnpm-workspace.yaml": "packages:\n  - packages/*\n"})
    write(home, {"packages/a/package.json": package("a", dependencies=needs, scripts={"test": test})})
    write(home, {"packages/b/package.json": package("b"), "packages/b/index.js": "module.exports = 'home'"})
    sh(home, f"echo node_modules > .gitignore; pnpm install; {COMMIT}")
    with unchanged(home), checkout_of(home, confine=confine) as checkout:
        load(checkout, {"packages/b/index.js": "module.exports = 'tree'"})
        assert "tree1000" in run(checkout, "pnpm -r test")
        assert str(home) not in (checkout.path / "packages/a/node_modules/.bin/semver").read_text()
        assert "Already up to date" in run(checkout, "pnpm install --frozen-lockfile")
        run(checkout, "rm -r node_modules; pnpm install --frozen-lockfile; echo > packages/a/node_modules/ms/index.js")


@either_way
def test_uv_run(home, managers, confine):
    change = python_project(home, "uv_build", "uv_build")
    sh(home, f"uv sync -q; {COMMIT}")
    with unchanged(home), checkout_of(home, confine=confine) as checkout:
        load(checkout, change)
        assert run(checkout, "PYTHONPATH=x uv run -q show") == "tree"


@either_way
def test_poetry_run_with_its_environment_outside(home, managers, confine):
    change = python_project(home, "poetry-core", "poetry.core.masonry.api")
    theirs = Path(sh(home, f"poetry install -q; {COMMIT}; poetry env info --path"))
    write(next(theirs.glob("lib/*/site-packages")), {"dependency.py": ""})
    with unchanged(home, theirs.parent), checkout_of(home, confine=confine) as checkout:
        load(checkout, change)
        assert run(checkout, "PYTHONPATH=x poetry run python -Bc 'import app, dependency; app.show()'") == "tree"
        assert run(checkout, "poetry install -q; poetry run show") == "tree"


@pytest.mark.parametrize("place", ["home/.venv", "outside"])
def test_pip_install_editable_in_an_activated_environment(home, managers, monkeypatch, place):
    change, place = python_project(home, "setuptools", "setuptools.build_meta", "app/__init__.py"), home.parent / place
    sh(home, f"uv venv -q --seed {place}; {place}/bin/pip install -qe .; {COMMIT}")
    monkeypatch.setenv("VIRTUAL_ENV", str(place))
    monkeypatch.setenv("PATH", f"{place}/bin{os.pathsep}{os.environ['PATH']}")
    with unchanged(home, place), checkout_of(home) as checkout:
        load(checkout, change)
        assert run(checkout, "cd /; PYTHONPATH=x show") == "tree"
        assert run(checkout, "pip install -qe .; PYTHONPATH=x show").endswith("tree")


@either_way
def test_cargo_stays_warm_and_never_runs_another_trees_build(home, confine):
    write(home, {"Cargo.toml": CRATE + '[dependencies]\nitoa = "1"\n', "src/main.rs": MAIN.format("home")})
    sh(home, f"printf 'target\\nCargo.lock\\n' > .gitignore; {COMMIT}; cargo build -q")
    with unchanged(home), checkout_of(home, confine=confine) as checkout:
        load(checkout, {"src/main.rs": MAIN.format("tree")})
        assert run(checkout, "test -e Cargo.lock; cargo run -q") == "tree"
        load(checkout)
        output = run(checkout, "cargo run")
        assert output.endswith("home") and "Compiling itoa" not in output
        assert run(checkout, "cargo install -q --debug --path .; command -v app").startswith(
            str(checkout.git_dir.parent)
        )


@needs_bubblewrap
def test_caches_that_do_not_exist_yet_are_filled(home, monkeypatch):
    write(home, {"go.mod": "module app\n", "main.go": "package main\nfunc main() {}\n", "package.json": package("app")})
    sh(home, COMMIT)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as fresh:  # the usual temporary folder is writable anyway
        for name in "GOPATH", "XDG_CACHE_HOME", "npm_config_cache":
            monkeypatch.setenv(name, f"{fresh}/{name}")
        with checkout_of(home, confine=True) as checkout:
            load(checkout)
            run(checkout, "go install .; app; npm install --silent ms@2")
        assert os.listdir(f"{fresh}/XDG_CACHE_HOME/go-build") and os.listdir(f"{fresh}/npm_config_cache/_cacache")
        assert os.listdir(f"{fresh}/GOPATH") == ["pkg"]
