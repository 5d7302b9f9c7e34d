"""Read text the way people save it, and word small things."""

import codecs
import os
import re
import sys
from pathlib import Path
from typing import Any

from leakaudit.core import safe_yaml
from leakaudit.core.errors import InputError, Malformed
from leakaudit.core.limits import MIB, WHOLE_FILE

_MOST_VALUES = 500_000
# Inputs whose text people give in place of their path, with the way to give it. That text may be the answer.
_AS_TEXT = {
    "--solution": "give a literal answer as `secret`, or in a task list a diff's text as `patch`",
    "--tests": "give a literal answer as `secret`, or in a task list a diff's text as `test_patch`",
    "statement": "save the text to a file, or in a task list give it as `statement_text`",
    "--secret": "write @@ for a secret that starts with @",
    "--grader": "save the script to a file",
    "--submission": "save the text to a file",
}
# A plain word, names between slashes, or a name with a file's extension.
_PATH = re.compile(r"[a-z]{1,12}|[\w.@-]*(/[\w.@-]*)+|[\w.@+~/ -]*\.[A-Za-z]\w{0,7}")
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encoding_of(head: bytes) -> str:
    """The codec for a file that starts with `head`: by its BOM, or by the NULs of UTF-16 without one."""
    for bom, codec in _BOMS:
        if head.startswith(bom):
            return codec
    sample = head[:64]
    if len(sample) >= 8:
        even, odd = sample[0::2], sample[1::2]
        if all(even) and not any(odd):
            return "utf-16-le"
        if all(odd) and not any(even):
            return "utf-16-be"
    return "utf-8"


def decode(data: bytes) -> str:
    """Text with LF line ends, from UTF-8, UTF-16, UTF-32 or else Windows-1252."""
    codec = encoding_of(data)
    try:
        text = data.decode(codec)
    except UnicodeDecodeError:
        text = data.decode("cp1252" if codec == "utf-8" else codec, "replace")
    # Windows doubles the CR of text that had one already.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def looks_like_a_path(value: str) -> bool:
    """Return whether a value exists or reads as a path, so that an error may show it."""
    if len(value) > 4096:
        return False
    existing = value
    while existing and not os.path.lexists(existing):
        existing = os.path.dirname(existing)
    missing = value[len(existing) :].lstrip("/")
    return not missing or bool(_PATH.fullmatch(missing))


def read_input(path: str | Path, what: str, largest: int | None = None) -> bytes:
    """The bytes of a file that the operator named as `what`."""
    try:
        with open(path, "rb") as file:
            data = file.read(-1 if largest is None else largest + 1)
    except (OSError, ValueError) as error:
        if what in _AS_TEXT and not looks_like_a_path(os.fspath(path)):
            # The original error quotes the value too.
            raise InputError(
                f"{what} takes a path, and there is no such file (the value is not shown): {_AS_TEXT[what]}"
            ) from None
        raise InputError(f"cannot read {what} {path}: {getattr(error, 'strerror', error)}") from error
    if largest is not None and len(data) > largest:
        raise InputError(f"{what} {path} is larger than {largest // MIB} MiB")
    return data


def read_if_present(path: str, what: str, largest: int) -> bytes | None:
    """Return the bytes of a regular file that the operator may have meant, or None if there is none."""
    sys.audit("leakaudit.look_for", path)  # a cached result of `suite` depends on a missing file too
    return read_input(path, what, largest) if os.path.isfile(path) else None


def read_text(path: str | Path, what: str) -> str:
    """A text file that the operator named as `what`. A PDF or a failed export would be searched in vain."""
    text = decode(read_input(path, what))
    if not text.strip():
        raise InputError(f"{what} {path} is empty")
    if "\0" in text or text.startswith("%PDF-"):
        raise InputError(f"{what} {path} is not plain text")
    return text


def read_yaml(path: str | Path, what: str, *, scalars_as_text: bool = False) -> Any:
    """A YAML file that the operator named as `what`."""
    try:
        root = safe_yaml.document(decode(read_input(path, what, WHOLE_FILE)), most_values=_MOST_VALUES)
        return safe_yaml.value_of(root, scalars_as_text=scalars_as_text)
    except Malformed as fault:
        raise fault.in_input(f"{what} {path}") from fault


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def listing(names: list[str], most: int = 3) -> str:
    """`a, b, c and 4 more`."""
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)
