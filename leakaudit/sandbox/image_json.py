"""An image's JSON as engines read it: Go takes a field's name in any letter case, and any bytes as text."""

import json
import re
from typing import Any, TypeVar

import msgspec

from leakaudit.core.errors import Unreadable

_T = TypeVar("_T")
_SURROGATE = re.compile("[\ud800-\udfff]")
_FREE_KEYS = ("labels", "annotations", "volumes", "exposedports")  # maps, whose keys are not fields


class CaseInsensitiveStruct(msgspec.Struct, rename=lambda name: name.replace("_", "")):
    """A part of the JSON. `working_dir` reads WorkingDir, however it is spelt."""


class _Pairs(list[tuple[str, Any]]):
    """An object with its repeated keys."""


def parse(data: bytes, what: str, shape: type[_T]) -> _T:
    try:
        return shaped(json.loads(data.decode(errors="replace"), object_pairs_hook=_Pairs), what, shape)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{what} is not valid: {error}") from error


def shaped(value: object, what: str, shape: type[_T]) -> _T:
    try:
        return msgspec.convert(_folded(value), shape)
    except msgspec.ValidationError as error:
        raise Unreadable(f"{what} is not valid: {error}") from error


def _folded(value: object, *, has_fields: bool = True) -> object:
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if not isinstance(value, _Pairs | dict):
        return [_folded(item) for item in value] if isinstance(value, list) else value
    fields: dict[str, object] = {}
    for key, item in value.items() if isinstance(value, dict) else value:
        key = _SURROGATE.sub("\ufffd", key.casefold() if has_fields else key)
        item = _folded(item, has_fields=key not in _FREE_KEYS)
        # Go would merge the two, or pass over a null.
        if has_fields and fields.get(key, item) != item:
            raise msgspec.ValidationError(f"`{key[:80]}` is given twice")
        fields[key] = item
    return fields
