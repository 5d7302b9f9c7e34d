"""The sweep's part: know a build product by its first bytes, and collect what it says of its sources."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath
from typing import IO

from leakaudit.answer.parts import Answer
from leakaudit.answer.product_facts import LineTable, Mention, Product, ProductKind
from leakaudit.answer.products import go
from leakaudit.answer.products.archives import AR, CCACHE_RESULT, objects_in
from leakaudit.answer.products.budget import Budget, Spent
from leakaudit.answer.products.class_files import CLASS
from leakaudit.answer.products.cues import LINE_SECTION, cue_words, uncued_words
from leakaudit.answer.products.elf import ELF, ElfFile, is_object
from leakaudit.answer.products.paths import TouchedFiles
from leakaudit.answer.products.rust import panic_tables
from leakaudit.answer.products.source import language_of
from leakaudit.core import limits

_KINDS: dict[ProductKind, bytes] = {
    "ELF": ELF,
    "Go": AR + rb"__\.PKGDEF|" + go.GO_OBJECT,
    "archive": AR + rb"(?!debian-binary)",
    "class": CLASS + rb"..(?:\0[\x2d-\xff])",  # a universal Mach-O file starts the same
    "pyc": rb".[\x0c-\x0e\xf3]\r\n",
    "ccache": CCACHE_RESULT.pattern,
    # rustc's metadata and incremental files, and precompiled headers.
    "metadata": rb"rust\0\0\0|RSIC\0|gpch|CPCH",
    # LLVM bitcode, Mach-O, Windows and WebAssembly.
    "native": rb"BC\xc0\xde|[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba\xbe|MZ[\x78\x90]\0|\0asm\1\0",
}
_START = re.compile(b"|".join(b"(%s)" % start for start in _KINDS.values()), re.DOTALL)
_MOST_MENTIONS = 24  # of one file's name. A string or a symbol needs only a few.
_FEW_MENTIONS = 3
_MOST_TRIES = 10_000  # since a Rust program names the lib.rs of every dependency
_REACH = 600  # bytes kept on each side of a mention
# How the first strings of an object's debug data show a downloaded crate, or Rust's own library.
_RUST_DEPENDENCY = re.compile(rb"/registry/src/[^\0]{1,300}\.rs/@/|\0/rustc/[0-9a-f]{40}\0|\0/rust/deps/")


def kind_of(head: bytes) -> ProductKind | None:
    start = _START.match(head)
    return list(_KINDS)[(start.lastindex or 0) - 1] if start else None


def bytecode_keys(basename: str, data: bytes) -> Iterator[object]:
    """Yield what `ProductSearch.keys` has if this may be bytecode of a touched file. It needs no cue."""
    kind = kind_of(data)
    if kind == "class":
        yield "class", re.split(r"[.$]", basename)[0]
    elif kind == "pyc":
        yield "module", basename.partition(".")[0] + ".py"
        if not (basename.endswith(".pyc") and "." in basename[:-4]):
            yield "any module"  # since its name is not one that Python gave it


class ProductSearch:
    def __init__(self, answer: Answer) -> None:
        paths = {p.name for p in answer.parts if p.kind not in ("value", "expected") and not p.incidental}
        self._words = cue_words(answer)
        self._calls = uncued_words(answer)
        self._touched = TouchedFiles(filter(language_of, paths))
        self._modules = {PurePosixPath(path).name for path in paths if path.endswith(".py")}
        self._has_native = any(language_of(path) not in (None, "jvm") for path in paths)
        self.keys: set[object] = {("module", name) for name in self._modules}
        self.keys |= {("class", PurePosixPath(path).stem) for path in paths if language_of(path) == "jvm"}
        if self._modules:
            self.keys.add("any module")

    def own(self, cues: Iterable[int]) -> set[int]:
        return self._words.keys() & cues

    def wants(self, head: bytes) -> bool:
        """Whether a large document may be a build product of the answer."""
        return self._has_native and kind_of(head) not in (None, "class", "pyc")

    def in_bytes(self, basename: str, data: bytes, find_cues: Callable[[], set[int]]) -> Product | None:
        """Return what a small document says of the touched files, if it is a build product."""
        kind = kind_of(data)
        if kind not in ("class", "pyc"):
            return self.in_file(io.BytesIO(data), find_cues()) if kind and self._has_native else None
        keys = self.keys.intersection(bytecode_keys(basename, data))
        if keys == {"any module"} and not any(name.encode() in data for name in self._modules):
            return None
        is_candidate = keys or (kind == "class" and self.own(find_cues()))
        return Product(kind, len(data), bytecode=data) if is_candidate else None

    def in_file(self, file: IO[bytes], cues: set[int]) -> Product | None:
        words = {self._words[cue] for cue in self.own(cues)}
        file.seek(0)
        head = file.read(256)
        if not words or (kind := kind_of(head)) is None:
            return None
        is_named = not words.isdisjoint(self._touched.encoded)
        if is_named and is_object(head):
            words |= self._calls
        mentions = self._mentions(file, words - {LINE_SECTION})
        product = Product(kind, file.seek(0, 2), mentions=mentions)
        if is_named or LINE_SECTION in words:
            self._read_tables(product, file, is_named=is_named)
        return product if product.mentions or product.tables else None

    def _mentions(self, file: IO[bytes], words: set[bytes]) -> list[Mention]:
        mentions: dict[bytes, list[Mention]] = {word: [] for word in sorted(words)}
        tries = dict.fromkeys(words, _MOST_TRIES)
        for start in range(0, file.seek(0, 2), limits.WHOLE_FILE):
            base = file.seek(max(0, start - _REACH))
            data = file.read(limits.WHOLE_FILE + 3 * _REACH) if any(tries.values()) else b""
            for word, found in mentions.items():
                is_file = word in self._touched.encoded
                at = start - base - 1
                while tries[word] and 0 <= (at := data.find(word, at + 1)) < start - base + limits.WHOLE_FILE:
                    end = at + len(word)
                    mention = Mention(
                        word, base + at, data[max(0, at - _REACH) : at], data[end : end + _REACH]
                    )
                    if not is_file or self._touched.may_be(mention.path):
                        found.append(mention)
                    is_enough = len(found) == (_MOST_MENTIONS if is_file else _FEW_MENTIONS)
                    tries[word] = 0 if is_enough else tries[word] - 1
        return [mention for found in mentions.values() for mention in found]

    def _read_tables(self, product: Product, file: IO[bytes], *, is_named: bool) -> None:
        budget = Budget(product.size)
        tables: dict[tuple[str, bytes], list[LineTable]] = defaultdict(list)
        for member in objects_in(file):
            try:
                budget.spend()
                for table in self._tables(member, budget, is_named=is_named):
                    tables[table.path, table.md5].append(table)
            except Spent:
                product.is_cut_short = True
                break
            except Exception:  # damage makes a parser raise nearly anything, and the bytes were searched
                product.is_cut_short = True
        product.tables = list(map(_merged, tables.values()))

    def _tables(self, file: IO[bytes], budget: Budget, *, is_named: bool) -> Iterator[LineTable]:
        file.seek(0)
        head = file.read(16)
        if head.startswith(go.GO_OBJECT):
            yield from go.object_tables(head + file.read(limits.PRODUCT_SECTION), self._touched, budget)
        if not head.startswith(ELF):
            return
        elf = ElfFile(file, budget)
        if not (is_named or elf.has_compressed_sections):
            return
        languages = self._touched.languages
        if "go" in languages and (table := elf.read(".gopclntab") or elf.read(".data.rel.ro.gopclntab")):
            yield from go.program_tables(table, elf, self._touched)
        if "rust" in languages:
            if not elf.is_linked and _RUST_DEPENDENCY.search(elf.open(".debug_str").read(1024)):
                return
            yield from panic_tables(elf, self._touched)
        if not languages.isdisjoint(("c", "rust")) and elf.section(".debug_line"):
            from leakaudit.answer.products.dwarf import line_tables

            yield from (table for table in line_tables(elf, self._touched) if not table.path.endswith(".go"))


def _merged(tables: list[LineTable]) -> LineTable:
    """Return as one the tables that several compilation units have for a file."""
    return LineTable(
        tables[0].path,
        sorted({row for table in tables for row in table.rows}),
        sorted({name for table in tables for name in table.names}),
        sorted({use for table in tables for use in table.uses}),
        tables[0].md5,
        any(table.has_declarations for table in tables),
        any(table.needs_linking for table in tables),
        {line for table in tables for line in table.idle_lines}.difference(
            *(table.shown_lines for table in tables)
        ),
    )
