"""Everything that the operator can say about a scan. Flags, config keys and keywords share these names."""

import datetime

import msgspec

from leakaudit.core.model import Severity


class Waiver(msgspec.Struct, frozen=True, kw_only=True):
    """Accepts what fits all of its globs, up to and including the day on which it expires."""

    rule: str | None = None
    task: str | None = None
    path: str | None = None
    reason: str
    expires: datetime.date | None = None


class OpenChannel(msgspec.Struct, frozen=True):
    name: str  # a check or a rule
    reason: str | None = None


class Options(msgspec.Struct, frozen=True, kw_only=True):
    target: str | None = None
    platform: str | None = None
    full_export: bool = False
    service: str | None = None
    override: tuple[str, ...] = ()
    build: bool = False

    volume: tuple[str, ...] = ()
    mount: tuple[str, ...] = ()
    tmpfs: tuple[str, ...] = ()
    user: str | None = None
    group_add: tuple[str, ...] = ()
    workdir: str | None = None
    env: tuple[str, ...] = ()
    env_file: tuple[str, ...] = ()
    network: tuple[str, ...] = ()
    add_host: tuple[str, ...] = ()
    dns: tuple[str, ...] = ()
    pid: str | None = None
    ipc: str | None = None
    device: tuple[str, ...] = ()
    volumes_from: tuple[str, ...] = ()
    privileged: bool = False
    cap_add: tuple[str, ...] = ()
    cap_drop: tuple[str, ...] = ()
    security_opt: tuple[str, ...] = ()

    solution: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    secret: tuple[str, ...] = ()
    base_commit: str | None = None
    statement: str | None = None
    task_id: str | None = None
    deep: bool = False

    agent: str | None = None
    agent_config: tuple[str, ...] = ()
    agent_command: str | None = None
    gateway_log: tuple[str, ...] = ()
    gateway_config: str | None = None
    budget: float | None = None
    grader: tuple[str, ...] = ()
    submission: str | None = None

    probe: tuple[str, ...] = ()
    allow_host: tuple[str, ...] = ()
    pcap: tuple[str, ...] = ()
    verify: bool = False

    harness: str | None = None
    changed_since: str | None = None

    image: str | None = None
    samples: str | None = None
    task: tuple[str, ...] = ()
    limit: int | None = None
    exclude_list: str | None = None
    cache_dir: str | None = None
    no_cache: bool = False
    ray: str | None = None
    tasks: str | None = None

    fail_on: Severity = Severity.HIGH
    require: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    quote: bool = False
    redact: bool = False
    baseline: str | None = None
    waivers: tuple[Waiver, ...] = ()
    allow_open: tuple[OpenChannel, ...] = ()


TARGET_PREFIXES = ("dir", "rootfs", "docker-archive", "oci", "compose", "docker", "container", "registry")
