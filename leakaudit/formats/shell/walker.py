"""Walk a script's syntax tree as the shell would run it, taking every branch once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

from leakaudit.formats.shell.model import Command, Redirect, Word, has_placeholder
from leakaudit.formats.shell.words import Expander, Variables

if TYPE_CHECKING:
    from tree_sitter import Node

_DEEPEST = 60
_MOST_TURNS = 12
REDIRECTS = frozenset({"file_redirect", "heredoc_redirect", "herestring_redirect"})
_FAILS = frozenset({"exit", "return", "false", "die", "fail", "fatal", "abort"})


@dataclass(frozen=True, slots=True)
class Context:
    conditions: tuple[str, ...] = ()
    failure_ignored: bool = False
    substituted: bool = False
    function: str | None = None
    wrappers: tuple[str, ...] = ()
    user: str | None = None
    redirects: tuple[Redirect, ...] = ()
    stdin: Word | None = None
    piped_from: Command | None = None
    late_arguments: tuple[Word, ...] = ()  # `command >file ARGUMENT`, if the run is `as_typed`

    def under(self, condition: str) -> "Context":
        return replace(self, conditions=(*self.conditions, condition[:300]))


class ShellState(Protocol):
    """What a walker needs of the shell that runs its text."""

    cwd: str
    variables: Variables
    commands: list[Command]
    functions: "dict[str, tuple[Walker, Node]]"
    cut_short: bool
    depth: int
    as_typed: bool
    follows_exports: bool
    exported: set[str]

    @property
    def is_spent(self) -> bool: ...

    def spend(self, steps: float) -> bool: ...

    def restore(self, cwd: str, variables: Variables) -> None: ...

    def simple(self, words: Sequence[Word], line: int, env: dict[str, Word], context: Context) -> None: ...


class Walker:
    """Walks the tree of one text."""

    def __init__(self, run: ShellState, source: bytes, first_line: int) -> None:
        self._run = run
        self._words = Expander(source, first_line, run.variables, self._substitute, run.spend, run.as_typed)
        self._context = Context()

    def walk(self, node: "Node", context: Context) -> None:
        run = self._run
        if not run.spend(1) or run.depth > _DEEPEST:
            run.cut_short = True
            return
        run.depth += 1
        self._context = context
        try:
            getattr(self, f"_on_{node.type}", self._children)(node, context)
        except RecursionError:
            run.cut_short = True
        run.depth -= 1

    def _children(self, node: "Node", context: Context) -> None:
        for child in node.named_children:
            if child.named_child_count:
                self.walk(child, context)

    def _substitute(self, node: "Node") -> str | None:
        context, before = self._context, len(self._run.commands)
        self._on_subshell(node, Context(context.conditions, True, True, context.function))
        self._context = context
        inside = self._run.commands[before:]
        if len(inside) == 1 and inside[0].words == ("cat",) and inside[0].stdin is not None:
            return inside[0].stdin.rstrip("\n")
        printing = [each for each in inside if each.fills is None and each.words not in (("true",), (":",))]
        if printing and len(printing) == len(printing[-1].pipeline):
            printing[-1].fills = self._words.placeholder(node)
        return None

    def _on_subshell(self, node: "Node", context: Context) -> None:
        cwd, variables = self._run.cwd, dict(self._run.variables)
        self._children(node, context)
        self._run.restore(cwd, variables)

    def _on_command(self, node: "Node", context: Context) -> None:
        words: list[Word] = []
        env: dict[str, Word] = {}
        for child in node.named_children:
            kind = child.type
            if kind == "variable_assignment":
                name, values = self._assignment(child)
                env[name] = values[0] if values else Word()
            elif kind in REDIRECTS:
                context = self._redirected(child, context)
            elif kind == "subshell":
                self.walk(child, context)
            elif kind != "comment":
                words += self._words.arguments(child)
        if context.late_arguments:
            words += context.late_arguments
            context = replace(context, late_arguments=())
        if not self._run.is_spent:  # else words may be missing
            self._run.simple(words, self._words.line(node), env, context)

    def _assignment(self, node: "Node") -> tuple[str, list[Word]]:
        name, value = node.children[0], node.child_by_field_name("value")
        if value is None:
            return self._words.text(name), [Word.at("", self._words.line(node))]
        values = self._words.expand(value) if value.type == "array" else [self._words.one(value)]
        return self._words.text(name), values

    def _on_variable_assignment(self, node: "Node", context: Context) -> None:
        name, values = self._assignment(node)
        if context.conditions:
            values = [Word.at(value, value.line, True) for value in values]
        if node.children[1].type == "+=":
            old = self._run.variables.get(name, [])
            if node.children[-1].type == "array" or not old:
                values = [*old, *values][:2000]
            else:
                values = [Word.at((old[0] + values[0])[: 1 << 16], old[0].line, values[0].conditional)]
        self._run.variables[name] = values

    def _on_declaration_command(self, node: "Node", context: Context) -> None:
        """Also `unset`. Which variables commands inherit does not matter to every run."""
        run, keyword = self._run, node.children[0].type
        if not (run.as_typed or run.follows_exports) or keyword not in ("export", "unset"):
            self._children(node, context)
            return
        for child in node.named_children:
            if child.type == "variable_assignment":
                self.walk(child, context)
                run.exported.add(self._words.text(child.children[0]))
                continue
            for word in self._words.expand(child):
                name, equals, value = word.partition("=")
                if keyword == "unset":
                    run.variables.pop(name, None)
                    run.exported.discard(name)
                else:
                    run.exported.add(name)
                    if equals:
                        run.variables[name] = [word.part(value)]

    _on_unset_command = _on_declaration_command

    def _on_function_definition(self, node: "Node", context: Context) -> None:
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if name and body:
            self._run.functions[self._words.text(name)] = (self, body)

    def _on_command_substitution(self, node: "Node", context: Context) -> None:
        self._substitute(node)

    def _on_list(self, node: "Node", context: Context, last: Context | None = None) -> None:
        """`a && b || c`. `last` carries the redirects that the grammar hangs on the whole list."""
        chain: list[tuple[str, Node]] = []
        while node.type == "list" and node.child_count >= 3:
            operator = next((child.type for child in node.children if child.type in ("&&", "||")), "&&")
            chain.append((operator, node.children[-1]))
            node = node.children[0]
        chain.append(("", node))
        chain.reverse()
        rescues = [
            at
            for at, (operator, part) in enumerate(chain)
            if operator == "||" and not _FAILS & set(self._words.text(part).replace(";", " ").split())
        ]
        test = None
        for at, (operator, part) in enumerate(chain):
            if self._run.is_spent:
                break
            own = last if last and at == len(chain) - 1 else context
            if rescues and at < rescues[-1]:
                own = replace(own, failure_ignored=True)
            if operator == "||":
                own = own.under(f"! {self._words.text(chain[at - 1][1])}")
            elif test:
                own = own.under(test)
            self.walk(part, own)
            if part.type == "test_command" or self._words.source.startswith(b"test ", part.start_byte):
                test = None if chain[at + 1 : at + 2] and chain[at + 1][0] == "||" else self._words.text(part)

    def _on_pipeline(self, node: "Node", context: Context, last: Context | None = None) -> None:
        parts = [child for child in node.named_children if child.type != "comment"]
        source = context.piped_from
        for part in parts:
            if self._run.is_spent:
                break
            before = len(self._run.commands)
            self.walk(part, replace(last if last and part is parts[-1] else context, piped_from=source))
            source = self._run.commands[-1] if len(self._run.commands) > before else None

    def _on_redirected_statement(self, node: "Node", context: Context) -> None:
        inner = context
        redirects = [child for child in node.named_children if child.type in REDIRECTS]
        for redirect in redirects:
            inner = self._redirected(redirect, inner)
        body = node.child_by_field_name("body")
        if body is None:
            self._run.simple([], self._words.line(node), {}, inner)
        elif body.type in ("list", "pipeline"):
            getattr(self, f"_on_{body.type}")(body, context, inner)
        else:
            self.walk(body, inner)
        # What follows `<<EOF` on its line is part of the redirect's node.
        for redirect in (r for r in redirects if r.type == "heredoc_redirect"):
            for child in redirect.named_children:
                if child.type == "pipeline" and self._run.commands:
                    self.walk(child, replace(context, piped_from=self._run.commands[-1]))
            if right := redirect.child_by_field_name("right"):
                self.walk(right, context)

    def _redirected(self, node: "Node", context: Context) -> Context:
        words = self._words
        if self._run.as_typed:  # the grammar counts the arguments after a redirect as part of it
            late = node.children_by_field_name("destination")[1:] + node.children_by_field_name("argument")
            arguments = (word for child in late for word in words.arguments(child))
            context = replace(context, late_arguments=(*context.late_arguments, *arguments))
        if node.type == "herestring_redirect":
            return replace(context, stdin=words.one(node.children[-1]))
        if node.type == "file_redirect":
            target = node.child_by_field_name("destination")
            if target is None:
                return context
            operator = words.source[node.start_byte : target.start_byte].decode(errors="replace").strip()
            return replace(context, redirects=(*context.redirects, Redirect(operator, words.one(target))))
        quoted = False
        for child in node.named_children:
            if child.type == "heredoc_start":
                quoted = words.text(child)[:1] in "'\"\\"
            elif child.type == "heredoc_body":
                text = words.text(child)
                body = Word.at(text if quoted else words.interpolate(text), words.line(child))
                context = replace(context, stdin=body)
            elif child.type in REDIRECTS:
                context = self._redirected(child, context)
        return context

    def _on_if_statement(self, node: "Node", context: Context) -> None:
        """Also `elif`, `while` and `until`: a test, a keyword, and what depends on the test."""
        inner, tested = context, ""
        for child in node.children:
            if child.type in ("then", "do_group"):
                inner = context.under(tested)
            if not child.named_child_count:
                continue
            if child.type in ("elif_clause", "else_clause"):
                self.walk(child, context.under(f"! {tested}"))
            elif inner is context:
                tested = self._words.interpolate(self._words.text(child))
                self.walk(child, replace(context, failure_ignored=True))
            else:
                self.walk(child, inner)

    _on_elif_clause = _on_while_statement = _on_if_statement

    def _on_case_statement(self, node: "Node", context: Context) -> None:
        value = node.child_by_field_name("value")
        for item in (child for child in node.named_children if child.type == "case_item"):
            label = self._words.text(item).partition(")")[0]
            self._children(item, context.under(f"{self._words.text(value) if value else ''} in {label}"))

    def _on_for_statement(self, node: "Node", context: Context) -> None:
        name, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if name is None or body is None:
            return
        variable = self._words.text(name)
        values = [
            word for child in node.children_by_field_name("value") for word in self._words.expand(child)
        ]
        if not values or len(values) > _MOST_TURNS or any(has_placeholder(value) for value in values[1:]):
            values = [Word.at(f"${{{variable}}}", self._words.line(node))]
        for value in values:
            self._run.variables[variable] = [value]
            self.walk(body, context)
