"""`python -m tests.bench.reading [FOLDER]`: what models must read in one mission, now and in the first release.

The mission has three slices and one rejection, and its model is scripted. Three things are counted, in characters:
each turn's full prompt; the files and logs that it tells the model to read; and the report's JSON schema, which some
CLIs are given beside the prompt. Not counted: a CLI's own system prompt, the project's source, and commands' output.
Nothing is taken off for caching or for resumed conversations. FOLDER gets each prompt as a file.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

RELEASED = "d894270"
ROOT = Path(__file__).resolve().parents[2]
PARTS = ("prompt", "files", "schema")


def turns_with(package: Path, scratch: Path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PYTHONPATH": str(package), "XDG_STATE_HOME": str(scratch / "state"), "PATH": path}
    command = [sys.executable, Path(__file__).with_name("reading_mission.py"), scratch / "textkit"]
    played = json.loads(subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout)
    assert Path(played["package"]).is_relative_to(package), played["package"]
    return played["turns"]


def size(turns, *parts):
    return sum(len(turn[part]) for turn in turns for part in parts)


def main():
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        archive = subprocess.run(["git", "archive", RELEASED, "fsm"], cwd=ROOT, stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x"], cwd=scratch, input=archive.stdout, check=True)
        sides = {RELEASED: turns_with(scratch, scratch / "old"), "now": turns_with(ROOT, scratch / "new")}
    for name, turns in sides.items():
        print(f"{name:<14}{'turns':>6}" + "".join(f"{part:>9}" for part in PARTS))
        for role in (*dict.fromkeys(turn["role"] for turn in turns), "all"):
            its = [turn for turn in turns if role in (turn["role"], "all")]
            print(f"  {role:<12}{len(its):>6}" + "".join(f"{size(its, part):>9,}" for part in PARTS))
        for number, turn in enumerate(turns if sys.argv[1:] else (), 1):
            Path(sys.argv[1], f"{name}-{number:02}-{turn['role']}.txt").write_text(turn["prompt"])
    shares = []
    for label, parts in (("Prompts", PARTS[:1]), ("With files", PARTS[:2]), ("With files and schemas", PARTS)):
        old, new = (size(turns, *parts) for turns in sides.values())
        print(f"{label}: {new:,} of {old:,} characters, {new / old:.1%}")
        shares.append(new / old)
    return max(shares[1:]) > 0.5


if __name__ == "__main__":
    sys.exit(main())
