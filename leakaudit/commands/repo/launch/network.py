"""Whether each of the agent's containers can reach the internet."""

from collections.abc import Sequence

from leakaudit.checks.network.hosts import serves_releases
from leakaudit.commands.repo.launch.model import Harness, Said, Start
from leakaudit.commands.repo.launch.verdicts import Verdicts

_OPEN = ("bridge", "default", "public", "nat", "slirp4netns", "pasta")
_CLOSED = ("none", "no-network", "disabled", "off", "allowlist")


def judge_network(starts: Sequence[Start], harness: Harness, verdicts: Verdicts) -> None:
    any_known = any(start.role.who == "agent" and not start.partial for start in starts)
    for start in starts:
        settings = start.all("network")
        closed = [said for said in settings if said.text in _CLOSED] + start.all("allowlist")
        if certain := [said for said in closed if not said.condition]:
            verdicts.clear(certain[0].place, str(certain[0]), start.role)
            continue
        for said in settings:
            # Any container has a network: that of one which may be anyone's is seldom worth a finding.
            if said not in closed and (start.role.who == "agent" or not any_known or said.text == "host"):
                _stated(start, said, harness, verdicts)
        always = [said for said in settings if not said.condition]
        if not (start.partial or always or len(settings) > 1) and (
            start.role.who == "agent" or not any_known
        ):
            _omitted(start, closed, starts, harness, verdicts)
    for host in harness.allowed_hosts:
        kind = serves_releases(host.said.text.lstrip("."))
        if kind and host.said.text != "*" and (host.role.may_be_agent or host.role.who == "sidecar"):
            evidence = f"{host.said.text} is on an allow list, and is {kind}"
            doubt = "that matters if the task's project is published there"
            verdicts.leak(
                "network/later-release", host.said.place, evidence, host.role, host.said.text, doubt=doubt
            )


def _disconnected(start: Start, harness: Harness) -> str | None:
    folder = start.place.path.rpartition("/")[0]
    found = next((s.place for s in harness.disconnects if s.place.path.rpartition("/")[0] == folder), None)
    return found and f"{found.path}:{found.line} may disconnect it before the agent starts"


def _stated(start: Start, said: Said, harness: Harness, verdicts: Verdicts) -> None:
    # With a single conditional setting, the alternative is the default network, which is open too.
    alone = len(start.all("network")) == 1 and not start.partial
    doubt = (
        _disconnected(start, harness)
        or (said.condition and not alone and f"that holds if {said.condition}")
        or None
    )

    def leak(rule: str, evidence: str, doubt: str | None) -> None:
        for place in filter(None, (said.place, said.origin)):
            text = f"{start.how}: {evidence}"
            verdicts.leak(rule, place, text, start.role, start.name, doubt=doubt, content=[said.text])

    created = [start.networks[said.text]] if said.text in start.networks else []
    created = created or [state for name, state in harness.networks if name == said.text]
    internal = [state for _, state in harness.networks if state.text == "internal"]
    if said.text == "host":
        leak("network/host", str(said), doubt)
    elif created and all(state.text == "internal" for state in created):
        verdicts.clear(created[0].place, f"the network {said.text} is internal", start.role)
    elif created:
        where = next(state.place for state in created if state.text == "open")
        leak("network/open", f"{said}, which {where.path}:{where.line} does not make internal", doubt)
    elif said.text in _OPEN:
        leak("network/open", f"{said}, which has a route to the internet", doubt)
    elif said.text.startswith(("container:", "service:")):
        verdicts.undecided(said.place, "the agent has another container's network: scan it while it runs")
    elif start.partial or (internal and not said.known):
        verdicts.undecided(said.place, "the network is only known at run time: scan the running container")
    elif said.known and not internal:
        leak("network/open", f"{said}, and nothing in the repository creates an internal network", doubt)
    elif not said.known and harness.networks:
        leak("network/open", f"{said}, and no network that the repository creates is internal", doubt)
    else:
        leak("network/unverified", f"{said} is not known to be internal", None)


def _omitted(
    start: Start, conditional: list[Said], starts: Sequence[Start], harness: Harness, verdicts: Verdicts
) -> None:
    if start.all("pod") and harness.network_policies:
        verdicts.undecided(harness.network_policies[0], "a network policy may cover the agent's pod")
        return
    evidence, doubt = f"{start.how} sets no network, so it has the default one", _disconnected(start, harness)
    optional = [
        said
        for said in start.optional.get("network", ())
        if said.text in _CLOSED or (said.known and said.text != "host")
    ]
    if conditional:
        evidence = f"{start.how} has the default network unless {conditional[0]} is added"
        doubt = doubt or f"that is only done if {conditional[0].condition}"
    elif optional or start.all("switched off"):
        said = (optional or start.all("switched off"))[0]
        where = f"{said.place.path}:{said.place.line}"
        evidence = f"{start.how} has the default network: '{said}' ({where}) is off by default"
    elif start.unknown_arguments:
        closing = (s for other in starts if other.partial for s in other.all("network") if s.text in _CLOSED)
        if said_elsewhere := next(closing, None):
            doubt = doubt or f"it takes further settings, perhaps those of {said_elsewhere.place.path}"
    verdicts.leak("network/open", start.place, evidence, start.role, start.name, doubt=doubt)
