"""The checkout holds the tree that was asked for, and the person's repository is only read."""

import pytest

from tests.checkout.common import COMMIT, checkout_of, contents, either_way, load, run, sh, unchanged, write


def files_of(checkout, tree):
    return sh(checkout.git_dir, f"git ls-tree -r --name-only {tree}").splitlines()


@either_way
@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_a_whole_use_writes_nothing_of_the_persons(home, confine, hashes):
    sh(home, f"rm -rf .git; git init -q --object-format={hashes}; echo 1 > a; echo 1 > gone; {COMMIT}")
    sh(home, "git tag -am One v1; git gc -q; echo 2 > a; echo new > b; rm gone; echo x > c.pyc")
    for name in "post-checkout", "post-index-change", "reference-transaction", "pre-commit":
        sh(home, f"printf '#!/bin/sh\\ntouch {home}/ran\\n' > .git/hooks/{name}; chmod +x .git/hooks/{name}")
    with unchanged(home), checkout_of(home, confine=confine) as checkout:
        tree, head = checkout.working_tree(["**/*.pyc"]), checkout.history.head()
        assert files_of(checkout, tree) == ["a", "b"]
        checkout.prepare(head)
        checkout.load(tree, head)
        assert run(checkout, "cat a b; git describe --dirty").split() == ["2", "new", "v1-dirty"]
        run(checkout, "git commit -qam Mine; git tag v2; git config user.name Other; git gc -q --prune=now")
        checkout.load(checkout.history.tree_of(head), head)
        assert run(checkout, "ls; git status --short; git tag").split() == ["a", "gone", "v1"]


def test_with_no_commit_yet(home):
    write(home, {"a": "1"})
    with unchanged(home), checkout_of(home) as checkout:
        checkout.prepare("")
        checkout.load(checkout.working_tree(()), "")
        assert run(checkout, "git status --short") == "A  a"
        checkout.load("", "")
        assert run(checkout, "ls") == ""


def test_the_staged_tree_is_that_of_a_hooks_index(home, monkeypatch):
    sh(home, f"touch a; {COMMIT}; touch b c d; cp .git/index .git/next; git add b; GIT_INDEX_FILE=.git/next git add c")
    with unchanged(home), checkout_of(home) as checkout:
        assert files_of(checkout, checkout.working_tree((), staged=True)) == ["a", "b"]
        monkeypatch.setenv("GIT_INDEX_FILE", ".git/next")
        assert files_of(checkout, checkout.working_tree((), staged=True)) == ["a", "c"]


def test_edits_that_the_index_hides_are_in_the_working_tree_and_a_sparse_checkout_is_whole(home):
    sh(home, f"mkdir far; echo 1 | tee a b far/c; {COMMIT}; git sparse-checkout set --sparse-index near")
    sh(home, "git update-index --assume-unchanged a; git update-index --skip-worktree b; echo 22 | tee a b")
    with unchanged(home), checkout_of(home) as checkout:
        checkout.load(checkout.working_tree(()), checkout.history.head())
        assert run(checkout, "cat a b far/c").split() == ["22", "22", "1"]


def test_a_file_and_a_folder_can_change_places(home):
    sh(home, f"mkdir a; touch a/x b; {COMMIT}; rm -r a b; mkdir b; touch a b/x; git init -q nested")
    with checkout_of(home) as checkout:
        assert files_of(checkout, checkout.working_tree(())) == ["a", "b/x"]


def test_filters_and_line_endings_apply_also_when_only_the_attributes_change(home):
    sh(home, "git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge 'tr A-Z a-z'")
    sh(home, f"echo '*.up filter=up' > .git/info/attributes; echo one | tee a.up b.txt; {COMMIT}; echo two > a.up")
    with unchanged(home), checkout_of(home) as checkout:
        assert checkout.history.text(checkout.history.entry(checkout.working_tree(()), "a.up")) == "TWO\n"
        load(checkout)
        assert run(checkout, "cat a.up; git status --short") == "one"
        load(checkout, {".gitattributes": "*.txt eol=crlf\n"})
        assert (checkout.path / "b.txt").read_bytes() == b"one\r\n"


def test_submodules_hold_the_recorded_commit(home):
    sh(home.parent, f"git init -q inner; cd inner; echo 1 > a; {COMMIT}")
    sh(home, f"git submodule -q add ../inner lib; {COMMIT}; echo edited > lib/a")
    with unchanged(home), checkout_of(home) as checkout:
        assert checkout.working_tree(()) == checkout.history.tree_of(checkout.history.head())
        for _ in range(2):
            load(checkout)
            assert run(checkout, "ls lib; cat lib/a; git status --short; echo 22 | tee lib/a > lib/b") == "a\n1"


@pytest.mark.parametrize(
    "how", ["clone -q --depth 1 file://$PWD", "clone -q --filter=blob:none file://$PWD", "worktree add -q"]
)
def test_other_kinds_of_home(home, how):
    sh(home, f"git config uploadpack.allowFilter true; echo 1 > a; {COMMIT}; echo 2 > a; {COMMIT}; git {how} ../other")
    other = home.parent / "other"
    fetches = "filter" in how  # a partial clone gains the objects that it lacked, as with any git command
    with unchanged(home, *([] if fetches else [other])), checkout_of(other) as checkout:
        load(checkout)
        assert run(checkout, "cat a; git log --format=%s | uniq") == "2\nCommit"
        first = run(checkout, "git rev-list --max-parents=0 HEAD")
        checkout.load(checkout.history.tree_of(first), first)
        assert run(checkout, "cat a") == ("2" if "depth" in how else "1")
    assert sh(other, "git status --short; cat a") == "2"


DAMAGE = [
    "echo 2 > src/a; touch extra; git update-index --assume-unchanged src/a",
    "rm -rf .git; echo 'gitdir: '$FSM_HOME/.git > .git",
    "rm -r src; ln -s $FSM_HOME/src src",
    'rm -rf "$PWD"; ln -s $FSM_HOME "$PWD"',
    "git init -q nested; chmod 000 src nested",
    "touch ../conftest.py",
    'for index in ../../git/indexes/*; do echo torn > "$index"; touch "$index.lock"; done',
]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_load_undoes_what_a_command_did(home, damage):
    write(home, {"src/a": "1\n", "src/package.json": "{}", "src/node_modules/m": "m", ".gitignore": "node_modules"})
    sh(home, COMMIT)
    with unchanged(home), checkout_of(home) as checkout:
        load(checkout)
        before = contents(checkout.path / "src")
        run(checkout, damage)
        checkout.load(checkout.history.tree_of(head := checkout.history.head()), head)
        assert contents(checkout.path / "src") == before
        assert run(checkout, "git status --short; ls . ..").split() == [".:", "src", "..:", "home"]
