"""What a build product says of its sources. The sweep collects it, and `products.verdict` weighs it."""

import os
import re
from dataclasses import dataclass, field
from typing import Literal

# metadata: what a compiler keeps for itself, such as Rust's rmeta.  native: machine code other than ELF.
ProductKind = Literal["ELF", "archive", "ccache", "Go", "class", "pyc", "metadata", "native"]
_PATH_CHARACTERS = re.compile(rb"[\w./@+$-]+")


@dataclass
class LineTable:
    """The places in one source file that a product has code for."""

    path: str  # as the compiler wrote it down
    rows: list[tuple[int, int]] = field(default_factory=list)  # a line, and a column or 0
    names: list[tuple[int, str]] = field(default_factory=list)  # a line, and a name that stands on it
    uses: list[tuple[int, str]] = field(default_factory=list)  # a line, and a symbol that its code refers to
    md5: bytes = b""  # of the file
    has_declarations: bool = False  # some rows are the places of types and members, and have no code
    needs_linking: bool = False  # with -flto, gcc makes the code only then
    idle_lines: set[int] = field(default_factory=set)  # with rows, but all their code was optimised away

    @property
    def shown_lines(self) -> set[int]:
        """The lines that `objdump` and its like print."""
        return {line for line, _ in self.rows} - self.idle_lines


@dataclass
class Mention:
    """A word that was searched for, where a product has it."""

    word: bytes
    offset: int
    # Compilers keep a file's hash beside its name, and its strings and symbols beside each other.
    before: bytes
    after: bytes

    @property
    def path(self) -> str:
        """The path that ends with the word, or nothing if the name goes on, as in a.cpp after a.c."""
        if self.after[:1].isalnum() or self.after.startswith(b"/@/"):  # rustc names its units so
            return ""
        folders = _PATH_CHARACTERS.match(self.before[::-1])
        return os.fsdecode((folders[0][::-1] if folders else b"") + self.word)


@dataclass
class Product:
    kind: ProductKind
    size: int
    tables: list[LineTable] = field(default_factory=list)  # of files named like those that the answer touches
    mentions: list[Mention] = field(default_factory=list)
    bytecode: bytes = b""  # all of a Python or Java file
    is_cut_short: bool = False  # by damage or a limit, so that tables may be missing
