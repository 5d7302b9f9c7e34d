"""Agents: a folder for each one's settings and transcripts, and the logs of their model gateways."""
