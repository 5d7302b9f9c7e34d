"""Task folders: the sandbox that each one's files describe, under the same checks as a built one."""
