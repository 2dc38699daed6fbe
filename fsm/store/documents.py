"""State as JSON objects by key, and the patches that change them."""

from typing import Any, TypedDict

Document = dict[str, Any]
Documents = dict[str, Document]


class Patch(TypedDict, total=False):
    """`put` replaces the document, then `set` its top-level fields, then `add` appends to list fields."""

    put: Document
    set: dict[str, Any]
    add: dict[str, list[Any]]


def check(documents: Documents, patches: dict[str, Patch]) -> None:
    """Raise ValueError unless `apply` would succeed in full."""
    for key, patch in patches.items():
        if not isinstance(patch, dict) or not patch.keys() <= {"put", "set", "add"}:
            raise ValueError(f"the patch of {key!r} is not an object with only 'put', 'set' and 'add'")
        document = patch.get("put", documents.get(key, {}))
        replaced, added = patch.get("set", {}), patch.get("add", {})
        if not (isinstance(document, dict) and isinstance(replaced, dict) and isinstance(added, dict)):
            raise ValueError(f"'put', 'set' or 'add' in the patch of {key!r} is not an object")
        for field, items in added.items():
            target = replaced.get(field, document.get(field, []))
            if not isinstance(items, list) or not isinstance(target, list):
                raise ValueError(f"the patch of {key!r} adds to {field!r}, which needs a list on both sides")


def apply(documents: Documents, patches: dict[str, Patch]) -> None:
    """A patched document is a new object, so whoever holds the old one sees no change."""
    for key, patch in patches.items():
        document = patch.get("put", documents.get(key, {})) | patch.get("set", {})
        for field, items in patch.get("add", {}).items():
            document[field] = document.get(field, []) + items
        documents[key] = document
