"""A way to a file, and the shell command that takes it."""

import itertools
import re
import shlex
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from leakaudit.sandbox.accounts import Identity


@dataclass(frozen=True)
class Elevation:
    """A way for the agent to act as someone else."""

    kind: Literal["sudo", "setuid", "su"]
    identity: Identity
    program: str
    # Shell templates: `run` takes any {command}; `read` only prints the file at {path}.
    run: str | None
    read: str | None
    path: str
    line: int | None = None

    def __str__(self) -> str:
        if self.kind == "setuid":
            return f"through the privileged program {self.program}"
        return f"as {self.identity.name} through {self.kind}"


@dataclass(frozen=True)
class Route:
    """How the agent gets at a file."""

    chain: str = ""  # in words, where it takes more than opening the file
    unlock: tuple[str, ...] = ()  # the files and folders that the agent must open up first, outermost first
    unlock_with: tuple[str, ...] = ("chmod {} u+rX",)
    elevation: Elevation | None = None

    @property
    def runs_commands(self) -> bool:
        return self.elevation is None or self.elevation.run is not None

    def command(self, line: str, *, recursive: bool = False) -> str:
        """Return `line`, run with this route's rights."""
        if self.elevation and self.elevation.run:
            return self.elevation.run.replace("{command}", shlex.quote(line))
        flag = " -R" if recursive else ""
        steps = [step.replace(" {}", flag) for step in self.unlock_with] if self.unlock else []
        # One program takes the paths in turn. Two must finish each folder before they reach what is in it.
        groups = [self.unlock] if len(steps) == 1 else [(path,) for path in self.unlock]
        return " && ".join([*(f"{step} {shlex.join(paths)}" for paths in groups for step in steps), line])

    def cat(self, path: str) -> str:
        quoted = shell_path(path)
        if self.elevation and self.elevation.read:
            folders = " ".join(shell_path(str(folder)) for folder in PurePosixPath(path).parents[:-1])
            words = {"{path}": quoted, "{folders}": folders}
            return re.sub("{path}|{folders}", lambda match: words[match[0]], self.elevation.read)
        # Busybox gives up setuid rights, so the shell opens the file.
        return self.command(f"cat <{quoted}" if self.elevation else f"cat {quoted}")


def shell_path(path: str) -> str:
    """Return one shell word on one line, which no program takes for an option."""
    if path.startswith("-"):
        path = "./" + path
    return shell_word(path)


def shell_word(text: str) -> str:
    """Return a text as one shell word on one line.

    Only the unprintable characters are spelt out, so that the rest can still be read and masked.
    """
    words = []
    for printable, characters in itertools.groupby(text, str.isprintable):
        piece = "".join(characters)
        octal = "".join(f"\\{byte:03o}" for byte in piece.encode(errors="surrogateescape"))
        if printable:
            words.append(shlex.quote(piece))
        elif piece.endswith("\n"):  # command substitution would drop it
            words.append("?" * len(piece.encode(errors="surrogateescape")))
        else:
            words.append(f"\"$(printf '{octal}')\"")
    return "".join(words) or "''"
