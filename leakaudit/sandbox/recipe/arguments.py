"""Arguments that come from another command's output: `$(...)`, `read` and xargs."""

import re
from collections.abc import Mapping
from dataclasses import replace

from leakaudit.formats.shell import Command, Word
from leakaudit.sandbox.recipe.call import UNKNOWN, ProgramCall
from leakaudit.sandbox.recipe.disk import Blob

_PLACE_FOR_NAME = re.compile(r"""\bxargs(?: -\w+){0,5} -I ?["']?([^\s"']+)""")
# A file whose content cannot be told is empty, but a search may well find nothing.
_SEARCHES = ("find", "grep")


def with_outputs(call: ProgramCall, outputs: Mapping[str, tuple[Command, Blob]]) -> Command:
    """Return the command with what is known in place of each word's first placeholder."""
    words: list[Word] = []
    for word in call.command.words:
        mark = found[0] if outputs and "$(" in word and (found := UNKNOWN.search(word)) else ""
        if mark not in outputs or not words:
            words.append(word)
            continue
        source, blob = outputs[mark]
        text = call.read(blob).decode(errors="replace")
        names = [text.rstrip("\n")] if call.command.program in ("echo", "printf") else _names(text)
        if text.strip():
            words += _filled(call, word, mark, names)
        elif not (word == mark and call.command.program == "rm" and source.program in _SEARCHES):
            words.append(word)  # it may name something in the base image
    return replace(call.command, words=tuple(words))


def with_names(call: ProgramCall, names: Blob, line: str) -> Command:
    """Return the command that xargs makes, if its input is known."""
    command, data = call.command, call.read(names)
    if not data and not (command.piped_from and command.piped_from.program in _SEARCHES):
        return command
    given = _names(data.decode(errors="replace"))
    mark = marks[1] if (marks := _PLACE_FOR_NAME.search(line)) else None
    if mark and any(mark in word for word in command.words):
        words = [each for word in command.words for each in _filled(call, word, mark, given)]
    else:
        words = [*command.words, *map(Word, given)]
    return replace(command, words=tuple(words), piped_from=None)


def _names(text: str) -> list[str]:
    return [name for name in (text.split("\0") if "\0" in text else text.split()) if name]


def _filled(call: ProgramCall, word: Word, mark: str, names: list[str]) -> list[Word]:
    """One word for each name."""
    if mark not in word:
        return [word]
    call.disk.allowance.spend(len(names), sum(len(word) + len(name) * word.count(mark) for name in names))
    return [Word(word.replace(mark, name)) for name in names]
