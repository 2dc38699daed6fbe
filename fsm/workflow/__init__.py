"""The facade: observe, let the machines decide, record, act."""
