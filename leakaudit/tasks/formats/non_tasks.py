"""Task folders that are not part of the benchmark: templates, test data and installed packages.

A folder's name alone never decides, since `docs`, `tests` and `templates` are also categories of tasks.
"""

import posixpath
import re
from collections.abc import Iterator

from leakaudit.core.rulebook import knowledge
from leakaudit.formats.task.root import Root, parents
from leakaudit.tasks.formats import TaskFolder

_FIELD = re.compile(r"(?<!\$)\{\{? ?[A-Za-z_][\w.]* ?\}")
_TEST_MODULE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")


class NonTaskEvidence:
    def __init__(self, root: Root, found: list[TaskFolder]) -> None:
        self._root = root
        self._facts = knowledge("repo/tasks")
        owned = {each.folder for each in found if not each.adapter.shares_folder}
        self._modules: dict[str, list[str]] = {}  # the Python files of no task, by folder
        for path in root.files:
            if path.endswith(".py") and owned.isdisjoint(parents(path)):
                self._modules.setdefault(posixpath.dirname(path), []).append(path)

    def evidence(self, task: TaskFolder) -> str | None:
        """Return what shows that nobody runs this task, or None if it is to be audited."""
        return self._installed(task) or self._template(task) or self._test_data(task)

    def _installed(self, task: TaskFolder) -> str | None:
        for folder in parents(task.folder):
            environment = "/".join(folder.split("/")[:-3])  # lib/python3.N/site-packages
            if folder.endswith("/site-packages") and self._root.present(environment, "pyvenv.cfg"):
                return "part of an installed package"
        return None

    def _template(self, task: TaskFolder) -> str | None:
        """Its statement is yet to be written, and the code beside it names its folder."""
        named = (task.folder, posixpath.dirname(task.folder))
        folder = next((f for f in named if posixpath.basename(f) in self._facts["template_folders"]), None)
        if folder is None or not any(self._naming(posixpath.dirname(folder), posixpath.basename(folder))):
            return None
        statement = task.read(self._root, {})[0].statement
        is_blank = statement is None or not statement.value.strip() or _FIELD.search(statement.value)
        return "a template that the code beside it fills in" if is_blank else None

    def _test_data(self, task: TaskFolder) -> str | None:
        """It lies in a folder of tests, and a test module there names the way to it."""
        names = task.folder.split("/")
        top = next((at for at, name in enumerate(names[:-1]) if name in self._facts["test_folders"]), None)
        for at in range(top + 1, len(names)) if top is not None else ():
            modules = self._naming("/".join(names[:at]), names[at])
            if any(_TEST_MODULE.fullmatch(posixpath.basename(path)) for path in modules):
                return "data of the repository's own tests"
        return None

    def _naming(self, folder: str, name: str) -> Iterator[str]:
        """The Python files in a folder that have the name as a part of a path."""
        in_path = re.compile(rf"""["'/]{re.escape(name)}["'/]""")
        for path in self._modules.get(folder, ()):
            if (text := self._root.text(path, [])) and in_path.search(text.value):
                yield path
