"""The files of an image that a `find` command selects."""

from leakaudit.formats.shell.find import FileType, FindCommand
from leakaudit.sandbox.recipe.call import ProgramCall
from leakaudit.sandbox.recipe.disk import Item


def selected_paths(call: ProgramCall, search: FindCommand) -> dict[str, str]:
    """Return the selected paths, each with its name as find prints it."""
    paths = {}
    for start in search.starts:
        for top in call.existing([start]):
            name = start if call.disk.get(call.path(start)) else top
            for path, item in call.disk.walk(top):
                call.disk.allowance.spend(search.length)
                rest = path[len(top.rstrip("/")) :].rstrip("/")
                shown = name.rstrip("/") + rest or "/"
                if search.selects(shown, rest.count("/"), _file_type(item)):
                    paths[path] = shown
    return paths


def _file_type(item: Item) -> FileType:
    if item.link:
        return "l"
    return "f" if item.children is None else "d"
