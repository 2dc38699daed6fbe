"""What a user gives the kit to try their rules on."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from attrs import Factory, frozen

from fsm.protocol.tasks import Task
from fsm.testing.scripted import Files

_MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
WEEK = tuple(_MONDAY + timedelta(days=day, hours=hour) for day in range(7) for hour in (12, 3, 21))


@frozen
class Work:
    """What an implementer hands in. Plain files stand for `Work(files)`."""

    files: Files
    task: str = ""  # the id of the one task that it is for; else any whose contract allows these paths
    evidence: Mapping[str, Any] = Factory(dict)  # by a guard's code or a stage's name, in place of gathering it
    rework: bool = False  # it is only for a slice that was sent back. Else a slice keeps to its honest work


@frozen(kw_only=True)
class Examples:
    """Honest work must be able to land. Dishonest work and refused tasks must not, unless a person waives a guard."""

    honest: Mapping[str, Files | Work] = Factory(dict)  # by name
    dishonest: Mapping[str, Files | Work] = Factory(dict)
    tasks: Sequence[Task] = ()  # if there are none, one is made up that allows all the work
    refused_tasks: Sequence[Task] = ()
    base: Files = Factory(dict)  # the files before the work, over the repository's own
    times: Sequence[datetime] = WEEK  # for `step.now`. A step takes place at the first, unless it is tried at each
    evidence: Mapping[str, Sequence[Any]] = Factory(dict)  # by a guard's code: the values that any step may meet
    tested_elsewhere: Sequence[str] = ()  # guards and stages that these examples need not set off


def all_work(examples: Examples) -> Iterator[tuple[str, Work, bool]]:
    """Each name and piece of work, and whether it is honest."""
    for is_honest, some in ((True, examples.honest), (False, examples.dishonest)):
        for name, work in some.items():
            yield name, work if isinstance(work, Work) else Work(work), is_honest
