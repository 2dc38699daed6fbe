"""The set-up files: `.agent/policy.toml` and the prompt additions in `.agent/roles/`."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fsm.errors import InputError
from fsm.protocol.paths import POLICY_PATH
from fsm.protocol.policy import POLICY_VERSION, Budgets, Check, Policy
from fsm.reading import read_text, within_limit
from fsm.store.location import Location
from fsm.store.policy_file import parse_policy, read_policy
from fsm.store.set_up import MAX_POLICY, set_up_digest, set_up_files

if TYPE_CHECKING:
    from fsm.git.history import History

__all__ = ["parse_policy", "policy_in", "read_policy", "role_prompts", "set_up_digest", "set_up_files", "write_policy"]

TEMPLATE = """\
# How fsm works in this repository. Every setting is in fsm's docs/policy.md.
version = {version}

# Your checks. They run at every proof and on the final HEAD.
checks = []

# How many stop judges must agree that a mission is done.
judges = {judges}

# How many independent slices are worked on side by side, each by a worker of its own.
jobs = 1

[roles]
# Who takes the turns, in order of fallback. A role, such as reviewer, can have its own list.
default = [{worker}]

[lanes]
# auto needs proof; approve also a person; full also a reviewer of another model family.
lowest = "auto"
# approve = ["migrations/"]  # paths that raise a slice's lane

[budgets]
attempts = {budgets.attempts}  # refused turns in a row
hours = {budgets.hours:g}
cost = {budgets.cost:g}  # US dollars, where the worker reports them
tokens = {budgets.tokens:_}  # in and out; ten cached ones count as one
"""


def policy_in(history: "History", tree: str) -> Policy | None:
    """As committed."""
    if not (entry := history.entry(tree, POLICY_PATH)):
        return None
    if (text := history.text(entry)) is None:
        raise InputError(f"{POLICY_PATH}: is binary or too large")
    return parse_policy(within_limit(text, POLICY_PATH, MAX_POLICY), POLICY_PATH)


def role_prompts(where: Location) -> dict[str, str]:
    prompts: dict[str, str] = {}
    for path in set_up_files(where):
        if path != where.policy:
            role = path.stem.lower()
            prompts[role] = f"{prompts.get(role, '')}\n{read_text(path, MAX_POLICY)}".strip()
    return prompts


def write_policy(where: Location, checks: Sequence[Check], worker: str = "") -> None:
    """Set the checks, in a new file or in the person's own with its comments kept."""
    import tomlkit

    fresh = TEMPLATE.format(
        version=POLICY_VERSION, judges=Policy().judges, budgets=Budgets(), worker=f'"{worker}"' if worker else ""
    )
    document = tomlkit.parse(read_text(where.policy, MAX_POLICY) if where.policy.exists() else fresh)
    listed = tomlkit.array()
    for check in checks:
        table = tomlkit.inline_table()
        table.update(run=check.run, report=check.report)
        listed.append(table if check.report else check.run)
    if "checks" in document and not isinstance(document["checks"], tomlkit.items.Array):
        del document["checks"]
    document["checks"] = listed
    where.agent.mkdir(exist_ok=True)
    (where.agent / "store").mkdir(exist_ok=True)
    draft = where.agent / "store" / "policy.new"
    draft.write_text(tomlkit.dumps(document), encoding="utf-8")
    os.replace(draft, where.policy)
