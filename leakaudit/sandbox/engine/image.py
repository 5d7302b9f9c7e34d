"""An image in the Docker engine. It is never pulled, and no container is made."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import docker
import docker.errors

from leakaudit.core import limits
from leakaudit.core.errors import InputError
from leakaudit.core.model import Note, Target
from leakaudit.sandbox.engine.client import connect, download, shares_files
from leakaudit.sandbox.folder import FolderLayer
from leakaudit.sandbox.image import RunConfig, open_image, require_platform
from leakaudit.sandbox.image_json import shaped
from leakaudit.sandbox.manifests import Platform
from leakaudit.sandbox.source import Source

EXPORT_SECONDS = 1800  # an engine stays silent until it has written the whole image to its own disk
_OVERLAY_DRIVERS = ("overlay2", "fuse-overlayfs")


def open_engine_image(name: str, scratch: Path, *, full_export: bool, platform: str | None = None) -> Source:
    with connect() as api:
        details = required_image(api, name)
        folders = None if full_export else layer_folders(api, details)
        if folders and has_all_layers(folders, details):
            require_platform(shaped(details, "the image", Platform), platform)
            return from_folders(name, details, folders, history(api, details["Id"]))
        export(api, [details["Id"]], scratch / "image.tar")
    source = open_image(str(scratch / "image.tar"), scratch, platform=platform)
    return as_exported(source, name, details["Id"], full_export)


def has_all_layers(folders: list[str], details: dict[str, Any]) -> bool:
    return len(folders) == len(details["RootFS"].get("Layers") or ())


def from_folders(name: str, details: dict[str, Any], folders: list[str], steps: list[str]) -> Source:
    return Source(
        Target("docker", name, details["Id"]),
        [FolderLayer(f"layer {n + 1}", folder, overlay=True) for n, folder in enumerate(folders)],
        shaped(details.get("Config") or {}, "its config", RunConfig).settings(steps),
        engine_image=details["Id"],
    )


def export(api: docker.APIClient, images: list[str], saved: Path) -> None:
    """Have the engine write images to one file.

    Within one export the engine sends a shared layer once.
    """
    query = urlencode({"names": images}, doseq=True)
    with download(api, f"images/get?{query}", EXPORT_SECONDS) as stream, saved.open("wb") as file:
        shutil.copyfileobj(stream, file, limits.MIB)


def as_exported(source: Source, name: str, image: str, is_asked_for: bool) -> Source:
    if not is_asked_for:
        source.notes.append(Note("the image was exported, which is slow: its layer folders cannot be read"))
    return replace(source, target=Target("docker", name, image), engine_image=image)


def required_image(api: docker.APIClient, name: str) -> dict[str, Any]:
    details = find_image(api, name)
    if details is None:
        raise InputError(f"the Docker engine has no image '{name}', and leakaudit never pulls")
    return details


def find_image(api: docker.APIClient, name: str) -> dict[str, Any] | None:
    try:
        details: dict[str, Any] = api.inspect_image(name)
    except (docker.errors.NotFound, docker.errors.NullResource):
        return None
    return details


def history(api: docker.APIClient, image: str) -> list[str]:
    try:
        return [step.get("CreatedBy") or "" for step in reversed(api.history(image))]
    except docker.errors.NotFound:  # a container can outlive its image
        return []


def layer_folders(api: docker.APIClient, details: dict[str, Any]) -> list[str] | None:
    """Return the engine's unpacked layers of an image or a container, lowest first, if they can be used."""
    folders = listed_folders(details)
    return folders if folders is not None and shares_files(api) else None


def listed_folders(details: dict[str, Any]) -> list[str] | None:
    driver = details.get("GraphDriver") or {}
    data = driver.get("Data") or {}
    folders = [folder for folder in [data.get("UpperDir"), *data.get("LowerDir", "").split(":")] if folder]
    usable = driver.get("Name") in _OVERLAY_DRIVERS and all(map(os.path.isdir, folders))
    return folders[::-1] if usable else None
