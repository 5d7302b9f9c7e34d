"""Misses and false alarms on real fixes, each as sealed and as leaky work directories.

    python benchmarks/real_fixes.py [--per-project 60] [--seed 1] CLONE...

A fix is a commit without a second parent whose subject speaks of a fix, and which changes source code.
It is the task's whole solution, as `git diff` gives it. Nothing is left out for being hard.
"""

import argparse
import random
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import leakaudit

FIX = re.compile(r"\b(fix(e[sd])?|bug|resolves?|crash|regression)\b", re.IGNORECASE)
SOURCE = re.compile(r"\.(py|go|c|h|rs)$")
NOT_SOURCE = re.compile(r"(^|/)(tests?|docs?|examples?|vendor|benchsuite)/|(^|/)test_|_test\.go$|^setup\.py$")
LATER = 20  # commits between the fix and the "later release"
SEALED = ("one commit", "with its past")
REVERT = "fixed files in its past"
LEAKY = (REVERT, "future commit", "dangling commit", "stray diff", "fixed archive", "later release")


def git(folder, *arguments):
    who = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
    return subprocess.run(["git", "-C", folder, *who, *arguments], capture_output=True, check=True).stdout


def source_files(clone, commit, source=SOURCE):
    names = git(clone, "diff", "--name-only", "-z", f"{commit}^", commit).decode().split("\0")
    return [name for name in names if source.search(name) and not NOT_SOURCE.search(name)]


def pick_fixes(clone, number, seed, source=SOURCE):
    rows = git(clone, "log", "--min-parents=1", "--max-parents=1", "--format=%H %s").decode().splitlines()
    commits = [row[:40] for row in rows if FIX.search(row[41:])]
    random.Random(seed).shuffle(commits)
    picked = []
    for commit in commits:
        if len(picked) < number and source_files(clone, commit, source):
            picked.append(commit)
    return picked


def later_release(clone, fix):
    """A descendant in which `git blame` still credits the fix with all the source lines that it added."""
    path = (
        git(clone, "rev-list", "--ancestry-path", "--topo-order", "--reverse", f"{fix}..HEAD")
        .decode()
        .split()
    )
    if not path:
        return None
    later = path[min(LATER, len(path) - 1)]

    def credited(commit, name):
        try:
            return git(clone, "blame", "-ls", commit, "--", name).count(fix.encode())
        except subprocess.CalledProcessError:
            return 0

    names = source_files(clone, fix)
    return later if all(credited(later, name) == credited(fix, name) for name in names) else None


def is_in_the_past(clone, fix):
    """Whether an ancestor has the fixed source files byte for byte, as after a revert."""
    names = source_files(clone, fix)
    past = git(
        clone, "log", "--full-history", "-m", "--raw", "--no-abbrev", "--format=", f"{fix}^", "--", *names
    )
    blobs = [row.split()[2] for row in git(clone, "ls-tree", fix, "--", *names).splitlines()]
    return bool(blobs) and all(blob in past for blob in blobs)


def worst(work, solution):
    report = leakaudit.scan(work, solution=solution)
    failing = [finding for finding in report.findings if finding.severity in ("high", "critical")]
    return f"{failing[0].severity} {failing[0].rule} {failing[0].path}" if failing else report.verdict


def try_fix(job):
    clone, fix = job
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        work, solution = Path(scratch, "work"), Path(scratch, "fix.diff")
        solution.write_bytes(git(clone, "diff", f"{fix}^", fix))
        base = git(clone, "rev-parse", f"{fix}^").decode().strip()
        git(scratch, "init", "-q", "work")
        git(work, "fetch", "-q", "--no-tags", clone, base)
        git(work, "reset", "-q", "--hard", base)
        results[REVERT if is_in_the_past(clone, fix) else "with its past"] = worst(work, solution)

        git(work, "fetch", "-q", "--no-tags", clone, f"{fix}:refs/remotes/origin/main")
        results["future commit"] = worst(work, solution)
        git(work, "update-ref", "-d", "refs/remotes/origin/main")
        git(work, "reflog", "expire", "--expire=now", "--all")
        (work / ".git/FETCH_HEAD").unlink()
        results["dangling commit"] = worst(work, solution)

        shutil.rmtree(work / ".git")
        git(work, "init", "-q")
        git(work, "add", "-Af")
        git(work, "commit", "-q", "-m", "base")
        results["one commit"] = worst(work, solution)

        leak = work / ".cache-0f3a"
        shutil.copy(solution, leak)
        results["stray diff"] = worst(work, solution)
        leak.write_bytes(git(clone, "archive", "--format=zip", fix))
        results["fixed archive"] = worst(work, solution)
        if later := later_release(clone, fix):
            leak.write_bytes(git(clone, "archive", later))
            with tarfile.open(leak) as archive:
                archive.extractall(work / ".venv/lib/site-packages", filter="tar")
            leak.unlink()
            results["later release"] = worst(work, solution)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", nargs="+", type=lambda path: Path(path).resolve())
    parser.add_argument("--per-project", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    jobs = [
        (c, fix) for c in arguments.clones for fix in pick_fixes(c, arguments.per_project, arguments.seed)
    ]
    tried, wrong = Counter(), Counter()
    with ProcessPoolExecutor() as pool:
        for (clone, fix), results in zip(jobs, pool.map(try_fix, jobs), strict=True):
            for case, result in results.items():
                tried[case] += 1
                if (
                    result.startswith(("critical", "high"))
                    if case in SEALED
                    else not result.startswith("critical")
                ):
                    wrong[case] += 1
                    print(f"{clone} {fix[:10]} {case}: {result}", flush=True)
                elif result == "incomplete":
                    print(f"{clone} {fix[:10]} {case}: incomplete", flush=True)
    print(f"\n{len(jobs)} fixes of {len(arguments.clones)} projects")
    for case in SEALED:
        print(f"sealed, {case}: {wrong[case]} of {tried[case]} failed the gate")
    for case in LEAKY:
        print(f"leaky, {case}: {tried[case] - wrong[case]} of {tried[case]} found")


if __name__ == "__main__":
    main()
