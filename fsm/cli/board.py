"""`fsm board`."""

import json
import signal
import sys
import threading
import webbrowser
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from fsm.board.export import export
from fsm.board.server import BoardServer
from fsm.cli.output import Output, tell
from fsm.errors import FsmError, InputError
from fsm.workflow.facade import Workflow


def _listen(flow: Workflow, port: int) -> BoardServer:
    if not 0 <= port <= 65_535:
        raise InputError("--port: must be from 0 to 65535")
    try:
        return BoardServer(flow, port)
    except OSError as error:
        raise FsmError(f"--port {port}: {error.strerror}. Leave --port out to take any free one.") from None


def _serve(server: BoardServer, arguments: Namespace) -> None:
    def announce() -> str:
        address = server.new_address()
        print(json.dumps({"url": address}) if arguments.json else address, flush=True)
        return address

    serving = threading.Thread(target=server.serve_forever, daemon=True)
    serving.start()
    try:
        address = announce()
        tell("The address works once. Enter prints a new one, and Ctrl-C stops the board.")
        if not arguments.no_browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # as a background job, fail to read rather than be stopped
        with suppress(OSError):
            for _ in sys.stdin.buffer if sys.stdin else ():
                announce()
        serving.join()
    finally:
        server.shutdown()


def board(arguments: Namespace) -> Output:
    flow = Workflow.open(".")
    flow.status()  # a damaged journal is reported here, not in the browser
    if arguments.export is not None:
        export(flow, Path(arguments.export))
        return Output({"file": arguments.export}, f"Wrote {arguments.export}.")
    with _listen(flow, arguments.port) as server, suppress(KeyboardInterrupt):
        _serve(server, arguments)
    return Output(None, "")
