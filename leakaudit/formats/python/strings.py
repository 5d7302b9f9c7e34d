"""String operations on texts that are only partly known."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from leakaudit.formats.python.values import (
    MOST_PARTS,
    Choice,
    ListValue,
    Piece,
    Spread,
    TextValue,
    Unknown,
    Value,
    joined,
    listed,
    text,
)

_FORMAT = re.compile(r"\{\{|\}\}|\{([\w.\[\]]*)(?:![rsa])?(?::[^{}]*)?\}")
_PERCENT = re.compile(r"%%|%(?:\((\w+)\))?[-#0 +]?\d*(?:\.\d+)?[sdrif]")
_DOLLAR = re.compile(r"\$\{(\w+)\}|\$(\w+)")
_JINJA = re.compile(r"\{\{-?\s*([\w.]+)[^{}]*\}\}")
_DEEPEST = 6

Replacement = Callable[[re.Match[str], Piece], Piece | Value]


def cut(piece: Piece, start: int, end: int | None = None) -> Piece:
    return Piece(piece.text[start:end], piece.literal, piece.offset + start)


def substitute(value: Value, pattern: re.Pattern[str], replacement: Replacement, depth: int = 0) -> Value:
    """Return the text with each match replaced. `replacement` gets the match and the piece it covers."""
    if isinstance(value, Choice) and depth < _DEEPEST:
        changed = (substitute(option, pattern, replacement, depth + 1) for option in value.options)
        return replace(value, options=tuple(changed))
    if not isinstance(value, TextValue):
        return value

    def parts() -> Iterator[Piece | Value]:
        for part in value.parts:
            if not isinstance(part, Piece):
                yield substitute(part, pattern, replacement, depth + 2)
                continue
            position = 0
            for found in pattern.finditer(part.text):
                yield cut(part, position, found.start())
                yield replacement(found, cut(part, *found.span()))
                position = found.end()
            yield cut(part, position)

    return joined(value.place, parts())


def filled(template: Value, style: str, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    """Return a template with its fields filled in. `style` is format, substitute, render or `%`."""
    pattern = {"format": _FORMAT, "%": _PERCENT, "substitute": _DOLLAR, "render": _JINJA}[style]
    following = iter(args)

    def field(found: re.Match[str], piece: Piece) -> Piece | Value:
        if found[0] in ("{{", "}}", "%%"):
            return cut(piece, 0, 1)
        name = next(filter(None, found.groups()), "")
        if name.isdecimal() and len(name) < 4 and int(name) < len(args):
            return args[int(name)]
        value = keywords.get(name) if name else next(following, None)
        if value is None and style == "substitute":
            return piece
        return value or Unknown(piece.literal.place_at(piece.offset), name or "value")

    return substitute(template, pattern, field)


def dedent(value: Value) -> Value:
    if not isinstance(value, TextValue):
        return value
    whole = "".join(part.text if isinstance(part, Piece) else "x" for part in value.parts)
    margins = [len(margin) for margin in re.findall(r"(?m)^([ \t]*)\S", whole)]
    # A first line that starts right after the quotes has no margin to speak of.
    width = min(margins[1:] if whole[:1].strip() and margins[1:] else margins, default=0)
    if not width:
        return value
    margin = re.compile(rf"(?<=\n)[ \t]{{1,{width}}}|\A[ \t]{{{max(width, 2)}}}")
    return substitute(value, margin, lambda _, piece: cut(piece, 0, 0))


def join(separator: Value, value: Value, depth: int = 0) -> Value:
    return joined(value.place, _joined(separator, value, depth, first=True))


def _joined(separator: Value, value: Value, depth: int, *, first: bool) -> Iterator[Value]:
    if isinstance(value, Choice) and depth < _DEEPEST:
        each = (joined(o.place, _joined(separator, o, depth + 1, first=first)) for o in value.options)
        yield replace(value, options=tuple(each))
        return
    for item in value.items if isinstance(value, ListValue) else [value]:
        if isinstance(item, Spread):
            yield from _joined(separator, item.value, depth + 1, first=first)
        else:
            yield from [item] if first else [separator, item]
        first = False


def split(value: Value, separator: str | None) -> Value:
    """Return a text's parts as a list. Without a separator, quotes hold a word together."""
    if not isinstance(value, TextValue):
        return value
    words: list[list[Piece | Value]] = [[]]
    pattern = re.compile(re.escape(separator) if separator else r"""\s+|["']""")
    quote = ""
    for part in value.parts:
        if not isinstance(part, Piece):
            words[-1].append(part)
            continue
        position = 0
        for found in pattern.finditer(part.text):
            if quote and found[0] != quote:
                continue
            words[-1].append(cut(part, position, found.start()))
            position = found.end()
            if not separator and found[0] in "\"'":
                quote = "" if quote else found[0]
            elif len(words) <= MOST_PARTS:
                words.append([])
        words[-1].append(cut(part, position))
    kept = ([part for part in word if not isinstance(part, Piece) or part.text] for word in words)
    return listed(value.place, (TextValue(value.place, tuple(word)) for word in kept if word))


def path_of(parts: Sequence[Value]) -> Value:
    return join(text(parts[0].place, "/"), ListValue(parts[0].place, tuple(parts)))
