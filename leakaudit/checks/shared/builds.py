"""Judge build products against the task's own source."""

import posixpath
import re
from collections import defaultdict
from functools import cached_property

from leakaudit.answer.judge import Match
from leakaudit.answer.parts import Part
from leakaudit.answer.product_facts import Product
from leakaudit.answer.products.change import Change, Place, Side, Verdict
from leakaudit.answer.products.cues import new_words
from leakaudit.answer.products.source import is_header, language_of
from leakaudit.answer.products.verdict import judge_product
from leakaudit.checks.shared.clones import clones
from leakaudit.checks.shared.project import project
from leakaudit.core.limits import WHOLE_FILE
from leakaudit.core.rulebook import known_pattern
from leakaudit.environment import Environment, shared
from leakaudit.sandbox.files import below
from leakaudit.sandbox.installed import is_in_system
from leakaudit.sandbox.tree import Node


class BuildJudge:
    def __init__(self, env: Environment) -> None:
        self._env = env
        self._task = project(env)
        self._words: dict[bytes, bool] = {}

    @cached_property
    def changes(self) -> list[Change]:
        parts = (part for part in self._task.before if language_of(part.name) or part.name.endswith(".py"))
        return [change for part in parts if not part.incidental and (change := self._change_of(part))]

    def _change_of(self, part: Part) -> Change | None:
        task = self._task
        base, fixed, node = task.before[part], task.after.get(part), task.bases.get(part)
        if fixed is None and part.diff and language_of(part.name):  # it does not apply, but has its words
            base = b"\n".join(line for hunk in part.diff.hunks for line in hunk.before)
            fixed = b"\n".join(line for hunk in part.diff.hunks for line in hunk.after)
        if not fixed or fixed == base:
            return None
        if not base and node in task.own and node.entry.size == len(fixed):
            return None  # an unchanged file of a whole tree
        others = self._by_name.get(part.basename, []) if language_of(part.name) else []
        return Change(
            part,
            base,
            fixed,
            path=node.path if node else posixpath.join(task.root or "", part.name),
            # One of the same size is a copy that the build made.
            namesakes=[each.path for each in others if each is not node and each.entry.size != len(base)],
            project_has=self._has,
            headers_use=self._headers_use,
        )

    def verdicts(self, product: Product, name: str, node: Node | None) -> dict[Part, Verdict]:
        """`name` is the product's own, and `node` the file that holds it, if it is not a git object."""
        place = self.place_of(node) if node else Place()
        return {
            change.part: verdict
            for change in (self.changes if product.bytecode else self._concerned(product))
            if (verdict := judge_product(product, name, change, place))
        }

    def _concerned(self, product: Product) -> list[Change]:
        words = [posixpath.basename(table.path).encode(errors="replace") for table in product.tables]
        words += [mention.word for mention in product.mentions]
        return list(dict.fromkeys(change for word in words for change in self._by_word.get(word, ())))

    @cached_property
    def _by_word(self) -> dict[bytes, list[Change]]:
        by_word = defaultdict(list)
        for change in self.changes:
            strings, symbols = new_words(change.part) if change.language else ([], [])
            for word in (change.part.basename.encode(errors="replace"), *strings, *symbols):
                by_word[word].append(change)
        return by_word

    def matches(self, product: Product, name: str, node: Node | None = None) -> list[Match]:
        return [
            Match(
                part,
                verdict.how,
                verdict.share,
                part.weight if verdict.novel is None else verdict.novel,
                sample=verdict.sample,
                lines=verdict.lines,
                tentative=verdict.tentative,
            )
            for part, verdict in self.verdicts(product, name, node).items()
            if verdict.side is Side.FIXED
        ]

    def place_of(self, node: Node) -> Place:
        in_project = self._task.root is not None and below(self._task.root, node.path) is not None
        return Place(in_project, not in_project and is_in_system(self._env.files, node))

    def _has(self, word: bytes) -> bool:
        if word not in self._words:
            self._words[word] = any(word in text for text in self.sources.values())
        return self._words[word]

    def _headers_use(self, name: bytes) -> bool:
        declaration = re.compile(rb"(?!return)(\w[\w *()]*[ *])?%s ?\([^{]*$" % re.escape(name))
        return any(
            not declaration.match(line[:500])
            for node, text in self.sources.items()
            if is_header(node.name) and name in text
            for line in text.split(b"\n")
            if name in line and not line.lstrip().startswith((b"*", b"/"))
        )

    @cached_property
    def _source_files(self) -> list[Node]:
        root, clone = self._task.root, clones(self._env).task
        folder = self._env.files.get(root) if root else None
        tracked = clone.tracked if clone else {}
        return [
            node
            for node in (folder.walk() if folder else ())
            if node.content and language_of(node.name) and node.entry.size <= WHOLE_FILE
            if not tracked or below(root or "", node.path) in tracked
        ]

    @cached_property
    def _by_name(self) -> dict[str, list[Node]]:
        by_name = defaultdict(list)
        for node in self._source_files:
            by_name[node.name].append(node)
        return by_name

    @cached_property
    def sources(self) -> dict[Node, bytes]:
        """The project's own code in compiled languages. Most audits need not read it."""
        leaked = {node for part, node in self._task.bases.items() if not self._task.before.get(part)}
        nodes = [node for node in self._source_files if node not in leaked]
        self._env.files.prefetch(nodes)
        return {node: self._env.files.read(node) or b"" for node in nodes}


@shared
def builds(env: Environment) -> BuildJudge:
    return BuildJudge(env)


def build_of(path: str) -> str:
    """Return a name that the products of one build share: their cache, or else their folder and suffix."""
    cache = known_pattern("answer/products", "build_cache").search(path)
    return path[: cache.end()] if cache else re.sub(r"[^/]*?(\.\w+)?$", r"*\1", path, count=1)
