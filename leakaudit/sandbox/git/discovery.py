"""Find every git store in a sandbox, with its checkouts and the stores that it borrows from."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from leakaudit.formats.diff import unquoted
from leakaudit.sandbox.files import Files
from leakaudit.sandbox.git.stores import GIT_OBJECT, GitStore, text_of
from leakaudit.sandbox.tree import Content, Node


@dataclass(frozen=True)
class Pointer:
    """A `.git` file or an alternates entry whose store is not in the sandbox."""

    path: str
    target: str


def find_stores(files: Files, git_objects: Iterable[Content]) -> tuple[list[GitStore], list[Pointer]]:
    stores: dict[tuple[str, bool], GitStore] = {}

    def store_at(path: str, hidden: bool = False) -> GitStore:
        return stores.setdefault((path, hidden), GitStore(path, hidden=hidden))

    for node in (node for content in git_objects for node in files.names_of(content)):
        if GIT_OBJECT.search(node.path):  # a hard link can give an object any other name
            store_at(node.path.rpartition("/objects/")[0] or "/", bool(node.hidden)).objects.append(node)
    markers = []
    for node in files.nodes:
        if node.children and "HEAD" in node.children and "objects" in node.children:
            store_at(node.path)
        if node.path.endswith("/.git"):
            markers.append(node)
    visible = {path: store for (path, hidden), store in stores.items() if not hidden}
    pointers = [pointer for marker in markers for pointer in _add_checkout(files, marker, visible)]
    for store in stores.values():
        if store.hidden:
            store.alternates += filter(None, [visible.get(store.path)])
        else:
            pointers += _add_borrowed(files, store, visible)
    return sorted(stores.values(), key=lambda store: (store.hidden, store.path)), pointers


def _add_checkout(files: Files, marker: Node, stores: dict[str, GitStore]) -> Iterator[Pointer]:
    if admin := _admin_folder(files, marker):
        common = files.get(posixpath.join(admin, text_of(files, f"{admin}/commondir").strip()))
        if common is None:
            yield Pointer(marker.path, admin)
        elif common.path in stores:
            stores[common.path].checkouts[posixpath.dirname(marker.path)] = admin


def _admin_folder(files: Files, marker: Node) -> str | None:
    node = files.get(marker.path)
    if node is None or node.children is not None:
        return files.tree.real_path(marker.path)
    key, _, target = text_of(files, marker.path).partition(":")
    if key != "gitdir":
        return None
    return files.tree.real_path(posixpath.join(posixpath.dirname(marker.path), target.strip()))


def _add_borrowed(files: Files, store: GitStore, stores: dict[str, GitStore]) -> Iterator[Pointer]:
    """Follow objects/, which may be a link, and the alternates that it lists."""
    own = files.tree.real_path(f"{store.path}/objects")
    pending, done = [(own, f"{store.path}/objects")], set()
    for path, source in pending:
        folder = files.get(path)
        if folder is None:
            yield Pointer(source, posixpath.normpath(path))
        elif folder not in done:
            done.add(folder)
            if folder.name != "objects":  # so the sweep did not know its files for what they are
                store.objects += _objects_in(folder)
            elif (other := stores.get(posixpath.dirname(folder.path))) and other is not store:
                store.alternates.append(other)
                continue
            listing = f"{folder.path}/info/alternates"
            lines = [line for line in text_of(files, listing).splitlines() if line and line[0] != "#"]
            pending += [(posixpath.join(folder.path, unquoted(line)), listing) for line in lines]


def _objects_in(folder: Node) -> Iterator[Node]:
    for name, inner in (folder.children or {}).items():
        nodes = (inner.children or {}).values()
        yield from (
            node for node in nodes if node.content and GIT_OBJECT.match(f"/objects/{name}/{node.name}")
        )
