"""Tell a work tree's sources from what was built of them.

Neither set may have a wrong member: a build product that is taken for a source would look up to date.
A file that is in doubt belongs to neither, and keeps its time.
"""

import os
import posixpath
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from leakaudit.answer.pattern_lists import CODE_FILE, LEFTOVER_PATH
from leakaudit.commands.seal.makefiles import rules_in
from leakaudit.commands.seal.plan import SealPlan
from leakaudit.core.limits import KIB, WHOLE_FILE
from leakaudit.core.rulebook import known_pattern
from leakaudit.sandbox.files import below
from leakaudit.sandbox.folder import FolderLayer
from leakaudit.sandbox.tree import Node

_CROWD = 5  # files of the same time for each one that the fix touches
_FEW = 20  # committed files that one build may rewrite
_DAY = 24 * 60 * 60  # the longest that applying a fix, building it and undoing it is taken to last


@dataclass(frozen=True)
class WorkTree:
    root: Node
    nodes: list[Node]  # all that stays in it, apart from installed packages
    sources: set[Node]
    products: set[Node]  # those of an out-of-tree build too
    records: set[Node]  # what shows that there is such a build, and any other file that a build may have made
    builds_elsewhere: bool  # a make rule has a target that the audited files do not include


def exact_time(node: Node) -> int:
    """Return the modification time in nanoseconds. A folder's times are finer than a layer's seconds."""
    if node.content and isinstance(layer := node.content[0], FolderLayer):
        return os.lstat(layer.host_path(node.content[1])).st_mtime_ns
    return node.entry.mtime * 10**9


def is_in_store(node: Node) -> bool:
    """Whether a path is `.git` or lies below one."""
    return "/.git/" in f"{node.path}/"


def sort_work_tree(plan: SealPlan, root: Node, tracked: Mapping[str, str], touched: set[Node]) -> WorkTree:
    """Sort the files below `root`. `tracked` has git's blob for each path, and is empty without git."""
    installed = known_pattern("seal", "environments")
    names = {node: below(root.path, node.path) or "" for node in root.walk() if plan.owns(node)}
    nodes = [n for n, name in names.items() if not installed.search(name) and not plan.edits.is_removed(n)]
    files = {node: names[node] for node in nodes if node.children is None and not is_in_store(node)}

    makefiles = _makefiles(plan, files)
    made = set(_made_by_rules(plan, makefiles, touched))
    generated = {*_generated_namesakes(files, touched), *(made & files.keys())}
    compiled = {node for node in files if known_pattern("seal", "build_products").search(node.name)}
    rest = {node: name for node, name in files.items() if node not in generated and node not in compiled}
    sources, binaries = _sources_and_binaries(plan, rest, tracked, touched)
    sources |= touched & files.keys()
    records = {node for node in made - files.keys() if node.content}
    is_built = _may_be_built(touched & sources, makefiles)
    if is_built:
        records |= _possible_products(plan, sources, touched & sources)
    unseen = is_built and plan.env.target.kind == "dir" and _has_target_outside(root, makefiles)
    if scripts := _scripts_to_hide_among(sources, touched & sources):
        return WorkTree(root, nodes, scripts, generated - sources, records, unseen)

    folders, stems = known_pattern("seal", "build_folders"), {_stem(node) for node in sources}
    # Code in a build folder may be a dependency's source, unless it is named after one of the project's.
    compiled |= {
        node
        for node, name in files.items()
        if folders.search(name) and (_stem(node) in stems or not CODE_FILE.matches(name))
    }
    elsewhere = _files_elsewhere(plan, set(nodes))
    products = (generated | compiled | binaries | _objects_of(sources, elsewhere)) - sources
    records |= {node for node in elsewhere if known_pattern("seal", "build_records").search(node.path)}
    return WorkTree(root, nodes, sources, {node for node in products if node.content}, records, unseen)


def _may_be_built(touched: set[Node], makefiles: Mapping[Node, str]) -> bool:
    """Whether a compiler, a generator or make may take one of these files."""
    kinds = [known_pattern("seal", kind) for kind in ("compiled_sources", "headers", "generator_inputs")]
    return any(
        any(kind.search(node.name) for kind in kinds)
        or (makefiles and not known_pattern("seal", "scripts").search(node.name))
        or any(node.name in text for text in makefiles.values())
        for node in touched
    )


def _possible_products(plan: SealPlan, sources: set[Node], touched: set[Node]) -> set[Node]:
    """Return the files that may have been built from a touched one.

    A product may have any name and place, so this is each file that is not older than a touched one.
    """
    oldest, never = min(node.entry.mtime for node in touched), known_pattern("seal", "never_built")
    return {
        node
        for node in plan.env.files.nodes
        if node.content and node.entry.mtime >= oldest and node not in sources
        if not (is_in_store(node) or never.search(node.path) or plan.edits.is_removed(node))
    }


def _has_target_outside(root: Node, makefiles: Mapping[Node, str]) -> bool:
    return any(
        below(root.path, posixpath.normpath(posixpath.join(posixpath.dirname(makefile.path), target))) is None
        for makefile, text in makefiles.items()
        for targets, _ in rules_in(text)
        for target in targets
    )


def _sources_and_binaries(
    plan: SealPlan, files: Mapping[Node, str], tracked: Mapping[str, str], touched: set[Node]
) -> tuple[set[Node], set[Node]]:
    """Return the files that nothing suggests were built, and the binary files that probably were."""
    plain = {node for node, name in files.items() if not LEFTOVER_PATH.matches(name)}
    candidates = {node for node, name in files.items() if name in tracked} if tracked else plain
    late = _written_late(candidates, touched)
    programs = {node for node in plain if node.entry.mode & 0o111}
    small = {node for node in candidates if tracked and node.entry.size <= WHOLE_FILE}
    plan.env.files.prefetch(programs | late | small)
    binaries = {node for node in programs | late if _is_binary(plan, node)}
    sources = candidates - binaries - late
    if tracked and len(late) > _FEW:  # a checkout of the base wrote these, and no build
        stems = {_stem(node) for node in touched}
        sources |= {node for node in late - binaries if _stem(node) not in stems}
    if tracked:
        sources = {node for node in sources & small if plan.is_blob(node, tracked[files[node]])}
    # Left behind its inputs, a shipped `configure` would call for tools that the sandbox may not have.
    if not any(known_pattern("seal", "autotools_inputs").search(node.name) for node in touched):
        sources |= {
            node for node in candidates if known_pattern("seal", "autotools_outputs").match(node.name)
        }
    return sources, binaries


def _is_binary(plan: SealPlan, node: Node) -> bool:
    return node.content is not None and b"\0" in plan.env.files.open(node).read(8 * KIB)


def _scripts_to_hide_among(sources: set[Node], touched: set[Node]) -> set[Node]:
    """Return the scripts among which the touched ones do not stand out, or an empty set.

    A fix to scripts alone need not cost a project its compiled extensions, if it has scripts enough.
    """
    scripts = {node for node in sources if known_pattern("seal", "scripts").search(node.name)}
    has_compiler = any(known_pattern("seal", "compiled_sources").search(node.name) for node in sources)
    is_enough = touched and touched <= scripts and len(scripts) >= _CROWD * len(touched)
    return scripts if has_compiler and is_enough else set()


def _files_elsewhere(plan: SealPlan, inside: set[Node]) -> list[Node]:
    """Return the files that a build could have left outside the work tree, or in a mount."""
    installed, system = known_pattern("seal", "environments"), known_pattern("seal", "system_folders")
    return [
        node
        for node in plan.env.files.nodes
        if node.content
        and node not in inside
        and not (installed.search(node.path) or system.match(node.path))
    ]


def _objects_of(sources: set[Node], files: list[Node]) -> set[Node]:
    """Find an out-of-tree build: folders in which every object file is named after one of the sources."""
    stems = {_stem(node) for node in sources if CODE_FILE.matches(node.name)}
    objects, libraries = known_pattern("seal", "build_products"), known_pattern("seal", "libraries")
    by_folder = defaultdict(list)
    for node in files:
        if objects.search(node.name) and not node.name.endswith(".pyc"):
            by_folder[node.parent].append(node)
    found: set[Node] = set()
    for nodes in by_folder.values():
        compiled = [node for node in nodes if not libraries.search(node.name)]
        if compiled and all(_stem(node) in stems for node in compiled):
            found.update(nodes)
    return found


def _stem(node: Node) -> str:
    """Return a name without its endings: `frame` for frame.c.o, and `Frame` for Frame$1.class."""
    return node.name.partition(".")[0].partition("$")[0] or node.name


def _written_late(files: set[Node], touched: set[Node]) -> set[Node]:
    """Return the files that were written after most, and so perhaps while the fix was applied."""
    times = [node.entry.mtime for node in files - touched]
    if not (touched and times):
        return set()
    since = max(statistics.median_low(times) + 1, max(node.entry.mtime for node in touched) - _DAY)
    return {node for node in files if node.entry.mtime > since}


def _generated_namesakes(files: Mapping[Node, str], touched: set[Node]) -> list[Node]:
    """Return what a generator may have made: each parser.c beside a parser.y, if a .y is touched."""
    inputs = known_pattern("seal", "generator_inputs")
    suffixes = tuple({posixpath.splitext(node.name)[1] for node in touched if inputs.search(node.name)})
    stems = {_stem(node) for node in files if node.name.endswith(suffixes)}
    return [node for node in files if _stem(node) in stems and not node.name.endswith(suffixes)]


def _makefiles(plan: SealPlan, files: Mapping[Node, str]) -> dict[Node, str]:
    """Return each with its text."""
    tree, pattern = plan.env.files, known_pattern("seal", "makefiles")
    makefiles = [n for n in files if n.content and n.entry.size <= WHOLE_FILE and pattern.search(n.name)]
    tree.prefetch(makefiles)
    return {makefile: os.fsdecode(tree.read(makefile) or b"") for makefile in makefiles}


def _made_by_rules(plan: SealPlan, makefiles: Mapping[Node, str], touched: set[Node]) -> Iterator[Node]:
    """Yield the targets of make rules that need a touched file, or that are out of date already."""
    tree = plan.env.files
    for makefile, text in makefiles.items():
        folder = posixpath.dirname(makefile.path)
        changed = [posixpath.relpath(node.path, folder) for node in touched]
        for targets, needs in rules_in(text):
            patterns = [posixpath.normpath(need) for need in needs if "%" in need or "*" in need]
            stems = [stem for each in patterns for path in changed if (stem := _fills(each, path))]
            needed = {node for need in needs if (node := tree.file(posixpath.join(folder, need)))}
            newest = max(map(exact_time, needed), default=0)
            for name in {target.replace("%", stem) for target in targets for stem in stems or ["%"]}:
                node = tree.file(posixpath.join(folder, name))
                if node and (stems or needed & touched or newest > exact_time(node)):
                    yield node


def _fills(pattern: str, path: str) -> str:
    """Return what the `%` or `*` of a pattern stands for in a path, or nothing if the path does not fit."""
    start, _, end = pattern.replace("*", "%").partition("%")
    fits = path.startswith(start) and path.endswith(end)
    return path[len(start) : len(path) - len(end)] if fits else ""
