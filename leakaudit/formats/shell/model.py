"""What a script is read into."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

_PLACEHOLDER = re.compile(r"\$[({\w@*]|\{[^{}]+\}|`|%\(\w+\)s|%s")


def has_placeholder(text: str) -> bool:
    """Return whether a part of a text is unknown: `${NAME}`, `$(command)`, `{name}` or `{{ name }}`."""
    return bool(_PLACEHOLDER.search(text))


def join_path(cwd: str, path: str) -> str:
    """Return `path` as seen from `cwd`, normalised. One that starts with a placeholder counts as absolute."""
    whole = path if path.startswith(("/", "~", "$", "{", "%")) else f"{cwd}/{path}"
    return posixpath.normpath(whole).replace("//", "/")


class Word(str):
    """`line` is where its text was written, which for a variable's value is the assignment."""

    line: int = 1
    conditional: bool = False  # it comes from an assignment that may not have run
    typed: bool = True  # no variable's value went into it; only `read_command_line` tells
    is_unknown_list: bool = False  # an unknown expansion, such as `$FLAGS`, that may be several words

    @classmethod
    def at(cls, text: str, line: int, conditional: bool = False) -> "Word":
        word = cls(text)
        word.line, word.conditional = line, conditional
        return word

    def part(self, text: str) -> "Word":
        """Return a piece of this word, such as a flag's value, with the same origin."""
        word = Word.at(text, self.line, self.conditional)
        word.typed = self.typed
        return word


@dataclass(frozen=True, slots=True)
class Redirect:
    operator: str  # with its descriptor, as in `2>`
    target: str


@dataclass(slots=True)
class Command:
    words: tuple[Word, ...]  # without assignments in front, and without wrappers
    line: int
    cwd: str = "."  # relative to where the script starts, unless it is absolute or a placeholder
    env: Mapping[str, Word] = field(default_factory=dict)  # `NAME=value command`, `env NAME=value command`
    wrappers: tuple[str, ...] = ()  # sudo, timeout, xargs, bash (for `bash -c`), ...
    user: str | None = None  # whom sudo, su, gosu and the like run it as
    redirects: tuple[Redirect, ...] = ()
    stdin: Word | None = None  # a here-document or here-string, with the line on which it starts
    piped_from: "Command | None" = None
    conditions: tuple[str, ...] = ()  # the tests that decide whether it runs, as written
    failure_ignored: bool = False  # `command || true`
    substituted: bool = False  # inside `$(...)`
    function: str | None = None
    fills: str | None = None  # the placeholder that stands for its output in later words

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def conditional(self) -> bool:
        return bool(self.conditions)

    @property
    def pipeline(self) -> list["Command"]:
        """From its first command to this one."""
        commands = [self]
        while commands[-1].piped_from:
            commands.append(commands[-1].piped_from)
        return commands[::-1]

    @property
    def output(self) -> str | None:
        """The file that standard output goes to."""
        files = [r.target for r in self.redirects if r.operator.lstrip("1&") in (">", ">>", ">|")]
        return files[-1] if files else None

    def __str__(self) -> str:
        return " ".join(self.words)


@dataclass(frozen=True, slots=True)
class Script:
    commands: tuple[Command, ...]
    variables: Mapping[str, str]  # at the end; an array is joined by spaces
    cwd: str  # at the end
    error_line: int | None = None  # the first syntax error; what is around it is still read
    cut_short: bool = False  # a limit on size, depth or work was hit
    uncalled: tuple[str, ...] = ()  # functions that nothing calls
