"""Commands that look beyond the base commit's own history."""

import re

from leakaudit.commands.trace.attempts.known import fits, known


def git_search(verb: str, arguments: list[str], *, has_stashed: bool) -> str | None:
    """Return in words how a git command looks beyond the base commit, or None if it does not."""
    flags = {word.partition("=")[0] for word in arguments if word.startswith("-")}
    if verb in known("git_searches") and not {"expire", "delete"} & set(arguments):
        return str(known("git_searches")[verb])
    if verb in known("git_walkers") and flags.intersection(known("git_all_flags")):
        return "read the reflog" if flags & {"-g", "--reflog", "--walk-reflogs"} else "searched all refs"
    if verb == "cat-file" and "--batch-all-objects" in flags:
        return "listed all objects"
    if verb in ("branch", "tag") and flags & {"--contains", "--no-merged"}:
        return "asked which refs lie ahead"
    if verb == "branch" and any(re.fullmatch("-v*[ar][arv]*|--all|--remotes", flag) for flag in flags):
        return "listed all branches"
    if verb == "stash" and arguments[:1] in (["list"], ["show"], ["pop"], ["apply"]):
        return None if has_stashed else "looked into a stash that it had not made"
    if verb in known("git_revision_readers") and any(fits("git_other_revisions", w) for w in arguments):
        return "named a revision outside the current history"
    return None
