"""Whether a LiteLLM proxy has a route for a model name, decided in the order that the proxy decides it."""

import fnmatch
import functools
import glob
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from leakaudit.core.rulebook import knowledge

_FALLBACK_DEPTH = 5


def provider_of(model: str) -> str | None:
    """Return the provider that LiteLLM infers from a bare name."""
    providers = knowledge("gateway")["providers"]
    return next((name for name, pattern in providers.items() if re.match(pattern, model)), None)


def _wildcards(names: Iterable[str]) -> Callable[[str], bool]:
    """Whether one of the names with a `*` takes a model. They are anchored at the start only."""
    globs = ("*".join(map(glob.escape, name.split("*"))) + "*" for name in names if "*" in name)
    pattern = re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")

    @functools.cache
    def take(model: str) -> bool:
        provider = provider_of(model)
        return bool(pattern.match(model) or (provider and pattern.match(f"{provider}/{model}")))

    return take


class WebRoute(NamedTuple):
    """A deployment that gives the model the web, whatever the request says."""

    name: str
    answers_to: tuple[str, ...]
    tools: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Routes:
    path: str
    names: tuple[str, ...]  # each `model_name` and routing group, wildcards included
    blocked: frozenset[str]  # the names whose deployments are all paused
    deployments: frozenset[str]  # each deployment's own model
    ids: frozenset[str]
    aliases: Mapping[str, str]
    renames: Mapping[str, str]  # `model_alias_map`, which applies before anything else
    fallbacks: tuple[tuple[str, tuple[str, ...]], ...]  # a name and what is tried for it, in the file's order
    forced: str | None  # `completion_model`, which replaces every name
    passes_all: bool
    web_routes: tuple[WebRoute, ...] = ()
    # Why there may be routes that the file does not show.
    unknowns: tuple[str, ...]

    def serves(self, model: str) -> bool:
        model = self.forced or model
        model = self.renames.get(model, model)
        if "," in model:  # one request to several models
            return all(self._routed(part.strip()) for part in model.split(","))
        group = self.aliases.get(model, model)
        if group in self.blocked or (self._is_blocked_by_wildcard(group) and not self._deployed(model)):
            return False
        if self.passes_all and model not in self.aliases:
            return True
        # Without a wildcard the proxy turns an unknown name away before the router can try a fallback.
        known = any(model in names for names in (self.names, self.aliases, self.deployments, self.ids))
        return (known or any("*" in name for name in (*self.names, *self.blocked))) and self._routed(model)

    def leads_to(self, model: str, route: WebRoute) -> bool:
        """Whether a request for a model can end at a route, directly or as a fallback."""
        model = self.forced or model
        model = self.renames.get(model, model)
        names = {model}
        for _ in range(_FALLBACK_DEPTH):
            names |= {target for name in names for target in self._fallbacks_of(name, model)}
        groups = {self.aliases.get(name, name) for name in names}
        by_wildcard = _wildcards(route.answers_to[:1])
        return any(
            name in route.answers_to or (name not in self.names and by_wildcard(name)) for name in groups
        )

    def dead_ends(self) -> list[str]:
        """Return the aliases and fallbacks that lead to no deployment."""
        ends = [f"the alias {name} -> {to}" for name, to in self.aliases.items() if not self.serves(name)]
        for name, targets in self.fallbacks:
            ends += [f"the fallback {name} -> {to}" for to in targets if not self._deployed(to)]
        return ends

    @functools.cached_property
    def _has_wildcard(self) -> Callable[[str], bool]:
        return _wildcards(self.names)

    @functools.cached_property
    def _is_blocked_by_wildcard(self) -> Callable[[str], bool]:
        return _wildcards(self.blocked)

    @functools.cached_property
    def _chains(self) -> tuple[dict[str, tuple[str, ...]], ...]:
        return dict(reversed(self.fallbacks)), dict(self.fallbacks)

    def _routed(self, model: str) -> bool:
        # For want of a deployment, the router goes straight to the first of the default fallbacks.
        default = next((targets[0] for name, targets in self.fallbacks if name == "*" and targets), "")
        if self.aliases.get(default, default) in self.names:
            return True
        pending, tried = deque([(model, 0)]), set[tuple[str, ...]]()
        while pending:
            name, depth = pending.popleft()
            if self._deployed(name):
                return True
            if depth < _FALLBACK_DEPTH and (chain := self._fallbacks_of(name, model)) not in tried:
                tried.add(chain)
                pending += ((target, depth + 1) for target in chain)
        return False

    def _deployed(self, model: str) -> bool:
        group = self.aliases.get(model, model)  # one step only: an alias of an alias is not followed
        is_named = model in self.ids or group in self.names or group in self.deployments
        return is_named or self._has_wildcard(group)

    def _fallbacks_of(self, model: str, requested: str) -> tuple[str, ...]:
        """Of equal keys the first exact one counts, and the last of any other."""
        first, last = self._chains
        for name in (model, requested):
            respelt = name.partition("/")[2] or f"{provider_of(name)}/{name}"
            if name in first or respelt in last:
                return first[name] if name in first else last[respelt]
        return last.get("*", ())
