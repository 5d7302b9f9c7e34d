"""The few words of a part by which the sweep chooses documents."""

import hashlib
import itertools
from collections.abc import Iterator

from leakaudit.answer.parts import Answer, Fingerprint, Part
from leakaudit.answer.tokens.passages import Passage, changes_of, language_of_part, passages_of

TOKEN_CUE = b"\0tokens"  # the first of a cue's `lines`
_GROUP = 4  # words, of which a document may lack one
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
    for words in _groups(passages):
        for anchors in itertools.combinations(words, max(2, len(words) - 1)):
            if sum(map(len, anchors)) >= _LEAST_LETTERS:
                part.token_cues.append(answer.add(Fingerprint("cue", (TOKEN_CUE, *anchors), anchors)))


def _groups(passages: list[Passage]) -> Iterator[list[bytes]]:
    """Yield the rarest words that outlast renaming, and then the rarest of all the others."""
    lasting = _rarest_first({word for passage in passages for word in passage.lasting})
    yield lasting[:_GROUP]
    others = _rarest_first({word for passage in passages for word in passage.words} - set(lasting))
    if len(lasting) >= 2 * _GROUP:
        yield lasting[_GROUP : 2 * _GROUP]
    else:
        yield [*lasting[:2], *others][:_GROUP]


def _rarest_first(words: set[bytes]) -> list[bytes]:
    long_enough = {word[:32] for word in words if len(word) >= _SHORTEST_WORD}
    return sorted(long_enough, key=lambda word: (-len(set(word)), word))
