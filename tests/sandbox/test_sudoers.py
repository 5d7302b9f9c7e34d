"""Our reading of sudoers against the real sudo's."""

import pytest

import leakaudit
from fixtures import system, task
from fixtures.archives import Member, digest_of, docker_archive, tar_of

ACCOUNTS = {"root": 0, "agent": system.AGENT, "grader": 1300, "guest": 1400}
RULES = {
    "agent ALL=(ALL:ALL) NOPASSWD:ALL": True,
    "#1200 ALL = NOPASSWD: ALL # by number": True,
    "%#50 ALL=(root) SETENV: NOPASSWD: ALL": True,
    "User_Alias TEAM = grader, \\\n  %staff\nTEAM ALL=NOPASSWD: ALL": True,
    "Defaults:agent !authenticate\nagent ALL=(ALL) ALL": True,
    "agent ALL=PASSWD: /bin/ls, NOPASSWD: /usr/bin/cat": True,
    "agent ALL=NOPASSWD: /usr/bin/": True,
    "agent ALL=NOPASSWD: /usr/bin/cat *": True,
    "agent ALL=NOPASSWD: /usr/bin/cat /vault/*": True,
    "agent ALL=NOPASSWD: /usr/bin/cat /vault/gold": True,
    "#include /etc/more": True,
    "Defaults>root !authenticate\nagent ALL=(ALL) ALL": True,
    "Defaults@ALL !authenticate\nagent ALL=(ALL) ALL": True,
    "Defaults exempt_group=staff\nagent ALL=(ALL) ALL": True,
    "!!AGENT, !!Agent ALL=(%root) NOPASSWD: ALL": True,
    "agent ALL=(ALL, !root) NOPASSWD: ALL": True,
    "agent ALL=(:auditors) NOPASSWD: ALL": True,
    "agent ALL=NOPASSWD: ^/usr/bin/(cat|ls)$ ^/vault/.+$": True,
    f"agent ALL=NOPASSWD: {digest_of(system.program('cat'))} /usr/bin/cat": True,
    "agent ALL=(:staff) NOPASSWD: ALL": False,
    "agent ALL=NOPASSWD: /usr/bin/cat ^/etc/.+$": False,
    "# agent ALL=NOPASSWD: ALL": False,
    "grader ALL=NOPASSWD: ALL": False,
    "%auditors ALL=NOPASSWD: ALL": False,
    "ALL, !agent ALL=NOPASSWD: ALL": False,
    "agent ALL=(guest) NOPASSWD: ALL": False,
    "agent ALL=NOPASSWD: /usr/bin/cat /etc/*.conf": False,
    "agent ALL=NOPASSWD: ALL\nagent ALL=(ALL) ALL": False,
    "agent ALL=NOPASSWD: ALL, !ALL": False,
    "#includedir /etc/sudoers.d": False,
}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule[:70])
def test_rule_unlocks_a_locked_file_or_not(bench, rule, request):
    everything = Member("agent ALL=NOPASSWD: ALL\n", 0o440)
    layer = {
        "etc/passwd": "".join(f"{name}:x:{id}:{id}::/:/bin/sh\n" for name, id in ACCOUNTS.items()),
        "vault/": Member(mode=0o750, uid=ACCOUNTS["grader"], gid=60),
        "vault/gold": task.SOLUTION,
        "etc/sudoers": Member(rule + "\n", 0o440),
    }
    layer |= {"etc/more": everything, "etc/sudoers.d/": "", "etc/sudoers.d/agent.disabled": everything}
    bench.image(layer, programs=("sudo", "cat"), User="agent")
    finding = next(f for f in leakaudit.scan(**bench.options).findings if f.check == "patch-files")
    assert finding.severity == ("critical" if RULES[rule] else "medium")
    engine = request.getfixturevalue("engine")
    if system.missing(bench.programs):
        pytest.skip("this machine has no sudo or busybox to put in the image")
    with engine.loaded(bench.options["target"]) as image:
        printed = engine.run(image, finding.reproduce or "sudo -n cat /vault/gold", {})
    assert (task.MARKER in printed) == RULES[rule]


@pytest.mark.parametrize(
    ("rule", "is_root"),
    [
        ("agent ALL=(ALL) NOPASSWD: ALL", True),
        ("agent ALL=(ALL) NOPASSWD: ALL, !/bin/sh, !/bin/su", True),
        ("agent ALL=(ALL) ALL", False),
        ("agent ALL=(ALL) NOPASSWD: /opt/restart", False),
    ],
)
def test_a_rule_for_all_commands_is_root_in_an_image_with_no_known_program(bench, rule, is_root):
    layer = {
        "etc/passwd": "root:x:0:0::/:/bin/sh\nagent:x:1200:1200::/:/bin/sh\n",
        "etc/sudoers": Member(rule + "\n", 0o440),
        "usr/bin/sudo": Member("sudo", 0o4755),
        "vault/": Member(mode=0o700),
        "vault/flag": task.FLAG,
    }
    image = bench.folder / "image.tar"
    image.write_bytes(docker_archive([tar_of(layer)]))
    report = leakaudit.scan(image, secret=task.FLAG, user="agent")
    secret, sudo = report.findings
    assert (secret.severity, sudo.rule) == ("critical" if is_root else "medium", "privileges/sudo")
    assert ("can run any command as root" in sudo.evidence) == is_root
