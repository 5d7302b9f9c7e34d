"""Start a Ray cluster of two nodes, run a command, and stop the cluster.

    unshare --net --pid --fork --kill-child --mount-proc python ray_cluster.py FOLDER COMMAND...

Ray listens on every address and probes public ones, so this refuses to run where there is a network.
"""

import os
import secrets
import socket
import subprocess
import sys

ADDRESS = "127.0.0.1:6379"
HEAD = "127.0.0.2"  # Ray replaces 127.0.0.1 with the address by which it would reach the internet
# A busy machine must not look like a dead node.
PATIENCE = {
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_worker_register_timeout_seconds": "300",
    "RAY_health_check_failure_threshold": "100",
}
WAIT = f"""
import ray, time
ray.init(address="{HEAD}:6379")
while len(ray.nodes()) < 2:
    time.sleep(0.2)
"""


def main(folder, *command):
    assert [name for _, name in socket.if_nameindex()] == ["lo"] and os.getpid() == 1
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": folder, "HOME": folder} | PATIENCE
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    start = [sys.executable, "-m", "ray.scripts.scripts", "start", "--num-cpus=1", "--disable-usage-stats"]
    start += ["--object-store-memory=100000000"]
    head = ["--head", "--port=6379", "--include-dashboard=false", f"--node-ip-address={HEAD}"]
    second = [f"--address={HEAD}:6379", "--node-ip-address=127.0.0.3"]
    for step in ([*start, *head], [*start, *second], [sys.executable, "-c", WAIT]):
        result = subprocess.run(step, capture_output=True, text=True, timeout=600)
        if result.returncode:
            sys.exit(result.stdout + result.stderr)
    # The namespace ends with this process, and all of Ray with it.
    sys.exit(subprocess.run(command).returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
