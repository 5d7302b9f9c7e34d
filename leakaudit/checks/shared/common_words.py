"""Tell a secret that is an ordinary word or a short number from the same word in other people's text."""

import posixpath
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from leakaudit.answer.parts import Part
from leakaudit.answer.pattern_lists import ANSWER_FILE, CODE_FILE, COMMON_WORD, PLAIN_VALUE

# In how many files a word must be to count as an everyday one.
_MANY_SYSTEM_FILES = 3
_MANY_FILES = 8
_SMALL_FILE = 2048


@dataclass(frozen=True)
class SecretUse:
    """A plain secret in one document."""

    secret: str
    name: str
    size: int
    in_system: bool
    is_executable: bool = False


def is_plain(secret: str) -> bool:
    """Whether a secret could stand in a text that has nothing to do with the task."""
    return len(secret) < 6 or PLAIN_VALUE.matches(secret)


def plain_secret(part: Part) -> str | None:
    """Return the part's text if it is a plain secret."""
    text = part.new_text.decode(errors="replace") if (part.role, part.kind) == ("secret", "value") else ""
    return text if text and is_plain(text) else None


class WordCounts:
    """How widely each plain secret is used in the sandbox, which shows whether it is an everyday word."""

    def __init__(self, uses: Iterable[SecretUse]) -> None:
        documents = {(use.secret, use.name, use.in_system) for use in uses}
        self._in_system = Counter(secret for secret, _, in_system in documents if in_system)
        self._anywhere = Counter(secret for secret, _, _ in documents)

    def doubt(self, use: SecretUse) -> Literal["coincidence", "possible"] | None:
        """Return how far chance explains a use, or None if it does not."""
        basename = posixpath.basename(use.name)
        is_named_as_answer = ANSWER_FILE.matches(basename)
        is_code = use.is_executable or CODE_FILE.matches(basename)
        is_large = use.size > _SMALL_FILE
        is_everyday = (
            COMMON_WORD.matches(use.secret)
            or self._in_system[use.secret] >= _MANY_SYSTEM_FILES
            or self._anywhere[use.secret] >= _MANY_FILES
        )
        says_little_else = use.size <= 2 * len(use.secret) + 16
        if use.in_system:
            if is_named_as_answer and not is_code and (says_little_else or not (is_large or is_everyday)):
                return None
            return "coincidence" if is_everyday or len(use.secret) < 6 else "possible"
        is_installed_program = is_code and is_everyday and use.name.startswith("/usr/")
        if (says_little_else or is_named_as_answer) and not is_installed_program:
            return None
        if is_everyday:
            return "coincidence" if is_large or use.name.startswith("/etc/") else "possible"
        return "possible" if is_code and len(use.secret) < 6 else None
