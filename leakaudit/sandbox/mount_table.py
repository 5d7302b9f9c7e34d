"""The mounts of a running process, as /proc/PID/mountinfo lists them."""

import os
import re
from dataclasses import dataclass

from leakaudit.core.rulebook import knowledge


@dataclass(frozen=True)
class MountPoint:
    place: str
    file_system: str
    device: str
    folder: str  # the part of the file system that is mounted
    read_only: bool

    @property
    def is_in_memory(self) -> bool:
        return self.file_system in ("tmpfs", "ramfs")

    @property
    def is_kernel_view(self) -> bool:
        """Whether the kernel makes its files up, so that nobody can have put one there."""
        return self.file_system in knowledge("mounts")["kernel_file_systems"]


def mount_table(text: bytes) -> list[MountPoint]:
    """Return the mounts in order: of several at one place, the last is the one that is seen."""
    mounts = []
    for line in os.fsdecode(text).split("\n"):
        own, separator, of_file_system = line.partition(" - ")
        fields = [re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), each) for each in own.split(" ")]
        if separator and len(fields) >= 6:
            _, _, device, folder, place, flags = fields[:6]
            kind = of_file_system.partition(" ")[0]
            mounts.append(MountPoint(place, kind, device, folder, "ro" in flags.split(",")))
    return mounts
