"""A stretch of a document in all its views, which many answers can share."""

from codecs import BOM_UTF8
from collections.abc import Iterable, KeysView
from functools import cached_property
from itertools import compress, count

from leakaudit.answer.parts import QUOTES, WHITESPACE
from leakaudit.answer.views import COLOUR, line_views, unescaped_views
from leakaudit.core.limits import MIB

_BLANKS = WHITESPACE.replace(b"\n", b"")
_MOST_KEPT = MIB  # of one document; its views take up to a hundred times as much


class ViewLines:
    def __init__(self, lines: list[bytes]) -> None:
        self._lines = lines
        self.filled = tuple(filter(None, lines))
        self._distinct = set(self.filled)

    @cached_property
    def numbers(self) -> list[int]:
        """The line number of each that is filled."""
        return list(compress(count(1), self._lines))

    def places_of(self, wanted: KeysView[bytes]) -> Iterable[int]:
        """Return where the wanted lines are among the filled ones."""
        present = (
            self._distinct.intersection(wanted)
            if len(wanted) < len(self._distinct)
            else wanted & self._distinct
        )
        return compress(count(), map(present.__contains__, self.filled)) if present else ()


class WindowView:
    def __init__(self, lines: list[bytes]) -> None:
        self.text = b"\n".join(lines)
        self.squashed = self.text.translate(QUOTES, _BLANKS)
        self.squashed_lines = ViewLines(self.squashed.split(b"\n"))

    @cached_property
    def exact_lines(self) -> ViewLines:
        return ViewLines(list(map(bytes.rstrip, self.text.split(b"\n"))))


class WindowReading:
    """One way to read a window. Unless they are `kept`, its views are made one at a time and dropped."""

    def __init__(self, text: bytes, kept: bool) -> None:
        self._text = COLOUR.sub(b"", text) if b"\x1b[" in text else text
        self._kept = kept
        self._views: list[WindowView] = []

    @cached_property
    def squashed(self) -> bytes:
        """Each line of each view is the end of one of these lines."""
        return self._text.translate(QUOTES, _BLANKS) + b"\n"

    def views(self) -> Iterable[WindowView]:
        if not self._kept:
            return map(WindowView, line_views(self._text))
        self._views = self._views or list(map(WindowView, line_views(self._text)))
        return self._views


class Window:
    def __init__(self, data: bytes, *, kept: bool = False) -> None:
        self.data = data
        self.is_binary = b"\0" in data
        self._text = data.replace(b"\0", b"\n")
        self._kept = kept
        self._unescaped: list[WindowReading] = []

    @cached_property
    def bare(self) -> bytes:
        return self.data.translate(None, WHITESPACE + b"\\\0")

    @cached_property
    def plain(self) -> WindowReading:
        return WindowReading(self._text if self.is_binary else self._text.removeprefix(BOM_UTF8), self._kept)

    @cached_property
    def narrowed(self) -> WindowReading:
        """UTF-16 as if it were ASCII."""
        return WindowReading(self.data.replace(b"\0", b""), self._kept)

    def unescaped(self) -> Iterable[WindowReading]:
        readings = (WindowReading(text, self._kept) for text in unescaped_views(self._text))
        if not self._kept:
            return readings
        self._unescaped = self._unescaped or list(readings)
        return self._unescaped


class Windows:
    """Those of one document."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, int], Window] = {}
        self._room = _MOST_KEPT

    def cut(self, data: bytes, start: int, end: int) -> Window:
        if (start, end) not in self._kept:
            if end - start > self._room:
                return Window(data[start:end])
            self._room -= end - start
            self._kept[start, end] = Window(data[start:end], kept=True)
        return self._kept[start, end]
