"""Look at what `seal` wrote with other eyes than its own: `tarfile` and git."""

import gzip
import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

from fixtures.archives import zstd
from leakaudit.commands.seal.request import SealRequest
from leakaudit.commands.seal.run import seal
from leakaudit.core.config import make_options
from leakaudit.core.progress import Progress


def sealed(bench, out=None, *, options=None, **request):
    """The report, and the path of the copy."""
    given = bench.options | (options or {})
    out = out or bench.folder / ("out.tar" if given["target"].endswith(".tar") else "out")
    return seal(make_options(given), SealRequest(out=str(out), **request), Progress()), Path(out)


def git(folder, *arguments, stdin=None, check=True):
    environment = {"PATH": os.environ["PATH"], "HOME": "/nonexistent", "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "safe.directory=*", "-C", folder, *arguments]
    done = subprocess.run(command, env=environment, input=stdin, capture_output=True)
    assert done.returncode == 0 or not check, done.stderr
    return done.stdout.decode(errors="replace").rstrip()


def files_of(image):
    if Path(image).is_dir():
        return {
            str(path.relative_to(image)): path.read_bytes() for path in image.rglob("*") if path.is_file()
        }
    with tarfile.open(image) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive if not member.isdir()}


def parts_of(image):
    """The config, and the layers as they are stored."""
    files = files_of(image)
    if "manifest.json" in files:
        manifest = json.loads(files["manifest.json"])[0]
        return json.loads(files[manifest["Config"]]), [files[name] for name in manifest["Layers"]]

    def blob(descriptor):
        data = files["blobs/" + descriptor["digest"].replace(":", "/")]
        assert (descriptor["digest"], descriptor["size"]) == (
            f"sha256:{hashlib.sha256(data).hexdigest()}",
            len(data),
        )
        return data

    manifest = json.loads(files["index.json"])
    while "manifests" in manifest:
        manifest = json.loads(blob(manifest["manifests"][0]))
    return json.loads(blob(manifest["config"])), list(map(blob, manifest["layers"]))


def plain(layer):
    unpack = {b"\x1f\x8b": gzip.decompress, b"\x28\xb5": zstd.decompress}.get(layer[:2], bytes)
    return unpack(layer)


def members(layer):
    """Name -> its header and its content."""
    with tarfile.open(fileobj=io.BytesIO(plain(layer))) as archive:
        return {
            each.name: (each, archive.extractfile(each).read() if each.isreg() else b"") for each in archive
        }


def unpack(image, folder, first=1):
    """The merged tree, without the system layer."""
    for layer in parts_of(image)[1][first:]:
        found = members(layer)
        for name in found:
            path = folder / name
            if path.name == ".wh..wh..opq":
                shutil.rmtree(path.parent, ignore_errors=True)
            elif path.name.startswith(".wh."):
                gone = path.with_name(path.name[4:])
                shutil.rmtree(gone) if gone.is_dir() else gone.unlink(missing_ok=True)
        for name, (member, data) in found.items():
            path = folder / name
            (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
            if not (member.isdir() or member.issym() or path.name.startswith(".wh.")):
                path.write_bytes((folder / member.linkname).read_bytes() if member.islnk() else data)
    return folder


def stores_in(folder):
    heads = (path.parent for path in folder.rglob("HEAD"))
    return [store for store in heads if (store / "objects").is_dir() and "tests" not in store.parts[-3:]]


def objects_of(store):
    return git(store, "--git-dir=.", "cat-file", "--batch-all-objects", "--batch")


def snapshot(path):
    """Everything about a file or a folder that sealing must not change."""
    paths = [path, *sorted(path.rglob("*"))] if path.is_dir() else [path]
    return [
        (str(each), status.st_mode, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        for each in paths
        for status in [each.lstat()]
    ]
