"""The operands of a git command, and the commands that only print or test."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from leakaudit.checks.grading.state import CommittedFiles, Names, PathVersion, State, Status, Tree
from leakaudit.checks.grading.trial import GraderTrial
from leakaudit.checks.grading.vocabulary import COMMIT_NAMES, MOVABLE_REFS, TEST_NAMES
from leakaudit.formats.shell import Command, has_placeholder
from leakaudit.formats.shell.getopt import CommandOptions

_FILE_NAME = re.compile(r"(?!origin/|upstream/|refs/|v?\d+\.\d).*[/.*].*")


@dataclass
class GitQueries:
    """One git command in a trial. Each `on_` method follows the subcommand of its name."""

    trial: GraderTrial
    state: State
    command: Command
    cwd: str
    options: CommandOptions
    after_dashes: list[str]
    globs: Collection[str]

    def _ref_and_paths(self) -> tuple[str | None, list[str]]:
        operands = self.options.operands
        if operands and (self.after_dashes or "--" in self.command.words or not self._is_path(operands[0])):
            return operands[0], [*operands[1:], *self.after_dashes]
        return None, [*operands, *self.after_dashes]

    def _is_path(self, word: str) -> bool:
        if has_placeholder(word):
            return TEST_NAMES.matches(word) and not COMMIT_NAMES.matches(word)
        return bool(self.trial.covered(self.cwd, word) or _FILE_NAME.fullmatch(word))

    def _tree(self, ref: str | None) -> Tree:
        """A commit that is named in a way that the agent cannot move is taken for the base."""
        if ref is not None and not MOVABLE_REFS.matches(ref):
            return {path: self.trial.base(path, self.command.line) for path in self.trial.paths}
        why = f"restores from {ref or 'the index'}"
        source = self.state.index if ref is None else self.state.head
        return {
            p: v if v.kind == "unknown" else PathVersion(v.kind, self.command.line, why)
            for p, v in source.items()
        }

    def _matched(self, specs: Sequence[str]) -> list[str]:
        self.trial.doubt(self.command, specs, self.cwd)
        return list(dict.fromkeys(path for spec in specs for path in self._covered(spec)))

    def _covered(self, spec: str) -> list[str]:
        return self.trial.covered(self.cwd, spec, pathspec=spec not in self.globs)

    def _refuses(self, specs: Sequence[str], *known: Tree) -> bool:
        """One operand that matches nothing makes git give up on all of them."""
        for spec in specs:
            name = self.trial.relative(self.cwd, spec)
            named = [name] if name in self.trial.paths else []
            if spec in self.globs:  # the shell makes an operand of each file that is there
                there = (path for path in self._covered(spec) if self.state.work[path].kind != "absent")
                named = [path for path in there if path.count("/") == (name or "").count("/")]
            missing = [path for path in named if path and all(tree[path].kind == "absent" for tree in known)]
            inside = self._covered(spec)
            if not named and all(tree[path].kind == "absent" for tree in known for path in inside):
                missing = [spec] if name and self.trial.inputs.base_has(name) is False else []
            if missing:
                why = f"fails and restores nothing, since git does not know {missing[0]}"
                self.state.explain(self._matched(specs), self.command.line, why)
                self.trial.last_failure = (self.command.line, why)
                return True
        return False

    def on_show(self) -> Status:
        ref, colon, path = "".join(self.options.operands[-1:]).partition(":")
        if not colon or path not in self.trial.paths:
            return Status.UNKNOWN if colon else Status.OK
        version = self._tree(ref or None)[path]
        self.trial.printed = CommittedFiles({path: version}) if version.kind != "absent" else ""
        return Status.of(None if version.kind == "unknown" else version.kind != "absent")

    on_cat_file = on_show

    def on_rev_parse(self) -> Status:
        operand = "".join(self.options.operands[-1:])
        if ":" in operand:
            return self.on_show()
        self.trial.printed = self.trial.root if self.options.has("show-toplevel") else operand or None
        return Status.OK

    def on_archive(self) -> Status:
        ref, specs = self._ref_and_paths()
        source = self._tree(ref)
        if self._refuses(specs, source):
            return Status.FAILED
        paths = self._matched(specs or ["."])
        self.trial.printed = CommittedFiles(
            {path: source[path] for path in paths if source[path].kind != "absent"}
        )
        return Status.OK

    def _list(self, specs: Sequence[str], versions: Tree, kinds: Collection[str]) -> list[str] | None:
        """Only the paths of the hidden tests are listed: no other matters."""
        paths = [path for spec in specs or ["."] for path in self._covered(spec)]
        if any(map(has_placeholder, specs)) or any(versions[path].kind == "unknown" for path in paths):
            return None
        listed = [path for path in paths if versions[path].kind in kinds]
        self.trial.printed = Names("\n".join(listed))
        return listed

    def on_ls_files(self) -> Status:
        specs, state = [*self.options.operands, *self.after_dashes], self.state
        versions = state.index
        if self.options.has("o", "others"):
            versions = {
                p: v if state.index[p].kind == "absent" else PathVersion("absent")
                for p, v in state.work.items()
            }
        listed = self._list(specs, versions, ("base", "agent", "hidden"))
        return (
            Status.of(None if listed is None else bool(listed))
            if self.options.has("error-unmatch")
            else Status.OK
        )

    def on_ls_tree(self) -> Status:
        ref, specs = self._ref_and_paths()
        self._list(specs, self._tree(ref), ("base", "agent"))
        return Status.OK

    def on_diff(self) -> Status:
        ref, specs = self._ref_and_paths()
        if self.options.has("name-only") and not self.options.has("cached", "staged"):
            old, state, only = self._tree(ref), self.state, self.options.value("diff-filter")
            changes = {}
            for path, version in state.work.items():
                letter = "A" if old[path].kind == "absent" else "M"
                is_wanted = letter.lower() not in only and (letter in only or not only.isupper())
                differs = state.index[path].kind != "absent" and version.kind != old[path].kind
                changes[path] = version if differs and is_wanted else PathVersion("absent")
            self._list(specs, changes, ("agent", "hidden"))
        return Status.UNKNOWN if self.options.has("quiet", "exit-code") else Status.OK
