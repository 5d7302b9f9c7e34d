"""The check of git stores: the answer in any object, and whatever lies beyond the base."""
