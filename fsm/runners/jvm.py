"""What Maven and Gradle share: a shim for `java`, and the way from a class to its source."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from fsm.runners.base import Setting
from fsm.runners.invocation import source_of
from fsm.runners.shim import ShimRunner, installed, write_shim

_SUFFIXES = {".java", ".kt", ".groovy", ".scala"}
_SEARCH_DEPTH = 2
_PACKAGE = re.compile(r"(?m)^\s*package\s+([\w.]+)")


class JvmRunner(ShimRunner):
    """A wrapper such as `./mvnw` is not looked up on PATH, but every launcher takes `java` from JAVA_HOME."""

    build_files: tuple[str, ...]

    def arm(self, setting: Setting, environment: Mapping[str, str]) -> dict[str, str]:
        if not self._is_used_in(setting.checkout, _SEARCH_DEPTH):
            return {}
        home = setting.bin / "java-home"
        if not home.exists():
            given = environment.get("JAVA_HOME")
            java = os.path.join(given, "bin", "java") if given else installed("java", setting, environment)
            if not java or not os.access(java, os.X_OK):
                return {}
            _mirror(Path(java).resolve().parents[1], home)
            restore = f"JAVA_HOME={shlex.quote(given)}" if given else "unset JAVA_HOME"
            write_shim(home / "bin" / "java", java, setting, restore)
        self.intercept(home / "bin" / "java", setting)
        return {"JAVA_HOME": str(home)}

    def _is_used_in(self, folder: Path, depth: int) -> bool:
        if any(os.path.exists(folder / name) for name in self.build_files):
            return True
        try:
            inner = [entry for entry in os.scandir(folder) if entry.is_dir(follow_symlinks=False)] if depth else []
        except OSError:
            return False
        return any(self._is_used_in(Path(entry), depth - 1) for entry in inner if is_searched(entry.name))


def launcher(root: Path, wrapper: str, program: str) -> str:
    if not (root / wrapper).is_file():
        return program
    return f"./{wrapper}" if os.access(root / wrapper, os.X_OK) else f"sh {wrapper}"


def _mirror(real: Path, home: Path) -> None:
    """Links to all but `java`, for a script that takes other tools from JAVA_HOME."""
    (home / "bin").mkdir(parents=True)
    for path in (*real.glob("*"), *real.glob("bin/*")):
        if (inner := path.relative_to(real)) not in (Path("bin"), Path("bin/java")):
            (home / inner).symlink_to(path)


def is_searched(folder: str) -> bool:
    return not folder.startswith(".") and folder != "node_modules"


def classes_in(paths: Iterable[Path]) -> list[str]:
    """The top-level classes in these files and folders, as `com/example/FooTest`."""
    found = set()
    for file in (file for path in paths for file in _sources(path)):
        text = source_of(file)
        package = f"{match[1].replace('.', '/')}/" if (match := _PACKAGE.search(text)) else ""
        found |= {package + name for name in (file.stem, *_declared(text))}
    return sorted(found)


def file_of(class_name: str, module: Path) -> Path:
    """The module itself if the source is not found."""
    return _index(module).get(class_name.partition("$")[0].replace(".", "/"), module)


def method_of(reported: str) -> str:
    """Without the parameter types and the number of a repetition."""
    return re.split(r"[(\[{]", reported)[0].strip()


def name_from(*parts: str) -> str:
    """A parameter that has no `toString` is printed with its address, which is left out."""
    return re.sub(r"@[0-9a-f]{5,8}\b", "", "::".join(filter(None, parts)))


@cache
def _index(module: Path) -> dict[str, Path]:
    top = module / "src" if (module / "src").is_dir() else module
    files = (file for file in _sources(top) if not file.is_relative_to(top / "main"))
    return {name: file for file in files for name in classes_in([file])}


def _declared(text: str) -> list[str]:
    return re.findall(r"(?m)^(?:[a-z]+ )*class (\w+)", text)


def _sources(path: Path) -> Iterator[Path]:
    if path.suffix in _SUFFIXES and path.is_file():
        yield path
    for folder, inner, names in os.walk(path):
        inner[:] = filter(is_searched, inner)
        yield from (file for name in names if (file := Path(folder, name)).suffix in _SUFFIXES)
