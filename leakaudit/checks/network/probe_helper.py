"""Run the prober in a throw-away container on the sandbox's networks.

Its image has this machine's Python and nothing of the target, so the sandbox needs no program of its own.
"""

import io
import json
import os
import platform
import subprocess
import sys
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import docker

from leakaudit.checks.network import prober
from leakaudit.checks.network.probe_target import ProbeTarget
from leakaudit.core.errors import InputError, Unreadable
from leakaudit.sandbox.engine.client import connect
from leakaudit.sandbox.engine.throwaway import Throwaway
from leakaudit.sandbox.networking import Networking

_DEADLINE = 90
_LIBRARIES = "/probe-libraries"
_PROGRAM = "/prober.py"


def run_probes(
    targets: Sequence[ProbeTarget], proxies: Mapping[str, str], networking: Networking, user: str
) -> dict[ProbeTarget, list[dict[str, Any]]]:
    """Return the attempts on each target that got a verdict in time.

    Raises `Unreadable` if none could be made.
    """
    request = json.dumps({"targets": [asdict(target) for target in targets], "proxies": proxies})
    try:
        with connect() as api, Throwaway(api) as made:
            if sys.platform != "linux" or api.info().get("Architecture") != platform.machine():
                raise Unreadable("leakaudit must run on Linux, on the same kind of processor as the engine")
            archive, python = _python_image()
            container = made.container(
                made.imported([archive]),
                entrypoint=[*python, "-S", "-P", _PROGRAM, request],
                user=user,
                environment={"PYTHONHOME": f"{sys.base_prefix}:{sys.base_exec_prefix}", "PYTHONUTF8": "1"},
                host_config={"cap_drop": ["ALL"], "read_only": True, **_position(api, networking)},
            )
            for network in networking.networks[1:] if not networking.holder else ():
                api.connect_container_to_network(container, network.name)
            lines = made.output(container, _DEADLINE).decode(errors="replace").splitlines()
    except InputError as error:
        raise Unreadable(str(error)) from error
    rows = [json.loads(line) for line in lines if line.startswith('{"target"')]
    if not rows:
        raise Unreadable(f"the prober gave no result: {lines[-1] if lines else 'it ran out of time'}")
    return {targets[row["target"]]: row["attempts"] for row in rows}


def _position(api: docker.APIClient, networking: Networking) -> dict[str, Any]:
    if networking.holder:
        return {"network_mode": f"container:{networking.holder}"}
    existing = {name for network in api.networks() for name in (network["Name"], network["Id"])}
    for network in networking.networks:
        if network.name not in existing:
            raise Unreadable(f"the engine has no network {network.name}: start the sandbox, then probe it")
    return {
        "network_mode": networking.networks[0].name if networking.networks else networking.mode,
        "dns": list(networking.resolvers),
        "extra_hosts": [f"{name}:{address}" for name, address in networking.extra_hosts],
    }


def _python_image() -> tuple[bytes, list[str]]:
    """Return a root file system with what the prober loads, and the command that starts Python in it."""
    python = os.path.realpath(sys.executable)
    listed = subprocess.run(
        [python, "-I", "-S", "-X", "utf8", prober.__file__], capture_output=True, timeout=60
    )
    if listed.returncode:
        raise Unreadable(
            f"this Python cannot run the prober: {listed.stderr.decode(errors='replace')[-200:]}"
        )
    paths = [Path(path) for path in json.loads(listed.stdout) if path != prober.__file__]
    libraries = [path for path in paths if ".so" in path.name and path.name.startswith(("lib", "ld-"))]
    # The loader asks for a library by the name of a link to it.
    names = {
        link.name: link.resolve()
        for folder in {library.parent for library in libraries}
        for link in folder.glob("*.so*")
        if link.name.partition(".so")[0].startswith(("lib", "ld-")) and link.resolve() in libraries
    }
    files = {str(path): path for path in paths if path not in libraries} | {_PROGRAM: Path(prober.__file__)}
    files |= {f"{_LIBRARIES}/{name}": path for name, path in names.items()}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        first_names: dict[Path, str] = {}
        for name, path in files.items():
            member = tarfile.TarInfo(name.lstrip("/"))
            member.mode = 0o755
            if first_names.setdefault(path, name) == name:
                member.size = path.stat().st_size
                with path.open("rb") as content:
                    tar.addfile(member, content)
            else:
                member.type, member.linkname = tarfile.SYMTYPE, first_names[path]
                tar.addfile(member)
    loader = next((library.name for library in libraries if library.name.startswith("ld-")), None)
    through = [f"{_LIBRARIES}/{loader}", "--library-path", _LIBRARIES] if loader else []
    return archive.getvalue(), [*through, python]
