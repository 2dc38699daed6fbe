"""Disables each guard in turn and expects a test to fail: `python -m tests.protocol.mutate_guards`."""

import multiprocessing
import sys
from collections.abc import Sequence
from pathlib import Path

import pytest

from fsm.protocol.machines import Machines

HERE = Path(__file__).parent
TOPICS = (
    *("authority", "start", "plan", "proof", "verdicts", "shown_faults", "concerns", "landing", "stop"),
    *("one_off", "amending", "decision"),
)
GUARD_TESTS = tuple(str(HERE / f"test_{name}.py") for name in TOPICS)


class _Mutator:
    """A pytest plugin that collects once, then runs the tests in a forked process for each guard."""

    def __init__(self, guards):
        self.guards = guards
        self.killers = {}
        self.failed_anyway = None

    def pytest_runtestloop(self, session):
        if session.testsfailed or not session.items:
            self.failed_anyway = "the tests could not be collected"
        else:
            self.failed_anyway = self._first_failure(session.items, None)
        if not self.failed_anyway:
            for guard in self.guards:
                module = guard.check.__module__.rpartition(".")[2]
                likeliest_first = sorted(session.items, key=lambda item: item.path.stem != f"test_{module}")
                self.killers[guard.check.__name__] = self._first_failure(likeliest_first, guard)
        return True

    def _first_failure(self, items, guard):
        context = multiprocessing.get_context("fork")
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=self._run, args=(items, guard, sender))
        child.start()
        sender.close()
        with receiver:
            failure = receiver.recv()  # a child that dies raises EOFError: it is never counted as a kill
        child.join()
        return failure

    def _run(self, items, guard, sender):
        if guard:
            guard.check = lambda step, event: None
        self.failure = None
        for item, following in zip(items, [*items[1:], None], strict=True):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            if self.failure:
                break
        sender.send(self.failure)

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.failure = report.nodeid


def mutate_guards(tests: Sequence[str] = GUARD_TESTS) -> tuple[dict[str, str], list[str]]:
    """Return the killed guards' names, each with the test that failed, and the survivors' names."""
    mutator = _Mutator(Machines().guards())
    options = ["-p", "no:terminal", "-p", "no:cacheprovider", "-o", "addopts="]
    status = pytest.main([*tests, *options], plugins=[mutator])
    if mutator.failed_anyway or status != pytest.ExitCode.OK:
        raise RuntimeError(f"The tests must pass with every guard on: {mutator.failed_anyway or status!r}")
    killed = {name: test for name, test in mutator.killers.items() if test}
    return killed, [name for name in mutator.killers if name not in killed]


def main(tests: Sequence[str]) -> int:
    killed, survivors = mutate_guards(tests or GUARD_TESTS)
    for name, test in killed.items():
        print(f"killed    {name:46} {test}")
    for name in survivors:
        print(f"SURVIVED  {name}")
    print(f"{len(killed)} of {len(killed) + len(survivors)} guards killed")
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
