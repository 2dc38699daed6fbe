"""`python -m tests.parity.generate` rewrites the parts of docs/ that come from the code."""

import argparse
import json
import re
from pathlib import Path

import attrs

from fsm.cli.parser import build_parser
from fsm.extensions.rules import EVERY_KIND
from fsm.proof.codes import CODES
from fsm.protocol.machines import Machines
from fsm.protocol.policy import Policy, StageSettings, WorkerChoice
from fsm.protocol.reports import REPORTS
from fsm.protocol.stages import stages_of
from fsm.store.codec import dump
from fsm.store.schema import schema_of

ROOT = Path(__file__).parents[2]
GENERATED = re.compile(r"(<!-- generated -->\n).*?(<!-- end -->)", re.DOTALL)


def table(*rows):
    lines = ["| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]]) + "\n"


def subcommands(parser):
    return next((action.choices for action in parser._actions if isinstance(action, argparse._SubParsersAction)), {})


def leaves(command):
    return [leaf for one in subcommands(command).values() for leaf in leaves(one)] or [command]


def argument(action):
    value = action.metavar or action.dest.upper()
    if action.option_strings:
        return action.option_strings[0] + (f" {value}" if action.required else "")
    return {"?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}.get(action.nargs, value)


def commands():
    """What each command does, and the names of its options. `--help` explains those."""
    parser, sections = build_parser(), []
    for job, names in parser.jobs.items():
        rows = [("Command", "What it does", "Options")]
        for command in (leaf for name in names for leaf in leaves(subcommands(parser)[name])):
            own = [action for action in command._actions if action.dest not in ("help", "directory", "json")]
            needed = [action for action in own if not action.option_strings or action.required]
            usage = " ".join([command.prog, *map(argument, needed)])
            options = " ".join(f"`{argument(action)}`" for action in own if action not in needed)
            rows.append((f"`{usage}`", command.description, options))
        sections.append(f"### {job}\n\n{table(*rows)}")
    return "\n".join(sections)


def refusals():
    guards = sorted(Machines(stages=stages_of(Policy(stages=EVERY_KIND))).guards(), key=lambda guard: guard.code)
    rows = [("Code", "Guard", "Action")]
    for guard in guards:
        source = guard.check.__module__.replace(".", "/")
        rows.append((f"`{guard.code}`", f"[`{guard.check.__name__}`](../{source}.py)", guard.action))
    waivable = ", ".join(dict.fromkeys(f"`{guard.code}`" for guard in guards if guard.waivable))
    return f"{table(*rows)}\n`fsm waive` takes {waivable}.\n"


def settings(cls=Policy, prefix=""):
    for field in attrs.fields(cls):
        if attrs.has(field.type):
            yield from settings(field.type, f"{field.name}.")
            continue
        default = (
            "" if isinstance(field.default, attrs.Factory) or field.default is attrs.NOTHING else dump(field.default)
        )
        shown = "" if default in ("", None, []) else f"`{json.dumps(default)}`"
        yield f"`{prefix}{field.name}`", shown, field.metadata["about"]
        if field.name == "workers":
            yield from settings(WorkerChoice, "workers.NAME.")
        if field.name == "stages":
            yield from settings(StageSettings, "stages[].")


def expected():
    """Each generated file, with the text that it should have."""
    sections = {
        "commands": commands(),
        "refusals": refusals(),
        "evidence": table(("Code", "Meaning"), *((f"`{code}`", meaning) for code, meaning in CODES.items())),
        "policy": table(("Key", "Default", "Meaning"), *settings()),
    }
    files = {
        ROOT / f"docs/schemas/{name}.json": json.dumps(schema_of(cls), indent=1) + "\n" for name, cls in REPORTS.items()
    }
    for name, section in sections.items():
        page = ROOT / f"docs/{name}.md"
        files[page], count = GENERATED.subn(lambda found, text=section: found[1] + text + found[2], page.read_text())
        assert count == 1, f"{page} needs one generated section"
    return files


if __name__ == "__main__":
    for path, text in expected().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
