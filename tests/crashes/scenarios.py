"""Whole runs with a scripted worker and a scripted person. The person knows only what the journal says."""

from typing import NamedTuple

import fsm
from fsm.testing.project import Project
from fsm.testing.scripted import ScriptedWorker
from tests.support import BRIEF, CHECK, FILES, task, work, write_policy

STAGED, UNSTAGED, UNTRACKED = {"README.md": "# Mine\n"}, {"src/base.txt": "base, mine\n"}, {"notes.txt": "mine\n"}
SHARED = "shared.lock"  # a companion, of which the slice `a` changes the top and the person the bottom
LINES = "{}\n1\n2\n3\n{}\n"
OWN_COMMIT = '[ "$FSM_WRITES" = 0 ] || { git add src tests; git commit -qm "By the worker"; } >&2'
# Each implementer's process leaves a file of its own, and says so: no later one could make up for its loss.
SIGN = """[ "$FSM_WRITES" = 0 ] || {{ name=by-$(basename "$(mktemp -u)").lock; : > $name && echo $name >> '{}'; }}"""
# The writer leaves its process group where it can, as a daemon does.
LINGER = """if [ -n "$LINGER" ]; then
  $(command -v setsid) sh -c 'while echo >> "$LINGER"; do sleep 0.02; done' & wait
fi"""
MAX_ACTS = 12


class Scenario(NamedTuple):
    slices: str  # a letter each
    ends: str = "done"
    policy: str = ""
    board: bool = False
    bootstraps: bool = False
    confined: bool = False
    isolated: bool = False
    stashes: bool = False
    has_hook: bool = False
    fails_first: bool = False
    rejected: str = ""
    worker_commits: bool = False
    halt: str = ""  # what the person does while the first implementer's edits are in its workspace
    prunes: bool = False  # the person runs `git gc --prune=now` after each kill
    deletes_refs: bool = False  # and deletes fsm's refs before that

    def task(self, id):
        return task(id, lane="auto" if self.board else None)

    def worker(self):
        def tries(id):
            texts = [*["wrong\n"] * self.fails_first, f"{id}\n", f"{id} again\n"]
            return [work(id, text) | ({SHARED: LINES.format(id, "")} if self.stashes else {}) for text in texts]

        plan = map(self.task, self.slices)
        return ScriptedWorker(plan, {id: tries(id) for id in self.slices}, reject=self.rejected, checks=[CHECK])

    def create(self, folder):
        """The project, and the worker as a command."""
        project = Project.create(folder / "project", FILES | {SHARED: LINES.format("", "")})
        (folder / "writable").mkdir()
        (signatures := folder / "writable/signatures").touch()
        policy = (
            f"confine = {str(self.confined).lower()}\nbudgets.turns = 10_000\n"
            f"checkout.writable = ['{folder / 'writable'}']\n{self.policy}\n"
        )
        write_policy(project, policy, () if self.bootstraps else (CHECK,))
        if self.has_hook:
            project.write({".git/hooks/pre-commit": "#!/bin/sh\necho Checking.\n"})
            (project.root / ".git/hooks/pre-commit").chmod(0o755)
        project.write(self.persons_files(landed=False))
        project.git("add", *STAGED)
        steps = (self.worker().command(folder / "script.json"), SIGN.format(signatures))
        return project, "\n".join([*steps, OWN_COMMIT * self.worker_commits, LINGER])

    def persons_files(self, *, landed):
        shared = {SHARED: LINES.format("a" * landed, "mine")} if self.stashes else {}
        return STAGED | UNSTAGED | UNTRACKED | shared

    def play(self, flow, command):
        """Take the run from wherever it is to its end, as a person does who follows `fsm status`."""
        if not flow.status().step and self.board:
            flow.plan.add(*map(self.task, self.slices), release=True)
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
            if status.action is fsm.Action.CONFIRM:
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


FOUR = Scenario("abcd", "idle", "jobs = 4", board=True)
SCENARIOS = {
    "four": FOUR,
    "four-reviewed": Scenario("abcd", policy="jobs = 4", rejected="b", worker_commits=True),
    "four-pruned": FOUR._replace(policy="jobs = 4\nlanes.review_auto = true", prunes=True),  # reviewed, so rebased
    "refs-deleted": Scenario("ab", "idle", "jobs = 2", board=True, prunes=True, deletes_refs=True),
    "refused-and-rejected": Scenario("a", bootstraps=True, fails_first=True, rejected="a", confined=True),
    "stash-park-gate": Scenario("a", policy="lanes.lowest = 'approve'", stashes=True, has_hook=True, halt="park"),
    "isolated": Scenario("a", policy="judges = 1", isolated=True, halt="park"),
    "cancelled": Scenario("a", "cancelled", halt="cancel"),
}
