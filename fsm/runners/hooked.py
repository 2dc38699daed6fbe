"""Runners that report through a hook of ours inside their own process.

Each process writes one file of JSON lines: `{"start": ...}`, a line for each case, and `{"end": ...}` if it gets there.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fsm.runners.base import Case, Ending, Runner, Setting, UnreadableReport
from fsm.runners.junit import check_size

HOOKS = Path(__file__).parent / "hooks"


class HookedRunner(Runner):
    def arm(self, setting: Setting, environment: Mapping[str, str]) -> dict[str, str]:
        terms = {"checkout": str(setting.checkout.resolve()), "selection": setting.selection, "bin": str(setting.bin)}
        (setting.scratch / "setting.json").write_text(json.dumps(terms))
        return {f"FSM_RECORD_{self.name.upper()}": str(setting.scratch)}

    def started(self, setting: Setting) -> bool:
        return bool(_records(setting))

    def finished(self, setting: Setting) -> bool:
        return all(any("end" in entry for entry in _entries(path)) for path in _records(setting))

    def cases(self, setting: Setting) -> Iterator[Case]:
        for path in _records(setting):
            for entry in _entries(path):
                if "name" in entry:
                    yield _case(entry)


def _records(setting: Setting) -> list[Path]:
    return sorted(setting.scratch.glob("*.jsonl"))


def _entries(path: Path) -> Iterator[dict[str, Any]]:
    check_size(path)
    with path.open("rb") as file:
        for line in file:
            if not line.endswith(b"\n"):  # the process was killed while it wrote
                return
            try:
                yield dict(json.loads(line))
            except (ValueError, TypeError) as error:
                raise UnreadableReport(f"The record of the test run is damaged: {error}.") from error


def _case(entry: dict[str, Any]) -> Case:
    # A title may hold half of a surrogate pair, which could not be stored or printed.
    text = {key: str(entry.get(key) or "").encode(errors="backslashreplace").decode() for key in Case._fields}
    if text["ending"] not in tuple(Ending):
        raise UnreadableReport(f"The record of the test run is damaged: {text['name']} has no result.")
    return Case(text["name"], Ending(text["ending"]), text["path"], text["title"], text["error"], text["message"])
