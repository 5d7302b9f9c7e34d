"""Commands that only run another command."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from leakaudit.formats.shell.model import Word

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_SCRIPT_FLAG = re.compile(r"-[a-z]*c[a-z]*|--command")
SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ash", "ksh"})
# The options that take a value, and how many operands come before the command.
_WRAPPERS: dict[str, tuple[str, int]] = {
    "sudo": ("-u --user -g --group -C -D --chdir -h -p", 0),
    "doas": ("-u", 0),
    "runuser": ("-u --user -g", 0),
    "gosu": ("", 1),
    "su-exec": ("", 1),
    "env": ("-u --unset -C --chdir", 0),
    "timeout": ("-s --signal -k --kill-after", 1),
    "nice": ("-n", 0),
    "ionice": ("-c -n", 0),
    "stdbuf": ("-i -o -e", 0),
    "xargs": ("-I -n -P -L -d -a -E -s", 0),
    "exec": ("-a", 0),
    "time": ("-f -o", 0),
    **dict.fromkeys(("nohup", "setsid", "command", "builtin", "retry"), ("", 0)),
}
WRAPPING = SHELLS | _WRAPPERS.keys() | {"su", "eval"}


@dataclass
class Unwrapped:
    words: Sequence[Word]
    wrappers: list[str] = field(default_factory=list)
    env: dict[str, Word] = field(default_factory=dict)
    user: str | None = None
    options: list[tuple[str, str, str]] = field(default_factory=list)  # wrapper, flag and value
    script: Word | None = None  # of `bash -c`, `su -c` or `eval`; `words` are then its arguments


def unwrap(words: Sequence[Word], most: int = 8) -> Unwrapped:
    """Return the command behind at most so many wrappers, and what they change for it."""
    result = Unwrapped(words)
    while result.words and len(result.wrappers) < most:
        program, rest = result.words[0].rpartition("/")[2], result.words[1:]
        flag = next((at for at, word in enumerate(rest[:-1]) if _SCRIPT_FLAG.fullmatch(word)), None)
        if program == "eval" and rest:
            result.script, result.words = Word.at(" ".join(rest), rest[0].line), ()
        elif flag is not None and (program in ("su", "runuser") or _only_options(program, rest[:flag])):
            result.script, result.words = rest[flag + 1], rest[flag + 3 :]
            if program not in SHELLS:
                others = [*rest[:flag], *rest[flag + 2 :]]
                result.user = next((w for w in others if not w.startswith(("-", "/"))), "root")
        elif not (program in _WRAPPERS and _step_over(program, rest, result)):
            break
        result.wrappers.append(program)
        if result.script is not None:
            break
    return result


def _only_options(program: str, words: Sequence[Word]) -> bool:
    return program in SHELLS and all(word.startswith(("-", "+")) or word == "pipefail" for word in words)


def _step_over(program: str, words: Sequence[Word], result: Unwrapped) -> bool:
    valued, operands = _WRAPPERS[program]
    user = "root" if program in ("sudo", "doas") else None
    env, options, at = {}, [], 0
    while at < len(words):
        word = words[at]
        if program == "command" and word in ("-v", "-V"):
            return False
        if word.startswith("-"):
            name, _, value = word.partition("=")
            if word in valued.split() and at + 1 < len(words):
                at += 1
                value = words[at]
            options.append((program, name, value))
            if name in ("-u", "--user") and program in ("sudo", "doas", "runuser"):
                user = value
        elif assignment := _ASSIGNMENT.fullmatch(word):
            env[assignment[1]] = Word.at(assignment[2], word.line)
        elif operands:
            operands -= 1
            user = word if program in ("gosu", "su-exec") else user
        else:
            result.words, result.user = words[at:], user or result.user
            result.env.update(env)
            result.options += options
            return True
        at += 1
    return False
