"""What the agent's containers mount from the host."""

import posixpath
import re
from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from leakaudit.commands.repo.files import Checkout
from leakaudit.commands.repo.launch.knowledge import word_in
from leakaudit.commands.repo.launch.model import Said, Start
from leakaudit.commands.repo.launch.verdicts import Verdicts
from leakaudit.commands.repo.roles import words
from leakaudit.core.rulebook import known_pattern
from leakaudit.sandbox.mounts import is_engine_socket

_CURRENT = re.compile(r"\.|\$\(pwd\)|\$\{?(PWD|CURDIR|os_getcwd|Path_cwd|(REPO|PROJECT)_(ROOT|DIR))\}?", re.I)
_HOME = re.compile(r"~|\$\{?(HOME|Path_home)\}?")


def split_mount(said: Said) -> tuple[str, str]:
    source, *rest = re.split(r":(?![^{]*\})", said.text[:1000])
    return (source.rstrip("/") or source), "".join(rest[:1])


def mounts_engine_socket(said: Said) -> bool:
    """Return whether a mount gives an engine's socket. Its target tells where its source is not known."""
    source, target = split_mount(said)
    return is_engine_socket(source) or (target.endswith(".sock") and is_engine_socket(target))


def judge_mounts(
    starts: Sequence[Start],
    checkout: Checkout,
    task_folders: Sequence[str],
    answers: GitIgnoreSpec,
    verdicts: Verdicts,
) -> None:
    """`answers` are the names that benchmarks give to solutions and graders."""
    for start in starts:
        mounts = [said for said in start.all("mount") if not mounts_engine_socket(said)]
        judged = [_judge(start, said, checkout, task_folders, answers, verdicts) for said in mounts]
        if start.partial or any(judged) or start.role.who != "agent":
            continue
        if start.unknown_arguments or mounts:
            verdicts.undecided(start.place, "what is mounted is only known at run time: pass it to `scan -v`")
        else:
            verdicts.clear(start.place, "mounts nothing", start.role)


def _judge(
    start: Start,
    said: Said,
    checkout: Checkout,
    task_folders: Sequence[str],
    answers: GitIgnoreSpec,
    verdicts: Verdicts,
) -> bool:
    source, target = split_mount(said)

    def leak(rule: str, why: str, held: Sequence[str] = ()) -> bool:
        doubt = said.condition and f"that holds if {said.condition}"
        evidence = f"{start.how} mounts {source}{f' at {target}' if target else ''}{why}"
        key = f"{start.name} {target}"
        verdicts.leak(rule, said.place, evidence, start.role, key, doubt=doubt, content=[source, *held])
        return True

    if source and (known_pattern("mounts", "host_system").fullmatch(source) or _HOME.fullmatch(source)):
        return source not in ("/dev", "/sys") and leak("mounts/host-system", "")
    first, _, rest = source.partition("/")
    folder = posixpath.normpath(rest if _CURRENT.fullmatch(first) else source) if source else "/"
    if folder == "." or folder in checkout.folders:
        prefix = "" if folder == "." else f"{folder}/"
        inside = (path for path in checkout.files if path.startswith(prefix))
        tasks = [task for task in task_folders if task and f"{task}/".startswith(prefix)]
        if held := tasks or [path for path in inside if answers.match_file(path[len(prefix) :])]:
            return leak("mounts/answer-source", f", which holds {held[0]}", held)
    # The last parts say what it is; a data set's name further up does not.
    last = words(source.rpartition("/")[2])
    if word_in("harmless_sources", f"{last} {words(target.rpartition('/')[2])}") or start.role.who != "agent":
        return False
    if word := word_in("answer_sources", last) or (
        not said.known and word_in("answer_sources", words(target))
    ):
        return leak("mounts/answer-source", f", whose name says '{word}'")
    if word_in("task_sources", last):
        return leak("mounts/task-files", ", which is named like a task's own folder")
    return False
