"""Go's own line tables: in the objects of its build cache, and in programs, even stripped ones.

The formats are those of Go 1.16 and later, as `cmd/internal/goobj` and `runtime/symtab.go` define them.
"""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from leakaudit.answer.product_facts import LineTable
from leakaudit.answer.products.budget import Budget
from leakaudit.answer.products.elf import ElfFile
from leakaudit.answer.products.paths import TouchedFiles

GO_OBJECT = b"go object "
_OBJECT_START = re.compile(rb"\n!\n(\0go1(\d\d)ld)")
# The blocks of an object that are read, by their place in its header.
_FILES, _SYMBOLS, _SHORT_HASHED, _HASHED, _UNPACKAGED, _REFERENCES = range(2, 8)
_RELOCATION_INDEX, _AUX_INDEX, _DATA_INDEX, _RELOCATIONS, _AUX, _DATA, _IMPORTED = range(11, 18)
_RELOCATION = struct.Struct("<i11xII")  # since Go 1.17: an offset in the code, and a symbol
_INLINED_CALL = struct.Struct("<4xIiII4x")  # a file, a line and a symbol
_X86_CALL = re.compile(rb"\xe8(?=(.{4}))", re.DOTALL)
_SYMBOL_SIZE = 21
# The block of a symbol, by the package that a reference to it names.
_BLOCK_OF = {0x7FFFFFFF: _UNPACKAGED, 0x7FFFFFFE: _SHORT_HASHED, 0x7FFFFFFD: _HASHED, 0x7FFFFFFB: _SYMBOLS}
_FUNC_INFO, _PC_FILE, _PC_LINE = 1, 8, 9  # kinds of auxiliary symbols
_RELEASES = {0xFFFFFFFA: 16, 0xFFFFFFF0: 18, 0xFFFFFFF1: 20}  # by a program's magic number
# A function or method that the source declares, and no closure, wrapper or initialiser.
_DECLARED = re.compile(
    r"[^.]*\.(?:\(\*\w+\)\.|\w+\.(?!(?:func|gowrap|deferwrap)?\d+$))?(?!init$)([^\W\d]\w*)"
)


@dataclass
class _Function:
    name: str
    first_line: int  # 0 before Go 1.20
    # Pairs of a value and the length of the code that has it.
    files: list[tuple[int, int]]
    lines: list[tuple[int, int]]
    uses: list[tuple[int, str]] = field(default_factory=list)  # symbols, by their offset in the code
    inlined: list[tuple[int, int, str]] = field(default_factory=list)  # the file, line and symbol of calls

    def add_to(self, tables: dict[int, LineTable]) -> None:
        """Add its rows to the tables, which are given by the function's numbers for their files."""
        files = iter(self.files)
        uses = sorted(self.uses, reverse=True)
        file, left, end = -1, 0, 0
        for line, length in self.lines:
            while length > 0:
                if left <= 0:
                    file, left = next(files, (-1, length))
                step = min(left, length)
                left, length, end = left - step, length - step, end + step
                table = tables.get(file) if line > 0 else None
                if table:
                    table.rows.append((line, 0))
                while uses and uses[-1][0] < end:
                    name = _declared_name(uses.pop()[1])
                    if table and name:
                        table.uses.append((line, name))
        for file, line, symbol in self.inlined:
            if file in tables and (name := _declared_name(symbol)):
                tables[file].uses.append((line, name))
        # Inlined code may come first, but the check for stack space comes last.
        is_own = self.files and self.files[0][0] == self.files[-1][0] and self.files[0][0] in tables
        if is_own and self.first_line and (name := _declared_name(self.name)):
            tables[self.files[0][0]].names.append((self.first_line, name))


def _declared_name(symbol: str) -> str:
    """Return what the source calls a symbol, or nothing for one that the compiler made up."""
    declared = _DECLARED.fullmatch(re.sub(r"\[.*\]", "", symbol).rpartition("/")[2])
    return (
        declared[1]
        if declared and not symbol.startswith(("runtime.", "type:", "type.", "go:", "go."))
        else ""
    )


def object_tables(data: bytes, touched: TouchedFiles, budget: Budget) -> Iterator[LineTable]:
    start = _OBJECT_START.search(data)
    if start is None:
        return
    package = _Object(data[start.start(1) :])
    # Elsewhere the tables count instructions and not bytes.
    has_uses = int(start[2]) >= 17 and re.match(rb"go object \w+ (amd64|386) ", data) is not None
    tables = {number: LineTable(path) for number, path in enumerate(package.files()) if touched.may_be(path)}
    for symbol in range(package.number(_REFERENCES) if tables else 0):
        aux = package.auxiliaries(symbol, budget)
        if _PC_FILE in aux and _PC_LINE in aux:
            files = _values(aux[_PC_FILE], 0, budget)
            if any(file in tables for file, _ in files):
                first_line = struct.unpack_from("<12xi", aux[_FUNC_INFO])[0] if int(start[2]) >= 20 else 0
                lines = _values(aux[_PC_LINE], 0, budget)
                uses = package.uses(symbol, budget) if has_uses else []
                inlined = package.inlined(aux[_FUNC_INFO], budget) if int(start[2]) >= 20 else []
                _Function(package.name(symbol), first_line, files, lines, uses, inlined).add_to(tables)
    yield from tables.values()


class _Object:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._blocks: tuple[int, ...] = struct.unpack_from("<20x19I", data)

    def files(self) -> Iterator[str]:
        return map(self._string, range(self._blocks[_FILES], self._blocks[_FILES + 1], 8))

    def number(self, block: int) -> int:
        """Return the number of the first symbol of a block."""
        return (self._blocks[block] - self._blocks[_SYMBOLS]) // _SYMBOL_SIZE

    def name(self, symbol: int) -> str:
        return self._string(self._blocks[_SYMBOLS] + symbol * _SYMBOL_SIZE)

    def auxiliaries(self, symbol: int, budget: Budget) -> dict[int, bytes]:
        """Return the content of a function's auxiliary symbols, by their kind."""
        found = {}
        budget.spend()
        for entry in range(*self._span(_AUX_INDEX, symbol)):
            kind, package, index = struct.unpack_from("<BII", self._data, self._blocks[_AUX] + 9 * entry)
            if kind in (_FUNC_INFO, _PC_FILE, _PC_LINE):
                start, end = self._span(_DATA_INDEX, self.number(_BLOCK_OF[package]) + index)
                found[kind] = self._data[self._blocks[_DATA] + start : self._blocks[_DATA] + end]
            budget.spend(1 + (len(found.get(kind, b"")) >> 12))
        return found

    def uses(self, symbol: int, budget: Budget) -> list[tuple[int, str]]:
        """Return the symbols that a function refers to, each after its offset in the code."""
        uses = []
        for entry in range(*self._span(_RELOCATION_INDEX, symbol)):
            budget.spend()
            at = self._blocks[_RELOCATIONS] + _RELOCATION.size * entry
            offset, package, index = _RELOCATION.unpack_from(self._data, at)
            uses.append((offset, self._referred_to(package, index)))
        return uses

    def inlined(self, info: bytes, budget: Budget) -> list[tuple[int, int, str]]:
        """Return the calls that were inlined into a function. They follow the list of its files."""
        (files,) = struct.unpack_from("<16xI", info)
        budget.spend(len(info) // _INLINED_CALL.size)
        calls = _INLINED_CALL.iter_unpack(info[24 + 4 * files :])
        return [(file, line, self._referred_to(package, index)) for file, line, package, index in calls]

    def _referred_to(self, package: int, index: int) -> str:
        if package in _BLOCK_OF:
            return self.name(self.number(_BLOCK_OF[package]) + index)
        place = self._imported.get((package, index))
        return self._string(place) if place else ""

    @cached_property
    def _imported(self) -> dict[tuple[int, ...], int]:
        """Where the name of each symbol of another package is."""
        entries = range(self._blocks[_IMPORTED], self._blocks[_IMPORTED + 1], 16)
        return {struct.unpack_from("<II", self._data, at): at + 8 for at in entries}

    def _span(self, block: int, symbol: int) -> tuple[int, int]:
        return struct.unpack_from("<II", self._data, self._blocks[block] + 4 * symbol)

    def _string(self, at: int) -> str:
        length, start = struct.unpack_from("<II", self._data, at)
        return os.fsdecode(self._data[start : start + min(length, 500)])


def program_tables(data: bytes, elf: ElfFile, touched: TouchedFiles) -> Iterator[LineTable]:
    """Yield the tables in the `pclntab` of a linked program."""
    order, budget = elf.order, elf.budget
    release = _RELEASES[struct.unpack_from(f"{order}I", data)[0]]
    word = "Q" if data[7] == 8 else "I"
    header = struct.unpack_from(f"{order}8x{8 if release >= 18 else 7}{word}", data)
    count, (names, units, paths, values, functions) = header[0], header[-5:]
    by_offset, offset = {}, 0
    for path in data[paths:values].split(b"\0"):
        if touched.may_be(os.fsdecode(path)):
            by_offset[offset] = LineTable(os.fsdecode(path))
        offset += len(path) + 1
    # The files of all compilation units are in one list. Each function says where those of its unit start.
    listed = struct.unpack_from(f"{order}{(paths - units) // 4}I", data, units)
    wanted = {place: by_offset[offset] for place, offset in enumerate(listed) if offset in by_offset}
    address = "I" if release >= 18 else word
    entry, function = struct.Struct(f"{order}2{address}"), struct.Struct(f"{order}{address}i12xII4xIi")
    budget.spend(count if wanted else 0)
    places = dict(entry.iter_unpack(data[functions : functions + count * entry.size])) if wanted else {}

    def name_at(address: int) -> str:
        name = names + function.unpack_from(data, functions + places[address])[1]
        return os.fsdecode(data[name : name + 500].partition(b"\0")[0])

    # Since Go 1.18 addresses count from the start of Go's code. A header may leave that to the loader.
    code = elf.read(".text") if wanted and elf.is_x86 else b""
    code_at = elf.section(".text")["sh_addr"] if code else 0
    origin = ((header[2] or code_at) if release >= 18 else 0) - code_at
    for start, place in places.items():
        _, _, pc_file, pc_line, unit, first_line = function.unpack_from(data, functions + place)
        files = _values(data, values + pc_file, budget) if pc_file else []
        if tables := {file: wanted[unit + file] for file, _ in files if unit + file in wanted}:
            lines = _values(data, values + pc_line, budget)
            calls = _calls(code, origin + start, sum(length for _, length in lines), budget)
            uses = [(offset, name_at(start + target)) for offset, target in calls if start + target in places]
            _Function(name_at(start), first_line if release >= 20 else 0, files, lines, uses).add_to(tables)
    yield from by_offset.values()


def _calls(code: bytes, start: int, size: int, budget: Budget) -> Iterator[tuple[int, int]]:
    """Yield what looks like a call in a function, and its target, both as offsets from the function's start.

    Other bytes that look so hardly ever lead to the start of a function.
    """
    budget.spend(min(size, len(code)) >> 9)
    for call in _X86_CALL.finditer(code, start, start + size) if 0 <= start < len(code) else ():
        budget.spend()
        offset = call.start() - start
        yield offset, offset + 5 + int.from_bytes(call[1], "little", signed=True)


def _values(data: bytes, at: int, budget: Budget) -> list[tuple[int, int]]:
    """Decode a table of values by instruction: pairs of a change in zigzag form and a length, until a 0."""
    values: list[tuple[int, int]] = []
    value = -1
    while at < len(data):
        change, at = _varint(data, at)
        if not change and values:
            break
        length, at = _varint(data, at)
        value += ~(change >> 1) if change & 1 else change >> 1
        values.append((value, length))
        if len(values) % 4 == 0:
            budget.spend()
    return values


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place in range(5):
        value |= (data[at + place] & 0x7F) << 7 * place
        if data[at + place] < 0x80:
            return value, at + place + 1
    raise ValueError("a number is too long")
