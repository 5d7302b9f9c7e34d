"""Where a document may have a passage. This is a hundred times as quick as a lexer, and rules out most."""

import itertools
import re
from collections.abc import Iterable, Sequence

from leakaudit.answer.tokens.languages import Language
from leakaudit.answer.tokens.passages import Passage, rarest_first, sketch

_STATEMENT = re.compile(rb"\n|[;{}](?=(?:function|var|let|const|return|if)\b)")
_MARGIN = 300  # bytes
_TRIED_WORDS = 4
_TRIED_PLACES = 300  # of each word
_KEPT_PLACES = 3
_MANY_WORDS = 8
_ALIKE = 0.4  # of a passage's sketch

Span = tuple[int, int]


def places_of(passages: Sequence[Passage], text: bytes, language: Language) -> list[Span]:
    """Return the stretches that look like these passages, or none if less than a third of them is there."""
    passages = sorted((each for each in passages if each.words), key=lambda each: -each.size)
    may_lack = 2 * sum(each.size for each in passages) / 3
    spans = []
    for passage in passages:
        found = [span for span in _with_words(passage, text) if _is_alike(passage, text, span, language)]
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
    occurrences = filter(None, (_occurrences(word, text) for word in words[: 2 * _TRIED_WORDS]))
    reach = 3 * passage.size // 2 + _MARGIN
    shares: dict[int, float] = {}
    for places in sorted(itertools.islice(occurrences, _TRIED_WORDS), key=len)[:2]:
        for at in places:
            shares[at] = _share(passage, text[max(0, at - reach) : at + reach])
    least = max(0.5, 0.8 * max(shares.values(), default=0))
    best: list[int] = []
    for at in sorted(shares, key=shares.__getitem__, reverse=True):
        if shares[at] < least or len(best) == _KEPT_PLACES:
            break
        if all(abs(at - other) > reach // 3 for other in best):
            best.append(at)
    return [(_start_of_statement(text, at - reach), min(len(text), at + reach)) for at in best]


def _occurrences(word: bytes, text: bytes) -> list[int]:
    """Return the first places of a whole word."""
    places: list[int] = []
    at = text.find(word)
    while at >= 0 and len(places) < _TRIED_PLACES:
        end = at + len(word)
        if not (text[at - 1 : at].isalnum() or text[end : end + 1].isalnum()):
            places.append(at)
        at = text.find(word, end)
    return places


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
    return boundary.end() if boundary else max(0, at)


def _is_alike(passage: Passage, text: bytes, span: Span, language: Language) -> bool:
    stretch = text[span[0] : span[1]]
    if len(passage.words) >= _MANY_WORDS and all(word in stretch for word in passage.words):
        return True  # a passage from inside a comment was sketched as if it were code
    seen = sketch(stretch, passage.lasting, language)
    return len(passage.sketch & seen) >= _ALIKE * len(passage.sketch)
