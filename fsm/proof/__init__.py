"""`prove` and its findings. It knows nothing of runs, plans or models."""
