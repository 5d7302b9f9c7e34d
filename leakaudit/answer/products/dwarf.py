"""The line tables in DWARF debug data, read with pyelftools. A program has thousands, and few are decoded."""

import copy
import inspect
import io
import os
import posixpath
import re
import struct
from collections.abc import Collection, Container, Iterator
from functools import cached_property
from itertools import pairwise
from typing import IO, Any, cast

from elftools.common.utils import struct_parse
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo
from elftools.dwarf.lineprogram import LineProgram
from elftools.dwarf.structs import DWARFStructs
from elftools.elf.relocation import RelocationHandler

from leakaudit.answer.product_facts import LineTable
from leakaudit.answer.products.budget import Metered
from leakaudit.answer.products.elf import EARLY_DEBUG, ElfFile
from leakaudit.answer.products.paths import TouchedFiles
from leakaudit.answer.products.source import is_header

# What the first entry of a compilation unit can refer to.
_UNIT_SECTIONS = ("info", "abbrev", "str", "line_str", "str_offsets", "addr", "rnglists", "loclists")
_MOST_DECLARATIONS = 48 << 10  # bytes of compilation units
_MOST_EARLY_DECLARATIONS = 512 << 10  # for the one object of a touched source file
_SCOPES = ("DW_TAG_namespace", "DW_TAG_lexical_block")
_SET_FILE = b"\4"  # DW_LNS_set_file
_STANDARD_OPCODES = 13  # the `opcode_base` of DWARF 3 and later
# The instructions up to a DW_LNE_end_sequence. Skipping them is far quicker than decoding them.
_SEQUENCE = re.compile(
    rb"""(?:[\x01\x06-\x08\x0a\x0b\x0d-\xff]
        |[\x02-\x05\x0c][\x80-\xff]*+.  # with a number
        |\x09..
        |\0(?:\x09\x02.{8}|\x05\x02.{4}|\x02\x04.|\x03\x04..)  # an address, or a discriminator
    )*+\0\x01\x01""",
    re.DOTALL | re.VERBOSE,
)


def line_tables(elf: ElfFile, touched: TouchedFiles) -> Iterator[LineTable]:
    """Yield a table for each touched file in each compilation unit."""
    return _Lines(elf, touched).tables()


class _Lines:
    def __init__(self, elf: ElfFile, touched: TouchedFiles) -> None:
        self._elf = elf
        self._touched = touched
        self._room = _MOST_DECLARATIONS
        self._data = elf.read(".debug_line")
        self._paths = elf.read(".debug_line_str")
        # With -flto, gcc's objects have no code yet, and only the declarations of their debug data.
        self._is_early = elf.section(".debug_line").name.startswith(EARLY_DEBUG)

    def tables(self) -> Iterator[LineTable]:
        signs = self._signs()
        if not signs:
            return
        if self._paths and not self._elf.is_linked:
            self._relocate()
        stream = cast(IO[bytes], Metered(io.BytesIO(self._data), self._elf.budget))
        for number, (start, code_start, end, structs) in enumerate(self._programs()):
            if not any(self._data.find(sign, start, code_start) >= 0 for sign in signs):
                continue
            header = struct_parse(structs.Dwarf_lineprog_header, stream, start)
            tables = dict(self._files(header, number, start))
            yield from map(copy.copy, tables.values())  # so that the file is known even if its rows are not
            rows: dict[int, set[tuple[int, int]]] = {index: set() for index in tables}
            if self._is_early and not all(is_header(table.path) for table in tables.values()):
                self._room = _MOST_EARLY_DECLARATIONS
            shown: set[tuple[int, int]] = set()  # files and lines
            for span in self._sequences(header, tables.keys(), code_start, end):
                entries = LineProgram(header, stream, structs, *span).get_entries()
                for state, following in pairwise(entry.state for entry in entries if entry.state):
                    if state.file in rows and state.line > 0 and not state.end_sequence:
                        rows[state.file].add((state.line, state.column))
                        if following.address != state.address:
                            shown.add((state.file, state.line))
            if self._is_early or (self._touched.has_only_headers and not any(t.md5 for t in tables.values())):
                for index, line, column in self._declarations(number, start, tables.keys()) if tables else ():
                    rows[index].add((line, column))
                    shown.add((index, line))
                    tables[index].has_declarations = True
            for index, table in tables.items():
                table.rows = sorted(rows[index])
                table.idle_lines = {line for line, _ in table.rows if (index, line) not in shown}
                yield table

    def _sequences(
        self, header: Any, files: Collection[int], start: int, end: int
    ) -> Iterator[tuple[int, int]]:
        """Yield where the sequences that can reach these files start and end.

        Each inline function of C++ has its own, so that a header is in few of them.
        """
        switches = [_SET_FILE + bytes([min(index, 0x80 | index & 0x7F)]) for index in files]
        if 1 not in files and all(self._data.find(switch, start, end) < 0 for switch in switches):
            return
        is_standard = header.opcode_base == _STANDARD_OPCODES
        while start < end:
            sequence = _SEQUENCE.match(self._data, start, end) if is_standard else None
            stop = sequence.end() if sequence else end
            self._elf.budget.spend(1 + (stop - start >> 7))
            # A sequence starts in the first file.
            stays = 1 in files and not (sequence and self._data.startswith(_SET_FILE, start))
            if stays or any(self._data.find(switch, start, stop) >= 0 for switch in switches):
                yield start, stop
            start = stop

    def _declarations(self, number: int, start: int, files: Container[int]) -> Iterator[tuple[int, int, int]]:
        """Yield the file, line and column of the types and members of a header, which may have no code.

        That is slow, so only small units are read, and few of them.
        """
        # An object is one unit, so its size is known without reading it.
        least = 1 if self._elf.is_linked else self._elf.open(".debug_info").seek(0, 2)
        unit = self._unit(number, start) if least <= self._room else None
        if unit is None or unit.size > self._room:
            return
        self._room -= unit.size
        # A function that has rows needs no declaration, and one that has none was not compiled.
        skipped = () if self._is_early else ("DW_TAG_subprogram",)
        pending = list(unit.get_top_DIE().iter_children())
        while pending:
            entry = pending.pop()
            file, line, column = (_value(entry, f"DW_AT_decl_{what}") for what in ("file", "line", "column"))
            if file in files and line and entry.tag not in (*skipped, "DW_TAG_namespace"):
                yield file, line, column or 0
            if entry.tag in _SCOPES or (file in files and entry.tag not in skipped):
                pending += entry.iter_children()

    def _signs(self) -> set[bytes]:
        """Return what a header holds if it names a touched file: the name, or in DWARF 5 a path's offset."""
        signs = set()
        for name in self._touched.encoded:
            if name + b"\0" in self._data:
                signs.add(name + b"\0")
            for found in re.finditer(re.escape(name) + b"\0", self._paths):
                self._elf.budget.spend(20)
                start = self._paths.rfind(b"\0", max(0, found.start() - 4096), found.start()) + 1
                # A linker lets a path share the end of a longer one.
                starts = {start, found.start()}
                starts.update(
                    at + 1
                    for at in range(max(start, found.start() - 4096), found.start())
                    if self._paths[at] == ord("/")
                )
                signs.update(struct.pack(f"{self._elf.order}I", at) for at in starts)
        self._elf.budget.spend(len(signs) * len(self._data) >> 14)
        return signs

    def _relocate(self) -> None:
        """Fill in the offsets of paths, which an object leaves to the linker."""
        name = f"{EARLY_DEBUG}.debug_line" if self._is_early else ".debug_line"
        if relocations := self._elf.section(f".rela{name}") or self._elf.section(f".rel{name}"):
            content = io.BytesIO(self._data)
            # Most are the addresses of sequences, which follow the header and are of no use here.
            end = max((code_start for _, code_start, _, _ in self._programs()), default=0)
            of_headers = [each for each in relocations.iter_relocations() if each["r_offset"] < end]
            relocations.iter_relocations = lambda: of_headers
            RelocationHandler(self._elf.library).apply_section_relocations(content, relocations)
            self._data = content.getvalue()

    def _programs(self) -> Iterator[tuple[int, int, int, DWARFStructs]]:
        """Yield where each line program, its instructions and the next one start, and how to parse it."""
        order, start = self._elf.order, 0
        while start + 16 <= len(self._data):
            self._elf.budget.spend()
            is_long = self._data.startswith(b"\xff" * 4, start)
            layout, size = (f"{order}Q", 8) if is_long else (f"{order}I", 4)
            body = start + (12 if is_long else 4)
            (length,) = struct.unpack_from(layout, self._data, body - size)
            (version,) = struct.unpack_from(f"{order}H", self._data, body)
            if 2 <= version <= 5:
                header = body + (4 if version == 5 else 2)
                code_start = header + size + struct.unpack_from(layout, self._data, header)[0]
                structs = DWARFStructs(order == "<", 8 * size, 8 if self._elf.is_64_bit else 4, version)
                yield start, min(code_start, body + length), body + length, structs
            start = body + length

    def _files(self, header: Any, number: int, start: int) -> Iterator[tuple[int, LineTable]]:
        """Yield an empty table for each touched file in a header, with the index by which rows name it."""
        if header.version == 5:
            folders = [self._path(entry) for entry in header.directories]
            files = [
                (index, self._path(entry), entry.get("DW_LNCT_directory_index", 0), entry.get("DW_LNCT_MD5"))
                for index, entry in enumerate(header.file_names)
            ]
        else:
            folders = ["", *map(os.fsdecode, header.include_directory)]
            files = [
                (index, os.fsdecode(entry.name), entry.dir_index, None)
                for index, entry in enumerate(header.file_entry, 1)
            ]
        for index, name, folder, md5 in files:
            path = posixpath.join(folders[folder], name)
            if self._touched.may_be(path):
                top = folders[0] if header.version == 5 else self._working_folder(number, start)
                if self._touched.may_be(
                    path := posixpath.join(top, path) if folder or header.version < 5 else path
                ):
                    yield (
                        index,
                        LineTable(
                            posixpath.normpath(path), md5=bytes(md5 or b""), needs_linking=self._is_early
                        ),
                    )

    def _path(self, entry: Any) -> str:
        path = entry["DW_LNCT_path"]
        if isinstance(path, int):
            path = self._paths[path : path + 4096].partition(b"\0")[0]
        return os.fsdecode(path)

    def _working_folder(self, number: int, start: int) -> str:
        """Return the folder in which the compiler ran. Before DWARF 5 only the compilation unit says it.

        An object has one unit, so needs no folder to tell namesakes apart.
        """
        unit = self._unit(number, start) if self._elf.is_linked else None
        folder = _value(unit.get_top_DIE(), "DW_AT_comp_dir") if unit is not None else None
        return os.fsdecode(folder) if isinstance(folder, bytes) else ""

    def _unit(self, number: int, start: int) -> Any:
        """Return the compilation unit of a line program, or None. Linkers keep both in the same order."""
        low, high = 0, len(self._units)
        guess = min(number, high - 1)
        while low < high:
            own = _value(self._units[guess].get_top_DIE(), "DW_AT_stmt_list") or 0
            if own == start:
                return self._units[guess]
            low, high = (guess + 1, high) if own < start else (low, guess)
            guess = (low + high) // 2
        return None

    @cached_property
    def _units(self) -> list[Any]:
        sections: dict[str, Any] = dict.fromkeys(inspect.signature(DWARFInfo).parameters)
        sections["config"] = DwarfConfig(self._elf.order == "<", "", 8 if self._elf.is_64_bit else 4)
        for name in _UNIT_SECTIONS:
            content = self._elf.open(f".debug_{name}")
            stream = cast(IO[bytes], Metered(content, self._elf.budget))
            sections[f"debug_{name}_sec"] = DebugSectionDescriptor(stream, name, 0, content.seek(0, 2), 0)
        return list(DWARFInfo(**sections).iter_CUs())


def _value(entry: Any, attribute: str) -> Any:
    return entry.attributes[attribute].value if attribute in entry.attributes else None
