"""Where a harness starts containers and agents, and with which settings."""
