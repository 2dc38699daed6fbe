"""A scripted stand-in for the model. Everything around it (files, git, tests) is real.

It keeps no state: it reads what is due from the prompt, so it also works as a command and behind a model server.
"""

import json
import re
import shlex
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from fsm import Task, Turn

Files = Mapping[str, str | None]  # path -> text, or None to delete it
NOT_TERMS = ("id", "needs", "priority", "lane")


class Reply(NamedTuple):
    report: dict[str, Any]
    files: Files


def read_block(prompt: str, name: str) -> Any:
    """One of the prompt's JSON blocks, such as `turn` or `contract`. None if it has none."""
    found = re.search(rf"^<{name}>\n(.*?)\n</{name}>$", prompt, re.MULTILINE | re.DOTALL)
    return json.loads(found[1]) if found else None


def write_files(directory: Path, files: Files) -> None:
    for name, text in files.items():
        path = directory / name
        if text is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())


def evaluation(commit: str, *, fails: str = "") -> dict[str, Any]:
    """A review, audit or vote that accepts, or that rejects for the criterion named by `fails`."""
    report: dict[str, Any] = {"version": 1, "summary": "Scripted.", "commit": commit or "none", "verdict": "accept"}
    faults = [{"what": "Scripted objection.", "criterion": fails}]
    return report | {"verdict": "reject", "faults": faults} if fails else report


class ScriptedWorker:
    """Plays every role.

    `plan` is what it plans for a brief, and where it finds contracts for a board's bare tasks. Its first task is
    the contract for `fsm do`. `work` maps a slice to the files it writes, or to a list of such for one try after
    another. `reject` names slices whose first commit the reviewer rejects.
    `pause` gives seconds to linger on a slice after writing its files.
    """

    def __init__(
        self,
        plan: Iterable["Task | Mapping[str, Any]"] = (),
        work: Mapping[str, Files | Sequence[Files]] | None = None,
        *,
        reject: Iterable[str] = (),
        checks: Iterable[str] = (),
        pause: Mapping[str, float] | None = None,
        family: str = "",
    ) -> None:
        self.plan = [dict(task) if isinstance(task, Mapping) else _as_dict(task) for task in plan]
        self.work = {id: [tries] if isinstance(tries, Mapping) else list(tries) for id, tries in (work or {}).items()}
        self.reject, self.checks, self.pause, self.family = list(reject), list(checks), dict(pause or {}), family

    def __call__(self, turn: "Turn") -> dict[str, Any]:
        return self.act(turn.prompt, turn.directory)

    def act(self, prompt: str, directory: Path) -> dict[str, Any]:
        report, files = self.reply(prompt)
        write_files(directory, files)
        if files:
            time.sleep(self.pause.get(read_block(prompt, "turn")["slice"], 0))
        return report

    def reply(self, prompt: str) -> Reply:
        """The report and the files to write, without writing them."""
        turn = read_block(prompt, "turn")
        report: dict[str, Any] = {"version": 1, "summary": "Scripted."}
        match turn["report"]:
            case "brief":
                request = read_block(prompt, "request")
                report["brief"] = {"mission": request, "acceptance": [f"This is done: {request}"]}
            case "checks":
                report["checks"] = [{"run": check} for check in self.checks]
            case "plan":
                report |= self._planning(prompt)
            case "contract":
                contract = {name: value for name, value in self.plan[0].items() if name not in NOT_TERMS}
                report |= {"id": self.plan[0]["id"], "contract": contract}
            case "work":
                tries = self.work.get(turn["slice"], [{}])
                claims = [command["run"] for command in read_block(prompt, "contract")["commands"]]
                files = tries[min(turn["commits"] + turn["refusals"], len(tries) - 1)]
                return Reply(report | {"outcome": "done", "claims": claims}, files)
            case "clearance":
                report |= {"verdict": "accept", "reasoning": "Scripted reasoning."}
            case "stage":
                report |= {"commit": turn["commit"], "verdict": "accept"}
            case "review" | "audit" | "vote":
                rejects = turn["report"] == "review" and turn["slice"] in self.reject and turn["commits"] == 1
                report = evaluation(turn["commit"], fails="C1" if rejects else "")
                if due := read_block(prompt, "findings_to_rule_on"):
                    ruling = {"verdict": report["verdict"], "reason": "Scripted."}
                    report["rulings"] = [{"finding": id} | ruling for id in due]
        return Reply(report, {})

    def _planning(self, prompt: str) -> dict[str, Any]:
        known = {row["id"]: row for row in read_block(prompt, "plan") or () if isinstance(row, dict)}
        bare = [task for task in self.plan if known.get(task["id"], {}).get("contract_lacks")]
        return {
            "add": [task for task in self.plan if task["id"] not in known] if read_block(prompt, "brief") else [],
            "edit": [{name: value for name, value in task.items() if value} for task in bare],
        }

    def command(self, script: Path) -> str:
        """Save the script there, and return a shell command that plays it in a process of its own."""
        script.write_text(json.dumps(vars(self)), encoding="utf-8")
        return shlex.join([sys.executable, "-I", __file__, str(script)])


def _as_dict(task: "Task") -> dict[str, Any]:
    from fsm.store.codec import dump

    return dict(dump(task))


if __name__ == "__main__":
    worker = ScriptedWorker(**json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")))
    print(json.dumps(worker.act(sys.stdin.read(), Path.cwd())))
