"""The person's commit hooks, run on a tree in a private checkout. No commit is made, so post-commit never runs."""

import os
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from fsm.checkout.edits import find_edits, write_tree
from fsm.checkout.files import is_direct, read, write
from fsm.checkout.repository import quoted
from fsm.errors import Action, Reason, Refused
from fsm.git.program import git
from fsm.masking import mask
from fsm.process import Finished
from fsm.proof.repository import Repository
from fsm.protocol.observations import CANNOT_RUN
from fsm.protocol.paths import covered
from fsm.store.location import locate

_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
_MESSAGE = ".git/COMMIT_EDITMSG"
_MAX_SCRIPT_BYTES = 1 << 20
_NOBODY = {"user.name": "fsm", "user.email": "fsm@invalid"}


class Hooked(NamedTuple):
    tree: str
    message: str
    failure: str  # what a hook said when it rejected the work or the message


def _hooks(root: Path) -> tuple[Path, list[str]]:
    """Their folder, and those that git would run."""
    folder = Path(os.path.normpath(root / git(root, "rev-parse", "--git-path", "hooks")))
    return folder, [name for name in _HOOKS if os.path.isfile(folder / name) and os.access(folder / name, os.X_OK)]


def has_message_hooks(root: Path) -> bool:
    return bool({*_hooks(root)[1]} - {"pre-commit"})


def run_commit_hooks(repository: Repository, tree: str, message: str, branch: str) -> Hooked:
    """As `git commit` would with `tree` staged on `branch`. Refuses when a hook itself is at fault."""
    hooks = _Hooks(repository, branch)
    if not hooks.names:
        return Hooked(tree, message, "")
    base = repository.history.tree_of(repository.base)
    for is_second in (False, True):
        finished = hooks.before_commit(tree)
        if finished.exit_code in CANNOT_RUN:
            # With the base's scripts and the same files staged, it fails so only if the work is not to blame.
            if hooks.before_commit(base, staged=tree).exit_code in CANNOT_RUN:
                raise _broken("pre-commit", "cannot start", finished)
            return Hooked(tree, message, _said("pre-commit", finished))
        before, tree = tree, hooks.files_now(tree)
        if not finished.exit_code or tree == before:  # a formatter that passes may stamp a file each time
            break
        if is_second:
            raise _broken("pre-commit", "keeps rewriting files", finished)
    if finished.exit_code:
        if (on_base := hooks.before_commit(base)).exit_code:
            raise _broken("pre-commit", "also fails with nothing staged", on_base)
        return Hooked(tree, message, _said("pre-commit", finished))
    return _message_hooks(repository, hooks, tree, message)


def run_message_hooks(repository: Repository, tree: str, message: str, branch: str) -> Hooked:
    """For a tree that pre-commit has already seen."""
    hooks = _Hooks(repository, branch)
    if (prepared := hooks.prepare(tree)).exit_code:
        raise _broken("commit-msg", "cannot start", prepared)
    return _message_hooks(repository, hooks, tree, message)


def _message_hooks(repository: Repository, hooks: "_Hooks", tree: str, message: str) -> Hooked:
    file, text = repository.checkout.path / _MESSAGE, message.rstrip("\n") + "\n"
    write(file, text)
    for name, *arguments in (("prepare-commit-msg", _MESSAGE, "message"), ("commit-msg", _MESSAGE)):
        if name in hooks.names and (finished := hooks.run(name, *arguments)).exit_code:
            if finished.exit_code in CANNOT_RUN:
                raise _broken(name, "cannot start", finished)
            return Hooked(tree, message, _said(name, finished))
    if read(file) == text:
        return Hooked(tree, message, "")
    if edited := git(repository.root, "stripspace", stdin=os.fsencode(read(file))):
        return Hooked(tree, f"{edited}\n", "")
    return Hooked(tree, message, "The commit hooks left an empty message.")


def _output(finished: Finished) -> str:
    return mask(finished.stdout).strip()[-4000:]


def _said(name: str, finished: Finished) -> str:
    return f"The {name} hook failed with exit code {finished.exit_code}.\n{_output(finished)}".strip()


def _broken(name: str, how: str, finished: Finished) -> Refused:
    cause = f"Your {name} hook {how}.\n{_output(finished)}".strip()
    return Refused([Reason("hook-broken", cause, "Repair or remove the hook, then run `fsm run`.", Action.RUN)])


class _Hooks:
    def __init__(self, repository: Repository, branch: str) -> None:
        self._repository, self._checkout, self._branch = repository, repository.checkout, branch
        self._theirs, self.names = _hooks(repository.root)
        self._copied: list[str] = []
        # They run from the checkout, since a hook may find the project from its own path.
        if self._theirs.is_relative_to(locate(repository.root).common_dir):
            self._folder = self._checkout.path / ".git/hooks"
        else:
            self._folder = Path(self._checkout.repointed(str(self._theirs)))

    def before_commit(self, tree: str, staged: str = "") -> Finished:
        prepared = self.prepare(tree, staged)
        return self.run("pre-commit") if "pre-commit" in self.names and not prepared.exit_code else prepared

    def prepare(self, tree: str, staged: str = "") -> Finished:
        """Load `tree`, and run the policy's setup."""
        root = self._repository.load(tree, self._branch)
        if staged:
            self._checkout.repository.git(root, "read-tree", staged, GIT_INDEX_FILE=str(root / ".git/index"))
        self._copied = []
        if self._folder != self._theirs:
            self._copy(self._theirs, self._folder)
        identity = _NOBODY | self._checkout.repository.identity()
        user = "".join(f"{name[5:]} = {quoted(value)}\n" for name, value in identity.items())
        settings = f"[core]\nhooksPath = {quoted(self._folder)}\n[commit]\ngpgSign = false\n[user]\n{user}"
        write(root / ".git/config", read(root / ".git/config") + settings)
        setup = self._repository.policy.checkout.setup
        return self._shell("pre-commit", setup) if setup else Finished(0, "", "", 0)

    def _copy(self, source: Path, copy: Path) -> None:
        """What the tree does not have, such as husky's ignored folder."""
        root = self._checkout.path
        if source.is_dir() and (source == self._theirs or not source.is_symlink()):
            for entry in source.iterdir():
                if entry.suffix != ".sample" and entry.name not in (".git", ".agent"):
                    self._copy(entry, copy / entry.name)
        elif not os.path.lexists(copy) and is_direct(copy.parent) and source.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            self._copied.append(str(copy.relative_to(root)))
            target = Path(self._checkout.repointed(str(source.resolve())))
            if source.is_symlink() and target.exists():
                copy.symlink_to(target)
            elif source.is_file():
                if source.stat().st_size < _MAX_SCRIPT_BYTES and "\0" not in (text := read(source)):
                    write(copy, self._checkout.repointed(text), executable=os.access(source, os.X_OK))
                else:
                    shutil.copy(source, copy)

    def run(self, name: str, *arguments: str) -> Finished:
        self._repository.progress(f"running the {name} hook")
        return self._shell(name, shlex.join([str(self._folder / name), *arguments]))

    def _shell(self, name: str, command: str) -> Finished:
        as_git_does = {"GIT_INDEX_FILE": ".git/index", "GIT_EDITOR": ":"}
        finished = self._repository.shell(command, self._repository.environment() | as_git_does)
        if finished.stopped:
            raise _broken(name, "did not end within `check_minutes`", finished)
        return finished

    def files_now(self, tree: str) -> str:
        """`tree` with the files that a hook rewrote, and the new ones that it staged."""
        private, root, policy = self._checkout.repository, self._checkout.path, self._repository.policy
        copied, unowned = [*self._checkout.copied(), *self._copied], policy.slices.caches + policy.checkout.link
        changed, new, _ = find_edits(private, root, copied, lambda path: covered(path, unowned))
        if new:
            staged = set(private.listed(root, "ls-files", "-z", GIT_INDEX_FILE=str(root / ".git/index")))
            changed += [path for path in new if path in staged]
        return write_tree(private, root, changed) if changed else tree
