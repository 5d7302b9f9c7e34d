"""Which side of a change a class's declarations show: `int` became `long`, or a method `synchronized`."""

import functools
import re
from collections.abc import Iterator

from tree_sitter import Node

from leakaudit.answer.products.change import Side
from leakaudit.answer.products.class_files import MODIFIERS, ClassFile, Declaration

_VARIABLES = ("field_declaration", "local_variable_declaration")
_PARAMETERS = ("formal_parameter", "spread_parameter")


def votes_of_declarations(compiled: ClassFile, base: Node, fixed: Node) -> Iterator[Side]:
    """Yield a side for each of the class's declarations that only this side has in that form."""
    old, new = _declared_in(base), _declared_in(fixed)
    # A name that is new, or had no written type, may have been there all the same.
    names = {each[:2] for each in old} & {each[:2] for each in new}
    names -= {each[:2] for each in old | new if each.types == ("var",)}
    for declaration in compiled.declarations:
        if declaration[:2] in names and (declaration in old) != (declaration in new):
            yield Side.BASE if declaration in old else Side.FIXED


@functools.lru_cache(maxsize=4)
def _declared_in(file: Node) -> set[Declaration]:
    return set(_declarations(file, ""))


def _declarations(node: Node, method: str) -> Iterator[Declaration]:
    kind = node.child_by_field_name("type")
    if node.type == "constructor_declaration":
        method = "<init>"
    elif node.type == "method_declaration":
        method = text_of(node.child_by_field_name("name"))
        parameters = node.child_by_field_name("parameters")
        own = [each for each in (parameters.named_children if parameters else ()) if each.type in _PARAMETERS]
        yield _declaration(node, "", f"{method}()", [*map(_parameter_type, own), text_of(kind)])
    elif node.type in _VARIABLES:
        scope = method if node.type == "local_variable_declaration" else ""
        for each in node.children_by_field_name("declarator"):
            written = text_of(kind) + text_of(each.child_by_field_name("dimensions"))
            yield _declaration(node, scope, text_of(each.child_by_field_name("name")), [written])
    elif node.type in ("formal_parameter", "enhanced_for_statement", "resource"):
        yield _declaration(node, method, text_of(node.child_by_field_name("name")), [_parameter_type(node)])
    for child in node.named_children:
        yield from _declarations(child, method)


def _parameter_type(node: Node) -> str:
    if node.type == "spread_parameter":
        return text_of(next((each for each in node.named_children if each.type != "modifiers"), None)) + "[]"
    return text_of(node.child_by_field_name("type")) + text_of(node.child_by_field_name("dimensions"))


def _declaration(node: Node, method: str, name: str, types: list[str]) -> Declaration:
    written = next((text_of(each).split() for each in node.children if each.type == "modifiers"), [])
    erased = tuple(re.sub(r"<.*>|\s", "", each, flags=re.DOTALL).rpartition(".")[2] for each in types)
    modifiers = frozenset(written).intersection(MODIFIERS)
    return Declaration(method, name, erased, any("<" in each for each in types), modifiers)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
