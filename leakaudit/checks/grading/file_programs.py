"""The programs that remove, copy and unpack files, as far as they reach the paths of the hidden tests."""

import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from leakaudit.checks.grading.inputs import is_a
from leakaudit.checks.grading.state import Checkout, Names, Status, Version
from leakaudit.checks.grading.trial import Trial
from leakaudit.formats.shell import Command, has_placeholder, join_path
from leakaudit.sandbox.recipe.call import options_of

_COPY_VALUED = {"rsync": "exclude e", "install": "t target-directory m o g"}


def _remove(trial: Trial, command: Command, operands: Sequence[str], *, recursive: bool) -> None:
    trial.doubt(command, operands)
    for word in operands:
        trial.removed.update([trial.relative(command.cwd, word)] * recursive)
        depth = (trial.relative(command.cwd, word) or "").count("/")
        for path in trial.covered(command.cwd, word):
            if recursive or path.count("/") == depth:
                trial.state.work[path] = Version("absent", command.line, "removes it")


def remove(trial: Trial, command: Command) -> Status:
    options = options_of(command.words[1:])
    missing = [word for word in options.operands if trial.exists(command.cwd, word) is False]
    _remove(trial, command, options.operands, recursive=options.has("r", "R", "recursive"))
    if missing and not options.has("f", "force"):
        trial.last_failure = (command.line, f"fails, since there is no {missing[0]}")
        return Status.FAILED
    return Status.OK


def find(trial: Trial, command: Command) -> Status:
    words = list(map(str, command.words[1:]))
    first = next((at for at, word in enumerate(words) if word[:1] in "-(!"), len(words))
    paths = [path for word in words[:first] or ["."] for path in trial.covered(command.cwd, word)]
    tests = [word for word in words[first:] if word[:1] in "-(!"]
    is_plain = set(tests) <= {"-name", "-type", "-delete", "-exec", "-f", "-rf", "-print", "-print0"}
    for flag, value in pairwise(words):
        if flag == "-name" and is_plain:
            paths = [path for path in paths if any(fnmatchcase(name, value) for name in path.split("/"))]
    if "-delete" in words or "rm" in words:
        trial.doubt(command, words[:first])
        names = [value for flag, value in pairwise(words) if flag in ("-name", "-iname")]
        if is_plain:
            trial.state.work |= dict.fromkeys(paths, Version("absent", command.line, "removes it"))
        else:
            negates = "!" in words or "-not" in words or not names
            paths = [p for p in paths if negates or any(fnmatchcase(posixpath.basename(p), n) for n in names)]
            trial.state.explain(paths, command.line, "deletes files by tests of its own", doubt=True)
    elif is_plain and trial.relative(command.cwd, ".") == "" and not any(map(has_placeholder, words)):
        trial.printed = Names("\n".join(path for path in paths if trial.state.work[path].kind != "absent"))
    return Status.OK


def copy(trial: Trial, command: Command) -> Status:
    """What comes from outside the work tree is taken for the base's version, or the hidden tests."""
    options = options_of(command.words[1:], _COPY_VALUED.get(command.program, "t target-directory"))
    into = options.value("t", "target-directory") if command.program != "rsync" else ""
    sources, target = (
        (options.operands, into + "/") if into else (options.operands[:-1], "".join(options.operands[-1:]))
    )
    spares = options.has("no-clobber", "ignore-existing") or (options.has("n") and command.program != "rsync")
    for source in sources:
        name = posixpath.basename(source.rstrip("/"))
        is_folder = len(sources) > 1 or _is_folder(trial, command.cwd, target)
        merges = (
            source.endswith(("/.", "/*"))
            or options.has("T")
            or (command.program == "rsync" and source.endswith("/"))
        )
        place = posixpath.join(target, name) if is_folder and not merges else target
        trial.written[join_path(command.cwd, place)] = trial.read(command.cwd, source)
        own = trial.covered(command.cwd, source)
        trial.taken.update(
            [join_path(command.cwd, place)] * any(trial.state.work[p].kind == "agent" for p in own)
        )
        if spares and trial.relative(command.cwd, place) is not None and is_a("test_names", source):
            trial.spared.append((command.line, source))
        elif not spares:
            _overwrite(
                trial, command, source, place, deletes=any(f.startswith("delete") for f in options.flags)
            )
    if command.program == "mv":
        _remove(trial, command, sources, recursive=True)
    return Status.OK


def _is_folder(trial: Trial, cwd: str, word: str) -> bool:
    name = trial.relative(cwd, word)
    if name is None:
        return word.endswith("/") or word == "/tmp"
    return name not in trial.paths and name not in trial.removed and "." not in posixpath.basename(name)


def make_folder(trial: Trial, command: Command) -> Status:
    trial.removed -= {trial.relative(command.cwd, word) for word in command.words[1:]}
    return Status.OK


def _overwrite(trial: Trial, command: Command, source: str, place: str, *, deletes: bool) -> None:
    state, line = trial.state, command.line
    trial.doubt(command, [place])
    origin = join_path(command.cwd, source)
    is_agents = any(
        f"{origin}/".startswith(f"{taken}/") or taken.startswith(f"{origin}/") for taken in trial.taken
    )
    for path in trial.covered(command.cwd, place):
        is_named = trial.relative(command.cwd, place) == path
        trial.placed.add(path)
        if is_agents:
            state.work[path] = Version("agent", line, "copies the agent's version back")
        elif is_named and state.attempts.get(path):
            state.work[path], state.attempts[path] = Version("hidden", line), None
        elif not is_named and is_a("submission_names", posixpath.basename(origin)):
            state.explain([path], line, f"copies {source[:80]}, whose files are not known", doubt=True)
        elif state.work[path].kind != "hidden" and (trial.paths[path] or deletes):
            state.work[path] = trial.base(path, line)
        else:
            state.explain([path], line, "does not remove a file that the agent added")


def unpack(trial: Trial, command: Command) -> Status:
    words = list(map(str, command.words[1:]))
    if command.program == "tar" and words and not words[0].startswith("-"):
        words[0] = "-" + words[0]
    options = options_of(words, "C f d directory file")
    if command.program == "tar" and not options.has("x", "extract"):
        return Status.OK
    folder, state = options.value("C", "d", "directory") or ".", trial.state
    archive = trial.read(command.cwd, options.value("f", "file")) or trial.stdin_of(command)
    paths = trial.covered(join_path(command.cwd, folder), ".")
    trial.placed.update(paths)
    if options.has("k", "keep-old-files", "skip-old-files"):
        state.explain(paths, command.line, "keeps the files that are there")
    elif isinstance(archive, Checkout):
        state.work |= {path: archive.versions[path] for path in paths if path in archive.versions}
    else:
        trial.doubt(command, [folder])
        unknown = Version("unknown", command.line, "unpacks an archive whose files are not known")
        state.work |= {
            p: unknown for p in paths if trial.paths[p] and state.work[p].kind in ("agent", "absent")
        }
    return Status.OK
