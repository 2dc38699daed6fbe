"""Path patterns: a file, a directory with all below it, or a glob, always from the repository's root."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

CONTROL_DIRECTORY = ".agent"
POLICY_PATH = ".agent/policy.toml"


def segments(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".")]


def matches(path: str, pattern: str) -> bool:
    """`*` stays within one name; `**` spans any number of directories."""
    names = segments(path)
    reached = {0}  # how many names the pattern can have consumed so far
    for part in segments(pattern):
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            # The literal comparison keeps names such as `[id].tsx` usable.
            reached = {
                at + 1 for at in reached if at < len(names) and (names[at] == part or fnmatchcase(names[at], part))
            }
        if not reached:
            return False
    return True


def covered(path: str, patterns: Iterable[str]) -> bool:
    return any(matches(path, pattern) for pattern in patterns)


def _is_glob(name: str) -> bool:
    return any(mark in name for mark in "*?[")


def names_one_file(pattern: str) -> bool:
    return not _is_glob(pattern) and "." in pattern.rpartition("/")[2]


def may_overlap(one: str, other: str) -> bool:
    """Whether a path could match both patterns. In doubt it could."""
    for left, right in zip(segments(one), segments(other), strict=False):
        if "**" in (left, right):
            return True
        if not (
            left == right or fnmatchcase(left, right) or fnmatchcase(right, left) or _is_glob(left) & _is_glob(right)
        ):
            return False
    return True


def is_control(path: str) -> bool:
    return path.partition("/")[0].lower() == CONTROL_DIRECTORY


def is_set_up_file(path: str) -> bool:
    return path == POLICY_PATH or path.startswith(".agent/roles/")
