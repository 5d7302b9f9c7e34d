"""Tools that a harness implements itself, and that reach the web."""

import ast
import re
from collections.abc import Iterator

from leakaudit.commands.repo.launch.knowledge import fits
from leakaudit.commands.repo.launch.model import Said
from leakaudit.commands.repo.launch.python_calls import full_name
from leakaudit.formats.python.scopes import Module, Scope, dotted
from leakaudit.formats.python.values import Place

_ADDRESS = re.compile(r"(?i)(\w+_)?(url|uri|link)")


def own_web_tools(module: Module) -> Iterator[tuple[Scope, Said]]:
    """Those that use a search service, or fetch an address that the model chooses."""
    for scope in filter(_is_tool, module.scopes):
        nodes = list(ast.walk(scope.node))
        given = {node.arg for node in nodes if isinstance(node, ast.arg) and _ADDRESS.fullmatch(node.arg)}
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            name = full_name(module, call.func)
            chosen = any(dotted(value) in given for value in (*call.args, *(k.value for k in call.keywords)))
            if fits("search_calls", name) or (chosen and fits("fetch_calls", name)):
                place = Place(module.path, getattr(scope.node, "lineno", 1))
                label = f"the tool {scope.name} calls {name}"
                yield scope, Said(scope.name, place, "the agent is given this tool", label=label)
                break


def _is_tool(scope: Scope) -> bool:
    marks = (*getattr(scope.node, "decorator_list", ()), *getattr(scope.node, "bases", ()))
    return any(dotted(getattr(mark, "func", mark)).lower().endswith("tool") for mark in marks)
