"""Split a shell line into its simple commands. Nothing is run."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from leakaudit.core.errors import InputError
from leakaudit.core.limits import MIB

_OPERATOR = re.compile(
    r"(?P<redirect>\d{0,4}(?:<<<|<<-?|&?>>|[<>]&|(?:&?>\|?|<)(?!\()))|&&|\|\||\|&|[;&|()\n]"
)
_BLANK = re.compile(r"(?:[ \t\r]|\\\r?\n)*(?:#.*)?")
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?::?-([^{}]*))?\})")
_LIST = re.compile(r"""\$[\w@*({]|`|"\$(?:@|\{(?:@|\w+\[@\]))""")  # unquoted, or "$@" or an array
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_ESCAPES = {"n": "\n", "t": "\t"}


class Word(str):
    """`typed` is false if a variable went into it: the target sets variables, so it names no host file."""

    typed = True
    # An expansion that is not known, and that the shell may turn into several words.
    is_unknown_list = False

    def part(self, text: str) -> "Word":
        word = Word(text)
        word.typed = self.typed
        return word


@dataclass
class Command:
    words: list[Word] = field(default_factory=list)
    # Text from a here-document or here-string.
    given: str | None = None
    reads_input: bool = False
    output: str | None = None
    appends: bool = False


def is_assignment(word: str) -> bool:
    return bool(_ASSIGNMENT.match(word))


def commands(line: str, variables: Mapping[str, str]) -> Iterator[Command]:
    """Read one at a time, so the caller can update `variables` in between. Unknown ones stay as typed."""
    return _Reader(line, variables).commands()


class _Reader:
    def __init__(self, line: str, variables: Mapping[str, str]) -> None:
        self._line = line
        self._variables = variables
        self._at = self._expanded = 0

    def commands(self) -> Iterator[Command]:
        command = Command()
        while self._skip_blanks():
            operator = _OPERATOR.match(self._line, self._at)
            if not operator:
                command.words += self._words()
                continue
            self._at = operator.end()
            if operator["redirect"]:
                self._skip_blanks()
                self._redirect(command, operator[0], " ".join(self._words()))
            else:
                yield command
                command = Command(reads_input=operator[0] in ("|", "|&"))
        yield command

    def _skip_blanks(self) -> bool:
        blank = _BLANK.match(self._line, self._at)
        self._at = blank.end() if blank else self._at
        return self._at < len(self._line)

    def _redirect(self, command: Command, operator: str, operand: str) -> None:
        command.reads_input |= "<" in operator
        if operator == "<<<":
            command.given = operand
        elif operator in ("<<", "<<-"):
            body = re.compile(rf"\n((?s:.*?))(?:^[ \t]*{re.escape(operand)}$|\Z)", re.MULTILINE)
            if found := body.search(self._line, self._at):
                command.given = found[1]
                self._line = self._line[: found.start()] + self._line[found.end() :]
        elif operator in (">", ">>", "1>", "1>>", ">|"):
            command.output, command.appends = operand, operator.endswith(">>")

    def _words(self) -> list[Word]:
        """One word as typed, which a variable outside quotes can turn into several or none."""
        line, start = self._line, self._at
        parts, quoted, had_quotes, typed = [""], False, False, True
        splits = not _ASSIGNMENT.match(line, start)
        is_list = bool(_LIST.match(line, start))
        while self._at < len(line):
            char, pair = line[self._at], line[self._at : self._at + 2]
            variable = _VARIABLE.match(line, self._at)
            if variable and (value := self._value(variable)) is not None:
                first, *rest = re.split(r"\s+", value) if splits and not quoted else [value]
                parts[-1] += first
                parts += rest
                self._at, typed = variable.end(), False
            elif pair in ("$(", "${") or char == "`" or (pair in ("<(", ">(") and not quoted):
                parts[-1] += self._substitution()
            elif char == "\\":
                if pair != "\\\n":
                    parts[-1] += pair if quoted and pair[1:] not in '$`"\\' else pair[1:]
                self._at += 2
            elif char == '"':
                quoted, had_quotes = not quoted, True
                self._at += 1
            elif not quoted and (char == "'" or pair == "$'"):
                parts[-1] += self._single_quoted()
                had_quotes = True
            elif not quoted and char in " \t\r\n;&|()<>":
                break
            else:
                parts[-1] += char
                self._at += 1
        if quoted:
            raise _unclosed("quote")
        words = [Word(part) for part in parts if part or (had_quotes and len(parts) == 1)]
        for word in words:
            word.typed, word.is_unknown_list = typed, is_list and word.startswith(("$", "`"))
        return words

    def _value(self, variable: re.Match[str]) -> str | None:
        value = self._variables.get(variable[1] or variable[2])
        self._expanded += len(value or "")
        if self._expanded > MIB:
            raise InputError("--agent-command: its variables stand for more than 1 MiB of text")
        return value if value or variable[3] is None else variable[3]

    def _single_quoted(self) -> str:
        found = re.compile(r"'([^']*)'|\$'((?:[^'\\]|\\.)*)'", re.DOTALL).match(self._line, self._at)
        if not found:
            raise _unclosed("quote")
        self._at = found.end()
        return unescape(found[2]) if found[2] else found[1] or ""

    def _substitution(self) -> str:
        """A command's output is not known, so the word keeps the command."""
        start, depth = self._at, 0
        # Quotes inside are not tracked: a here-document there is free text, with apostrophes.
        marks = "`" if self._line[start] == "`" else "{}" if self._line[start + 1] == "{" else "()"
        for at in range(start + 1, len(self._line)):
            if self._line[at] in marks:
                depth += -1 if self._line[at] == marks[-1] else 1
                if depth <= 0:
                    self._at = at + 1
                    return self._line[start : self._at]
        raise _unclosed("substitution")


def unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text)


def _unclosed(what: str) -> InputError:
    return InputError(f"--agent-command: a {what} is not closed")
