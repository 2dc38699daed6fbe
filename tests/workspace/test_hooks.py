"""The person's commit hooks, run apart from their work tree."""

import pytest

from fsm.errors import Action, Refused
from fsm.proof.repository import Interrupted
from fsm.protocol.policy import Budgets
from fsm.workspace.hooks import has_message_hooks, run_commit_hooks
from tests.checkout.common import COMMIT, either_way, run, sh, unchanged, write
from tests.workspace.common import difference, head, proving, working

STAGED = "git diff --cached --name-only"


def hook(home, script, name=".git/hooks/pre-commit"):
    write(home, {name: f"#!/bin/sh -e\n{script}\n"})
    (home / name).chmod(0o755)


def hooked(home, **policy):
    """On work that sets b.txt to `new`."""
    with working(home) as workspace:
        run(workspace, "echo new > b.txt")
        tree = workspace.save().tree
    with proving(home, **policy) as repository:
        return run_commit_hooks(repository, tree, "Subject\n", "feature/x")


def test_only_hooks_that_git_would_run_before_a_commit_count(home):
    hook(home, ":", ".git/hooks/post-commit")
    write(home, {".git/hooks/commit-msg": "not executable"})
    assert not has_message_hooks(home)
    hook(home, ":", "../hooks/commit-msg")
    sh(home, f"git config core.hooksPath {home.parent}/hooks")
    assert has_message_hooks(home)
    assert hooked(home)[1:] == ("Subject\n", "")


@either_way
def test_hooks_see_a_commit_in_the_making_and_what_they_rewrite_counts(home, confine):
    facts = f'echo $({STAGED}) $(git branch --show-current) $(git rev-parse HEAD) "$FSM_TURN"'
    hook(home, f'cd "$(dirname "$0")/../.."; {facts} > b.txt; touch litter staged; git add staged')
    hook(home, 'echo "From: $2" >> "$1"', ".git/hooks/prepare-commit-msg")
    hook(home, 'git var GIT_AUTHOR_IDENT; echo "Change-Id: 1" >> "$1"', ".git/hooks/commit-msg")
    hook(home, f"touch {home}/src/ran", ".git/hooks/post-commit")
    (home.parent / "gitconfig").write_text("[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n")
    with unchanged(home / "src"):
        tree, message, failure = hooked(home, confine=confine)
    assert (message, failure) == ("Subject\nFrom: message\nChange-Id: 1\n", "")
    assert difference(home, tree) == ["M b.txt", "A staged"]
    assert sh(home, f"git status --short; git show {tree}:b.txt") == f"b.txt feature/x {head(home)} {home}/.git"


def test_a_hook_that_fails_having_fixed_files_gets_one_more_go(home):
    hook(home, "if grep -q new b.txt; then echo NEW > b.txt; exit 1; fi")
    tree, _, failure = hooked(home)
    assert (sh(home, f"git show {tree}:b.txt"), failure) == ("NEW", "")


def test_a_hooks_folder_that_is_partly_ignored_and_a_linked_hook(home):
    write(home, {".husky/pre-commit": "echo husky > a.txt"})
    hook(home, 'echo linked >> "$1"', "scripts/message")
    sh(home, f"{COMMIT}; git config core.hooksPath .husky/_")
    write(home, {".husky/_/.gitignore": "*", ".husky/_/h": 'sh -e "$(dirname "$(dirname "$0")")/pre-commit"'})
    hook(home, '. "$(dirname "$0")/h"', ".husky/_/pre-commit")
    sh(home, "ln -s ../../scripts/message .husky/_/commit-msg")
    tree, message, failure = hooked(home)
    assert (difference(home, tree), message, failure) == (["M a.txt", "M b.txt"], "Subject\nlinked\n", "")


@pytest.mark.parametrize("name", ["pre-commit", "commit-msg"])
def test_a_rejection_is_returned(home, name):
    hook(home, f'if [ -n "$({STAGED})" ]; then echo Not like this >&2; exit 1; fi', f".git/hooks/{name}")
    assert hooked(home).failure == f"The {name} hook failed with exit code 1.\nNot like this"


BROKEN = {
    "no-such-linter": "cannot start",
    "git diff --cached --quiet || no-such-linter": "cannot start",
    "exit 1": "also fails with nothing staged",
    "echo more >> b.txt; exit 1": "keeps rewriting",
    "sleep 60": "did not end",
}


@pytest.mark.parametrize("script", BROKEN)
def test_a_hook_that_is_at_fault_itself_blames_nobodys_work(home, script):
    hook(home, script)
    with pytest.raises(Refused, match=BROKEN[script]) as caught:
        hooked(home, budgets=Budgets(check_minutes=0.005 if "sleep" in script else 1))
    assert [(reason.code, reason.action) for reason in caught.value.reasons] == [("hook-broken", Action.RUN)]


def test_a_hook_can_be_cancelled(home):
    hook(home, f"touch {home.parent}/started; sleep 60")
    with pytest.raises(Interrupted):
        hooked(home, cancelled=(home.parent / "started").exists)
