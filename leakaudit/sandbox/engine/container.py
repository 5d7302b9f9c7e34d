"""A container as it is now, running or stopped. Nothing in it is run or changed."""

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import docker
import docker.errors

from leakaudit.core.errors import InputError
from leakaudit.core.model import Gap, Note, Target
from leakaudit.core.options import Options, Trait
from leakaudit.core.tar import Entry
from leakaudit.core.text import listing
from leakaudit.sandbox.copied import CopiedLayer
from leakaudit.sandbox.engine import live
from leakaudit.sandbox.engine.archives import copy_path, copy_root
from leakaudit.sandbox.engine.client import connect, shares_files
from leakaudit.sandbox.engine.image import history, layer_folders
from leakaudit.sandbox.engine.mounts import container_mounts, fill_from_container, moved_binds
from leakaudit.sandbox.engine.networks import Details, Topology
from leakaudit.sandbox.engine.processes import add_processes
from leakaudit.sandbox.folder import FolderLayer
from leakaudit.sandbox.image import RunConfig
from leakaudit.sandbox.image_json import shaped
from leakaudit.sandbox.layers import Layer
from leakaudit.sandbox.mounts import Mount, absolute
from leakaudit.sandbox.run import Start, with_options
from leakaudit.sandbox.source import MountContent, Source

_ENGINE_FILES = {
    "/etc/hosts": "HostsPath",
    "/etc/hostname": "HostnamePath",
    "/etc/resolv.conf": "ResolvConfPath",
}
_NEEDS_HOST = "only root on the engine's host can read it"


def open_container(name: str, options: Options, scratch: Path) -> Source:
    with connect() as api:
        try:
            details = api.inspect_container(name)
        except (docker.errors.NotFound, docker.errors.NullResource) as error:
            raise InputError(f"the Docker engine has no container '{name}'") from error
        try:
            source = _read(api, name, details, options, scratch)
            state = api.inspect_container(details["Id"])["State"]
        except docker.errors.APIError as error:
            if error.status_code not in (404, 409):
                raise
            raise InputError(f"the container {name} was removed while it was being read") from error
    if any(state[key] != details["State"][key] for key in ("Running", "StartedAt")):
        source.gaps.append(Gap("the container stopped or started while it was being read: scan it again"))
    elif state["Status"] == "created":
        source.notes.append(Note("the container has never started, so no start-up script has run in it"))
    return source


def _read(api: docker.APIClient, name: str, details: Details, options: Options, scratch: Path) -> Source:
    settings = shaped(details["Config"], "its config", RunConfig).settings(history(api, details["Image"]))
    source = Source(Target("container", name, details["Image"]))
    state = details["State"]
    is_on_host = state["Running"] and shares_files(api)
    points = live.mount_points(state["Pid"], details["Id"]) if is_on_host else None
    add_processes(api, details, source, is_on_host=points is not None)
    # /proc shows the command line of each process to the agent.
    commands = (details.get("Path") or "", *(details.get("Args") or ()))
    source.settings = replace(settings, entry_point=(*commands, *(each.command for each in source.processes)))
    # What is in memory goes first, since it is lost if the container stops.
    mounts = [*container_mounts(details)]
    mounts += _memory(api, details, source, mounts, points, scratch)
    fill_from_container(api, details, source, scratch)
    source.layers = _root(api, details, source, scratch, full_export=options.full_export)
    ignored = options.given(Trait.FIXED_AT_START)
    if ignored:
        flags = listing([f"--{key.replace('_', '-')}" for key in ignored], 6)
        source.notes.append(Note(f"{flags} had no effect: the container's own settings count"))
    start = replace(_start(details), mounts=tuple(mounts), networking=Topology(api).of_container(details))
    source.start = with_options(start, options.without(ignored))
    return source


def _start(details: Details) -> Start:
    host = details["HostConfig"]
    modes = {"pid": host.get("PidMode"), "ipc": host.get("IpcMode"), "uts": host.get("UTSMode")}
    devices = [device["PathOnHost"] for device in host.get("Devices") or ()]
    return Start(
        is_whole=True,
        group_add=tuple(host.get("GroupAdd") or ()),
        env=(("HOSTNAME", details["Config"].get("Hostname") or ""),),
        namespaces={name: mode for name, mode in modes.items() if mode},
        devices=(*devices, *(host.get("DeviceCgroupRules") or ())),
        privileged=bool(host.get("Privileged")),
        cap_add=tuple(host.get("CapAdd") or ()),
        cap_drop=tuple(host.get("CapDrop") or ()),
        security_opt=tuple(host.get("SecurityOpt") or ()),
    )


def _memory(
    api: docker.APIClient,
    details: Details,
    source: Source,
    others: list[Mount],
    points: dict[str, bool] | None,
    scratch: Path,
) -> Iterator[Mount]:
    """Yield each tmpfs, with its content where that can be had."""
    stated = [mount["Destination"] for mount in details.get("Mounts") or () if mount["Type"] == "tmpfs"]
    declared = list(dict.fromkeys(map(absolute, (*stated, *(details["HostConfig"].get("Tmpfs") or ())))))
    running, pid = details["State"]["Running"], details["State"]["Pid"]
    places = None if points is None else [place for place, in_memory in points.items() if in_memory]
    if running and places is None:
        source.gaps += [Gap(f"this tmpfs was not read: {_NEEDS_HOST}", place) for place in declared]
        if _may_have_files_in_memory(api, details):
            source.gaps.append(
                Gap(f"it may have files in memory, which were not read: {_NEEDS_HOST}", "/dev/shm")
            )
    for place in declared if places is None else places:
        if all(other.target != place for other in others):
            yield (mount := Mount("tmpfs", "", place))
            if places is not None:
                layer = CopiedLayer(f"the tmpfs at {place}", scratch / uuid.uuid4().hex)
                live.copy_folder(f"/proc/{pid}/root", place, layer)
                source.fillings[mount] = MountContent(layer)


def _may_have_files_in_memory(api: docker.APIClient, details: Details) -> bool:
    """Ask the container's memory counters, which include the pages of every file that it put in a tmpfs."""
    if details["HostConfig"].get("IpcMode", "").startswith(("host", "container:")):
        return True  # others write to its /dev/shm, and are charged for it
    try:
        counters = api.stats(details["Id"], stream=False)["memory_stats"]["stats"]
        if "shmem" in counters:
            return bool(counters["shmem"])
        # Under cgroup v1 such pages count as cache, but are on neither list of file pages.
        return bool(counters["cache"] > counters["active_file"] + counters["inactive_file"])
    except (docker.errors.APIError, KeyError):  # a rootless engine may have no counters
        return True


def _root(
    api: docker.APIClient, details: Details, source: Source, scratch: Path, *, full_export: bool
) -> list[Layer]:
    by_engine = CopiedLayer("the engine", scratch / "engine-files")
    through_api = moved_binds(api, details) is None
    for path, key in _ENGINE_FILES.items():
        if any(mount.target == path for mount in source.fillings):
            continue
        if through_api:
            copy_path(api, details["Id"], path, by_engine, at=path)
        elif details.get(key):
            with open(details[key], "rb") as file:
                by_engine.put(Entry(path, "file", 0o644), file)
    folders = None if full_export else layer_folders(api, details)
    if folders and len(folders) > 1:
        *image, initial, upper = folders
        written = CopiedLayer("the container", scratch / "writable-layer")
        with contextlib.suppress(live.UnusableLayerFolder):
            live.copy_folder(upper, "/", written, details["GraphDriver"]["Name"])
            lower = [FolderLayer(f"layer {n + 1}", folder, overlay=True) for n, folder in enumerate(image)]
            return [*lower, FolderLayer("the engine", initial, overlay=True), written, by_engine]
    merged = CopiedLayer("the container", scratch / "root")
    copy_root(api, details["Id"], merged)
    source.notes.append(
        Note("files that the image ships and the container has lost were not read: scan the image")
    )
    return [merged, by_engine]
