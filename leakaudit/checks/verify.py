"""`--verify`: run each finding's command as the agent, in a copy of the sandbox that has no network."""

import socket
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import docker
import docker.errors

from leakaudit.checks.verify_output import shows_answer
from leakaudit.core import limits
from leakaudit.core.errors import InputError, Unreadable
from leakaudit.core.examination import Examination
from leakaudit.core.model import Finding, Gap, Severity
from leakaudit.core.rulebook import knowledge
from leakaudit.environment import Environment
from leakaudit.sandbox.engine.client import connect
from leakaudit.sandbox.engine.throwaway import Throwaway, frames
from leakaudit.sandbox.files import below
from leakaudit.sandbox.pack import pack
from leakaudit.sandbox.source import Source

_SECONDS = 60
_MOST_OUTPUT = 4 * limits.WHOLE_FILE
_MOST_TIMEOUTS = 3


def verified(examination: Examination, env: Environment, source: Source) -> Examination:
    """Return the examination with each finding that has a command saying what it printed."""
    results = (result for run in examination.checks.values() for result in run.results)
    # What a probe reached cannot be shown without a network.
    findings = [f for f in results if isinstance(f, Finding) and f.reproduce and f.check != "network"]
    outcomes: dict[int, Finding] = {}
    remarks = list(examination.remarks)
    try:
        for finding, outcome in _run_all(findings, env, source) if findings else ():
            outcomes[id(finding)] = outcome
    except (InputError, Unreadable) as error:
        remarks.append(Gap(f"--verify could not run {'every' if outcomes else 'any'} command: {error}"))
    checks = {
        name: replace(run, results=[outcomes.get(id(result), result) for result in run.results])
        for name, run in examination.checks.items()
    }
    return replace(examination, checks=checks, remarks=remarks)


def _run_all(findings: list[Finding], env: Environment, source: Source) -> Iterator[tuple[Finding, Finding]]:
    if not env.access.has_system:
        raise Unreadable("it needs an image to run in: scan one, with -v for the folder")
    if not (shell := env.access.locate("sh") or env.access.locate("bash")):
        raise Unreadable("the sandbox has no shell")
    env.progress.stage("Verifying", len(findings))
    timeouts = 0
    with connect() as api, Throwaway(api) as made:
        container = copy_of_sandbox(made, env, source, shell)
        for finding in sorted(findings, key=lambda finding: -finding.severity.rank):
            printed, errors, code = execute(api, container, [shell, "-c", finding.reproduce or ""])
            yield finding, _recorded(env, finding, printed, errors, code)
            env.progress.advance(1)
            if (timeouts := timeouts + (code is None)) == _MOST_TIMEOUTS:
                raise Unreadable(f"{timeouts} commands did not end within {_SECONDS} s")


def copy_of_sandbox(made: Throwaway, env: Environment, source: Source, shell: str) -> str:
    """Start a copy of the sandbox, and return the container's id.

    Mounts are copied in, so no command can change them. Privileges beyond the default are left out.
    """
    files, run = env.files, env.run
    places = [
        place for mount, place in env.mounts.items() if mount.kind != "tmpfs" or below("/dev", place) is None
    ]
    in_memory = [node for node in files.nodes if node.mount and below("/dev", node.path) and node.content]
    if image := source.engine_image:
        mounted = [node for place in places if (top := files.get(place)) for node in top.walk()]
    else:
        image, mounted = made.imported(pack(files, files.nodes)), []
    # An empty volume hides what the image has there, as the mount does.
    covers = [
        {"Type": "volume", "Target": place, "VolumeOptions": {"NoCopy": True}}
        for place in (places if mounted else ())
        if (top := files.get(place)) and top.children is not None and top.mount
    ]
    if in_memory:
        covers.append({"Type": "volume", "Target": "/dev/shm", "VolumeOptions": {"NoCopy": True}})
    container = made.container(
        image,
        # It waits for a line that never comes.
        entrypoint=[shell, "-c", "read -r line", "verify", *env.image.entry_point],
        stdin_open=True,
        hostname="localhost",  # sudo looks the name up
        user=run.user or "0",
        working_dir=run.workdir,
        environment=dict(run.env),
        host_config={
            "mounts": covers,
            "group_add": list(run.group_add),
            "cap_drop": sorted(set(knowledge("privileges")["capabilities"]["default"]) - run.capabilities),
            "security_opt": ["no-new-privileges"] if run.no_new_privileges else [],
            "pids_limit": 512,
            "mem_limit": 4 * limits.GIB,
        },
    )
    if mounted or in_memory:
        made.fill(container, pack(files, list(dict.fromkeys([*mounted, *in_memory]))))
    made.start(container)
    return container


def execute(
    api: docker.APIClient, container: str, command: list[str], seconds: int = _SECONDS
) -> tuple[bytes, bytes, int | None]:
    """Return a command's standard output, its standard error, and its exit code if it ended."""
    execution = api.exec_create(container, command)["Id"]
    stream: Any = api.exec_start(execution, socket=True)
    try:
        data = b"".join(_until_deadline(getattr(stream, "_sock", stream), seconds))
    finally:
        stream.close()
    for _ in range(20):  # the engine closes the stream a moment before it records the code
        if (code := api.exec_inspect(execution)["ExitCode"]) is not None:
            break
        time.sleep(0.05)
    return b"".join(frames(data, b"\1")), b"".join(frames(data, b"\2")), code


def _until_deadline(channel: socket.socket, seconds: int) -> Iterable[bytes]:
    deadline, room = time.monotonic() + seconds, _MOST_OUTPUT
    while room > 0 and (left := deadline - time.monotonic()) > 0:
        channel.settimeout(left)
        try:
            chunk = channel.recv(limits.MIB)
        except TimeoutError:
            return
        if not chunk:
            return
        room -= len(chunk)
        yield chunk


def _recorded(env: Environment, finding: Finding, printed: bytes, errors: bytes, code: int | None) -> Finding:
    details = {**finding.details, "exit_code": code}
    ending = "did not end" if code is None else f"ended with {code}"
    if "role" not in details and finding.severity != Severity.CRITICAL:
        return replace(
            finding, details=details, evidence=f"{finding.evidence} [the command was run and {ending}]"
        )
    details["verified"] = shows_answer(env, printed, finding)
    outcome = "verified: the command printed it"
    if not details["verified"]:
        complaint = errors.decode(errors="replace").strip().partition("\n")[0] if env.options.quote else ""
        outcome = f"not verified: the command {ending} without printing it"
        if complaint:
            outcome += f": {env.answer.mask(complaint)[:120]}"
    return replace(finding, details=details, evidence=f"{finding.evidence} [{outcome}]")
