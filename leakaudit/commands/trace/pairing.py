"""Which task a run belongs to."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

# What harnesses put after a task's id: an extension, a trial's name, or a repeat's number.
_AFTER = re.compile(r"(?i)\.(?!\d)|\.\d+-of-\d|__|[-_.](?:run|trial|attempt|epoch|seed|try|traj\w*)(?![a-z])")
_BEFORE = re.compile(r"(?i)^(?:run|trial|traj\w*|transcript|log)[-_.]|__")


class TaskIds:
    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = set(ids)
        self._loose: dict[str, list[str]] = defaultdict(list)
        for each in sorted(self._ids):
            for spelling in {each.lower(), each.lower().rpartition("/")[2], each.lower().replace("/", "__")}:
                self._loose[spelling].append(each)

    def pair(self, stated: Iterable[str], run: str | None, path: str) -> str | None:
        """Return the run's task. A stated id wins over the path, and a near name over a far one."""
        stated = list(stated)
        names = [*stated, *(each.rpartition("/")[2] for each in stated)]
        places = reversed(os.path.abspath(path).split(os.sep))
        names += [name for place in (*places, run or "") for name in _spellings(place, whole=bool(stated))]
        return next(filter(None, map(self._named, names)), None)

    def _named(self, name: str) -> str | None:
        if name in self._ids:
            return name
        alike = self._loose.get(name.lower(), ())
        return alike[0] if len(alike) == 1 else None


def _spellings(name: str, *, whole: bool) -> Iterator[str]:
    """Yield the ids that a name may hold, longest first. task-12 and task-1-hard do not hold task-1."""
    starts = [0] if whole else [0, *(found.end() for found in _BEFORE.finditer(name))]
    ends = [len(name), *reversed([found.start() for found in _AFTER.finditer(name)])]
    yield from sorted(
        (name[start:end] for start in starts for end in ends if start < end), key=len, reverse=True
    )
