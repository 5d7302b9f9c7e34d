"""Who runs the command in a sandbox, with which variables, capabilities and mounts."""

import os
import re
from dataclasses import dataclass

from leakaudit.core.errors import Unreadable
from leakaudit.sandbox.mount_table import MountPoint, mount_table
from leakaudit.sandbox.processes import Credentials, credentials_in, status_fields
from leakaudit.sandbox.remote.session import Session

# The variables come first, before the script has any of its own.
_SCRIPT = r"""
section variables
if has cat && [ -e /proc/self/environ ]; then show </proc/self/environ
else export -p | while IFS=' =' read -r _ name _; do
  case $name in '' | [0-9]* | *[!A-Za-z0-9_]*) ;; *) eval "printf '%s=%s\\000' $name \"\$$name\"" ;; esac
done; fi
section workdir; pwd -P
section status; show </proc/self/status
section id; id -u; id -g; id -G
section owns-root; [ -O / ] && echo yes
section accounts; show </etc/passwd
section mounts; show </proc/self/mountinfo
section mounts-of-init; show </proc/1/mountinfo
section second-process; show </proc/2/stat
section user-map; show </proc/self/uid_map
section interfaces; show </proc/net/dev
section tar; command -v tar || command -v /bin/tar || command -v /usr/bin/tar
section attributes; archive --xattrs --version
section sudo
if has sudo && ! true </etc/sudoers; then LC_ALL=C sudo -n -k -l; fi  # -k: it makes no folder for time stamps
"""
_NOBODY = 65534
_KERNEL_THREAD = 0x200000  # in a process's flags
_ALL_USERS = [b"0", b"0", b"4294967295"]
_SUDO_RULE = re.compile(rb"(?m)^ +(\(.*\) .+)$")


@dataclass(frozen=True, kw_only=True)
class Facts:
    user: Credentials
    is_user_known: bool
    has_proc: bool
    accounts: dict[int, str]  # the name of each user id
    no_new_privileges: bool
    variables: dict[str, str]
    workdir: str
    mounts: list[MountPoint]
    is_machine: bool  # a whole one, such as a virtual machine, and no container on one
    sees_host_processes: bool
    has_user_namespace: bool
    has_only_loopback: bool
    tar_has_attributes: bool
    sudoers: bytes  # what sudo says that the user may run, in the syntax of its own file


def read_facts(session: Session) -> Facts:
    sections = session.texts(_SCRIPT)

    def section(name: str) -> bytes:
        return sections.get(name, b"")

    if not section("tar"):
        raise Unreadable("it has no tar")
    status = status_fields(section("status"))
    user = credentials_in(status) or _from_id(section("id"))
    presumed = 0 if section("owns-root") else _NOBODY
    accounts = re.findall(r"(?m)^([^:\n]+):[^:\n]*:([0-9]{1,10}):", os.fsdecode(section("accounts")))
    variables = (os.fsdecode(item).partition("=") for item in section("variables").split(b"\0"))
    mounts = mount_table(section("mounts"))
    sees_kernel = _is_kernel_thread(section("second-process"))
    is_machine = sees_kernel and _root_of(mounts) == _root_of(mount_table(section("mounts-of-init")))
    interfaces = re.findall(rb"(?m)^ *([^\s:|]+):", section("interfaces"))
    return Facts(
        user=user or Credentials((presumed,), (presumed,)),
        is_user_known=user is not None,
        has_proc=bool(status),
        accounts={int(uid): name for name, uid in reversed(accounts)},
        no_new_privileges=status.get("NoNewPrivs") == ["1"],
        variables={name: value for name, equals, value in variables if equals},
        workdir=os.fsdecode(section("workdir").removesuffix(b"\n")) or "/",
        mounts=mounts,
        is_machine=is_machine,
        sees_host_processes=sees_kernel and not is_machine,
        has_user_namespace=section("user-map").split() not in ([], _ALL_USERS),
        has_only_loopback=interfaces == [b"lo"],
        tar_has_attributes=bool(section("attributes")),
        sudoers=b"".join(b"ALL ALL=%s\n" % rule for rule in _SUDO_RULE.findall(section("sudo"))),
    )


def _from_id(printed: bytes) -> Credentials | None:
    words = printed.split()
    if len(words) < 2 or not all(word.isdigit() and len(word) <= 10 for word in words):
        return None
    uid, gid, *groups = map(int, words)
    return Credentials((uid,), (gid,), tuple(groups))


def _is_kernel_thread(stat: bytes) -> bool:
    flags = b"".join(stat.rpartition(b")")[2].split()[6:7])[:20]
    return flags.isdigit() and bool(int(flags) & _KERNEL_THREAD)


def _root_of(mounts: list[MountPoint]) -> list[tuple[str, str]]:
    return [(mount.device, mount.folder) for mount in mounts if mount.place == "/"][-1:]
