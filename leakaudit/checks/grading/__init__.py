"""Whether the score can be trusted: what a grader does, and what the agent can do to it."""
