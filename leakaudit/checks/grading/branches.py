"""Walk a script's tree along the branches that one run takes. Where that is not known, along both."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from leakaudit.checks.grading.conditions import holds
from leakaudit.checks.grading.shell import GraderShell
from leakaudit.checks.grading.state import State, Status, merged
from leakaudit.checks.grading.trial import GraderTrial
from leakaudit.checks.grading.words import GraderExpander
from leakaudit.formats.shell import Word, has_placeholder
from leakaudit.formats.shell.walker import REDIRECTS, Context, Walker

if TYPE_CHECKING:
    from tree_sitter import Node

_PATHS_A_STEP = 100  # each step may touch every path, so many paths leave room for fewer steps


class _Part(NamedTuple):
    operator: str  # the one in front: &&, || or |
    node: "Node | None"
    redirects: "tuple[Node, ...]" = ()


def _parts(node: "Node", operator: str = "") -> list[_Part]:
    """A list, flat. The grammar hangs redirects on all of it, and what follows `<<EOF` on the redirect."""
    if node.type == "redirected_statement":
        body = node.child_by_field_name("body")
        parts = _parts(body, operator) if body else [_Part(operator, None)]
        redirects = tuple(child for child in node.named_children if child.type in REDIRECTS)
        parts[-1] = parts[-1]._replace(redirects=parts[-1].redirects + redirects)
        for redirect in (each for each in redirects if each.type == "heredoc_redirect"):
            for child in redirect.children:
                if child.type in ("&&", "||"):
                    operator = child.type
                elif child.type == "pipeline" or child == redirect.child_by_field_name("right"):
                    parts += _parts(child, operator)
        return parts
    if node.type not in ("list", "pipeline"):
        return [_Part(operator, node)]
    parts = []
    for child in node.children:
        if not child.is_named:
            operator = child.type.replace("|&", "|")
        elif child.type != "comment":
            parts += _parts(child, operator)
    return parts


def follow(scripts: Sequence[Word], trial: GraderTrial, cwd: str, variables: dict[str, str]) -> None:
    """Run the scripts in turn, and leave the state at the end in `trial`."""
    shell = GraderShell(
        trial, cwd, {name: [Word.at(value, 1)] for name, value in variables.items()}, BranchWalker
    )
    for script in scripts:
        shell.run_script(script)
    trial.commands, trial.error_line, trial.cut_short = shell.commands, shell.error_line, shell.cut_short


class BranchWalker(Walker):
    """Walks one text, and lets exit statuses decide which branches it takes."""

    def __init__(self, shell: GraderShell, source: bytes, first_line: int) -> None:
        super().__init__(shell, source, first_line)
        self._shell, self._trial = shell, shell.trial
        words = self._words = GraderExpander(
            source, first_line, shell.variables, self._substitute, shell.spend
        )
        words.shell = shell

    def walk(self, node: "Node", context: Context) -> None:
        if self._trial.live:
            self._shell.spend(len(self._trial.paths) // _PATHS_A_STEP)
            super().walk(node, context)

    def _split(self) -> tuple[State | None, State | None]:
        """The state if the last command succeeded, and if it failed."""
        state = self._trial.live
        if state is None or state.status.holds is not None:
            return (state, None) if state and state.status.holds else (None, state)
        return state.copy(Status.OK), state.copy(Status.FAILED)

    def _from(self, state: State | None, nodes: "Sequence[Node]", context: Context) -> State | None:
        self._trial.live = state
        if state:
            state.status = Status.OK
        for node in nodes:
            self.walk(node, context)
        return self._trial.live

    def _on_command(self, node: "Node", context: Context) -> None:
        bare = (self._words.text(c) for c in node.named_children if c.type in ("word", "concatenation"))
        self._shell.globs = {text for text in bare if "*" in text and not set(text) & set("'\"\\")}
        strings = (c for c in node.named_children if c.type in ("string", "raw_string"))
        # Expanding a command would run it twice.
        starred = (c for c in strings if "*" in (text := self._words.text(c)) and not set(text) & set("(`"))
        self._shell.quoted = {self._words.one(each) for each in starred}
        super()._on_command(node, context)

    def _on_subshell(self, node: "Node", context: Context) -> None:
        with self._shell.until("exit"):
            super()._on_subshell(node, context)
        self._shell.stop_if_failed(context)

    def _on_variable_assignment(self, node: "Node", context: Context) -> None:
        super()._on_variable_assignment(node, context)
        if self._trial.live and "$(" not in self._words.text(node):
            self._trial.live.status = Status.OK

    def _on_negated_command(self, node: "Node", context: Context) -> None:
        self._children(node, replace(context, failure_ignored=True))
        if state := self._trial.live:
            state.status = Status.of(None if state.status.holds is None else not state.status.holds)

    def _on_test_command(self, node: "Node", context: Context) -> None:
        def tokens(part: "Node") -> list[str]:
            if part.type.endswith("_expression"):
                return [token for child in part.children for token in tokens(child)]
            return [self._words.one(part)]

        words = [token for child in node.named_children for token in tokens(child)]
        if state := self._trial.live:
            state.status = Status.of(holds(self._trial, words, self._shell.cwd))
        self._shell.stop_if_failed(context)

    def _on_list(self, node: "Node", context: Context, last: Context | None = None) -> None:
        pipelines: list[list[_Part]] = []
        for part in _parts(node):
            if part.operator != "|" or not pipelines:
                pipelines.append([])
            pipelines[-1].append(part)
        trial, skipping = self._trial, None
        for parts in pipelines:
            if parts[0].operator:
                if trial.live and trial.live.status is Status.PRESUMED and parts[0].operator == "&&":
                    trial.live.status = Status.OK
                sides = self._split() if parts[0].operator == "&&" else self._split()[::-1]
                if skipping and (skipping.status is Status.OK) == (parts[0].operator == "&&"):
                    trial.live, skipping = merged(sides[0], skipping), sides[1]
                else:
                    trial.live, skipping = sides[0], merged(sides[1], skipping)
            self._pipe(parts, context if parts is pipelines[-1] else replace(context, failure_ignored=True))
        trial.live = merged(trial.live, skipping)

    _on_pipeline = _on_redirected_statement = _on_list

    def _pipe(self, parts: list[_Part], context: Context) -> None:
        shell, trial, source, failed = self._shell, self._trial, context.piped_from, False
        for part in parts:
            inner = replace(
                context, piped_from=source, failure_ignored=context.failure_ignored or len(parts) > 1
            )
            for redirect in part.redirects if trial.live else ():
                inner = self._redirected(redirect, inner)
            if part.node:
                self.walk(part.node, inner)
            else:
                shell.simple([], self._words.line(part.redirects[0]), {}, inner)
            source = shell.commands[-1] if shell.commands else None
            failed |= bool(trial.live and trial.live.status is Status.FAILED)
        if len(parts) > 1 and trial.live:
            if failed and "pipefail" in shell.options:
                trial.live.status = Status.FAILED
            shell.stop_if_failed(context)

    def _on_if_statement(self, node: "Node", context: Context) -> None:
        clauses = [node, *(c for c in node.named_children if c.type in ("elif_clause", "else_clause"))]
        ends, otherwise = [], self._trial.live
        for clause in clauses:
            own = [child for child in clause.children if child not in clauses]
            then = next((at for at, child in enumerate(own) if child.type == "then"), 0)
            test, body = ([c for c in some if c.named_child_count] for some in (own[:then], own[then:]))
            self._trial.live = otherwise
            for each in test:
                self.walk(each, replace(context, failure_ignored=True))
            taken, otherwise = self._split() if test else (otherwise, None)
            ends.append(self._from(taken, body, context))
        self._trial.live = merged(*ends, self._from(otherwise, (), context))

    def _on_case_statement(self, node: "Node", context: Context) -> None:
        written, rest, ends = node.child_by_field_name("value"), self._trial.live, []
        value = self._words.one(written) if written else "${value}"
        for item in (child for child in node.named_children if child.type == "case_item"):
            labels = item.children_by_field_name("value")
            patterns = [self._words.one(label) for label in labels]
            is_known = "*" in patterns or not any(map(has_placeholder, (value, *patterns)))
            if rest and (not is_known or any(fnmatchcase(value, pattern) for pattern in patterns)):
                body = [child for child in item.named_children if child not in labels]
                ends.append(self._from(rest.copy(Status.OK), body, context))
                rest = None if is_known else rest
        self._trial.live = merged(*ends, rest)

    def _on_for_statement(self, node: "Node", context: Context) -> None:
        name, listed = node.child_by_field_name("variable"), node.children_by_field_name("value")
        values: list[str] = [word for child in listed for word in self._words.expand(child)]
        self._loop(node, name and self._words.text(name), values if listed else None, context)

    def _on_while_statement(self, node: "Node", context: Context) -> None:
        test = node.child_by_field_name("condition")
        words = self._words.text(test).partition("||")[0].split() if test else []
        name = words[-1] if "read" in words else None
        self._loop(node, name, self._shell.lines_in(context) if name else None, context)

    def _loop(self, node: "Node", name: str | None, values: list[str] | None, context: Context) -> None:
        body, context = node.child_by_field_name("body"), replace(context, stdin=None, piped_from=None)
        if body is None:
            return
        self._from(self._trial.live, (), context)
        with self._shell.until("break"):
            for value in [f"${{{name}}}"] if values is None else values:
                if name:
                    self._shell.variables[name] = [Word.at(value, self._words.line(node))]
                with self._shell.until("continue"):
                    self.walk(body, context)
