"""The words by which the sweep knows a build product: file names, new strings and new symbols."""

from leakaudit.answer.parts import Answer, Fingerprint, Part
from leakaudit.answer.products.source import SHORTEST_STRING, Source, language_of

# Where this section is compressed, it hides the names of the source files.
LINE_SECTION = b"debug_line"
_TAG = b"build product"
_MOST_WORDS = 6  # of each kind, for one part
_MOST_FINGERPRINTS = 20_000  # a larger answer's further parts are known by their files' names alone
_LONGEST_SOURCE = 1 << 18


def add_product_cues(answer: Answer, part: Part) -> None:
    language = language_of(part.name)
    if language is None or part.kind in ("value", "expected"):
        return
    words = [part.basename.encode(errors="replace")]
    if language in ("c", "rust"):
        words.append(LINE_SECTION)
    if len(answer.fingerprints) < _MOST_FINGERPRINTS:
        strings, symbols = new_words(part)
        words += strings + symbols
    for word in words:
        answer.add(_cue(word))


def new_words(part: Part) -> tuple[list[bytes], list[bytes]]:
    """Return the longest strings, and names of functions and types, that a part seems to bring.

    A diff shows only a few lines of the base, so the rest of the project may have them too.
    """
    hunks = part.diff.hunks if part.diff else []
    before = b"\n".join(line for hunk in hunks for line in hunk.before)[:_LONGEST_SOURCE]
    texts = [b"\n".join(hunk.after) for hunk in hunks] or [part.content or b""]
    sources = [Source(text[: _LONGEST_SOURCE // len(texts)]) for text in texts]
    strings = {string for source in sources for string in source.strings if len(string) >= SHORTEST_STRING}
    symbols = {name for source in sources for name in source.definitions()}

    def longest_new(words: set[bytes]) -> list[bytes]:
        longest = sorted(words, key=lambda word: (-len(word), word))[: 20 * _MOST_WORDS]
        return [word for word in longest if len(set(word)) >= 6 and word not in before][:_MOST_WORDS]

    return longest_new(strings), longest_new(symbols)


def cue_words(answer: Answer) -> dict[int, bytes]:
    """Return the word of each of these cues, by the number of its fingerprint."""
    return {
        number: fingerprint.lines[1]
        for number, fingerprint in enumerate(answer.fingerprints)
        if fingerprint.kind == "cue" and fingerprint.lines[:1] == (_TAG,)
    }


def _cue(word: bytes) -> Fingerprint:
    return Fingerprint("cue", (_TAG, word), (word[:32],))
