"""`fsm install` and `uninstall` on real files."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fsm.cli.main import main
from fsm.cli.parser import HOSTS
from fsm.hosts import catalog
from fsm.hosts import settings as entries
from fsm.hosts.jsonc import Document

MINE = '{"hooks": [{"type": "command", "command": "mine // not a comment"}]}'
JSON_FILES = {
    "empty": "",
    "only a comment": "// mine",
    "empty object": "{}",
    "one line": f'{{"hooks":{{"AfterAgent":[{MINE}]}},"mcpServers":{{ }}}}',
    "bom and crlf": '\ufeff{\r\n    "theme": "dunkel é",\r\n    "hooks": {\r\n    }\r\n}\r\n',
    "comments": f'/* a */ {{ // b\n\t"hooks": {{"AfterAgent": [ // c\n\t\t{MINE}, /* d */\n\t],}},\n}} // e',
    "comment in a box": '{"mcpServers": { /* none */ }, "hooks": { // none\n}}',
}
TOML_FILES = {
    "empty": "",
    "no last line break": 'model = "x" # mine',
    "bom and crlf": '\ufeff# mine\r\n[mcp_servers.other]\r\ncommand = "x"\r\n',
    "dotted": 'mcp_servers.other.command = "x"\n',
}
GEMINI, CODEX = ".gemini/settings.json", ".codex/config.toml"


def snapshot(project):
    paths = (path for path in project.root.rglob("*") if ".git" not in path.parts)
    return {str(path.relative_to(project.root)): path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture
def fsm(project, capsys, monkeypatch):
    monkeypatch.chdir(project.root)

    def run(*words, exit_code=0):
        assert main(["--json", *words]) == exit_code
        return json.loads(capsys.readouterr().out)

    return run


def read(project, name):
    return (project.root / name).read_bytes().decode()


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("is_a_clone", [False, True])
def test_twice_is_once_and_uninstall_leaves_nothing(project, fsm, host, is_a_clone):
    before = snapshot(project)
    assert fsm("install", host)["added"]
    installed = snapshot(project)
    if is_a_clone:
        (project.root / f".git/fsm/installed-{host}.json").unlink()
    again = fsm("install", host)
    assert (again["added"], again["changed"], again["kept"], snapshot(project)) == ([], [], [], installed)
    fsm("uninstall", host)
    assert snapshot(project) == before
    assert fsm("uninstall", host)["removed"] == []


@pytest.mark.parametrize("text", JSON_FILES.values(), ids=JSON_FILES)
def test_json_is_merged_and_comes_back_byte_for_byte(project, fsm, text):
    project.write({GEMINI: text})
    fsm("install", "gemini")
    merged = read(project, GEMINI)
    value = Document(merged, GEMINI).value
    assert value["mcpServers"]["fsm"]["args"][-1] == "mcp"
    assert value["hooks"]["AfterAgent"][1:] == ([json.loads(MINE)] if MINE in text else [])
    rest = iter(merged)
    assert all(character in rest for character in text)
    assert merged.count("\r\n") == (merged.count("\n") if "\r" in text else 0)
    fsm("uninstall", "gemini")
    assert read(project, GEMINI) == text


@pytest.mark.parametrize("text", TOML_FILES.values(), ids=TOML_FILES)
@pytest.mark.parametrize("later", ["", '[later]\nkey = "mine"\n', "# my note\n[later]\nkey = 1\n"])
def test_toml_is_merged_and_later_edits_survive(project, fsm, text, later):
    project.write({CODEX: text})
    fsm("install", "codex")
    assert tomllib.loads(read(project, CODEX).lstrip("\ufeff"))["mcp_servers"]["fsm"]["args"][-1] == "mcp"
    project.write({CODEX: read(project, CODEX) + later})
    fsm("uninstall", "codex")
    joint = "\n" if later and text and not text.endswith("\n") else ""
    assert read(project, CODEX) == text + joint + later


@pytest.mark.parametrize("layout", ["[mcp_servers.fsm]\n{}\n# mine\n", "# mine\n{}\n"])
def test_toml_that_was_laid_out_anew_still_loses_only_the_entry(project, fsm, layout):
    fsm("install", "codex")
    prefix = "  " if layout.startswith("[") else "mcp_servers.fsm."
    keys = "\n".join(prefix + line for line in read(project, CODEX).splitlines()[1:])
    project.write({CODEX: 'model = "x"\n' + layout.format(keys)})
    fsm("uninstall", "codex")
    left = tomllib.loads(read(project, CODEX))
    assert (left["model"], left.get("mcp_servers", {}), "# mine" in read(project, CODEX)) == ("x", {}, True)


def test_nothing_is_written_outside_the_project(project, fsm, tmp_path):
    (project.root / ".claude").symlink_to(tmp_path / "elsewhere")
    assert "out of the project" in fsm("install", "claude", exit_code=2)["error"]
    assert not (tmp_path / "elsewhere").exists()


def test_the_users_files_and_later_edits_survive(project, fsm):
    project.write({".claude/commands/fsm-park.md": "mine", ".mcp.json": '{"mcpServers": {"fsm": {"command": "own"}}}'})
    before = snapshot(project)
    assert fsm("install", "claude")["kept"] == [".claude/commands/fsm-park.md", ".mcp.json: mcpServers.fsm"]
    value = json.loads(read(project, ".claude/settings.json"))
    value["hooks"]["Stop"].insert(0, json.loads(MINE))
    value["hooks"]["SessionStart"][0]["hooks"][0]["timeout"] = 5
    edits = {".claude/settings.json": json.dumps(value | {"model": "x"}), ".claude/commands/fsm-start.md": "edited"}
    project.write(edits)
    assert fsm("install", "claude")["changed"] == []
    assert len(fsm("uninstall", "claude")["kept"]) == 2
    assert json.loads(read(project, ".claude/settings.json")) == {
        "hooks": {"Stop": [json.loads(MINE)], "SessionStart": value["hooks"]["SessionStart"]},
        "model": "x",
    }
    assert read(project, ".claude/commands/fsm-start.md") == "edited"
    assert {name: data for name, data in snapshot(project).items() if name not in edits} == before


@pytest.mark.parametrize(
    ("host", "name", "data", "cause"),
    [
        ("claude", ".claude/settings.json", b'{\n"a": }', "line 2"),
        ("claude", ".claude/settings.json", b"{,}", "not valid JSON"),
        ("claude", ".claude/settings.json", b"{} /* open", "not valid JSON"),
        ("claude", ".claude/settings.json", b"[]", "object"),
        ("claude", ".claude/settings.json", b'{"hooks": {"Stop": {}}}', "hooks.Stop: must be a list"),
        ("claude", ".claude/settings.json", b'{"hooks": null}', "hooks: must be an object"),
        ("claude", ".mcp.json", b'{"a": 1, "a": 2}', "twice"),
        ("claude", ".mcp.json", "{}".encode("utf-16"), "UTF-8"),
        pytest.param("claude", ".mcp.json", b"[" * 100_000, "nested", id="deep"),
        pytest.param("claude", ".mcp.json", b" " * 1_000_001, "limit", id="large"),
        ("codex", CODEX, b"model = ", "not valid TOML"),
        ("codex", CODEX, b"mcp_servers = {}", "not inline"),
    ],
)
def test_a_malformed_file_is_refused_by_name_and_nothing_changes(project, fsm, host, name, data, cause):
    project.write({name: ""})
    (project.root / name).write_bytes(data)
    before = snapshot(project)
    error = fsm("install", host, exit_code=2)["error"]
    assert error.startswith(name) and cause in error
    assert snapshot(project) == before


def test_a_tracked_file_is_explained_and_a_link_and_its_mode_are_kept(project, fsm):
    project.commit({"opencode.jsonc": "{}\n"})
    assert "Git tracks opencode.jsonc" in fsm("install", "opencode")["notes"][0]
    project.write({"shared.json": "{}"})
    (project.root / "shared.json").chmod(0o600)
    (project.root / ".mcp.json").symlink_to("shared.json")
    fsm("install", "claude")
    assert "mcpServers" in read(project, "shared.json")
    assert (project.root / "shared.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("host", HOSTS)
def test_installing_from_another_place_replaces_the_old_entries(project, fsm, monkeypatch, host):
    before = snapshot(project)
    monkeypatch.setattr(catalog, "is_on_path", lambda: False)
    fsm("install", host)
    monkeypatch.setattr(catalog, "is_on_path", lambda: True)
    assert fsm("install", host)["kept"] == []
    assert not any(b'"-P"' in data or b" -P " in data for data in snapshot(project).values() if data)
    fsm("uninstall", host)
    assert snapshot(project) == before


GAPS = st.sampled_from(["", " ", "\n", "\r\n\t", "/* } */", ' // "x", ]\n'])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.data())
def test_any_layout_comes_back(data):
    tokens = data.draw(
        st.sampled_from(["{ }", '{ "hooks" : { } , }', '{ "a" : 1 , "hooks" : { "Stop" : [ 1 , ] , "b" : [ ] } }'])
    ).split()
    text = original = "".join(data.draw(GAPS) + token for token in tokens)
    added = [entries.Entry(("hooks", name), '{"run": "ours"}', "ours") for name in ("Stop", "b")]
    traces = entries.Traces()
    for entry in added:
        text = entries.add(text, "file", entry, traces, "{}")
    assert all(entries.found(text, "file", entry) == [entry.value] for entry in added)
    for entry in reversed(added):
        text = entries.remove(text, "file", entry, traces)
    assert text == original
