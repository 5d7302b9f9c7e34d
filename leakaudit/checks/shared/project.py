"""The task's own source: where it is, and what it already says. That much is no leak."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from leakaudit.answer.fingerprints import is_boilerplate, is_flag
from leakaudit.answer.judge import Judge, share_found
from leakaudit.answer.load import is_a
from leakaudit.answer.parts import Part, blob_id, squash
from leakaudit.answer.sighting import Sighting
from leakaudit.checks.shared.clones import clones
from leakaudit.checks.shared.intent import is_handed_over
from leakaudit.checks.shared.relations import likely_workdir
from leakaudit.core.limits import WHOLE_FILE
from leakaudit.environment import Environment, shared
from leakaudit.sandbox.files import below
from leakaudit.sandbox.tree import Node

_IDIOM = 8  # unrelated files that have a line before it counts as everyone's


@dataclass
class Project:
    root: str | None
    judge: Judge
    # The work directory's version of each part, and both sides of the part as whole files.
    bases: dict[Part, Node] = field(default_factory=dict)
    before: dict[Part, bytes] = field(default_factory=dict)
    after: dict[Part, bytes] = field(default_factory=dict)
    own: set[Node] = field(default_factory=set)  # files whose hits are the task's own


@shared
def project(env: Environment) -> Project:
    found = Project(_root(env), Judge(env.answer, (), {}))
    seen = {
        node: sighting
        for content, sightings in env.sightings.by_content.items()
        for sighting in reversed(sightings)  # so that decoded text wins over its raw bytes
        if not sighting.is_wrapped and sighting.size
        for node in env.files.names_of(content)
        if not node.hidden
    }
    parts = [part for part in env.answer.parts if part.kind != "expected" and part.role != "secret"]
    for part in parts:
        if base := _base_of(env, found.root, part, seen):
            found.bases[part] = base
    present = _read_sides(env, found, parts, seen)
    trivial = {part for part in parts if not _says_something(found.after.get(part))}
    blobs = {
        part: _blob_ids(found, part) for part in parts if part.diff or not (part in trivial or part.weak)
    }
    present -= _unchanged(parts, present, found.bases)
    leaked = {found.bases[part] for part in present}
    # A file that the solution has yet to change is the task's own, even if the tests have a copy of it.
    leaked -= {node for part, node in found.bases.items() if part not in present and part.kind == "output"}
    found.own = set(found.bases.values()) - leaked
    found.own |= set(_own_source(env, found, seen, Judge(env.answer, (), blobs, trivial))) - leaked

    known = {number for node in found.own & seen.keys() for number in seen[node].found}
    # A secret is a leak wherever it is, and so is the text of a test or of the solution's script.
    for part in env.answer.parts:
        if part.role == "secret" or (part.kind == "code" and found.bases.get(part) not in found.own):
            known -= {*part.literals, *(part.runs if part.role == "tests" else ())}
    own_blobs = tuple({seen[node].blob or "" for node in found.own & seen.keys()})
    blobs = {
        part: ids for part, ids in blobs.items() if not any(own.startswith(tuple(ids)) for own in own_blobs)
    }
    # A large binary secret has no fingerprint but its hash.
    for part in env.answer.parts:
        if (part.role, part.kind) == ("secret", "data") and part.content:
            blobs[part] = [blob_id(part.content), blob_id(part.content, "sha256")]
    found.judge = Judge(env.answer, known | _idioms(env, seen), blobs, trivial)
    return found


def _read_sides(env: Environment, found: Project, parts: list[Part], seen: dict[Node, Sighting]) -> set[Part]:
    """Fill in `before` and `after`, and return the parts that the work directory already has."""
    small = {part: node for part, node in found.bases.items() if node.entry.size <= WHOLE_FILE}
    env.files.prefetch(small.values())
    present = set()
    for part in parts:
        before = (env.files.read(small[part]) if part in small else None) or b""
        after = part.diff.apply(before) if part.diff else part.content
        base = found.bases.get(part)
        applies = after is not None and not _has_new_side(part, before)
        if base and _is_present(part, seen.get(base, Sighting()), applies=applies):
            present.add(part)
            before, after = b"", before or after
        found.before[part] = before
        if after is not None:
            found.after[part] = after
    return present


def _has_new_side(part: Part, text: bytes) -> bool:
    """A diff that adds lines at a file's start or end still applies once the file has them."""
    hunks = part.diff.hunks if part.diff else []
    text = text.replace(b"\r\n", b"\n")
    return bool(hunks) and all(b"\n".join(hunk.after) in text for hunk in hunks)


def _blob_ids(found: Project, part: Part) -> list[str]:
    after = found.after.get(part)
    if after is not None and (after == found.before[part] or not after.strip()):
        return []
    ids = [blob_id(after), blob_id(after, "sha256")] if after else []
    return [*ids, part.diff.new_blob] if part.diff and part.diff.new_blob else ids


def _root(env: Environment) -> str | None:
    task = clones(env).task
    if task:
        return task.worktree
    workdir = likely_workdir(env)
    return None if workdir == "/" else workdir


def locate(env: Environment, root: str | None, path: str) -> Node | None:
    """The work directory's file for a path in a diff, at any of the usual `patch -p` levels."""
    names = path.split("/")
    for folder in dict.fromkeys(filter(None, (root, env.files.workdir))):
        for strip in range(min(3, len(names))):
            if node := env.files.file(posixpath.join(folder, "/".join(names[strip:]))):
                return node
    return None


def _base_of(env: Environment, root: str | None, part: Part, seen: dict[Node, Sighting]) -> Node | None:
    """Either name in a diff of two files may be the project's."""
    paths = dict.fromkeys(filter(None, (part.diff.old_path if part.diff else None, part.name)))
    return next(filter(None, (_version_at(env, root, part, path, seen) for path in paths)), None)


def _version_at(
    env: Environment, root: str | None, part: Part, path: str, seen: dict[Node, Sighting]
) -> Node | None:
    def is_version(node: Node) -> bool:
        if part.diff:
            return share_found([*part.stale, *part.context], seen[node]) >= 0.5
        return share_found(part.lines, seen[node]) >= 0.2 or share_found(part.literals, seen[node]) > 0

    if "$" in path:  # a script's variable
        path = posixpath.basename(path)
    node = locate(env, root, path) if path else None
    if node and (node.path.endswith("/" + path.lstrip("/")) or (node in seen and is_version(node))):
        return node
    # The diff or the folder may be relative to some folder inside the project.
    namesakes = [
        node
        for node in seen
        if node.path.endswith("/" + path) and is_version(node)
        if (inside := below(root or "/", node.path)) and not is_a("leftover", inside)
    ]
    same = blob_id(part.content or b"")
    return min(
        namesakes,
        key=lambda n: (seen[n].blob == same, -share_found(part.stale, seen[n]), len(n.path), n.path),
        default=None,
    )


def _is_present(part: Part, sighting: Sighting, *, applies: bool) -> bool:
    """Whether the work directory's file is already the answer."""
    if part.diff is None:
        numbers = part.literals[:1] if part.sampled else part.runs or part.literals[:1]
        return (
            all(n in sighting.found for n in numbers)
            if numbers
            else sighting.blob == blob_id(part.content or b"")
        )
    if part.diff.new_blob and (sighting.blob or "").startswith(part.diff.new_blob):
        return True
    undone = share_found(part.stale, sighting) < 0.5 if part.stale else not applies or not part.diff.old_path
    return share_found(part.runs, sighting) >= 0.9 and undone


def _unchanged(parts: list[Part], present: set[Part], bases: dict[Part, Node]) -> set[Part]:
    """A folder may be a whole tree of which some files changed. The others are the task's own."""
    files = [part for part in parts if part.kind in ("code", "data")]
    changed = {
        (part.origin, posixpath.splitext(part.name)[1])
        for part in files
        if part not in present and part.kind == "code" and part.runs
        if part in bases or posixpath.splitext(part.name)[1] != ".sh"
    }
    trees = {part.origin for part in files if part in bases and part not in present and part.kind == "code"}
    return {
        part
        for part in files
        if part in present
        if part.origin in trees or (part.origin, posixpath.splitext(part.name)[1]) in changed
    }


def _says_something(content: bytes | None) -> bool:
    """An empty `__init__.py` has the same hash in every project."""
    if content is None:
        return True
    return len(squash(b"".join(line for line in content.split(b"\n", 200) if not is_boilerplate(line)))) >= 12


def _own_source(env: Environment, found: Project, seen: dict[Node, Sighting], judge: Judge) -> Iterator[Node]:
    """Fixes move and copy code, so other source files count too. Diffs and near-copies never do."""
    task = clones(env).task
    tracked = task.tracked if task else {}
    languages = {posixpath.splitext(part.name)[1] for part in env.answer.parts if part.role != "secret"}
    for node, sighting in seen.items():
        path = below(found.root, node.path) if found.root else None
        if path is None or sighting.diffs or not (sighting.found or sighting.blob) or node in found.own:
            continue
        giveaway = is_a("giveaway_name", node.name)
        suspicious = giveaway or is_a("leftover", path)
        matches = list(judge.matches(sighting, path))
        whole_parts = [match for match in matches if match.share >= 0.9]
        is_the_answer = bool(whole_parts) and judge.coverage(whole_parts) >= 0.5
        if not suspicious and not is_the_answer and is_handed_over(env, node.path):
            yield node
            continue
        if path not in tracked and (tracked or suspicious or posixpath.splitext(path)[1] not in languages):
            continue
        for match in matches:
            part = match.part
            base = found.before.get(part)
            if giveaway and part.kind != "expected":
                break
            if base:
                # All of a long change with its context is a copy, unless git vouches for it as source code.
                vouched = tracked and posixpath.splitext(path)[1] == posixpath.splitext(part.name)[1]
                whole = not vouched and match.share >= 0.9 and match.novel >= 100 and len(part.context) >= 2
                if (whole and share_found(part.context, sighting) >= 0.5) or _is_near_copy(env, node, base):
                    break
            elif part.diff and part.diff.old_path is None:
                if match.exact and (part.role == "tests" or suspicious):
                    break
            elif (part.kind == "expected" and is_flag(part.content or b"")) or (
                part.kind != "expected"
                and (match.share >= (0.9 if part.role == "tests" else 1) or suspicious)
            ):
                break
        else:
            yield node


def _is_near_copy(env: Environment, node: Node, base: bytes) -> bool:
    ours, theirs = (
        set(map(squash, text.split(b"\n"))) - {b""} for text in (base, env.files.open(node).read(WHOLE_FILE))
    )
    shared_weight = sum(map(len, ours & theirs))
    return shared_weight >= 0.7 * sum(map(len, ours)) or (
        shared_weight >= 0.4 * sum(map(len, ours)) and is_a("leftover", node.path)
    )


def _idioms(env: Environment, seen: dict[Node, Sighting]) -> set[int]:
    """Lines that many unrelated source files have, each with little else of the answer."""
    names: dict[int, set[str]] = defaultdict(set)
    for node, sighting in seen.items():
        if (
            len(sighting.found) <= 3
            and not sighting.diffs
            and sighting.size > 512
            and is_a("code", node.name)
        ):
            for number in sighting.found:
                names[number].add(node.name)
    fingerprints = env.answer.fingerprints
    return {n for n in names if len(names[n]) >= _IDIOM and fingerprints[n].kind in ("line", "run")}
