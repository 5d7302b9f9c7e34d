"""The other ways in which git and diff print a change, rewritten as a unified diff."""

import re

from leakaudit.answer.views import COLOUR

_GRAPHED = re.compile(rb"^(\|[| ]{1,80})diff --git .*\n(?>(?:\1.*\n)*)", re.MULTILINE)
_HUNK = re.compile(rb"^@@ -\d.*\n((?>(?:(?!@@ -|diff --git |commit ).*\n)*))", re.MULTILINE)
_RED, _GREEN = (re.compile(rb"\x1b\[%dm([^\x1b\n]*)\x1b\[m" % colour) for colour in (31, 32))
_REMOVED = re.compile(rb"\[-(?!\w{1,20}:?\])(.{0,2000}?)-\]")  # and no index such as [-1]
_ADDED = re.compile(rb"\{\+(.{0,2000}?)\+\}")
_NORMAL = re.compile(
    rb"^(?:diff .{0,400} (\S{1,400})\n)?((?>(?:\d+(?:,\d+)?[acd]\d+(?:,\d+)?\n(?:(?:[<>].*|---)\n)+)+))",
    re.MULTILINE,
)
_NORMAL_MARKS = re.compile(rb"^(?:([<>]) ?|\d.*|---\n)", re.MULTILINE)
_ONLY_CHANGES = re.compile(rb"^\+\+\+ .*\n(?=[-+])", re.MULTILINE)  # grep '^[-+]'
_HEADER = b"@@ -1,99999 +1,99999 @@"  # the hunk ends where its lines do


def without_colour(text: bytes, command: str) -> bytes:
    """Return the text without colours. In a diff by coloured words, marks take their place."""
    if "--color-words" in command or "--word-diff=color" in command:
        text = _GREEN.sub(rb"{+\1+}", _RED.sub(rb"[-\1-]", text))
    return COLOUR.sub(b"", text)


def unified(text: bytes, command: str, path: str) -> bytes:
    """Return the text with each change as a unified diff. `path` is for a diff that names no file."""
    if not text.endswith(b"\n"):
        text += b"\n"
    if b"| diff --git " in text or b"|  diff --git " in text:
        text = _GRAPHED.sub(lambda found: found[0][len(found[1]) :].replace(b"\n" + found[1], b"\n"), text)
    if "--word-diff" in command or "--color-words" in command:
        text = _HUNK.sub(_of_words, text)
    if b"\n> " in text or b"\n< " in text:
        text = _NORMAL.sub(
            lambda found: _of_normal(found[2], found[1] or path.encode(errors="replace")), text
        )
    return _ONLY_CHANGES.sub(rb"\g<0>%s\n" % _HEADER, text) if b"+++ " in text else text


def _of_words(hunk: re.Match[bytes]) -> bytes:
    lines = [_HEADER]
    for line in hunk[1].splitlines():
        old, new = _REMOVED.sub(rb"\1", _ADDED.sub(b"", line)), _ADDED.sub(rb"\1", _REMOVED.sub(b"", line))
        if old == new:
            lines.append(b" " + line)
            continue
        if old.strip():
            lines.append(b"-" + old)
        lines.append(b"+" + new)
    return b"\n".join(line for line in lines if line.strip() != b"+") + b"\n"


def _of_normal(hunks: bytes, path: bytes) -> bytes:
    def marked(found: re.Match[bytes]) -> bytes:
        if found[1]:
            return b"-" if found[1] == b"<" else b"+"
        return _HEADER if found[0][:1].isdigit() else b""

    return b"--- %s\n+++ %s\n%s" % (path, path, _NORMAL_MARKS.sub(marked, hunks))
