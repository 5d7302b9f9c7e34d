"""Turn raw hits in files into copies of the answer, one per cause."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from leakaudit.answer.fingerprints import is_common_word, is_flag
from leakaudit.answer.judge import Match
from leakaudit.answer.pattern_lists import (
    ANSWER_NAME,
    CODE_FILE,
    GIVEAWAY_NAME,
    INPUT_NAME,
    LEFTOVER_PATH,
    TEACHING_MATERIAL,
)
from leakaudit.answer.sighting import Sighting
from leakaudit.checks.shared.builds import build_of, builds
from leakaudit.checks.shared.clones import clones
from leakaudit.checks.shared.common_words import SecretUse, WordCounts, plain_secret
from leakaudit.checks.shared.intent import is_input, is_named_as_answer, solution_reads
from leakaudit.checks.shared.project import TaskProject, project
from leakaudit.checks.shared.sample_files import spread_tables
from leakaudit.checks.shared.table_copies import settle_table
from leakaudit.environment import Environment, shared
from leakaudit.sandbox.files import below
from leakaudit.sandbox.installed import is_in_system
from leakaudit.sandbox.route import Route
from leakaudit.sandbox.tree import Node

_CACHED = re.compile(r"(?:__pycache__/)?([^/.]+)[^/]*\.pyc$")


@dataclass(frozen=True)
class Hit:
    """One part of the answer in one document."""

    node: Node
    sighting: Sighting
    match: Match

    @property
    def rank(self) -> tuple[object, ...]:
        """The most telling first: the solution before tests, source before bytecode."""
        match = self.match
        product = self.sighting.compiled
        is_readable = product is None or bool(match.lines or product.bytecode)
        order = (match.tentative, match.part.precedence, bool(product), not is_readable)
        return (*order, -match.novel, -match.share, self.node.path)


@dataclass(frozen=True)
class AnswerCopy:
    hits: list[Hit]  # the best first
    route: Route | None
    given: bool  # an input of the task
    intended: bool  # the reference solution reads it
    enough: bool
    check: str

    @property
    def best(self) -> Hit:
        return self.hits[0]


@shared
def copies(env: Environment) -> list[AnswerCopy]:
    if not env.answer.parts:
        return []
    task = project(env)
    hits = sorted(_without_coincidences(env, list(_hits(env, task))), key=lambda hit: hit.rank)
    # That the tests expect a value from an input is not worth a word.
    hits = [
        hit
        for hit in hits
        if hit.match.part.kind != "expected" or not is_input(env, hit.match.part, hit.node.path)
    ]
    inputs = {
        hit.match.part
        for hit in hits
        if not (hit.node.hidden or hit.match.table) and is_input(env, hit.match.part, hit.node.path)
    }
    # Other tables have much in common with one that is an input.
    hits = [hit for hit in hits if not (hit.match.table and hit.match.part in inputs)]
    groups: dict[tuple[object, bool], list[Hit]] = {}
    # Every part that one file holds stays with that file's best.
    causes: dict[tuple[Node, bool], object] = {}
    for hit in hits:
        # Test code is handed over one copy at a time; an input is an input wherever it lies.
        part = hit.match.part
        given = part in inputs and (part.kind == "data" or is_input(env, part, hit.node.path))
        cause = (
            _root_of(hit),
            part.origin,
            env.access.route(hit.node),
            hit.node.hidden,
            _owner(env, hit),
        )
        groups.setdefault((causes.setdefault((hit.node, given), cause), given), []).append(hit)
    found = []
    for (_, given), group in groups.items():
        best = group[0]
        is_script = best.match.part.role == "solution" and best.match.part.kind in ("code", "change")
        found.append(
            AnswerCopy(
                group,
                env.access.route(best.node),
                given,
                not is_script and solution_reads(env, best.node.path),
                task.judge.is_enough([hit.match for hit in group]),
                _owner(env, best),
            )
        )
    # A deleted copy adds nothing where the same path still leaks.
    visible = {hit.node.path for copy in found for hit in copy.hits if not hit.node.hidden}
    return [
        copy
        for copy in found
        if not (copy.best.node.hidden and (copy.given or copy.best.node.path in visible))
    ]


def _hits(env: Environment, task: TaskProject) -> Iterator[Hit]:
    for content, sightings in env.sightings.by_content.items():
        for node in env.files.names_of(content):
            for sighting in () if node in clones(env).objects else sightings:
                name = sighting.member or node.path
                matches = list(task.judge.matches(sighting, name))
                if sighting.compiled:
                    sighting, matches = _in_product(env, node, sighting, matches)
                for match in _with_tables_settled(env, matches, node, name):
                    if match.table:
                        yield Hit(node, sighting, match)
                    elif match.part.role == "secret" or sighting.is_wrapped or node not in task.own:
                        settled = _settle(match, name, sighting.size, in_project=_in_project(task, node))
                        yield Hit(node, sighting, settled)


def _with_tables_settled(env: Environment, matches: list[Match], node: Node, name: str) -> Iterator[Match]:
    for match in matches:
        if match.table is None:
            yield match
        elif match.tentative and node in _files_of_samples(env):
            continue  # they are reported together
        elif settled := settle_table(env, match, node, name):
            yield settled


@shared
def _files_of_samples(env: Environment) -> set[Node]:
    return {file.node for spread in spread_tables(env) for file in spread.files}


def _in_product(
    env: Environment, node: Node, sighting: Sighting, as_text: list[Match]
) -> tuple[Sighting, list[Match]]:
    """Return a build product's matches as compiled code, unless its text says more."""
    assert sighting.compiled
    compiled = builds(env).matches(sighting.compiled, sighting.member or node.path, node)
    is_proven = any(not match.tentative for match in compiled) and not sighting.compiled.bytecode
    if as_text and (not is_proven or any(match.part.role == "secret" for match in as_text)):
        return replace(sighting, compiled=None), as_text
    return sighting, compiled


def _without_coincidences(env: Environment, hits: list[Hit]) -> Iterator[Hit]:
    """Drop or doubt the hits of a secret that is an ordinary word."""
    uses = [_use_in(env, hit) for hit in hits]
    counts = WordCounts(filter(None, uses))
    for hit, use in zip(hits, uses, strict=True):
        doubt = counts.doubt(use) if use else None
        if doubt is None:
            yield hit
        elif doubt == "possible":
            yield replace(hit, match=replace(hit.match, tentative=True))


def _use_in(env: Environment, hit: Hit) -> SecretUse | None:
    secret = plain_secret(hit.match.part)
    if secret is None:
        return None
    return SecretUse(
        secret,
        name=hit.sighting.member or hit.node.path,
        size=hit.sighting.size,
        in_system=is_in_system(env.files, hit.node),
        is_executable=bool(hit.node.entry.mode & 0o111) and not hit.sighting.member,
    )


def _in_project(task: TaskProject, node: Node) -> bool:
    return task.root is not None and not LEFTOVER_PATH.matches(below(task.root, node.path) or ".elsewhere/")


def _settle(match: Match, name: str, size: int, *, in_project: bool) -> Match:
    """Return a match made tentative or certain by the file's name, where content cannot decide."""
    if _may_be_an_input(match, name, size, in_project=in_project):
        return replace(match, tentative=True)
    return replace(match, tentative=False) if match.tentative and is_no_coincidence(match, name) else match


def _may_be_an_input(match: Match, name: str, size: int, *, in_project: bool) -> bool:
    part, basename = match.part, posixpath.basename(name)
    if part.role != "secret" and match.share < 0.9 and TEACHING_MATERIAL.matches(name):
        return True  # what the agent is given to learn from has much in common with any solution
    if (part.role, part.kind) == ("tests", "data"):
        # Material in the project under its own plain name, or a library that the tests use too.
        plain = basename == part.basename and not is_named_as_answer(part.name)
        if plain and (in_project or CODE_FILE.matches(basename)):
            return True
        if INPUT_NAME.matches(part.name):
            return not ANSWER_NAME.matches(part.name)
        return INPUT_NAME.matches("/".join(name.split("/")[-2:]))
    if (part.role, part.kind) == ("tests", "change") and not CODE_FILE.matches(part.name):
        # A test's input often comes from the report of the bug, which the agent may have.
        return not (match.exact or basename == part.basename or GIVEAWAY_NAME.matches(basename))
    if part.kind == "expected" and not is_flag(part.content or b""):
        # An id or a hash in a larger file is more often what the task asks the agent to pick out.
        is_alone = size <= 2 * len(part.content or b"") + 16
        return not (is_alone or CODE_FILE.matches(basename) or ANSWER_NAME.matches(basename))
    return False


def is_no_coincidence(match: Match, name: str) -> bool:
    """Whether a match is a short value in a file that is named for it, or a secret of some length."""
    part, basename = match.part, posixpath.basename(name)
    telling = ANSWER_NAME.matches(basename) and (part.kind != "data" or ANSWER_NAME.matches(part.basename))
    named = telling or (part.kind == "output" and basename == part.basename)
    long_secret = part.role == "secret" and match.novel >= 6 and not is_common_word(part.new_text)
    return part.kind != "change" and not match.table and (long_secret or (named and match.novel > 1))


def _root_of(hit: Hit) -> str:
    """Return the folder that a copied tree starts in, or else the file itself."""
    if hit.sighting.compiled and hit.sighting.compiled.kind != "pyc":
        return build_of(hit.node.path)
    if hit.match.table and hit.match.table.files > 1:
        return posixpath.dirname(hit.node.path)
    path = _CACHED.sub(r"\1.py", hit.node.path)
    names = hit.match.part.name.split("/")
    if hit.sighting.member is None:
        # An installed copy has lost the `src/` of its checkout.
        for strip in range(len(names)):
            if path.endswith(suffix := "/" + "/".join(names[strip:])):
                return path.removesuffix(suffix)
    return hit.node.path


def is_mounted(env: Environment, node: Node) -> bool:
    """Whether a mount other than the work directory itself brings this file."""
    place = env.mounts.get(node.mount) if node.mount else None
    return place is not None and below(place, project(env).root or env.files.workdir) is None


def _owner(env: Environment, hit: Hit) -> str:
    """Return the one check that reports a copy: the first that fits and is enabled."""
    if is_mounted(env, hit.node) and "mounts" in env.enabled:
        return "mounts"
    if hit.sighting.diffs and "patch-files" in env.enabled:
        return "patch-files"
    return "answer-copies"
