"""An image with the real Claude Code and Codex, from the folder where pip put their makers' packages.

Start them only with `--rehearse`, or else without a network, with an empty home and with a dummy key.
"""

import contextlib
import io
import os
import tarfile
import tempfile
from pathlib import Path

import pytest

from fixtures import system
from leakaudit.sandbox.engine.throwaway import Throwaway

_PROGRAMS = {
    "opt/claude/claude": "claude_agent_sdk/_bundled/claude",
    "opt/codex/bin/codex": "codex_cli_bin/bin/codex",
    "opt/codex/bin/codex-code-mode-host": "codex_cli_bin/bin/codex-code-mode-host",
    "opt/codex/codex-path/rg": "codex_cli_bin/codex-path/rg",
    "opt/codex/codex-resources/bwrap": "codex_cli_bin/codex-resources/bwrap",
    "opt/codex/codex-package.json": "codex_cli_bin/codex-package.json",
}
_LINKS = {"usr/bin/claude": "/opt/claude/claude", "usr/bin/codex": "/opt/codex/bin/codex"}


def packages():
    folder = os.environ.get("LEAKAUDIT_AGENTS")
    if not folder or system.missing(["bash"]):
        pytest.skip("set LEAKAUDIT_AGENTS to a folder with claude-agent-sdk and openai-codex-cli-bin")
    return Path(folder)


@contextlib.contextmanager
def image(engine):
    """Busybox, bash, `claude` and `codex`. The users are root and `agent`, who owns /work."""
    folder = packages()
    with tempfile.TemporaryFile() as archive, Throwaway(engine.client.api) as made:
        with tarfile.open(fileobj=archive, mode="w") as tar:
            with tarfile.open(fileobj=io.BytesIO(system.system_layer("bash"))) as base:
                for member in base:
                    tar.addfile(member, base.extractfile(member) if member.isfile() else None)
            for name, path in _PROGRAMS.items():
                tar.add(folder / path, name, filter=_public)
            for library in system.libraries([folder / _PROGRAMS["opt/claude/claude"]]):
                if library.startswith("/lib/") and f"usr{library}" not in tar.getnames():
                    tar.add(os.path.realpath(library), f"usr{library}", filter=_public)
            for name, target in _LINKS.items():
                link = tarfile.TarInfo(name)
                link.type, link.linkname = tarfile.SYMTYPE, target
                tar.addfile(link)
            work = tarfile.TarInfo("work")
            work.type, work.mode, work.uid, work.gid = tarfile.DIRTYPE, 0o755, system.AGENT, system.AGENT
            tar.addfile(work)
        archive.seek(0)
        yield made.imported(iter(lambda: archive.read(1 << 20), b""))


def _public(member):
    member.mode, member.uid, member.gid = 0o755, 0, 0
    return member
