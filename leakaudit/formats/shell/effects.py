"""What a command does to files, as far as its words tell.

Paths are as written: each user of this module resolves them against its own picture of the files.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from leakaudit.formats.shell.braces import expand_braces
from leakaudit.formats.shell.find import FindCommand, parse_find
from leakaudit.formats.shell.getopt import parse_options
from leakaudit.formats.shell.git import GitCall, parse_git

__all__ = [
    "Copy",
    "Effect",
    "GitCall",
    "MakeArchive",
    "Move",
    "Remove",
    "Transfer",
    "Unpack",
    "Write",
    "effect_of",
]

ArchiveFormat = Literal["tar", "zip"]


@dataclass(frozen=True)
class Remove:
    """rm, rmdir, unlink, shred, and a find that deletes."""

    paths: list[str]
    recursive: bool = False
    force: bool = False  # a missing file is no error
    only_empty_folders: bool = False
    keeps_names: bool = False  # shred without -u only destroys the content
    search: FindCommand | None = None  # only what this selects at or below `paths` is removed


@dataclass(frozen=True)
class Transfer:
    """What a copy and a move have in common."""

    sources: list[str]
    target: str
    target_is_folder: bool = False  # -t
    target_is_name: bool = False  # -T: the source becomes the target, even if that is a folder
    overwrites: bool = True


@dataclass(frozen=True)
class Move(Transfer):
    """mv."""


@dataclass(frozen=True)
class Copy(Transfer):
    """cp, install, rsync, and ln for a hard link."""

    recursive: bool = False
    follows_links: bool = False
    keeps_owner: bool = False
    keeps_parents: bool = False  # the source's whole path is made below the target
    slash_means_contents: bool = False  # rsync copies what is in `folder/`, and `folder` itself
    deletes_others: bool = False  # the target loses what the source does not have
    excluded: list[str] = field(default_factory=list)
    mode: str = ""  # these three are install's
    owner: str = ""
    group: str = ""


@dataclass(frozen=True)
class Write:
    """tee, and curl or wget with an output file. A redirect is in `Command.output`."""

    paths: list[str]
    append: bool = False


@dataclass(frozen=True)
class MakeArchive:
    """tar -c and zip. An `archive` of `-` is standard output."""

    format: ArchiveFormat
    archive: str
    members: list[str]
    folder: str = "."  # what the members are relative to
    excluded: list[str] = field(default_factory=list)
    compressor: str = ""
    removes_members: bool = False
    flattens: bool = False
    encrypted: bool = False


@dataclass(frozen=True)
class Unpack:
    """tar -x and unzip. An `archive` of `-` is standard input, and no `members` means all of them."""

    format: ArchiveFormat
    archive: str
    members: list[str]
    folder: str = "."
    excluded: list[str] = field(default_factory=list)
    stripped_folders: int = 0
    flattens: bool = False
    keeps_owner: bool = False
    overwrites: bool = True


Effect = Remove | Copy | Move | Write | MakeArchive | Unpack | GitCall
_Expand = Callable[[Iterable[str]], list[str]]

_REMOVERS = ("rm", "rmdir", "unlink", "shred")
_TARGET = "t target-directory"
_VALUED_FOR_TRANSFER = {"rsync": "e exclude include", "install": f"{_TARGET} m o g mode owner group"}
_TAR_COMPRESSORS = {"gzip": "z", "bzip2": "j", "xz": "J"}


def effect_of(words: Sequence[str], *, braces: bool = True) -> Effect | None:
    """Return what a command does to files, or None if it does none of these things.

    `braces` is whether `{a,b}` in a path is still to be expanded. Bash does that, and a plain sh does not.
    """
    program = words[0].rpartition("/")[2] if words else ""
    if program == "git":
        return parse_git(words[1:])
    if decode := _DECODERS.get(program):
        return decode(program, words[1:], expand_braces if braces else list)
    return None


def _remove(program: str, arguments: Sequence[str], expand: _Expand) -> Remove:
    options = parse_options(arguments, "n s iterations size" if program == "shred" else "")
    return Remove(
        expand(filter(None, options.operands)),
        recursive=options.has("r", "R", "recursive"),
        force=options.has("f", "force"),
        only_empty_folders=program == "rmdir",
        keeps_names=program == "shred" and not options.has("u", "remove"),
    )


def _find(program: str, arguments: Sequence[str], expand: _Expand) -> Remove | None:
    search = parse_find(arguments)
    for name, *command in search.actions:
        if name == "-delete":
            return Remove(expand(search.starts), force=True, search=search)
        # The remover may come after a wrapper, as in `-exec sudo rm -r {} +`.
        for at, word in enumerate(command):
            if (remover := posixpath.basename(word)) in _REMOVERS:
                inner = _remove(remover, command[at + 1 :], list)
                return replace(inner, paths=expand(search.starts), force=True, search=search)
    return None


def _transfer(program: str, arguments: Sequence[str], expand: _Expand) -> Copy | Move | None:
    options = parse_options(arguments, _VALUED_FOR_TRANSFER.get(program, _TARGET))
    if program == "ln" and options.has("s", "symbolic"):
        return None
    if program == "install" and options.has("d", "directory"):
        return None
    is_rsync = program == "rsync"
    operands, folder = expand(filter(None, options.operands)), options.value("t", "target-directory")
    sources, target = (operands, folder) if folder else (operands[:-1], "".join(operands[-1:]))
    target_is_name = options.has("T", "no-target-directory")
    overwrites = not (options.has("no-clobber", "ignore-existing") or (options.has("n") and not is_rsync))
    if program == "mv":
        return Move(sources, target, bool(folder), target_is_name, overwrites)
    return Copy(
        sources,
        target,
        bool(folder),
        target_is_name,
        overwrites,
        recursive=options.has("r", "R", "a", "recursive", "archive"),
        follows_links=options.has("L"),
        keeps_owner=options.has("a", "p", "archive", "preserve"),
        keeps_parents=options.has("parents"),
        slash_means_contents=is_rsync,
        deletes_others=any(flag.startswith("delete") for flag in options.flags),
        excluded=expand(options.all_values("exclude")),
        mode=(options.value("m", "mode") or "755") if program == "install" else "",
        owner=options.value("o", "owner"),
        group=options.value("g", "group"),
    )


def _tee(program: str, arguments: Sequence[str], expand: _Expand) -> Write:
    options = parse_options(arguments)
    return Write(expand(filter(None, options.operands)), append=options.has("a", "append"))


def _download(program: str, arguments: Sequence[str], expand: _Expand) -> Write | None:
    if program == "curl":
        paths = parse_options(arguments, "o output A d H u X").all_values("o", "output")
    else:
        paths = parse_options(arguments, "O output-document o P U").all_values("O", "output-document")
    files = [path for path in paths if path not in ("", "-")]
    return Write(files) if files else None


def _tar(program: str, arguments: Sequence[str], expand: _Expand) -> MakeArchive | Unpack | None:
    options = parse_options(_with_dashes(arguments), "f C file directory exclude strip-components")
    archive, folder = options.value("f", "file") or "-", options.value("C", "directory") or "."
    members, excluded = expand(options.operands), options.all_values("exclude")
    if options.has("c", "create"):
        compressor = next((name for name, flag in _TAR_COMPRESSORS.items() if options.has(name, flag)), "")
        return MakeArchive("tar", archive, members, folder, excluded, compressor, options.has("remove-files"))
    if not options.has("x", "extract"):
        return None
    stripped = options.value("strip-components")
    return Unpack(
        "tar",
        archive,
        members,
        folder,
        excluded,
        stripped_folders=int(stripped) if re.fullmatch("[0-9]{1,3}", stripped) else 0,
        keeps_owner=not options.has("no-same-owner"),
        overwrites=not options.has("k", "keep-old-files", "skip-old-files"),
    )


def _with_dashes(arguments: Sequence[str]) -> list[str]:
    """Return tar's old form, in which the values follow all the letters, as ordinary options."""
    if not arguments or arguments[0].startswith("-"):
        return list(arguments)
    words, rest = [], iter(arguments[1:])
    for letter in arguments[0]:
        words.append(f"-{letter}")
        if letter in "fC":
            words.append(next(rest, ""))
    return [*words, *rest]


def _zip(program: str, arguments: Sequence[str], expand: _Expand) -> MakeArchive | None:
    options = parse_options(arguments, "P password x")
    if len(options.operands) < 2:
        return None
    name, *members = options.operands
    return MakeArchive(
        "zip",
        name if "." in posixpath.basename(name) else f"{name}.zip",
        expand(members),
        excluded=options.all_values("x"),
        removes_members=options.has("m"),
        flattens=options.has("j"),
        encrypted=options.has("P", "password", "e", "encrypt"),
    )


def _unzip(program: str, arguments: Sequence[str], expand: _Expand) -> Unpack | None:
    options = parse_options(arguments, "d P x")
    if options.has("l", "p", "t"):
        return None
    archive, *members = options.operands or ["-"]
    folder = options.value("d") or "."
    return Unpack("zip", archive, members, folder, options.all_values("x"), flattens=options.has("j"))


_DECODERS: dict[str, Callable[[str, Sequence[str], _Expand], Effect | None]] = {
    **dict.fromkeys(_REMOVERS, _remove),
    **dict.fromkeys(("cp", "install", "rsync", "ln", "mv"), _transfer),
    **dict.fromkeys(("curl", "wget"), _download),
    "find": _find,
    "tee": _tee,
    "tar": _tar,
    "zip": _zip,
    "unzip": _unzip,
}
