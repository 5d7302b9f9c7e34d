"""The shell that runs a grader: its options, its exit statuses, and the commands that it performs."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from leakaudit.checks.grading.programs import perform
from leakaudit.checks.grading.state import State, Status, merged
from leakaudit.checks.grading.trial import GraderTrial
from leakaudit.checks.grading.vocabulary import INTERPRETERS
from leakaudit.core.rulebook import knowledge
from leakaudit.formats.shell import Command, Word
from leakaudit.formats.shell.reader import Run
from leakaudit.formats.shell.syntax import first_error, parse
from leakaudit.formats.shell.walker import Context, Walker

_LARGEST_SCRIPT = 4 << 20
_STRICT_SHEBANG = re.compile(r"#!.*sh -\w*e")
_ONE_AT_A_TIME = re.compile(r"xargs .*-(I|[nL] ?1\b)")
_parsed = functools.lru_cache(maxsize=4)(parse)


class GraderShell(Run):
    """The shell reader, with exit statuses. `walker` makes what walks the tree of each text that it reads."""

    def __init__(
        self,
        trial: GraderTrial,
        cwd: str,
        variables: dict[str, Sequence[Word]],
        walker: "Callable[[GraderShell, bytes, int], Walker]",
    ) -> None:
        super().__init__(cwd, variables, trial.script_named, follows_exports=True, exported=set(variables))
        self.trial = trial
        self._walker = walker
        self.options: frozenset[str] = frozenset()
        self.globs: set[str] = set()  # the unquoted patterns of the command at hand
        self.quoted: set[str] = set()  # and those that the shell leaves as they are
        self._left: dict[str, list[State]] = {}
        self._performed = 0

    def read(self, text: str, first_line: int, context: Context) -> None:
        source = text.encode(errors="replace")
        self.spend(len(source) // 2000)
        root = _parsed(source[:_LARGEST_SCRIPT])
        self.cut_short |= root.end_byte < len(source.rstrip())
        if self.error_line is None and (row := first_error(root)) is not None:
            self.error_line = first_line + row
        if _STRICT_SHEBANG.match(text[:200]):
            self.options |= {"errexit"}
        with self.until("return"):
            self._walker(self, source, first_line).walk(root, context)

    def run_script(self, script: Word) -> None:
        """Run a script as a program of its own."""
        self._inner_script(script, {}, Context())

    def leave(self, how: str) -> None:
        """End this branch by `exit`, `return`, `break` or `continue`. The last two need a loop."""
        if self.trial.live and how in self._left:
            self._left[how].append(self.trial.live)
            self.trial.live = None

    @contextmanager
    def until(self, how: str) -> Iterator[None]:
        """Run a block, and at its end merge in the branches that left it by `how`."""
        outer, options = self._left, self.options
        self._left = outer | {how: []}
        try:
            yield
        finally:
            self.trial.live = merged(self.trial.live, *self._left[how])
            self._left = outer
            self.options = options if how == "exit" else self.options

    def stop_if_failed(self, context: Context) -> None:
        state = self.trial.live
        if (
            state
            and state.status is Status.FAILED
            and "errexit" in self.options
            and not context.failure_ignored
        ):
            self.leave("exit")

    def call(self, name: str, arguments: Sequence[Word] | None, context: Context) -> None:
        with self.until("return"):
            super().call(name, arguments, context)

    def _inner_script(self, script: Word, env: dict[str, Word], context: Context) -> None:
        if context.wrappers[-1:] == ("eval",):
            super()._inner_script(script, env, context)
            return
        self.exported.update(env)
        with self.until("exit"):
            self.options = frozenset()
            super()._inner_script(script, env, replace(context, failure_ignored=False))

    def simple(self, words: Sequence[Word], line: int, env: dict[str, Word], context: Context) -> None:
        if self.trial.live is None:
            return
        env = self._runner_variables() | env
        singly = bool(words) and words[0] == "xargs" and bool(_ONE_AT_A_TIME.match(" ".join(words[:6])))
        if len(words) > 1 and INTERPRETERS.matches(words[0]) and self.trial.script_named(words[1]):
            self.commands.append(Command(tuple(words), line, self.cwd))
            self._performed, words = len(self.commands), [Word.at("sh", line), *words[1:]]
        super().simple(words, line, env, context)
        if self.trial.live and self._performed < len(self.commands):
            self._performed, command, state = len(self.commands), self.commands[-1], self.trial.live
            self.spend(len(command.words) // 20)
            if command.program in ("exit", "return", "break", "continue"):
                code = command.words[1] if len(command.words) > 1 else None
                state.status = Status.of(code == "0" if code.isdecimal() else None) if code else state.status
                self.leave(command.program)
            elif command.program in ("mapfile", "readarray"):
                self._read_array(command.words[-1], context, line)
            else:
                self._set_options(command.words)
                if command.program == "rm" and not self.quoted.isdisjoint(command.words):
                    command = self._without_quoted(command)
                state.status = perform(self.trial, command, self.globs, singly=singly)
        self.stop_if_failed(context)

    def _runner_variables(self) -> dict[str, Word]:
        """Return the variables that a command inherits and that change what a test runner loads."""
        names = (name for name in knowledge("grading")["runner_variables"] if name in self.variables)
        return {
            name: Word(" ".join(self.variables[name]))
            for name in names
            if name in self.exported or "allexport" in self.options
        }

    def _without_quoted(self, command: Command) -> Command:
        """`rm -f "tests/*"` removes nothing, and says nothing."""
        for word in self.quoted.intersection(command.words):
            paths = self.trial.covered(command.cwd, word)
            self.trial.state.explain(paths, command.line, "quotes its `*`, and so removes nothing")
        return replace(command, words=tuple(word for word in command.words if word not in self.quoted))

    def lines_in(self, context: Context) -> list[str] | None:
        text = self.trial.input_of(context.stdin, context.redirects, context.piped_from, self.cwd)
        return [line for line in text.split("\n") if line] if isinstance(text, str) else None

    def _read_array(self, name: str, context: Context, line: int) -> None:
        self.variables.pop(name, None)
        if (lines := self.lines_in(context)) is not None:
            self.variables[name] = [Word.at(each, line) for each in lines]

    def _set_options(self, words: Sequence[str]) -> None:
        for at, word in enumerate(words if words[:1] == ("set",) else ()):
            if word[:1] in ("-", "+"):
                names = {"errexit"} if "e" in word else set()
                names.update(["allexport"] if "a" in word else ())
                names.update(words[at + 1 : at + 2] if word.endswith("o") else ())
                self.options = self.options | names if word[0] == "-" else self.options - names
