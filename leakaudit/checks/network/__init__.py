"""Egress three ways: as configured, as probed and as captured."""
