"""Anchors: short literals from the answer that a fast scanner can find, and their encoded forms."""

import base64
import functools
import html
import json
import operator
import re
from collections.abc import Sequence

_LONGEST = 32
_NONE = (0, b"")
_RANK = operator.itemgetter(0)
# Characters that no usual escaping changes.
_PLAIN_WORD = re.compile(rb"[\w.,:;(){}\[\]*+=%@#~^|?-]+")
_NAME = re.compile(rb"\w{4,}")
_PLAIN_PHRASE = re.compile(rb"%s(?: %s)*" % (_PLAIN_WORD.pattern, _PLAIN_WORD.pattern))


def anchor_of(line: bytes) -> bytes:
    """Return the piece of a line most likely to survive reformatting and escaping, and to be rare."""
    return _ranked_anchor(line)[1]


def _piece_of(line: bytes) -> bytes:
    line = line.strip()[:2000]
    for pattern, enough in ((_PLAIN_WORD, 14), (_PLAIN_PHRASE, 10)):
        pieces = pattern.findall(line)
        if max(map(len, pieces), default=0) < enough:
            continue
        piece = max(pieces, key=rarity) if len(pieces) > 1 else pieces[0]
        if len(piece) >= enough and rarity(piece) > 5:
            return bytes(piece[-_LONGEST:])
    return line[:_LONGEST]


@functools.lru_cache(maxsize=16384)
def cores_of(line: bytes) -> tuple[bytes, ...]:
    """Return what any escaping leaves of a squashed line: its longest plain stretch, and its names."""
    return max(_PLAIN_WORD.findall(line), key=len, default=b""), *_NAME.findall(line)


def rarity(piece: bytes) -> int:
    return len(set(piece[-_LONGEST:]))


def best_anchors(first: Sequence[bytes], second: Sequence[bytes] = ()) -> tuple[bytes, ...]:
    """Return the rarest anchor of each group of lines. A second that is nearly everywhere adds nothing."""
    one, other = sorted((_rarest(first), _rarest(second) if second else _NONE))
    return (one[1], other[1]) if len(other[1]) >= 8 and other != one else (one[1],)


def _rarest(lines: Sequence[bytes]) -> tuple[int, bytes]:
    if len(lines) == 1:
        return _ranked_anchor(lines[0])
    return min(map(_ranked_anchor, lines), key=_RANK, default=_NONE)


@functools.lru_cache(maxsize=16384)
def _ranked_anchor(line: bytes) -> tuple[int, bytes]:
    anchor = _piece_of(line)
    return -rarity(anchor), anchor


def escaped_forms(anchor: bytes) -> set[bytes]:
    """Return an anchor as it is, and as JSON, CSV, HTML, Python and shells write it inside strings."""
    forms = {anchor, anchor.replace(b" ", b"\\ ")}
    if not _PLAIN_PHRASE.fullmatch(anchor):
        once = json.dumps(anchor.decode(errors="ignore"))[1:-1]
        html_safe = re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", once)
        forms |= {
            text.encode() for text in (once, json.dumps(once)[1:-1], once.replace("/", "\\/"), html_safe)
        }
        forms |= {anchor.replace(b'"', other) for other in (b"'", b'""')}
        forms |= {html.escape(anchor.decode(errors="ignore"), quote).encode() for quote in (True, False)}
        forms |= {anchor.replace(b"'", idiom) for idiom in (b'"', b"'\\''", b"'\"'\"'", b"\\'")}
        forms |= {re.sub(special, rb"\\\g<0>", anchor) for special in (rb'["$`\\]', rb'["\\]')}
    return forms - {b""}


def wide_form(anchor: bytes) -> bytes:
    """Return an anchor in UTF-16 without its last NUL, which fits both byte orders."""
    return anchor.decode(errors="ignore").encode("utf-16-le")[:-1]


def base64_forms(anchor: bytes, *, halves: bool) -> set[bytes]:
    """Return an anchor in base64: one form per alignment, each starting a group of four.

    A line break cannot cut both `halves`.
    """
    forms = set()
    for skip in range(3):
        groups = (len(anchor) - skip) // 3
        encoded = base64.b64encode(anchor[skip : skip + 3 * groups])
        if groups >= 4 and halves:
            forms |= {encoded[: groups // 2 * 4], encoded[groups // 2 * 4 :]}
        elif groups >= 2:
            forms.add(encoded)
    return forms
