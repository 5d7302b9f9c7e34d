"""The pre-flight check inside a harness. Only the harness that asks for one of these modules loads it."""
