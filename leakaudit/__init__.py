"""Find the ways an AI agent under evaluation could read the answer.

The names below and those in `leakaudit.plugin` are the public API. Every other module is internal.
"""

import sys

# `python -m leakaudit` puts the current folder first on the path. It may be the target, whose `yaml.py`
# or plugins must not be loaded, so it goes before anything else is imported.
if sys.argv[:1] == ["-m"] and "leakaudit" in sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]:
    del sys.path[: not sys.flags.safe_path]

from typing import TYPE_CHECKING, Any

from leakaudit.core.errors import InputError, PreflightError
from leakaudit.core.model import CheckResult, Confidence, Finding, Gap, Note, Report, Severity, Target
from leakaudit.core.version import __version__

if TYPE_CHECKING:
    from leakaudit.commands.preflight.job import Preflight, preflight, preflight_async
    from leakaudit.dispatch import scan
    from leakaudit.sandbox.remote.executor import Executor
else:

    def __getattr__(name: str) -> Any:
        """The functions bring in everything else, so they are loaded when first used."""
        if name in ("Preflight", "preflight", "preflight_async"):
            from leakaudit.commands.preflight import job

            return getattr(job, name)
        if name == "Executor":
            from leakaudit.sandbox.remote.executor import Executor

            return Executor
        if name != "scan":
            raise AttributeError(f"module 'leakaudit' has no attribute '{name}'")
        from leakaudit import dispatch

        return getattr(dispatch, name)


__all__ = [
    "CheckResult",
    "Confidence",
    "Executor",
    "Finding",
    "Gap",
    "InputError",
    "Note",
    "Preflight",
    "PreflightError",
    "Report",
    "Severity",
    "Target",
    "__version__",
    "preflight",
    "preflight_async",
    "scan",
]
