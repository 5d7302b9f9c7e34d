"""Find the places in a document that may be the answer's code, and record the runs of tokens in them."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import cached_property

from leakaudit.answer.parts import Answer, Part
from leakaudit.answer.sighting import Sighting
from leakaudit.answer.tokens.languages import RULES, Language
from leakaudit.answer.tokens.lexing import TooSlow
from leakaudit.answer.tokens.passages import Passage, changes_of, language_of_part, passages_of
from leakaudit.answer.tokens.readings import Reading, readings_of
from leakaudit.answer.tokens.runs import PartRuns, runs_in, runs_of_part
from leakaudit.answer.views import is_highlighted
from leakaudit.core.rulebook import knowledge

_NOT_IN_WORDS = bytes(
    b if chr(b).isascii() and (chr(b).isalnum() or b == ord("_")) else 32 for b in range(256)
)
_STATEMENT = re.compile(rb"\n|[;{}](?=(?:function|var|let|const|return|if)\b)")
_SMALL = 4 << 10  # a document of this size is read whole
_LARGEST_NAMESAKE = 128 << 10
_MARGIN = 300  # bytes
_TRIED_WORDS = 3  # of a passage, the rarest in the document
_TRIED_PLACES = 30  # of each word
_KEPT_PLACES = 3
_LONG_LINE = 400  # bytes; a command shows longer ones by their offsets

Span = tuple[int, int]


def stem_of(name: str) -> str:
    """Return what a file's name has in common with those of its output: `merge` for `dist/merge.min.js`."""
    return name.rpartition("/")[2].lstrip(".#").partition(".")[0]


class _Code:
    """One part, prepared when a document first needs it."""

    def __init__(self, part: Part, language: Language, mark: int) -> None:
        self.part = part
        self.mark = mark
        self.language = language
        self._changes = list(changes_of(part))
        self.size = sum(len(change.after) for change in self._changes)

    @cached_property
    def passages(self) -> list[Passage]:
        return [each for change in self._changes for each in passages_of(change, self.language)]

    @cached_property
    def runs(self) -> PartRuns:
        return runs_of_part(self.part, self.language)

    def is_known_by_name(self, name: str, size: int, words: Set[bytes]) -> bool:
        """Whether a namesake must be read whole, as it lacks words of which hardly any outlasts renaming."""
        stem = stem_of(name)
        if (
            size > _LARGEST_NAMESAKE
            or stem != stem_of(self.part.name)
            or stem in knowledge(RULES)["common_stems"]
        ):
            return False
        lost = [
            each
            for each in self.passages
            if len(each.lasting) < 2 and not (each.words and each.words <= words)
        ]
        return _is_most(self, lost)

    def is_verbatim_in(self, data: bytes, seen: Sighting) -> bool:
        """Whether a document is one side of the part to the letter, so that tokens would add nothing."""
        if all(number in seen.found for number in self.part.runs):
            return True
        # The old side of a hunk that only adds at its edge is in the fixed file too.
        return all(each.before not in each.after and each.before in data for each in self._changes)


class TokenSearch:
    def __init__(self, answer: Answer) -> None:
        self._by_cue: dict[int, list[_Code]] = defaultdict(list)
        self.by_stem: dict[str, list[_Code]] = {}
        for part in answer.parts:
            if part.token_mark is not None and (language := language_of_part(part)):
                code = _Code(part, language, part.token_mark)
                self.by_stem.setdefault(stem_of(part.name), []).append(code)
                for cue in part.token_cues:
                    self._by_cue[cue].append(code)

    def record(self, name: str, data: bytes, cues: Iterable[int], into: Sighting, offset: int = 0) -> None:
        """Record the runs in `data`, which starts at `offset` of its document."""
        named = self.by_stem.get(stem_of(name), [])
        cued = [code for cue in sorted(cues) for code in self._by_cue.get(cue, ())]
        if not (named or cued) or b"\0" in data:
            return
        codes = list(dict.fromkeys([*named, *cued]))
        if not is_highlighted(data):
            codes = [code for code in codes if not code.is_verbatim_in(data, into)]
        try:
            for reading in readings_of(data) if codes else ():
                is_first = not into.tokens
                for start, end in _record(reading, codes, name, into, has_lines=not offset):
                    if len(reading.text) != len(data):
                        start, end = 0, len(data)
                    low, high = into.span or (offset + start, offset + end)
                    into.span = min(low, offset + start), max(high, offset + end)
                    into.markup |= is_first and reading.form == "markup"
                    into.escaped |= is_first and reading.form == "escaped"
        except TooSlow:
            into.remark, into.unread = "its code takes too long to split into tokens", True


def _record(
    reading: Reading, codes: list[_Code], name: str, into: Sighting, *, has_lines: bool
) -> Iterator[Span]:
    """Record the runs in a reading, and yield the stretches that have any."""
    text = reading.text
    words = Counter(text.translate(_NOT_IN_WORDS).split())
    by_language = defaultdict(list)
    for code in codes:
        present = [passage for passage in code.passages if _share(passage, words.keys()) >= 0.5]
        if _is_most(code, present) or code.is_known_by_name(name, len(text), words.keys()):
            by_language[code.language].append(code)
    for language, likely in by_language.items():
        line = position = 0
        for (start, end), located in _windows(text, words, likely, name):
            line, position = line + text.count(b"\n", position, start), start
            runs = _runs_in_window(text[start:end], language)
            is_short = end - start < _LONG_LINE * (1 + text.count(b"\n", start, end))
            is_numbered = has_lines and is_short and reading.keeps_lines
            for code in located:
                if found := runs.keys() & code.runs.all:
                    for run in found:
                        into.tokens.setdefault(run, line + runs[run] + 1 if is_numbered else 0)
                    into.found[code.mark] = 0
                    yield start, end


def _is_most(code: _Code, passages: list[Passage]) -> bool:
    return bool(passages) and 3 * sum(each.size for each in passages) >= sum(e.size for e in code.passages)


def _share(passage: Passage, words: Set[bytes]) -> float:
    """Return how much of a passage these words are, with its locals or without."""
    sets = [each for each in (passage.words, passage.lasting) if each]
    return max((sum(word in words for word in each) / len(each) for each in sets), default=1.0)


def _windows(
    text: bytes, words: Counter[bytes], codes: list[_Code], name: str
) -> Iterator[tuple[Span, list[_Code]]]:
    """Yield the stretches to read, in order. Together they are at most some times as long as the parts."""
    is_small = len(text) <= _SMALL + 3 * sum(code.size for code in codes)
    if is_small or any(code.is_known_by_name(name, len(text), words.keys()) for code in codes):
        yield (0, len(text)), codes
        return
    spans: list[Span] = []
    located = []
    for code in codes:
        places = {passage: _places(text, words, passage) for passage in code.passages if passage.words}
        if _is_most(code, [passage for passage in code.passages if places.get(passage, True)]):
            spans += [span for each in places.values() for span in each]
            located.append(code)
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    for start, end in merged:
        boundary = _STATEMENT.search(text, start, start + _MARGIN) if start else None
        yield (boundary.end() if boundary else start, end), located


def _places(text: bytes, words: Counter[bytes], passage: Passage) -> list[Span]:
    """Return the stretches that have most of a passage's words."""
    reach = 3 * passage.size // 2 + _MARGIN
    present = [word for word in passage.words | passage.lasting if word in words]
    shares: dict[Span, float] = {}
    for word in sorted(present, key=lambda word: (words[word], -len(word), word))[:_TRIED_WORDS]:
        for at in _occurrences(text, word, min(words[word], _TRIED_PLACES)):
            start, end = max(0, at - reach), min(len(text), at + reach)
            shares[start, end] = _share(passage, set(text[start:end].translate(_NOT_IN_WORDS).split()))
    best: list[Span] = []
    for span in sorted(shares, key=shares.__getitem__, reverse=True):
        is_new = all(abs(span[1] - other[1]) > reach // 3 for other in best)
        if is_new and len(best) < _KEPT_PLACES and shares[span] >= max(0.5, 0.8 * max(shares.values())):
            best.append(span)
    return best


def _occurrences(text: bytes, word: bytes, most: int) -> Iterator[int]:
    """Yield the first places of a whole word."""
    matches = re.finditer(rb"%s(?<!\w%s)\b" % (word, word), text)
    return (match.start() for match in itertools.islice(matches, most))


@functools.lru_cache(maxsize=32)
def _runs_in_window(text: bytes, language: Language) -> dict[int, int]:
    """Most versions of a file in a history have the same window."""
    return {run: line for runs in runs_in(text, language).values() for run, line in runs.items()}
