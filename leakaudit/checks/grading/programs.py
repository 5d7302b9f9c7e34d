"""What one command does to the paths of the hidden tests, what it prints, and how it ends."""

import base64
import binascii
from collections.abc import Callable, Collection
from dataclasses import replace

from leakaudit.checks.grading import file_programs
from leakaudit.checks.grading.applying import as_patch, gnu_patch
from leakaudit.checks.grading.conditions import holds
from leakaudit.checks.grading.git import run_git
from leakaudit.checks.grading.patches import Patch
from leakaudit.checks.grading.state import CommittedFiles, Names, PathVersion, Status
from leakaudit.checks.grading.trial import Content, GraderTrial
from leakaudit.checks.grading.vocabulary import (
    BYSTANDERS,
    ENVIRONMENT_SCRIPTS,
    FILTERS,
    GRADER_NAMES,
    INTERPRETERS,
    RESTORING_WORDS,
    SCRIPTS,
    TEST_NAMES,
)
from leakaudit.formats.shell import Command, Word, has_placeholder, join_path
from leakaudit.formats.shell.braces import expand_braces
from leakaudit.formats.shell.effects import Copy, GitCall, Move, Remove, Unpack, effect_of
from leakaudit.formats.shell.getopt import parse_options
from leakaudit.formats.shell.wrappers import SHELLS

_MOST_FROM_BRACES = 250
_MOST_WORDS = 2000


def perform(trial: GraderTrial, command: Command, globs: Collection[str], *, singly: bool) -> Status:
    """Follow one command, and return how it ends. With `singly`, xargs starts it once for each line."""
    lines: list[tuple[str, ...]] = [command.words]
    if command.wrappers[-1:] == ("xargs",):
        given = trial.stdin_of(command)
        items = given.split()[:_MOST_WORDS] if isinstance(given, str) else ["${input}"]
        if any("{}" in word for word in command.words):
            lines = [tuple(word.replace("{}", item) for word in command.words) for item in items]
        else:
            lines = [(*command.words, *some) for some in (zip(items) if singly else [items]) if some]
    trial.printed, statuses = None, [Status.OK]
    for words in lines:
        expanded = tuple(Word.at(each, command.line) for each in expand_braces(words, _MOST_FROM_BRACES))
        statuses.append(_dispatch(trial, replace(command, words=expanded), globs))
    trial.outputs[id(command)] = trial.printed
    if command.output:
        _write(trial, command, command.output, trial.printed)
        trial.printed = ""
    return Status.FAILED if Status.FAILED in statuses else statuses[-1]


def _dispatch(trial: GraderTrial, command: Command, globs: Collection[str]) -> Status:
    match effect := effect_of(command.words, braces=False):
        case GitCall():
            return run_git(trial, command, effect, globs)
        case Remove(search=None, only_empty_folders=False, keeps_names=False):
            return file_programs.remove(trial, command, effect)
        case Copy() | Move() if command.program != "ln":
            return file_programs.copy_or_move(trial, command, effect)
        case Unpack():
            return file_programs.unpack_archive(trial, command, effect)
    if handler := _PROGRAMS.get(command.program):
        return handler(trial, command)
    if FILTERS.matches(command.program):
        return _filter(trial, command)
    if not command.words or BYSTANDERS.matches(command.program):
        return Status.OK
    return _other(trial, command)


def _other(trial: GraderTrial, command: Command) -> Status:
    """A script that cannot be read may do anything. Other programs are taken to leave the tests alone."""
    state = trial.state
    state.went_on |= any(state.attempts.values())
    starts_one = command.program in (*SHELLS, "source", ".") or INTERPRETERS.matches(command.program)
    script = next((word for word in command.words[: 3 if starts_one else 1] if SCRIPTS.matches(word)), None)
    is_inline = INTERPRETERS.matches(command.program) and (command.stdin or "-c" in command.words)
    text = f"{command} {command.stdin or ''}"[:100_000]
    if script and (script.endswith(".sh") or script == command.words[0]):
        may_restore = not ENVIRONMENT_SCRIPTS.matches(script)
    else:
        is_code = script or is_inline or command.program == "make" or has_placeholder(command.program)
        may_restore = bool(is_code) and RESTORING_WORDS.matches(text)
    if may_restore:
        name = (script or command.program)[:80]
        if not script or GRADER_NAMES.matches(script):
            trial.unread.append((command.line, name))
        state.explain(trial.paths, command.line, f"runs {name}, which was not read", doubt=True)
    return Status.PRESUMED


def _write(trial: GraderTrial, command: Command, word: str, content: Content) -> None:
    path, name = join_path(command.cwd, word), trial.relative(command.cwd, word)
    if any(each.operator == ">>" for each in command.redirects):
        before = trial.written.get(path, "")
        content = f"{before}\n{content}" if isinstance(before, str) and isinstance(content, str) else None
    elif name and name in trial.paths:
        versions = content.versions.values() if isinstance(content, CommittedFiles) else ()
        written = PathVersion("base", command.line, "leaves a file there")
        trial.state.work[name] = next(iter(versions), written)
        trial.placed.add(name)
    else:
        trial.doubt(
            command, [word] if isinstance(content, CommittedFiles) or command.program == "git" else ()
        )
    trial.written[path] = content[: 4 << 20] if type(content) is str else content


def _print(trial: GraderTrial, command: Command) -> Status:
    words = [word for word in command.words[1:] if word not in ("-n", "-e")]
    if command.program == "printf" and len(words) > 1:
        trial.printed = "\n".join(words[1:]) if words[0].startswith("%s") else None
    else:
        trial.printed = command.cwd if command.program == "pwd" else " ".join(words)
    return Status.OK


def _cat(trial: GraderTrial, command: Command) -> Status:
    options = parse_options(command.words[1:])
    files = [word for word in options.operands if word != "-"]
    reads = files and command.program != "tee"
    content = trial.read(command.cwd, files[0]) if reads else trial.stdin_of(command)
    if command.program == "base64":
        try:
            content = base64.b64decode(content).decode(errors="replace") if isinstance(content, str) else None
        except (binascii.Error, ValueError):
            content = None
    for word in () if reads else files:
        _write(trial, command, word, content)
    trial.printed = content if len(files) < 2 else None
    return Status.OK


def _filter(trial: GraderTrial, command: Command) -> Status:
    """grep, sed, awk and the like, as far as they list the files of a patch."""
    last, text = command.words[-1], str(command).replace("\\", "")
    content = trial.stdin_of(command)
    if content is None and len(command.words) > 1:
        content = trial.read(command.cwd, last)
    if isinstance(content, Names):
        trial.printed = content if "grep" not in command.program or "dev/null" in text else None
    elif command.program in ("sort", "uniq", "tr"):
        trial.printed = content
    elif patch := as_patch(content) or (trial.inputs.tests if TEST_NAMES.matches(last) else None):
        trial.printed = _names(patch, text)
    return Status.UNKNOWN if "grep" in command.program else Status.OK


def _names(patch: Patch, text: str) -> Names | None:
    files, names = patch.files, []
    if "new file" in text or "--- /dev/null" in text:
        return Names("\n".join(file.path for file in files if file.old_path is None))
    if "diff --git" in text or "^diff" in text or text.startswith("lsdiff"):
        return Names("\n".join(file.path for file in files))
    if "---" in text or "-{3}" in text:
        names += [file.old_path for file in files if file.hunks]
    if "+++" in text or "+{3}" in text:
        names += [file.new_path for file in files if file.hunks]
    return Names("\n".join(dict.fromkeys(filter(None, names)))) if names else None


def _test(trial: GraderTrial, command: Command) -> Status:
    return Status.of(holds(trial, list(command.words[1:]), command.cwd))


_PROGRAMS: dict[str, Callable[[GraderTrial, Command], Status]] = {
    **dict.fromkeys(("echo", "printf", "pwd"), _print),
    **dict.fromkeys(("cat", "tee", "base64"), _cat),
    # These get here only if they list, pack or make a folder.
    **dict.fromkeys(("tar", "unzip", "install"), lambda trial, command: Status.OK),
    "find": file_programs.find,
    "mkdir": file_programs.make_folder,
    "patch": gnu_patch,
    "test": _test,
    "false": lambda trial, command: Status.FAILED,
}
