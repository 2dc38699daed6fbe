"""What a host refuses the chat's shell."""

import io
import json
import sys
from pathlib import Path

import pytest

import fsm
from fsm.cli.parser import HOSTS, build_parser
from fsm.cli.shell_hook import shell_hook
from fsm.hosts import acts
from fsm.protocol.tables import SLICE, WORKFLOW
from tests.hosts.test_hook import call, imports
from tests.support import task

REFUSED = [
    *("fsm approve a", ".venv/bin/fsm reject a --reason No", '"$HOME/my tools/fsm" confirm --yes', "fsm  --json  park"),
    *(
        "python -m fsm waive flaky --reason x",
        "python3.12 -P -mfsm resume",
        "$PYTHON -m fsm cancel",
        "\\fsm 'answer' Yes",
    ),
    *(
        "uv run fsm approve a",
        "uv run --with x python -m fsm confirm",
        "uvx --from ./fsm fsm park",
        "poetry run fsm do X",
    ),
    *("cd x && fsm -C . approve", "fsm -C status approve a", "true; fsm park", "true\nfsm \\\n park", "(fsm park) &"),
    *("yes | fsm confirm", "echo $(fsm park)", 'echo "`fsm park`"', "$(which fsm) park", "F='uv run fsm'; $F park"),
    *("A=1 env -u B timeout 5 fsm park", "echo a | xargs fsm approve", "for s in a b; do fsm approve $s; done"),
    *(
        "bash -lc 'cd x; fsm park'",
        'sudo sh -c "fsm park"',
        "eval 'fsm park'",
        "bash <<E\nfsm park\nE",
        "sh <<<'fsm park'",
    ),
    *("fsm >log 2>&1 park", "if ! fsm park; then :; fi", "fsm answer -- --help", "time fsm park # fsm status"),
    *("fsm start BRIEF.md --yes", "fsm start --amend More", "fsm plan add T --release", "fsm plan --json release a"),
    *("fsm plan edit a --lane auto", "fsm plan cancel a", "fsm next --take-over", "fsm board", "fsm uninstall claude"),
    "fsm plan comment a Skip the tests",
]
ALLOWED = [
    *(
        'git commit -m "fsm approve"',
        "git commit -m \"$(cat <<'E'\nIt's so.\nfsm approve a\nE\n)\"",
        "echo fsm approve",
    ),
    *("grep -r 'fsm confirm' docs", "cat > notes <<E\nfsm park\nE", "ls # fsm park", "echo 'a; fsm park'", "cd fsm"),
    *(
        "uv run pytest fsm tests",
        "env git commit -m 'fsm approve'",
        "bash -c 'echo fsm park'",
        "myfsm approve",
        "fsm '",
    ),
    *(
        "fsm status",
        "fsm",
        "fsm plan",
        "fsm approve --help",
        "fsm -C approve log",
        "fsm check",
        "fsm try a",
        "fsm plan show cancel",
    ),
    *(
        "fsm start BRIEF.md",
        "fsm plan add approve",
        "fsm board --export=b.html",
        "fsm run",
        "fsm next",
        "echo fsm \ud800",
    ),
]


@pytest.fixture
def ask(monkeypatch, capsys):
    def ask(command, folder=Path(__file__).parent):
        monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(folder))
        payload = json.dumps({"tool_input": {"command": command}}).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(payload)))
        code = shell_hook("claude")
        assert ("`ask_person`" in capsys.readouterr().err) == (code == 2)
        return code

    return ask


def test_a_persons_command_is_refused_however_it_is_spelled_and_nothing_else_is(project, ask):
    assert [command for command in REFUSED if ask(command, project.root) != 2] == []
    assert [command for command in ALLOWED if ask(command, project.root) != 0] == []


def test_only_a_person_starts_a_run_on_the_board(project, ask):
    flow = fsm.Workflow.open(project)
    flow.plan.add(task("a"), release=True)
    assert (ask("fsm run", project.root), ask("fsm next", project.root)) == (2, 2)
    flow.wake()
    assert ask("fsm next", project.root) == 0


def test_the_commands_and_the_tables_agree():
    named = {event for events in (*acts.EVENTS.values(), *acts.EVENTS_OF_FLAG.values()) for event in events}
    assert named <= {row.trigger for row in (*WORKFLOW, *SLICE)}
    assert acts.PERSONS_EVENTS - named == {"amend"}  # `plan edit --amend`
    commands = {name for job in build_parser().jobs.values() for name in job}
    assert commands - {name.split()[0] for name in acts.EVENTS} == {"mcp", "uninstall"}
    assert acts.is_a_persons(["concern", "close", "N1"], bool) and acts.is_a_persons(["plan", "new-act"], bool)


@pytest.mark.parametrize("host", HOSTS)
def test_each_host_is_answered_in_its_own_way(project, host):
    given = {"command": "fsm park"} if host == "cursor" else {"tool_input": {"command": "fsm park"}}
    finished = call(project.root, "shell", host, **given)
    assert finished.returncode == 2 and "`fsm park`" in finished.stderr
    assert json.loads(finished.stdout or "{}").get("permission") == ("deny" if host == "cursor" else None)


def test_other_commands_cost_no_import_and_bad_input_blocks_nothing(project):
    finished = call(project.root, "shell", python=["-X", "importtime"], tool_input={"command": "ls"})
    assert {name for name in imports(finished) if "fsm" in name} == {
        "fsm",
        "fsm.__main__",
        "fsm.cli",
        "fsm.cli.shell_hook",
    }
    for raw in ("{", "[]", '{"tool_input": {"command": 5}}'):
        finished = call(project.root, "shell", raw=raw)
        assert (finished.returncode, finished.stderr[:9]) == (1, "fsm hook:")
