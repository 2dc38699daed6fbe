"""Property-test your integration: here, one that passes reports on as JSON text."""

import json

from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from fsm.testing.machine import WorkflowMachine


class OverTheWire(WorkflowMachine):
    def submit(self, turn, report):
        return self.flow.submit(turn.key, report if isinstance(report, str) else json.dumps(report))


TestOverTheWire = OverTheWire.TestCase  # pytest collects this

if __name__ == "__main__":
    run_state_machine_as_test(OverTheWire, settings=settings(TestOverTheWire.settings, max_examples=2))
    print("The invariants held.")
