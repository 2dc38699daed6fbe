import json
import shlex
from pathlib import Path

import pytest

from fsm.cli.main import main


class Shell:
    """The command, in this process, as a person types it."""

    def __init__(self, capsys, tmp_path):
        self._capsys, self._report = capsys, tmp_path / "report.json"

    def __call__(self, line, *more, exits=(0,)):
        program, *words = shlex.split(line)
        assert program == "fsm"
        code = main([*words, *more])
        printed = "".join(self._capsys.readouterr())
        assert code in exits, printed
        return printed

    def json(self, line):
        assert main([*shlex.split(line)[1:], "--json"]) in (0, 3), self._capsys.readouterr()
        return json.loads(self._capsys.readouterr().out)

    @property
    def next(self):
        """The first command that `fsm status` prints."""
        return self("fsm status").splitlines()[-1].removeprefix("Next: ").partition(", or ")[0]

    def submit(self, turn, scripted, exits=(0,)):
        self._report.write_text(json.dumps(scripted.act(turn["prompt"], Path(turn["directory"]))))
        return self("fsm submit", str(self._report), "--key", turn["key"], exits=exits)


@pytest.fixture
def shell(project, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(project.root)
    monkeypatch.setattr("signal.signal", lambda *_: None)  # `fsm run` would keep Ctrl-C from pytest
    return Shell(capsys, tmp_path)
