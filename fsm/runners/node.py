"""What the runners on Node.js share: the preload that finds them, and how a project starts its tests."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fsm.runners.base import Setting
from fsm.runners.hooked import HOOKS, HookedRunner
from fsm.runners.python import COMPILED_MANIFESTS, PYTHON_MANIFESTS, text_of

_PRELOAD = f"--require {json.dumps(str(HOOKS / 'node_start.cjs'), ensure_ascii=False)}"
_LOCKS = {"pnpm-lock.yaml": "pnpm", "pnpm-workspace.yaml": "pnpm", "yarn.lock": "yarn"}
_OTHER_PROJECTS = (*PYTHON_MANIFESTS, *COMPILED_MANIFESTS)
_OTHER_RUNNERS = re.compile(r"\b(?:pytest|unittest|go test|cargo test|mvnw?|gradlew?)\b")
_PLACEHOLDER = re.compile(r"(?:\s*(?:echo\b[^;&|]*+|exit(?: \d+)?|true|false|:)\s*[;&|]*)*+\s*")
_WATCHES = re.compile(
    r"--watch(?:All)?(?![\w=-])|--watch(?:All)?=true|\bnodemon\b|\bvitest (?:watch|dev)\b|mocha.* -w\b"
)
_WATCHES_UNASKED = re.compile(r"(?:react-scripts|craco) test")
_SHIM = """#!/bin/sh
preload={preload} own={own}
case $NODE_OPTIONS in *"$preload"*) ;; *) export NODE_OPTIONS="$preload $NODE_OPTIONS" ;; esac
# A version manager that looks for the system's node has come back here.
if [ "$FSM_NODE_SHIM" = $$ ]; then PATH=${{PATH%%"$own"*}}${{PATH#*"$own"}}; fi
FSM_NODE_SHIM=$$ exec {real} "$@"
"""


class NodeRunner(HookedRunner):
    def arm(self, setting: Setting, environment: Mapping[str, str]) -> dict[str, str]:
        """The shim is for a script that sets NODE_OPTIONS itself, as Jest asks of those who write ES modules."""
        if real := shutil.which("node", path=environment.get("PATH")):
            words = {"preload": _PRELOAD, "own": f"{setting.bin}:", "real": os.path.abspath(real)}
            (setting.bin / "node").write_text(_SHIM.format_map({key: shlex.quote(words[key]) for key in words}))
            (setting.bin / "node").chmod(0o755)
        options = environment.get("NODE_OPTIONS", "")
        options = options if _PRELOAD in options else f"{_PRELOAD} {options}".strip()
        return super().arm(setting, environment) | {"NODE_OPTIONS": options}


def starts(program: str, command: str) -> bool:
    """Whether the command runs this program, rather than installs it or names it in passing."""
    before = r"(?:^|[;&|(]|\b(?:npx|pnpm|yarn|exec|c8|nyc|node)(?:\s+-\S+)*\s)\s*(?:\w+=\S*\s+)*(?:\S*/)?"
    return bool(re.search(rf"{before}{program}(?:\.m?js)?(?=\s|$)", command))


def package_command(root: Path) -> str | None:
    """The package's own test script, whichever runner it starts."""
    package = _package(root)
    manager = _manager(root, package)
    scripts = _scripts(package)
    if any((root / name).is_file() for name in _OTHER_PROJECTS) and _is_stray(root, scripts.get("test", "")):
        return None
    if "test" not in scripts:
        return _workspace_command(root, package, manager)
    if not _WATCHES.search(scripts["test"]):
        return f"CI=true {manager} test" if _WATCHES_UNASKED.search(scripts["test"]) else f"{manager} test"
    once = (name for name in ("test:ci", "test:run", "test:once", "test:unit") if name in scripts)
    if name := next((name for name in once if not _WATCHES.search(scripts[name])), None):
        return f"{manager} run {name}"
    plain = re.sub(r"\s+(?:--watch(?:All)?(?:=true)?|-w|watch|dev)(?=\s|$)", "", scripts["test"])
    if re.fullmatch(r"(?:jest|vitest|mocha|node)\b[^;&|]*", plain):
        return plain if plain.startswith("node") else f"npx --no-install {plain}"
    return None


def _is_stray(root: Path, script: str) -> bool:
    """Beside a project in another language, a package may only hold tools, or start that project's tests."""
    installed = (root / "node_modules").is_dir() or (root / ".pnp.cjs").is_file()
    can_run = shutil.which("node") and (installed or script.startswith("node "))
    return not can_run or bool(_OTHER_RUNNERS.search(script))


def _package(folder: Path) -> dict[str, Any]:
    try:
        package = json.loads(text_of(folder / "package.json").lstrip("\ufeff"))
    except ValueError:
        return {}
    return package if isinstance(package, dict) else {}


def _scripts(package: dict[str, Any]) -> dict[str, str]:
    scripts = package.get("scripts")
    listed = scripts.items() if isinstance(scripts, dict) else ()
    return {name: text for name, text in listed if isinstance(text, str) and not _PLACEHOLDER.fullmatch(text)}


def _manager(root: Path, package: dict[str, Any]) -> str:
    """npm runs any script, so it stands in for a manager that is not installed."""
    declared = str(package.get("packageManager")).partition("@")[0]
    candidates = [declared, *(manager for lock, manager in _LOCKS.items() if (root / lock).is_file())]
    return next((name for name in candidates if name in ("npm", "pnpm", "yarn") and shutil.which(name)), "npm")


def _workspace_command(root: Path, package: dict[str, Any], manager: str) -> str | None:
    is_pnpm = manager == "pnpm" and (root / "pnpm-workspace.yaml").is_file()
    if not is_pnpm and not package.get("workspaces"):
        return None
    members = [path.parent for depth in ("*", "*/*") for path in root.glob(f"{depth}/package.json")]
    tests = [_scripts(_package(path)).get("test") for path in members if "node_modules" not in path.parts[-2:]]
    if not any(tests) or any(_WATCHES.search(script) for script in tests if script):
        return None
    return "pnpm -r --no-bail test" if is_pnpm else "npm test --workspaces --if-present"
