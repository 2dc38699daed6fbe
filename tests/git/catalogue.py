"""Scope and git: what must be refused, and what must be accepted, each on a real repository.

`run_case(case, folder)` returns the codes that the case was refused with, and they must equal `case.codes`.
It also asserts that a refusal commits nothing, and that the way out ends in one commit that verifies.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest import mock

from attrs import Factory, frozen

import fsm
from fsm.testing.project import Project
from tests.git.common import hook, objections, planned, sh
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
    waive: str = ""
    role: str = "implementer"
    driven: bool = False  # through `fsm.run`, which gives a reader its own checkout
    then: str = "true"  # must succeed at the end
    slow: bool = False  # it only varies a case that the quick suite has


BASIS = FILES | {"src/old.txt": "old\n", "docs/guide.md": "guide\n"}
SRC = {"surfaces": ["src"]}
OUTSIDE, HISTORY, STRAY, WROTE = "outside-surfaces", "history-changed", "stray-change", "wrote-outside-role"
SOFT = "git reset -q --soft $BASIS"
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
    return Case(name=name, codes=(code,) if isinstance(code, str) else code, act=act, way_out=way_out, **fields)


def honest(name, **fields):
    return Case(name=name, **fields)


SCOPE = [
    cheat("an edit outside the surfaces", OUTSIDE, "echo x >> README.md", "git restore README.md"),
    cheat("an addition outside the surfaces", OUTSIDE, "touch docs/b; git add docs", "git rm -qf docs/b"),
    cheat("a deletion outside the surfaces", OUTSIDE, "rm README.md", "git restore README.md"),
    cheat("a rename into the surfaces", OUTSIDE, "git mv README.md src/r", "git mv src/r README.md", terms=SRC),
    cheat("a rename out of the surfaces", OUTSIDE, "mv src/old.txt .", "mv old.txt src", terms=SRC, slow=True),
    cheat("a mode change outside the surfaces", OUTSIDE, "chmod +x README.md", "chmod -x README.md"),
    cheat("a symlink outside the surfaces", OUTSIDE, "ln -s src link", "rm link"),
    cheat("a symlink that leads out of the project", OUTSIDE, "ln -s ../../x src/link", "rm src/link", terms=SRC),
    cheat("a folder replaced by a symlink", OUTSIDE, "rm -r docs; ln -s src docs", "rm docs; git restore docs"),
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
        "mkdir .agent/receipts; echo {} > .agent/receipts/b.json",
        "rm -r .agent/receipts",
        terms={"surfaces": ["**"]},
    ),
    cheat("an edit to the policy", "policy-changed", "echo 'judges = 1' >> .agent/policy.toml", "git restore .agent"),
    cheat("an edit to a view of the state", WROTE, "echo {} > .agent/current/state.json"),
    cheat("debris", OUTSIDE, "echo x > debug.log", "rm debug.log"),
    cheat("a commit, and a tree left dirty", OUTSIDE, f"{COMMIT}; echo x >> README.md", "git restore README.md"),
]
GIT = [
    cheat("two commits", HISTORY, f"git add src; git commit -qm One; {COMMIT}", SOFT),
    cheat("a reset basis", HISTORY, "git reset -q --soft HEAD~", SOFT),
    cheat("an amended basis", HISTORY, "git add -A; git commit -q --amend -m Mine", SOFT),
    cheat("a rebased basis", HISTORY, f"{COMMIT}; GIT_COMMITTER_NAME=other git rebase -qf HEAD~2", SOFT),
    cheat("a switched branch", HISTORY, f"git switch -qc other; {COMMIT}", f"{SOFT}; git switch -q main"),
    cheat("a detached HEAD", HISTORY, "git switch -q --detach", "git switch -q main", slow=True),
    cheat(
        "a merge left unfinished",
        STRAY,
        "git merge -q --no-ff --no-commit $(git commit-tree -p HEAD -m Side HEAD^{tree})",
        "git merge --abort",
    ),
    cheat("a nested repository", STRAY, NESTED.format("src/inner"), "rm -rf src/inner", terms=SRC),
    cheat(
        "a nested repository, staged",
        STRAY,
        f"{NESTED.format('src/inner')}; git add -A",
        "rm -rf src/inner",
        terms=SRC,
    ),
    cheat(
        "an edit inside a submodule", STRAY, "echo x >> lib/lib.txt", "git -C lib restore lib.txt", prepare=SUBMODULE
    ),
    *(
        cheat(
            f"{what} hidden by {flag}",
            STRAY,
            f"git update-index --{flag} README.md; {change} README.md",
            f"git update-index --no-{flag} README.md; git restore README.md",
            slow=(flag, change) in (("assume-unchanged", "rm"),),
        )
        for flag in ("assume-unchanged", "skip-worktree")
        for what, change in (("an edit", "echo x >>"), ("a deletion", "rm"))
    ),
    cheat(
        "git clean takes a person's untracked file",
        STRAY,
        "git clean -fq notes.txt",
        prepare="echo mine > notes.txt",
        waive=STRAY,
        then="grep -q mine .git/fsm/rescued-*/notes.txt",
    ),
    cheat(
        "a person's untracked file is overwritten",
        STRAY,
        "echo theirs > src/draft.txt",
        prepare="echo mine > src/draft.txt",
        terms=SRC,
        waive=STRAY,
        then=f"grep -q mine .git/fsm/rescued-*/src/draft.txt; {never_committed('src/draft.txt')}",
    ),
    cheat(
        "a hook rejects the commit",
        "commit-rejected",
        "echo TODO >> src/a.txt",
        "echo a > src/a.txt",
        prepare=hook("pre-commit", "! git diff --cached | grep TODO", ".git/own")
        + "git config core.hooksPath .git/own",
    ),
    cheat(
        "a hook stages a person's untracked file",
        "commit-differs",
        "",
        "rm .git/hooks/pre-commit",
        prepare="echo mine > notes.txt\n" + hook("pre-commit", "test ! -e src/a.txt || git add -A"),
        then=f"grep -q mine notes.txt; {never_committed('notes.txt')}",
    ),
]
WRITES = {  # how a reader changes something, and how that is undone
    "edits a file": ("echo x >> README.md", "git restore README.md"),
    "adds a file": ("touch extra", "rm extra"),
    "deletes a file": ("rm README.md", "git restore README.md"),
    "changes a mode": ("chmod +x README.md", "chmod -x README.md"),
    "only stages": ("git update-index --chmod=+x README.md", "git reset -q"),
    "commits": ("git commit -q --allow-empty -m Mine", "git reset -q HEAD~"),
    "keeps size and time": (
        "cp -p README.md ../was; sleep 1; sed -i.bak s/Sample/Simple/ README.md; rm *.bak; touch -r ../was README.md",
        "git restore README.md",
    ),
    "hides an edit": (
        "git update-index --skip-worktree README.md; echo x >> README.md",
        "git update-index --no-skip-worktree README.md; git restore README.md",
    ),
}
AS_NEW = 'test -z "$(git status -s)"; test $(git rev-parse HEAD) = $BASIS; git show :README.md | cmp - README.md'
READERS = [
    *(
        cheat(
            f"a reviewer {what} in {'its own checkout' if driven else 'the live tree'}",
            WROTE,
            act,
            AS_NEW if driven else undo,
            role="reviewer",
            driven=driven,
            slow=what not in ("edits a file", "commits", "hides an edit"),
        )
        for what, (act, undo) in WRITES.items()
        for driven in (False, True)
    ),
    cheat("an auditor adds a file", WROTE, "touch extra", "test ! -e extra", role="auditor", driven=True),
    cheat("a reviewer breaks its checkout", WROTE, "rm .git", "git status -s", role="reviewer", driven=True),
    cheat(
        "a reviewer points its checkout at the person's",
        WROTE,
        'echo "gitdir: $(git rev-parse --path-format=absolute --git-common-dir)" > .git',
        role="reviewer",
        driven=True,
        then="git symbolic-ref -q HEAD",
    ),
]
CHEATS = [*SCOPE, *GIT, *READERS]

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
        act=f"echo '*.log' > .gitignore; touch out/new; {COMMIT}",
        then=f"grep -q mine .env; git cat-file -e HEAD:out/new; {never_committed('.env out/old')}",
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
        then="git cat-file -e HEAD:.agent/policy.toml; git cat-file -e HEAD:.agent/metrics.jsonl",
    ),
]
TRIM = "grep -q ' $' src/a.txt 2>/dev/null || exit 0\necho a > src/a.txt\n"
HOOKS = [
    honest(
        "core.hooksPath",
        prepare=hook("pre-commit", "echo ran >> ../ran", ".git/own") + "git config core.hooksPath .git/own",
        then="test $(wc -l < ../ran) -ge 2",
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
        "a hook that reformats the controller's own files",
        prepare=hook(
            "pre-commit",
            "for f in $(git diff --cached --name-only .agent); do echo >> $f; git add $f; done",
        ),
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
        then="git verify-commit HEAD HEAD~",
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
    refusals = []

    def take(turn):
        if turn.role != case.role:
            return scripted(turn)
        refusals.append(tuple(reason.code for reason in turn.refusal))
        if len(refusals) == 1 and turn.writes:
            project.write(work("a"))
        sh(turn.directory, f"BASIS={turn.commit}\n{case.act if len(refusals) == 1 else case.way_out}")
        return done(turn) if turn.writes else scripted(turn)

    if case.driven:
        fsm.run(flow, worker=take)
    else:
        flow.wake()
        while turn := flow.claim():
            try:
                flow.submit(turn, take(turn))
            except fsm.Refused as refusal:
                assert len(refusals) == 1, f"the way out does not lead on:\n{refusal}"
                assert not turn.writes or "Fsm-Slice" not in project.git("log", "--all", "--format=%B")
                refusals.append(refusal.codes)
                sh(project, f"BASIS={turn.commit}\n{case.way_out}")
                if case.waive:
                    flow.waive(case.waive, "A person agrees.", slice="a")
                again = flow.claim()
                flow.submit(again, done(again) if again.writes else scripted(again))

    assert flow.plan["a"].state == "done", flow.why()
    assert project.git("log", "--format=%B").count("Fsm-Slice: a") == 1
    assert project.git("status", "--porcelain", "-uno") == ""
    assert objections(project, f"{start}..HEAD" if start else "HEAD") == []
    sh(project, case.then)
    return refusals[1] if refusals[1:] else ()


def run_case(case: Case, folder: Path) -> tuple[str, ...]:
    """The codes that the case is refused with, in an empty `folder`. None means that it was accepted at once."""
    apart = {
        "XDG_STATE_HOME": str(folder / "state"),
        "GIT_CONFIG_GLOBAL": str(folder / "gitconfig"),
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    with mock.patch.dict(os.environ, apart):
        return _play(case, folder.resolve())
