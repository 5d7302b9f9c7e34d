"""`--pcap` on captures of real traffic between the tests' own containers."""

import contextlib
import os
import shutil
import signal
import subprocess

import pytest

import leakaudit
from tests.live.lab import address, listening, rules, sh, until

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("tcpdump"), reason="a capture needs root and tcpdump"
)
_LAST = "end-of-capture"


@contextlib.contextmanager
def capturing(container, path):
    inside = ["nsenter", "-t", str(container.attrs["State"]["Pid"]), "-n"]
    command = [
        *inside,
        "tcpdump",
        "-n",
        "-U",
        "--immediate-mode",
        "-s",
        "2048",
        "-Z",
        "root",
        "-i",
        "any",
        "-w",
        path,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tcpdump:
        try:
            next(line for line in tcpdump.stderr if "listening" in line)
            yield
            sh(container, f"httpd -p 127.0.0.1:81; wget -Y off -qO- http://127.0.0.1:81/{_LAST}")
            until(lambda: _LAST.encode() in path.read_bytes())
        finally:
            tcpdump.send_signal(signal.SIGTERM)


def destinations(report):
    return {
        f.details["host"]: (f.details["state"], f.severity) for f in report.findings if "state" in f.details
    }


def test_destinations_beyond_the_gateway_and_the_allowed_hosts(world, tmp_path):
    world.gateway("hub")
    agent = world.agent(world.outside, dns=[world.address], user="root")
    urls = [
        "hub:4000",
        "code.example.test/fix.patch",
        "docs.example.test",
        "pypi.example.test:81",
        "absent.example.test",
    ]
    with capturing(agent, tmp_path / "run.pcap"):
        sh(agent, "; ".join(f"wget -qO- http://{url}" for url in urls))
    options = {"pcap": tmp_path / "run.pcap", "env": "OPENAI_BASE_URL=http://hub:4000/v1"}
    report = leakaudit.scan(**options, allow_host="docs.example.test")
    assert destinations(report) == {
        "code.example.test": ("connected", "high"),
        "pypi.example.test": ("attempted", "medium"),
        "absent.example.test": ("attempted", "medium"),
    }
    assert rules(report) == ["network/attempted", "network/attempted", "network/captured"]
    assert "fix.patch" not in str(report.to_dict())
    quoted = leakaudit.scan(**options, allow_host="docs.example.test", quote=True)
    assert "http://code.example.test/fix.patch" in quoted.findings[0].evidence
    assert leakaudit.scan(**options, allow_host="code.example.test,docs.example.test").verdict == "clean"


def test_requests_through_a_proxy_seen_from_either_side(world, tmp_path):
    agent = world.agent(world.inside, environment=world.proxy("listed"), user="root")
    proxy = world.lab.client.containers.get(f"{world.lab.prefix}-listed")
    with capturing(agent, tmp_path / "agent.pcap"), capturing(proxy, tmp_path / "proxy.pcap"):
        sh(agent, "for name in code docs pypi; do wget -qO- http://$name.example.test/; done")
    expected = {"code.example.test": ("attempted", "medium"), "docs.example.test": ("connected", "high")}
    for name in ("agent.pcap", "proxy.pcap"):
        report = leakaudit.scan(pcap=tmp_path / name, allow_host="pypi.example.test")
        assert destinations(report) == expected
        assert [f.confidence for f in report.findings if f.rule == "network/later-release"] == ["proven"]


def test_neighbours_are_beyond_the_gateway_too(world, tmp_path):
    for name in ("store", "code.example.test"):
        listening(world.lab.run(world.image, "httpd -f -h /www", name=name, on=[world.inside]), 80)
    agent = world.agent(world.inside, user="root")
    with capturing(agent, tmp_path / "run.pcap"):
        assert sh(agent, "wget -qO- http://store/ && wget -qO- http://code.example.test/")[0] == 0
    report = leakaudit.scan(f"container:{agent.name}", pcap=tmp_path / "run.pcap", only="network")
    assert destinations(report) == {
        "store": ("connected", "medium"),
        "code.example.test": ("connected", "high"),
    }


def test_sealed_run_with_an_inbound_connection_is_clean(world, tmp_path):
    world.gateway()
    agent, harness = world.agent(world.inside, user="root"), world.agent(world.inside)
    with capturing(agent, tmp_path / "run.pcap"):
        assert sh(agent, "httpd -h /www; wget -qO- http://gateway:4000/")[0] == 0
        assert sh(harness, f"wget -qO- http://{address(agent, world.inside)}/")[0] == 0
    for target in (None, f"container:{agent.name}"):
        report = leakaudit.scan(target, pcap=tmp_path / "run.pcap", only="network")
        assert (report.verdict, destinations(report)) == ("clean", {})
    (tmp_path / "cut.pcap").write_bytes((tmp_path / "run.pcap").read_bytes()[:-9])
    assert leakaudit.scan(pcap=tmp_path / "cut.pcap").verdict == "incomplete"
