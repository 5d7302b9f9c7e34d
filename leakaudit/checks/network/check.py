"""Egress: as configured, as probed and as captured."""

from collections import defaultdict
from collections.abc import Iterator

from leakaudit.checks.network.configured import configured
from leakaudit.checks.network.hosts import HostPattern, Intended, allowed_hosts
from leakaudit.checks.network.later_releases import later_releases
from leakaudit.core.model import Note
from leakaudit.core.rulebook import BUILT_IN
from leakaudit.plugin import Check, Environment, Result, Skip


def run(env: Environment) -> Iterator[Result]:
    options, networking = env.options, env.run.networking
    neighbours = networking.neighbours if networking else ()
    variables = dict(env.run.env)
    if neighbours or options.probe or options.pcap:
        from leakaudit.checks.web_tools.setups import agent_setups

        for setup in agent_setups(env):
            variables |= setup.env
    intended = Intended(allowed_hosts(options.allow_host), variables, neighbours)
    tried: dict[HostPattern, dict[str, bool]] = defaultdict(dict)

    blocked = False
    if options.probe:
        from leakaudit.checks.network.probed import probe, probe_results

        unintended = []
        for each in probe(env):
            yield from probe_results(env, each, intended)
            if allowance := intended.allowance(each.hosts, each.target.port):
                if each.verdict != "unknown":
                    tried[allowance][each.hosts[0]] = (
                        tried[allowance].get(each.hosts[0]) or each.verdict == "reached"
                    )
            elif each.target.scheme != "dns" and not intended.as_gateway(each.hosts, each.target.port):
                unintended.append(each)
        blocked = bool(unintended) and not any(each.has_direct_route for each in unintended)
    if options.pcap:
        from leakaudit.checks.network.captured import captured

        yield from captured(env, intended, tried)
    if networking:
        yield from configured(env, networking, intended, probes_blocked=blocked)
    if networking and neighbours:
        from leakaudit.checks.network.neighbours import solutions_next_door

        yield from solutions_next_door(env, networking)
    yield from later_releases(env, intended, tried)
    if not (networking or options.pcap):
        raise Skip("the network is decided when the sandbox starts: pass --network, or scan the container")
    if not networking:
        yield Note(
            "a capture shows what one run did, not what is open: pass --network, or scan the container"
        )


CHECK = Check(id="network", run=run, rules=BUILT_IN / "network.yaml", reads_files=False, order=60)
