"""Commands about fsm itself: `schema`, `explore`, `completion` and `version`."""

import json
import pkgutil
import sys
from argparse import Namespace
from typing import TypeVar

from fsm.cli.output import Output, tell
from fsm.errors import InputError
from fsm.store.location import locate

Named = TypeVar("Named")


def schema(arguments: Namespace) -> Output:
    from fsm.protocol.reports import REPORTS
    from fsm.store.schema import schema_of

    schemas = {name: schema_of(report) for name, report in REPORTS.items()}
    if arguments.name and arguments.name.lower() not in schemas:
        raise InputError(f"There is no report {arguments.name!r}. The reports are {', '.join(schemas)}.")
    chosen = schemas[arguments.name.lower()] if arguments.name else schemas
    return Output(chosen, json.dumps(chosen, indent=2))


def _named(flag: str, name: str, kind: type[Named]) -> Named:
    sys.path.insert(0, "")
    try:
        found = pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:  # it is the user's code that runs
        raise InputError(f"{flag}: {name}: {error}") from None
    if not isinstance(found, kind):
        raise InputError(f"{flag}: {name}: is not an instance of {kind.__name__}")
    return found


def _has_a_policy() -> bool:
    try:
        return locate(".").policy.exists()
    except InputError:  # outside a repository, fsm's own tables are explored
        return False


def explore(arguments: Namespace) -> Output:
    import attrs

    from fsm.extensions.rules import machines_of
    from fsm.protocol.machines import Machines
    from fsm.testing import explore as checker
    from fsm.testing.examples import Examples
    from fsm.testing.world import FOCUSED

    repo = "." if _has_a_policy() else None
    if arguments.machines:
        machines = _named("--machines", arguments.machines, Machines)
    else:
        machines = machines_of(repo) if repo else Machines()
    examples = _named("--examples", arguments.examples, Examples) if arguments.examples else Examples()
    names = ("slices", "jobs", "judges", "reopenings", "disturbances")
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    has_own_rules = machines.added or not all(stage.is_built_in for stage in machines.stages.values())
    if has_own_rules and not (given or arguments.machines):
        bounds = FOCUSED
        tell("Exploring the moves that bear on this repository's rules. Name any bound to explore them all.")
    else:
        bounds = checker.Bounds(**given)
        tell("Exploring. The default bounds take a few minutes.")
    found = checker.explore(machines, bounds, examples=examples, repo=repo)
    shown = attrs.evolve(found, never_taken=()) if bounds.focused else found  # there, many are left out on purpose
    return Output(attrs.asdict(found), str(shown), int(bool(found.counterexamples)))


def completion(arguments: Namespace) -> Output:
    import shtab

    from fsm.cli.parser import build_parser

    script = shtab.complete(build_parser(), arguments.shell)
    return Output({"script": script}, script)


def version(_: Namespace) -> Output:
    from importlib import metadata

    number = metadata.version("completion-fsm")
    return Output({"version": number}, f"fsm {number}")
