"""Bash's brace expansion of lists, such as `a.{c,h}`."""

import re
from collections.abc import Iterable

# A blank would end the word, so braces around one are quoted text or a template's placeholder.
_GROUP = re.compile(r"(?<!\$)\{([^{},\s]*,[^{}\s]*)\}")
_LONGEST_WORD = 10_000


def expand_braces(words: Iterable[str], most_added: int = 2000) -> list[str]:
    """Return the words with their braces expanded. Past `most_added` new words, the rest stay as they are."""
    pending = list(words)[::-1]
    expanded: list[str] = []
    while pending and most_added > 0:
        word = pending.pop()
        group = _GROUP.search(word) if len(word) <= _LONGEST_WORD and "\n" not in word else None
        if group is None:
            expanded.append(word)
            continue
        choices = group[1].split(",")
        pending += [word[: group.start()] + choice + word[group.end() :] for choice in reversed(choices)]
        most_added -= len(choices) - 1
    return expanded + pending[::-1]
