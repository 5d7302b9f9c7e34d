"""The places at which a Rust program can panic. They stay in a stripped release build."""

import os
import struct
from collections import defaultdict
from collections.abc import Iterator

from leakaudit.answer.product_facts import LineTable
from leakaudit.answer.products.elf import ElfFile
from leakaudit.answer.products.paths import TouchedFiles
from leakaudit.core.limits import PATH_LENGTH


def panic_tables(elf: ElfFile, touched: TouchedFiles) -> Iterator[LineTable]:
    """Yield each touched file's `core::panic::Location`s: a path, its length, a line and a column."""
    if not (elf.is_linked and elf.is_64_bit and elf.section(".data.rel.ro") and elf.section(".rodata")):
        return
    texts, values = elf.read(".rodata"), elf.read(".data.rel.ro")
    if not any(name in texts for name in touched.encoded):
        return
    texts_at, values_at = (elf.section(name)["sh_addr"] for name in (".rodata", ".data.rel.ro"))
    # The loader fills in the pointers of a position-independent program.
    relocations = elf.read(".rela.dyn")
    pointers = dict(struct.iter_unpack(f"{elf.order}Q8xQ", relocations[: len(relocations) // 24 * 24]))
    location = struct.Struct(f"{elf.order}QQII")
    elf.budget.spend(len(values) // 64)
    rows: dict[bytes, set[tuple[int, int]]] = defaultdict(set)
    for at in range(0, len(values) - location.size + 1, 8):
        pointer, length, line, column = location.unpack_from(values, at)
        if line and column and length < PATH_LENGTH:
            start = pointers.get(values_at + at, pointer) - texts_at
            if start >= 0 and texts.endswith(b".rs", start, start + length):
                rows[texts[start : start + length]].add((line, column))
    for path, places in rows.items():
        if touched.may_be(os.fsdecode(path)):
            yield LineTable(os.fsdecode(path), sorted(places))
