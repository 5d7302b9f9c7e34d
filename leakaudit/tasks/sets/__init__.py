"""A task set in any format as one plan for each task: `readers/` makes tasks, and `plans` adds the flags."""
