"""Files of `NAME=value` lines, as a shell or python-dotenv would take them."""

import re
from collections.abc import Iterator

from leakaudit.core.errors import Malformed

_LINE = re.compile(
    r"""[ \t]*(?:(?:export|declare[ ]-x)[ \t]+)?(?P<name>[A-Za-z_]\w*)[ \t]*=[ \t]*
        (?:"(?P<double>[^"\\]*(?:\\.[^"\\]*)*)" | '(?P<single>[^']*)' | (?P<bare>[^\n]*))[^\n]*
      | (?P<other>[^\n]+)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT = re.compile(r"\s#")
_WITHOUT_EFFECT = re.compile(r"\s*(?:#|set [-+]|$)")
# No agent spells its settings in capitals.
_VARIABLE = re.compile(r"[A-Z][A-Z\d_]*|(?:https?|no|all)_proxy")


def assignments(text: str) -> Iterator[tuple[int, str | None, str]]:
    """Yield line, name and value. The name is None if a line is neither an assignment nor a comment."""
    line, counted = 1, 0
    for found in _LINE.finditer(text):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        if found["double"] is not None:
            yield line, found["name"], re.sub(r'\\(["\\$])', r"\1", found["double"])
        elif found["name"]:
            yield line, found["name"], found["single"] or _COMMENT.split(found["bare"] or "")[0].strip()
        elif not _WITHOUT_EFFECT.match(found["other"]):
            yield line, None, ""


def variables_in(text: str, path: str) -> dict[str, str] | None:
    """Return the variables, or None if the file holds settings of another kind. Raises `Malformed`."""
    found = list(assignments(text))
    # Only the names before a first table say so: TOML settings may have a table of variables.
    top = next((found[:at] for at, (_, name, _) in enumerate(found) if name is None), found)
    is_named_so = re.search(r"(?:^|/)\.env(?:\.[^/]*)?$|\.env$", path)
    if not is_named_so and not any(_VARIABLE.fullmatch(name or "") for _, name, _ in top):
        return None
    if len(top) < len(found):
        raise Malformed("expected NAME=value", found[len(top)][0])
    return {name: value for _, name, value in found if name}
