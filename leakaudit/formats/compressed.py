"""A file that may have been compressed, even more than once."""

from leakaudit.core.streams import Chained, Inflater, Reader, compression_of

_WRAPPERS = 3
_HEAD = 512  # enough to tell any format that is read through this


class Uncompressed:
    """Reads what is inside. `head` is its start, which `read` gives too."""

    def __init__(self, source: Reader, name: str = "") -> None:
        """Detect the compression by content, and Brotli, which has no signature, by `name`."""
        self._inflaters: list[Inflater] = []
        if name.endswith(".br"):
            source = Inflater(source, "brotli")
            self._inflaters.append(source)
        self.head = source.read(_HEAD)
        while (kind := compression_of(self.head)) and len(self._inflaters) < _WRAPPERS:
            source = Inflater(Chained(self.head, source), kind)
            self._inflaters.append(source)
            self.head = source.read(_HEAD)
        self._source = Chained(self.head, source)

    def read(self, size: int, /) -> bytes:
        return self._source.read(size)

    @property
    def damage(self) -> str | None:
        """Why the content ended early, as far as it has been read."""
        return next((inflater.damage for inflater in self._inflaters if inflater.damage), None)
