"""Layers, compressed streams, an image's JSON, account files and mount flags."""

import bz2
import io
import json
import lzma
import tarfile
from pathlib import Path

from fixtures.archives import COMPRESSORS, Member, acl_of, image_config, oci_layout, tar_of
from fuzz import Target
from leakaudit.core import tar
from leakaudit.core.errors import InputError, Unreadable
from leakaudit.core.model import Target as Scanned
from leakaudit.core.options import Options
from leakaudit.core.streams import Inflater, compression_of
from leakaudit.sandbox.access import Access
from leakaudit.sandbox.files import Files
from leakaudit.sandbox.image import SavedImages, image_source
from leakaudit.sandbox.layers import Layer, StreamedLayer
from leakaudit.sandbox.manifests import ListedImage
from leakaudit.sandbox.mounts import mounts_in
from leakaudit.sandbox.pack import pack
from leakaudit.sandbox.registry.headers import challenges, error_text, retry_after
from leakaudit.sandbox.registry.reference import parse_reference
from leakaudit.sandbox.run import ImageSettings, Start, run_settings
from leakaudit.sandbox.store import ImageStore
from leakaudit.sandbox.tree import Tree

NOWHERE = Path("/nonexistent")
PASSWD = b"root:x:0:0::/root:/bin/sh\nagent:x:1200:1200::/home/agent:/bin/sh\ngrader::1300:50::/:\n"
GROUP = b"root:x:0:\n# teams\nstaff:x:50:agent,grader\nvault:x:60:\n"


class Held(Layer):
    def __init__(self, files):
        super().__init__("layer")
        self._contents = list(files.values())
        for name, content in files.items():
            self.add(tar.Entry(name, "file", 0o4755 if name.endswith("sudo") else 0o755, size=len(content)))

    def open(self, number):
        return io.BytesIO(self._contents[number])


def merged(layers, user="agent"):
    tree = Tree()
    for layer in layers:
        tree.add_layer(layer)
    files = Files(tree, "/", relative=False)
    run = run_settings(Start(user=user), ImageSettings())
    return files, Access(files, run, has_system=True, strict=False)


def with_checksums(data):
    """Else hardly any changed header would be read."""
    data = bytearray(data)
    for at in range(0, len(data) - tar.BLOCK + 1, tar.BLOCK):
        if data[at + 257 : at + 260] == b"ust":
            data[at + 148 : at + 156] = b" " * 8
            data[at + 148 : at + 155] = b"%06o\0" % sum(data[at : at + tar.BLOCK])
    return bytes(data)


def layer(data):
    """Twice in a stack, so that its whiteouts and links meet something. Packing it changes nothing."""
    data = with_checksums(data)

    def streamed(data):
        layer = StreamedLayer("layer", lambda: io.BytesIO(data), len(data), None, NOWHERE)
        for number, _, content in layer.first_pass():
            layer.keep(number, content, on_disk=False)
        return layer

    def seen(files):
        return {
            node.path: (node.entry.mode, node.entry.uid, node.entry.acl, files.read(node))
            for node in files.nodes
            if node.content
        }

    layers = [streamed(data), streamed(data)]
    files, access = merged(layers)
    for node in files.nodes:
        assert files.tree.resolve(node.path, follow=False) is node
        access.route(node) or access.why_not(node)
    if not layers[0].gaps:
        assert seen(merged([streamed(b"".join(pack(files, files.nodes)))])[0]) == seen(files)


def layer_seeds():
    members = {
        "a/": Member(mode=0o750, gid=50),
        "a/" + "long-é-" * 16: Member("text", 0o640, acl=acl_of(users={1200: 4})),
        "a/.wh..wh..opq": "",
        "link": Member(symlink="a/../a"),
        "link/file": Member("through", uid=1 << 22),
        "hard": Member(hardlink="link/file"),
        ".wh.hard": "",
    }
    plain = [tar_of(members, form).rstrip(b"\0") for form in (tarfile.PAX_FORMAT, tarfile.GNU_FORMAT)]
    return [data + bytes(-len(data) % tar.BLOCK) for data in plain]


def stream(data):
    """How much is taken at a time changes nothing."""
    if not (kind := compression_of(data[:16])):
        return
    inflaters = [Inflater(io.BytesIO(data), kind, step) for step in (17, 1 << 16)]
    small, large = (inflater.read(1 << 20) for inflater in inflaters)
    if len(large) < 1 << 20 and not any(inflater.damage for inflater in inflaters):
        assert small == large
        assert all(each.trailing().read(len(data)) == data[each.consumed :] for each in inflaters)


def stream_seeds():
    compressors = [
        COMPRESSORS["gzip"],
        COMPRESSORS["zstd"],
        bz2.compress,
        lambda data: lzma.compress(data, preset=0),
    ]
    return [compress(PASSWD) + compress(GROUP) + b"rest" for compress in compressors]


class Parts(ImageStore):
    """One file a line: its name, a space and its content. No digest is checked, so changes get through."""

    def __init__(self, data):
        self._files = {
            name.decode("latin-1"): rest for name, _, rest in (n.partition(b" ") for n in data.split(b"\n"))
        }

    def has(self, name):
        return name in self._files

    def read(self, name):
        if name not in self._files:
            raise Unreadable("missing")
        return self._files[name]

    def layer(self, name, label, digest, diff_id, spool):
        return Held({})


def image(data):
    store = Parts(data)
    if store.has("config"):
        source = image_source(store, ListedImage((), "", "config"), Scanned("oci"), NOWHERE, "amd64", [])
    else:
        source = SavedImages("image", None, None, store).open("", NOWHERE)
    settings = run_settings(Start(), source.settings)
    "".join([settings.user, *settings.env.values(), *source.settings.history]).encode()


def image_seeds():
    config = {"User": "1:2", "Env": ["A=b"], "Cmd": ["sh"], "Labels": {"a": "b"}, "history": ["RUN x"]}
    layout = oci_layout({"amd64": [b"layer"], "arm64": []}, "", **config)
    saved = {"manifest.json": json.dumps([{"Config": "c", "RepoTags": ["a:b"], "Layers": ["l"]}])}
    saved["c"] = image_config([b""], **config)
    return [
        b"\n".join(
            f"{name} ".encode() + (text.encode() if isinstance(text, str) else text)
            for name, text in files.items()
        )
        for files in (layout, saved, layout | saved, {"config": saved["c"]})
    ]


def sudoers(data):
    programs = dict.fromkeys(["usr/bin/sudo", "usr/bin/cat", "usr/bin/sh"], b"\x7fELF")
    files = {"etc/passwd": PASSWD, "etc/group": GROUP, "etc/sudoers": data, "etc/sudoers.d/more": data[::2]}
    list(merged([Held(files | programs)])[1].elevations.for_file("/vault/gold"))


def sudoers_seeds():
    return [
        b"Defaults:agent !authenticate, exempt_group=staff\n"
        b"%staff ALL=(ALL:ALL) ALL\n@includedir /etc/sudoers.d\n",
        b"User_Alias A = #1200, !B : B = grader\n"
        b"Cmnd_Alias C = /usr/bin/cat /vault/*, \\\n !/bin/sh\nA h = NOPASSWD: C\n",
        b"Defaults>root !authenticate\n"
        b"agent ALL=(ALL,!root) ^/usr/bin/c.*$, (:vault) sha256:00 /usr/bin/ : h=ALL\n",
    ]


def accounts(data):
    user, passwd, group = (*data.split(b"\n\n", 2), b"", b"")[:3]
    files = {"etc/passwd": passwd, "etc/group": group, "etc/shadow": passwd, "bin/su": b"\x7fELF"}
    access = merged([Held(files)], user.decode(errors="replace"))[1]
    assert access.agent.uid >= 0 and access.elevations.all is not None


def mount(data):
    # No NUL can be on a command line.
    flag, _, spec = data.replace(b"\0", b"").decode(errors="surrogateescape").partition(" ")
    for each in mounts_in(Options(**{flag if flag in ("mount", "tmpfs") else "volume": (spec,)})):
        assert each.target.startswith("/") and each.target != "/"


def mount_seeds():
    return [
        b"volume ~/task:/testbed:ro,z",
        b"volume data:/data:nocopy",
        b'mount type=bind,"src=./a,b",dst=/x,readonly=true,bind-propagation=rslave',
        b"mount source=v,target=/v,volume-nocopy,volume-subpath=a",
        b"tmpfs /run:size=1m",
    ]


def registry_text(data):
    text = data.decode("latin-1")
    challenges(text), error_text(data)
    assert retry_after(text) >= 0
    parse_reference(text.partition(" ")[0])


def registry_seeds():
    return [
        b'localhost:5000/a/b:v1 Bearer realm="https://a.test/t",scope="repository:a:pull", Basic',
        b"http://[::1]:80/a@sha256:" + b"0" * 64,
        b'a {"errors": [{"code": "DENIED", "message": "no"}]}',
        b"fri 31 Dec 1999 23:59:59 GMT",
    ]


TARGETS = {
    "layer": Target(layer, layer_seeds),
    "compressed-stream": Target(stream, stream_seeds),
    "image-json": Target(image, image_seeds, (InputError, Unreadable)),
    "sudoers": Target(sudoers, sudoers_seeds, (Unreadable,)),
    "accounts": Target(accounts, lambda: [b"agent:staff\n\n" + PASSWD + b"\n" + GROUP, b"1300\n\n" + PASSWD]),
    "mount-flag": Target(mount, mount_seeds, (InputError,)),
    "registry-text": Target(registry_text, registry_seeds, (InputError,)),
}
