"""Tasks in any format, with their answers and their harnesses' settings, for `repo`, `suite` and `trace`."""
