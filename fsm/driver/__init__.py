"""The loop that hands each turn to a worker."""
