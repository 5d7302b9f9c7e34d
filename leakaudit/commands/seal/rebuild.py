"""`--rebuild`: build again from the base in a throw-away container, and keep what that changes."""

import posixpath
import tarfile
from pathlib import Path

import docker

from leakaudit.answer.parts import Answer
from leakaudit.answer.sweep import sweep
from leakaudit.checks.shared.sandbox_copy import execute
from leakaudit.commands.seal.edits import with_parents
from leakaudit.commands.seal.plan import SealPlan
from leakaudit.commands.seal.task_tests import ending
from leakaudit.core.errors import InputError
from leakaudit.sandbox.assemble import Assembly
from leakaudit.sandbox.engine.client import connect, download
from leakaudit.sandbox.engine.image import EXPORT_SECONDS
from leakaudit.sandbox.engine.throwaway import Throwaway
from leakaudit.sandbox.pack import pack
from leakaudit.sandbox.run import run_settings
from leakaudit.sandbox.source import Source

_DELETED = 2  # in the engine's list of changes
_WHITEOUT = ".wh."
_OF_THE_ENGINE = {"/dev", "/proc", "/sys", "/.dockerenv", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"}


def rebuilt_layer(plan: SealPlan, repaired: Source, command: str, seconds: int) -> Path:
    """Run the command in the repaired copy, and return a layer with its changes.

    It runs as a Dockerfile's RUN would: with the image's user and variables. The mounts and variables of
    the agent's run are left out, since they may hold the answer and the build could copy it.
    """
    env = plan.env
    env.progress.stage("Rebuilding")
    run = run_settings(repaired.start, repaired.settings)
    assembly = Assembly(repaired, run)
    sandbox = assembly.finish(sweep(assembly.layers, Answer(), env.scratch, env.progress).gaps)
    if not (shell := sandbox.access.locate("bash") or sandbox.access.locate("sh")):
        raise InputError("--rebuild needs a shell, and the sandbox has none")
    with connect() as api, Throwaway(api) as made:
        container = made.container(
            made.imported(pack(sandbox.files, sandbox.files.nodes)),
            entrypoint=[shell, "-c", "read -r line"],  # it waits for a line that never comes
            stdin_open=True,
            hostname="localhost",
            user=run.user or "0",
            working_dir=env.files.workdir,
            environment=dict(run.env),
        )
        made.start(container)
        printed, errors, code = execute(api, container, [shell, "-c", command], seconds)
        api.kill(container)
        if code != 0:
            how = ending(env, code, printed + errors, seconds)
            hint = "" if env.options.quote else " (--quote shows its output)"
            raise InputError(f"--rebuild failed, so nothing was written: {how}{hint}")
        layer = env.scratch / "rebuilt.tar"
        _write_changes(api, container, layer)
    plan.record("rebuild", None, "what --rebuild made from the base was added", command, key="rebuild")
    return layer


def _write_changes(api: docker.APIClient, container: str, path: Path) -> None:
    changes = {
        change["Path"]: change["Kind"]
        for change in api.diff(container) or ()
        if _OF_THE_ENGINE.isdisjoint(with_parents(change["Path"]))
    }
    with (
        download(api, f"containers/{container}/export", EXPORT_SECONDS) as export,
        tarfile.open(fileobj=export, mode="r|") as root,
        tarfile.open(path, "w") as layer,
    ):
        for member in root:
            if posixpath.normpath(f"/{member.name}") in changes:
                layer.addfile(member, root.extractfile(member) if member.isreg() else None)
        deleted = {name for name, kind in changes.items() if kind == _DELETED}
        for name in sorted(deleted):
            if deleted.isdisjoint(with_parents(name)[1:]):
                folder, file = posixpath.split(name.lstrip("/"))
                layer.addfile(tarfile.TarInfo(posixpath.join(folder, _WHITEOUT + file)))
