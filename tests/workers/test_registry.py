import pytest

from fsm.errors import InputError
from fsm.workers.base import Answer, Fault
from fsm.workers.registry import adapters, family_of, find_adapter
from tests.workers.jobs import failure_of, make_job

PLUGIN = """
from fsm.workers.base import Adapter, Answer, Call

class Shout(Adapter):
    name = "shout"
    program = "tr"
    family = "acme"

    def call(self, job):
        return Call(["a-z", "A-Z"], stdin=job.prompt)

    def read(self, job, finished):
        return Answer(finished.stdout, cost=0.5)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(entry):
        info = tmp_path / "site" / "shout-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: shout\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[fsm.adapters]\n{entry}\n")
        (info.parent / "shout_adapter.py").write_text(PLUGIN)
        monkeypatch.syspath_prepend(info.parent)

    return install


@pytest.fixture
def put_on_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def put(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return put


def test_an_installed_package_adds_an_adapter(tmp_path, install):
    install("shout = shout_adapter:Shout")
    assert {"claude", "shout"} <= set(adapters())
    assert find_adapter("shout").run(make_job(tmp_path, prompt="hi")) == Answer("HI", 0.5)
    assert family_of("shout", "") == "acme"


@pytest.mark.parametrize("target", ["no_such_module:Shout", "builtins:dict", "shout_adapter:Adapter"])
def test_a_broken_adapter_is_named_and_spoils_no_other(install, target):
    install(f"shout = {target}")
    with pytest.raises(InputError, match=r"'shout'.*cannot be loaded"):
        find_adapter("shout")
    assert find_adapter("codex").name == "codex"


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match=r"'clod'.*claude, codex, pi, opencode, gemini, cursor-agent, grok"):
        find_adapter("clod")


@pytest.mark.parametrize(
    ("cli", "model", "family"),
    [
        ("claude", "", "anthropic"),
        ("claude", "GLM-4.6", "zhipu"),
        ("pi", "openrouter/anthropic/claude-opus-4", "anthropic"),
        ("pi", "sonnet:high", "anthropic"),
        ("opencode", "openai-codex/gemini-2.5-pro", "google"),
        ("opencode", "ollama/qwen2.5-coder", "alibaba"),
        ("cursor-agent", "gpt-5", "openai"),
        ("pi", "o3-mini", "openai"),
        ("pi", "xai/grok-4", "xai"),
        ("codex", "private-model", "openai"),
        ("pi", "octopus-pro3", ""),
        ("command", "", ""),
    ],
)
def test_family(cli, model, family):
    assert family_of(cli, model) == family


@pytest.mark.parametrize("name", ["claude", "codex", "pi", "opencode", "gemini", "cursor-agent", "grok"])
def test_a_missing_cli_says_how_to_install_it(tmp_path, put_on_path, name):
    adapter = find_adapter(name)
    assert not adapter.installed()
    assert adapter.install in adapter.probe().fix
    failure = failure_of(adapter, make_job(tmp_path))
    assert failure.fault is Fault.MISSING
    assert adapter.install in failure.detail


def test_an_old_cli_is_told_which_flag_it_lacks(put_on_path):
    put_on_path("pi", "echo pi 0.9.1 --model --no-session --no-extensions --no-mcp --no-approve --tools")
    probe = find_adapter("pi").probe()
    assert (probe.installed, probe.version) == (True, "0.9.1")
    assert "lacks --mode." in probe.fix


def test_a_cli_that_crashes_is_reported(put_on_path):
    put_on_path("pi", "echo Node is too old >&2; exit 1")
    assert "Node is too old" in find_adapter("pi").probe().fix


def test_cursor_with_a_stand_in_that_prints_the_documented_events(tmp_path, put_on_path):
    put_on_path(
        "cursor-agent",
        """echo "$@" > arguments
        echo '{"type":"assistant","message":{"content":[{"type":"text","text":"Looking."}]}}'
        echo '{"type":"assistant","message":{"content":[{"type":"text","text":"{}"}]}}'
        echo '{"type":"result","is_error":false,"result":"Looking.{}"}'""",
    )
    job = make_job(tmp_path)
    assert find_adapter("cursor-agent").run(job).text == "{}"
    assert "--mode ask" in (job.directory / "arguments").read_text()
