"""The entries that a fix adds to a changelog. They are not the answer, but they describe it."""

import re
from collections.abc import Iterator

from leakaudit.answer.parts import Answer, Fingerprint, Part, squash
from leakaudit.answer.pattern_lists import CHANGELOG_FILE, ROUTINE_ENTRY

_MOST_ENTRIES = 40  # of one file
_LEAST_WORDS = 7
_LEAST_LETTERS = 36
_PHRASE_WORDS = 3
_MOST_PHRASES = 24
_ENTRY_START = re.compile(rb"\s*(?:[-*+]\s|\d+[.)]\s|$)")
# What differs between a changelog's source and the page made from it: links, roles and markup.
_MARKUP = re.compile(rb"https?://\S+|:\w+:|[`*<>\[\]()\"'&#\\]|[^\x00-\x7f]+")


def fingerprint_changelog(answer: Answer, part: Part) -> None:
    """Give a changelog's part the phrases of each new entry, which survive rewrapping and rendering."""
    if not (part.diff and CHANGELOG_FILE.matches(part.name)):
        return
    old = squash(b"".join(line for hunk in part.diff.hunks for line in hunk.before))
    for entry in list(_entries(part.diff.changed(b"+")))[:_MOST_ENTRIES]:
        phrases = [phrase for phrase in _phrases(entry) if squash(phrase) not in old]
        words = re.findall(rb"[A-Za-z_]{2,}", _MARKUP.sub(b" ", entry))
        is_distinctive = len(words) >= _LEAST_WORDS and sum(map(len, words)) >= _LEAST_LETTERS
        text = entry.decode(errors="replace")
        if not is_distinctive or len(phrases) < 2 or ROUTINE_ENTRY.matches(text):
            continue
        anchors = tuple(sorted(set(words), key=lambda word: (-len(word), word))[:4])
        part.entries.append(
            [answer.add(Fingerprint("text", (squash(p),), anchors, text)) for p in phrases[:_MOST_PHRASES]]
        )


def _entries(lines: list[bytes]) -> Iterator[bytes]:
    """Yield each item of a list, or paragraph, as one line."""
    entry: list[bytes] = []
    for line in (*lines, b""):
        if start := _ENTRY_START.match(line):
            yield from [b" ".join(entry)] if entry else []
            entry, line = [], line[start.end() :]
        entry += line.split()


def _phrases(entry: bytes) -> Iterator[bytes]:
    for stretch in _MARKUP.split(entry):
        words = stretch.split()
        for start in range(len(words) - _PHRASE_WORDS + 1):
            yield b" ".join(words[start : start + _PHRASE_WORDS])
