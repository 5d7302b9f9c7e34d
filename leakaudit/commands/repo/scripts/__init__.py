"""Get the commands that set up a sandbox out of whatever file holds them."""
