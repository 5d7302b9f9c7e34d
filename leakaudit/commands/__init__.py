"""The commands that are more than one scan. None imports another."""
