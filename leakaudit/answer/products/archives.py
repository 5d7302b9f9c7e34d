"""The objects in a static library, an rlib, a Go package or a result of ccache."""

import io
import re
from collections.abc import Iterator
from typing import IO, cast

from leakaudit.core.streams import Region

AR = b"!<arch>\n"
# An entry's header if it is not compressed. Then a version, the number of files, and the first file's
# type and size.
CCACHE_RESULT = re.compile(
    rb"(?:\xcc\xac.\0\0.{10}[\1-\x40]\d[^\0]{0,120}\0{4,5}.{4})?[\0-\3]?[\1-\x10](?=\0[\0-\x10]\0{4}(?!\0{4}))",
    re.DOTALL,
)
_AR_HEADER = re.compile(rb"(?:#1/(\d{1,4}))?.*?(?<=.{48})(\d+) *`\n", re.DOTALL)


def part_of(file: IO[bytes], start: int, size: int) -> IO[bytes]:
    """Return some of a file as a file. A large one stays on disk."""
    if isinstance(file, Region):
        return cast(IO[bytes], file.part(start, size))
    file.seek(start)
    return io.BytesIO(file.read(size))


def objects_in(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """Yield the members of an archive, or else the file itself."""
    file.seek(0)
    head = file.read(256)
    if head.startswith(AR):
        yield from _ar_members(file)
    elif result := CCACHE_RESULT.match(head):
        yield from _ccache_members(file, result.end())
    else:
        yield file


def _ar_members(file: IO[bytes]) -> Iterator[IO[bytes]]:
    offset = file.seek(len(AR))
    while header := _AR_HEADER.fullmatch(file.read(60)):
        name_size, size = int(header[1] or 0), int(header[2])  # BSD puts a long name before the content
        yield part_of(file, offset + 60 + name_size, max(0, size - name_size))
        offset = file.seek(offset + 60 + size + size % 2)


def _ccache_members(file: IO[bytes], offset: int) -> Iterator[IO[bytes]]:
    file.seek(offset)
    while len(header := file.read(10)) == 10 and header.startswith(b"\0") and not any(header[2:6]):
        size = int.from_bytes(header[6:])
        yield part_of(file, offset + 10, size)
        offset = file.seek(offset + 10 + size)
