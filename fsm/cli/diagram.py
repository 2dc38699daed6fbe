"""`fsm diagram`."""

import shlex
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from fsm.cli.output import Output, tell
from fsm.diagrams import svg
from fsm.diagrams.drawing import VIEWS, WRITERS, views_of
from fsm.diagrams.picture import Picture
from fsm.diagrams.style import STAMP
from fsm.errors import InputError

SUFFIXES = {"mermaid": "mmd", "dot": "dot", "svg": "svg"}


def _path(arguments: Namespace, view: str, format: str) -> Path:
    """Live pictures have names of their own, so that they never replace committed ones."""
    return Path(arguments.out, f"{view}{'.live' * arguments.live}.{SUFFIXES[format]}")


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def _is_current(path: Path, format: str, pictures: Sequence[Picture]) -> bool:
    return svg.shows(_text(path), pictures) if format == "svg" else _text(path) == WRITERS[format](pictures)


def _formats(arguments: Namespace) -> list[str]:
    """Those asked for, else those that the folder has, else all that can be drawn."""
    present = [name for name in SUFFIXES if any(STAMP in _text(_path(arguments, view, name)) for view in VIEWS)]
    if chosen := arguments.format or present:
        return list(chosen)
    if svg.has_graphviz():
        return list(SUFFIXES)
    tell(svg.NEEDS_GRAPHVIZ)
    return [name for name in SUFFIXES if name != "svg"]


def _printed(arguments: Namespace) -> Output:
    format, *others = arguments.format or ["mermaid"]
    if others or arguments.check:
        raise InputError("--out -: prints the overview in one format, and cannot be checked")
    text = WRITERS[format](views_of(".", live=arguments.live)["overview"])
    return Output({"format": format, "diagram": text}, text.removesuffix("\n"))


def _checked(arguments: Namespace, names: list[str], stale: list[str]) -> Output:
    again = ["fsm", "diagram", "--out", arguments.out, *["--live"] * arguments.live]
    again += [word for format in arguments.format or () for word in ("--format", format)]
    said = f"Missing or stale: {', '.join(stale)}\nRun `{shlex.join(again)}`." if stale else "The diagrams are current."
    return Output({"files": names, "stale": stale}, said, int(bool(stale)))


def diagram(arguments: Namespace) -> Output:
    if arguments.out == "-":
        return _printed(arguments)
    folder = Path(arguments.out)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out: {folder} is not a folder")
    views, formats = views_of(".", live=arguments.live), _formats(arguments)
    files = {_path(arguments, view, format): (format, views[view]) for view in VIEWS for format in formats}
    stale = {path: drawing for path, drawing in files.items() if not _is_current(path, *drawing)}
    names = list(map(str, files))
    if arguments.check:
        return _checked(arguments, names, list(map(str, stale)))
    if foreign := [path for path in stale if _text(path) and STAMP not in _text(path)]:
        raise InputError(f"{foreign[0]}: was not written by `fsm diagram`. Move it, or name another folder with --out.")
    texts = {path: WRITERS[format](pictures) for path, (format, pictures) in stale.items()}  # all, or none
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
    return Output({"files": names, "stale": []}, "\n".join(names))
