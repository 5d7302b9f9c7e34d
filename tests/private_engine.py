"""An engine of the tests' own, which .ci/private-engine unpacks and runs. It has no network."""

import contextlib
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import docker

_SCRIPT = Path(__file__).parents[1] / ".ci" / "private-engine"
_START_SECONDS = 120


@dataclass(frozen=True)
class PrivateEngine:
    client: docker.DockerClient
    variables: dict[str, str]  # with which a program uses this engine and its command-line clients


@contextlib.contextmanager
def running(programs):
    """Start the engine that was unpacked into `programs`. It starts empty, and leaves nothing behind."""
    # Not pytest's own folder: a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="engine-") as state, open(f"{state}/log", "w+") as log:
        variables = {
            "PATH": f"{programs}/bin:{os.environ['PATH']}",
            "DOCKER_CONFIG": f"{programs}/client",
            "DOCKER_HOST": f"unix://{state}/sock",
        }
        daemon = subprocess.Popen([_SCRIPT, "run", programs, state], stdout=log, stderr=log)
        try:
            with contextlib.closing(_connect(variables["DOCKER_HOST"], daemon, log)) as client:
                try:
                    yield PrivateEngine(client, variables)
                finally:
                    for container in client.api.containers():  # the daemon would wait for each one
                        with contextlib.suppress(docker.errors.APIError):
                            client.api.kill(container["Id"])
        finally:
            daemon.terminate()
            daemon.wait()


def _connect(address, daemon, log):
    deadline = time.monotonic() + _START_SECONDS
    while daemon.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(docker.errors.DockerException):
            return docker.DockerClient(address)
        time.sleep(0.2)
    raise RuntimeError(f"the private engine did not start:\n{Path(log.name).read_text()[-2000:]}")
