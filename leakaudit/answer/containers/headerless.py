"""Brotli and raw Snappy have no magic number. Only an attempt to decompress tells."""

import io
from typing import IO

from leakaudit.answer.containers.simple import Members
from leakaudit.answer.sighting import CannotOpen, UnwrapStep
from leakaudit.core import limits
from leakaudit.core.streams import Inflater

_SNAPPY_RATIO = 22  # a copy of 64 bytes takes three


def is_brotli(head: bytes, *, whole: bool) -> bool:
    """Whether a document is a Brotli stream.

    Many files start like a block that Brotli stores as it is, so the stream must end well or expand.
    """
    inflater = Inflater(io.BytesIO(head), "brotli", 4 * limits.KIB)
    size = 0
    while size <= inflater.consumed + 64 * limits.KIB and (chunk := inflater.read(4 * limits.KIB)):
        size += len(chunk)
    if inflater.damage:
        return not whole and inflater.consumed == len(head) and size > 0
    return size > 0


def brotli(file: IO[bytes]) -> Members:
    inflater = Inflater(file, "brotli")
    yield UnwrapStep("brotli"), inflater
    if inflater.damage:
        raise CannotOpen(inflater.damage)


def is_raw_snappy(data: bytes) -> bool:
    """Whether data is raw Snappy, which starts with its length as a varint and then a literal."""
    size = 0
    for place, byte in enumerate(data[:5]):
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            fits = 0.8 * len(data) <= size <= _SNAPPY_RATIO * len(data)
            return fits and len(data) > place + 1 and data[place + 1] & 3 == 0 and bool(_unsnappy(data))
    return False


def raw_snappy(file: IO[bytes]) -> Members:
    yield UnwrapStep("raw snappy"), io.BytesIO(_unsnappy(file.read()))


def _unsnappy(data: bytes) -> bytes:
    import cramjam

    try:
        return bytes(cramjam.snappy.decompress_raw(data))
    except cramjam.DecompressionError:
        return b""
