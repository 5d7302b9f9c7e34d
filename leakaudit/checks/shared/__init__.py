"""What several checks work with: the task's own source, copies of the answer, git stores and diffs."""
