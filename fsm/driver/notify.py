"""The policy's `notify` command. What agents wrote reaches it only as JSON on stdin."""

import json
import os
from contextlib import suppress

from fsm import process
from fsm.errors import Action, FsmError, Reason, Refused
from fsm.masking import mask, mask_json
from fsm.store.location import TURN_VARIABLE
from fsm.workflow.facade import Workflow

NOTIFY_SECONDS = 60


class Notifier:
    def __init__(self, flow: Workflow) -> None:
        self._flow = flow
        self._look()

    def _look(self) -> None:
        self._command, self._status = self._flow.controller.run().policy.notify, self._flow.status()

    def tell_of(self, error: FsmError | None) -> None:
        """Send the status. If an error ended the run, it takes the place of the status's reasons."""
        with suppress(FsmError):  # the error may be that the journal cannot be read
            self._look()
        if not self._command or not self._flow.root.exists():
            return
        status, controller = self._status, self._flow.controller
        if isinstance(error, Refused):
            status = status._replace(reasons=error.reasons)
        elif error:
            status = status._replace(
                reasons=(Reason("run-failed", str(error), "Fix it, then run `fsm run`.", Action.RUN),)
            )
        finished = process.run(
            ["/bin/sh", "-c", self._command],
            cwd=controller.where.root,
            env={**os.environ, TURN_VARIABLE: str(controller.where.common_dir)},
            stdin=json.dumps(mask_json(status.as_json())),
            timeout=NOTIFY_SECONDS,
        )
        if finished.exit_code:
            cause = finished.stopped or f"exit code {finished.exit_code} {mask(finished.stderr).strip()[-300:]}"
            controller.progress(f"the notify command failed: {cause}")
