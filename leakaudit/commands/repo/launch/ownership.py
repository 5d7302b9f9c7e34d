"""Whose container a Python function starts, also by who calls it."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from leakaudit.commands.repo.roles import Role, role_from_code, role_of
from leakaudit.formats.python.project import Project
from leakaudit.formats.python.scopes import Scope, Statement

_DEEPEST = 2
_AROUND = 40  # lines, for code outside any function


class Ownership:
    """Finds the roles of a project's statements, and remembers those that callers decide."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._by_callers: dict[Scope, Role | None] = {}

    def role(self, statement: Statement, names: Sequence[str] = (), depth: int = 0) -> Role:
        """Return the role of a container that the statement starts. `depth` counts the calls followed."""
        scope = statement.scope
        # Two calls away, only names count.
        own = role_of(scope.module.path, [*names, *scope.names], _code(statement) if depth < _DEEPEST else "")
        named = role_of("", [*names, *scope.names[:1]])
        # Helpers that "build" a container or a command serve agents and graders alike.
        if (own.sure and own.who != "builder" and (own.who != "agent" or named.sure)) or depth >= _DEEPEST:
            return own
        called = self._called_by(scope, depth)
        if called and (
            called.who == "agent" or not own.sure or (called.who == "grader" and own.who == "agent")
        ):
            return own if own.sure and own.who == called.who else called
        if own.sure or depth or own.who == "agent":
            return own
        shown = role_from_code(scope.module.source[:60_000])
        if shown is None or shown.who == own.who:
            return own
        return replace(shown, sure=shown.who != "agent" or own.who == "unknown")

    def _called_by(self, scope: Scope, depth: int) -> Role | None:
        if scope not in self._by_callers:
            self._by_callers[scope] = None
            calls = self._project.callers(scope) if scope.name not in ("main", "run") else []
            owner = scope.owner
            if owner and all(statement.scope.owner is owner for statement, _ in calls):
                calls = [*calls, *self._project.callers(owner)]
            roles = [(self.role(statement, (), depth + 1), statement) for statement, _ in calls]
            sure = [(role, statement) for role, statement in roles if role.sure]
            agents = [(role, statement) for role, statement in sure if role.who == "agent"]
            if agents or (sure and len(sure) == len(roles)):
                role, statement = (agents or sure)[0]
                caller = statement.scope.name or statement.scope.module.path
                reason = role.reason
                if role.kind != "caller":
                    reason = f"it is called from {caller}, where {reason}"
                self._by_callers[scope] = Role(role.who, reason, kind="caller")
        return self._by_callers[scope]


def _code(statement: Statement) -> str:
    node, lines = statement.scope.node, statement.scope.module.lines
    if isinstance(node, ast.Module):
        first, last = max(statement.node.lineno - _AROUND, 0), statement.node.lineno + _AROUND
    else:
        first, last = node.lineno - 1, node.end_lineno or node.lineno
    return "\n".join(line for line in lines[first:last][:400] if not line.lstrip().startswith("#"))
