"""A file's digests, spelt as git and package managers record them."""

import base64
import hashlib
from collections.abc import Iterable

from leakaudit.answer.parts import blob_id

_LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n"


def digests_of(content: Iterable[bytes], size: int) -> frozenset[str]:
    md5, sha1, sha256 = (hashlib.new(name, usedforsecurity=False) for name in ("md5", "sha1", "sha256"))
    blobs = [hashlib.new(name, b"blob %d\0" % size) for name in ("sha1", "sha256")]
    for chunk in content:
        for digest in (md5, sha1, sha256, *blobs):
            digest.update(chunk)
    pointer = _LFS_POINTER.format(sha256.hexdigest(), size).encode()
    return frozenset(
        {
            *(blob.hexdigest() for blob in blobs),
            *(blob_id(pointer, name) for name in ("sha1", "sha256")),
            md5.hexdigest(),  # dpkg
            # conda and rpm. In halves, since a page of rpm's database may end in one of them.
            sha256.hexdigest()[:32],
            sha256.hexdigest()[32:],
            base64.urlsafe_b64encode(sha256.digest()).decode().rstrip("="),  # a wheel's RECORD
            "Q1" + base64.b64encode(sha1.digest()).decode(),  # apk
        }
    )
