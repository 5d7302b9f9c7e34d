"""Search for many answers at once. Each gets exactly the sightings that a search for it alone would give."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from leakaudit.answer.fingerprints import SMALL_FILE
from leakaudit.answer.literals import Literals
from leakaudit.answer.matcher import Hits
from leakaudit.answer.parts import Answer, squash
from leakaudit.answer.plain_search import PlainSearch, is_rows
from leakaudit.answer.products.search import bytecode_keys
from leakaudit.answer.sighting import Sighting
from leakaudit.answer.tables.samples import names_in_path
from leakaudit.answer.tables.search import may_be_table
from leakaudit.answer.tokens.search import stem_of
from leakaudit.answer.windows import Windows


class JointSearch(PlainSearch):
    """The search for no answer, which finds diffs and archives, with each answer's `variants` added.

    One database has the literals of all. Only the answers that a document concerns are compared with it.
    """

    def __init__(self, answers: Sequence[Answer]) -> None:
        super().__init__(Answer())
        self.each = [PlainSearch(answer) for answer in answers]
        self.among = set(range(len(answers)))  # the answers to search for
        # Answers for which the current file must be searched again, since they change what is unwrapped.
        self.apart: set[int] = set()
        numbers = {form: number for number, (form, _) in enumerate(self.matcher.meanings)}
        self._common = len(numbers)
        self._local: list[dict[int, int]] = []  # for each answer, its own number of each literal
        self._anchors: dict[int, set[bytes]] = defaultdict(set)
        self._encoded: dict[int, list[int]] = defaultdict(list)
        self._needs: dict[bytes, dict[frozenset[bytes], set[int]]] = defaultdict(lambda: defaultdict(set))
        self._wanting: dict[object, list[int]] = defaultdict(list)
        for task, (answer, plain) in enumerate(zip(answers, self.each, strict=True)):
            self._local.append({})
            for own, (form, meanings) in enumerate(plain.matcher.meanings):
                number = numbers.setdefault(form, len(numbers))
                self._local[task][number] = own
                for kind, value in meanings:
                    if kind in ("plain", "wide", "word"):
                        self._anchors[number].add(value)
                    elif kind == "base64" and number >= self._common:
                        self._encoded[number].append(task)
            for anchors in {each.anchors for each in answer.fingerprints if each.anchors}:
                self._needs[anchors[0]][frozenset(anchors)].add(task)
            wanted = [*plain.names, *plain.sizes, *plain.matcher.wholes, *plain.products.keys]
            wanted += [("stem", stem) for stem in plain.tokens.by_stem]
            if answer.tables:
                wanted += ["/table", *(("sample", name) for name in plain.tables.sample_names)]
            for key in wanted:
                self._wanting[key].append(task)
        self.wants_rows = "/table" in self._wanting
        self._literals = Literals(list(numbers))

    def expect(self, size: int) -> None:
        self._literals.expect(size)

    def wants_hash(self, name: str, size: int) -> bool:
        self.apart.update(self._tasks([size, name.rpartition("/")[2]]))
        return False

    def search(self, name: str, data: bytes, into: Sighting, *, wrapper: bool = False) -> Hits | None:
        numbers = [] if wrapper else self._literals.find(data)
        hits = self._common_hits(numbers)
        self.record(name, data, hits, into, wrapper=wrapper)
        windows = Windows()
        keys = [
            *_keys(name.rpartition("/")[2], data),
            *(_table_keys(name, data, into) if self.wants_rows else ()),
        ]
        for task in self._concerned(numbers) | self._tasks(keys):
            variant = Sighting(into.steps)
            self.each[task].record(
                name, data, self._own_hits(task, numbers, windows), variant, wrapper=wrapper
            )
            if variant.worth_keeping:
                into.variants = into.variants or {}
                into.variants[task] = variant
        return hits

    def search_chunk(self, data: bytes, offset: int, into: Sighting) -> Hits | None:
        numbers = self._literals.find(data)
        if hits := self._common_hits(numbers):
            self.record_chunk(data, offset, hits, into)
        windows = Windows()
        for task in self._concerned(numbers) | self._tasks(["/table"]):
            variant = (into.variants or {}).get(task) or Sighting(into.steps)
            own = self._own_hits(task, numbers, windows)
            self.each[task].record_chunk(data, offset, own, variant)
            self.each[task].record_rows(data, offset, own, variant)
            if variant.worth_keeping or (variant.tables is not None and variant.tables.layout):
                into.variants = into.variants or {}
                into.variants[task] = variant
        return hits

    def wants_product(self, head: bytes) -> bool:
        return any(self.each[task].wants_product(head) for task in self.among)

    def read_product(self, file: IO[bytes], into: Sighting) -> None:
        for task, variant in (into.variants or {}).items():
            self.each[task].read_product(file, variant)

    def _common_hits(self, numbers: list[int]) -> Hits | None:
        common = [number for number in numbers if number < self._common]
        return self.matcher.hits_of(common) if common else None

    def _own_hits(self, task: int, numbers: list[int], windows: Windows) -> Hits:
        local = self._local[task]
        hits = self.each[task].matcher.hits_of([local[number] for number in local.keys() & numbers])
        hits.diff = False  # diffs are parsed once, for all
        hits.windows = windows
        return hits

    def _concerned(self, numbers: list[int]) -> set[int]:
        """Return the answers with a fingerprint of which all anchors occur."""
        anchors: set[bytes] = set()
        for number in numbers:
            anchors.update(self._anchors.get(number, ()))
            if number in self._encoded:
                self.apart.update(self.among.intersection(self._encoded[number]))
        tasks: set[int] = set()
        for anchor in anchors & self._needs.keys():
            for needed, owners in self._needs[anchor].items():
                if needed <= anchors:
                    tasks |= owners
        return tasks & self.among

    def _tasks(self, keys: Iterable[object]) -> set[int]:
        return {task for key in keys for task in self._wanting.get(key, ())} & self.among


def _keys(basename: str, data: bytes) -> Iterator[object]:
    """Yield everything but literals by which a document can concern an answer."""
    yield basename
    yield "stem", stem_of(basename)
    yield len(data)
    if len(data) <= SMALL_FILE:
        yield squash(data)
    yield from bytecode_keys(basename, data)


def _table_keys(name: str, data: bytes, sighting: Sighting) -> Iterator[object]:
    if is_rows(sighting) or may_be_table(name, data):
        yield "/table"
    yield from (("sample", each) for each in names_in_path(name))


def sightings_for(task: int | None, joint: list[Sighting]) -> list[Sighting]:
    """Return one answer's share of a file's joint sightings. With None, what every answer gets."""
    seen = []
    for common in joint:
        sighting = common
        if common.variants:
            own = (task is not None and common.variants.get(task)) or Sighting()
            sighting = common.with_variant(own)
        if sighting.worth_keeping:
            seen.append(sighting)
    return seen
