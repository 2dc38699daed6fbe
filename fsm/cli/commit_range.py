"""`fsm verify --range`."""

from argparse import Namespace

from fsm.cli.output import Output, table, tell
from fsm.protocol.wording import shortened
from fsm.store.location import locate
from fsm.workflow.commit_range import Checked, check_range

OUTCOMES = {
    "accepted": "accepted",
    "rejected": "not accepted: rejected",
    "lost": "not accepted: rewritten under review",
    "pending": "not accepted yet",
}


def _standing(item: Checked, rerun: bool) -> str:
    if item.reasons:
        return "NO PROOF"
    if item.kind != "slice":
        return "clean merge" if item.kind == "merge" else f"fsm's own ({item.kind})"
    proved = "proved" if not item.new_parent else "same change on a new parent" + (", proved there" if rerun else "")
    exempt = f" (exempt from {', '.join(item.exemptions)})" if item.exemptions else ""
    omitted = f"; its receipt omits some {' and '.join(item.omitted)}" if item.omitted else ""
    return f"{proved}{exempt}, {OUTCOMES[item.outcome]}{omitted}"


def verify_range(arguments: Namespace) -> Output:
    checked = check_range(locate("."), arguments.range, rerun=arguments.rerun, progress=tell)
    failed = [item for item in checked if item.reasons]
    lines = [
        table([(item.commit[:10], _standing(item, arguments.rerun), shortened(item.subject, 72)) for item in checked]),
        "",
    ]
    lines += [f"{item.commit[:10]} {reason}" for item in failed for reason in item.reasons]
    again = ", with their commands run again" if arguments.rerun else ""
    lines.append(f"Commits checked{again}: {len(checked)}. Without proof: {len(failed)}.")
    if not arguments.rerun and (moved := sum(item.new_parent for item in checked)):
        lines.append(f"On a new parent: {moved}. Add --rerun to prove them there.")
    commits = [item._asdict() | {"reasons": [reason._asdict() for reason in item.reasons]} for item in checked]
    data = {"commits": commits, "without_proof": [item.commit for item in failed], "rerun": bool(arguments.rerun)}
    return Output(data, "\n".join(lines), 1 if failed else 0)
