"""The sections of an ELF file. pyelftools is imported only for a file that may name a touched source."""

import io
import struct
from typing import IO, Any, cast

from leakaudit.answer.products.archives import part_of
from leakaudit.answer.products.budget import Budget, Metered, Spent
from leakaudit.core import limits
from leakaudit.core.streams import Inflater

ELF = b"\x7fELF"
EARLY_DEBUG = ".gnu.debuglto_"  # before the names of debug sections, in an object for link-time optimisation
_COMPRESSED = 0x800
_MOST_SECTIONS = 1 << 20


def is_object(head: bytes) -> bool:
    """Whether a file is what the compiler made of one source file, and not yet linked."""
    return head.startswith(ELF) and head[16:18] == (b"\1\0" if head[5:6] == b"\1" else b"\0\1")


class ElfFile:
    """pyelftools makes an object for every section to find one by name, and rustc writes thousands."""

    def __init__(self, file: IO[bytes], budget: Budget) -> None:
        self._file = file
        self.budget = budget
        file.seek(0)
        header = file.read(64)
        self.is_64_bit = header[4] == 2
        self.order = "<" if header[5] == 1 else ">"
        self.is_x86 = header[18:20] in (b"\x03\0", b"\x3e\0")
        self.is_linked = not is_object(header)
        layout = "40xQ12xHH" if self.is_64_bit else "32xI12xHH"
        start, count, names_number = struct.unpack_from(self.order + layout, header)
        # A section's name, flags, offset, size and link.
        entry = struct.Struct(self.order + ("I4xQ8xQQI20x" if self.is_64_bit else "I4xI4xIII12x"))
        self._numbers: dict[bytes, int] = {}
        self.has_compressed_sections = False
        self._library: Any = None
        if not start:
            return
        first = entry.unpack(
            self._read(start, entry.size)
        )  # has the numbers that are too large for the header
        table = list(
            entry.iter_unpack(self._read(start, min(count or first[3], _MOST_SECTIONS) * entry.size))
        )
        _, _, offset, size, _ = table[first[4] if names_number == 0xFFFF else names_number]
        names = self._read(offset, size)
        budget.spend(len(table) // 8)
        for number, (name, flags, *_) in enumerate(table):
            self._numbers.setdefault(names[name : name + 32].partition(b"\0")[0], number)
            self.has_compressed_sections |= bool(flags & _COMPRESSED)
        self.has_compressed_sections |= b".zdebug_line" in self._numbers

    def _read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        data = self._file.read(min(size, limits.PRODUCT_SECTION))
        self.budget.spend(1 + (len(data) >> 12))
        return data

    @property
    def library(self) -> Any:
        if self._library is None:
            from elftools.elf.elffile import ELFFile

            self._library = ELFFile(cast(IO[bytes], Metered(self._file, self.budget)))
        return self._library

    def section(self, name: str) -> Any:
        """Return pyelftools' section of this name, or None."""
        for spelling in (name, name.replace(".debug_", ".zdebug_"), EARLY_DEBUG + name):
            if number := self._numbers.get(spelling.encode()):
                return self.library.get_section(number)
        return None

    def open(self, name: str) -> IO[bytes]:
        """Return the content of a section, inflated. A missing one is empty."""
        section = self.section(name)
        if section is None or section["sh_type"] == "SHT_NOBITS":
            return io.BytesIO()
        stored = part_of(self._file, section["sh_offset"], section["sh_size"])
        if section.compressed:  # pyelftools lacks zstd, and trusts the declared size
            (method,) = struct.unpack_from(f"{self.order}I", stored.read(24 if self.is_64_bit else 12))
            return self._inflate(stored, "zstd" if method == 2 else "zlib")
        if section.name.startswith(".zdebug_"):
            stored.seek(12)
            return self._inflate(stored, "zlib")
        return stored

    def read(self, name: str) -> bytes:
        data = self.open(name).read(limits.PRODUCT_SECTION)
        self.budget.spend(len(data) >> 12)
        return data

    def _inflate(self, stored: IO[bytes], kind: str) -> IO[bytes]:
        inflater, content = Inflater(stored, kind), io.BytesIO()
        while chunk := inflater.read(limits.MIB):
            self.budget.spend(len(chunk) >> 9)
            if content.write(chunk) and content.tell() > limits.PRODUCT_SECTION:
                raise Spent
        if inflater.damage:
            raise ValueError(inflater.damage)
        content.seek(0)
        return content
