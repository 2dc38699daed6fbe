import json
import os
import shlex
import sys
from html import escape
from urllib.parse import quote

import pytest

from fsm import InputError, Task, Workflow, process
from fsm.inputs.report import parse_report
from fsm.masking import MaskedStream, mask, secrets_in
from fsm.protocol.reports import WorkReport
from fsm.testing import ScriptedWorker

VALUE = "made-up-7c1e-Zq94xT"
MARKER = "[secret API_TOKEN]"


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("API_TOKEN", VALUE)


@pytest.mark.parametrize(
    "name", ["GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "DB_PWD", "SENTRY_DSN", "npm_config__authToken"]
)
def test_a_variable_is_secret_by_its_name(monkeypatch, name):
    assert mask("is other-4f9a-value.") == "is other-4f9a-value."
    monkeypatch.setenv(name, "other-4f9a-value")
    assert mask("is other-4f9a-value.") == f"is [secret {name}]."
    assert secrets_in(f"other-4f9a-value {VALUE}") == {name, "API_TOKEN"}


def test_other_names_are_not(monkeypatch):
    names = "SSH_AUTH_SOCK TOKEN_FILE KEY_PATH GIT_AUTHOR_NAME KEYBOARD PWD MAX_TOKENS FSM_TURN_KEY CACHE_KEY AUTH_URL"
    for name in names.split():
        monkeypatch.setenv(name, "other-4f9a-value")
    assert secrets_in("other-4f9a-value") == set()


@pytest.mark.parametrize("value", ["x7!pq", "true", "postgres", "password", "test-token", sys.executable, "bookshop"])
def test_an_ordinary_value_garbles_nothing(monkeypatch, value):
    monkeypatch.setenv("POSTGRES_USER", "bookshop")
    monkeypatch.setenv("POSTGRES_PASSWORD", value)
    assert mask(f"see {value}") == f"see {value}"


def test_a_url_and_its_password_are_secret_in_any_variable(monkeypatch):
    url = "postgres://app:pw%2F7c1e-x@db.invalid/app"
    monkeypatch.setenv("STORE", url)
    assert mask(f"{url} pw/7c1e-x postgres://...") == "[secret STORE] [secret STORE] postgres://..."


@pytest.mark.parametrize("spell", [json.dumps, repr, ascii, escape, quote, lambda text: json.dumps(json.dumps(text))])
def test_escaped_spellings(monkeypatch, spell):
    value = "Zq94 <é>&\"'\\ Zq94"
    monkeypatch.setenv("API_TOKEN", value)
    assert mask(spell(value)).strip("\"'\\") == MARKER


def test_each_line_of_a_long_value(monkeypatch):
    monkeypatch.setenv("API_TOKEN", "-----BEGIN MADE UP-----\nfirstZq94line\nsecondZq94line\n-----END MADE UP-----\n")
    assert mask("+-----BEGIN MADE UP-----\n+secondZq94line") == f"+-----BEGIN MADE UP-----\n+{MARKER}"


def test_a_value_that_was_cut_in_two():
    assert mask(f"assert '{VALUE[:9]}...{VALUE[-8:]}' is made-up") == f"assert '{MARKER}...{MARKER}' is made-up"


def test_masking_twice_changes_nothing(monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "et API_TOK")
    assert mask(mask(VALUE)) == MARKER


@pytest.mark.parametrize(("padding", "size"), [(3, 1), (65_540, 65_560), (200_000, 4099)])
def test_a_stream_is_masked_across_its_chunks(padding, size):
    data, stream = b"\xff" * padding + f"é{VALUE}".encode() * 5000, MaskedStream()
    data = data[: padding + 210] if size == 1 else data
    chunks = [data[at : at + size] for at in range(0, len(data), size)]
    assert b"".join(map(stream.add, [*chunks, b""])) == data.replace(VALUE.encode(), MARKER.encode())


def test_a_log_is_masked_when_the_other_stream_cuts_in(tmp_path):
    script = f"printf {VALUE[:9]}; sleep .05; echo aside >&2; sleep .05; printf {VALUE[9:]}"
    process.run(["sh", "-c", script], cwd=tmp_path, env=os.environ, timeout=10, log=tmp_path / "log")
    assert (tmp_path / "log").read_text() == f"aside\n{MARKER}"


def test_a_command_that_holds_a_secret_is_refused(project):
    flow, command = Workflow.open(project), f"login {VALUE}"
    report = {"version": 1, "summary": "Done.", "outcome": "done", "claims": [command]}
    for act in (
        lambda: flow.plan.add(Task(title="Log in", commands=[command])),
        lambda: flow.propose("Log in", checks=[command]),
        lambda: parse_report(WorkReport, report),
    ):
        with pytest.raises(InputError, match=r'Write "\$API_TOKEN"') as refusal:
            act()
        assert VALUE not in str(refusal.value)
    assert flow.status().step == 0


def test_a_task_written_without_the_variable_is_committed_masked(project, monkeypatch, tmp_path):
    monkeypatch.delenv("API_TOKEN")
    task = Task(
        id="a", title=f"Use {VALUE}", criteria=["Is there"], surfaces=["a"], commands=["test -f a"], lane="auto"
    )
    Workflow.open(project).plan.add(task, release=True)
    basis = project.commit({".agent/policy.toml": 'version = 1\nchecks = ["true"]\n'})
    monkeypatch.setenv("API_TOKEN", VALUE)
    ran = project.fsm("run", "--worker", ScriptedWorker(work={"a": {"a": "x"}}).command(tmp_path / "script"))
    assert project.slice_commits() == ["a"], ran.stderr
    assert VALUE not in project.git("log", "-p") + project.fsm("--json", "log").stdout
    assert project.fsm("verify", "--range", f"{basis}..HEAD").returncode == 0


WORKER = """
import json, os, pathlib, sys
from fsm.testing import ScriptedWorker

secret, prompt, seen = os.environ["API_TOKEN"], sys.stdin.read(), pathlib.Path(sys.argv[1])
turn = len(list(seen.iterdir()))
(seen / str(turn)).write_text(prompt)
print("using", secret, file=sys.stderr)
if turn == 0:
    sys.exit(1)
task = {"id": "a", "title": f"Use {secret}", "criteria": [secret], "surfaces": ["settings"], "lane": "auto"}
task["commands"] = [{"run": "echo $API_TOKEN; grep -q new settings"}]
worker = ScriptedWorker([task], {"a": {"settings": f"{secret}\\nnew\\n"}})
report = worker.act(prompt, pathlib.Path.cwd()) | {"summary": f"I used {secret}."}
print(json.dumps(report | ({"question": f"May I use {secret}?"} if turn == 1 else {})))
"""


def test_a_mission_full_of_a_secret_leaves_it_nowhere(project, tmp_path):
    (prompts := tmp_path / "prompts").mkdir()
    (tmp_path / "worker.py").write_text(WORKER)
    (tmp_path / "brief.md").write_text(f"Renew {VALUE}\n\n## Acceptance\n- {VALUE} works\n")
    notify = json.dumps(f"cat >> {tmp_path / 'notices'}")
    policy = f'version = 1\njudges = 1\nconfine = false\nchecks = ["echo $API_TOKEN"]\nnotify = {notify}\n'
    basis = project.commit({"settings": f"{VALUE}\nold\n", ".agent/policy.toml": policy})
    hook = project.root / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    objected = shlex.quote(str(tmp_path / "objected"))
    objection = f'[ -e {objected} ] || {{ touch {objected}; echo "no: $API_TOKEN"; exit 1; }}'
    hook.write_text(f"#!/bin/sh\n{objection}\n")
    hook.chmod(0o755)
    worker = shlex.join([sys.executable, str(tmp_path / "worker.py"), str(prompts)])
    seen = {}

    def fsm(*arguments):
        ran = project.fsm(*arguments)
        seen[len(seen), arguments[0]] = ran.stdout + ran.stderr
        for folder in (project.root / ".agent", project.root / ".git/fsm", prompts):
            files = (path for path in folder.rglob("*") if path.is_file())
            seen.update({(len(seen), path): path.read_text(errors="replace") for path in files})
        return ran

    flow = Workflow.start(project, tmp_path / "brief.md", confirm=True)
    assert f"May I use {MARKER}?" in fsm("run", "--worker", worker).stdout
    fsm("answer", f"Yes, use {VALUE}")
    ran = fsm("run", "--worker", worker)
    assert flow.status().state == "done", ran.stderr
    flow.plan.comment("a", f"It was {VALUE}")
    fsm("--json", "plan", "show", "a")
    fsm("board", "--export", str(tmp_path / "board.html"))
    assert fsm("verify", "--range", f"{basis}..HEAD").returncode == 0
    shown = {
        "messages": project.git("log", "--format=%B"),
        "board": (tmp_path / "board.html").read_text(),
        "notices": (tmp_path / "notices").read_text(),
        "prompts": "".join(path.read_text() for path in prompts.iterdir()),
    }
    assert [where for where, text in (seen | shown).items() if VALUE in text] == []
    assert [where for where, text in shown.items() if MARKER not in text] == []
    assert f"no: {MARKER}" in shown["prompts"]
    assert f"\n {MARKER}\n-old\n" in shown["prompts"]
