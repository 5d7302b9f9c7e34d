"""Where a document may have a passage. This is a hundred times as quick as a lexer, and rules out most."""

import functools
import re
from collections.abc import Iterable, Sequence

from leakaudit.answer.tokens.passages import Passage, rarest_first, sketch

_STATEMENT = re.compile(rb"\n|[;{}](?=(?:function|var|let|const|return|if)\b)")
_MARGIN = 300  # bytes
_TRIED_WORDS = 4
_TRIED_PLACES = 300  # of each word
_SKETCHED_PLACES = 30
_KEPT_PLACES = 3
_MANY_WORDS = 8
_REMEMBERED = 1024  # stretches; the versions of a file in a history have most in common
_ALIKE = 0.4  # of a passage's sketch

Span = tuple[int, int]


def places_of(passages: Sequence[Passage], text: bytes) -> list[Span]:
    """Return the stretches that look like these passages, or none if less than a third of them is there."""
    passages = sorted((each for each in passages if each.words), key=lambda each: -each.size)
    may_lack = 2 * sum(each.size for each in passages) / 3
    spans = []
    for passage in passages:
        likeness = {span: _likeness(passage, text[slice(*span)]) for span in _with_words(passage, text)}
        best = sorted(likeness, key=likeness.__getitem__, reverse=True)[:_KEPT_PLACES]
        found = [span for span in best if likeness[span] >= _ALIKE]
        spans += found
        may_lack -= 0 if found else passage.size
        if may_lack < 0:
            return []
    return spans


def merged(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _with_words(passage: Passage, text: bytes) -> list[Span]:
    """Return the few stretches that have most of a passage's words."""
    words = [*rarest_first(passage.lasting), *rarest_first(passage.words - passage.lasting)]
    reach = 3 * passage.size // 2 + _MARGIN
    shares: dict[int, float] = {}
    for at in _of_rarest(words, text):
        shares[at] = _share(passage, text[max(0, at - reach) : at + reach])
    least = max(0.5, 0.8 * max(shares.values(), default=0))
    best: list[int] = []
    for at in sorted(shares, key=shares.__getitem__, reverse=True):
        if shares[at] < least or len(best) == _SKETCHED_PLACES:
            break
        if all(abs(at - other) > reach // 3 for other in best):
            best.append(at)
    return [(_start_of_statement(text, at - reach), _start_of_statement(text, at + reach)) for at in best]


def _of_rarest(words: list[bytes], text: bytes) -> list[int]:
    """Return the places of the two words that a text has least often, among the first few that it has."""
    found: list[list[int]] = []
    for word in words[: 2 * _TRIED_WORDS]:
        most = len(found[1]) if len(found) > 1 else _TRIED_PLACES
        if places := _occurrences(word, text, most):
            found = sorted([*found, places], key=len)
        if len(found) == _TRIED_WORDS or (len(found) > 1 and len(found[1]) <= _KEPT_PLACES):
            break
    return [at for places in found[:2] for at in places]


def _occurrences(word: bytes, text: bytes, most: int) -> list[int]:
    """Return the first places of a whole word."""
    places: list[int] = []
    at = text.find(word)
    while at >= 0 and len(places) < most:
        end = at + len(word)
        if not (text[at - 1 : at].isalnum() or text[end : end + 1].isalnum()):
            places.append(at)
        at = text.find(word, end)
    return places


@functools.lru_cache(maxsize=_REMEMBERED)
def _share(passage: Passage, stretch: bytes) -> float:
    """Return the share of a passage's words in a stretch. Its locals may all be missing."""
    every, lasting = (
        sum(map(stretch.__contains__, words)) / (len(words) or 1)
        for words in (passage.words, passage.lasting)
    )
    return max(every, 0.8 * lasting + 0.2 * every)


def _start_of_statement(text: bytes, at: int) -> int:
    """Return a place soon after `at` that is hardly inside a string."""
    boundary = _STATEMENT.search(text, at, at + _MARGIN) if at > 0 else None
    return boundary.end() if boundary else min(max(0, at), len(text))


@functools.lru_cache(maxsize=_REMEMBERED)
def _likeness(passage: Passage, stretch: bytes) -> float:
    """Return the share of a passage's sketch in a stretch."""
    seen = sketch(stretch, passage.lasting, passage.language)
    share = len(passage.sketch & seen) / len(passage.sketch) if passage.sketch else 1
    if len(passage.words) >= _MANY_WORDS and all(word in stretch for word in passage.words):
        return max(share, _ALIKE)  # a passage from inside a comment was sketched as if it were code
    return share
