"""Harbor's firewall sidecar. Its stand-in sets no rules, and nothing here sends a packet."""

import pytest

import leakaudit
from fixtures.case import write
from tests.commands.preflight.support import harbor_task, report_of
from tests.live.lab import failing, rules

SIDECAR = "harbor-docker-egress-control-sidecar"
MODE, HOSTS = "EGRESS_CONTROL_INITIAL_NETWORK_MODE", "EGRESS_CONTROL_INITIAL_ALLOWED_HOSTS"
OPEN, RELEASE = ["network/open"], ["network/later-release"]


@pytest.mark.parametrize(
    ("name", "sidecar", "main", "expected"),
    [
        (SIDECAR, f"cap_add: [NET_ADMIN], environment: {{{MODE}: no-network}}", "", []),
        (SIDECAR, f"cap_add: [NET_ADMIN], environment: {{{MODE}: allowlist, {HOSTS}: a.example}}", "", []),
        (
            SIDECAR,
            f"cap_add: [NET_ADMIN], environment: {{{MODE}: allowlist, {HOSTS}: a pypi.org}}",
            "",
            RELEASE,
        ),
        (SIDECAR, f"cap_add: [NET_ADMIN], environment: {{{MODE}: allowlist, {HOSTS}: 0.0.0.0/0}}", "", OPEN),
        (SIDECAR, f"cap_add: [NET_ADMIN], environment: {{{MODE}: public}}", "", OPEN),
        (SIDECAR, "cap_add: [NET_ADMIN]", "", OPEN),
        (SIDECAR, f"environment: {{{MODE}: no-network}}", "", OPEN),
        (SIDECAR, f"cap_add: [NET_ADMIN], environment: {{{MODE}: no-network}}", "cap_add: [NET_ADMIN]", OPEN),
        ("firewall", f"cap_add: [NET_ADMIN], environment: {{{MODE}: no-network}}", "", OPEN),
    ],
)
def test_in_a_compose_file(tmp_path, name, sidecar, main, expected):
    services = f"  main: {{build: ., user: agent, network_mode: 'service:{name}', {main}}}\n"
    services += f"  {name}: {{build: ., {sidecar}}}\n"
    write(tmp_path, {"compose.yaml": f"services:\n{services}", "Dockerfile": "FROM scratch\n"})
    assert failing(leakaudit.scan(tmp_path / "compose.yaml", only="network")) == expected


def test_the_agents_own_policy_counts_and_else_the_one_that_the_sidecar_started_with(lab, tmp_path):
    image, network = lab.image(), lab.network()

    def behind(mode):
        labels = {"com.docker.compose.service": SIDECAR}
        sidecar = lab.run(image, on=[network], labels=labels, cap_add=["NET_ADMIN"], environment={MODE: mode})
        return sidecar, lab.run(image, network_mode=f"container:{sidecar.id}", user="agent")

    def found(container, toml):
        return failing(report_of(container, task=harbor_task(tmp_path / "task", toml)))

    (sidecar, closed), (_, public) = behind("no-network"), behind("public")
    assert rules(leakaudit.preflight(closed, only="network")) == []
    assert rules(leakaudit.preflight(closed, only="network", user="root"), "medium") == OPEN
    assert found(closed, "") == []
    assert found(closed, '[agent]\nnetwork_mode = "public"\n') == OPEN
    assert found(closed, '[agent]\nnetwork_mode = "allowlist"\nallowed_hosts = ["github.com"]\n') == RELEASE
    assert found(public, '[agent]\nnetwork_mode = "no-network"\n') == []
    assert found(public, '[environment]\nnetwork_mode = "no-network"\n') == OPEN
    sidecar.kill()
    sidecar.wait()
    assert report_of(closed, only="network").verdict != "clean"


def test_the_compose_file_of_a_job_may_lie_outside_its_tasks(tmp_path, cli):
    own = {"environment/docker-compose.yaml": "services:\n  main: {env_file: [../../../outside.env]}\n"}
    harbor_task(tmp_path / "tasks" / "plain", "")
    harbor_task(tmp_path / "tasks" / "reaches-out", "", **own)
    job = "datasets: [{path: tasks}]\nenvironment: {extra_docker_compose: [net.yaml]}\n"
    write(tmp_path, {"job.yaml": job, "outside.env": "A=1\n", "root/etc/passwd": "root:x:0:0::/:/bin/sh\n"})

    def suite(task, mode):
        write(tmp_path, {"net.yaml": f"services:\n  main:\n    network_mode: {mode}\n"})
        flags = ["--image", f"rootfs:{tmp_path}/root", "--task", task, "--only", "network", "--no-cache"]
        return cli("suite", tmp_path / "job.yaml", *flags)

    assert suite("plain", "none").returncode == 0
    assert "net.yaml:3" in suite("plain", "bridge").stdout
    assert "outside" in suite("reaches-out", "none").stdout
