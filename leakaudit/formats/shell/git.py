"""A git command line: the global options, the subcommand, and the subcommand's own options."""

from collections.abc import Sequence
from dataclasses import dataclass

from leakaudit.formats.shell.getopt import CommandOptions, parse_options
from leakaudit.formats.shell.model import join_path

_VALUED_GLOBALS = ("-C", "-c", "--git-dir", "--work-tree")
_TRANSFER = "depth deepen shallow-since shallow-exclude filter j jobs"
_APPLY = "p C directory exclude include whitespace"
# Each subcommand's options that take a value.
_VALUED = {
    "am": _APPLY,
    "apply": _APPLY,
    "archive": "o output format prefix",
    "checkout": "b B orphan",
    "clean": "e exclude",
    "clone": f"{_TRANSFER} b branch o origin c config reference reference-if-able separate-git-dir "
    "template revision",
    "commit": "m message F",
    "fetch": _TRANSFER,
    "init": "b initial-branch template",
    "pull": _TRANSFER,
    "reflog": "expire expire-unreachable",
    "restore": "s source",
    "stash": "m message",
    "switch": "c C orphan",
    "worktree": "b B",
}
# For these, `--` only ends the options.
_WITHOUT_PATHSPECS = ("am", "apply", "clone", "fetch", "init")


@dataclass(frozen=True, slots=True)
class GitCall:
    """One run of git. `name` is the subcommand, and is empty if there is none."""

    name: str
    arguments: list[str]  # all words after the subcommand
    options: CommandOptions
    paths: list[str]  # after `--`
    directories: list[str]  # of each `-C`
    git_dir: str
    work_tree: str
    settings: list[str]  # `key=value`, of each `-c`

    @property
    def operands(self) -> list[str]:
        """The subcommand's operands before `--`."""
        return self.options.operands

    def work_folder(self, cwd: str) -> str:
        """Return the folder whose files git works on, if it is started in `cwd`."""
        return self._folder(cwd, self.work_tree)

    def repository_folder(self, cwd: str) -> str:
        """Return the folder whose repository git works on, if it is started in `cwd`."""
        return self._folder(cwd, "." if self.git_dir == ".git" else self.git_dir.removesuffix("/.git"))

    def _folder(self, cwd: str, last: str) -> str:
        for directory in filter(None, (*self.directories, last)):
            cwd = join_path(cwd, directory)
        return cwd


def parse_git(arguments: Sequence[str]) -> GitCall:
    """Return the call that the words after `git` make."""
    given: dict[str, list[str]] = {option: [] for option in _VALUED_GLOBALS}
    name, words = "", iter(arguments)
    for word in words:
        if not word.startswith("-"):
            name = word
            break
        option, equals, value = word.partition("=")
        if option in given:
            given[option].append(value if equals else next(words, ""))
    rest = list(words)
    dashes = rest.index("--") if "--" in rest and name not in _WITHOUT_PATHSPECS else len(rest)
    return GitCall(
        name=name,
        arguments=rest,
        options=parse_options(rest[:dashes], _VALUED.get(name, "")),
        paths=rest[dashes + 1 :],
        directories=given["-C"],
        git_dir="".join(given["--git-dir"][-1:]),
        work_tree="".join(given["--work-tree"][-1:]),
        settings=given["-c"],
    )
