"""What stood in the way of reading a capture: each cause once, with how often it did."""

from collections import defaultdict

from leakaudit.core.text import count


class Notes:
    """A `{}` in a text stands for the number of times that it was noted, followed by its unit."""

    def __init__(self) -> None:
        self._damage: defaultdict[tuple[str, str], int] = defaultdict(int)
        self._remarks: defaultdict[tuple[str, str], int] = defaultdict(int)

    def lose(self, text: str, unit: str = "packet") -> None:
        """Note a fault because of which destinations may be missing."""
        self._damage[text, unit] += 1

    def remark(self, text: str, unit: str = "packet") -> None:
        """Note a fault because of which names or states may be incomplete."""
        self._remarks[text, unit] += 1

    def damage(self) -> list[str]:
        return _worded(self._damage)

    def remarks(self) -> list[str]:
        return _worded(self._remarks)


def _worded(counts: dict[tuple[str, str], int]) -> list[str]:
    return [text.format(count(times, unit)) for (text, unit), times in counts.items()]
