"""Moving a branch while the person works."""

import fcntl
import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fsm.errors import Action, Refused
from fsm.git import branch
from fsm.git.branch import BranchMoved, contains, fast_forward, faults_explained, own_branch, tip
from fsm.git.program import GitFailed, git
from tests.git.shell import commit_aside, everything, files, sh

LINES = "".join(f"{number}\n" for number in range(1, 10))
EDIT = "sed -i.old s/1/ours/ a; rm a.old"
THEIR_EDIT = "sed -i.old s/9/theirs/ a; rm a.old"
BOTH = LINES.replace("1", "ours").replace("9", "theirs").encode()
CONFLICTING = "git switch -qc side; echo side > b; git commit -qam side; echo more > c; git commit -qam more; "
CONFLICTING += "git switch -q main; echo main > b; git commit -qam main; "
OPERATIONS = {
    "merge": "! git merge side",
    "rebase": "! git rebase side",
    "rebase apply": "! git rebase --apply side",
    "rebase of a stack": "git switch -qc top; git commit -qm top --allow-empty; ! git rebase --update-refs side",
    "am": "! git format-patch -1 --stdout side~ | git am",
    "bisect": "git bisect start",
    "bisect detached": "git bisect start; git switch -q --detach HEAD~",
    "revert": "git revert -n HEAD",
    "cherry-pick": "! git cherry-pick side~",
    "cherry-pick between two": "! git cherry-pick side~ side; git commit -qam resolved",
    "conflict": "echo mine > b; git stash -q; git merge -q -X theirs side -m m; ! git stash pop",
}


@pytest.fixture
def root(fsm_project):
    fsm_project.commit({"a": LINES, "b": "b\n", "c": "c\n", "d/e": "e\n", "d/f": "f\n", ".gitignore": "*.log\n"})
    return fsm_project.root


def land(root, script=EDIT, *, name="main", autostash=False, new=None):
    new = new or commit_aside(root, script, name or "HEAD")
    old = sh(root, f"git rev-parse -q --verify {new}^ || :")
    note = fast_forward(root, name, old, new, autostash=autostash)
    assert sh(root, f"git rev-parse {name or 'HEAD'}") == new
    return note


def refusal(root, script=EDIT, *, watched=None, **options):
    """Which must change nothing."""
    new = commit_aside(root, script, "main")
    before = everything(watched or root)
    with pytest.raises(Refused) as refused:
        land(root, new=new, **options)
    assert everything(watched or root) == before
    (reason,) = refused.value.reasons
    assert reason.action == Action.RUN
    return reason


def status(root):
    return sh(root, "git status --porcelain -uall").splitlines()


def wait_for(file):
    deadline = time.monotonic() + 60
    while not file.exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wrap_git(tmp_path, monkeypatch, words, script):
    """The script runs before each git whose arguments hold these words."""
    wrapper = tmp_path / "bin/git"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\ncase "$*" in *"{words}"*) {script};; esac\nexec {shutil.which("git")} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def pause(tmp_path, monkeypatch):
    """Holds the first git with these words. Returns the file that says so, and the one that lets it go."""

    def at(words):
        reached, go = tmp_path / "reached", tmp_path / "go"
        wait = f"for i in $(seq 3000); do [ -e {go} ] && break; sleep 0.02; done"
        wrap_git(tmp_path, monkeypatch, words, f"mkdir {reached} 2>/dev/null && {wait}")
        return reached, go

    return at


def test_all_else_of_the_persons_stays(root):
    sh(
        root,
        """echo staged > b; git add b; echo unstaged > b; echo new > n; echo log > x.log; echo soon > s; git add -N s
        git update-index --assume-unchanged c; echo hidden > c; git update-index --skip-worktree d/e; echo hid > d/e""",
    )
    before, listed = files(root), status(root)
    assert land(root, f"{EDIT}; rm d/f; mkdir g; echo h > 'g/*\n:h'") == ""
    del before["d/f"]
    assert files(root) == before | {"a": LINES.replace("1", "ours").encode(), "g/*\n:h": b"h\n"}
    assert (status(root), sh(root, "git show :b; git ls-files -v c d/e")) == (listed, "staged\nh c\nS d/e")
    assert sh(root, "git reflog -1 --format=%gs HEAD") == "fsm: fast-forward"


@pytest.mark.parametrize(
    ("person", "script"),
    [
        ("", "rm a; mkdir a; echo x > a/x; rm -r d; echo d > d"),
        ("", "rm -r d; ln -s b d; chmod +x a; rm b; ln -s c b"),
        ("ln -s d l; git add l; git commit -qm link", "rm l; mkdir l; echo other > l/e"),
        ("mkdir -p n/empty", "echo n > n"),
        ("touch a", EDIT),
        ("git update-index --split-index", EDIT),
        ("git update-index --index-version 4", EDIT),
        ("git config core.autocrlf true; rm a; git checkout a; touch a", EDIT),
        ("git config core.fileMode false; chmod +x a", EDIT),
        (EDIT, EDIT),
        (f"{EDIT}; git add a", EDIT),
        ("rm a", "rm a"),
        ("echo n > n.log; echo n > n; git add -N n", "echo n > n.log; echo n > n"),
        ("rm a; mkdir a; echo x > a/x; rm -r d; echo d > d", "rm a; mkdir a; echo x > a/x; rm -r d; echo d > d"),
    ],
)
def test_a_clear_way(root, person, script):
    sh(root, person)
    assert (land(root, script), status(root)) == ("", [])


@pytest.mark.parametrize(("flag", "mark"), [("assume-unchanged", "h"), ("skip-worktree", "S")])
def test_an_unedited_file_follows_and_keeps_its_flag(root, flag, mark):
    sh(root, f"git update-index --{flag} a; touch -t 200001010000 a")
    land(root)
    assert sh(root, "head -1 a; git ls-files -v a") == f"ours\n{mark} a"


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout_stays_sparse(root, index):
    new = commit_aside(root, f"{EDIT}; echo x > d/e; rm d/f; echo x > d/g; mkdir h in; echo x | tee h/i > in/j")
    sh(root, f"git sparse-checkout set --cone {index} in")
    land(root, new=new)
    assert sorted(files(root)) == [".gitignore", "a", "b", "c", "in/j"]
    assert (status(root), sh(root, "head -1 a")) == ([], "ours")


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_files_that_the_person_has_outside_a_sparse_checkout_stay(root, index):
    sh(root, "git mv a d/a; git commit -qm moved")
    new = commit_aside(root, f"mkdir p; echo mine > p/policy; cd d; {EDIT}")
    sh(root, f"git sparse-checkout set --cone {index} x; mkdir d p; echo mine > p/policy; echo e > d/e")
    sh(root, f"git show HEAD:d/a > d/a; cd d; {THEIR_EDIT}")
    before = files(root)
    assert land(root, new=new, autostash=True) == ""
    assert (files(root), status(root)) == (before | {"d/a": BOTH}, [" M d/a"])


def test_a_submodules_folder_is_left_alone(root):
    sh(root, "git clone -q . sub; git add sub 2>&1; git commit -qm sub; echo mine > sub/a")
    head = sh(root, "git rev-parse HEAD")
    tree = sh(root, f"git ls-tree HEAD | sed '/sub$/s/commit [0-9a-f]*/commit {head}/' | git mktree")
    land(root, new=sh(root, f"git commit-tree -p HEAD -m bump {tree}"))
    assert sh(root, "git rev-parse :sub; cat sub/a") == f"{head}\nmine"


@pytest.mark.parametrize(
    ("person", "script", "path"),
    [
        ("echo mine > a", EDIT, "a"),
        ("echo mine > a", "rm a", "a"),
        ("rm a", EDIT, "a"),
        ("chmod +x a", EDIT, "a"),
        ("echo mine > a; git add a; git show HEAD:a > a", EDIT, "a"),
        (f"echo mine > a; git add a; git show HEAD:a > a; {EDIT}", EDIT, "a"),
        ("git update-index --assume-unchanged a; echo mine > a", EDIT, "a"),
        ("git update-index --skip-worktree a; echo mine > a", EDIT, "a"),
        ("git sparse-checkout set x; mkdir d; echo mine > d/e", "echo x > d/e", "d/e"),
    ],
)
def test_an_edit_in_the_way(root, person, script, path):
    sh(root, person)
    reason = refusal(root, script)
    assert (reason.code, reason.cause.endswith(f": {path}."), "--stash" in reason.way_out) == (
        "files-in-the-way",
        True,
        True,
    )


@pytest.mark.parametrize(
    ("person", "script", "path"),
    [
        ("echo mine > n", "echo n > n", "n"),
        ("echo mine > n.log", "echo n > n.log", "n.log"),
        ("echo mine > n.log", "mkdir n.log; echo n > n.log/x", "n.log"),
        ("echo mine > d/x.log", "rm -r d; echo d > d", "d/x.log"),
        ("ln -s d n", "mkdir n; echo e > n/e", "n"),
        ("ln -s nowhere n", "echo n > n", "n"),
        ("git init -q n", "echo n > n", "n"),
        ("git init -q n", "mkdir n; echo x > n/x", "n"),
        ("git rm -q --cached a", "rm a", "a"),
        ("echo mine > n; git add n; rm n", "mkdir n; echo x > n/x", "n"),
        ("mkdir n; echo mine > n/x; git add n; rm -r n", "echo n > n", "n/x"),
    ],
)
def test_what_no_stash_takes_out_of_the_way(root, person, script, path):
    sh(root, person)
    reason = refusal(root, script, autostash=True)
    assert (reason.code, reason.cause.endswith(f": {path}.")) == ("files-in-the-way", True)
    assert "--stash" not in reason.way_out


@pytest.mark.parametrize(("staging", "seen"), [("", " M a"), ("git add a", "M  a")])
def test_autostash_puts_edits_back_as_they_were(root, staging, seen):
    sh(root, f"echo old > c; git stash -q; {THEIR_EDIT}; echo mine > b; git add b; echo n > n; {staging}")
    stashes = sh(root, "git stash list")
    assert land(root, autostash=True) == ""
    assert (files(root)["a"], status(root), sh(root, "git stash list")) == (BOTH, [seen, "M  b", "?? n"], stashes)


def test_autostash_keeps_the_originals_of_a_conflict(root):
    sh(root, "echo staged > a; git add a; echo mine > a")
    note = land(root, autostash=True)
    assert "landed: a." in note and sh(root, "git rev-parse --short=10 stash") in note
    assert b"<<<<<<<" in files(root)["a"] and status(root) == [" M a"]
    sh(root, "git reset -q --hard HEAD~; git stash pop --index")
    assert sh(root, "git show :a; cat a") == "staged\nmine"


def test_autostash_keeps_a_staged_version_that_conflicts(root):
    sh(root, f"echo staged > a; git add a; git show HEAD:a > a; {THEIR_EDIT}")
    assert "unstaged" in land(root, autostash=True)
    assert (files(root)["a"], sh(root, "git show stash^2:a")) == (BOTH, "staged")


def random_steps(chance, who, count, *more):
    steps = []
    for number in range(count):
        path = chance.choice(["a", "b", "d", "d/e", "d/n", "n", "n/x", "n.log", "a/x"])
        folder = f"rm -f {path[0]}; mkdir {path[0]}; " if "/" in path else ""
        write = f"{folder}rm -rf {path}; echo {who}{number} > {path}"
        same = f"{folder}rm -rf {path}; echo same > {path}"
        others = [f"rm -rf {path}", f"[ -e {path} ] && git mv {path} moved", *(step.format(path) for step in more)]
        steps.append(f"({chance.choice([write, write, same, *others])}) >/dev/null 2>&1 || :")
    return "\n".join(steps)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_no_work_of_the_persons_is_ever_lost(root, seed):
    chance = random.Random(seed)
    new = commit_aside(root, random_steps(chance, "ours", 3))
    flags = ("git update-index --assume-unchanged {}", "git update-index --skip-worktree {}")
    sh(root, random_steps(chance, "mine", 5, "git add -A", "git add -N {}", "git rm -r --cached {}", *flags))
    before, staged = everything(root), sh(root, "git grep --cached -h mine || :")
    try:
        note = land(root, new=new, autostash=seed % 3 > 0)
    except Refused as refused:
        assert (refused.codes, everything(root)) == (("files-in-the-way",), before)
        return
    changed = sh(root, "git diff --no-renames --name-only HEAD~ HEAD").split()
    after = files(root)
    assert all(after.get(path) == content for path, content in before[0].items() if path not in changed)
    stashed = sh(root, "git grep -h mine stash stash^2 || :") if note else ""
    on_disk = b"".join(after.values()).decode()
    assert all(text.decode() in f"{on_disk}{stashed}\n" for text in before[0].values() if b"mine" in text)
    assert set(staged.split()) <= {*sh(root, "git grep --cached -h mine || :").split(), *stashed.split()}


def test_the_first_commit(fsm_project):
    root = fsm_project.root
    sh(root, "echo mine > policy; echo mine > other")
    assert tip(root, "main", "") == ""
    land(root, "echo mine > policy; echo a > a")
    assert status(root) == ["?? other"]


def test_a_detached_head(root):
    start = sh(root, "git switch -q --detach; git rev-parse HEAD")
    land(root, name="")
    assert (sh(root, "git rev-parse main"), status(root)) == (start, [])
    new = commit_aside(root, EDIT, start)
    sh(root, "git switch -q main")
    with pytest.raises(BranchMoved):
        fast_forward(root, "", start, new, autostash=False)
    assert sh(root, "git rev-parse main") == start


def test_a_branch_that_is_not_checked_out(root, monkeypatch):
    monkeypatch.setattr(branch, "LOCK_PATIENCE", 0)
    sh(root, CONFLICTING + "git switch -qc other; echo mine > a; ! git merge side; touch .git/index.lock")
    before = files(root), status(root)
    land(root)
    assert (files(root), status(root)) == before


@pytest.mark.parametrize("from_linked", [False, True])
def test_the_worktree_that_has_the_branch_follows(root, from_linked):
    other = root.parent / "other"
    sh(root, "git worktree add -q -b side ../other")
    here, there, name = (other, root, "main") if from_linked else (root, other, "side")
    land(here, name=name)
    assert (sh(here, "head -1 a"), sh(there, "head -1 a"), status(here), status(there)) == ("1", "ours", [], [])


def test_a_worktree_that_is_gone(root):
    sh(root, "git switch -qc side; git worktree add -q ../other main; mv ../other ../moved")
    assert "git worktree repair" in refusal(root).way_out
    land(root.parent / "moved")
    assert status(root.parent / "moved") == []


@pytest.mark.parametrize("person", ["git commit -qm mine --allow-empty", "git reset -q --hard HEAD~"])
@pytest.mark.parametrize("then", ["", "git switch -qc other"])
def test_a_branch_that_has_moved(root, person, then):
    old = sh(root, "git commit -qm second --allow-empty; git rev-parse HEAD")
    new = commit_aside(root, EDIT)
    sh(root, f"{person}; {then}")
    before = everything(root)
    with pytest.raises(BranchMoved):
        fast_forward(root, "main", old, new, autostash=False)
    assert everything(root) == before


@pytest.mark.parametrize("operation", OPERATIONS)
def test_an_unfinished_operation(root, operation):
    sh(root, CONFLICTING + OPERATIONS[operation])
    reason = refusal(root, autostash=True)
    assert reason.code == "git-busy" and operation.split()[0] in reason.cause


def test_a_rebase_of_the_branch_in_another_worktree(root):
    sh(root, CONFLICTING + "git switch -qc here; git worktree add -q ../other main; cd ../other; ! git rebase side")
    assert str(root.parent / "other") in refusal(root, watched=root.parent / "other").cause


@pytest.mark.runners
@pytest.mark.parametrize("operation", OPERATIONS)
def test_an_unfinished_operation_under_reftable(new_git, root, operation):
    sh(root, "git refs migrate --ref-format=reftable; " + CONFLICTING + OPERATIONS[operation])
    assert refusal(root).code == "git-busy"


def land_past_hooks(root, settings):
    new = commit_aside(root, EDIT)
    sh(root, f"{THEIR_EDIT}; mkdir hooks; printf '#!/bin/sh\\ntouch {root}/ran\\n' > spy; chmod +x spy; {settings}")
    fast_forward(root, "main", git(root, "rev-parse", "HEAD"), new, autostash=True)
    own_branch(root, "own")
    assert files(root)["a"] == BOTH and "ran" not in files(root)
    sh(root, "git add a; test -e ran")


def test_no_hook_runs(root):
    hooks = "reference-transaction post-index-change post-merge post-checkout"
    settings = "git config core.hooksPath hooks; git config core.fsmonitor $PWD/spy"
    land_past_hooks(root, f"for name in {hooks}; do cp spy hooks/$name; done; {settings}")


@pytest.mark.runners
def test_no_hook_from_the_settings_runs(new_git, root):
    events = "for name in reference-transaction post-index-change; do git config --add hook.spy.event $name; done"
    land_past_hooks(root, f"git config hook.spy.command $PWD/spy; {events}")


@pytest.mark.parametrize("lock", ["index.lock", "HEAD.lock", "refs/heads/main.lock"])
def test_a_lock_that_stays(root, lock, monkeypatch):
    monkeypatch.setattr(branch, "LOCK_PATIENCE", 0)
    sh(root, f"{THEIR_EDIT}; touch .git/{lock}")
    reason = refusal(root, autostash=True)
    assert reason.code == "git-locked" and f"{root}/.git/{lock}" in reason.cause


@pytest.mark.runners
def test_a_lock_that_stays_under_reftable(new_git, root, monkeypatch):
    monkeypatch.setattr(branch, "LOCK_PATIENCE", 0)
    sh(root, f"git refs migrate --ref-format=reftable; {THEIR_EDIT}; touch .git/reftable/tables.list.lock")
    assert f"{root}/.git/reftable/tables.list.lock" in refusal(root, autostash=True).cause
    sh(root, "rm .git/reftable/tables.list.lock")
    assert (land(root, autostash=True), files(root)["a"], sh(root, "git stash list")) == ("", BOTH, "")


def test_a_lock_is_waited_for_until_the_caller_cancels(root):
    old, new, lock = git(root, "rev-parse", "HEAD"), commit_aside(root, EDIT), root / ".git/index.lock"
    lock.touch()
    with pytest.raises(Refused, match="git-locked"):
        fast_forward(root, "main", old, new, autostash=False, cancelled=lambda: True)
    fast_forward(root, "main", old, new, autostash=False, cancelled=lock.unlink)
    assert (git(root, "rev-parse", "HEAD"), status(root)) == (new, [])


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_and_the_next_try(root):
    new = commit_aside(root, EDIT)
    sh(root, "ln -sf /dev/full .git/logs/refs/heads/main")
    with pytest.raises(Refused, match="disk-failed"):
        land(root, new=new)
    sh(root, "rm .git/logs/refs/heads/main")
    assert (land(root, new=new), status(root)) == ("", [])


def test_a_file_that_a_full_disk_tore_is_not_taken_for_an_edit(root, tmp_path, monkeypatch):
    new = commit_aside(root, "seq 100000 > a; echo x > b; seq 100000 > n")
    limit = "trap '' XFSZ; ulimit -f 50"
    with monkeypatch.context() as patch:
        wrap_git(tmp_path, patch, "read-tree -m", limit)
        with pytest.raises(Refused, match="disk-failed"):
            land(root, new=new)
    assert (status(root), land(root, new=new), status(root)) == ([" M b"], "", [])


def test_only_locks_and_disks_are_explained(root):
    with pytest.raises(GitFailed), faults_explained():
        git(root, "add", "nothing.lock")
    (root / ".git/index.lock").touch()
    with pytest.raises(Refused, match=r"git-locked.*index\.lock"), faults_explained():
        git(root, "add", "a")


def test_a_landing_outlives_its_caller_and_holds_the_work_lock(root, pause, tmp_path):
    old, new = git(root, "rev-parse", "HEAD"), commit_aside(root, EDIT)
    sh(root, THEIR_EDIT)
    reached, go = pause("read-tree -m")
    program = f"""if True:
        import fcntl, pathlib
        from fsm.git import branch, program
        lock = open({str(tmp_path / "lock")!r}, "w")
        fcntl.flock(lock, fcntl.LOCK_EX)
        program.inherited_lock.set((lock.fileno(),))
        branch.fast_forward(pathlib.Path({str(root)!r}), "main", {old!r}, {new!r}, autostash=True)"""
    with subprocess.Popen([sys.executable, "-c", program], start_new_session=True) as caller:
        wait_for(reached)
        os.killpg(caller.pid, 9)
    assert "theirs" in git(root, "show", "stash:a")
    with open(tmp_path / "lock") as lock:
        with pytest.raises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        go.touch()
        fcntl.flock(lock, fcntl.LOCK_EX)
    assert (git(root, "rev-parse", "HEAD"), files(root)["a"], status(root)) == (new, BOTH, [" M a"])
    assert sh(root, "git stash list; find .git -name '*.lock' -o -name 'fsm-*'") == ""


@pytest.mark.parametrize("moment", ["diff-tree", "read-tree -m"])
def test_the_persons_git_is_held_off_meanwhile(root, pause, moment):
    old, new = git(root, "rev-parse", "HEAD"), commit_aside(root, EDIT)
    sh(root, "git branch other; echo mine > b")
    reached, go = pause(moment)
    with ThreadPoolExecutor() as pool:
        landing = pool.submit(land, root, new=new)
        wait_for(reached)
        said = sh(root, "git commit -am mine 2>&1 || :; git switch other 2>&1 || :")
        go.touch()
        landing.result()
    assert (said.count("index.lock"), git(root, "rev-parse", "other"), status(root)) == (2, old, [" M b"])


@pytest.mark.parametrize("switching", [False, True])
def test_a_commit_or_a_switch_that_ends_meanwhile(root, pause, switching):
    """Both let go of the index before they move a ref."""
    old, new, theirs = git(root, "rev-parse", "HEAD"), commit_aside(root, EDIT), commit_aside(root, ":")
    before = files(root)
    sh(root, "git branch other")
    reached, go = pause("fsm: fast-forward")
    with ThreadPoolExecutor() as pool:
        landing = pool.submit(land, root, new=new)
        wait_for(reached)
        sh(root, "git symbolic-ref HEAD refs/heads/other" if switching else f"git update-ref HEAD {theirs}")
        go.touch()
    assert type(landing.exception()) is (type(None) if switching else BranchMoved)
    assert git(root, "rev-parse", "main", "other").split() == [new if switching else theirs, old]
    assert (files(root), status(root)) == (before, [])


@pytest.mark.slow
def test_landings_beside_a_person_who_keeps_committing(root):
    chance = random.Random(0)

    def person():
        for number in range(40):
            time.sleep(chance.random() * 0.5)
            commit = f"git add p{number} && git commit -qm mine"
            sh(root, f"echo x > p{number}; for i in $(seq 500); do {commit} && exit; sleep 0.05; done; exit 1")

    landed = 0
    with ThreadPoolExecutor() as pool:
        committing = pool.submit(person)
        while not committing.done() or landed < 10:
            new = commit_aside(root, f"echo x > s{landed}")
            try:
                fast_forward(root, "main", git(root, "rev-parse", f"{new}^"), new, autostash=False)
                landed += 1
            except BranchMoved:
                pass
        committing.result()
    assert (sh(root, "git log --format= --name-status | cut -c1 | uniq"), status(root)) == ("A", [])
    assert len(files(root)) == 6 + 40 + landed


@pytest.mark.parametrize(
    ("name", "person"), [("main", "git branch -m renamed"), ("it's", 'git branch -qD "it\'s"'), ("", "")]
)
def test_a_missing_branch_and_the_way_back(root, name, person):
    known = sh(root, f'git branch "it\'s"; {person}\ngit rev-parse HEAD')
    with pytest.raises(Refused, match="branch-missing") as refused:
        tip(root, name, known)
    sh(root, refused.value.reasons[0].way_out.split("`")[1])
    assert tip(root, name, known) == known


def test_contains(root):
    old, new = git(root, "rev-parse", "HEAD"), commit_aside(root, EDIT)
    assert contains(root, new, old) and contains(root, new, new)
    assert not any(contains(root, *pair) for pair in [(old, new), ("", old), (old, "1" * 40), ("1" * 40, old)])


def test_a_runs_own_branch(root):
    commit = "git commit -qm more --allow-empty; git rev-parse HEAD"
    assert own_branch(root, "own") == git(root, "rev-parse", "HEAD")
    second = sh(root, commit)
    assert own_branch(root, "own") == second == git(root, "rev-parse", "own")
    sh(root, f"git worktree add -q ../other own; {commit}")
    assert own_branch(root, "own") == second
    unmerged = sh(root.parent / "other", f"echo x > a; git add a; {commit}; git switch -q --detach")
    assert own_branch(root, "own") == unmerged == git(root, "rev-parse", "own")
