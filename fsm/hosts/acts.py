"""Which commands are a person's alone. This names the events that each one fires, and the tables say whose they are."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from fsm.protocol.guards import authority, plan
from fsm.protocol.tables import SLICE, WORKFLOW

# A row with one of these is refused to a chat, though a person may take it.
NOT_FOR_A_CHAT = (authority.by_a_person, authority.lease_is_forfeit, plan.may_release, plan.chat_keeps_to_drafts)
PERSONS_EVENTS = {row.trigger for row in (*WORKFLOW, *SLICE) if any(rule in NOT_FOR_A_CHAT for rule in row.guards)}

NO_STEP = (
    *("check", "status", "why", "log", "schema", "verify", "summary", "stats", "init", "doctor", "install", "demo"),
    *("try", "completion", "version", "diagram", "explore", "plan list", "plan show", "plan export", "concern list"),
)
# A command that is missing here is refused, so a new act is a person's until it is known to be anyone's.
# `plan comment` is left out: anyone may comment, but the command signs as the person.
EVENTS: dict[str, tuple[str, ...]] = dict.fromkeys(NO_STEP, ()) | {
    **{name: (name,) for name in ("do", "answer", "waive", "park", "resume", "cancel")},
    **{f"plan {name}": (name,) for name in ("add", "edit", "release", "withdraw", "cancel")},
    "plan link": ("edit",),
    "plan import": ("add", "withdraw", "import_done"),
    "concern close": ("close_concern",),
    "start": ("propose",),
    "confirm": ("confirm", "adopt"),
    "approve": ("decide",),
    "reject": ("decide",),
    "board": ("decide",),  # it prints the address that lets its holder decide
    "run": ("claim",),
    "next": ("claim",),
    "submit": ("hand_in",),
}
EVENTS_OF_FLAG = {
    ("start", "--yes"): ("confirm",),
    ("start", "--amend"): ("rebrief",),
    ("plan add", "--release"): ("release",),
    ("next", "--take-over"): ("expire",),
    ("run", "--stash"): ("wake",),
    ("board", "--export"): (),
}
WAKING = ("run", "next")  # with no run going, they start one on the released slices
GROUPS = {name.split()[0] for name in EVENTS if " " in name}


def command_of(arguments: Sequence[str]) -> str:
    """Such as `approve` or `plan add`. Empty if they only ask for help."""
    if {"-h", "--help"}.intersection(takewhile("--".__ne__, arguments)):
        return ""
    words = [
        word for before, word in zip(("", *arguments), arguments, strict=False) if before != "-C" and word[:1] != "-"
    ]
    if words and words[0] in GROUPS:
        return " ".join(words[:2]) if words[1:] else ""
    return words[0] if words else ""


def is_a_persons(arguments: Sequence[str], would_wake: Callable[[], bool]) -> bool:
    name = command_of(arguments)
    if name not in EVENTS:
        return bool(name)
    flagged = [EVENTS_OF_FLAG[key] for word in arguments if (key := (name, word.partition("=")[0])) in EVENTS_OF_FLAG]
    events = {event for some in flagged or [EVENTS[name]] for event in some}
    return bool(PERSONS_EVENTS & (events | {"wake"} if name in WAKING and would_wake() else events))
