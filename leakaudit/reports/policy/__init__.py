"""The operator's policy: from what the checks gave to a report with a verdict."""
