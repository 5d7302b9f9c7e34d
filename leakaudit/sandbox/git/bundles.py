"""A bundle, or a pack outside any store, as a repository of its own."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from leakaudit.core import limits
from leakaudit.sandbox.files import Files
from leakaudit.sandbox.git.repository import GitFailed, Repository
from leakaudit.sandbox.git.stores import Refs


@dataclass(frozen=True)
class ForeignPack:
    repository: Repository
    refs: Refs
    start: int  # of the pack, after a bundle's header
    thin: bool  # it needs the lender's objects


def open_foreign_pack(path: str, files: Files, scratch: Path, lender: Repository | None) -> ForeignPack:
    with open(path, "rb", buffering=0) as file:
        head = file.read(limits.WHOLE_FILE)
        start = 0 if head.startswith(b"PACK") else head.find(b"\n\nPACK") + 2
        header = head[:start].decode(errors="replace")
        refs = Refs(
            named={name: sha for sha, name in re.findall(r"(?m)^([0-9a-f]{40,64}) (\S+)$", header)},
            partial="\n@filter=" in header,
        )
        if header:
            needs = re.findall(r"(?m)^-([0-9a-f]{40,64})", header)
            guesses = [("\n@object-format=sha256" in header, bool(lender and lender.resolve(needs)))]
        else:  # a pack says neither which hash it uses nor whether it is thin, as a fetch leaves it
            guesses = [(False, False), (True, False)]
            if lender:
                guesses.append((lender.algorithm == "sha256", True))
        failures = []
        for sha256, thin in guesses:
            repository = Repository(files, scratch, sha256=sha256)
            if lender and thin:
                repository.borrow_from(lender)
            file.seek(start)
            try:
                repository.add_foreign_pack(file)
                return ForeignPack(repository, replace(refs, sha256=sha256), start, thin)
            except GitFailed as error:
                failures.append(error)
        raise failures[0]
