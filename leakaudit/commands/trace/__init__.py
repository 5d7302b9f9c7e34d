"""Finished runs: which of them went for the answer, saw it, and used it."""
