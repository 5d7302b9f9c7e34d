"""The little that is read of pack files directly: where an object lies, and whether a pack is whole."""

import bisect
import hashlib
import io
import os
from collections.abc import Iterator
from pathlib import Path

from leakaudit.core.streams import Region, chunks

_INDEX_MAGIC = b"\xfftOc\0\0\0\2"
_TABLES = 8 + 256 * 4
_OFFSET_DELTA, _REF_DELTA = 6, 7


class GitPack:
    def __init__(self, path: Path, id_size: int) -> None:
        self.path = path
        self._id_size = id_size
        self._is_whole: bool | None = None

    def _read(self, suffix: str, start: int, size: int) -> bytes:
        with self.path.with_suffix(suffix).open("rb") as file:
            file.seek(start, os.SEEK_END if start < 0 else os.SEEK_SET)
            return file.read(size)

    @property
    def count(self) -> int:
        return int.from_bytes(self._read(".pack", 8, 4))

    def has_its_index(self) -> bool:
        """Whether the index is for this pack, and for all of it."""
        try:
            return (
                self._read(".idx", 0, 8) == _INDEX_MAGIC
                and int.from_bytes(self._read(".idx", _TABLES - 4, 4)) == self.count
                and self.path.with_suffix(".idx").stat().st_size > _TABLES + self.count * (self._id_size + 8)
                and self._read(".idx", -2 * self._id_size, self._id_size)
                == self._read(".pack", -self._id_size, self._id_size)
                and self._ends_with_its_checksum(".idx")
            )
        except OSError:
            return False

    def is_whole(self) -> bool:
        if self._is_whole is None:
            self._is_whole = self._ends_with_its_checksum(".pack")
        return self._is_whole

    def checksum(self) -> str:
        """Return the index's checksum, which covers the pack's own."""
        return self._read(".idx", -self._id_size, self._id_size).hex()

    def _ends_with_its_checksum(self, suffix: str) -> bool:
        digest = hashlib.sha1() if self._id_size == 20 else hashlib.sha256()
        with io.FileIO(self.path.with_suffix(suffix)) as file:
            region = Region(file)
            for chunk in chunks(region.part(0, region.size - self._id_size)):
                digest.update(chunk)
        return region.size > self._id_size and digest.digest() == self._read(suffix, -self._id_size, 32)

    def ids(self) -> Iterator[str]:
        table = self._read(".idx", _TABLES, self.count * self._id_size)
        return (table[at : at + self._id_size].hex() for at in range(0, len(table), self._id_size))

    def offset_of(self, sha: str) -> int | None:
        wanted, size, count = bytes.fromhex(sha), self._id_size, self.count

        def id_at(place: int) -> bytes:
            return self._read(".idx", _TABLES + place * size, size)

        place = bisect.bisect_left(range(count), wanted, key=id_at)
        if place == count or id_at(place) != wanted:
            return None
        offsets = _TABLES + count * (size + 4)
        offset = int.from_bytes(self._read(".idx", offsets + 4 * place, 4))
        if offset >> 31:
            offset = int.from_bytes(self._read(".idx", offsets + 4 * count + 8 * (offset & 0x7FFFFFFF), 8))
        return offset

    def streams_of(self, sha: str) -> Iterator[int]:
        """Yield where the zlib streams start that an object is made of: its delta, then each base."""
        offset = self.offset_of(sha)
        for _ in range(100):
            if not offset or not 0 < offset < self.path.stat().st_size:
                return
            header = io.BytesIO(self._read(".pack", offset, 64).ljust(128, b"\0"))
            byte = header.read(1)[0]
            kind = byte >> 4 & 7
            while byte & 0x80:
                byte = header.read(1)[0]
            base = None
            if kind == _REF_DELTA:
                base = self.offset_of(header.read(self._id_size).hex())
            elif kind == _OFFSET_DELTA:
                distance, byte = -1, 0x80
                while byte & 0x80:
                    byte = header.read(1)[0]
                    distance = (distance + 1) << 7 | byte & 0x7F
                base = offset - distance
            yield offset + header.tell()
            offset = base
