"""What counts as the same change."""

import pytest

from fsm.git.change import ChangeId
from fsm.git.history import Entry, History
from tests.git.shell import sh

OLD = b"a\nb\nc\nd\ne\nf\ng\n"
NEW = OLD.replace(b"d\n", b"  D\n")
BRACES = b"one {\nx\n}\n\ntwo {\nx\n}\n\n"


@pytest.fixture(scope="module")
def is_same(tmp_path_factory):
    root = tmp_path_factory.mktemp("change")
    sh(
        root,
        "git init -q; git config diff.context 9; echo '* -diff' > .gitattributes",
    )
    with History(root) as history:

        def tree(files):
            files = files if isinstance(files, dict) else {"file": files}
            modes = {path: data if isinstance(data, tuple) else (0o100644, data) for path, data in files.items()}
            return history.overlay(
                "", {path: Entry(mode, history.blob(data).id) for path, (mode, data) in modes.items()}
            )

        def compare(proved, found):
            first, second = (history.differences(*map(tree, pair)) for pair in (proved, found))
            return ChangeId.of(history, first).matches(history, second)

        yield compare


@pytest.mark.parametrize(
    "elsewhere",
    [
        lambda text: text,
        lambda text: b"first\n" * 30 + text,
        lambda text: text.replace(b"b\n", b"B\n").replace(b"f\n", b""),
        lambda text: (0o100755, text),
    ],
    ids=["untouched", "other line numbers", "other lines two away", "another mode"],
)
def test_what_the_new_parent_did_elsewhere_in_the_file_does_not_count(is_same, elsewhere):
    assert is_same((OLD, NEW), (elsewhere(OLD), elsewhere(NEW)))


def test_two_edits_may_come_closer(is_same):
    far, near = b"%s\nb\nc\nd\n%s\n", b"%s\nb\nd\n%s\n"
    assert is_same((far % (b"a", b"e"), far % (b"A", b"E")), (near % (b"a", b"e"), near % (b"A", b"E")))


@pytest.mark.parametrize("above", [b"", b"first\n"], ids=["on the same file", "on a changed file"])
@pytest.mark.parametrize(
    "found",
    [
        NEW.replace(b"  D", b"   D"),
        NEW.replace(b"  D", b" \tD"),
        NEW.replace(b"D\n", b"D \n"),
        NEW.replace(b"D\n", b"D\r\n"),
        NEW.replace(b"D\n", b"D\xff\n"),
        NEW[:-1],
        NEW + b"\n",
        b"a\nb\nc\ne\nf\n  D\ng\n",
    ],
)
def test_one_byte_or_another_place_counts(is_same, found, above):
    assert not is_same((OLD, NEW), (above + OLD, above + found))


@pytest.mark.parametrize(
    "found",
    [
        (b"0\n" + OLD, (0o100755, b"0\n" + NEW)),
        (OLD, (0o100755, NEW)),
        (OLD, (0o120000, NEW)),
        ({"other": OLD}, {"other": NEW}),
        (OLD, {"file": NEW, "empty": b""}),
        ({"file": OLD, "gone": b""}, NEW),
    ],
)
def test_a_mode_a_path_or_one_more_file_counts(is_same, found):
    assert not is_same((OLD, NEW), found)


def test_a_binary_file_counts_whole(is_same):
    def change(above, old, new):
        return {"file": above + OLD, "image": old}, {"file": above + NEW, "image": new}

    proved = change(b"", b"\0old", b"\0new")
    assert is_same(proved, change(b"first\n", b"\0old", b"\0new"))
    assert not is_same(proved, change(b"first\n", b"\0old", b"\0neW"))
    assert not is_same(proved, change(b"first\n", b"\0other", b"\0new"))


def test_a_twin_place_counts_unless_the_new_parent_changed_the_files(is_same):
    first, second = BRACES.replace(b"x\n", b"x\ny\n", 1), BRACES.replace(b"two {\nx\n", b"two {\nx\ny\n")
    assert not is_same((BRACES, first), (BRACES, second))
    assert is_same((BRACES, first), (b"0\n" + BRACES, b"0\n" + second)), "the limit that docs/receipts.md states"
