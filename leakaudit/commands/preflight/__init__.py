"""Audit the sandbox of a trial, from the harness that started it."""
