"""Follow one variable through the assignments, changes, branches and loops before a point."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from leakaudit.formats.python.evaluation import Evaluation
from leakaudit.formats.python.frames import Frame
from leakaudit.formats.python.operations import added, each, element
from leakaudit.formats.python.render import render
from leakaudit.formats.python.scopes import Binding, dotted
from leakaudit.formats.python.values import (
    Absent,
    Choice,
    Constant,
    DictValue,
    ListValue,
    Spread,
    Unknown,
    Value,
    as_table,
    default,
    listed,
    merge,
    updated,
)

_MOST_BINDINGS = 200


def reaching(name: str, frame: Frame) -> list[Binding]:
    """Return the bindings that can have run, from the last one that certainly replaced the value."""
    found: list[Binding] = []
    for binding in frame.scope.bindings.get(name, ())[:_MOST_BINDINGS]:
        node, guards = binding.statement.node, binding.statement.guards
        if (node.lineno, node.col_offset) >= frame.position:
            break
        if any((branch, not side) in frame.guards for branch, side in guards if isinstance(branch, ast.If)):
            continue
        if starts_afresh(binding, frame):
            found.clear()
        found.append(binding)
    return found


def starts_afresh(binding: Binding, frame: Frame) -> bool:
    """Return whether the binding certainly replaces the whole value before the frame's position."""
    guards = binding.statement.guards
    return (
        binding.operation in ("assign", "each") and not binding.keys and guards == frame.guards[: len(guards)]
    )


def followed(
    evaluator: Evaluation, name: str, value: Value, bindings: Sequence[Binding], frame: Frame, depth: int = 0
) -> Value:
    """Return the variable's value after the bindings, given its value before them."""

    def branch_of(binding: Binding) -> ast.stmt | None:
        return next((branch for branch, _ in binding.statement.guards[depth:]), None)

    for branch, grouped in groupby(bindings, branch_of):
        group = list(grouped)
        if branch is None:
            for binding in group:
                value = _applied(evaluator, name, value, binding, frame.before(binding.statement))
        elif group[0].statement.guards[depth] in frame.guards:
            value = followed(evaluator, name, value, group, frame, depth + 1)
        else:
            value = _branched(evaluator, name, value, group, frame, depth)
    return value


def _branched(
    evaluator: Evaluation, name: str, value: Value, group: list[Binding], frame: Frame, depth: int
) -> Value:
    guards = group[0].statement.guards
    branch = guards[depth][0]
    outside = replace(frame, position=(branch.lineno, branch.col_offset), guards=guards[:depth])
    if isinstance(branch, ast.For | ast.AsyncFor):
        source = evaluator.value(branch.iter, outside)
        members = each(source)
        for member in [Unknown(source.place, dotted(branch.target))] if members is None else members:
            if evaluator.exhausted:
                break
            value = followed(evaluator, name, value, group, frame.binding(branch.target, member), depth + 1)
        return value
    then, otherwise = (
        followed(
            evaluator,
            name,
            value,
            [b for b in group if b.statement.guards[depth][1] == side],
            frame,
            depth + 1,
        )
        for side in (True, False)
    )
    if then is otherwise or isinstance(otherwise, Absent):
        return then
    if isinstance(then, Absent):
        return otherwise
    if isinstance(branch, ast.If):
        holds = evaluator.holds(branch.test, outside)
        return merge(frame.place(branch), then, otherwise, holds, frame.spelling(branch.test))
    return merge(frame.place(branch), then, otherwise, isinstance(branch, ast.Try) or None)


def _applied(evaluator: Evaluation, name: str, value: Value, binding: Binding, frame: Frame) -> Value:
    if not isinstance(value, Absent):
        frame = replace(frame, fixed={**frame.fixed, name: value})
    keys = [render(evaluator.value(key, frame)).text for key in binding.keys]
    if keys and isinstance(default(value), ListValue):
        return value

    def changed(owner: Value, path: list[str]) -> Value:
        if not path:
            return _changed(evaluator, owner, binding, frame)
        table = as_table(owner)
        old = table.entries.get(path[0], Unknown(owner.place, path[0]) if table.open else Absent(owner.place))
        return replace(table, entries={**table.entries, path[0]: changed(old, path[1:])})

    return changed(value, keys)


def _changed(evaluator: Evaluation, old: Value, binding: Binding, frame: Frame) -> Value:
    node, place = binding.node, frame.place(binding.node)
    if binding.operation in ("assign", "each", "add"):
        new = evaluator.value(node, frame)
        if binding.operation == "add":
            return added(old, new)
        if binding.operation == "each":
            members = each(new)
            new = Choice(place, tuple(members[:12])) if members else Unknown(place, "")
        if binding.index is None:
            return new
        return element(new, Constant(place, binding.index)) or Unknown(place, "")
    assert isinstance(node, ast.Call)
    if binding.operation == "passed":
        return _after_call(evaluator, old, node, binding.index or 0, frame)
    args = [evaluator.value(argument, frame) for argument in node.args]
    if binding.operation == "update":
        return updated(updated(old, args[0]) if args else old, evaluator.keywords(node, frame))
    if binding.operation == "setdefault":
        return updated(DictValue(old.place, {render(args[0]).text: args[-1]}), old) if args else old
    if not args:
        return old
    if binding.operation == "insert" and isinstance(old, ListValue):
        at = args[0].value if isinstance(args[0], Constant) and isinstance(args[0].value, int) else 2
        return replace(old, items=(*old.items[:at], args[-1], *old.items[at:]))
    last = Spread(place, args[0]) if binding.operation == "extend" else args[-1]
    return listed(old.place, (Spread(old.place, old), last))


def _after_call(evaluator: Evaluation, old: Value, call: ast.Call, index: int, frame: Frame) -> Value:
    """Return a list or a table after a helper that it is passed to has added to it."""
    if not isinstance(old, ListValue | DictValue) or call in evaluator.asking:
        return old
    helper = evaluator.project.scope_named(frame.scope, dotted(call.func))
    parameters = [name for name in helper.parameters if name not in ("self", "cls")] if helper else []
    if not helper or index >= len(parameters):
        return old
    inner = Frame(helper, call=(call, frame), instance=frame.instance)
    changes = [b for b in helper.bindings.get(parameters[index], ()) if b.operation != "assign" or b.keys]
    evaluator.asking.add(call)
    try:
        return followed(evaluator, parameters[index], old, changes[:_MOST_BINDINGS], inner)
    finally:
        evaluator.asking.discard(call)
