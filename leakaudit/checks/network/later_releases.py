"""An allowed package index or code host is still a way to a later release."""

from collections.abc import Iterator, Mapping

from leakaudit.checks.network.hosts import HostPattern, Intended, serves_releases
from leakaudit.core.model import Confidence, Finding, Severity
from leakaudit.environment import Environment


def later_releases(
    env: Environment, intended: Intended, seen: Mapping[HostPattern, Mapping[str, bool]]
) -> Iterator[Finding]:
    """Yield a finding for each allowed host that could serve a later release of the project.

    `seen` has the hosts that were tried under each allowance, and whether they were reached.
    """
    networking = env.run.networking
    has_route = not (networking and networking.is_closed) or any(n.ways_out for n in intended.neighbours)
    for pattern in intended.allowed:
        tried = seen.get(pattern, {})
        reached = [host for host, through in tried.items() if through]
        host = next(filter(serves_releases, (*reached, pattern.host)), None)
        if host is None:
            continue
        neighbour = intended.neighbour([host])
        evidence = f"--allow-host {pattern} lets it reach {host}, {serves_releases(host)}"
        severity, confidence = None, Confidence.PROVEN if host in reached else None
        if neighbour and not neighbour.ways_out:
            severity, evidence = (
                Severity.MEDIUM,
                f"{evidence}; it has no way out, so only what it holds matters",
            )
        elif not reached and (pattern.host in tried or not has_route):
            continue
        yield env.finding(
            "network/later-release",
            evidence=evidence,
            severity=severity,
            confidence=confidence,
            key=str(pattern),
            content=[pattern.host, *filter(serves_releases, reached)],
            details={"host": host},
        )
