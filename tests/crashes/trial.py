"""One run, lived by one forked controller after another, and what must hold after each death."""

import json
import os
import signal
import tempfile
import threading
import time
import traceback
from collections import Counter
from contextlib import suppress

import psutil

import fsm
from fsm.git.refs import resolve
from fsm.protocol.states import WORKER_ROLES
from fsm.store.location import locate
from fsm.workflow.commit_range import check_range
from tests.crashes.triggers import NO_PROGRESS, NamedPoints, die

MARK = "CRASH_TRIAL"
LIFE_SECONDS = 300
ORPHAN_SECONDS = 30


class Trial:
    def __init__(self, scenario, folder):
        self.scenario, self.folder = scenario, folder
        self.project, self.command = scenario.create(folder)
        self.start = self.project.git("rev-parse", "HEAD")
        self.persons_status = self.status()
        self.acknowledged = {}
        self.points = []
        self.lost = self.duplicates = self.crowded = self.lives_in_vain = self._progress = 0

    @property
    def flow(self):
        return fsm.Workflow.open(self.project)

    def named_points(self, is_wanted):
        return lambda kill: NamedPoints(self.project.root, is_wanted, kill, self.folder / "writable").install()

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
        if not code or self.scenario.prunes or self.points[-1].removeprefix("during ") in WORKER_ROLES:
            self._check_orphans()
        self.crowded += bool(code) and len(self.flow.status().in_flight) >= 4
        if code and self.scenario.prunes:
            self.prune(refs_too=self.scenario.deletes_refs)
        return bool(code)

    def prune(self, *, refs_too):
        for ref in self.project.git("for-each-ref", "--format=%(refname)", "refs/fsm").split() if refs_too else ():
            self.project.git("update-ref", "-d", ref)
        self.project.git("gc", "-q", "--prune=now")

    def _be_the_controller(self, pipe, arm, whole_group):
        def send(*message):
            os.write(pipe, json.dumps(message).encode() + b"\n")

        def kill(point):
            dying.acquire()  # any other thread waits here for its end
            send("killed", point)
            die(whole_group)

        dying = threading.Lock()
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

    @property
    def branch(self):
        return self.flow.status().branch or "main"

    def _commits(self):
        """The slice of each of the run's commits. None may be there twice."""
        tip = resolve(self.project.root, f"refs/heads/{self.branch}") or self.start
        names = "--format=%(trailers:key=Fsm-Slice,valueonly)"
        made = self.project.git("log", "--reverse", names, f"{self.start}..{tip}").split()
        twice = Counter(made) - Counter(set(made))
        self.duplicates = twice.total()
        assert not twice, f"Duplicate commits: {dict(twice)}"
        return made

    def status(self):
        return self.project.git("status", "--porcelain", "--branch", "--", ".", ":(exclude).agent/policy.toml")

    def check_end(self, holds=()):
        """`holds` are the codes that the test has provoked."""
        scenario, project, flow = self.scenario, self.project, self.flow
        _same("the state", flow.status().state, scenario.ends)
        landed = "" if scenario.ends == "cancelled" else scenario.slices
        _same("the commits", sorted(self._commits()), sorted(landed))
        checked = check_range(locate(project.root), f"{self.start}..{self.branch}") if landed else []
        _same("what `verify --range` says", [found.reasons for found in checked if found.reasons], [])
        recorded = {id: flow.plan[id].attempts[-1].commit for id in landed}
        _same("the attempts' commits", recorded, {found.slice: found.commit for found in checked if found.slice})
        _same("git's status", self.status(), self.persons_status)
        persons = scenario.persons_files(landed=bool(landed))
        _same("the person's files", {name: (project.root / name).read_text() for name in persons}, persons)
        if not scenario.deletes_refs:
            self._check_work_was_kept(landed, holds)
        self.check_nothing_is_left(kept=[] if landed else ["refs/fsm/recovery/main/a"])

    def _check_work_was_kept(self, landed, holds):
        scenario, git, steps = self.scenario, self.project.git, list(self.flow.log())
        handed_in = Counter(step.slice for step in steps if step.event == "hand_in")
        _same("the work handed in", handed_in, Counter(landed * (1 + scenario.fails_first) + scenario.rejected))
        refused = [step.note for step in steps if step.event in ("refuse", "fail", "lose")]
        refused = [note for note in refused if not note.startswith(tuple(f"[{code}]" for code in holds))]
        assert len(refused) == scenario.fails_first, f"Wrong at the end: the refusals: {refused}"
        signatures = set((self.folder / "writable/signatures").read_text().split())
        _same("the workers' lost edits", signatures - set(git("ls-tree", "--name-only", self.branch).split()), set())
        if not landed:
            _same("the unfinished edits", git("show", "refs/fsm/recovery/main/a:src/a.txt"), "a")

    def check_nothing_is_left(self, kept=()):
        git, where = self.project.git, locate(self.project.root)
        _same("the workspaces and checkouts", [*where.outside.glob("*"), *where.agent.glob("workspaces")], [])
        _same("the private refs", git("for-each-ref", "--format=%(refname)", "refs/fsm").split(), list(kept))
        _same("the stash", git("stash", "list"), "")
        _same("the other worktrees", git("worktree", "list").splitlines()[1:], [])
        _same("what is in git's folder", [*where.git_dir.glob("*.lock"), *where.git_dir.glob("fsm-*")], [])
        if self.scenario.ends == "done":
            assert not (where.agent / "current").exists(), "The views outlived the mission."


def _same(what, found, wanted):
    assert found == wanted, f"Wrong at the end: {what}: {found!r}, not {wanted!r}"
