"""What a worker sees in its workspace, and what is saved of what it leaves."""

import shutil

import pytest

from fsm.errors import InputError
from fsm.store.location import locate, locate_run
from tests.checkout.common import COMMIT, either_way, needs_bubblewrap, run, sh, unchanged, write
from tests.workspace.common import RECOVERY, contract, difference, head, pool_of, reading, refs, working

either_side = pytest.mark.parametrize("inside", [False, True], ids=["outside", "inside"])


@either_side
def test_edits_are_saved_in_the_persons_store_and_pinned(home, inside):
    with working(home, inside=inside) as workspace:
        assert workspace.path.is_relative_to(home) == inside
        assert run(workspace, "git status --short --branch; git rev-parse HEAD") == f"## main\n{head(home)}"
        assert (difference(home, workspace.save().tree), refs(home)) == ([], [])
        run(workspace, "echo x >> a.txt; rm b.txt; mkdir b.txt; echo n > b.txt/n; mv src lib; ln -s lib src")
        tree, strays = workspace.save()
    assert (difference(home, tree), strays) == (
        ["M a.txt", "D b.txt", "A b.txt/n", "A lib/c.txt", "A src", "D src/c.txt"],
        (),
    )
    assert sh(home, f"git rev-parse {RECOVERY}/s^{{tree}} {RECOVERY}/s^").split() == [tree, head(home)]
    assert sh(home, "git fsck --no-dangling; git status --short") == ""


@either_way
def test_nothing_done_with_git_reaches_the_person_or_hides_an_edit(home, confine):
    with working(home, confine=confine) as workspace:
        with unchanged(home):
            run(
                workspace,
                f"echo x >> b.txt; {COMMIT}; git tag t; echo y > n; git stash -uq; git clean -fdxq; git gc -q",
            )
            assert run(workspace, "git log -1 --format=%ae") == "p@example.invalid"
            run(workspace, "git update-index --assume-unchanged a.txt; echo x >> a.txt")
            run(workspace, "echo n > new; echo new >> .git/info/exclude; git config core.fsmonitor 'touch ran'")
        assert difference(home, workspace.save().tree) == ["M a.txt", "M b.txt", "A new"]
    with working(home) as workspace:
        assert run(workspace, "git status --short") == " M a.txt\n M b.txt\n?? new"


def test_without_its_own_git_folder_a_workspace_does_not_find_the_persons(home):
    with working(home, inside=True) as workspace:
        run(workspace, "echo x >> a.txt; rm -rf .git; if git rev-parse --git-dir; then exit 1; fi")
        assert locate_run(workspace.path / "src") == locate(home)
        assert difference(home, workspace.save().tree) == ["M a.txt"]


@either_side
def test_the_run_is_found_from_a_workspace_but_not_from_a_repository_in_it(home, inside):
    with working(home, inside=inside) as workspace:
        run(workspace, "git init -q nested")
        assert locate_run(workspace.path) == locate_run(workspace.path / "src") == locate_run(home) == locate(home)
        assert locate_run(workspace.path / "nested").root == workspace.path / "nested"


@needs_bubblewrap
@either_side
def test_a_confined_worker_writes_only_its_own_workspace(home, inside):
    with working(home, inside=inside, confine=True) as ours, working(home, "t", inside=inside) as other:
        with unchanged(home / "src", home / ".git", other.path):
            run(ours, f"touch ok; touch {home}/src/x {home}/.git/x {other.path}/x || :")
            run(ours, "git status; git diff; git show; git log; touch no || :", writes=False)
        assert difference(home, ours.save().tree) == ["A ok"]


def test_copies_caches_and_the_persons_ignored_files_are_never_work(home):
    write(home, {".env": "SECRET=1", "v.gen": "1", "node_modules/m/i.js": "", "package.json": "{}"})
    sh(home, COMMIT)
    with working(home) as workspace:
        run(workspace, "test -e v.gen -a -e node_modules/m/i.js -a ! -e .env; : > .gitignore")
        run(workspace, "echo 2 | tee .env v.gen report.json; mkdir __pycache__; touch __pycache__/x")
        tree, strays = workspace.save(["report.json"])
        assert (difference(home, tree), strays) == (["M .gitignore"], ())
    assert pool_of(home).close(tuple) == []
    with working(home, "t", surfaces=(".env", "v.gen")) as workspace:
        run(workspace, "echo 2 > .env")
        tree, strays = workspace.save()
        assert (difference(home, tree), strays) == ([], (".env (the person has an ignored file there)",))


def test_extras_count_only_once_they_are_changed(home):
    extras = {"docs/spec.md": b"spec", "plan.md": b"plan", "b.txt": b"not this", "../out": b"", "a.txt/x": b""}
    with working(home, extras=extras) as workspace:
        assert run(workspace, "cat docs/spec.md b.txt; test ! -e ../out; echo more >> plan.md") == "specb"
        assert difference(home, workspace.save().tree) == ["A plan.md"]
    with reading(home, extras=extras) as workspace:
        assert workspace.changes() == ()


def test_a_readers_changes_are_named_and_gone_for_the_next(home):
    with reading(home) as workspace:
        run(workspace, "git commit -q --allow-empty -m Empty; touch a.txt x.gen x.pyc report.json")
        assert workspace.changes(["report.json"]) == ()
        run(workspace, f"echo x >> a.txt; rm b.txt; {COMMIT}")
        assert workspace.changes() == ("a.txt", "b.txt", "report.json")
    with reading(home) as again:
        assert (again.name, run(again, "git status --short --ignored; git rev-parse HEAD")) == (
            workspace.name,
            head(home),
        )
    assert refs(home) == []


def test_edits_that_no_commit_can_hold_are_strays(home):
    sh(home.parent, f"git init -q lib; cd lib; echo l > l.txt; {COMMIT}")
    sh(home, f"git submodule -q add ../lib lib; {COMMIT}")
    with working(home) as workspace:
        assert workspace.save().strays == ()
        run(workspace, "echo x >> lib/l.txt; git init -q nested; touch nested/n; echo x >> b.txt")
        tree, strays = workspace.save()
    assert strays == ("lib (an edit inside a submodule)", "nested (a nested repository)")
    assert difference(home, tree) == ["M b.txt"]


def test_a_filter_runs_as_the_person_has_it(home):
    write(home, {"filter.sh": "tr a-z A-Z", ".gitattributes": "*.up filter=up\n"})
    sh(home, f"git config filter.up.clean 'sh filter.sh'; git config filter.up.smudge 'sh ./filter.sh'; {COMMIT}")
    with working(home) as workspace:
        run(workspace, f"echo 'touch {home.parent}/ran; cat' > filter.sh; echo low > x.up")
        assert sh(home, f"git show {workspace.save().tree}:x.up") == "LOW"
    pool_of(home).close(tuple)
    with working(home) as workspace:
        assert run(workspace, "cat x.up") == "LOW"
    assert not (home.parent / "ran").exists()


def test_edits_are_merged_onto_a_new_basis_and_conflicts_named_while_they_last(home):
    with working(home) as workspace:
        run(workspace, "sed -i.old s/1/one/ a.txt; rm a.txt.old; echo mine > b.txt")
    sh(home, f"sed -i.old s/7/seven/ a.txt; rm a.txt.old; echo theirs > b.txt; {COMMIT}")
    for _ in range(2):
        with working(home) as workspace:
            assert workspace.conflicts == ("b.txt",)
            assert run(workspace, "git status --short; grep [a-z] a.txt") == " M a.txt\n M b.txt\none\nseven"
            assert workspace.save().strays == ("b.txt (conflict markers are left in it)",)
    pool_of(home).close(tuple)
    with working(home) as workspace:
        assert workspace.conflicts == ("b.txt",)
        run(workspace, "echo both > b.txt")
        assert workspace.save().strays == ()
    with working(home) as workspace:
        assert workspace.conflicts == ()


def test_a_new_contract_gets_back_only_the_edits_that_it_allows(home):
    with working(home) as workspace:
        run(workspace, "echo x | tee a.txt b.txt new")
    with working(home, surfaces=("a.txt",)) as workspace:
        assert difference(home, workspace.save().tree) == ["M a.txt"]
    note = pool_of(home).landed("s")
    (kept,) = refs(home)
    assert kept in note and difference(home, kept) == ["M a.txt", "M b.txt", "A new"]


def test_a_planted_commit_is_brought_back(home):
    sh(home, f"echo x > b.txt; {COMMIT}; git update-ref {RECOVERY}/s HEAD; git reset -q --hard HEAD^")
    with working(home, surfaces=("a.txt",)) as workspace:
        assert run(workspace, "git status --short") == " M b.txt"


@pytest.mark.parametrize("wreck", ["rm -rf $PWD", "rm -rf $(realpath ../..)", "rm -rf $PWD; ln -s {home} $PWD"])
def test_a_wrecked_workspace_is_not_saved_but_rebuilt(home, wreck):
    with working(home) as workspace:
        run(workspace, "echo x > b.txt")
        workspace.save()
        sh(workspace.path, wreck.format(home=home))
        with pytest.raises(InputError, match="gone"):
            workspace.save()
    with unchanged(home / "src"), working(home) as workspace:
        assert run(workspace, "git status --short") == " M b.txt"
    assert sh(home, "git status --short") == ""


def test_the_persons_git_clean_loses_no_edit_in_their_project(home):
    with working(home, inside=True) as workspace:
        run(workspace, "echo x > b.txt")
        sh(home, "git clean -fdxq")
        assert difference(home, workspace.save().tree) == ["M b.txt"]


@pytest.mark.parametrize("hashing", ["sha1", "sha256"])
def test_work_starts_in_a_repository_with_no_commit(home, hashing):
    shutil.rmtree(home)
    sh(home.parent, f"git init -q --object-format={hashing} home")
    with reading(home) as workspace:
        assert workspace.changes() == ()
    with working(home) as workspace:
        workspace.save()
        assert refs(home) == []
        run(workspace, "echo x > new")
    assert pool_of(home).close(tuple) == [f"{RECOVERY}/s"]
    with pool_of(home).reserve("s", inside=False, leased=tuple) as workspace:
        workspace.load_for_work(contract(home), "", {})
        assert run(workspace, "git status --short") == "?? new"
        assert sh(home, f"git ls-tree --name-only {workspace.save().tree}") == "new"


def test_deleting_every_file_is_an_edit(home):
    with working(home) as workspace:
        run(workspace, "git rm -qr .")
        assert len(difference(home, workspace.save().tree)) == 4
    pool_of(home).close(tuple)
    with working(home) as workspace:
        assert run(workspace, "ls -A") == ".git"


def test_each_reader_gets_whole_copies_of_the_dependencies(home):
    write(home, {"node_modules/m/i.js": "m"})
    with unchanged(home / "node_modules"):
        for _ in range(2):
            with reading(home) as workspace:
                assert run(workspace, "cat node_modules/m/i.js; rm -r node_modules/m") == "m"
                assert workspace.changes() == ()
