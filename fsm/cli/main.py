"""Parsing, dispatch, and turning errors into messages and exit codes."""

import io
import json
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from importlib import import_module

from fsm.cli.output import Output, printable, tell
from fsm.cli.parser import build_parser
from fsm.cli.refusals import remembered
from fsm.errors import FsmError, InputError, Refused
from fsm.masking import mask_json

INTERRUPTED = 130
STREAMING = ("mcp", "log", "board")  # they write to standard output themselves


def _failure(error: FsmError) -> Output:
    reasons = [reason._asdict() for reason in error.reasons] if isinstance(error, Refused) else []
    text = f"Refused.\n{error}" if reasons else f"fsm: {error}"
    return Output({"error": str(error), "reasons": reasons}, text, error.exit_code)


def main(argv: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr has it, for a locale that lacks a letter
    arguments = build_parser().parse_args(["version"] if argv == ["--version"] else argv or ["--help"])
    as_json, failed = getattr(arguments, "json", False), True
    arguments.json = as_json
    try:
        directory = getattr(arguments, "directory", ".")
        if not os.path.isdir(directory):
            raise InputError(f"{directory}: is not a directory")
        os.chdir(directory)
        module, _, name = arguments.handler.partition(":")
        # A `print` in one of the user's guards must not end up in the JSON.
        with redirect_stdout(sys.stderr) if as_json and name not in STREAMING else nullcontext(), remembered(name):
            output: Output = getattr(import_module(f"fsm.cli.{module}"), name)(arguments)
        failed = False
    except FsmError as error:
        output = _failure(error)
    except OSError as error:
        output = _failure(FsmError(str(error)))
    except KeyboardInterrupt:
        output = _failure(FsmError("interrupted. `fsm status` shows where things stand."))._replace(
            exit_code=INTERRUPTED
        )
    try:
        if as_json and output.data is not None:
            print(json.dumps(mask_json(output.data)), flush=True)
        elif failed:
            tell(output.text)
        elif output.text:
            print(printable(output.text), flush=True)
    except BrokenPipeError:  # as in `fsm log | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return output.exit_code
