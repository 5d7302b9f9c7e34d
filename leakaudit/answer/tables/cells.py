"""One spelling for each value, and how unlikely a value is to turn up by chance."""

import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

from leakaudit.answer.tables.dates import with_iso_dates

_LONGEST = 200  # characters of a cell that are compared
_WORDS = {"true": "1", "false": "0", "nan": "", "null": "", "na": "", "n/a": "", "<na>": ""}
_NUMBER = re.compile(
    r"(?P<sign>[-+\u2212(]?)[$€£¥]? ?"
    r"(?P<digits>-?(?:\d{1,3}(?:[, '\u2019_]\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?P<power>e[-+]?\d{1,3})?"
    r" ?[%$€£¥]?\)?",
    re.ASCII,
)
_CANONICAL_NUMBER = re.compile(r"-?\d{1,40}(\.\d+)?(e[-+]\d+)?", re.ASCII)
_GROUPING = str.maketrans("", "", ", '\u2019_")
# 1,234 may be either, so it takes a cell such as 1,5 or 1.234,50 to show a decimal comma.
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+|\d{1,3}([.\s]\d{3})+,\d+)\s?[%€]?")
_DECIMAL_POINT = re.compile(r"[-+]?[\d.,]*\d")
_FILE_NAME = re.compile(r"(?:.*/)?([^/]+)\.[a-z][a-z0-9]{1,4}")
_LIST_ITEM = re.compile(r"""[^\s,;|'"\[\]]+""")
_DIGIT_BITS = math.log2(10)


def canonical(cell: str) -> str:
    """Return a cell without case, padding or number format. A missing value is empty."""
    if cell.isdigit():
        return cell.lstrip("0") or "0"
    text = " ".join(cell[: 2 * _LONGEST].split()).casefold()[:_LONGEST].strip("'")
    text = unicodedata.normalize("NFC", text)
    if text[-1:].isalpha():
        return _WORDS.get(text, text)
    if text.startswith("[") and text.endswith("]"):  # a list, as Python or JSON prints it
        return " ".join(map(canonical, list_items(text)))
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    digits = number["digits"].translate(_GROUPING)
    sign = "-" if number["sign"] not in "+" else ""
    if digits.isdigit() and not number["power"]:
        return sign + digits.lstrip("0") if digits.strip("0") else "0"
    value = float(digits + (number["power"] or "")) * (-1 if sign else 1)
    return f"{value or 0:.15g}"


def list_items(cell: str) -> list[str]:
    return _LIST_ITEM.findall(cell[:_LONGEST])


def canonical_column(cells: Sequence[str]) -> list[str]:
    if any("," in cell and _DECIMAL_COMMA.fullmatch(cell.strip()) for cell in cells[:50]):
        cells = [_with_decimal_point(cell) for cell in cells]
    spellings = {cell: canonical(cell) for cell in set(cells)}
    return list(with_iso_dates([spellings[cell] for cell in cells]))


def _with_decimal_point(cell: str) -> str:
    is_numeric = _DECIMAL_POINT.fullmatch("".join(cell.split()).strip("%€"))
    return cell.replace(".", "").replace(",", ".") if is_numeric else cell


def without_file_type(value: str) -> str:
    """Return the sample's name in a canonical value: `images/007.png` and `7` name the same one."""
    name = _FILE_NAME.fullmatch(value) if "." in value else None
    return canonical(name[1]) if name else value


def is_number(value: str) -> bool:
    return _CANONICAL_NUMBER.fullmatch(value) is not None


def is_fraction(value: str) -> bool:
    return "." in value and is_number(value)


def significant_digits(number: str) -> int:
    return len(number.partition("e")[0].replace(".", "").strip("-0"))


def last_place(number: str) -> float:
    """Return the unit of a number's last digit: 0.01 for 3.25."""
    return float(Decimal(1).scaleb(min(0, int(Decimal(number).as_tuple().exponent))))


def rounds_to(one: str, other: str, unit: float = 0) -> bool:
    """Whether one number is the other rounded, to `unit` or to three or more significant digits."""
    if not (is_number(one) and is_number(other)) or not ("." in one or "." in other):
        return False
    shorter = min(one, other, key=significant_digits)
    if significant_digits(shorter) >= 3:
        unit = max(unit, last_place(shorter))
    # The second term allows for a number that was stored in 32 bits.
    return abs(float(one) - float(other)) <= unit * 0.5001 + abs(float(one)) * 1e-7


def own_bits(value: str) -> float:
    """Return roughly how many bits it takes to guess a value, knowing nothing but its kind."""
    if not is_number(value):
        return min(len(value), 30)
    is_year = len(value) == 4 and value.isdigit() and "1900" <= value <= "2100"
    return 5 if is_year else min(significant_digits(value) * _DIGIT_BITS, 30)
