"""What a person agrees to by confirming, in words. The command and MCP elicitation show the same."""

import attrs

from fsm.inputs.policy import read_policy
from fsm.protocol.states import RunState
from fsm.workflow.facade import Workflow


def what_is_confirmed(flow: Workflow) -> str:
    run, policy = flow.state.run, read_policy(flow._session.where)
    checks = policy.checks if run.proposal is None else run.proposal
    sections: dict[str, list[str]] = {}
    if run.state is RunState.DRAFT and run.brief:
        sections = {name.capitalize(): list(value) for name, value in attrs.asdict(run.brief).items()}
        sections["Mission"] = [run.brief.mission]
        sections["Slices"] = ["The regrounder may release slices within this brief."]
    elif run.proposal is None:
        changed = [f.name for f in attrs.fields(type(policy)) if getattr(policy, f.name) != getattr(run.policy, f.name)]
        sections["Changed in the policy"] = changed or ["nothing"]
    sections["Checks"] = [check.run for check in checks] or ["none yet"]
    dropped = policy.lanes.review_auto is False or (policy.lanes.review_auto is None and not run.mission)
    sections["Lowest lane"] = [f"{policy.lanes.lowest} (review and audit are {'off' if dropped else 'on'} for auto)"]
    # Indenting every line keeps a brief's own text from posing as a section.
    return "\n".join(
        f"{name}:" + "".join(f"\n  {line}" for item in items for line in item.splitlines())
        for name, items in sections.items()
        if items
    )
