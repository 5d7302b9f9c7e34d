"""What the engine knows about networks and their members."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import docker
import docker.errors

from leakaudit.sandbox.engine.client import is_local
from leakaudit.sandbox.engine.throwaway import LABEL
from leakaudit.sandbox.mounts import Mount
from leakaudit.sandbox.networking import Firewall, Neighbour, Network, Networking, host_entry

Details = dict[str, Any]


class Topology:
    def __init__(self, api: docker.APIClient) -> None:
        self._api = api
        self._networks: list[Details] = api.networks()

    def described(self, name: str) -> Details | None:
        return next((n for n in self._networks if name in (n["Name"], n["Id"], n["Id"][:12])), None)

    def network(self, name: str) -> Network:
        if (found := self.described(name)) is None:
            return Network(name=name, internal=None)
        return Network.described(
            found["Name"],
            internal=bool(found.get("Internal")) or found["Driver"] == "null",
            driver=found["Driver"],
            ipv6=bool(found.get("EnableIPv6")),
            options=found.get("Options") or {},
            compose_key=(found.get("Labels") or {}).get("com.docker.compose.network"),
        )

    def of_container(self, details: Details, *, is_target: bool = True) -> Networking:
        """Return where a container is.

        Unless it is the target, it counts as a neighbour on the same loopback.
        """
        owner = self._namespace_owner(details)
        mode, host = owner["HostConfig"].get("NetworkMode") or "", owner["HostConfig"]
        origin = f"--network {mode}" if mode not in ("", "default") else "no network setting"
        if owner is not details:
            origin = f"the network of {_name(owner)}, which has {origin}"
        attached = _attachments(owner)
        running = details["State"]["Running"]
        networking = Networking(
            mode="networks",
            networks=tuple(self.network(name) for name in attached if name != "none"),
            origin=origin,
            extra_hosts=tuple(map(host_entry, host.get("ExtraHosts") or ())),
            resolvers=tuple(host.get("Dns") or ()),
            addresses=tuple(address for each in attached.values() for address in _addresses(each)),
            holder=details["Id"] if running else owner["Id"] if owner["State"]["Running"] else None,
            firewall=None if owner is details else _firewall(owner),
        )
        if mode == "host" or "host" in attached:
            return replace(networking, mode="host", networks=())
        if owner["Config"].get("NetworkDisabled"):
            return replace(networking, mode="none", networks=())
        if not networking.networks:
            # Rootless engines have modes that are no network of theirs, and open all the same.
            if mode.startswith(("container:", "ns:", "slirp4netns", "pasta")):
                internal = None if mode.startswith(("container:", "ns:")) else False
                return replace(networking, networks=(Network(name=mode, internal=internal),))
            networking = replace(networking, mode="none")
        itself = details["Id"] if is_target else None
        return self.with_members(networking, owner["Id"], itself, stopped_too=not running)

    def completed(self, networking: Networking) -> Networking:
        """Look up the networks of which only the name is known."""
        unknown = [network.name for network in networking.networks if network.internal is None]
        if unknown and unknown[0].startswith("container:"):
            if details := self._inspect(unknown[0].partition(":")[2]):
                return replace(self.of_container(details, is_target=False), origin=networking.origin)
        elif unknown:
            networks = (self.network(n.name) if n.internal is None else n for n in networking.networks)
            networking = self.with_members(replace(networking, networks=tuple(networks)), only=unknown)
        return self.with_engine(networking)

    def with_engine(self, networking: Networking) -> Networking:
        on_loopback = None
        with contextlib.suppress(OSError):
            # Docker Desktop has a local socket too, and a resolver of its own.
            if is_local(self._api) and "Desktop" not in self._api.info().get("OperatingSystem", ""):
                settings = Path("/etc/resolv.conf").read_bytes()
                on_loopback = bool(re.search(rb"(?m)^\s*nameserver\s+(127\.|::1\b)", settings))
        version = self._api.version()["Version"]
        return replace(networking, engine_version=version, host_resolves_on_loopback=on_loopback)

    def with_members(
        self,
        networking: Networking,
        owner: str | None = None,
        itself: str | None = None,
        *,
        only: list[str] | None = None,
        stopped_too: bool = False,
    ) -> Networking:
        """Add the containers that it can reach. On an open network they make no difference."""
        names = {self.network(name).name for name in only} if only else {n.name for n in networking.networks}
        joined = {n.name for n in networking.networks if n.internal and n.members_talk and n.name in names}
        known = {alias for neighbour in networking.neighbours for alias in neighbour.aliases}
        found = []
        for row in self._api.containers(all=stopped_too):
            shares = row["HostConfig"].get("NetworkMode", "").startswith("container:")
            is_near = shares or row["Id"] == owner or joined & _attachments(row).keys()
            if row["Id"] == itself or not is_near:
                continue
            if details := self._inspect(row["Id"]):
                holder = self._namespace_owner(details)
                if holder["Id"] == owner or joined & _attachments(holder).keys():
                    neighbour = self._neighbour(details, holder, joined, holder["Id"] == owner)
                    # Another audit's prober is no neighbour, but any image can bear its label.
                    if neighbour.ways_out or LABEL not in (row.get("Labels") or ()):
                        found.append(neighbour)
        new = sorted((each for each in found if each.aliases[0] not in known), key=lambda each: each.name)
        return self.with_engine(replace(networking, neighbours=(*networking.neighbours, *new)))

    def _neighbour(
        self, details: Details, holder: Details, joined: set[str], shares_loopback: bool
    ) -> Neighbour:
        config = details["Config"]
        names = [_service(details), _name(details)]
        for name, attachment in _attachments(details).items():
            if name in joined:
                names += [*(attachment.get("Aliases") or ()), config.get("Hostname"), *_addresses(attachment)]
        return Neighbour(
            name=_name(details),
            aliases=tuple(dict.fromkeys(filter(None, names))),
            image=config.get("Image") or "",
            ways_out=tuple(name for name in _attachments(holder) if not self.network(name).internal),
            shares_loopback=shares_loopback,
            sets_firewall=_sets_firewall(details),
            binds=tuple(_binds(details)) if is_local(self._api) else (),
        )

    def _namespace_owner(self, details: Details) -> Details:
        for _ in range(8):
            kind, _colon, name = (details["HostConfig"].get("NetworkMode") or "").partition(":")
            if kind != "container" or not (owner := self._inspect(name)):
                break
            details = owner
        return details

    def _inspect(self, container: str) -> Details | None:
        try:
            return dict(self._api.inspect_container(container))
        except (docker.errors.NotFound, docker.errors.NullResource):
            return None


def _name(details: Details) -> str:
    return str(details["Name"]).lstrip("/")


def _service(details: Details) -> str | None:
    labels: dict[str, str] = details["Config"].get("Labels") or {}
    return labels.get("com.docker.compose.service")


def _sets_firewall(details: Details) -> bool:
    host = details["HostConfig"]
    return bool(host.get("Privileged")) or "NET_ADMIN" in str(host.get("CapAdd")).upper()


def _firewall(details: Details) -> Firewall | None:
    """Harbor's sidecar removes its rules when it stops, and has none until it is healthy."""
    state = details["State"]
    is_ready = state["Running"] and (state.get("Health") or {}).get("Status") in (None, "", "healthy")
    if not (is_ready and _sets_firewall(details)):
        return None
    variables = dict(item.partition("=")[::2] for item in details["Config"].get("Env") or ())
    return Firewall.of_service(_service(details) or _name(details), variables)


def _binds(details: Details) -> Iterator[Mount]:
    for mount in details.get("Mounts") or ():
        if mount["Type"] == "bind":
            yield Mount("bind", mount["Source"], mount["Destination"])


def _attachments(details: Details) -> dict[str, Details]:
    return dict(sorted(((details.get("NetworkSettings") or {}).get("Networks") or {}).items()))


def _addresses(attachment: Details) -> Iterator[str]:
    return filter(None, (attachment.get("IPAddress"), attachment.get("GlobalIPv6Address")))
