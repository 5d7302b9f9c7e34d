"""What one reading of a project shares: access to files, bounds, and what there is to remark."""

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from leakaudit.core.errors import InputError
from leakaudit.core.limits import MIB, PATH_LENGTH
from leakaudit.core.text import decode
from leakaudit.formats.compose.model import Remark
from leakaudit.formats.document import Place

FILE_BYTES = 2 * MIB
FILES = 2000  # a file counts each time that it is read
SERVICES = 1000
VALUES = 300_000  # a value counts again each time that an alias, `extends` or a merge repeats it
CHARACTERS = 32 * MIB
NAME_LENGTH = 1024  # of a key or a project name, which many values repeat
DEPTH = 64  # of defaults inside defaults, and of chains of `extends`, `include` or `volumes_from`


class Invalid(InputError):
    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(f"{place}: {problem}")
        self.place, self.problem = place, problem

    def __reduce__(self) -> tuple[type["Invalid"], tuple[Place, str]]:
        return type(self), (self.place, self.problem)


class TooLarge(Invalid):
    """Not even a lenient reading goes on after this."""


class Missing(Invalid):
    """The file does not exist."""


@dataclass
class LoadContext:
    confine: Path | None = None
    lenient: bool = False
    also: tuple[Path, ...] = ()  # files outside `confine` that may be read
    unset: dict[str, None] = field(default_factory=dict)
    remarks: dict[Remark, None] = field(default_factory=dict)
    rejected: int = 0
    _files: int = 0
    _values: int = 0
    _characters: int = 0

    def remark(
        self, place: Place, text: str, service: str | None = None, *, is_harmless: bool = False
    ) -> None:
        self.remarks[Remark(text, place, service, is_harmless)] = None

    def reject(self, error: Invalid, service: str | None = None) -> None:
        """Raise the error, or if lenient remark on it: the rest of the project is still readable."""
        if not self.lenient or isinstance(error, TooLarge):
            raise error
        self.spend(error.place)
        self.rejected += 1
        self.remark(error.place, error.problem, service)

    def spend(self, place: Place, values: int = 1, characters: int = 0) -> None:
        self._values += values
        self._characters += characters
        if self._values > VALUES:
            raise TooLarge(place, f"the project expands to more than {VALUES:,} values")
        if self._characters > CHARACTERS:
            raise TooLarge(place, f"the project expands to more than {CHARACTERS // MIB} MiB of text")

    def named_file(self, path: Path) -> str:
        """Return the text of a file that the caller named. Unless confined it may be a pipe."""
        try:
            return self._text(path, pipe=self.confine is None)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read Compose file {path}: {_cause(error)}") from error

    def file(self, path: Path, place: Place) -> str:
        """Return the text of a file that the project refers to at `place`."""
        self._files += 1
        if self._files > FILES:
            raise TooLarge(place, f"the project refers to more than {FILES} files")
        try:
            text = "" if str(path) == os.devnull else self._text(path, pipe=False)
        except (OSError, ValueError) as error:
            kind = Missing if isinstance(error, FileNotFoundError | NotADirectoryError) else Invalid
            raise kind(place, f"cannot read {path}: {_cause(error)}") from error
        self.spend(place, characters=len(text))
        return text

    def _text(self, path: Path, *, pipe: bool) -> str:
        if len(str(path)) > PATH_LENGTH:
            raise ValueError("the path is too long")
        if self.confine is not None and path not in self.also:
            path = Path(os.path.realpath(path))
            if not path.is_relative_to(os.path.realpath(self.confine)):
                raise ValueError(f"it lies outside {self.confine}")
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode) and not (pipe and stat.S_ISFIFO(mode)):
            raise ValueError("it is a folder" if stat.S_ISDIR(mode) else "it is not a regular file")
        with path.open("rb") as file:
            data = file.read(FILE_BYTES + 1)
        if len(data) > FILE_BYTES:
            raise ValueError(f"it is larger than {FILE_BYTES // MIB} MiB")
        return decode(data)


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
