"""How tools lay out the files that they print."""

import itertools
import re
from collections.abc import Iterator

_FILE = rb"(?:[\w.@+~-]{0,200}/){0,30}[\w.@+-]{1,200}"
_HEADING = re.compile(
    rb"^(?:diff --git \S+ b/(\S+)|\[File: (\S+)|==> (\S+) <==|--- (\S+) ---$|File: (\S+)$)", re.MULTILINE
)
_REVISION = rb"(?:[0-9a-f]{7,40}:|[\w./-]{1,80}:(?=[\w./-]{1,300}\.\w+[:-]))?"
_GREP = re.compile(rb"%s(?=[^\s:]{0,300}[/.])(%s):(?:\d+:)?" % (_REVISION, _FILE))
_GREP_CONTEXT = re.compile(rb"(?:[0-9a-f]{7,40}-)?%s([^\s:]{1,300}?\.\w{1,8})-\d+-" % _REVISION)
_PREFIX = re.compile(
    rb"^(?:[ \t]*L?\d+(?:\t|#\w\w[:|]|[:|-]| {1,4}(?:\||\xe2\x94\x82)|\xe2\x86\x92)"  # line numbers
    rb"|\^?[0-9a-f]{7,40} [^\n()]{0,200}\([^\n()]{1,100} \d+\) "  # git blame
    rb"|[>E](?=   ))",  # pytest
    re.MULTILINE,
)
_NUMBER = re.compile(rb"^ *(\d{1,7})(?:  ?|$)", re.MULTILINE)  # a terminal turns the tab into blanks


def by_file(text: bytes) -> Iterator[tuple[str, bool, bytes]]:
    """Yield each file's path if it is given, whether it is a diff, and its lines without their numbers."""
    headings = list(_HEADING.finditer(text))
    starts = [heading.start() for heading in headings]
    for heading, start, end in zip([None, *headings], [0, *starts], [*starts, len(text)], strict=True):
        own = text[start:end]
        pieces = {next(filter(None, heading.groups())): own} if heading else _by_grep_prefix(own)
        for path, piece in pieces.items():
            for lines in _readings(_PREFIX.sub(b"", piece)) if piece else ():
                yield path.decode(errors="replace"), bool(heading and heading[1]), lines


def _by_grep_prefix(text: bytes) -> dict[bytes, bytes]:
    lines = text.split(b"\n")
    files: dict[bytes, list[bytes]] = {}
    for line in lines:
        found = None if line[:1] in b" \t+-" else _GREP_CONTEXT.match(line) or _GREP.match(line)
        files.setdefault(found[1] if found else b"", []).append(line[found.end() :] if found else line)
    if len(files.get(b"", ())) > 2 * len(lines) // 3 + 3:
        return {b"": text}
    return {name: b"\n".join(own) for name, own in files.items()}


def _readings(text: bytes) -> Iterator[bytes]:
    """Yield the text without line numbers and the marks of `cat -A`, and as it is, since they may be data."""
    plain = text
    if 2 * text.count(b"$\n") > text.count(b"\n"):
        plain = text.replace(b"^M$\n", b"$\n").replace(b"$\n", b"\n").replace(b"^I", b"\t")
    numbers = list(map(int, _NUMBER.findall(plain)))
    if sum(one + 1 == two for one, two in itertools.pairwise(numbers)) >= max(2, len(numbers) // 2):
        plain = _NUMBER.sub(b"", plain)
    yield from dict.fromkeys((plain, text))
