"""The ways to read some bytes as lines of code: as they are, as a diff, or out of quoted strings."""

import functools
import html
import re
from collections.abc import Iterator

from leakaudit.core.rulebook import knowledge

LINE_PREFIX = re.compile(
    rb"^(?:\[?\d[\d:.,TZ/ +-]{7,30}\]? ?(?:\[?[A-Z]{4,7}\]?:? )?"  # a log's time and level
    rb"|[ \t]*\d+(?:\t|: ?|\| ?|\xe2\x86\x92)"  # line numbers
    rb"|[\w./-]+[:-]\d+[:-]"  # grep -n
    rb"|(?:[\w.-]+ +)?\|(?: |$)"  # Compose's logs, and git's graph
    rb"|> ?)",  # a quotation, or a plain diff
    re.MULTILINE,
)
COLOUR = re.compile(rb"\x1b\[[\d;]*[mK]")
_UNICODE_ESCAPES = re.compile(rb"(?:\\u[0-9a-fA-F]{4})+")
_ESCAPES = [(b"\\n", b"\n"), (b"\\r", b""), (b"\\t", b"\t"), *((b"\\%c" % c, b"%c" % c) for c in b"/$` '\"")]
_ENTITY = re.compile(rb"&(quot|lt|gt|amp|#x?\d\d);")
_PAGE = re.compile(rb"\s*<[!?a-z]", re.IGNORECASE)
_ANY_TAG = re.compile(rb"</?[a-zA-Z][^<>\n]{0,2000}>")
_END_OF_ROW = re.compile(rb"(?:<br ?/?>|</(?:tr|p|div|li)>)(?!(?:</\w+>){0,9}\r?\n)")
_NUMBER_LINK = re.compile(rb"<a [^<>]{0,200}> *\d+ *</a>")
_COUNTS = re.compile(rb"^ *+(?:(?:\[[-+# ]*+\])*+ *+: *+)?[\d#]*+ *+:(?: |$)", re.MULTILINE)  # genhtml's
_QUOTE_IDIOMS = (b"'\\''", b"'\"'\"'")


def line_views(text: bytes) -> Iterator[list[bytes]]:
    """Yield lists of lines, each as long as the text's own so that line numbers hold."""
    lines = text.split(b"\n")
    yield lines
    yield from _diff_sides(text, lines)
    if sum(map(bool, map(LINE_PREFIX.match, lines[:: len(lines) // 20 + 1]))) >= min(len(lines) // 3, 4):
        bare = LINE_PREFIX.sub(b"", text)
        if bare != text:
            yield (lines := bare.split(b"\n"))
            yield from _diff_sides(bare, lines)


def _diff_sides(text: bytes, lines: list[bytes]) -> Iterator[list[bytes]]:
    """Yield the lines of a diff's new side, and of its old side.

    The patch that injects a bug has the fix on its minus side.
    """
    header = text.find(b"@@ -")
    if header >= 0 and not (indent := text[text.rfind(b"\n", 0, header) + 1 : header]).strip():
        marked = [line[len(indent) :] for line in lines]
        for dropped in (b"-", b"\\"), (b"+", b"\\"):
            yield [b"" if line.startswith(dropped) else line[1:] for line in marked]
    elif b"\n+" in text or b"\n-" in text or header >= 0:
        yield [b"" if line.startswith(b"-") else line.removeprefix(b"+") for line in map(bytes.lstrip, lines)]


def unescaped_views(text: bytes) -> Iterator[bytes]:
    """Yield the text with its JSON, CSV, HTML, Python or shell strings spelt out on lines of their own."""
    if b"\\" in text:
        yield (once := unescape(text, b'"'))
        if b"\\n" in once or b'\\"' in once:
            yield unescape(once, b'"')
    elif b'"' in text:
        yield text.replace(b'"', b"\n")
    if b'""' in text:
        yield text.replace(b'""', b"\1").replace(b'"', b"\n").replace(b"\1", b'"')
    if _ENTITY.search(text):
        yield without_markup(text)
    if b"'" in text:
        marked = text
        for idiom in _QUOTE_IDIOMS:
            marked = marked.replace(idiom, b"\1")
        yield marked.replace(b"'", b"\n").replace(b"\1", b"'")
        if b"\\" in marked:
            yield unescape(marked.replace(b"\1", b"\\'"), b"'")


def is_highlighted(data: bytes) -> bool:
    """Whether some bytes are a page, or a piece of one, that may show source code."""
    if _PAGE.match(data):
        return any(tag in data for tag in (b"<pre", b"<code", b"<span", b"<td"))
    return data.count(b"</span>") > len(data) // 500 + 3


def without_markup(page: bytes) -> bytes:
    """Return the text of a page, without the line numbers, counts and remarks that stand beside source."""
    text = _NUMBER_LINK.sub(b"", _gutter().sub(b"", _END_OF_ROW.sub(b"\n", page)))
    text = _ANY_TAG.sub(b"", text)
    text = html.unescape(text.decode(errors="replace")).replace("\xa0", " ").encode()
    return _COUNTS.sub(b"", text) if b'"lineNum"' in page else text


@functools.cache
def _gutter() -> re.Pattern[bytes]:
    classes = "|".join(knowledge("answer/tokens")["gutters"])
    start = rf"""<(span|td|a|div)\b[^<>]{{0,200}}?\bclass=["'](?:[\w-]+ ){{0,5}}(?:{classes})["' ]"""
    return re.compile(rf"{start}.{{0,600}}?</\1>".encode(), re.IGNORECASE)


def unescape(text: bytes, quote: bytes) -> bytes:
    """Undo one level of backslashes. A `quote` that is not escaped ends a string, and so a line."""
    text = text.replace(b"\\\\", b"\2").replace(b"\\" + quote, b"\3").replace(quote + b",", quote)
    text = text.replace(quote, b"\n")
    for escape, plain in _ESCAPES:
        text = text.replace(escape, plain)
    if b"\\u" in text:
        text = _UNICODE_ESCAPES.sub(_unicode, text)
    return text.replace(b"\3", quote).replace(b"\2", b"\\")


def _unicode(match: re.Match[bytes]) -> bytes:
    return bytes.fromhex(match[0].replace(b"\\u", b"").decode()).decode("utf-16-be", "replace").encode()
