"""A point in the code from which expressions are read."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from leakaudit.formats.document import Place
from leakaudit.formats.python.scopes import Guard, Scope, Statement
from leakaudit.formats.python.values import ListValue, Made, Unknown, Value

END = (1 << 30, 0)


@dataclass(frozen=True, eq=False)
class Frame:
    scope: Scope
    position: tuple[int, int] = END  # only what is bound before it counts
    guards: tuple[Guard, ...] = ()
    # The call that led here. Without one, a parameter is whatever the repository's calls pass.
    call: "tuple[ast.Call, Frame] | None" = None
    instance: Made | None = None
    fixed: Mapping[str, Value] = field(default_factory=dict)

    @classmethod
    def at(cls, statement: Statement) -> "Frame":
        return cls(statement.scope).before(statement)

    def before(self, statement: Statement) -> "Frame":
        position = (statement.node.lineno, statement.node.col_offset)
        return Frame(self.scope, position, statement.guards, self.call, self.instance, self.fixed)

    def after(self, statement: Statement) -> "Frame":
        position = (statement.node.lineno, statement.node.col_offset + 1)
        return replace(self, position=position, guards=statement.guards)

    def binding(self, target: ast.expr, value: Value) -> "Frame":
        """Return the frame with a loop's variables set."""
        if isinstance(target, ast.Name):
            return replace(self, fixed={**self.fixed, target.id: value})
        frame = self
        for index, part in enumerate(getattr(target, "elts", ())):
            known = value.items[index : index + 1] if isinstance(value, ListValue) else ()
            frame = frame.binding(part, known[0] if known else Unknown(value.place, getattr(part, "id", "")))
        return frame

    def place(self, node: ast.expr | ast.stmt) -> Place:
        return Place(self.scope.module.path, node.lineno)

    def source(self, node: ast.expr) -> Sequence[str]:
        return self.scope.module.lines[node.lineno - 1 : node.end_lineno]

    def spelling(self, node: ast.expr) -> str:
        """Return the first line of an expression as it is written."""
        line = "".join(self.source(node)[:1]).encode(errors="replace")
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        return line[node.col_offset : end][:80].decode(errors="replace")
