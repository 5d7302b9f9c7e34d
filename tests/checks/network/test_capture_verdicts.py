"""What a capture that shows too little does to the verdict."""

import leakaudit
from tests.checks.network.capture_packets import PROXY, SERVER, Connection, framed, get, pcap, status


def scan(folder, packets, **options):
    (folder / "run.pcap").write_bytes(pcap(framed(packets)))
    return leakaudit.scan(pcap=folder / "run.pcap", **options)


def test_a_capture_without_packets_does_not_pass(tmp_path):
    assert scan(tmp_path, []).verdict == "incomplete"


def test_a_connection_older_than_the_capture_is_known_by_its_address(tmp_path):
    assert scan(tmp_path, Connection().send(b"\x17\3\3 data"), allow_host=SERVER).verdict == "clean"


def test_a_tunnel_older_than_the_capture_hides_its_destination(tmp_path):
    packets = Connection(PROXY, 3128).send(b"\x17\3\3 data")
    report = scan(tmp_path, packets, allow_host=PROXY, env=f"https_proxy=http://{PROXY}:3128")
    assert report.verdict == "incomplete"


def test_a_path_is_only_quoted_and_another_port_is_new_content(tmp_path):
    def fetch(port):
        return Connection(port=port).talk(get("/commit/the-fix.patch"), status(200))

    known, wider = scan(tmp_path, fetch(80)), scan(tmp_path, fetch(80) + fetch(8080))
    assert "the-fix" not in str(known.to_dict())
    assert "the-fix" in scan(tmp_path, fetch(80), quote=True).findings[0].evidence
    assert set(known.findings[0].content) < set(wider.findings[0].content)
