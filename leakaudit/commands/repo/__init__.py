"""Audit a benchmark's repository from its files alone."""
