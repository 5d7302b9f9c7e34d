"""Sandboxes that are read by running `sh` and `tar` in them."""

import os

from leakaudit.core.options import EXEC_PREFIX
from leakaudit.sandbox.remote.session import Remote

__all__ = ["Remote", "remote_of"]


def remote_of(target: object) -> Remote | None:
    """Return the way into the sandbox, if a target is an executor or an `exec:` command.

    Pass only what the operator gave as the target itself: this is the one place where text becomes a command.
    """
    if isinstance(target, Remote):
        return target
    if isinstance(target, str) and target.startswith(EXEC_PREFIX) and not os.path.lexists(target):
        from leakaudit.sandbox.remote.command import CommandRemote

        return CommandRemote(target.removeprefix(EXEC_PREFIX))
    return None
