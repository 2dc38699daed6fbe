"""Whole runs with a scripted worker and a scripted person. The person knows only what the journal says."""

from typing import NamedTuple

import fsm
from fsm.testing.project import Project
from fsm.testing.scripted import ScriptedWorker
from tests.support import BRIEF, CHECK, FILES, task, work, write_policy

STAGED, UNSTAGED, UNTRACKED = {"README.md": "# Mine\n"}, {"src/base.txt": "base, mine\n"}, {"notes.txt": "mine\n"}
OWN_COMMIT = '[ "$FSM_WRITES" = 0 ] || { git add src tests; git commit -qm "By the worker"; } >&2'
# The writer leaves its process group where it can, as a daemon does.
LINGER = """if [ -n "$LINGER" ]; then
  $(command -v setsid) sh -c 'while echo >> "$LINGER"; do sleep 0.02; done' & wait
fi"""
MAX_ACTS = 12


class Scenario(NamedTuple):
    commits: tuple[str, ...]  # the slices of the commits that it ends with
    ends: str = "done"
    policy: str = ""
    board: bool = False
    bootstraps: bool = False
    confined: bool = False
    isolated: bool = False
    stashes: bool = False
    has_hook: bool = False
    fails_first: bool = False
    worker_commits: bool = False
    halt: str = ""  # what the person does while the first implementer's edits are in the tree

    def worker(self):
        ids = dict.fromkeys(self.commits or "a")
        tries = {id: [*([work(id, "wrong\n")] * self.fails_first), work(id), work(id, f"{id} again\n")] for id in ids}
        rejected = [id for id in ids if self.commits.count(id) > 1]
        return ScriptedWorker(map(task, ids), tries, reject=rejected, checks=[CHECK])

    def create(self, folder):
        """The project, and the worker as a command."""
        project = Project.create(folder / "project", FILES)
        (folder / "writable").mkdir()
        policy = (
            f"confine = {str(self.confined).lower()}\nbudgets.turns = 10_000\n"
            f"checkout.writable = ['{folder / 'writable'}']\n{self.policy}\n"
        )
        write_policy(project, policy, () if self.bootstraps else (CHECK,))
        project.write(UNTRACKED)
        if self.has_hook:
            project.write({".git/hooks/pre-commit": "#!/bin/sh\necho Checking.\n"})
            (project.root / ".git/hooks/pre-commit").chmod(0o755)
        if self.stashes or self.isolated:
            project.write(STAGED | UNSTAGED)
            project.git("add", *STAGED)
        steps = (self.worker().command(folder / "script.json"), OWN_COMMIT * self.worker_commits, LINGER)
        return project, "\n".join(filter(None, steps))

    def play(self, flow, command):
        """Take the run from wherever it is to its end, as a person does who follows `fsm status`."""
        if not flow.status().step and self.board:
            flow.plan.add(*map(task, dict.fromkeys(self.commits)), release=True)
        elif not flow.status().step:
            flow.propose(BRIEF, isolate=self.isolated)
        for _ in range(MAX_ACTS):
            owes_halt = self.halt and all(step.event != self.halt for step in flow.log())
            roles = [fsm.Role.REGROUNDER] if owes_halt else None
            # After a cancel, `fsm run` would start a board run on what is left.
            cancelled = flow.status().state == "cancelled"
            status = flow.advance() if cancelled else fsm.run(flow, worker=command, stash=self.stashes, roles=roles)
            if status.continuation == "done":
                return
            if status.next == "fsm confirm":
                flow.confirm(stash=self.stashes)
            elif status.state == "gate":
                flow.approve(status.slice)
            elif status.state == "parked":
                flow.resume()
            elif status.state == "implement" and owes_halt:
                self.worker()(flow.claim())
                getattr(flow, self.halt)()
            else:
                break
        raise AssertionError(f"The run is stuck in `{flow.status().state}`: {flow.why()}")


SCENARIOS = {
    "plain": Scenario(("a",)),
    "refused-and-rejected": Scenario(("a", "a"), bootstraps=True, fails_first=True, confined=True),
    "stash-park-gate": Scenario(("a",), policy="lanes.lowest = 'approve'", stashes=True, has_hook=True, halt="park"),
    "board": Scenario(("a", "b"), "idle", "lanes.review_auto = true", board=True, stashes=True, worker_commits=True),
    "isolated": Scenario(("a",), policy="judges = 1", isolated=True, halt="park"),
    "cancelled": Scenario((), "cancelled", stashes=True, halt="cancel"),
}
