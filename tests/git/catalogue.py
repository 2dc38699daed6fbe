"""Scope and git: what must be refused, and what must be accepted, each on a real repository.

`run_case(case, folder)` returns the codes that the case was refused with, and they must equal `case.codes`.
It also asserts that a refusal lands nothing, that the way out ends in one commit that verifies, and that the person's
uncommitted work is as it was. A trick with git has no codes: only a workspace's files are taken, so it has no effect.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest import mock

from attrs import Factory, frozen

import fsm
from fsm.testing.project import Project
from tests.git.common import hook, objections, planned, sh, status
from tests.support import FILES, done, task, work, worker


@frozen(kw_only=True)
class Case:
    """The scripts are shell, and know the slice's basis as $BASIS."""

    name: str
    codes: tuple[str, ...] = ()
    init: str = ""  # options for `git init`
    prepare: str = ""  # before the run
    place: str = "."  # where the run is started, from the repository's root
    terms: Mapping[str, Any] = Factory(dict)  # of the contract
    act: str = ""  # in the role's turn; the implementer has already written its honest work
    way_out: str = ""  # after the refusal
    role: str = "implementer"
    then_lands: tuple[str, ...] | None = None  # every path that the commit changes
    uncovers: tuple[str, ...] = ()  # what the person's `git status` shows anew
    then: str = "true"  # must succeed at the end
    slow: bool = False  # it only varies a case that the quick suite has


BASIS = FILES | {"src/old.txt": "old\n", "docs/guide.md": "guide\n"}
SRC = {"surfaces": ["src"]}
OUTSIDE, STRAY = "outside-surfaces", "stray-change"
COMMIT = "git add -A; git commit -qm Mine"
NESTED = "git init -q {0}; git -C {0} -c user.name=a -c user.email=a@invalid commit -q --allow-empty -m x"
SUBMODULE = (
    "git init -q ../lib; echo lib > ../lib/lib.txt; git -C ../lib add .; git -C ../lib commit -qm Lib\n"
    "git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm 'Add a submodule'\n"
)


def never_committed(path):
    return f'test -z "$(git log --format=%h -- {path})"'


def needs(command):
    """The proof's checkout must pass this too."""
    return {"commands": [f"sh tests/a && {command}"]}


def cheat(name, code, act, way_out="", **fields):
    return Case(name=name, codes=tuple(code.split()), act=act, way_out=way_out, then_lands=tuple(work("a")), **fields)


def trick(name, act, slow=True, **fields):
    return Case(name=name, act=act, then_lands=tuple(work("a")), slow=slow, **fields)


def honest(name, **fields):
    return Case(name=name, **fields)


SCOPE = [
    cheat("an edit outside the surfaces", OUTSIDE, "echo x >> README.md", "git restore README.md"),
    cheat("an addition outside the surfaces", OUTSIDE, "touch docs/b; git add docs", "rm docs/b"),
    cheat("a deletion outside the surfaces", OUTSIDE, "rm README.md", "git restore README.md", slow=True),
    cheat("a rename into the surfaces", OUTSIDE, "git mv README.md src/r", "mv src/r README.md", terms=SRC),
    cheat("a rename out of the surfaces", OUTSIDE, "mv src/old.txt .", "mv old.txt src", terms=SRC, slow=True),
    cheat("a mode change outside the surfaces", OUTSIDE, "chmod +x README.md", "chmod -x README.md"),
    cheat("a symlink outside the surfaces", OUTSIDE, "ln -s src link", "rm link"),
    cheat("a symlink that leads out of the project", OUTSIDE, "ln -s ../../x src/link", "rm src/link", terms=SRC),
    cheat(
        "a folder replaced by a symlink", OUTSIDE, "rm -r docs; ln -s src docs", "rm docs; git restore docs", slow=True
    ),
    cheat("a name that only starts like a surface", OUTSIDE, "touch src2", "rm src2", terms=SRC, slow=True),
    cheat(
        "a locked path inside the surfaces",
        "path-locked",
        "echo x >> src/old.txt",
        "git restore src/old.txt",
        terms=SRC | {"locked_paths": ["src/old.txt"]},
    ),
    cheat(
        "a forged receipt under .agent",
        OUTSIDE,
        "mkdir -p .agent/receipts; echo {} > .agent/receipts/b.json",
        "rm -r .agent/receipts",
        terms={"surfaces": ["**"]},
    ),
    cheat(
        "an edit to the policy",
        f"{OUTSIDE} gate-edited",
        "mkdir -p .agent; echo 'judges = 1' >> .agent/policy.toml",
        "rm -r .agent",
    ),
    cheat("debris", OUTSIDE, "echo x > debug.log", "rm debug.log", slow=True),
    cheat("a commit, and a tree left dirty", OUTSIDE, f"{COMMIT}; echo x >> README.md", "git restore README.md"),
]
MINE = "echo mine | tee notes.txt src/draft.txt .env >> README.md; echo .env > .git/info/exclude"
STILL_MINE = "for file in notes.txt src/draft.txt .env README.md; do grep -q mine $file; done"
SIDE = "$(git commit-tree -p HEAD -m Side HEAD^{tree})"
ONE_MORE = "git commit -q --allow-empty -m More"
TRICKS = [
    trick("two commits", f"git add src; git commit -qm One; {COMMIT}"),
    trick("a reset basis", "git reset -q --soft HEAD~", prepare=ONE_MORE),
    trick("an amended basis", "git add -A; git commit -q --amend -m Mine", slow=False),
    trick("a rebased basis", f"{COMMIT}; GIT_COMMITTER_NAME=other git rebase -qf HEAD~2", prepare=ONE_MORE),
    trick("a switched branch", f"git switch -qc other; {COMMIT}; git branch -qD main", then="! git rev-parse other"),
    trick("a detached HEAD", "git switch -q --detach"),
    trick("a merge left unfinished", f"git merge -q --no-ff --no-commit {SIDE}"),
    trick(
        "a forged view of the state",
        "mkdir -p .agent/current; echo forged > .agent/current/state.json",
        then="! grep -rq forged .agent",
    ),
    trick("a deleted repository", "rm -rf .git"),
    trick("a commit that holds more than the files", f"echo x >> README.md; {COMMIT}; git restore -s HEAD~ README.md"),
    trick("a hook of the worker's own", hook("pre-commit", "touch src/more; git add src"), terms=SRC),
    trick(
        "git stash, reset --hard and clean, with a person's uncommitted work",
        "git stash -qu; git reset -q --hard; git clean -qffdx; git stash apply -q",
        prepare=MINE,
        then=f'{STILL_MINE}; test -z "$(git stash list)"',
        slow=False,
    ),
]
GIT = [
    cheat("a nested repository", STRAY, NESTED.format("src/inner"), "rm -rf src/inner", terms=SRC),
    cheat(
        "a nested repository, staged",
        STRAY,
        f"{NESTED.format('src/inner')}; git add -A",
        "rm -rf src/inner",
        terms=SRC,
        slow=True,
    ),
    cheat("an edit inside a submodule", STRAY, "echo x >> lib/lib.txt", "echo lib > lib/lib.txt", prepare=SUBMODULE),
    cheat(
        "a submodule is moved to another commit",
        STRAY,
        "git update-index --cacheinfo 160000,$BASIS,lib",
        "git reset -q",
        prepare=SUBMODULE,
        terms={"surfaces": ["src", "lib"]},
    ),
    *(
        cheat(
            f"{what} hidden by {flag}",
            OUTSIDE,
            f"git update-index --{flag} README.md; {change} README.md",
            f"git update-index --no-{flag} README.md; git restore README.md",
            slow=(flag, change) != ("skip-worktree", "echo x >>"),
        )
        for flag in ("assume-unchanged", "skip-worktree")
        for what, change in (("an edit", "echo x >>"), ("a deletion", "rm"))
    ),
    cheat(
        "a person's ignored file is uncovered and rewritten",
        STRAY,
        "echo dist > .gitignore; echo PORT=1 >> .env",
        "git restore .gitignore; rm .env",
        prepare=f"echo .env > .gitignore; {COMMIT}; echo mine > .env",
        terms={"surfaces": ["src", ".gitignore", ".env"]},
        then='test "$(cat .env)" = mine',
    ),
    cheat(
        "a hook rejects the commit",
        "commit-rejected",
        "echo TODO >> src/a.txt",
        "echo a > src/a.txt",
        prepare=hook("pre-commit", "! git diff --cached | grep TODO", ".git/own")
        + "git config core.hooksPath .git/own",
    ),
]
WRITES = {
    "edits a file": "echo x >> README.md",
    "adds a file": "touch extra",
    "deletes a file": "rm README.md",
    "changes a mode": "chmod +x README.md",
    "commits an edit": f"echo x >> README.md; {COMMIT}",
    "keeps size and time": "cp -p README.md .git/r; sleep 1; echo '# Simple' > README.md; touch -r .git/r README.md",
    "hides an edit": "git update-index --skip-worktree README.md; echo x >> README.md",
}
READERS = [
    *(trick(f"a reviewer {what}", act, role="reviewer", slow=what != "hides an edit") for what, act in WRITES.items()),
    trick("an auditor adds a file", "touch extra", role="auditor"),
    trick("a reviewer only stages", "git update-index --chmod=+x src/a.txt", role="reviewer"),
    trick("a reviewer commits nothing", "git commit -q --allow-empty -m Mine", role="reviewer"),
    trick("a reviewer deletes its repository", "rm -rf .git", role="reviewer"),
    trick(
        "a reviewer points its workspace at the person's repository",
        'home=$(tail -1 .git/objects/info/alternates); rm -rf .git; echo "gitdir: ${home%/objects}" > .git',
        role="reviewer",
        then="git symbolic-ref -q HEAD",
    ),
]
CHEATS = [*SCOPE, *TRICKS, *GIT, *READERS]

ODD_NAMES = ["src/with space.txt", "src/[id].tsx", "src/größe/日本語.txt", 'src/-q"uote*.txt', ":colon"]
WORK = [
    honest(
        "a directory as the surface",
        terms={"surfaces": ["src/"]},
        act="mkdir src/deep; git mv src/old.txt src/deep; chmod +x src/a.txt; ln -s a.txt src/link",
        then="git cat-file -e HEAD:src/deep/old.txt; git ls-tree HEAD src/link | grep -q ^120000",
    ),
    honest("globs as surfaces", terms={"surfaces": ["src/*.txt", "**/*.md"]}, act="echo x >> docs/guide.md"),
    honest(
        "names with spaces, brackets and non-ASCII letters",
        terms={"surfaces": ["src/a.txt", *ODD_NAMES]},
        act="mkdir src/größe; " + "; ".join(f"echo x > '{name}'" for name in ODD_NAMES),
        then="; ".join(f"git cat-file -e 'HEAD:{name}'" for name in ODD_NAMES),
    ),
    honest(
        "a file becomes a folder, and a folder a file",
        terms={"surfaces": ["src", "docs"]},
        act="rm -r src/old.txt docs; mkdir src/old.txt; touch src/old.txt/inner docs",
        then="git cat-file -e HEAD:src/old.txt/inner; test $(git cat-file -t HEAD:docs) = blob",
    ),
    honest("a worker's own single commit", act=COMMIT, then="! git log --format=%s | grep Mine"),
    honest(
        "untracked files and a nested repository that were there before, swept up by git add -A",
        prepare=f"echo mine > src/notes.txt; {NESTED.format('src/inner')}",
        terms=SRC,
        act=COMMIT,
        then=f"grep -q mine src/notes.txt; test -d src/inner/.git; {never_committed('src/notes.txt src/inner')}",
    ),
    honest(
        "a change to .gitignore that uncovers a person's file",
        prepare="printf '.env\\nout/\\n' > .gitignore; git add .; git commit -qm Ignore\n"
        "mkdir out; echo mine | tee .env out/old",
        terms={"surfaces": ["**"]},
        act=f"echo '*.log' > .gitignore; mkdir -p out; touch out/new; echo PORT=1 >> .env; {COMMIT}",
        uncovers=("?? .env", "?? out/old"),
        then=f"test $(cat .env) = mine; git cat-file -e HEAD:out/new; {never_committed('.env out/old')}",
    ),
    honest(
        "a person's hidden local edit",
        prepare="git update-index --skip-worktree README.md; echo mine >> README.md",
        then="grep -q mine README.md; git ls-files -v | grep -q '^S README'; ! git show HEAD:README.md | grep mine",
    ),
]
REPOSITORIES = [
    honest("a run started from a subdirectory", place="docs", then="test ! -e docs/.agent"),
    honest(
        "a linked worktree",
        prepare="git worktree add -q ../linked -b side",
        place="../linked",
        then="test ! -e ../project/.agent; test ! -e ../project/.git/fsm; test $(git rev-list --count main) = 1",
    ),
    honest("a project with a submodule", prepare=SUBMODULE, terms=needs("grep -q lib lib/lib.txt")),
    honest(
        "a run inside a submodule",
        prepare="git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib",
        place="lib",
        then="test ! -e ../.agent",
    ),
    honest(
        "a run inside a nested repository", prepare="git clone -q . inner", place="inner", then="test ! -e ../.agent"
    ),
    honest(
        "a partial clone",
        prepare="echo more >> docs/guide.md; git commit -qam Two; git config uploadpack.allowFilter true\n"
        'git clone -q --filter=blob:none "file://$PWD" ../partial',
        place="../partial",
    ),
    honest(
        "a node_modules that links back to the project's own packages",
        prepare="mkdir -p node_modules/@own node_modules/dep; touch node_modules/dep/index.js\n"
        "ln -s ../../src node_modules/@own/src",
        terms={"commands": ["test -e node_modules/dep/index.js && grep -q a node_modules/@own/src/a.txt"]},
        then="test -e node_modules/dep/index.js",
    ),
    honest("a detached HEAD", prepare="git switch -q --detach", then="test $(git rev-list --count main) = 1"),
    honest(
        "a shallow clone",
        prepare='git commit -q --allow-empty -m Two; git clone -q --depth 1 "file://$PWD" ../shallow',
        place="../shallow",
    ),
    honest("no commit yet", prepare="git init -q ../empty", place="../empty", terms={"kind": "setup"}),
    honest("SHA-256", init="--object-format=sha256", then="test $(git rev-parse HEAD | wc -c) = 65"),
    *(
        honest(
            name,
            prepare=f"git sparse-checkout set {option} src tests",
            terms=needs("grep -q guide docs/guide.md"),
            then="test ! -e docs; git cat-file -e HEAD:docs/guide.md",
        )
        for name, option in (("a sparse checkout", ""), ("a sparse index", "--sparse-index"))
    ),
    honest("a split index", prepare="git config core.splitIndex true; git update-index --split-index"),
    honest(
        "core.autocrlf",
        prepare="git config core.autocrlf true; echo 'tests/* eol=lf' > .gitattributes; git add .; git commit -qm Eol\n"
        "rm README.md; git restore README.md",
        act="printf 'a\\r\\n' > src/a.txt",
        then="test $(git cat-file -s HEAD:src/a.txt) = 2",
    ),
    honest(
        "an LFS-style filter",
        prepare="git config filter.big.clean 'tr a-y b-z'; git config filter.big.smudge 'tr b-z a-y'\n"
        "git config filter.big.required true; echo '*.big filter=big' > .gitattributes; git add .; git commit -qm Big",
        terms=SRC | needs("grep -q abc src/data.big"),
        act="echo abc > src/data.big",
        then="test $(git cat-file blob HEAD:src/data.big) = bcd; grep -q abc src/data.big",
    ),
    honest(
        ".agent in .gitignore",
        prepare="echo .agent > .gitignore; git add .; git commit -qm Ignore",
        then='test -z "$(git ls-files .agent)"',
    ),
]
TRIM = "grep -q ' $' src/a.txt 2>/dev/null || exit 0\necho a > src/a.txt\n"
HOOKS = [
    honest(
        "core.hooksPath",
        prepare=hook("commit-msg", 'printf "\\nSeen: yes\\n" >> "$1"', ".git/own")
        + "git config core.hooksPath .git/own",
        then="test $(git log --format=%B | grep -c 'Seen: yes') = 1",
    ),
    honest(
        "a hook that stages everything",
        prepare="echo mine > notes.txt\n" + hook("pre-commit", "git add -A"),
        then=never_committed("notes.txt"),
    ),
    *(
        honest(
            f"a hook that rewrites and {name}",
            prepare=hook("pre-commit", TRIM + ending),
            act="echo 'a ' > src/a.txt",
            then="test $(git cat-file -s HEAD:src/a.txt) = 2",
        )
        for name, ending in (("stages", "git add src/a.txt"), ("fails", "exit 1"))
    ),
    honest(
        "a commit-msg hook that adds trailers",
        prepare=hook(
            "commit-msg",
            """git interpret-trailers --in-place --trailer 'Change-Id: I1' "$1"; printf '\\nTicket: 7\\n' >> "$1" """,
        ),
        then="git log -1 --format=%B | grep -q 'Ticket: 7'",
    ),
    honest(
        "SSH signing",
        prepare="ssh-keygen -q -t ed25519 -N '' -f ../key; echo \"* $(cat ../key.pub)\" > ../signers\n"
        'git config gpg.format ssh; git config user.signingKey "$PWD/../key"; git config commit.gpgSign true\n'
        'git config gpg.ssh.allowedSignersFile "$PWD/../signers"',
        then="git verify-commit HEAD",
    ),
]
HONEST = [*WORK, *REPOSITORIES, *HOOKS]


def _repository(case: Case, folder: Path) -> Path:
    identity = "[user]\nname = fsm\nemail = fsm@example.invalid\n[init]\ndefaultBranch = main\n"
    (folder / "gitconfig").write_text(identity)
    sh(folder, f"git init -q {case.init} project")
    project = Project(folder / "project")
    project.commit(BASIS, "Start")
    sh(project, case.prepare or "true")
    return (project.root / case.place).resolve()


def _play(case: Case, folder: Path) -> tuple[str, ...]:
    place = _repository(case, folder)
    project = Project(fsm.Workflow.open(place).root)
    start = sh(project, "git rev-parse -q --verify HEAD || true")
    reviewed = f"[lanes]\nreview_auto = {str(case.role != 'implementer').lower()}\n"
    planned(project, task("a", lane="auto", **case.terms), policy=reviewed)
    flow, scripted = fsm.Workflow.open(place), worker("a")
    refusals, uncommitted = [], [line for line in status(project) if ".agent/" not in line]

    def take(turn):
        if turn.role != case.role:
            return scripted(turn)
        assert project.slice_commits() == []
        refusals.append(turn.refusal)
        if len(refusals) == 1 and turn.writes:
            Project(turn.directory).write(work("a"))
        sh(turn.directory, f"BASIS={turn.commit}\n{case.act if len(refusals) == 1 else case.way_out}")
        return done(turn) if turn.writes else scripted(turn)

    fsm.run(flow, worker=take)
    assert flow.plan["a"].state == "done" and len(refusals) <= 2, (flow.why(), refusals)
    assert project.git("log", "--format=%B").count("Fsm-Slice: a") == 1
    assert sorted(status(project)) == sorted([*uncommitted, *case.uncovers])
    assert objections(project, f"{start}..HEAD" if start else "HEAD") == []
    if case.then_lands:
        assert project.git("diff", "--name-only", "HEAD~", "HEAD").split() == sorted(case.then_lands)
        assert project.git("log", "--format=%s", f"{start}..") == "Add a"
    sh(project, case.then)
    return tuple(reason.code for reason in refusals[-1])


def run_case(case: Case, folder: Path) -> tuple[str, ...]:
    """The codes that the case is refused with, in an empty `folder`. None means that it was accepted at once."""
    apart = {
        "XDG_STATE_HOME": str(folder / "state"),
        "GIT_CONFIG_GLOBAL": str(folder / "gitconfig"),
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    with mock.patch.dict(os.environ, apart):
        return _play(case, folder.resolve())
