"""The set-up files as `fsm status` sees them. If they are as confirmed, nothing is parsed or imported."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from fsm.errors import Action, InputError, Reason
from fsm.reading import read_text
from fsm.store.location import Location

MAX_POLICY = 100_000


class PolicyOnDisk(NamedTuple):
    problems: tuple[Reason, ...] = ()
    names_workers: bool = False


def set_up_files(where: Location) -> list[Path]:
    return [path for path in (where.policy, *sorted((where.agent / "roles").glob("*.md"))) if path.is_file()]


def set_up_digest(where: Location) -> str:
    texts = {path.name: read_text(path, MAX_POLICY) for path in set_up_files(where)}
    return hashlib.sha256(json.dumps(texts, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def invalid_policy(cause: object) -> Reason:
    return Reason("policy-invalid", str(cause), "Correct the file. `fsm verify` checks it.", Action.ASK)


def names_workers(policy: dict[str, Any]) -> bool:
    return bool(policy.get("workers") or any(policy.get("roles", {}).values()))


@lru_cache(maxsize=8)
def _parsed(where: Location, _digest: str) -> dict[str, Any]:
    from fsm.store.codec import dump
    from fsm.store.policy_file import read_policy

    return dict(dump(read_policy(where)))


def policy_on_disk(where: Location, run: dict[str, Any]) -> PolicyOnDisk:
    """No extension is run."""
    if not where.policy.exists():
        return PolicyOnDisk()
    try:
        digest = set_up_digest(where)
        is_the_runs = digest == run.get("setup", {}).get("digest") and not run.get("one_off")  # which adds workers
        policy = run["policy"] if is_the_runs else _parsed(where, digest)
    except InputError as error:
        return PolicyOnDisk((invalid_policy(error),))
    missing = (path for path in policy.get("extensions", ()) if not (where.root / path).is_file())
    problems = tuple(invalid_policy(f"{where.policy}: extensions: there is no file {path}") for path in missing)
    return PolicyOnDisk(problems, names_workers(policy))
