"""The check of the task's text, and of the prompts that come with it."""
