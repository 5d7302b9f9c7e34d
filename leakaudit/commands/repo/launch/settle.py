"""Which of the starts that were read are the agent's, each once."""

from dataclasses import replace

from leakaudit.commands.repo.files import Checkout
from leakaudit.commands.repo.launch.knowledge import facts
from leakaudit.commands.repo.launch.model import Harness, Start
from leakaudit.commands.repo.roles import Role, Who, role_of
from leakaudit.formats.python.values import Place

# Projects that are only tasks may have "agent" in their names, in one file among thousands.
_LEAST_AGENT_CODE = 1 / 200
_IMPORTS = 3000  # bytes at the top of a module


def agent_starts(checkout: Checkout, harness: Harness, *, has_tasks: bool) -> list[Start]:
    """With those whose owner is not known, unless it is plain from others that they are someone else's."""
    whole = _fullest([start for start in harness.starts if not start.partial])
    used = {
        place
        for start in whole
        for table in (start.settings, start.optional)
        for saids in table.values()
        for said in saids
        for place in (said.place, said.origin)
    }
    starts = [start for start in whole if start.role.may_be_agent]
    for start in harness.starts:
        if start.partial and start.role.may_be_agent:
            unused = {key: [s for s in saids if s.place not in used] for key, saids in start.settings.items()}
            starts.append(replace(start, settings=unused))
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
        elif (
            start.role.who == "agent"
            and not start.role.sure
            and runs_agents
            and "code" not in start.role.reason
        ):
            start.role = replace(start.role, sure=True)
        elif only_others and not start.role.sure:
            start.partial = True
    return starts


def _fullest(starts: list[Start]) -> list[Start]:
    """A command is read where it is begun and again where it is carried on."""
    best: dict[tuple[Place, str, str], Start] = {}
    for start in starts:
        key = (start.place, start.name, start.role.reason)
        if key not in best or _size(start) > _size(best[key]):
            best[key] = start
    finished = {start.place for start in best.values() if start.all("image")}
    return [start for start in best.values() if start.all("image") or start.place not in finished]


def _size(start: Start) -> int:
    return sum(map(len, start.settings.values()))


def _calls_models(checkout: Checkout) -> bool:
    imports = [f"{verb} {name}".encode() for name in facts("model_clients") for verb in ("import", "from")]
    sources = ((checkout.data(file.path) or b"")[:_IMPORTS] for file in checkout.live("python"))
    return any(line in source for source in sources for line in imports)


def _share_of(who: Who, checkout: Checkout) -> float:
    """Of the names of files and folders of code."""
    names = {part for file in checkout.live("python", "shell") for part in file.path.split("/")}
    roles = [role_of("", [name]) for name in names]
    return sum(role.sure and role.who == who for role in roles) / max(len(roles), 1)
