"""Programs that print, encode, pack and unpack content."""

import base64
import binascii
import fnmatch
import posixpath
import re
from collections.abc import Sequence

from leakaudit.formats.shell.effects import MakeArchive, Unpack, Write
from leakaudit.sandbox.recipe import packing
from leakaudit.sandbox.recipe.call import Program, ProgramCall
from leakaudit.sandbox.recipe.disk import Blob, Item
from leakaudit.sandbox.recipe.image import Files

_SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz"}
_INFLATERS = {"gunzip": "gzip", "zcat": "gzip", "bunzip2": "bzip2", "unxz": "xz"}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\"}
_CONVERSION = re.compile(r"%[-\d.]*[sbdif]")


def _text(text: str) -> Blob:
    return Blob(text.encode(errors="replace"))


def _unescaped(text: str) -> str:
    return re.sub(r"\\([ntr\\])", lambda escape: _ESCAPES[escape[1]], text)


def _echo(call: ProgramCall) -> Blob:
    words, flags = list(call.command.words[1:]), ""
    while words and re.fullmatch("-[neE]+", words[0]):
        flags += words.pop(0)
    text = " ".join(words)
    # Debian's sh always reads escapes.
    if "e" in flags or not call.in_bash:
        text = _unescaped(text)
    return _text(text if "n" in flags else text + "\n")


def _printf(call: ProgramCall) -> Blob:
    form, *values = [str(word) for word in call.command.words[1:] if word != "--"] or [""]
    pieces = _CONVERSION.split(_unescaped(form))
    slots, text = len(pieces) - 1, []
    for start in range(0, len(values) if slots and values else 1, slots or 1):
        call.disk.allowance.spend(slots, len(form))
        filled = [*values[start : start + slots], *[""] * (slots + 1)][: slots + 1]
        text += [piece.replace("%%", "%") + value for piece, value in zip(pieces, filled, strict=True)]
    return _text("".join(text) if slots else pieces[0].replace("%%", "%"))


def inputs(call: ProgramCall, words: Sequence[str]) -> Blob | None:
    """Return the joined content of the named files, or standard input if none is named."""
    paths = [path for word in words for path in call.existing([word]) or [word]]
    blobs = [blob for blob in map(call.blob, paths or ["-"]) if blob]
    if len(blobs) < 2:
        return blobs[0] if blobs else None
    source = next((blob.source for blob in blobs if blob.source), None)
    return Blob(b"".join(map(call.read, blobs)), source=source)


def _cat(call: ProgramCall) -> Blob | None:
    return inputs(call, call.options().operands)


def tee(call: ProgramCall, write: Write) -> Blob | None:
    """Write standard input to the files, and return it."""
    for word in write.paths:
        call.write(word, call.stdin, append=write.append)
    return call.stdin


def _base64(call: ProgramCall) -> Blob | None:
    options = call.options("w wrap")
    if (blob := inputs(call, options.operands)) is None or blob.size > packing.LARGEST:
        return None
    if not options.has("d", "decode"):
        encode = base64.b64encode if options.value("w", "wrap") == "0" else base64.encodebytes
        return Blob(encode(call.read(blob)), source=blob.source)
    try:
        return Blob(base64.b64decode(call.read(blob) + b"=="), source=blob.source)
    except binascii.Error:
        return None


def _compress(call: ProgramCall) -> Blob | None:
    options, program = call.options("S T"), call.command.program
    inflates = program in _INFLATERS or options.has("d", "decompress")
    kind = _INFLATERS.get(program, program)

    def convert(blob: Blob | None) -> Blob | None:
        if blob and inflates:
            return packing.inflated(blob, call.disk.allowance)
        small = blob and blob.size <= packing.LARGEST
        return Blob(packing.compressed(call.read(blob), kind), source=blob.source) if blob and small else None

    if program == "zcat" or options.has("c", "stdout") or not options.operands:
        return convert(inputs(call, options.operands))
    for path in call.existing(options.operands):
        old = call.disk.get(path)
        name = path.removesuffix(_SUFFIXES[kind]) if inflates else path + _SUFFIXES[kind]
        if old and name != path and (content := convert(old.blob)):
            call.disk.put(name, Item(old.mode, old.uid, old.gid, content, cause=call.place, doubt=old.doubt))
            if not options.has("k", "keep"):
                call.remove(path)
    return None


def _gathered(call: ProgramCall, folder: str, words: Sequence[str], excluded: Sequence[str]) -> Files:
    """Return the files under the names that an archive gives them."""
    files = []
    for word in words:
        prefix = "" if word.startswith("/") else folder.rstrip("/") + "/"
        for top in call.disk.glob(prefix + word):
            for path, item in call.disk.walk(top):
                name = path.removeprefix(prefix)
                parts = [name, name.removeprefix("./"), *name.split("/")]
                if not any(
                    fnmatch.filter(parts, pattern.removeprefix("./").rstrip("/")) for pattern in excluded
                ):
                    files.append((name, item))
    return files


def _archive(call: ProgramCall, files: Files, form: str, compressor: str = "") -> Blob:
    data = packing.packed(files, form, call.disk.allowance)
    sources = [item.blob.source for _, item in files if item.blob and item.blob.source]
    data = packing.compressed(data, compressor) if compressor else data
    return Blob(data, source=posixpath.commonpath(sources) or None if sources else None)


def make_archive(call: ProgramCall, pack: MakeArchive) -> Blob | None:
    """Write an archive, or return it if it goes to standard output."""
    folder = call.path(pack.folder)
    files = _gathered(call, folder, pack.members, pack.excluded)
    if pack.flattens:
        files = [(posixpath.basename(path), item) for path, item in files]
    archive = None if pack.encrypted else _archive(call, files, pack.format, pack.compressor)
    if pack.archive == "-":
        return archive
    call.write(pack.archive, archive)
    if pack.removes_members:
        for member in pack.members:
            word = member if pack.folder == "." else posixpath.join(folder, member)
            for path in call.existing([word]):
                call.remove(path)
    return None


def extract_archive(call: ProgramCall, unpack: Unpack) -> None:
    """Put an archive's files in the image, if the archive is known."""
    if (blob := inputs(call, [unpack.archive])) is None:
        return
    members = (
        _tar_selection(call, blob, unpack) if unpack.format == "tar" else _zip_selection(call, blob, unpack)
    )
    fresh, folder = call.new(), call.path(unpack.folder)
    for name, item in members:
        item.cause, item.doubt = fresh.cause, fresh.doubt
        if not unpack.keeps_owner or fresh.uid:
            item.uid, item.gid = fresh.uid, fresh.gid
        call.disk.put(f"{folder}/{name}", item, like=call.new(0o755))


def _tar_selection(call: ProgramCall, archive: Blob, unpack: Unpack) -> Files:
    wanted = tuple(posixpath.normpath(word) + "/" for word in unpack.members)
    return [
        ("/".join(name.split("/")[unpack.stripped_folders :]), item)
        for name, item in packing.tar_members(archive, call.disk.allowance) or ()
        if name.count("/") >= unpack.stripped_folders and (not wanted or f"{name}/".startswith(wanted))
        if not any(fnmatch.filter([name, *name.split("/")], pattern) for pattern in unpack.excluded)
    ]


def _zip_selection(call: ProgramCall, archive: Blob, unpack: Unpack) -> Files:
    return [
        (posixpath.basename(name) if unpack.flattens else name, item)
        for name, item in packing.unzipped(archive, call.disk.allowance) or ()
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in unpack.members or ["*"])
        if not any(fnmatch.fnmatchcase(name, pattern) for pattern in unpack.excluded)
    ]


PROGRAMS: dict[str, Program] = {
    **dict.fromkeys((*_SUFFIXES, *_INFLATERS), _compress),
    "echo": _echo,
    "printf": _printf,
    "cat": _cat,
    "base64": _base64,
}
