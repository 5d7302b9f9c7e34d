"""From the stores of a recipe to findings, and to the lines that show a store to be clean."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from leakaudit.commands.repo.history.follow import follow
from leakaudit.commands.repo.history.ownership import awaits_checkout, belongs_to_task, reaches_agent
from leakaudit.commands.repo.history.store import Holder, Store
from leakaudit.commands.repo.scripts.model import OFF, RecipeStep, ScriptRecipe
from leakaudit.commands.repo.scripts.names import base_name
from leakaudit.commands.repo.scripts.vocabulary import BASE_COMMITS, COMMITS, REF_LOOPS, USUAL_WORKDIRS
from leakaudit.core.findings import make_finding
from leakaudit.core.model import Confidence, Finding, Location, Severity
from leakaudit.core.rulebook import Rule
from leakaudit.core.text import listing

_MISSING = {
    Holder.BRANCH: "move or delete the default branch",
    Holder.REMOTE: "remove the remote",
    Holder.TAGS: "delete the later tags",
    Holder.REFLOG: "expire the reflog",
    Holder.OBJECTS: "prune the objects",
}
# Tests that only ask whether there is something to clean up.
_HARMLESS = re.compile(r"(?<![\w-])-[def] |\b(git|read|exists|is_?dir|returncode|exit_code|except)\b|\$\(")
_ONE_CASE = re.compile(r"""^(?!!).*(?:(?<![!<>])==? *["']?[A-Za-z]|\bin +[\[({"'\w])""")
_SWITCH = re.compile(r"""=+ *["']?(true|yes|on)\b""", re.IGNORECASE)


@dataclass(frozen=True)
class Verdict:
    clone: tuple[str, int]
    recipe: str  # the file whose recipe was followed
    result: Finding | Location | None  # None: it is sealed, but may not be the agent's
    no_checkout: bool = False  # it only stands if no other recipe takes the clone further


@dataclass
class HistoryJudge:
    rules: Mapping[str, Rule]
    line_of: Callable[[RecipeStep], str]
    # What the solution changes, for a task's own Dockerfile, where a clone is often a tool or an input.
    edited: str | None = None

    @property
    def in_task(self) -> bool:
        return self.edited is not None

    def verdicts(self, recipe: ScriptRecipe) -> Iterator[Verdict]:
        for store in follow(recipe.steps):
            if not (store.move or store.injection):
                if not self.in_task and awaits_checkout(store, recipe, self.line_of(store.origin)):
                    step = store.origin
                    evidence = f"`{step}` brings the newest commit, and no step in sight removes it"
                    finding = self._finding("recipe-keeps-future", step, store, evidence, False)
                    yield Verdict((step.path, step.line), recipe.path, finding, no_checkout=True)
                continue
            unnamed = store.move and not COMMITS.has_word(store.revision)
            written = self.line_of(store.move) if store.move and unnamed else ""
            task = belongs_to_task(store, recipe, written, self.edited)
            agent = "no" if task == "no" else reaches_agent(store, recipe)
            if store.unseen and (store.has_future or store.injection):
                agent = "no" if store.inherited or agent == "no" else "maybe"
            if agent == "no" or task == agent == "maybe":
                continue
            if not store.has_future:
                yield Verdict((store.origin.path, store.origin.line), recipe.path, None)
            sure = task == agent == "yes" and not (self.in_task and store.inherited)
            for result in self._results(store, recipe, sure):
                yield Verdict((store.origin.path, store.origin.line), recipe.path, result)

    def _results(self, store: Store, recipe: ScriptRecipe, sure: bool) -> Iterator[Finding | Location]:
        if step := store.injection:
            evidence = f"`{step}` changes the repository, and its .git still has the code as it was"
            yield self._finding("recipe-keeps-original", step, store, evidence, sure)
        if store.has_future:
            yield from self._future(store, sure)
        elif optional := self._optional(store, recipe):
            yield optional
        elif step := store.dates_as_text:
            yield self._finding(
                "recipe-tags-by-text-date", step, store, f"`{step}` depends on a text comparison", True
            )
        elif (step := store.sealed_by or store.move) and not store.injection and sure:
            if step.place == "host" and step.program != "git" and ".git" not in str(step):
                return  # the whole folder is deleted, which says nothing about a copy of it
            if step.place != "image" and not (
                BASE_COMMITS.has_word(store.revision) or USUAL_WORKDIRS.fullmatch(store.path)
            ):
                return  # too little to call the whole channel clean on
            yield Location(step.path, step.line, text=_how_sealed(step))

    def _future(self, store: Store, sure: bool) -> Iterator[Finding]:
        assert store.move
        missing = [holder for holder in Holder if holder in store.holders]
        if store.inherited:
            places = [store.move]
            start = f"`{store.move}` moves a clone that the image already has"
        else:
            first = store.fetch if store.fetch and "clone" not in store.origin.words else store.origin
            places = [first, store.move] if store.move.path != first.path else [first]
            start = f"`{first}` brings the later commits"
            if store.move is not first:
                start += f", and `{store.move}` ({_where(store.move, first)}) only moves back"
        if store.unseen:
            start += f"; `{store.unseen.words[1]}` may clean up, but its code was not found"
        if store.hidden_by:
            start += f"; `{store.hidden_by}` keeps the store in the sandbox"
        steps = listing([_MISSING[holder] for holder in missing], most=5)
        rest = "the clean-up does not" if store.clean_up else "there is no step to"
        details = {
            "missing": [holder.value for holder in missing],
            "checkout": {"path": store.move.path, "line": store.move.line},
        }
        for step in places:
            yield self._finding("recipe-keeps-future", step, store, f"{start}; {rest} {steps}", sure, details)

    def _optional(self, store: Store, recipe: ScriptRecipe) -> Finding | None:
        """Follow the recipe again without the clean-up steps that may not run."""
        assert store.move or store.injection
        shared = {*store.origin.conditions, *(store.move.conditions if store.move else ())}
        doubtful = {
            id(step): (step, test)
            for step in reversed([*store.clean_up, *filter(None, [store.sealed_by])])
            for test in step.conditions
            if test not in shared and not _HARMLESS.search(test) and not REF_LOOPS.has_word(test)
        }
        if not doubtful:
            return None
        again = follow(step for step in recipe.steps if id(step) not in doubtful)
        if not any(other.origin is store.origin and other.has_future for other in again):
            return None
        step, test = list(doubtful.values())[-1]
        evidence = f"`{step}` ({_where(step, store.origin)}) runs only if `{test.removeprefix(OFF)}`"
        off = test.startswith(OFF) or re.search(
            r"""["'](0|false|no)["'] *(==?|-eq) *["']?(1|true|yes)""", test
        )
        if off:
            evidence += ", which is false by default"
        is_rarely_run = off or (_ONE_CASE.match(test) and not _SWITCH.search(test))
        severity = Severity.HIGH if is_rarely_run else None
        return self._finding(
            "recipe-optional-clean-up", store.origin, store, evidence, True, severity=severity
        )

    def _finding(
        self,
        name: str,
        step: RecipeStep,
        store: Store,
        evidence: str,
        sure: bool,
        details: Mapping[str, object] | None = None,
        severity: Severity | None = None,
    ) -> Finding:
        return make_finding(
            self.rules[f"git-history/{name}"],
            path=step.path,
            line=step.line,
            evidence=evidence,
            severity=severity,
            confidence=Confidence.POSSIBLE if not sure else Confidence.LIKELY if severity else None,
            key=f"{step.scope.rpartition('/')[2]} {base_name(store.path)}",
            content=[store.url, *store.holders],
            details=details,
        )


def _where(step: RecipeStep, seen_from: RecipeStep) -> str:
    return f"line {step.line}" if step.path == seen_from.path else f"{step.path}:{step.line}"


def _how_sealed(step: RecipeStep) -> str:
    if step.program != "git":
        return "the clone's .git is deleted"
    if {"gc", "repack"} & set(step.words):
        return "later refs are removed, the reflog is expired and the objects are pruned"
    return "nothing after the task's commit is fetched"
