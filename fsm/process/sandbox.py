"""Confinement with bubblewrap: everything can be read, and only chosen paths can be written."""

import functools
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import frozen

# Root would otherwise keep the right to mount the read-only paths again, and with the
# host's /proc the real files could be reached through /proc/PID/root.
_ISOLATION = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    *("--unshare-pid", "--cap-drop", "ALL", "--die-with-parent"),
    # Root needs these to edit another user's checkout, and to start a sandbox inside this one, as codex does.
    *(("--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_SETFCAP") if os.geteuid() == 0 else ()),
)


@frozen
class Sandbox:
    """A deeper path wins over its parent, and on a tie `read_only` wins. Missing paths are skipped."""

    writable: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()
    covered: tuple[Path, ...] = ()  # what is in them is read-only, and what is added is gone with the process
    emptied: tuple[Path, ...] = ()  # the same, but what is in them is not seen
    replaced: tuple[tuple[Path, Path], ...] = ()  # a folder, and the writable one that is seen in its place


@functools.cache
def can_confine() -> bool:
    """Whether bubblewrap is installed and allowed to work, which many containers forbid."""
    try:
        probe = subprocess.run(
            ["bwrap", *_ISOLATION, "/bin/sh", "-c", ":"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
            start_new_session=True,  # or Ctrl-C would make the answer "no"
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return probe.returncode == 0


def confine(argv: Sequence[str], sandbox: Sandbox, cwd: Path, env: Mapping[str, str]) -> list[str]:
    """The command line that runs `argv` inside `sandbox`. It takes some hundred paths, so they are plain strings."""
    temporary = [Path("/tmp"), Path(env.get("TMPDIR") or "/tmp")]
    covered = _existing(sandbox.covered)
    may_write = dict.fromkeys(_existing([*temporary, *sandbox.writable]), True)
    may_write |= dict.fromkeys([*_existing(sandbox.read_only), *covered], False)
    # A mount point cannot be renamed, but a plain folder above it can, and a copy could then take its place.
    for protected in [path for path, writable in may_write.items() if not writable]:
        inherited = False
        for parent in (protected[:end] or "/" for end, character in enumerate(protected) if character == "/"):
            inherited = may_write.get(parent, inherited)
            if inherited:
                may_write[parent] = True
    mounts = {path: ["--bind" if writable else "--ro-bind", path] for path, writable in may_write.items()}
    for folder in covered:
        mounts[folder] = ["--tmpfs"]
        with os.scandir(folder) as entries:
            for entry in entries:
                kept = ["--symlink", os.readlink(entry)] if entry.is_symlink() else ["--ro-bind-try", entry.path]
                mounts.setdefault(entry.path, kept)
    mounts |= {folder: ["--tmpfs"] for folder in _existing(sandbox.emptied)}
    mounts |= {path: ["--bind", str(other)] for folder, other in sandbox.replaced for path in _existing([folder])}
    command = [shutil.which("bwrap") or "bwrap", *_ISOLATION]
    for path in sorted(mounts.keys() - {"/"}, key=lambda path: path.split("/")):
        command += [*mounts[path], path]
    return [*command, "--chdir", os.path.realpath(cwd), "--", *argv]


def _existing(paths: Sequence[Path]) -> list[str]:
    return [os.path.realpath(path) for path in dict.fromkeys(map(str, paths)) if os.path.exists(path)]
