"""What the Python code of an Inspect task says, as far as that is known without running it."""

import ast
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from leakaudit.errors import Malformed
from leakaudit.formats.known_keys import TOPIC, Prompt, fits, is_listed, unknown_keys
from leakaudit.formats.python.evaluate import Evaluator
from leakaudit.formats.python.frames import Frame
from leakaudit.formats.python.project import Project
from leakaudit.formats.python.render import known_text
from leakaudit.formats.python.scopes import Module, dotted
from leakaudit.formats.python.syntax import parse
from leakaudit.formats.python.values import Absent, Constant, Items, Made, Table, Value, default, options
from leakaudit.formats.tasks.model import Stated
from leakaudit.formats.tasks.root import fault_gap
from leakaudit.model import Gap, Location
from leakaudit.rulebook import knowledge

UNKNOWN = ...  # stands for a value that only running the code would tell
_POSITIONS = {
    "Task": ("dataset", "setup", "solver"),
    "Sample": ("input", "choices", "target", "id", "metadata", "sandbox", "files", "setup"),
}
_SHOWN = ("setup", "solver", "plan", "config")  # the arguments of Task that prepare and instruct the agent
_PLAIN_CLASSES = ("Compose", "SandboxEnvironmentSpec")
_DEEPEST = 20


@dataclass
class Code:
    # The values of each argument of each call, by names such as "Sample.files".
    arguments: dict[str, list[Stated[Any]]] = field(default_factory=dict)
    prompts: list[Prompt] = field(default_factory=list)
    web_tools: list[Stated[str]] = field(default_factory=list)
    faults: list[Gap] = field(default_factory=list)  # files that could not be parsed
    unaudited: list[Gap] = field(default_factory=list)

    def values(self, name: str) -> list[Stated[Any]]:
        return self.arguments.get(name, [])


def read_code(files: Mapping[str, str]) -> Code:
    """Read every call of Inspect's `Task` and `Sample` in these modules, which are given by path."""
    code = Code()
    evaluator = Evaluator(Project(_Sources(files, code.faults), files))
    users = (path for path, text in files.items() if "inspect_ai" in text)
    for module in filter(None, map(evaluator.project.module, users)):
        for statement in module.statements_with(*_POSITIONS):
            for call in (node for node in statement.walk() if isinstance(node, ast.Call)):
                if (callee := dotted(call.func).rpartition(".")[2]) in _POSITIONS:
                    _read_call(code, evaluator, call, callee, Frame.at(statement))
    return code


def _read_call(code: Code, evaluator: Evaluator, call: ast.Call, callee: str, frame: Frame) -> None:
    module = frame.scope.module
    names = iter(_POSITIONS[callee])
    nodes = {("*" if isinstance(node, ast.Starred) else next(names, "*")): node for node in call.args}
    nodes |= {keyword.arg or "**": keyword.value for keyword in call.keywords}
    unknown = []
    for name, node in nodes.items():
        if not is_listed(name, f"inspect-{callee.lower()}"):
            unknown.append(f"{callee}({name}) (line {node.lineno})")
        elif callee == "Task" and name in _SHOWN:
            _read_solver(code, evaluator, frame, node, f"Task({name})")
        elif name != "dataset":
            place = Location(module.path, node.lineno)
            values = options(evaluator.value(node, frame), defaults_only=True)
            code.arguments.setdefault(f"{callee}.{name}", []).extend(Stated(_plain(v), place) for v in values)
    if callee == "Task" and "sandbox" not in nodes:
        code.arguments.setdefault("Task.sandbox", []).append(Stated(None, Location(module.path, call.lineno)))
    code.unaudited += unknown_keys(unknown, module.path)


def _plain(value: Value, depth: int = 0) -> Any:
    """As JSON would have it, with UNKNOWN for each part that is not known."""
    match default(value) if depth < _DEEPEST else None:
        case Constant(value=constant):
            return constant
        case Absent():
            return None
        case Items(items=items):
            return [_plain(item, depth + 1) for item in items]
        case Table(entries=entries, open=False):
            return {key: _plain(item, depth + 1) for key, item in entries.items()}
        case Made(name=name, args=args, keywords=keywords) if name.startswith(_PLAIN_CLASSES):
            entries = dict(zip(("type", "config"), args, strict=False)) | dict(keywords)
            return {re.sub("^x_", "x-", key): _plain(item, depth + 1) for key, item in entries.items()}
    text = known_text(value)
    return UNKNOWN if text is None else text


def is_known(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(is_known, value.values() if isinstance(value, dict) else value))
    return value is not UNKNOWN


def _read_solver(code: Code, evaluator: Evaluator, frame: Frame, solver: ast.expr, name: str) -> None:
    """Inspect's own solvers and tools show the agent only the texts that they are given."""
    module, rules, texts, unread = frame.scope.module, knowledge(TOPIC), [], []
    own_packages = {"inspect_ai", *sys.stdlib_module_names}
    foreign = {
        (alias.asname or alias.name).partition(".")[0]
        for node in ast.walk(module.top.node)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
        if ((node.module or "") if isinstance(node, ast.ImportFrom) else alias.name).partition(".")[0]
        not in own_packages
    }
    for node in _reachable(module, solver):
        called = dotted(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            texts.append(node.value)
        elif isinstance(node, ast.Name) and node.id in foreign:
            if (text := known_text(evaluator.value(node, frame))) is None:
                unread.append(f"{node.id} (line {node.lineno})")
            texts.append(text or "")
        elif isinstance(node, ast.Attribute) and node.attr in ("target", "metadata"):
            unread.append(f"the sample's {node.attr} (line {node.lineno})")
        elif isinstance(node, ast.Call) and called in rules["inspect_web_tools"]:
            code.web_tools.append(Stated(called, Location(module.path, node.lineno)))
        elif isinstance(node, ast.Call) and fits(called, rules["inspect_unread_calls"]):
            unread.append(f"{called}() (line {node.lineno})")
    code.prompts.append(Prompt("\n".join(texts), name, module.path, solver.lineno))
    if unread:
        reason = f"{name} uses {unread[0]}, and what that gives the agent is not known"
        code.unaudited.append(
            Gap(f"{reason}: scan a started container, and accept this with a waiver", module.path)
        )


def _reachable(module: Module, start: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes of an expression, and of all that the file binds to the names in it."""
    bound: dict[str, list[ast.AST]] = {}
    for node in ast.walk(module.top.node):
        for name, value in _bindings(node):
            bound.setdefault(name, []).append(value)
    pending = [start]
    while pending:
        for node in ast.walk(pending.pop()):
            yield node
            if isinstance(node, ast.Name):
                pending += bound.pop(node.id, ())


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            yield name, node
        case ast.Assign(targets=targets, value=value):
            names = (each for target in targets for each in ast.walk(target) if isinstance(each, ast.Name))
            yield from ((each.id, value) for each in names)
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
            yield name, value
        case ast.AugAssign(target=ast.Name(id=name), value=value):
            yield name, value
        case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="append" | "extend" | "insert")):
            yield name, node
        case ast.arguments(args=positional, defaults=defaults, kwonlyargs=named, kw_defaults=named_defaults):
            pairs = [
                *zip(positional[::-1], defaults[::-1], strict=False),
                *zip(named, named_defaults, strict=True),
            ]
            yield from ((argument.arg, value) for argument, value in pairs if value)


@dataclass
class _Sources:
    files: Mapping[str, str]
    faults: list[Gap]

    def data(self, path: str) -> bytes | None:
        return self.files[path].encode(errors="replace")

    def text(self, path: str) -> str | None:
        return self.files[path]

    def tree(self, path: str) -> ast.Module | None:
        try:
            tree: ast.Module = _OwnFolder().visit(parse(self.files[path]))
        except Malformed as fault:
            self.faults.append(fault_gap(path, fault))
            return None
        except RecursionError:
            self.faults.append(Gap("it is nested too deeply to parse", path))
            return None
        return tree


class _OwnFolder(ast.NodeTransformer):
    """Write `Path(__file__).parent` and `dirname(__file__)` as ".", where Inspect starts a task's paths."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return self._above(node, node.value) if node.attr == "parent" else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_dirname = dotted(node.func).endswith("dirname") and node.args
        return self._above(node, node.args[0]) if is_dirname else self.generic_visit(node)

    def _above(self, node: ast.expr, path: ast.expr) -> ast.AST:
        inner = self.visit(path)
        if isinstance(inner, ast.Constant) and isinstance(inner.value, str):
            return ast.copy_location(ast.Constant(f"{inner.value}/.."), node)
        is_own = any(isinstance(each, ast.Name) and each.id == "__file__" for each in ast.walk(inner))
        return ast.copy_location(ast.Constant("."), node) if is_own else node
