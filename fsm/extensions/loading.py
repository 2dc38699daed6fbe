"""Running an extension's text, to get its guards."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from traceback import walk_tb
from types import ModuleType

from fsm.errors import FsmError, InputError
from fsm.extensions.sources import digest_of_source
from fsm.protocol.added_guards import Guards, listed_guards
from fsm.protocol.machines import Machines
from fsm.protocol.policy import Policy
from fsm.protocol.stages import stages_of
from fsm.protocol.step import Guard

WAY_OUT = "Fix it, then run `fsm confirm` if an earlier version was confirmed."


def _guards_in(path: str, source: str) -> dict[str, tuple[Guard, ...]]:
    """The module has no `__file__`: what lies beside the file has not been confirmed."""
    module = ModuleType(f"fsm_extension_{digest_of_source(path + source)[:16]}")
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        with redirect_stdout(sys.stderr):  # standard output may be carrying JSON or MCP
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_code.co_filename == path]
        line = lines[-1] if lines else getattr(error, "lineno", None) or 1
        what = str(error) if isinstance(error, FsmError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{path}:{line}: {what.rstrip('.')}. {WAY_OUT}") from None
    return listed_guards(vars(module).get("GUARDS"), f"{path}: GUARDS")


def machines_with(policy: Policy, sources: Mapping[str, str], guards: Guards | None = None) -> Machines:
    """With the policy's stages, the guards of these extensions by path, and `guards`."""
    stages, merged = stages_of(policy), listed_guards(guards or {})
    for path, source in sources.items():
        own = _guards_in(path, source)
        try:
            Machines(own, stages=stages)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        for name, given in own.items():
            merged[name] = (*merged.get(name, ()), *given)
    return Machines(merged, stages=stages)
