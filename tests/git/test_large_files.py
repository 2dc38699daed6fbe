import random
import subprocess
import sys
import tracemalloc

import pytest

from fsm.errors import FsmError, InputError
from fsm.git import line_counts
from fsm.git.history import FILE, MAX_TEXT_BYTES, Entry, History
from fsm.git.line_counts import added_and_removed
from fsm.git.program import git
from fsm.workflow.receipts import files as receipts

LOG = "".join(f"line {n} of a log, long enough\n" for n in range(100_000))


def changes(history, basis, commit):
    return {item.path: item for item in history.differences(history.tree_of(basis), history.tree_of(commit))}


@pytest.mark.parametrize("packed", [False, True])
def test_a_large_file_is_counted_and_never_taken_for_empty(project, packed):
    basis = project.commit({"edited": LOG, "gone": LOG, "shrunk": LOG})
    edited = LOG.replace("line 7 ", "LINE 7 ").replace("line 99000 ", "one more\nline 99000 ")
    commit = project.commit({"edited": edited, "gone": None, "shrunk": "x", "new": LOG, "blob": "\0" + LOG})
    if packed:
        project.git("gc", "-q")
    with History(project.root) as history:
        found = changes(history, basis, commit)
        counts = {path: history.changed_lines(item) for path, item in found.items()}
        assert counts == {"edited": 3, "gone": 100_000, "shrunk": 100_001, "new": 100_000, "blob": 0}
        entry = found["edited"].new
        assert history.size(entry) == len(edited) > MAX_TEXT_BYTES
        assert b"".join(history.chunks(entry)) == edited.encode()
        assert (history.text(entry), history.text(found["gone"].new)) == (None, "")


def test_counts_are_those_of_a_shortest_diff(tmp_path, monkeypatch):
    monkeypatch.setattr(line_counts, "_BLOCK", 7)
    chance = random.Random(1)
    for _ in range(40):
        old, new = (bytes(chance.choices(b"abc\n\n\n", k=chance.randrange(1, 120))) for _ in range(2))
        (tmp_path / "old").write_bytes(old)
        (tmp_path / "new").write_bytes(new)
        command = ["git", "diff", "--no-index", "--minimal", "--numstat", "old", "new"]
        by_git = sum(map(int, subprocess.run(command, cwd=tmp_path, capture_output=True).stdout.split()[:2]))
        pieces = ([side[at : at + 5] for at in range(0, len(side), 5)] for side in (old, new))
        assert added_and_removed(*pieces) == by_git, (old, new)


def test_a_file_of_one_line_is_not_held_whole(project):
    basis, commit = (project.commit({"line": letter * 20_000_000}) for letter in "ab")
    with History(project.root) as history:
        tracemalloc.start()
        lines = history.changed_lines(changes(history, basis, commit)["line"])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert lines == 2
    assert peak < 5_000_000


def test_many_small_files_take_one_process(project, monkeypatch):
    basis, commit = (project.commit({f"f{n}": f"{n}\n{word}\n" for n in range(100)}) for word in ("old", "new"))
    started, popen = [], subprocess.Popen
    with History(project.root) as history:
        monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1])
        assert sum(map(history.changed_lines, changes(history, basis, commit).values())) == 200
    assert [process.returncode is not None for process in started] == [True]


def test_borrowed_objects_are_read_and_replacements_are_not(project, tmp_path):
    commit = project.commit({"log": LOG, "small": "x\n"})
    log, small = (project.git("rev-parse", f"{commit}:{name}") for name in ("log", "small"))
    git(tmp_path, "clone", "-q", "--shared", "--no-checkout", str(project.root), "borrower")
    git(tmp_path / "borrower", "replace", log, small)
    with History(tmp_path / "borrower") as history:
        assert history.size(Entry(FILE, log)) == sum(map(len, history.chunks(Entry(FILE, log)))) == len(LOG)
        with pytest.raises(FsmError, match="lacks the git object"):
            history.size(Entry(FILE, "1" * 40))
        assert history.text(history.blob(b"written since\n")) == "written since\n"


def test_a_large_text_file_is_still_text_to_git(project):
    project.commit({"log": "a line of text\n" * 1_200_000})
    assert project.git("show", "--numstat", "--format=").split() == ["1200000", "0", "log"]


def test_an_oversized_receipt_is_refused_unread(project, monkeypatch):
    monkeypatch.setattr(receipts, "MAX_RECEIPT", 10)
    with History(project.root) as history, pytest.raises(InputError, match="limit of 10 bytes"):
        receipts.read_receipt(history, "a.json", history.blob(b" " * 11))


MEASURED = """
import pathlib, resource, sys
from fsm.git.history import History
from fsm.git.patch import file_patches
from fsm.git.commits import loose_commit
from fsm.git.program import git

root = pathlib.Path(sys.argv[1])
with History(root) as history:
    trees = []
    for word in (b"old", b"new"):
        with (root / "log").open("wb") as file:
            file.write(word + b"\\n")
            for block in range(1000):
                file.write(b"%29d\\n" % block * 10_000)
        git(root, "add", "log")
        trees.append(git(root, "write-tree"))
    (difference,) = history.differences(*trees)
    (patch,) = file_patches(history, *(loose_commit(root, tree, "", "Log") for tree in trees))
    print(history.changed_lines(difference), history.changed_lines(difference._replace(old=None)), len([*patch.lines]))
for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN):
    print(resource.getrusage(who).ru_maxrss >> (20 if sys.platform == "darwin" else 10))
"""


@pytest.mark.slow
def test_300_megabytes_take_little_memory_in_fsm_and_in_git(project):
    # A child inherits its parent's peak, so a shell stands between it and pytest.
    output = subprocess.check_output(["sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", MEASURED, project.root])
    *counts, own, gits = map(int, output.split())
    assert counts == [2, 10_000_001, 0]
    assert max(own, gits) < 150
