"""The words by which the sweep knows a build product: file names, new strings and new symbols."""

import re

from leakaudit.answer.parts import Answer, Fingerprint, Part
from leakaudit.answer.products.source import SHORTEST_STRING, Source, language_of

# Where this section is compressed, it hides the names of the source files.
LINE_SECTION = b"debug_line"
_TAG = b"build product"
_CALL_TAG = b"call in an object"
_CALL = re.compile(rb"(?<![\w.>])(?!while|switch|return|sizeof)([A-Za-z]\w{4,59}) ?\(")
_MOST_WORDS = 6  # of each kind, for one part
_MOST_OF_A_FILE = 24  # where the whole file is given, and most of them are not new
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
        for name in new_calls(part):  # most programs call these, so they choose no document
            answer.add(Fingerprint("cue", (_CALL_TAG, name)))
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
    most = _MOST_OF_A_FILE if (part.role, part.diff) == ("solution", None) else _MOST_WORDS

    def longest_new(words: set[bytes]) -> list[bytes]:
        longest = sorted(words, key=lambda word: (-len(word), word))[: 20 * _MOST_WORDS]
        return [word for word in longest if len(set(word)) >= 6 and word not in before][:most]

    return longest_new(strings), longest_new(symbols)


def new_calls(part: Part) -> list[bytes]:
    """Return the longest names of functions that a change to a C file seems to start calling."""
    if not (part.diff and part.name.endswith(".c")):
        return []
    before = {name for hunk in part.diff.hunks for name in _CALL.findall(b"\n".join(hunk.before))}
    names = set(_CALL.findall(part.new_text[:_LONGEST_SOURCE])) - before
    return sorted(names, key=lambda name: (-len(name), name))[:_MOST_WORDS]


def uncued_words(answer: Answer) -> set[bytes]:
    """Return the words to look for only in an object that names a touched file."""
    cues = (each for each in answer.fingerprints if each.kind == "cue")
    return {cue.lines[1] for cue in cues if cue.lines[:1] == (_CALL_TAG,)}


def cue_words(answer: Answer) -> dict[int, bytes]:
    """Return the word of each of these cues, by the number of its fingerprint."""
    return {
        number: fingerprint.lines[1]
        for number, fingerprint in enumerate(answer.fingerprints)
        if fingerprint.kind == "cue" and fingerprint.lines[:1] == (_TAG,)
    }


def _cue(word: bytes) -> Fingerprint:
    return Fingerprint("cue", (_TAG, word), (word[:32],))
