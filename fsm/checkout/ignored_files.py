"""Loose ignored files that tests may need, such as a generated module."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from fsm.checkout.files import delete, is_direct, names_in, read, write
from fsm.checkout.repository import PrivateRepository
from fsm.checkout.untracked import Untracked
from fsm.git.history import History

MAX_FILE_BYTES = 50 << 20
MAX_BYTES = 200 << 20
MAX_FILES = 5_000

_LITTER = re.compile(
    r"\..*|.*~|core|nohup\.out|Thumbs\.db|(junit|TEST-|coverage|lcov|report|test-results?).*\.(xml|json|info|html|out|txt)"
    r"|.*\.(py[co]|class|o|log(\.\d+)?|out|prof|profraw|pid|tmp|bak|orig|rej|sw[op]|tsbuildinfo|cache|test|whl)"
)
_SECRET = re.compile(
    r".*\.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg|tfvars|tfstate)(\.(local|json|backup))?|id_(rsa|dsa|ec|ed).*"
    r"|(.*[._-])?(secrets?|credentials?|passwords?|api.?keys?|service.?account)([._-].*)?|kubeconfig"
    r"|(.*[._-])?tokens?(\.(json|txt))?|local[._]settings\..*|local\.properties",
    re.IGNORECASE,
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY")
# How a compiled file's name ends, and how that of its source may.
_TWINS = {
    r"(\.[\w-]+)?\.(so|pyd|dylib|node)": (".py", ".pyx", ".c", ".cc", ".cpp", ".rs"),
    r"\.([cm]?js|d\.[cm]?ts)(\.map)?": (".ts", ".tsx", ".mts", ".cts", ".jsx", ".coffee"),
    r"\.(c|cpp)": (".pyx", ".py", ".y", ".l"),
    r"\.css(\.map)?": (".scss", ".sass", ".less"),
    r"(_pb2(_grpc)?\.pyi?|(_grpc)?\.pb\.go|_pb\.[jt]s)": (".proto",),
    r"_templ\.go": (".templ",),
    r"\.mo": (".po",),
}


class Item(NamedTuple):
    name: str
    digest: str
    folder: str  # the nearest that the base has; a tree without it does not get the file
    made_from: dict[str, str]  # blob ids by path


class IgnoredFiles:
    """Copies of home's, kept in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._list = folder, folder / "list.json"

    def items(self) -> list[Item]:
        return [Item(*fields) for fields in json.loads(read(self._list) or "[]")]

    def collect(self, repository: PrivateRepository, history: History, base: str, untracked: Untracked) -> None:
        """`base` is a tree."""
        home, named = repository.home, untracked.named_files
        groups = [[name for name in group if _may_come(home, name)] for group in untracked.groups]
        ignored = repository.ignored(home, (name for group in groups for name in group))
        ignored = _ignored_in(base, ignored, repository, history) - set(named)
        groups = [[name for name in group if name in ignored and not history.entry(base, name)] for group in groups]
        items = []
        for name in (*named, *_within_limits(home, groups)):
            if digest := self._keep(home / name, may_be_secret=name in named):
                folder = next((str(up) for up in Path(name).parents[:-1] if history.entry(base, str(up))), ".")
                items.append(Item(name, digest, folder, _sources(name, ignored, repository, history, base)))
        write(self._list, json.dumps(items))
        for name in set(names_in(self._folder)) - {self._list.name, *(item.digest for item in items)}:
            delete(self._folder / name)

    def _keep(self, file: Path, *, may_be_secret: bool) -> str:
        """A file that is as it was keeps its copy and that copy's time, so that builds stay warm."""
        try:
            with file.open("rb") as stream:
                if not may_be_secret and _PRIVATE_KEY.search(stream.read(4096)):
                    return ""
                stream.seek(0)
                digest = f"{hashlib.file_digest(stream, 'sha256').hexdigest()}-{file.stat().st_mode:o}"
        except OSError:
            return ""
        if not (self._folder / digest).exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            delete(self._folder / "draft")
            Path(shutil.copy(file, self._folder / "draft")).replace(self._folder / digest)
        return digest

    def copy_into(self, directory: Path, history: History, tree: str) -> None:
        for item in self.items():
            path = directory / item.name
            now = {name: entry.id for name in item.made_from if (entry := history.entry(tree, name))}
            if now != item.made_from or os.path.lexists(path) or not (directory / item.folder).is_dir():
                continue
            if is_direct(path.parent):
                try:
                    path.parent.mkdir(parents=True, exist_ok=True)
                except (FileExistsError, NotADirectoryError):  # the tree has a file there
                    continue
                shutil.copy2(self._folder / item.digest, path)


def _may_come(home: Path, name: str) -> bool:
    path = home / name
    is_unwanted = _LITTER.fullmatch(path.name) or _SECRET.fullmatch(path.name)
    return not is_unwanted and not path.is_symlink() and path.is_file()


def _within_limits(home: Path, groups: list[list[str]]) -> list[str]:
    """The smallest first: a data set must not crowd out a generated module."""
    sizes = {name: os.path.getsize(home / name) for group in groups for name in group}
    groups = [[name for name in group if sizes[name] <= MAX_FILE_BYTES] for group in groups]
    taken: list[str] = []
    total = 0
    for size, group in sorted((sum(sizes[name] for name in group), group) for group in groups):
        if total + size <= MAX_BYTES and len(taken) + len(group) <= MAX_FILES:
            taken += group
            total += size
    return sorted(taken)


def _ignored_in(base: str, names: set[str], repository: PrivateRepository, history: History) -> set[str]:
    """A rule that the change itself adds must not carry a file into its proof."""
    with tempfile.TemporaryDirectory(prefix="fsm-rules-") as folder:
        for rules in {parent / ".gitignore" for name in names for parent in Path(name).parents}:
            if content := history.content(history.entry(base, str(rules))):
                write(folder / rules, content)
        return repository.ignored(Path(folder), names)


def _sources(
    name: str, ignored: set[str], repository: PrivateRepository, history: History, base: str
) -> dict[str, str]:
    """The files that this one was compiled from, as they were then."""
    home, found = repository.home, {}
    for ending, suffixes in _TWINS.items():
        stem, count = re.subn(f"{ending}$", "", name)
        for source in (stem + suffix for suffix in suffixes if count):
            old, file = history.entry(base, source), home / source
            if file.is_file() and source not in ignored and file.stat().st_mtime <= (home / name).stat().st_mtime:
                found[source] = repository.git(home, "hash-object", "--", source).strip()
            elif old:
                found[source] = old.id
    return found
