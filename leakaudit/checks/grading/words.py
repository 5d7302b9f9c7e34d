"""Expand a grader's words with what this run has shown so far."""

import re
from typing import TYPE_CHECKING

from leakaudit.checks.grading.shell import GraderShell
from leakaudit.formats.shell import Word
from leakaudit.formats.shell.words import Expander

if TYPE_CHECKING:
    from tree_sitter import Node

_TRIMMED = re.compile(r"\$\{(\w+)(##?|%%?)([\w./-]+)\}")


class GraderExpander(Expander):
    """Also knows `$?`, and what the modelled programs print."""

    shell: GraderShell

    def expand(self, node: "Node", split: bool = True) -> list[Word]:
        trial, line = self.shell.trial, self.line(node)
        if node.type in ("command_substitution", "process_substitution"):
            trial.printed = None
            self.substitute(node)
            if node.type == "process_substitution":
                trial.written[name := f"/dev/fd/{node.start_byte}"] = trial.printed
                return [Word.at(name, line)]
            if not isinstance(trial.printed, str):
                return [Word.at(self.placeholder(node), line)]
            return [
                Word.at(t, line) for t in (trial.printed.split() if split else [trial.printed.rstrip("\n")])
            ]
        if node.type in ("simple_expansion", "expansion"):
            text = self.text(node).strip()
            if text == "$?":
                succeeded = trial.live.status.holds if trial.live else None
                return [Word.at("${status}" if succeeded is None else "01"[not succeeded], line)]
            if text in ("$PWD", "${PWD}"):
                return [Word.at(self.shell.cwd, line)]
            if (trim := _TRIMMED.fullmatch(text)) and (values := self.variables.get(trim[1])):
                cut = str.removeprefix if "#" in trim[2] else str.removesuffix
                return [Word.at(cut(values[0], trim[3]), line)]
        return super().expand(node, split)
