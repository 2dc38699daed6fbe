"""Durable state under `.agent/`: a synced journal, its snapshots and its locks. See docs/format.md."""
