"""The check for copies of the answer that are neither mounted nor diffs."""
