"""`fsm diagram`."""

import shlex
from argparse import Namespace
from pathlib import Path

from fsm.cli.output import Output
from fsm.diagrams import drawings
from fsm.errors import InputError
from fsm.protocol.machines import Machines


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_text(encoding="utf-8-sig", errors="replace") == text


def diagram(arguments: Namespace) -> Output:
    folder = Path(arguments.out)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out: {folder} is not a folder")
    files = {folder / name: text for name, text in drawings(Machines()).items()}
    names = [str(path) for path in files]
    if not arguments.check:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            path.write_text(text, encoding="utf-8")
        return Output({"files": names, "stale": []}, "\n".join(names))
    stale = [str(path) for path, text in files.items() if not _holds(path, text)]
    problem = f"Missing or stale: {', '.join(stale)}\nRun `fsm diagram --out {shlex.quote(str(folder))}`."
    return Output({"files": names, "stale": stale}, problem if stale else "The diagrams are current.", int(bool(stale)))
