"""The forms that a repository can take."""

import pytest

from fsm.errors import FsmError
from fsm.git.branch import contains, fast_forward, tip
from fsm.git.commits import signed_commit
from fsm.git.history import History
from fsm.git.merge import merge
from fsm.git.partial import fetch_missing
from tests.git.shell import sh

BRANCH = "a-branch-with-a-name-of-many-characters"
FILL = """mkdir -p d/e; for n in 1 2 3; do seq $n 20 > d/e/f; echo $n > a; git add -A; git commit -qm "Step $n"; done
git config uploadpack.allowFilter true; git config uploadpack.allowAnySHA1InWant true"""
MANY_BRANCHES = "seq -f 'create refs/heads/b%g HEAD' 300 | git update-ref --stdin; git pack-refs --all"
LINKED = "git worktree add -q --detach ../linked; git commit -qm elsewhere --allow-empty; cd ../linked"


@pytest.fixture
def make(fsm_project, tmp_path, monkeypatch):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    sh(tmp_path, "git config --global user.name Ada; git config --global user.email ada@example.invalid")

    def make(options="", then=""):
        return tmp_path / sh(tmp_path, f"git init -q {options} origin; cd origin; {FILL}; {then}\npwd")

    return make


def clone(options):
    return f"git clone -q {options} file://$PWD ../clone; cd ../clone"


def read_merge_and_land(root):
    head = sh(root, f"git switch -qc {BRANCH}; git rev-parse HEAD")
    with History(root) as history:
        assert history.head() == history.resolve(f"refs/heads/{BRANCH}") == tip(root, BRANCH, head) == head
        first, second, third = commits = history.commits_since("", head)
        assert [history.subject(commit) for commit in commits] == ["Step 1", "Step 2", "Step 3"]
        base = history.tree_of(first)
        before = [history.text(item.old) for item in history.differences(base, history.tree_of(third))]
        assert before == ["1\n", sh(root, "seq 20") + "\n"]
        assert history.content(history.entry(history.tree_of(second), "a")) == b"2\n"
        longer = history.blob(history.content(history.entry(base, "d/e/f")) + b"21\n")
        merged = merge(root, base, history.tree_of(head), history.overlay(base, {"d/e/f": longer}))
        new = signed_commit(root, merged.tree, head, "Land\n", 60)
        fast_forward(root, BRANCH, head, new, autostash=False)
        assert (history.head(), history.commits_since(head, new), contains(root, new, first)) == (new, [new], True)
    assert sh(root, "git status --porcelain; cat d/e/f") == sh(root, "seq 3 21")


@pytest.mark.parametrize(
    ("options", "then"),
    [
        ("--object-format=sha256", LINKED),
        ("--object-format=sha256", "git repack -qad --write-midx; git commit-graph write --reachable"),
        ("--separate-git-dir=store", MANY_BRANCHES),
        ("", "git config core.repositoryFormatVersion 1; git config extensions.preciousObjects true"),
        ("", clone("--filter=tree:0")),
        ("", clone("--filter=blob:none")),
        (
            "",
            clone("--filter=blob:none")
            + "; git config --unset remote.origin.promisor; git config extensions.partialClone origin",
        ),
    ],
)
def test_a_form(make, options, then):
    read_merge_and_land(make(options, then))


@pytest.mark.runners
@pytest.mark.parametrize("hash", ["sha1", "sha256"])
@pytest.mark.parametrize("then", ["", MANY_BRANCHES, LINKED, clone("--ref-format=reftable --filter=tree:0")])
def test_reftable(new_git, make, hash, then):
    read_merge_and_land(make(f"--ref-format=reftable --object-format={hash}", then))


@pytest.mark.parametrize("hash", ["sha1", "sha256"])
def test_a_bare_repository_that_borrows_from_a_borrower(make, hash):
    clones = "git gc -q; git clone -qs --bare . ../one; git clone -qs --bare ../one ../two; cd ../two"
    root = make(f"--object-format={hash}", f"{clones}; git config --global safe.bareRepository explicit")
    with History(root) as history:
        assert history.has(history.head())
        assert history.text(history.entry(history.tree_of(history.head()), "a")) == "3\n"


def test_what_git_writes_and_repacks_later_is_found(make):
    root = make()
    with History(root) as history:
        first = history.commits_since("", history.head())[0]
        for number, packing in enumerate(["", "git gc -q", "git repack -qad --write-midx", "git gc -q --prune=now"]):
            new = sh(root, f"echo n{number} > a; git commit -qam more; {packing}\ngit rev-parse HEAD")
            assert history.has(new) and history.subject(first) == "Step 1"
            assert history.text(history.entry(history.tree_of(new), "a")) == f"n{number}\n"


def test_a_shallow_clone_ends_where_it_was_cut(make):
    with History(make("", clone("--depth=1"))) as history:
        head = history.head()
        assert (history.shallow(), history.commits_since("", head)) == ({head}, [head])
        with pytest.raises(FsmError, match="--unshallow"):
            history.tree_of(history.parents(head)[0])


def test_a_plain_folder_is_not_taken_for_the_repository_around_it(make):
    with pytest.raises(FsmError, match="not a git repository"):
        History(make() / "d")


@pytest.mark.parametrize("filter", ["tree:0", "tree:1", "blob:none"])
def test_a_borrower_finds_all_that_was_fetched(make, filter):
    root = make("", clone(f"--filter={filter}"))
    tree, other = sh(root.parent / "origin", "git rev-parse HEAD~2^{tree} HEAD~^{tree}").split()
    fetch_missing(root, tree, "")
    sh(root, "mv ../origin ../gone; git init -q ../b; echo $PWD/.git/objects > ../b/.git/objects/info/alternates")
    assert sh(root.parent / "b", f"git read-tree -u --reset {tree}; cat a; head -1 d/e/f") == "1\n1"
    fetch_missing(root, tree)
    with pytest.raises(FsmError, match="partial clone"):
        fetch_missing(root, other)
    with History(root) as history, pytest.raises(FsmError):
        history.text(history.entry(other, "a"))
