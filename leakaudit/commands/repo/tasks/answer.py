"""A task's own solution and tests as the answer."""

from collections.abc import Iterator

from leakaudit.answer.load import add_literal_secret, add_path
from leakaudit.answer.parts import Answer, Role
from leakaudit.commands.repo.files import LFS_POINTER
from leakaudit.commands.repo.tasks.unread import is_pointer
from leakaudit.core.errors import InputError, Unreadable
from leakaudit.core.model import Gap
from leakaudit.sandbox.recipe.context import listed
from leakaudit.sandbox.recipe.disk import Allowance, Disk
from leakaudit.tasks.task_setup import Setup


def answer_of(setup: Setup) -> Answer:
    """What cannot be read is added to the setup's gaps."""
    answer, root, task = Answer(), setup.root, setup.task
    inputs: list[tuple[Role, tuple[str, ...]]] = [("solution", task.solution), ("tests", task.tests)]
    for role, paths in inputs:
        pending = list(paths)
        for path in pending:
            if root.host(path) is None:
                setup.gaps.append(Gap("it is not a file or a folder inside the repository", path))
                continue
            try:
                add_path(answer, role, str(root.path / path))
                pending += [target for target in _linked(setup, path) if target not in pending]
            except (InputError, Unreadable) as error:
                setup.gaps.append(
                    Gap(str(error).replace(f"{root.path}/", "").replace(f"--{role} ", ""), path)
                )
    for number, secret in enumerate(setup.secrets, 1):
        add_literal_secret(answer, f"secret {number}", secret)
    return answer


def _linked(setup: Setup, path: str) -> Iterator[str]:
    """Yield what a folder's links lead to elsewhere in the repository. Content that is absent is a gap."""
    root = setup.root
    folder = root.relative(path)
    for name, item in Disk(Allowance()).walk(path, listed(root, path, Allowance())):
        if item.blob and is_pointer(item.blob):
            setup.gaps.append(Gap(LFS_POINTER, name))
        elif item.link:
            target = root.relative(name)
            if target is None or root.host(name) is None:
                setup.gaps.append(Gap("it is a link to something that the repository lacks", name))
            elif not f"{target}/".startswith(f"{folder}/"):
                yield target
