"""`fsm --help` lists every command once, under its job."""

import re

import pytest

from fsm.cli.main import main
from fsm.cli.parser import JOBS, build_parser
from tests.parity.generate import subcommands


def shown(capsys, *words):
    with pytest.raises(SystemExit) as stop:
        main(words)
    assert stop.value.code == 0
    return capsys.readouterr().out


def test_every_command_is_under_one_job_and_a_newcomers_five_come_first(capsys):
    blocks = [block.split(":\n", 1) for block in shown(capsys).split("\n\n")]
    jobs = {block[0]: re.findall(r"^  (\w+)", block[1], re.MULTILINE) for block in blocks if block[0] in JOBS}
    assert next(iter(jobs.items())) == ("Start here", ["check", "do", "start", "run", "status"])
    assert sorted(name for names in jobs.values() for name in names) == sorted(subcommands(build_parser()))


def test_a_command_still_has_its_own_help(capsys):
    assert shown(capsys, "plan", "add", "--help").startswith("usage: fsm plan add ")
