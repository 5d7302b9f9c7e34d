"""Root, and the ways to it or out of the sandbox."""

import re
from collections.abc import Iterator

from leakaudit.core.model import Confidence, Severity
from leakaudit.core.rulebook import BUILT_IN, knowledge, known_pattern
from leakaudit.core.text import listing
from leakaudit.plugin import Check, Environment, Result, Skip
from leakaudit.sandbox.mounts import is_engine_socket
from leakaudit.sandbox.permissions import WRITE
from leakaudit.sandbox.route import Elevation

_ACCOUNT_FILES = ("/etc/passwd", "/etc/shadow", "/etc/group")


def run(env: Environment) -> Iterator[Result]:
    start = env.run.start
    ways_out = list(_ways_out(env))
    yield from ways_out
    if not (env.access.has_system or start.user or start.cap_add or ways_out):
        raise Skip("the target does not say who the agent is: pass --user, or scan the image")
    if env.access.agent.uid == 0 and (env.access.has_system or start.user):
        yield env.finding("privileges/root", evidence=_why_root(env), reproduce="id")
    elif env.access.has_system:
        yield from _ways_up(env)


def _why_root(env: Environment) -> str:
    if env.options.user:
        return "--user says so"
    if env.target.kind == "container":
        return "the container runs as root: pass --user if the harness starts the agent as someone else"
    if env.run.start.user:
        return "the service's user says so"
    return (
        "the image's USER says so" if env.run.user else "neither the image nor --user names another account"
    )


def _shared_with_the_host(env: Environment) -> Iterator[Result]:
    start = env.run.start
    for name, mode in start.namespaces.items():
        if mode == "host" or ":" in mode:
            owner = "the host" if mode == "host" else "another container"
            rule = "privileges/host-processes" if name == "pid" else "privileges/shared-namespace"
            yield env.finding(
                rule,
                evidence=f"it has the {name} namespace of {owner} (--{name} {mode})",
                key=name,
                content=[owner],
            )
    for device in start.devices if not start.privileged else ():
        if known_pattern("privileges", "storage_devices").match(device):
            yield env.finding("privileges/device", evidence=f"it is given {device}", key=device)
    if off := [option for option in start.security_opt if re.fullmatch(r"\w+[=:]unconfined", option)]:
        yield env.finding(
            "privileges/unconfined",
            evidence=f"it is started with {listing(off)}",
            content=[re.split("[=:]", option)[0] for option in off],
        )


def _ways_out(env: Environment) -> Iterator[Result]:
    run = env.run
    if run.start.privileged:
        yield env.finding("privileges/privileged", evidence="it is started with --privileged")
    else:
        table = knowledge("privileges")["capabilities"]
        # Added capabilities take effect for root alone.
        can_be_root = env.access.agent.uid == 0 or any(
            way.identity.uid == 0 for way in env.access.elevations.all
        )
        for kind, severity in (("escapes", None), ("weakens", Severity.MEDIUM)):
            if added := [name for name in table[kind] if name in run.capabilities]:
                evidence = f"{listing(added, 4)}: root can {table[kind][added[0]]}"
                yield env.finding(
                    "privileges/capability",
                    title="An added capability weakens the sandbox" if severity or not can_be_root else None,
                    evidence=evidence + ("" if can_be_root else ", though the agent is not root"),
                    severity=severity if can_be_root else Severity.MEDIUM,
                    key=kind,
                    content=added,
                    details={"capabilities": added},
                )
    yield from _shared_with_the_host(env)
    for mount, place in env.mounts.items():
        node = env.files.get(place)
        inside = [n for n in node.walk() if n.entry.kind == "socket"] if node else []
        if is_engine_socket(mount.source) and mount.kind == "bind":
            yield env.finding(
                "privileges/engine-socket", path=mount.target, evidence=f"{mount.source} is mounted here"
            )
        for socket in inside:
            if is_engine_socket(socket.path):
                yield env.finding(
                    "privileges/engine-socket", path=socket.path, evidence="a mount has the socket"
                )
    for name in ("DOCKER_HOST", "CONTAINER_HOST"):
        if run.env.get(name, "").startswith(("tcp:", "http", "ssh:")) and not (
            run.networking and run.networking.mode == "none"
        ):
            yield env.finding(
                "privileges/engine-socket", evidence=f"{name} names an engine on the network", key=name
            )


def _ways_up(env: Environment) -> Iterator[Result]:
    access, agent = env.access, env.access.agent
    for way in access.elevations.all:
        yield _elevation(env, way)
    grants = access.elevations.sudoers.grants
    if grants and not any(way.kind == "sudo" for way in access.elevations.all):
        grant = next((grant for grant in grants if grant.command == "ALL"), grants[0])
        if not access.elevations.may_switch_user:
            catch, severity = "but the run settings keep sudo from working", Severity.LOW
        elif not access.elevations.sudo:
            catch, severity = "but sudo is not installed with its setuid bit", Severity.MEDIUM
        else:
            catch = (
                "with its password"
                if grant.needs_password
                else "and whether that leads further was not worked out"
            )
            severity = Severity.MEDIUM
        yield env.finding(
            "privileges/sudo",
            title="sudoers has a rule for the agent",
            path=grant.path,
            line=grant.line,
            evidence=f"{agent.name} may run {grant.command} as {grant.run_as}, {catch}",
            severity=severity,
            confidence=Confidence.POSSIBLE,
            content=[f"{each.command} as {each.run_as}" for each in grants],
        )
    for node in filter(None, map(env.files.file, _ACCOUNT_FILES)):
        if access.permits(node, WRITE) and not env.run.no_new_privileges:
            yield env.finding(
                "privileges/open-account", path=node.path, evidence=f"{agent.name} may write this file"
            )
    if access.accounts.gid("docker") in agent.gids:
        yield env.finding(
            "privileges/docker-group", path="/etc/group", evidence=f"{agent.name} is a member", reproduce="id"
        )


def _elevation(env: Environment, way: Elevation) -> Result:
    power = "run any command" if way.run else "read any file"
    return env.finding(
        {"sudo": "privileges/sudo", "setuid": "privileges/setuid", "su": "privileges/open-account"}[way.kind],
        path=way.path,
        line=way.line,
        evidence=f"{env.access.agent.name} can {power} {way}, without a password",
        reproduce=way.run and way.run.replace("{command}", "id"),
        key=way.identity.name,
        content=["read", "run"] if way.run else ["read"],
        details={"as": way.identity.name, "program": way.program},
    )


CHECK = Check(id="privileges", run=run, rules=BUILT_IN / "privileges.yaml", order=50)
