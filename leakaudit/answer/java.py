"""The package of a Java class file, and the one that a Java, Kotlin or Scala source declares."""

import re
import struct

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_PACKAGE = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*package[ \t]+(?!object\b)([\w.`\x80-\xff]+)", re.MULTILINE)
_UTF8, _LONG, _DOUBLE = 1, 5, 6
# The size of each other kind of entry in the constant pool, by its tag.
_SIZES = {
    tag: size
    for size, tags in ((2, (7, 8, 16, 19, 20)), (3, (15,)), (4, (3, 4, 9, 10, 11, 12, 17, 18)), (8, (5, 6)))
    for tag in tags
}


def declared_package(source: bytes) -> bytes:
    """Return the package as `com.example`, or nothing for the default one. Scala may chain clauses."""
    return b".".join(_PACKAGE.findall(_COMMENT.sub(b"", source))).replace(b"`", b"")


def class_package(data: bytes) -> bytes | None:
    """Return the package of the class that the file defines, or None if it is no class file."""
    if not data.startswith(b"\xca\xfe\xba\xbe"):
        return None
    try:
        pool, end = _constant_pool(data)
        this_class = pool[_number(data, end + 2)]
        name = pool[_number(this_class, 0)]
    except (LookupError, struct.error):
        return None
    return name.rpartition(b"/")[0].replace(b"/", b".")


def _constant_pool(data: bytes) -> tuple[dict[int, bytes], int]:
    """Return each entry's bytes by its index, and where the pool ends."""
    pool: dict[int, bytes] = {}
    index, offset = 1, 10
    while index < _number(data, 8):
        tag = data[offset]
        if tag == _UTF8:
            start, size = offset + 3, _number(data, offset + 1)
        else:
            start, size = offset + 1, _SIZES[tag]
        pool[index] = data[start : start + size]
        offset = start + size
        index += 2 if tag in (_LONG, _DOUBLE) else 1
    return pool, offset


def _number(data: bytes, offset: int) -> int:
    return int(struct.unpack_from(">H", data, offset)[0])
