"""Whether a path that a compiler wrote down can be that of a file which the answer touches."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from leakaudit.answer.products.source import is_header, language_of
from leakaudit.core.rulebook import known_pattern


class TouchedFiles:
    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._by_name[posixpath.basename(path)].append(path)
        self.languages = set(map(language_of, self._by_name))
        self.has_only_headers = all(map(is_header, self._by_name))
        self.encoded = {name.encode(errors="replace") for name in self._by_name}

    def may_be(self, recorded: str) -> bool:
        return any(may_be(recorded, path) for path in self._by_name.get(recorded.rpartition("/")[2], ()))


def may_be(recorded: str, touched: str) -> bool:
    """Builds copy C sources and headers to other folders. Every Rust module may be a mod.rs."""
    ours, theirs = _names(touched), _names(recorded)
    foreign = known_pattern("answer/products", "foreign_source")
    if ours[-1:] != theirs[-1:] or (foreign.search(recorded) and not foreign.search(touched)):
        return False
    return ours[-1] != "mod.rs" or min(len(ours), len(theirs)) < 2 or ours[-2] == theirs[-2]


def ends_alike(one: str, other: str) -> bool:
    """Whether the shorter of two paths is the end of the longer."""
    return shared_end(one, other) == min(len(_names(one)), len(_names(other)))


def shared_end(one: str, other: str) -> int:
    """Return how many names at the end of two paths are the same."""
    pairs = zip(reversed(_names(one)), reversed(_names(other)), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _names(path: str) -> list[str]:
    return [name for name in posixpath.normpath(path).split("/") if name not in ("", ".", "..")]
