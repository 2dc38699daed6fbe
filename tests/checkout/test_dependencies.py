"""Dependency folders are private copies that lead into the checkout."""

import os

import pytest

from fsm.checkout import mirror
from tests.checkout.common import COMMIT, checkout_of, contents, load, run, sh, unchanged, write


@pytest.fixture
def workspace(home):
    write(home, {"package.json": "{}", "packages/a/package.json": "{}", "packages/a/index.js": "old\n"})
    write(home, {".gitignore": "node_modules\nvendor\n", "go.mod": "", "vendor/modules.txt": "v"})
    write(home, {"node_modules/m/index.js": "m\n", "packages/a/node_modules/n/index.js": "n\n"})
    sh(home, f'ln -s ../packages/a node_modules/a; ln -s "$PWD/packages/a" node_modules/absolute; {COMMIT}')
    return home


def test_they_come_at_any_depth_and_their_links_lead_to_this_tree(workspace):
    with checkout_of(workspace) as checkout:
        load(checkout, {"packages/a/index.js": "new\n"})
        seen = run(checkout, "cat node_modules/{a,absolute,a/node_modules/n}/index.js vendor/*")
        assert seen.split() == ["new", "new", "n", "v"]
        load(checkout, {"packages/a/index.js": None, "packages/a/package.json": None})
        assert not (checkout.path / "packages").exists()


@pytest.mark.parametrize(
    "damage",
    [
        "echo M > m/index.js",
        "rm -r m; touch extra",
        "rm -r m; ln -s $FSM_HOME/packages/a m",
        "chmod 000 m/*",
        "rm -r ../node_modules",
    ],
)
def test_what_a_command_does_to_them_is_private_and_undone(workspace, damage):
    with unchanged(workspace), checkout_of(workspace) as checkout:
        fingerprint, before = load(checkout), contents(checkout.path / "node_modules")
        run(checkout, f"cd node_modules; {damage}")
        assert load(checkout) == fingerprint
        assert contents(checkout.path / "node_modules") == before


def test_they_follow_what_the_person_installs_and_removes(workspace):
    with checkout_of(workspace) as checkout:
        first = load(checkout)
    write(workspace, {"node_modules/.cache/made": "", "node_modules/m/__pycache__/x.pyc": ""})
    with checkout_of(workspace) as checkout:
        assert load(checkout) == first
        sh(workspace, "rm -r node_modules/m vendor; mkdir node_modules/k; echo k > node_modules/k/index.js")
        assert load(checkout) != first
        assert run(checkout, "ls -A node_modules; test ! -e vendor").split() == ["a", "absolute", "k"]


def test_a_folder_that_is_a_link_in_home_is_copied_too(workspace):
    sh(workspace, "rm node_modules/a; mv node_modules ../shared; ln -s ../shared node_modules")
    with unchanged(workspace.parent / "shared"), checkout_of(workspace) as checkout:
        load(checkout, {"packages/a/index.js": "new\n"})
        assert run(checkout, "cat node_modules/{m,absolute}/index.js; rm -r node_modules/m") == "m\nnew"


def test_a_copy_that_was_cut_short_is_not_believed(workspace, monkeypatch):
    def cut_short(source, copy, mode):
        copy.write_text("half")
        raise KeyboardInterrupt

    with checkout_of(workspace) as checkout:
        load(checkout)
        write(workspace, {"node_modules/m/index.js": "newer\n"})
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(mirror, "_copy_entry", cut_short)
            load(checkout)
    with checkout_of(workspace) as checkout:
        load(checkout)
        assert run(checkout, "cat node_modules/m/index.js") == "newer"


def test_a_large_folder_shares_no_file_with_the_original(workspace):
    write(workspace, {f"node_modules/big/{number}": "" for number in range(2_100)})
    with checkout_of(workspace) as checkout:
        load(checkout)
        assert {path.stat().st_nlink for path in (checkout.path / "node_modules/big").iterdir()} == {1}
        assert (checkout.path / "node_modules/absolute").resolve() == checkout.path / "packages/a"


def test_variables_that_lead_into_home_lead_into_the_checkout(workspace, monkeypatch):
    monkeypatch.setenv("NODE_PATH", f"{workspace}/packages:{workspace}-other")
    monkeypatch.setenv("PATH", f"{workspace}/node_modules/.bin:{os.environ['PATH']}")
    monkeypatch.setenv("CARGO_TARGET_DIR", str(workspace.parent / "shared-target"))
    with checkout_of(workspace) as checkout:
        load(checkout)
        env = checkout.environment()
    assert env["NODE_PATH"] == f"{checkout.path}/packages:{workspace}-other"
    assert f"{checkout.path}/node_modules/.bin" in env["PATH"] and str(workspace) not in env["PATH"]
    assert env["CARGO_TARGET_DIR"] == str(checkout.path / "target")
