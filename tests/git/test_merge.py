"""Merging trees."""

import pytest

from fsm.git.merge import merge
from tests.git.shell import commit_aside, everything, sh


@pytest.fixture
def root(fsm_project):
    fsm_project.commit({"a": "".join(f"{number}\n" for number in range(1, 10)), "d/e": "e\n"})
    return fsm_project.root


def tree(root, script):
    return sh(root, f"git rev-parse {commit_aside(root, script, 'main')}^{{tree}}")


def merged(root, ours, theirs):
    return merge(root, tree(root, ":"), tree(root, ours), tree(root, theirs))


def test_changes_apart_are_joined_and_nothing_is_touched(root):
    sh(root, "echo mine > a; git add a")
    before = everything(root)
    assert merged(root, "(echo 0; seq 9) > b; rm a", "seq 10 > a") == (tree(root, "seq 0 10 > b; rm a"), ())
    assert everything(root) == before


def test_equal_sides(root):
    base, other = tree(root, ":"), tree(root, "rm a")
    for sides in ((base, other), (other, base), (other, other)):
        assert merge(root, base, *sides) == (other, ())


def test_the_base_is_the_one_given(root):
    assert merge(root, tree(root, "echo n > n"), tree(root, ":"), tree(root, "echo n > n; rm a")) == (
        tree(root, "rm a"),
        (),
    )


def test_empty_trees(root):
    only_n, both = tree(root, "rm -r a d; echo n > n"), tree(root, "echo n > n")
    assert merge(root, "", tree(root, ":"), only_n) == (both, ())
    assert merge(root, tree(root, ":"), "", both) == (only_n, ())


def test_a_conflict_has_markers(root):
    result = merged(root, "echo x > d/e; echo x > ' é\n'", "echo y > d/e; echo y > ' é\n'")
    assert result.conflicts == (" é\n", "d/e")
    assert sh(root, f"git show {result.tree}:d/e") == "<<<<<<< branch\nx\n=======\ny\n>>>>>>> your-edits"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("rm a", "seq 10 > a"),
        ("echo n > n", "mkdir n; echo x > n/x"),
        ("printf 'x\\0' > a", "printf 'y\\0' > a"),
        ("mv a b", "mv a c"),
    ],
)
def test_conflicts_without_markers_are_conflicts(root, ours, theirs):
    assert merged(root, ours, theirs).conflicts


@pytest.mark.parametrize("driver", ["spy", "union"])
def test_no_driver_attribute_or_setting_applies(root, driver):
    sides = ("echo x > d/e", "echo y > d/e")
    plain = merged(root, *sides)
    sh(
        root,
        f"""git switch -qc other; echo '* merge={driver}' | tee .gitattributes > .git/info/attributes
        git add -A; git commit -qm attributes; git config --global merge.spy.driver 'touch {root}/ran'
        git config --global merge.default spy; git config merge.conflictStyle diff3""",
    )
    assert merged(root, *sides) == plain
    attributes = f"echo '* merge={driver}' > .gitattributes; "
    assert merged(root, *(attributes + side for side in sides)).conflicts == ("d/e",)
    assert not (root / "ran").exists()
