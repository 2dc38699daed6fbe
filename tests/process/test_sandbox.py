import os
import subprocess
import sys

import pytest

from fsm.process import Sandbox, can_confine, run

needs_bubblewrap = pytest.mark.skipif(not can_confine(), reason="needs bubblewrap")

WRITES = {
    "redirect": "echo new > file",
    "python": f"""{sys.executable} -c 'open("file", "w").write("new")'""",
    "sed": "sed -i s/old/new/ file",
    "chmod": "chmod +x file",
    "git": "git config user.name changed",
    "remount": 'mount -o remount,bind,rw "$PWD"; echo new > file',
    "delete": "rm file",
    "hard link": "ln file ../../link && echo new > ../../link",
    "rename": "cd .. && mv repo moved",
    "rename a parent": "cd ../.. && mv parent moved",
}


def sh(command, cwd, sandbox):
    return run(["sh", "-c", command], cwd=cwd, env=os.environ, timeout=30, sandbox=sandbox)


def contents(folder):
    return {path: (path.stat().st_mode, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def repo(tmp_path):
    path = tmp_path / "parent" / "repo"
    subprocess.run(["git", "init", "-q", path], check=True)
    (path / "file").write_text("old")
    return path


@needs_bubblewrap
@pytest.mark.parametrize("command", WRITES.values(), ids=WRITES)
def test_a_read_only_folder_under_a_writable_one_holds(tmp_path, repo, command):
    before = contents(repo)
    assert sh(command, repo, Sandbox((tmp_path,), (repo,))).exit_code != 0
    assert contents(repo) == before
    assert sh(command, repo, Sandbox((tmp_path,), ())).exit_code == 0
    assert contents(repo) != before


@needs_bubblewrap
def test_the_deeper_path_wins_and_read_only_wins_a_tie(repo):
    for name in "state/tmp", "tie":
        (repo / name).mkdir(parents=True)
    (repo.parent / "alias").symlink_to(repo / "tie")
    sandbox = Sandbox(
        writable=(repo / "state/tmp", repo / "tie", repo, repo / "missing"),
        read_only=(repo / "state", repo.parent / "alias", repo / "also-missing"),
    )
    sh("for folder in . state state/tmp tie; do touch $folder/new; done", repo, sandbox)
    assert {str(path.relative_to(repo)) for path in repo.rglob("new")} == {"new", "state/tmp/new"}


@needs_bubblewrap
def test_a_covered_folder_keeps_its_entries_and_forgets_new_ones(repo):
    for name in "cache", "hidden", "replaced":
        (repo / name).mkdir()
    (repo / "hidden/old").touch()
    (repo / "link").symlink_to("file")
    sandbox = Sandbox(
        writable=(repo / "cache",),
        covered=(repo,),
        emptied=(repo / "hidden",),
        replaced=((repo / "replaced", repo / "cache"),),
    )
    script = "touch new cache/new hidden/new replaced/other && ls hidden && cat link; echo new > file"
    assert sh(script, repo, sandbox).stdout == "new\nold"
    assert {str(path.relative_to(repo)) for path in repo.glob("[!.]*/*")} == {"cache/new", "cache/other", "hidden/old"}
    assert (repo / "file").read_text() == "old" and not (repo / "new").exists()


@needs_bubblewrap
def test_only_temporary_files_and_devices_are_writable_by_default(repo):
    check = 'file=$(mktemp) && rm "$file" && echo > /dev/null && test ! -w /var/tmp && cat file'
    assert sh(check, repo, Sandbox()).stdout == "old"


@needs_bubblewrap
def test_a_sandbox_inside_works_but_gains_nothing(repo):
    inner = f"bwrap --unshare-user --bind / / --bind {repo} {repo} sh -c 'cat file; echo new > file'"
    assert sh(inner, repo, Sandbox(read_only=(repo,))).stdout == "old"
    assert (repo / "file").read_text() == "old"


@pytest.mark.parametrize("bubblewrap", [None, "#!/bin/sh\nexit 1\n"], ids=["missing", "forbidden"])
def test_confinement_needs_a_bubblewrap_that_works(tmp_path, monkeypatch, bubblewrap):
    if bubblewrap:
        (tmp_path / "bwrap").write_text(bubblewrap)
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not can_confine.__wrapped__()
