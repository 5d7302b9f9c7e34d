"""Run a script in a sandbox, and tell the sections of its output from each other and from any banner."""

import contextlib
import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence

from leakaudit.core import limits
from leakaudit.core.errors import Unreadable
from leakaudit.core.streams import Generated, Reader

# Scripts must not write to a /dev/null that is missing: root would make a file of it.
QUIET = "if [ -c /dev/null ]; then exec 2>/dev/null; else exec 2</; fi"
# They use the shell's built-in commands, and any other program only where it is there.
_PRELUDE = r"""
has() { [ -n "$(command -v "$1")" ]; }
section() { printf '\n%s %s\n' MARK "$1"; }
if has cat; then show() { cat; }
else show() { while IFS= read -r line || [ -n "$line" ]; do printf '%s\n' "$line"; done; }
fi
archive() { ( unset TAR_OPTIONS; has tar || PATH=/usr/bin:/bin; tar -cf - "$@" ); }
"""
_LONGEST_NAME = 100


class Remote(ABC):
    """A way to run scripts in a sandbox."""

    name: str

    @abstractmethod
    def output(self, script: str) -> Generator[bytes, None, None]:
        """Yield what `sh -c script` prints, byte for byte. Other text may come before and after it.

        Raises `Unreadable` if it fails or stalls.
        """


class Session:
    def __init__(self, remote: Remote) -> None:
        self.remote = remote
        self.mark = new_mark()

    def sections(self, script: str, wrappers: Sequence[str] = ()) -> Iterator[tuple[str, Reader]]:
        """Yield the name and content of each section that a script starts with `section NAME`.

        It runs under the first of the `wrappers` that works, each a shell line with a {command} in it.
        Raises `Unreadable` unless the script is seen to end.
        """
        whole = f"{QUIET}{_PRELUDE.replace('MARK', self.mark)}{script}\nsection end"
        if wrappers:
            lines = [QUIET, f"script={shlex.quote(whole)}"]
            for wrapper in wrappers:
                trial, real = wrapper.replace("{command}", ":"), wrapper.replace("{command}", '"$script"')
                lines.append(f"{trial} && exec {real}")
            whole = "\n".join(lines)
        with contextlib.closing(self.remote.output(whole)) as output:
            parts = _Splitter(output, f"\n{self.mark} ".encode())
            whole_text(Generated(parts.until_mark()), limits.MIB)  # a banner
            while (name := parts.name()) != "end":
                content = parts.until_mark()
                yield name, Generated(content)
                for _ in content:
                    pass

    def texts(self, script: str, wrappers: Sequence[str] = ()) -> dict[str, bytes]:
        """Return the sections of a script that prints little, by their names."""
        texts, room = {}, limits.REMOTE_LISTING
        for name, content in self.sections(script, wrappers):
            texts[name] = whole_text(content, room)
            room -= len(texts[name]) + _LONGEST_NAME
        return texts


def new_mark() -> str:
    """Return a word that no file in a sandbox has."""
    return f"leakaudit-{os.urandom(12).hex()}"


def whole_text(content: Reader, most: int) -> bytes:
    text = content.read(max(most, 0) + 1)
    if len(text) > most:
        raise Unreadable("the command's output is past the limit")
    return text


class _Splitter:
    def __init__(self, source: Iterator[bytes], mark: bytes) -> None:
        self._source = source
        self._mark = mark
        self._pending = b""

    def until_mark(self) -> Iterator[bytes]:
        while (at := self._pending.find(self._mark)) < 0:
            # The last bytes may be the start of a mark.
            yield self._pending[: -len(self._mark)]
            self._pending = self._pending[-len(self._mark) :]
            self._read_more()
        before, self._pending = self._pending[:at], self._pending[at + len(self._mark) :]
        yield before

    def name(self) -> str:
        """Return the rest of the mark's line."""
        while b"\n" not in self._pending and len(self._pending) < _LONGEST_NAME:
            self._read_more()
        name, _, self._pending = self._pending.partition(b"\n")
        return name.decode(errors="replace")

    def _read_more(self) -> None:
        if (chunk := next(self._source, None)) is None:
            raise Unreadable("the command's output is cut short")
        self._pending += chunk
