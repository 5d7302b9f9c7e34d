"""Find many literals at once. Compiling them costs as much as trying each on some hundred kilobytes."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence, Set
from typing import Any

from leakaudit.core.limits import KIB

_WORTH_COMPILING = 160 * KIB
_DOCUMENT_COST = 512  # what starting on a document costs, as bytes
# Most literals are base64, which can stand only in such a stretch.
_TOKEN = re.compile(rb"[A-Za-z0-9+/]{8,}")

_FEW = 300  # literals that are tried one by one
_STRIDE = 5

_Numbered = list[tuple[int, bytes]]


class Literals:
    def __init__(self, literals: Sequence[bytes]) -> None:
        self._literals = literals
        self._database: Any = None
        self._room = _WORTH_COMPILING

    @functools.cached_property
    def _groups(self) -> tuple[_Numbered, _Numbered, _Numbered]:
        """The literals in three groups: plain text, base64 and UTF-16."""
        plain: _Numbered = []
        base64: _Numbered = []
        utf16: _Numbered = []
        for number, literal in enumerate(self._literals):
            if b"\0" in literal:
                utf16.append((number, literal))
            elif _TOKEN.fullmatch(literal) and _is_mixed(literal):
                base64.append((number, literal))
            else:
                plain.append((number, literal))
        return plain, base64, utf16

    def expect(self, size: int) -> None:
        """Announce this many bytes, so that forked workers do not each compile."""
        if size > self._room and self._database is None:
            import hyperscan

            self._database = hyperscan.Database()
            # As expressions, because the literal interface stops at a NUL.
            self._database.compile(
                expressions=[b"\\x" + each.hex(" ").replace(" ", "\\x").encode() for each in self._literals],
                ids=list(range(len(self._literals))),
                flags=hyperscan.HS_FLAG_SINGLEMATCH,
            )

    def find(self, data: bytes) -> list[int]:
        """Return the numbers of the literals that occur in the data."""
        if self._database is None:
            self._room -= len(data) + _DOCUMENT_COST
            self.expect(0)
        numbers: list[int] = []
        if self._database is not None:
            self._database.scan(data, _collect, 0, numbers)
            return numbers
        tokens = b" ".join([token for token in set(_TOKEN.findall(data)) if _is_mixed(token)])
        utf16 = data if b"\0" in data else b""
        for group, text in zip(self._groups, (data, tokens, utf16), strict=True):
            if text:
                numbers += [number for number, literal in group if literal in text]
        return numbers


def first_places(literals: Set[bytes], data: bytes) -> list[tuple[int, bytes]]:
    """Return where each literal first occurs, in order. The time grows with their number plus the data."""
    size = min(map(len, literals), default=0) - _STRIDE + 1
    if len(literals) <= _FEW or size < 1:
        return sorted((at, literal) for literal in literals if (at := data.find(literal)) >= 0)
    # Wherever a literal stands, one of its first few pieces starts at a multiple of the stride.
    pieces: dict[bytes, set[tuple[int, int]]] = defaultdict(set)
    for literal in literals:
        for skip in range(_STRIDE):
            pieces[literal[skip : skip + size]].add((skip, len(literal)))
    places: dict[bytes, int] = {}
    for at in range(0, len(data), _STRIDE):
        for skip, length in pieces.get(data[at : at + size], ()):
            if skip <= at and (text := data[at - skip : at - skip + length]) in literals:
                places[text] = min(places.get(text, at), at - skip)
    return sorted((at, literal) for literal, at in places.items())


def _is_mixed(token: bytes) -> bool:
    """Whether a token has both cases past its first letter, as few words do.

    So then has any that holds it.
    """
    rest = token[1:]
    return rest != rest.lower() and rest != rest.upper()


def _collect(number: int, start: int, end: int, flags: int, numbers: Any) -> None:
    numbers.append(number)
