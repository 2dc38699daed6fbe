"""Results by test name from Perl's `prove`, which prints only a summary but can be told to save each file's TAP."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from fsm.runners.base import Case, Ending, Runner, Setting
from fsm.runners.tap import read_tap


class Prove(Runner):
    def guess(self, root: Path) -> str | None:
        return "prove -lr t" if any(root.glob("t/**/*.t")) else None

    def is_named_in(self, command: str) -> bool:
        return bool(re.match(r"prove(\s|$)", command))

    def arm(self, setting: Setting, environment: Mapping[str, str]) -> dict[str, str]:
        return {"PERL_TEST_HARNESS_DUMP_TAP": str(setting.scratch)}

    def started(self, setting: Setting) -> bool:
        return any(setting.scratch.iterdir())

    def cases(self, setting: Setting) -> Iterator[Case]:
        for saved in sorted(filter(Path.is_file, setting.scratch.rglob("*"))):
            path = saved.relative_to(setting.scratch).as_posix()
            tap = read_tap(saved.read_text(encoding="utf-8", errors="replace").splitlines())
            for case in tap.cases:
                yield case._replace(name=f"{path}::{case.name}", path=path)
            if not tap.complete:  # it died or left early, so the rest of its tests have no names
                yield Case(path, Ending.UNLOADED, path)
