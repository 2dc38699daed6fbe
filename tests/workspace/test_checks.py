"""The checkouts of proofs, and whose dependencies they get."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from fsm.proof.repository import Interrupted
from fsm.store.location import locate
from tests.checkout.common import COMMIT, NEW_VENV, either_way, run, sh, unchanged, write
from tests.workspace.common import pool_of, proving, reading, working


def in_a_proof(home, slice, command):
    with proving(home, slice) as repository:
        return sh(repository.load(repository.history.tree_of(repository.base)), command)


def test_no_more_proofs_run_than_the_policy_allows_and_a_waiting_one_can_be_cancelled(home):
    answers = iter([False, False, True])
    with proving(home, check_jobs=2) as first, proving(home, check_jobs=2) as second:
        assert first.checkout.path != second.checkout.path
        with pytest.raises(Interrupted), proving(home, check_jobs=2, cancelled=lambda: next(answers)):
            pass
        pool_of(home).close(tuple)
        assert first.checkout.git_dir.exists()
    pool_of(home).close(tuple)
    assert not locate(home).outside.exists()


def test_checkouts_share_their_outcomes(home):
    command = f"echo ran >> {home.parent}/runs"
    with proving(home, check_jobs=2) as first, proving(home, check_jobs=2) as second:
        tree = first.history.tree_of(first.base)
        outcome = first.outcome(command, tree, "base")
        assert second.outcome(command, tree, "base") == outcome

        def rewrite_and_read(repository):
            return [repository.recall(repository.remember(outcome, tree).command, tree) for _ in range(30)]

        with ThreadPoolExecutor(2) as threads:
            assert list(threads.map(rewrite_and_read, [first, second])) == [[outcome] * 30] * 2
    assert (home.parent / "runs").read_text() == "ran\n"


def test_each_proof_gets_the_persons_ignored_files_as_they_are(home):
    for text in "12":
        write(home, {"v.gen": text})
        assert in_a_proof(home, "", "cat v.gen; echo spoiled > v.gen") == text


@either_way
@pytest.mark.parametrize("theirs", [["m"], []], ids=["added", "first"])
def test_an_install_counts_with_its_manifest_and_for_everybody_once_it_has_landed(home, confine, theirs):
    write(home, {"package.json": "{}"} | {f"node_modules/{name}/i.js": "" for name in theirs})
    sh(home, COMMIT)
    listing, ours = "ls node_modules 2>/dev/null || :", [*theirs, "src", "x"]
    with unchanged(home / "node_modules"):
        with working(home, confine=confine) as workspace:
            run(workspace, "mkdir -p node_modules/x; ln -s ../src node_modules/src; echo x > b.txt")
            workspace.save()
            assert in_a_proof(home, "s", listing).split() == theirs
            run(workspace, "echo '{ }' > package.json")
            workspace.save()
        assert in_a_proof(home, "s", f"{listing}; test node_modules/src -ef src").split() == ours
        with working(home, "t") as other:
            assert run(other, listing).split() == in_a_proof(home, "t", listing).split() == theirs
        with working(home, inside=True) as later:
            assert run(later, listing).split() == ours
            later.save()
        assert "install them yourself" in pool_of(home).landed("s")
        with reading(home) as reader:
            assert run(reader, listing).split() == in_a_proof(home, "t", listing).split() == ours
        pool_of(home).close(tuple)
        assert in_a_proof(home, "", listing).split() == theirs


def test_an_install_for_a_python_outside_the_project_reaches_the_proof(home, monkeypatch):
    outer = home.parent / "outer"
    sh(home.parent, f"{NEW_VENV} outer; touch $(echo outer/lib/*/site-packages)/theirs.py")
    monkeypatch.setenv("VIRTUAL_ENV", str(outer))
    monkeypatch.setenv("PATH", f"{outer / 'bin'}{os.pathsep}{os.environ['PATH']}")
    with unchanged(outer):
        with working(home) as workspace:
            run(workspace, 'echo added > requirements.txt; touch $(echo "$VIRTUAL_ENV"/lib/*/site-packages)/added.py')
            tree = workspace.save().tree
        for slice, exit_code in (("s", 0), ("t", 1)):
            with proving(home, slice) as repository:
                assert repository.outcome("python -Bc 'import theirs, added'", tree, "tree").exit_code == exit_code
