"""Commands about fsm itself: `schema`, `explore`, `completion` and `version`."""

import json
import pkgutil
import sys
from argparse import Namespace

from fsm.cli.output import Output, tell
from fsm.errors import InputError


def schema(arguments: Namespace) -> Output:
    from fsm.protocol.reports import REPORTS
    from fsm.store.schema import schema_of

    schemas = {name: schema_of(report) for name, report in REPORTS.items()}
    if arguments.name and arguments.name.lower() not in schemas:
        raise InputError(f"There is no report {arguments.name!r}. The reports are {', '.join(schemas)}.")
    chosen = schemas[arguments.name.lower()] if arguments.name else schemas
    return Output(chosen, json.dumps(chosen, indent=2))


def explore(arguments: Namespace) -> Output:
    import attrs

    from fsm.protocol.machines import Machines
    from fsm.testing import explore as checker

    machines = None
    if arguments.machines:
        sys.path.insert(0, "")
        try:
            machines = pkgutil.resolve_name(arguments.machines)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"--machines: {arguments.machines}: {error}") from None
        if not isinstance(machines, Machines):
            raise InputError(f"--machines: {arguments.machines}: is not an fsm.Machines")
    names = ("slices", "jobs", "judges", "reopenings", "disturbances")
    bounds = {name: given for name in names if (given := getattr(arguments, name)) is not None}
    tell("Exploring. The default bounds take up to two minutes.")
    found = checker.explore(machines, checker.Bounds(**bounds))
    return Output(attrs.asdict(found), str(found), int(bool(found.counterexamples)))


def completion(arguments: Namespace) -> Output:
    import shtab

    from fsm.cli.parser import build_parser

    script = shtab.complete(build_parser(), arguments.shell)
    return Output({"script": script}, script)


def version(_: Namespace) -> Output:
    from importlib import metadata

    number = metadata.version("completion-fsm")
    return Output({"version": number}, f"fsm {number}")
