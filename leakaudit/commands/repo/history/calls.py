"""A git command line, and what kind of revision a word is."""

import re
from dataclasses import dataclass

from leakaudit.commands.repo.scripts.model import Step
from leakaudit.commands.repo.scripts.names import base_name, fits, says
from leakaudit.formats.shell import has_placeholder, join_path

_TRANSFER = "--depth --deepen --shallow-since --shallow-exclude --filter -j --jobs"
_VALUED = {
    name: frozenset(options.split())
    for name, options in {
        "clone": f"{_TRANSFER} -b --branch -o --origin -c --config --reference --reference-if-able "
        "--separate-git-dir --template --revision",
        "fetch": _TRANSFER,
        "pull": _TRANSFER,
        "init": "-b --initial-branch --template",
        "checkout": "-b -B --orphan",
        "switch": "-c -C --orphan",
        "worktree": "-b -B",
        "archive": "-o --output --format --prefix",
        "commit": "-m -F",
        "gc": "",
        "reflog": "--expire --expire-unreachable",
        "apply": "--directory --exclude --include",
    }.items()
}
_HASH = re.compile(r"[0-9a-f]{7,64}(?:[~^]\d*)*")
_PARENT = re.compile(r".*(?:[~^]\d*)")
_VERSION = re.compile(r"(?:refs/)?tags/.+|[\w./-]*\d+[._]\d+[\w.+-]*|v\d+")
_URL = re.compile(r".*(://|@[^/]*:|\.git/?$)")


@dataclass(slots=True)
class GitCall:
    folder: str
    name: str
    options: dict[str, str]
    operands: list[str]
    paths: list[str]  # after `--`
    settings: str  # given with -c

    def has(self, *options: str) -> bool:
        return any(option in self.options for option in options)

    def value(self, *options: str) -> str | None:
        return next((self.options[option] for option in options if option in self.options), None)


def git_call(step: Step) -> GitCall | None:
    words, folder, settings = list(step.words[1:]), step.cwd, ""
    while words and words[0].startswith("-"):
        option, equals, value = words.pop(0).partition("=")
        if option in ("-C", "-c", "--git-dir", "--work-tree") and not equals and words:
            value = words.pop(0)
        if option in ("-C", "--git-dir"):
            folder = join_path(folder, value.removesuffix("/.git") if value != ".git" else ".")
        elif option == "-c":
            settings += f" {value.lower()}"
    if not words:
        return None
    call = GitCall(folder, words[0], {}, [], [], settings)
    valued, rest = _VALUED.get(call.name, frozenset()), iter(words[1:])
    for word in rest:
        if word == "--":
            (call.operands if call.name in ("clone", "fetch") else call.paths).extend(rest)
        elif word in valued:
            call.options[word] = next(rest, "")
        elif word.startswith("--"):
            option, _, value = word.partition("=")
            call.options[option] = value
        elif word.startswith("-") and len(word) > 1:
            call.options |= {f"-{letter}": "" for letter in word[1:]}
        elif word:
            call.operands.append(word)
    return call


def source_and_target(call: GitCall) -> tuple[str, str]:
    """Of a clone. Placeholders may also stand for options, so the operands cannot just be counted."""
    operands = [word for word in call.operands if not _stands_for_options(word)] or ["{repository}"]
    at = next((at for at, word in enumerate(operands) if _URL.match(word)), max(len(operands) - 2, 0))
    url = operands[at]
    target = operands[at + 1] if at + 1 < len(operands) else base_name(url).removesuffix(".git")
    # The folder is named after the last part of the address, which is not the placeholder's whole value.
    guessed = at + 1 == len(operands) and target.startswith(("$", "{"))
    return url, join_path(call.folder, f"./{target}" if guessed else target)


def _stands_for_options(word: str) -> bool:
    return word.startswith(("$", "{")) and "/" not in word and says("options", word)


def is_hash(revision: str) -> bool:
    return bool(_HASH.fullmatch(revision))


def is_pinned(revision: str) -> bool:
    """Whether it names a point in the past, and not the tip of a branch or a file."""
    if has_placeholder(revision):
        if says("branches", revision):
            return False
        return (
            bool(_PARENT.fullmatch(revision))
            or says("commits", revision)
            or not says("not_commits", revision)
        )
    return is_hash(revision) or bool(_PARENT.fullmatch(revision) or _VERSION.fullmatch(revision))


def is_fix(revision: str) -> bool:
    """Whether its name says that it is the commit with the answer."""
    if _PARENT.fullmatch(revision) or says("base_commits", revision):
        return False
    return fits("pull_request_refs", revision) or (
        has_placeholder(revision) and says("fix_commits", revision)
    )
