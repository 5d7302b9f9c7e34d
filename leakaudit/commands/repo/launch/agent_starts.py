"""Which of the starts that were read are the agent's, each once."""

from dataclasses import replace

from leakaudit.commands.repo.files import Checkout
from leakaudit.commands.repo.launch.knowledge import launcher_data
from leakaudit.commands.repo.launch.model import ContainerStart, Harness
from leakaudit.commands.repo.roles import Role, Who, role_of
from leakaudit.formats.document import Place

# Projects that are only tasks may have "agent" in their names, in one file among thousands.
_LEAST_AGENT_CODE = 1 / 200
_IMPORTS = 3000  # bytes at the top of a module


def agent_starts(checkout: Checkout, harness: Harness, *, has_tasks: bool) -> list[ContainerStart]:
    """Return the starts that may be the agent's.

    Those whose owner is not known are among them, unless others make it plain that they are someone else's.
    """
    starts = _candidates(harness)
    runs_agents = (
        bool(harness.agents)
        or _share_of("agent", checkout) > _LEAST_AGENT_CODE
        or (not all(start.role.sure for start in starts) and _calls_models(checkout))
    )
    # With no sign of an agent, and another use for containers, an omission is not worth a finding.
    only_others = not runs_agents and (has_tasks or _share_of("grader", checkout) > 0)
    for start in starts:
        if any(agent.words[0] in start.all("command") for agent in harness.agents):
            start.role = Role("agent", "it runs a command-line agent")
        elif runs_agents and _is_hinted_by_name(start.role):
            start.role = replace(start.role, sure=True)
        elif only_others and not start.role.sure:
            start.partial = True
    return starts


def _is_hinted_by_name(role: Role) -> bool:
    return role.who == "agent" and not role.sure and role.kind != "code"


def _candidates(harness: Harness) -> list[ContainerStart]:
    """Return the whole starts, and then the partial ones without the settings that a whole one took up."""
    whole = _most_complete([start for start in harness.starts if not start.partial])
    used = {
        place
        for start in whole
        for table in (start.settings, start.optional)
        for values in table.values()
        for value in values
        for place in (value.place, value.origin)
    }
    starts = [start for start in whole if start.role.may_be_agent]
    for start in harness.starts:
        if start.partial and start.role.may_be_agent:
            unused = {
                key: [s for s in values if s.place not in used] for key, values in start.settings.items()
            }
            starts.append(replace(start, settings=unused))
    return starts


def _most_complete(starts: list[ContainerStart]) -> list[ContainerStart]:
    """Return each start once. A command is read where it is begun and again where it is carried on."""
    best: dict[tuple[Place, str, str], ContainerStart] = {}
    for start in starts:
        key = (start.place, start.name, start.role.reason)
        if key not in best or _size(start) > _size(best[key]):
            best[key] = start
    finished = {start.place for start in best.values() if start.all("image")}
    return [start for start in best.values() if start.all("image") or start.place not in finished]


def _size(start: ContainerStart) -> int:
    return sum(map(len, start.settings.values()))


def _calls_models(checkout: Checkout) -> bool:
    imports = [
        f"{verb} {name}".encode() for name in launcher_data("model_clients") for verb in ("import", "from")
    ]
    sources = ((checkout.data(file.path) or b"")[:_IMPORTS] for file in checkout.live("python"))
    return any(line in source for source in sources for line in imports)


def _share_of(who: Who, checkout: Checkout) -> float:
    """Return the share of the names of files and folders of code that have this role."""
    names = {part for file in checkout.live("python", "shell") for part in file.path.split("/")}
    roles = [role_of("", [name]) for name in names]
    return sum(role.sure and role.who == who for role in roles) / max(len(roles), 1)
