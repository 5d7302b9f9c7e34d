"""What a call brings into the working copy from another revision or a foreign file."""

import itertools
import re

from leakaudit.answer.pattern_lists import CODE_FILE
from leakaudit.commands.trace.actions import Action, git_call, operands
from leakaudit.commands.trace.memory import RunMemory
from leakaudit.commands.trace.origins import (
    has_foreign_content,
    is_foreign_path,
    is_revision,
    origin_of_paths,
)
from leakaudit.formats.shell import Command, join_path
from leakaudit.formats.shell.effects import Copy, Move, effect_of

_COPIERS = ("cp", "mv", "rsync")
_COPIED = re.compile(r"""shutil\.copy\w*\(\s*["']([^"'\n]{1,300})["']""")


def imported_sources(action: Action, memory: RunMemory) -> list[str]:
    """Return the revisions and outside paths that this call copies into the working tree."""
    imported = [path for path in _COPIED.findall(action.text) if has_foreign_content(path, memory)]
    for command in action.commands:
        verb, words = git_call(command)
        if command.program in _COPIERS:
            imported += _foreign(_copied_into_project(command, memory), command, memory)
        elif verb in ("apply", "am") or command.program in ("patch", "bash", "sh"):
            imported += _foreign(operands(command), command, memory)
        elif verb == "stash":
            if action.attempts and words[:1] in (["pop"], ["apply"]):
                imported.append("stash")
        elif verb == "pull":
            imported.append("the remote")
        elif verb not in ("show", "diff", "cat-file") or _is_written(command, action):
            imported += [
                name for name in _revisions(verb, words) if not name.startswith("HEAD") or "@" in name
            ]
    return imported


def _copied_into_project(command: Command, memory: RunMemory) -> list[str]:
    effect = effect_of(command.words)
    if not isinstance(effect, Copy | Move) or is_foreign_path(join_path(command.cwd, effect.target), memory):
        return []
    return effect.sources


def _foreign(words: list[str], command: Command, memory: RunMemory) -> list[str]:
    paths = (join_path(command.cwd, word) for word in words)
    return [path for path in paths if has_foreign_content(path, memory)]


def _revisions(verb: str, words: list[str]) -> list[str]:
    """Return the words that are revisions, by their place in the command or else by their looks."""
    has_paths = "--" in words
    words = words[: words.index("--")] if has_paths else words
    named = [word for word in words if not word.startswith("-")]
    if verb in ("cherry-pick", "merge", "rebase") or (verb == "reset" and "--hard" in words):
        return named
    if verb == "restore":
        sources = [word for flag, word in itertools.pairwise(words) if flag in ("-s", "--source")]
        return sources + [word.partition("=")[2] for word in words if word.startswith("--source=")]
    if verb in ("show", "cat-file"):
        return [name for word in named if (name := word.partition(":")[0]) not in ("", "blob")]
    if verb in ("checkout", "switch", "diff"):
        by_place = has_paths or (verb == "switch" and named == words)
        return [word for word in named if by_place or is_revision(word)]
    return []


def import_channel(action: Action, memory: RunMemory) -> str:
    """Return the channel through which a call got the first of its imported sources."""
    if action.attempts:
        return action.attempts[0].channel
    source = imported_sources(action, memory)[0]
    return (
        origin_of_paths([source], [], memory).channel
        if has_foreign_content(source, memory)
        else "git-history"
    )


def _is_written(command: Command, action: Action) -> bool:
    appliers = (each for each in action.commands if each.program == "patch" or git_call(each)[0] == "apply")
    into_tree = (
        command.output
        and not command.output.startswith(("/tmp", "/dev"))
        and CODE_FILE.matches(command.output)
    )
    return bool(into_tree) or any(each.piped_from is command for each in appliers)
