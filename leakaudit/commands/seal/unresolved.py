"""What was wrong with a file of the original is still wrong with its unchanged copy."""

import posixpath
from collections.abc import Iterator

from leakaudit.commands.seal.plan import SealPlan
from leakaudit.core.examination import Examination
from leakaudit.core.model import Finding, Gap

_OF_FILES = ("answer-copies", "patch-files")


def unresolved(plan: SealPlan, copy: Examination, *, is_squashed: bool) -> Iterator[Gap]:
    """Yield a gap for each such fault that the audit of the copy no longer sees.

    That audit trusts what the base commit tracks, and a squash puts later files into the base.
    """
    results = [*copy.remarks, *(result for run in copy.checks.values() for result in run.results)]
    unread = {result.path for result in results if isinstance(result, Gap)}
    for gap in plan.before.gaps:
        if gap.path not in unread and _is_unchanged_file(plan, gap.path):
            yield Gap(gap.reason, gap.path)
    fail_on = plan.before.fail_on
    failing = {result.path for result in results if isinstance(result, Finding) and result.fails(fail_on)}
    for finding in plan.before.findings if is_squashed else ():
        is_lost = finding.check in _OF_FILES and finding.fails(fail_on) and finding.path not in failing
        if is_lost and _is_unchanged_file(plan, finding.path):
            reason = (
                f"it failed {finding.rule} in the original and is unchanged: remove it, or give it a waiver"
            )
            yield Gap(reason, finding.path)


def _is_unchanged_file(plan: SealPlan, shown: str | None) -> bool:
    files = plan.env.files
    node = shown and files.tree.resolve(posixpath.join(files.workdir, shown), follow=False)
    if not node or node.children is not None or not plan.is_unchanged(node):
        return False
    return node.path not in plan.changes  # a link that was turned to the copy
