"""Keeping a refusal that the journal does not hold for `fsm status`, and wording it for whoever drives."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from fsm.errors import Action, FsmError, Reason, Refused
from fsm.store.driving import Driver, for_driver, note_driving, note_refusal, read_driving
from fsm.store.location import locate_run
from fsm.store.set_up import policy_on_disk

DRIVING = ("run", "next_turn", "confirm", "do")  # the handlers that move a run
# The others only say that this caller asked for the wrong thing, or at the wrong time.
IN_THE_WAY = (Action.RUN, Action.PLAN, Action.CONFIRM, Action.DELEGATE, Action.RESUME, Action.REPAIR)


def _note(reasons: Sequence[Reason]) -> None:
    with suppress(FsmError, OSError):  # the command's own outcome is the one to tell
        note_refusal(locate_run("."), reasons)


def _note_first_use_by_hand() -> None:
    """Also if it came to no turn."""
    with suppress(FsmError, OSError):
        if read_driving(where := locate_run(".")).driver is Driver.UNKNOWN:
            note_driving(where, Driver.HAND)


def _policy_is_broken() -> bool:
    return bool(policy_on_disk(locate_run("."), {}).problems)


@contextmanager
def remembered(handler: str) -> Iterator[None]:
    if handler not in DRIVING:
        yield
        return
    _note(())
    try:
        yield
    except Refused as refusal:
        if lasting := [reason for reason in refusal.reasons if reason.action in IN_THE_WAY]:
            _note(lasting)
        if handler == "run":
            raise
        driver = Driver.HAND if handler == "next_turn" else read_driving(locate_run(".")).driver
        raise Refused(for_driver(reason, driver) for reason in refusal.reasons) from None
    except FsmError as error:
        if handler == "run" and not _policy_is_broken():  # the status reads that as it is then
            _note([Reason("run-failed", str(error), "Fix that, then go on.", Action.RUN)])
        raise
    finally:
        if handler == "next_turn":
            _note_first_use_by_hand()
