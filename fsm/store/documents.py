"""State as JSON objects by key, and the patches that change them."""

from typing import Any, TypedDict

Documents = dict[str, dict[str, Any]]


class Patch(TypedDict, total=False):
    """`set` replaces top-level fields, then `add` appends to list fields. A new key creates a document."""

    set: dict[str, Any]
    add: dict[str, list[Any]]


def check(documents: Documents, patches: dict[str, Patch]) -> None:
    """Raise ValueError unless `apply` would succeed in full."""
    for key, patch in patches.items():
        if not isinstance(patch, dict) or not patch.keys() <= {"set", "add"}:
            raise ValueError(f"the patch of {key!r} is not an object with only 'set' and 'add'")
        replaced, added = patch.get("set", {}), patch.get("add", {})
        if not isinstance(replaced, dict) or not isinstance(added, dict):
            raise ValueError(f"'set' or 'add' in the patch of {key!r} is not an object")
        for field, items in added.items():
            target = replaced.get(field, documents.get(key, {}).get(field, []))
            if not isinstance(items, list) or not isinstance(target, list):
                raise ValueError(f"the patch of {key!r} adds to {field!r}, which needs a list on both sides")


def apply(documents: Documents, patches: dict[str, Patch]) -> None:
    """Change `documents` in place, so that the cost is the patch's and not the document's."""
    for key, patch in patches.items():
        document = documents.setdefault(key, {})
        document.update(patch.get("set", {}))
        for field, items in patch.get("add", {}).items():
            document.setdefault(field, []).extend(items)
