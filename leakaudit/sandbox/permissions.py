"""The kernel's check of one file's mode and POSIX ACL."""

import struct

from leakaudit.core.tar import Entry
from leakaudit.sandbox.accounts import Identity

READ, WRITE, SEARCH = 4, 2, 1
_RULE = struct.Struct("<HHI")  # tag, bits, id
_NAMED_USER, _OWNING_GROUP, _NAMED_GROUP, _MASK = 2, 4, 8, 16


def granted(entry: Entry, who: Identity) -> int:
    """The bits that `who` has without any capability."""
    if entry.uid == who.uid:
        return entry.mode >> 6 & 7
    mask, others = entry.mode >> 3 & 7, entry.mode & 7
    # With an ACL the mode's group bits are its mask, and the kernel passes over one whose mask is empty.
    rules = list(_RULE.iter_unpack(entry.acl[4:])) if mask and len(entry.acl) % _RULE.size == 4 else []
    if not any(tag == _MASK for tag, _, _ in rules):
        return mask if entry.gid in who.gids else others
    groups = None
    for tag, bits, number in rules:
        if tag == _NAMED_USER and number == who.uid:
            return int(bits & mask)
        if {_OWNING_GROUP: entry.gid, _NAMED_GROUP: number}.get(tag) in who.gids:
            groups = (groups or 0) | bits
    return others if groups is None else groups & mask
