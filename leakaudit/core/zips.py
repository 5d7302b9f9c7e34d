"""The members of a zip archive. `zipfile` reads the directory; its readers do not bound their output."""

import struct
import zipfile
from collections.abc import Iterator
from typing import IO

from leakaudit.core.streams import Chained, Inflater, Limited, Reader

_METHODS = {8: "deflate", 9: "deflate64", 12: "bzip2", 14: "lzma", 20: "zstd", 93: "zstd", 95: "xz"}
_LOCAL_HEADER = struct.Struct("<4s22xHH")


def zip_directory(file: IO[bytes]) -> list[zipfile.ZipInfo] | None:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.infolist()
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError, OverflowError, struct.error):
        return None


def zip_members(
    file: IO[bytes], directory: list[zipfile.ZipInfo]
) -> Iterator[tuple[zipfile.ZipInfo, Reader | str]]:
    """Yield each file with its content, or the reason why that cannot be had."""
    for info in directory:
        if info.file_size or info.compress_size > 2:
            yield info, _content(file, info)


def _content(file: IO[bytes], info: zipfile.ZipInfo) -> Reader | str:
    if info.flag_bits & 1:
        return "it is encrypted"
    if info.compress_type and info.compress_type not in _METHODS:
        return f"zip method {info.compress_type} is not supported"
    if not 0 <= info.header_offset < 1 << 62:
        return "its zip header is corrupt"
    file.seek(info.header_offset)
    magic, name_length, extra_length = _LOCAL_HEADER.unpack(file.read(30).ljust(30))
    if magic != b"PK\x03\x04":
        return "its zip header is corrupt"
    file.seek(name_length + extra_length, 1)
    stored: Reader = Limited(file, info.compress_size)
    if info.compress_type == 14:
        stored = Chained(stored.read(9)[4:] + b"\xff" * 8, stored)  # the header of a .lzma file
    return Inflater(stored, _METHODS[info.compress_type]) if info.compress_type else stored
