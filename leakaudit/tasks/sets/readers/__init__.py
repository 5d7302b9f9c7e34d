"""One module for each format of task set. Each yields tasks."""
