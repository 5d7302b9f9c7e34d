"""The model names that an agent will send, from its settings and from what is known of its defaults."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from leakaudit.agents import catalog
from leakaudit.agents.catalog import ModelDefault, ModelRole, Models
from leakaudit.agents.gateway.routes import Routes
from leakaudit.agents.model import AgentSetup

_ROLES = {"small": "background"}


@dataclass(frozen=True)
class Need:
    model: str
    role: str
    setting: str  # what to set so that the agent sends another name
    chosen: bool  # by the operator; otherwise a default, which can change with the agent's release
    certain: bool = True
    spellings: tuple[str, ...] = ()  # other names that may go out in its place
    family: str | None = None  # a pattern for the same default in other releases
    agent: str = ""
    releases: tuple[tuple[str, str], ...] = ()  # of a default: each release and its name, oldest first
    is_fixed: bool = False  # `setting` only says whether the model is used
    routed_instead: str = ""  # another release's name for it, which has a route

    @property
    def first_name(self) -> str:
        """What findings are keyed by, so that a baseline outlives a new default."""
        return self.releases[0][1] if self.releases else self.model

    def met_by(self, routes: Routes) -> bool:
        return any(routes.serves(name) for name in (self.model, *self.spellings))

    def in_other_release(self, routes: Routes) -> str:
        """Return a routed name that some other release may send in its place."""
        names = [name for _, name in self.releases]
        # Nobody notices a background model that fails, so there a mere likeness is not enough.
        if self.family and (self.role != "background" or not self.certain):
            names += [name for name in (*routes.names, *routes.aliases) if re.search(self.family, name)]
        return next(filter(routes.serves, names), "")


def needs(setup: AgentSetup) -> list[Need]:
    """Return the models that an agent will request, the main one first.

    A model with several roles comes once for each.
    """
    known = catalog.agent(setup.agent).models
    return [replace(need, agent=setup.agent) for need in _needs(known, setup.env, setup.models)]


def unmet(wanted: Iterable[Need], routes: Routes, logged: Collection[str]) -> Iterable[Need]:
    """Return the first need for each name that has no route.

    Where a log shows this release's name for a default, it has the last word.
    """
    first: dict[str, Need] = {}
    doubtful: dict[str, Need] = {}
    for need in wanted:
        is_logged = need.model in logged or (need.family and any(re.search(need.family, m) for m in logged))
        if is_logged or need.met_by(routes):
            continue
        if not (other := need.in_other_release(routes)):
            first.setdefault(need.model, need)
        elif need.role != "background":  # which some releases never ask for behind a gateway
            doubtful.setdefault(need.model, replace(need, certain=False, routed_instead=other))
    return (doubtful | first).values()


def _needs(known: Models, env: Mapping[str, str], models: Mapping[str, str]) -> Iterator[Need]:
    for role in dict.fromkeys([*known.roles, *models]):
        about, shown = known.roles.get(role, ModelRole()), _ROLES.get(role, role)
        setting = about.setting or next(iter(about.variables), f"the agent's {shown} model")
        chosen = [(env[name].strip(), name) for name in about.variables if env.get(name, "").strip()]
        if models.get(role) and all(value != models[role] for value, _ in chosen):
            chosen = [(models[role], about.flag or setting)]
        for rank, (value, source) in enumerate(chosen):
            for name in value.split(",") if role == "fallback" else [value]:
                for need in _resolve(known, env, name.strip(), shown, source):
                    # Beside its successor, an older variable may or may not still be read.
                    yield replace(need, certain=False) if rank else need
        if not chosen and about.names and not _other_provider(known, env):
            yield replace(_default(about, shown, setting), certain=about.certain)
    for alias in known.aliases.values():  # a subagent may ask for any alias
        if value := env.get(alias.variable, "").strip():
            yield Need(_sent(value), "subagent", alias.variable, chosen=True)


def _resolve(known: Models, env: Mapping[str, str], name: str, role: str, source: str) -> Iterator[Need]:
    name = _sent(name)
    for part in known.compound.get(name.lower(), [name]):
        alias = known.aliases.get(part.lower()) if role != "background" else None
        if alias is None:
            bare = part.partition("/")[2] if known.drops_provider else ""
            yield Need(bare or part, role, source, chosen=True, spellings=(part,))
        elif value := env.get(alias.variable, "").strip():
            yield Need(_sent(value), role, alias.variable, chosen=True)
        elif not _other_provider(known, env):
            yield replace(_default(alias, role, alias.variable or source), is_fixed=not alias.variable)


def _default(default: ModelDefault, role: str, setting: str) -> Need:
    releases = tuple(default.names.items())
    return Need(releases[-1][1], role, setting, chosen=False, family=default.family, releases=releases)


def _sent(name: str) -> str:
    """A context size such as `[1m]` goes out as a header, not as part of the name."""
    return re.sub(r"\[\d+[mk]\]$", "", name, flags=re.IGNORECASE)


def _other_provider(known: Models, env: Mapping[str, str]) -> bool:
    return any(env.get(name, "").lower() not in ("", "0", "false") for name in known.other_providers)


def background_setting(model: str) -> tuple[str, str] | None:
    """Return the agent that sends such a name unasked, and the variable that redirects it."""
    for agent, facts in catalog.agents().items():
        about = facts.models.roles.get("small", ModelRole())
        if about.variables and about.family and re.search(about.family, model):
            return agent, about.variables[0]
    return None
