"""What audits leave for later ones, on disk and in memory: for `suite` and for `preflight`."""
