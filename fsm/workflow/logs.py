"""Where workers' output goes."""

from pathlib import Path

from fsm.store.location import Location

LOGS_KEPT = 50


def logs_of(where: Location, slice: str) -> list[Path]:
    """Oldest first. With no id, those of the run's own turns."""
    return sorted((where.current / "logs").glob(f"*@{slice}.log"))


def new_log(where: Location, step: int, role: str, slice: str, jobs: int) -> Path:
    folder = where.current / "logs"
    folder.mkdir(parents=True, exist_ok=True)
    for old in sorted(folder.glob("*.log"))[: 1 - max(LOGS_KEPT, 2 * jobs)]:
        old.unlink(missing_ok=True)
    while True:  # judges start side by side
        try:
            (log := folder / f"{step:08}-{role}@{slice}.log").touch(exist_ok=False)
        except FileExistsError:
            step += 1
        else:
            return log
