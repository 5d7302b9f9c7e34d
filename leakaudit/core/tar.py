"""Walk tar headers directly. `tarfile` is several times slower, and stops in silence at a corrupt header.

Where readers differ, this one follows Go's, with which engines unpack layers.
"""

import functools
import os
import struct
import zlib
from collections.abc import Iterator
from typing import Literal

import msgspec

from leakaudit.core import limits
from leakaudit.core.errors import Unreadable
from leakaudit.core.streams import Limited, Reader, discard

BLOCK = 512
Kind = Literal["file", "dir", "symlink", "hardlink", "char", "socket", "other", "whiteout", "opaque"]

_HEADER = struct.Struct("100s8s8s8s12s12s8sc100s6s2x64x16x155s12x")
_KINDS: dict[bytes, Kind] = {
    b"1": "hardlink",
    b"2": "symlink",
    b"3": "char",
    b"4": "other",
    b"5": "dir",
    b"6": "other",
}
# The extended attributes that decide who reads what, by their field of `Entry`.
ATTRIBUTES = {"capabilities": "security.capability", "acl": "system.posix_acl_access"}
_CAPABILITIES, _ACL = (f"SCHILY.xattr.{name}".encode() for name in ATTRIBUTES.values())
_SPARSE_VERSIONS = ((b"0", b"0"), (b"0", b"1"), (b"1", b"0"))
_NO_OWNER = (1 << 32) - 1
_ZEROS = bytes(BLOCK)


class Entry(msgspec.Struct, gc=False, array_like=True):
    """One member of an archive or a layer."""

    name: str
    kind: Kind
    mode: int = 0o755
    uid: int = 0
    gid: int = 0
    size: int = 0
    mtime: int = 0
    link: str = ""
    offset: int = 0  # of the content, in the uncompressed archive
    capabilities: bytes = b""
    acl: bytes = b""


class CorruptTar(Unreadable):
    pass


def is_tar(head: bytes) -> bool:
    """Return whether the first block is a header. Its checksum tells, since old archives have no magic."""
    if len(head) < BLOCK or head[154] not in b"\0 01234567" or head[155] not in b"\0 ":
        return False
    try:
        stated = _number(head[148:156])
    except ValueError:
        return False
    blanked = head[:148] + b" " * 8 + head[156:BLOCK]
    # Adler-32 starts with one more than the sum of the bytes, and is far quicker than `sum`.
    if zlib.adler32(blanked) & 0xFFFF == (stated + 1) % 65521:
        return True
    return not blanked.isascii() and stated == sum(struct.unpack("512b", blanked))


def walk(reader: Reader) -> Iterator[tuple[Entry, Limited]]:
    """Yield each member with a reader of its content. Ends only at the archive's true end, else raises."""
    position = in_a_row = 0
    extended: dict[bytes, bytes] = {}
    while True:
        header = reader.read(BLOCK)
        if not header and not extended:
            return
        if header == _ZEROS:
            if reader.read(BLOCK).strip(b"\0"):
                raise CorruptTar(f"the tar header at byte {position:,} is blanked out")
            return
        if not is_tar(header):
            state = "cut short" if len(header) < BLOCK else "corrupt"
            raise CorruptTar(f"the tar header at byte {position:,} is {state}")
        position += BLOCK
        try:
            flag, entry = _parse(header, extended)
        except ValueError as error:
            raise CorruptTar(f"the tar header before byte {position:,} is corrupt") from error
        more_holes = flag == b"S" and header[482]
        while more_holes:
            more_holes = reader.read(BLOCK)[504:505].strip(b"\0") != b""
            position += BLOCK
        entry.offset = position
        content = Limited(reader, entry.size)
        if flag in b"xXLKg":
            if (in_a_row := in_a_row + 1) > limits.TAR_EXTENSIONS:
                raise CorruptTar(f"the extended tar headers before byte {position:,} are past the limit")
            extended = _extended(extended, flag, content)
        else:
            extended, in_a_row = {}, 0
            yield entry, content
        padding = -entry.size % BLOCK
        if discard(reader, content.left + padding) < content.left:
            raise CorruptTar(f"the tar data is cut short in {entry.name}")
        position += entry.size + padding


def _parse(header: bytes, extended: dict[bytes, bytes]) -> tuple[bytes, Entry]:
    name, mode, uid, gid, size, mtime, _, flag, link, magic, prefix = _HEADER.unpack(header)
    name = name.partition(b"\0")[0]
    # GNU has times in the prefix's place, except as Go before 1.8 wrote it.
    if prefix[0] and (magic == b"ustar\0" or (magic == b"ustar " and _is_no_time(prefix))):
        name = prefix.partition(b"\0")[0] + b"/" + name
    link = link.partition(b"\0")[0]
    owner, group, length = _number(uid), _number(gid), _number(size)
    if extended and flag not in b"xXLKg":
        name = _sparse_name(extended) or extended.get(b"=L") or extended.get(b"path") or name
        link = extended.get(b"=K") or extended.get(b"linkpath") or link
        owner = int(extended.get(b"uid") or owner)
        group = int(extended.get(b"gid") or group)
        length = int(extended.get(b"size") or length)
    if not 0 <= length < 1 << 62:
        raise ValueError("no file has that size")
    kind = _KINDS.get(flag) or ("dir" if flag == b"\0" and name.endswith(b"/") else "file")
    return flag, Entry(
        os.fsdecode(name),
        kind,
        _number(mode) & 0o7777,
        _id(owner),
        _id(group),
        length if kind == "file" else 0,
        _number(mtime) & (1 << 62) - 1,
        os.fsdecode(link),
        capabilities=extended.get(_CAPABILITIES, b"")[:24],
        acl=extended.get(_ACL, b""),
    )


def _id(number: int) -> int:
    """Return an id as chown takes it: 32 bits, of which -1 leaves the file with root."""
    return (number & _NO_OWNER) % _NO_OWNER


def _is_no_time(prefix: bytes) -> bool:
    return prefix.partition(b"\0")[0].isascii() and bool(prefix[:24].strip(b"\0 01234567"))


def _sparse_name(extended: dict[bytes, bytes]) -> bytes | None:
    version = extended.get(b"GNU.sparse.major", b""), extended.get(b"GNU.sparse.minor", b"")
    has_map = extended.get(b"GNU.sparse.map") or extended.get(b"GNU.sparse.offset")
    is_sparse = version in _SPARSE_VERSIONS if any(version) else has_map
    return extended.get(b"GNU.sparse.name") if is_sparse else None


@functools.lru_cache(maxsize=4096)
def _number(field: bytes) -> int:
    if field[0] & 0x80:
        return int.from_bytes(field, signed=True) if field[0] == 0xFF else int.from_bytes(field[1:])
    return int(field.strip(b"\0 ").partition(b"\0")[0] or b"0", 8)


def _extended(earlier: dict[bytes, bytes], flag: bytes, content: Limited) -> dict[bytes, bytes]:
    """Return the next member's records after one more PAX or GNU header, which replaces one of its kind."""
    if content.left > limits.TAR_HEADER:
        raise CorruptTar(f"an extended tar header of {content.left:,} bytes is past the limit")
    data = content.read(content.left)
    if flag == b"g":
        return {}
    if flag in b"LK":  # under a key that no PAX record can have
        return earlier | {b"=" + flag: data.partition(b"\0")[0]}
    records: dict[bytes, bytes] = {key: earlier[key] for key in (b"=L", b"=K") if key in earlier}
    start = 0
    while start < len(data) and data[start]:
        digits = data[start : start + 12].partition(b" ")[0]
        if not digits.isdigit() or int(digits) <= len(digits):
            raise CorruptTar("an extended tar header is corrupt")
        key, _, value = data[start + len(digits) + 1 : start + int(digits) - 1].partition(b"=")
        records[key] = value
        start += int(digits)
    return records
