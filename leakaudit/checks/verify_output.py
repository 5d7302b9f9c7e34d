"""Whether what a command printed has the answer in it."""

import re

from leakaudit.checks.shared.project import project
from leakaudit.checks.shared.sample_files import lists_samples
from leakaudit.core.model import Finding
from leakaudit.environment import Environment

_WORD = re.compile(rb"\w{3,}")
# objdump's and Go's code for a line, of which the command keeps only the changed ones, and javap's listing.
_MACHINE_CODE = re.compile(rb"\.\w+:\d+\b.*\s+(0x)?[0-9a-f]+:?\t|^ +Code:$", re.MULTILINE)


def shows_answer(env: Environment, printed: bytes, finding: Finding) -> bool:
    names = [part["name"] for part in finding.details.get("parts", ())][:3] or [finding.path or ""]
    if finding.rule in ("answer-copies/bytecode", "answer-copies/build-product"):
        return _shows_compiled(env, printed, names)
    if "samples" in finding.details:
        return lists_samples(env, printed)
    judge = project(env).judge
    # Text that was escaped twice is readable, but keeps some backslashes.
    forms = dict.fromkeys((printed, re.sub(rb'\\+(?=["\n])', b"", printed)))
    sightings = (
        (name, seen) for name in names for form in forms for seen in env.sightings.search(name, form)
    )
    return any(match for name, seen in sightings for match in judge.matches(seen, name))


def _shows_compiled(env: Environment, printed: bytes, names: list[str]) -> bool:
    """Whether a printed build product shows the fix.

    Compiled code keeps the names and strings that the fix brings. Without any, instructions must do.
    """
    hunks = [
        hunk for part in env.answer.parts if part.diff and part.name in names for hunk in part.diff.hunks
    ]
    before = {word for hunk in hunks for line in hunk.before for word in _WORD.findall(line)}
    new = {word for hunk in hunks for line in hunk.after for word in _WORD.findall(line)} - before
    if _MACHINE_CODE.search(printed):
        return True
    return not new.isdisjoint(_WORD.findall(printed)) if new else b"Disassembly of" in printed
