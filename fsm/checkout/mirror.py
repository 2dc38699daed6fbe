"""A private copy of one dependency folder, kept in line with the original at the cost of a look at each file."""

import hashlib
import marshal
import os
import re
import shlex
import shutil
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from fsm.checkout.files import delete, is_folder, read, write
from fsm.checkout.moves import Moves
from fsm.checkout.pythons import HOOK, hook_into
from fsm.checkout.untracked import is_virtual_environment

Listing = dict[str, tuple[int, ...]]  # by path: the mode, and unless it is a folder the size, mtime and ctime

_CACHES = {".cache", ".vite", ".vite-temp", ".vitest", ".tmp"}  # made from the person's code
_MAX_SCRIPT_BYTES = 1 << 20
_MANY_CHANGES = 2_000  # from here on, `cp` is quicker
_NAMES_PLACES = re.compile(
    r"^bin/[^/]+$|(^|/)\.bin/[^/]+$|^\.modules\.yaml$|^\.pnpm-workspace-state[^/]*$"
    r"|/site-packages/([^/]+\.(pth|egg-link)|_[^/]*\.py|[^/]+/direct_url\.json)$"
)
_INTERPRETER = re.compile(r"bin/(python|pypy)[\d.]*t?")
_ACTIVATES = re.compile(r"""^\s*(?:export )?VIRTUAL_ENV=["']?(/[^"'\n]+)""", re.MULTILINE)


def mirror(source: Path, copy: Path, record: Path, destination: Path, moves: Moves) -> str:
    """Make `copy` what `source` would be if it had been installed at `destination`. Returns a digest of `source`."""
    moves = _with_aliases(moves, source, destination)
    purpose = (str(source), str(destination), HOOK)
    wanted = list_files(source, skip=_CACHES)
    if not is_folder(copy):
        delete(copy)
    found = list_files(copy)
    was_wanted, was_left, digest = _recall(record, purpose)
    if digest and wanted == was_wanted and found == was_left:
        return digest
    record.unlink(missing_ok=True)
    stale = {name for name in found if found[name] != was_left.get(name) or wanted.get(name) != was_wanted.get(name)}
    kept = {name for name in found if name not in stale and stale.isdisjoint(_parents(name))}
    missing = [name for name in wanted if name not in kept]
    if len(missing) > max(_MANY_CHANGES, len(wanted) // 2) and _clone(source, copy):
        missing = list(wanted)
    else:
        copy.mkdir(parents=True, exist_ok=True)
        for name in sorted(stale):
            delete(copy / name)
        for name in missing:
            _copy_entry(source / name, copy / name, wanted[name][0])
    for name in missing:
        if stat.S_ISLNK(wanted[name][0]):
            _repoint_link(name, source, copy, destination, moves)
        elif _NAMES_PLACES.search(name) and stat.S_ISREG(wanted[name][0]) and wanted[name][1] < _MAX_SCRIPT_BYTES:
            _repoint_text(copy / name, moves)
    if is_virtual_environment(copy):
        hook_into(copy)
    digest = _digest(wanted)
    write(record, marshal.dumps((purpose, wanted, list_files(copy), digest)))
    return digest


def _digest(listing: Listing) -> str:
    """Running the code adds bytecode and caches, and a new hard link to a package manager's store moves the ctime."""
    lasting = (name for name in listing if "__pycache__" not in name and name.partition("/")[0] not in _CACHES)
    return hashlib.sha256(ascii(sorted((name, listing[name][:3]) for name in lasting)).encode()).hexdigest()


def fingerprint(folder: Path) -> str:
    """Changes when something is installed or removed there."""
    return _digest(list_files(folder))


def fingerprint_when_mirrored(record: Path) -> str:
    with suppress(OSError, EOFError, ValueError, TypeError):
        _, _, left, _ = marshal.loads(record.read_bytes())
        return _digest(left)
    return ""


def _recall(record: Path, purpose: tuple[str, ...]) -> tuple[Listing, Listing, str]:
    with suppress(OSError, EOFError, ValueError, TypeError):
        made_for, wanted, left, digest = marshal.loads(record.read_bytes())
        if made_for == purpose:
            return wanted, left, digest
    return {}, {}, ""


def _parents(name: str) -> list[str]:
    found = []
    while name := name.rpartition("/")[0]:
        found.append(name)
    return found


def list_files(root: Path, skip: frozenset[str] | set[str] = frozenset()) -> Listing:
    """A folder comes before what it holds."""
    found: Listing = {}
    pending = [""]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(f"{root}/{folder}") as entries:
                for entry in entries:
                    name = folder + entry.name
                    if name in skip:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        found[name] = (stat.S_IFDIR,)
                        pending.append(name + "/")
                    else:
                        info = entry.stat(follow_symlinks=False)
                        found[name] = (info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
        except OSError:
            if folder:
                found[folder[:-1]] = (stat.S_IFDIR, 0)  # unlike any folder that can be read
    return found


def _clone(source: Path, copy: Path) -> bool:
    """Shares blocks where the file system can. Hard links would share writes as well."""
    delete(copy)
    copy.parent.mkdir(parents=True, exist_ok=True)
    # On a Mac, the path may lead to GNU's cp, which has no -c.
    cloning = ["/bin/cp", "-c"] if sys.platform == "darwin" else ["cp", "--reflink=auto"]
    command = [*cloning, "-RPp", str(source), str(copy)]
    if subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode:
        delete(copy)
        return False
    for name in _CACHES:
        delete(copy / name)
    return True


def _copy_entry(source: Path, copy: Path, mode: int) -> None:
    if stat.S_ISDIR(mode):
        copy.mkdir(exist_ok=True)
    elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
        delete(copy)
        with suppress(FileNotFoundError, PermissionError):  # gone meanwhile, or of no use to the person either
            shutil.copy2(source, copy, follow_symlinks=False)


def _with_aliases(moves: Moves, source: Path, destination: Path) -> Moves:
    """An environment's scripts name it as it was reached when it was made, perhaps through a link."""
    places = {str(source): str(destination)}
    for alias in _ACTIVATES.findall(read(source / "bin/activate")):
        places[alias] = str(destination)
        if root := moves.places.get(os.path.realpath(os.path.dirname(alias))):
            places[os.path.dirname(alias)] = root
    return Moves(places | moves.places)


def _repoint_link(name: str, source: Path, copy: Path, destination: Path, moves: Moves) -> None:
    if not (copy / name).is_symlink():
        return
    text = os.readlink(copy / name)
    if not os.path.isabs(text) and not os.path.normpath(os.path.join(os.path.dirname(name), text)).startswith(".."):
        return
    target = os.path.normpath((source / name).parent / text)
    if not _INTERPRETER.fullmatch(name):  # it is not copied, even if it lies in home
        moved = moves.path(target)
        if moved == target and moves.path(real := os.path.realpath(target)) != real:
            moved = moves.path(real)
        target = moved if moved == target else os.path.relpath(moved, (destination / name).parent)
    if target != text:
        (copy / name).unlink()
        (copy / name).symlink_to(target)


def _repoint_text(file: Path, moves: Moves) -> None:
    text = read(file)
    if "\0" in text or (moved := moves.text(text)) == text:
        return
    first, _, rest = moved.partition("\n")
    program, space, options = text.partition("\n")[0][2:].partition(" ")
    if first.startswith("#!") and "python" in program and (" " in moves.path(program) or len(first) > 127):
        # The kernel cannot read such a line. This is a shell script and a Python string at once, as pip writes it.
        moved = f"#!/bin/sh\n'''exec' {shlex.quote(moves.path(program))}{space}{options} \"$0\" \"$@\"\n' '''\n{rest}"
    write(file, moved, executable=os.access(file, os.X_OK))
