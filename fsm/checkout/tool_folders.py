"""What a confined process may write in the person's tool folders: download caches, but no program or setting."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fsm.checkout.files import read
from fsm.process import Sandbox


class _Tool(NamedTuple):
    variable: str  # that moves the folder
    caches: dict[str, tuple[str, ...]]  # by the program for which they are made if they are missing
    more_caches: tuple[str, ...] = ()  # globs
    covered: tuple[str, ...] = ()
    emptied: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()  # globs, inside a cache
    moved_caches: tuple[str, ...] = ()  # variables


_TOOLS = {
    "~/.cargo": _Tool("CARGO_HOME", {"cargo": ("registry", "git")}, (".package-cache*", ".global-cache")),
    "~/go": _Tool("GOPATH", {"go": ("pkg/mod", "pkg/sumdb")}, moved_caches=("GOMODCACHE",)),
    "~/.m2": _Tool("MAVEN_USER_HOME", {"java": ("repository", "wrapper/dists")}, programs=("wrapper/dists/*/*",)),
    "~/.gradle": _Tool(
        "GRADLE_USER_HOME",
        {"java": ("caches", "wrapper/dists")},
        ("jdks/*.lock",),
        # The person's own daemon runs outside the sandbox, so it must not be found.
        emptied=("daemon", "native", "workers", "notifications", ".tmp", "kotlin-profile", "build-scan-data"),
        programs=("wrapper/dists/*/*/*/",),
    ),
    "~/.npm": _Tool("npm_config_cache", {"npm": ("_cacache",)}, covered=("_npx",), emptied=("_logs", "_locks")),
    "~/.cache": _Tool(
        "XDG_CACHE_HOME",
        {
            "go": ("go-build",),
            "python3": ("pip",),
            "uv": ("uv",),
            "pnpm": ("pnpm",),
            "poetry": ("pypoetry/cache", "pypoetry/artifacts"),
        },
        (
            *("pip-tools", "pipenv", "pdm", "yarn", "deno", "composer", "node-gyp", "typescript", "golangci-lint"),
            *("staticcheck", "ccache", "sccache", "zig", "black", "pylint", "matplotlib", "fontconfig"),
        ),
        covered=("pypoetry", "node/corepack", "node/corepack/v1"),
        programs=("uv/environments-v*/*", "pnpm/dlx/*"),
        moved_caches=("GOCACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR"),
    ),
}


_PNPM_STORE = re.compile(r"""^\W*storeDir"?: ["']?(.+?)/v\d+["',]*$""", re.MULTILINE)


def pnpm_store(home: Path) -> str:
    """The one that home's packages came from, or else the usual one."""
    found = _PNPM_STORE.search(read(home / "node_modules/.modules.yaml"))
    return found[1] if found else str(_usual_pnpm_store())


def _usual_pnpm_store() -> Path:
    data = os.getenv("XDG_DATA_HOME") or Path.home() / ("Library" if sys.platform == "darwin" else ".local/share")
    return Path(os.getenv("PNPM_HOME") or Path(data, "pnpm"), "store")


def tool_sandbox(folders: Iterable[str], home: Path) -> Sandbox:
    """`folders` is the policy's `writable`. A tool's folder there, or one above it, stands for that tool's caches."""
    listed = [Path(folder).expanduser() for folder in folders]
    usual = {name: Path(name).expanduser() for name in _TOOLS}
    writable = [folder for folder in listed if folder not in usual.values()]
    read_only: list[Path] = []
    covered: list[Path] = []
    emptied: list[Path] = []
    for name, tool in _TOOLS.items():
        if {usual[name], *usual[name].parents}.isdisjoint(listed):
            continue
        root = Path(os.environ.get(tool.variable, "").partition(os.pathsep)[0] or usual[name])
        for program, caches in tool.caches.items():
            paths = [root / cache for cache in caches]
            writable += paths if all(map(os.path.exists, paths)) or not shutil.which(program) else map(_made, paths)
        writable += _matching(root, tool.more_caches)
        writable += [_made(Path(path)) for name in tool.moved_caches if os.path.isabs(path := os.getenv(name, ""))]
        read_only += _matching(root, tool.programs)
        covered += [root, usual[name], *(root / inner for inner in tool.covered)]
        emptied += [root / inner for inner in tool.emptied]
    if usual["~/.npm"] in covered and (home / "pnpm-lock.yaml").exists():
        # A worker can edit the file that names the store, so only a store's own layout is opened.
        store = Path(pnpm_store(home))
        is_usual = store == _usual_pnpm_store()
        writable += [_made(store)] if is_usual else [path.parent for path in store.glob("v*/files")]
    return Sandbox(tuple(writable), tuple(read_only), tuple(covered), tuple(emptied))


def _matching(root: Path, patterns: Iterable[str]) -> list[Path]:
    return [root / name for pattern in patterns for name in glob.glob(pattern, root_dir=root, include_hidden=True)]


def _made(folder: Path) -> Path:
    """Inside the sandbox, it could not be made to last."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder
