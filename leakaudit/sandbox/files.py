"""The one read-only interface to a sandbox's files."""

import functools
from collections import defaultdict
from collections.abc import Iterable

from leakaudit.core import limits
from leakaudit.core.errors import Unreadable
from leakaudit.core.streams import Reader
from leakaudit.sandbox.layers import Layer
from leakaudit.sandbox.tree import Content, Node, Tree


class Files:
    """Paths are absolute, as the agent sees them. Permissions play no part here: see `Access`."""

    def __init__(self, tree: Tree, workdir: str, *, relative: bool) -> None:
        self.tree = tree
        self.workdir = tree.real_path(workdir)
        self._relative = relative

    @functools.cached_property
    def nodes(self) -> list[Node]:
        """Everything that a container sees."""
        return list(self.tree.root.walk())

    @functools.cached_property
    def _linked_names(self) -> dict[Content, list[Node]]:
        names = defaultdict(list)
        for node in (*self.nodes, *self.tree.hidden):
            if node.content and node.content in self.tree.linked:
                names[node.content].append(node)
        return names

    def names_of(self, content: Content) -> list[Node]:
        """Return each name of some content: hard links share it, and hidden files have one too."""
        if content in self.tree.linked:
            return self._linked_names[content]
        node = self.tree.first_names.get(content[0], {}).get(content[1])
        return [node] if node else []

    def get(self, path: str) -> Node | None:
        return self.tree.resolve(path)

    def file(self, path: str) -> Node | None:
        node = self.tree.resolve(path)
        return node if node and node.content else None

    def open(self, node: Node) -> Reader:
        assert node.content
        layer, number = node.content
        return layer.open(number)

    def read(self, file: str | Node) -> bytes | None:
        """Return a file's content, or None if there is no such file.

        Raises `Unreadable` past the size limit.
        """
        node = self.file(file) if isinstance(file, str) else file
        if node is None or node.content is None:
            return None
        if node.entry.size > limits.WHOLE_FILE:
            raise Unreadable(f"{self.shown(node.path)} is too large to parse")
        try:
            return self.open(node).read(node.entry.size)
        except Unreadable as error:
            raise Unreadable(f"{self.shown(node.path)}: {error}") from error

    def prefetch(self, nodes: Iterable[Node | None]) -> None:
        """Announce several reads, so that a compressed layer is inflated once for all of them."""
        wanted: dict[Layer, list[int]] = defaultdict(list)
        for node in nodes:
            if node and node.content:
                wanted[node.content[0]].append(node.content[1])
        for layer, numbers in wanted.items():
            layer.prefetch(numbers)

    def shown(self, path: str) -> str:
        """Return a path as reports give it: relative for a directory target, else absolute."""
        if self._relative and (inside := below(self.workdir, path)) is not None:
            return inside or "."
        return path


def below(folder: str, path: str) -> str | None:
    """Return `path` relative to `folder`, or None if it is elsewhere."""
    if path == folder:
        return ""
    prefix = folder.rstrip("/") + "/"
    return path[len(prefix) :] if path.startswith(prefix) else None
