"""`fsm verify` and `fsm status` name the file and the line."""

import pytest

from tests.support import board, task, write_policy

BROKEN = {
    "syntax": (b"version = 1\n\njudges = \n", "not valid TOML", 3),
    "unclosed list": (b'version = 1\nchecks = [\n  "true",\n', "not valid TOML", 2),
    "conflict markers": (b"version = 1\n<<<<<<< HEAD\njobs = 2\n", "not valid TOML", 2),
    "binary": (b"version = 1\n# a\n\x89PNG\r\n\x1a\n\x00", "not UTF-8", 3),
    "NULs": (b"\x00" * 40, "not valid TOML", 1),
    "UTF-16": ("version = 1\n".encode("utf-16"), "not UTF-8", 1),
    "empty": (b"", "version: is required", 1),
    "version": (b"# Ours\nversion = 7\n", "version: 7 is unknown", 2),
    "key": (b"version = 1\n# judgse\njudgse = 2\njobs = 2\n", "unknown field 'judgse'", 3),
    "key under the wrong table": (b"version = 1\n[lanes]\nlowest = 'auto'\njobs = 2\n", "unknown field 'jobs'", 4),
    "value, with a BOM and CRLF": (b"\xef\xbb\xbfversion = 1\r\n[budgets]\r\nhours = 'two'\r\n", "must be a number", 3),
    "range": (b"version = 1\nchecks = [\n'a',\n'b',\n]\njudges = 0\njobs = 1\n", "judges: must be from", 6),
    "second stage": (
        b"version = 1\n[[stages]]\nname = 'a'\nrun = 'true'\n[[stages]]\nname = 'b'\nrun = 5\n",
        "stages[1].run: must be text",
        7,
    ),
    "role": (b"version = 1\n[roles]\ndefault = []\nreviwer = ['pi']\n", "'reviwer' is not one of", 4),
}


@pytest.mark.parametrize("content, cause, line", BROKEN.values(), ids=BROKEN)
def test_before_any_run(project, shell, content, cause, line):
    write_policy(project)
    (project.root / ".agent/policy.toml").write_bytes(content)
    for said in (shell("fsm verify", exits=(1,)), shell("fsm status")):
        assert ".agent/policy.toml: " in said and cause in said and f"(at line {line}" in said


def test_during_a_run_until_it_is_corrected(project, shell):
    board(project, task("a"))
    write_policy(project, "jobs = 0")
    assert "(at line 3)" in shell("fsm verify", exits=(1,)) and "(at line 3)" in shell("fsm why")
    assert [one["code"] for one in shell.json("fsm status")["obstacles"]] == ["policy-invalid"]
    write_policy(project, "jobs = 2")
    assert "consistent" in shell("fsm verify") and "policy" not in shell("fsm status")


def test_an_extension_must_exist_and_is_not_run(project, shell):
    write_policy(project, 'extensions = ["rules.py"]')
    assert "there is no file rules.py" in shell("fsm status")
    project.write({"rules.py": "open('ran', 'w')\n"})
    assert "policy" not in shell("fsm status") and not (project.root / "ran").exists()


def test_verify_finds_a_worker_that_does_not_exist(project, shell):
    write_policy(project, 'roles.default = ["claud"]')
    assert "'claud'" in shell("fsm verify", exits=(1,))
