"""Rows that sum up the tasks, and are none."""

import re
from collections.abc import Sequence

from leakaudit.commands.gap.values import fold, known, number

_FIGURE = re.compile(r"=.*|[\d\s.,/%()]+")


def is_label(text: str) -> bool:
    """Return whether it labels totals: `Total` or `Pass rate (%)`, but not `Sum of squares`."""
    words = set(re.sub(r"\(.*|:$", "", text).casefold().replace("_", " ").split())
    telling = words.intersection(known("totals"))
    return bool(telling) and words <= {*telling, *known("beside_totals")}


def sums_up(row: Sequence[str], others: Sequence[Sequence[str]], *, has_label: bool) -> bool:
    """Return whether a row's cells total the others'. A task may be named `sum`, so 0 and 1 must add up."""
    figures = {n: cell for n, cell in enumerate(row) if cell}
    if not all(map(_FIGURE.fullmatch, figures.values())):
        return False
    if has_label and (not figures or any(number(figure) not in (0, 1) for figure in figures.values())):
        return True
    passes = set(map(fold, known("pass")))

    def adds_up(n: int) -> bool:
        total = sum(number(other[n]) == 1 or fold(other[n]) in passes for other in others)
        return number(figures[n]) in ((total, total / len(others)) if has_label else (total,))

    return len(others) > 1 and bool(figures) and all(map(adds_up, figures))
