"""The board as one static file."""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fsm.board import content, diffs
from fsm.board.page import GENERATOR, render
from fsm.board.timeline import Timeline
from fsm.errors import InputError
from fsm.git.history import History
from fsm.masking import mask_json
from fsm.protocol.records import State
from fsm.workflow.facade import Workflow
from fsm.workflow.lanes import coming_run

DIFF_BYTES = 5_000_000  # for all diffs together; the newest commits come first
FOLDED_BYTES = 100_000  # for one folded file, so that lock files cannot use up the room


def _diffs(flow: Workflow, state: State) -> content.Json:
    attempts = [attempt for item in state.slices.values() for attempt in item.attempts[-content.LATEST["attempts"] :]]
    attempts.sort(key=lambda attempt: max((turn.started for turn in attempt.turns), default=0), reverse=True)
    found, room = {}, DIFF_BYTES
    with History(flow.root) as history:
        for attempt in attempts:
            if room <= 0:
                note = f"Left out to keep this file small. See: {diffs.command_for(attempt)}"
                found[attempt.commit] = {"files": [], "note": note}
                continue
            found[attempt.commit] = diff = diffs.diff(history, attempt, unfolded_too=True)
            for file in diff["files"]:
                size = len(json.dumps(file))
                if file["folded"] and size > FOLDED_BYTES:
                    file["body"] = None
                else:
                    room -= size
    return found


def _path_hider(flow: Workflow) -> Callable[[str], str]:
    """Commands, their output and comments name folders of this machine, which a reader should not learn."""
    where = flow.controller.where
    folders = {Path.home(): "~", where.outside: "<checkouts>", where.common_dir: ".git", where.root: "."}
    folders |= {Path(prefix): "<python>" for prefix in (sys.prefix, sys.base_prefix) if prefix != "/usr"}
    names = {str(folder): name for folder, name in folders.items() if folder.parent != folder}
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.])(?:{known})(?![\w-])")
    return lambda text: pattern.sub(lambda found: names[found[0]], text)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_each_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def _is_an_export(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(500)
    return not start or GENERATOR.encode() in start


def export(flow: Workflow, path: Path) -> None:
    if not path.parent.is_dir():
        raise InputError(f"--export: the folder {path.parent} does not exist")
    if path.is_dir() or (path.is_file() and not _is_an_export(path)):
        raise InputError(f"--export: {path} exists, and is not an exported board. Name another file.")
    timeline = Timeline(flow.controller.where)
    board = content.summary(flow, timeline)
    state = flow.state
    coming = coming_run(flow.controller.where, state.run)
    snapshot = {
        "made": time.time(),
        "board": board,
        "details": {id: content.details(state, coming, item, timeline) for id, item in state.slices.items()},
        "diffs": _diffs(flow, state),
    }
    path.write_text(render(_each_text(mask_json(snapshot), _path_hider(flow))).html, encoding="utf-8")
