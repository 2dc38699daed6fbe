"""What a person agrees to by confirming, in words. The command and MCP elicitation show the same."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from fsm.extensions.sources import current_digests
from fsm.inputs.policy import read_policy, set_up_files
from fsm.protocol.policy import Policy
from fsm.protocol.schedule import open_slices, reviews_auto
from fsm.protocol.states import AT_REST, RunState
from fsm.store.codec import dump
from fsm.workflow.facade import Workflow


def sections(parts: Mapping[str, Sequence[str]]) -> str:
    """Indenting every line keeps a brief's own text from posing as a section."""
    return "".join(
        f"\n{name}:" + "".join(f"\n  {line}" for item in items for line in item.splitlines())
        for name, items in parts.items()
        if items
    )


def _differences(old: Any, new: Any, key: str = "") -> list[str]:
    if key == "stages" and new and old != new:
        return [f"stage {json.dumps({k: v for k, v in one.items() if v}, ensure_ascii=False)}" for one in new]
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return (
            []
            if old == new or (old is None and new == []) or key == "checks"
            else [f"{key} = {json.dumps(new, ensure_ascii=False)}"]
        )
    return [
        line for name in old | new for line in _differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    ]


def what_is_confirmed(flow: Workflow) -> str:
    """Every setting is shown with its value: an agent may have written the file, and some settings are commands."""
    where, run = flow.controller.where, flow.state.run
    policy, at_rest = read_policy(where), run.state in AT_REST
    parts: dict[str, Sequence[str]] = {}
    if run.state is RunState.DRAFT and run.brief:
        parts = {name.capitalize(): value for name, value in dump(run.brief).items()} | {"Mission": [run.brief.mission]}
        parts["Acceptance"] = [f"{id}: {text}" for id, text in run.statements.items()]
        parts["Slices"] = ["The planner may release slices within this brief."]
        parts["Released already, and part of the mission"] = [
            f"{item.id}: {item.task.title}" for item in open_slices(flow.state.slices)
        ]
    offered = None if at_rest else run.checks_on_offer(policy)
    checks = policy.checks if offered is None else offered
    parts["Checks"] = [check.run for check in checks] or ["none yet"]
    reviewed = reviews_auto(policy, mission=run.mission and not at_rest)
    parts["Lowest lane"] = [f"{policy.lanes.lowest} (review and audit are {'on' if reviewed else 'off'} for auto)"]
    adopting = run.confirmed and not at_rest
    changed = _differences(dump(run.policy if adopting else Policy()), dump(policy))
    parts["Changed in the policy" if adopting else "Policy, beyond the defaults"] = changed
    known = run.setup.extensions
    parts["Extensions, which run as you"] = [
        path + ("" if known.get(path) == digest else " (changed: read it first)" if path in known else " (new)")
        for path, digest in current_digests(where).items()
    ]
    parts["Prompt additions"] = [f".agent/roles/{path.name}" for path in set_up_files(where) if path != where.policy]
    return sections(parts).lstrip()
