"""One run, lived by one forked controller after another, and what must hold after each death."""

import json
import os
import signal
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress

import psutil

import fsm
from fsm.git.history import History
from fsm.workflow.receipts import CONTRACT_TRAILER, LEDGER, OWN_TRAILER, SLICE_TRAILER
from tests.crashes.scenarios import STAGED, UNSTAGED, UNTRACKED
from tests.crashes.triggers import NO_PROGRESS, NamedPoints, die

MARK = "CRASH_TRIAL"
LIFE_SECONDS = 300
ORPHAN_SECONDS = 30


class Trial:
    def __init__(self, scenario, folder):
        self.scenario, self.folder = scenario, folder
        self.project, self.command = scenario.create(folder)
        self.start = self.project.git("rev-parse", "HEAD")
        self.persons_status = self._status()
        self.acknowledged = {}
        self.points = []
        self.lost = self.duplicates = self.lives_in_vain = self._progress = 0
        self._last_event = "nothing"

    @property
    def flow(self):
        return fsm.Workflow.open(self.project)

    def named_points(self, is_wanted):
        heartbeat = self.folder / "writable/heartbeat"
        return lambda kill: NamedPoints(self._last_event, is_wanted, kill, heartbeat).install()

    def kill_at(self, start):
        """Run until the first named point that starts so."""
        assert self.live(self.named_points(lambda point: point.startswith(start))), f"{start!r} was never reached"

    def finish(self):
        assert not self.live(lambda kill: None)

    def live(self, arm, whole_group=False):
        """One controller's life, with the trigger that `arm` installs. Returns whether it was killed."""
        reading, writing = os.pipe()
        if not (pid := os.fork()):
            self._be_the_controller(writing, arm, whole_group)
        os.close(writing)
        with open(reading) as pipe:
            messages = [json.loads(line) for line in pipe]
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        self.acknowledged |= {body["seq"]: body for kind, body in messages if kind == "step"}
        self.points += [body for kind, body in messages if kind == "killed"]
        self._check_journal()
        self._commits()
        errors = "".join(body for kind, body in messages if kind == "error")
        assert code in (0, -signal.SIGKILL), f"The controller ended with {code}. {errors}"
        # An orphaned git is not waited for: the next controller has to cope with it.
        if not code or (self.points[-1].startswith("during") and " git " not in self.points[-1]):
            self._check_orphans()
        return bool(code)

    def _be_the_controller(self, pipe, arm, whole_group):
        def send(*message):
            os.write(pipe, json.dumps(message).encode() + b"\n")

        def kill(point):
            send("killed", point)
            die(whole_group)

        try:
            os.setsid()
            os.environ[MARK] = str(self.folder)
            os.environ["TMPDIR"] = tempfile.tempdir = str(self.folder / "writable")  # a kill leaves these behind
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(LIFE_SECONDS)
            arm(kill)
            flow = fsm.Workflow.open(self.project, listeners=[lambda step: send("step", step.as_json())])
            self.scenario.play(flow, self.command)
            os._exit(0)
        except BaseException:
            send("error", traceback.format_exc())
        finally:
            os._exit(1)

    def _check_journal(self):
        flow = self.flow
        recorded = {step.seq: json.loads(json.dumps(step.as_json())) for step in flow.log()}
        lost = [seq for seq, step in self.acknowledged.items() if recorded.get(seq) != step]
        self.lost = len(lost)
        assert not lost, f"Acknowledged steps are lost or changed: {lost}"
        problems = flow.verify()
        assert not problems, f"`fsm verify` says: {problems}"
        progress = [step["event"] for step in recorded.values() if step["event"] not in NO_PROGRESS]
        self._last_event = progress[-1] if progress else "nothing"
        self.lives_in_vain = self.lives_in_vain + 1 if len(progress) == self._progress else 0
        self._progress = len(progress)

    def _orphans(self):
        found = psutil.process_iter(["environ"])
        return [process for process in found if (process.info["environ"] or {}).get(MARK) == str(self.folder)]

    def _check_orphans(self):
        deadline = time.monotonic() + ORPHAN_SECONDS
        while (orphans := self._orphans()) and time.monotonic() < deadline:
            time.sleep(0.03)
        for orphan in orphans:
            with suppress(psutil.Error):
                orphan.kill()
        assert not orphans, f"Processes outlived their controller: {orphans}"

    def _commits(self):
        """The trailers of the run's commits, and the ledger's rows. No commit may be there twice."""
        branch = self.flow.status().branch
        with History(self.project.root) as history:
            tip = history.resolve(f"refs/heads/{branch or 'main'}") or self.start
            commits = {commit: history.trailers(commit) for commit in history.commits_since(self.start, tip)}
            rows = history.content(history.entry(history.tree_of(tip), LEDGER)).splitlines()
        made = Counter(trailers.get(CONTRACT_TRAILER) or trailers.get(OWN_TRAILER) for trailers in commits.values())
        made["set-up"] -= self.scenario.bootstraps  # one for each of the two confirmations
        twice = {name: count - 1 for name, count in made.items() if name and count > 1}
        self.duplicates = sum(twice.values())
        assert not twice, f"Duplicate commits: {twice}"
        return commits, [json.loads(row)["contract"] for row in rows]

    def _status(self):
        return self.project.git("status", "--porcelain=v2", "--", ".", ":(exclude).agent/policy.toml")

    def check_end(self):
        scenario, project, flow = self.scenario, self.project, self.flow
        _same("the state", flow.status().state, scenario.ends)
        commits, rows = self._commits()
        attempts = [attempt for item in flow.plan.values() for attempt in item.attempts]
        slices = {commit: trailers[SLICE_TRAILER] for commit, trailers in commits.items() if SLICE_TRAILER in trailers}
        _same("the slices committed", tuple(slices.values()), scenario.commits)
        _same("the attempts' commits", [attempt.commit for attempt in attempts], list(slices))
        _same("the ledger", rows, [attempt.digest for attempt in attempts])
        set_ups = 0 if scenario.isolated else 1 + scenario.bootstraps
        own = [trailers.get(OWN_TRAILER) for commit, trailers in commits.items() if commit not in slices]
        _same("the other commits", own, ["set-up"] * set_ups + ["receipt"] * bool(scenario.commits))
        _same(
            "the refused attempts", sum(step.event == "fail" for step in flow.log()), scenario.fails_first * len(rows)
        )
        _same("git's status", self._status(), self.persons_status)
        _same("the stash", project.git("stash", "list"), "")
        _same("the other worktrees", project.git("worktree", "list").splitlines()[1:], [])
        persons = UNTRACKED | (STAGED | UNSTAGED if scenario.stashes or scenario.isolated else {})
        _same("the person's files", {name: (project.root / name).read_text() for name in persons}, persons)
        if scenario.halt:
            saved = project.git("log", "--glob=refs/fsm/recovery", "--format=%H", "--", "src/a.txt")
            assert saved, "The unfinished edits are under no recovery ref."
        if scenario.ends == "cancelled":
            assert flow.plan["a"].shelf, "The slice does not know of its unfinished edits."
        if scenario.ends == "done":
            assert not (project.root / ".agent/current").exists(), "The views outlived the mission."


def _same(what, found, wanted):
    assert found == wanted, f"Wrong at the end: {what}: {found!r}, not {wanted!r}"
