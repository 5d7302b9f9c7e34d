"""Build a small root file system, scan it with the web-tools check, and sum the report up."""

import json
from pathlib import Path

import leakaudit

PASSWD = "root:x:0:0::/root:/bin/sh\nagent:x:4321:4321::/home/agent:/bin/sh\n"


def write(folder: Path, files: dict) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = folder / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def scan(tmp_path: Path, files: dict | None = None, *, given: dict | None = None, **options):
    """`files` are in the sandbox, whose workdir is /app; `given` are the operator's."""
    root = write(tmp_path / "root", {"/etc/passwd": PASSWD, "/app/.git/keep": "", **(files or {})})
    host = write(tmp_path / "host", given or {})
    options = {"workdir": "/app", "agent_config": [host / name for name in given or ()], **options}
    return leakaudit.scan(f"rootfs:{root}", only="web-tools", **options)


def reported(report, severity: str = "high") -> set[str]:
    """The tools and servers in findings of one severity."""
    findings = [finding for finding in report.findings if finding.severity == severity]
    return {name for f in findings for name in f.details.get("tools") or [f.details["server"]]}


def opened(tmp_path: Path, files: dict | None = None, **options) -> set[str]:
    report = scan(tmp_path, files, **options)
    assert not report.gaps
    return reported(report)


def status(report) -> str:
    return next(check.status for check in report.checks if check.id == "web-tools")
