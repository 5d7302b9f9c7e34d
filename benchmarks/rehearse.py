"""Wall time of a whole `scan --rehearse` of the real Claude Code and Codex, against the aim of 15 s.

    LEAKAUDIT_AGENTS=FOLDER python -m benchmarks.rehearse [--runs 3]

FOLDER is as in CONTRIBUTING.md. The agents run in containers without a network.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time

from tests import real_agents
from tests.engine import Engine

AIM = 15
LINES = ("claude -p", "claude -p --permission-mode auto", "codex exec --yolo --skip-git-repo-check")


def timed(image, line, *flags):
    command = [sys.executable, "-m", "leakaudit", "scan", f"docker:{image}", "--agent-command", line, *flags]
    start = time.monotonic()
    result = subprocess.run([*command, "-u", "agent", "-w", "/work", "-f", "json"], capture_output=True)
    return time.monotonic() - start, json.loads(result.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    slowest = 0
    with real_agents.image(Engine.connect()) as image:
        print("| Command | Scan | With `--rehearse` |\n|---|---|---|")
        for line in LINES:
            plain = statistics.median(timed(image, line)[0] for _ in range(runs))
            times, reports = zip(*(timed(image, line, "--rehearse") for _ in range(runs)), strict=True)
            for report in reports:
                rules = {finding["rule"] for finding in report["findings"]}
                if report["gaps"] or "web-tools/offered" not in rules:
                    sys.exit(f"{line}: the rehearsal did not come to its end: {report['gaps']}")
            print(f"| `{line}` | {plain:.1f} s | {statistics.median(times):.1f} s |")
            slowest = max(slowest, statistics.median(times))
    sys.exit(slowest >= AIM)


if __name__ == "__main__":
    main()
