"""The few words of a part by which the sweep chooses documents."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator

from leakaudit.answer.parts import Answer, Fingerprint, Part
from leakaudit.answer.tokens.passages import (
    Passage,
    changes_of,
    language_of_part,
    passages_of,
    rarest_first,
    words_in,
)

TOKEN_CUE = b"\0tokens"  # the first of a cue's `lines`
_GROUP = 5  # words
STRONG_LETTERS = 26  # a document may lack one word of a group if the others have this many
_SHORTEST_WORD = 4
_LEAST_LETTERS = 12  # of a cue; fewer are in too many documents


def add_token_cues(answer: Answer, part: Part) -> None:
    if not (language := language_of_part(part)):
        return
    changes = list(changes_of(part))
    # Never searched for. It stands for the part's text in cache keys, and for its tokens in a sighting.
    digest = hashlib.sha256(repr((part.name, changes)).encode()).digest()
    part.token_mark = answer.add(Fingerprint("cue", (digest,)))
    passages = [passage for change in changes for passage in passages_of(change, language)]
    choices = list(_choices(passages))
    if _letters(choices[0]) < STRONG_LETTERS:
        # Too few to choose a large file by. Most copies keep the comments too.
        code = {word for passage in passages for word in passage.words}
        remarks = _candidates(words_in(change) - code for change in changes)
        choices.append((*choices[0], *remarks[: 2 * _GROUP]))
    for anchors in dict.fromkeys(choices):
        if _letters(anchors) >= _LEAST_LETTERS:
            part.token_cues.append(answer.add(Fingerprint("cue", (TOKEN_CUE, *anchors), anchors)))


def _choices(passages: list[Passage]) -> Iterator[tuple[bytes, ...]]:
    """Yield groups of words, of which a copy has at least one whole."""
    lasting = _candidates(passage.lasting for passage in passages)
    others = [word for word in _candidates(passage.words for passage in passages) if word not in lasting]
    groups = [lasting[:_GROUP], lasting[_GROUP : 2 * _GROUP]]
    if len(groups[1]) < _GROUP:
        groups[1] = [*lasting[:2], *others][:_GROUP]
    for group in groups:
        fewer = list(itertools.combinations(group, max(2, len(group) - 1)))
        strong = [anchors for anchors in fewer if _letters(anchors) >= STRONG_LETTERS]
        yield from strong or [tuple(group)]


def _candidates(sets: Iterable[frozenset[bytes]]) -> list[bytes]:
    return rarest_first({word[:32] for words in sets for word in words if len(word) >= _SHORTEST_WORD})


def _letters(words: tuple[bytes, ...]) -> int:
    return sum(map(len, words))
