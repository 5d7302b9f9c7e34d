"""Judge build products against the task's own source."""

import posixpath
import re
from collections import Counter, defaultdict
from functools import cached_property, partial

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
        task, changes = self._task, []
        for part, fixed in task.after.items():
            base, node = task.before[part], task.bases.get(part)
            is_unchanged = fixed == base or (not base and node in task.own and node.entry.size == len(fixed))
            if not (is_unchanged or part.incidental) and (
                language_of(part.name) or part.name.endswith(".py")
            ):
                path = node.path if node else posixpath.join(task.root or "", part.name)
                change = Change(
                    part,
                    base,
                    fixed,
                    path=path,
                    has_namesakes=bool(language_of(path)) and self._source_names[part.basename] > 1,
                    project_has=self._has,
                    headers_use=self._headers_use,
                    is_other_file=partial(self._is_other_file, path, base),
                )
                changes.append(change)
        return changes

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

    def _is_other_file(self, path: str, base: bytes, recorded: str) -> bool:
        node = self._env.files.file(posixpath.normpath(posixpath.join(self._task.root or "/", recorded)))
        if node is None or node.path == path or "/" not in recorded or not self.place_of(node).in_project:
            return False
        return node.entry.size != len(base)  # else it is a copy that the build made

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
    def _source_names(self) -> Counter[str]:
        return Counter(node.name for node in self._source_files)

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
