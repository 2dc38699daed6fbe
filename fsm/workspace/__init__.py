"""Where turns, proofs and commit hooks run: pooled private checkouts, never the person's own work tree."""
