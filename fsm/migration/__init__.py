"""Carrying a store of format 1, and what its runs left in git, over to format 2. See docs/format.md."""

from fsm.migration.procedure import migrate

__all__ = ["migrate"]
