"""Starting whatever the machines say is due, up to `jobs` workers at once, until nothing is."""

import time
from collections.abc import Collection
from functools import partial

from fsm.driver.dispatch import Dispatcher
from fsm.driver.rotation import Rotation
from fsm.driver.tasks import Tasks
from fsm.git.mover import Mover
from fsm.protocol import events
from fsm.protocol.states import Role, SliceState
from fsm.protocol.step import Due
from fsm.workflow.controller import Controller
from fsm.workflow.transition import Transition

POLL_SECONDS = 0.2  # for steps that other processes take
RETRY_SECONDS = (15, 300)  # between looks at a passing hold while other slices go on: at first, and at most
WAIT_STEP_SECONDS = 300  # how much of a wait a kill can take off the budget
# The views are refreshed before any other step, and when nothing more can start. A turn refreshes them itself.
QUICK = (events.StartWork, events.Select, events.Begin, events.Pass, events.Accept, events.Commit, events.Land)


class Scheduler:
    def __init__(self, controller: Controller, rotation: Rotation, roles: Collection[Role], *, once: bool) -> None:
        self._controller, self._rotation, self._roles, self._once = controller, rotation, roles, once
        self._dispatcher = Dispatcher(controller, rotation)
        self.tasks, self._mover, self._shown = Tasks(), Mover(), controller.seq()
        self._may_select, self._has_settled = True, False
        self._retried_at, self._turns_since_retry = time.monotonic(), 0
        self._retry_after = RETRY_SECONDS[0]

    @property
    def _jobs(self) -> int:
        return self._controller.options.jobs or self._controller.run().policy.jobs

    def hear(self, step: Transition) -> None:
        """With `once`, only one slice is started, and no turn is taken once one has ended up anywhere."""
        self._turns_since_retry += step.event == events.TakeTurn.name
        for move in step.moves if self._once else ():
            ended = move.target in (SliceState.DONE, SliceState.SCOPE) or move.event == events.Reopen.name
            self._has_settled |= ended and move.slice == step.slice
            self._may_select &= not (self._has_settled or move.target in (SliceState.SELECTED, SliceState.GATE))

    def drive(self) -> None:
        """Returns with nothing running. After an error, what is under way is let finish, and the error is raised."""
        try:
            with self._mover.shared():
                self._drive()
        finally:
            self._refresh_views()

    def _refresh_views(self) -> None:
        if (seq := self._controller.seq()) != self._shown:
            self._shown = seq
            self._controller.refresh_views()

    def _drive(self) -> None:
        controller, tasks, seen = self._controller, self.tasks, -1
        while not (tasks.error or controller.options.stop_requested()):
            if tasks.running and not tasks.collect(POLL_SECONDS * (seen == controller.seq())):
                self._retry_now_and_then()
            if tasks.error:
                break
            seen = controller.seq()
            controller.expire_leases()
            goes_on = self._start_next() or tasks.running or self._wait_for_workers() or self._retry_once_more()
            if not goes_on and seen == controller.seq():
                break
        if isinstance(tasks.error, Exception) and tasks.running:
            controller.progress(f"stopping once the turns under way have ended: {tasks.error}")
        self.drain()
        if tasks.error:
            raise tasks.error

    def drain(self) -> None:
        while self.tasks.running and not isinstance(self.tasks.error, KeyboardInterrupt):
            self.tasks.collect(POLL_SECONDS)

    def _wanted(self) -> list[Due]:
        """Slices come before the run, so that what is in flight lands before more is started.

        After a change to the brief the planner comes first, since it may stop them.
        """
        replans = self._controller.run().planning.brief_changed
        dues = sorted(self._controller.due(), key=lambda due: (due.event is None, bool(due.slice) == replans))
        return [
            due
            for due in dues
            if (due.event and (self._may_select or due.event is not events.Select))
            or (due.role in self._roles and not self._has_settled)
        ]

    def _is_under_way(self, due: Due) -> bool:
        """A judge's task has no lease until its workspace is ready, and its seat is taken all the same."""
        alike = [other for other in self.tasks.running if other.slice == due.slice]
        if due.role is not Role.JUDGE or any(other != due for other in alike):
            return bool(alike)
        return len(alike) > len(self._controller.run().activity.leases)

    def _may_prove(self, wanted: list[Due]) -> bool:
        """A slice that is proved keeps its place until it lands or needs a turn. So the next is proved on top of it."""
        ahead = (*self.tasks.running, *(due for due in wanted if due.event is not events.Prove))
        return len({due.slice for due in ahead if due.slice and due.event}) < self._controller.run().policy.check_jobs

    def _start_next(self) -> bool:
        """Returns whether anything was started."""
        controller, tasks, jobs, has_started = self._controller, self.tasks, self._jobs, False
        for due in (wanted := self._wanted()):
            if self._is_under_way(due) or (due.event is events.Prove and not self._may_prove(wanted)):
                continue
            if due.event:
                if due.event is events.Select:
                    controller.configure(families=self._rotation.families(controller.run().policy))
                if due.event not in QUICK:
                    self._refresh_views()
                perform = partial(controller.perform, views=False)
                tasks.start(due, perform, here=jobs == 1 or not controller.needs_evidence(due))
            elif len(tasks.turns) < jobs and self._dispatcher.free_at(due) <= time.time():
                controller.configure(families=self._rotation.families(controller.run().policy))
                if due.role is Role.IMPLEMENTER:
                    self._mover.start_early()
                tasks.start(due, self._dispatcher.take_turn, here=jobs == 1)
            else:
                continue
            has_started = True
            if due not in tasks.running:  # it has ended already, so the rest of the list is out of date
                break
        if not has_started:
            self._refresh_views()
        return has_started

    def _retry(self) -> bool:
        self._retried_at, self._turns_since_retry = time.monotonic(), 0
        return self._controller.retry()

    def _retry_now_and_then(self) -> None:
        if time.monotonic() - self._retried_at > self._retry_after:
            first, most = RETRY_SECONDS
            self._retry_after = min(2 * self._retry_after, most) if self._retry() else first
            self._turns_since_retry = len(self.tasks.turns)

    def _retry_once_more(self) -> bool:
        """While workers ran, the person may have cleared what a slice was waiting for."""
        return self._turns_since_retry > 0 and self._retry()

    def _wait_for_workers(self) -> bool:
        """If all who could take a turn are at their usage limit. Returns whether that was so."""
        controller, started, seq = self._controller, time.time(), self._controller.seq()
        waiting = {due.role: self._dispatcher.free_at(due) for due in self._wanted() if due.report}
        if not waiting:
            return False
        run, (role, until) = controller.run(), min(waiting.items(), key=lambda pair: pair[1])
        if until <= started:
            return True
        until = min(until, started + run.policy.budgets.wait_hours * 3600 - run.spent.waited)
        controller.progress(
            f"every {role} is at its usage limit; waiting until {time.strftime('%a %H:%M:%S', time.localtime(until))}"
        )
        awake = time.monotonic()
        while time.time() < min(until, started + WAIT_STEP_SECONDS):
            if controller.options.stop_requested() or controller.seq() != seq:
                break
            time.sleep(POLL_SECONDS)
        controller.charge(waited=max(time.monotonic() - awake, 0.001))
        return True
