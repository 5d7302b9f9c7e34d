"""Read Compose files into a project."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from leakaudit.core.errors import InputError
from leakaudit.formats.compose import assemble
from leakaudit.formats.compose.context import NAME_LENGTH, LoadContext
from leakaudit.formats.compose.dotenv import project_variables
from leakaudit.formats.compose.layers import Document, combine, read_documents
from leakaudit.formats.compose.model import ComposeProject
from leakaudit.formats.compose.references import completed
from leakaudit.formats.compose.tree import ComposeText
from leakaudit.formats.compose.values import ComposeScope
from leakaudit.formats.compose.variables import is_unknown, substitute


def load_compose(
    files: Sequence[Path],
    *,
    environ: Mapping[str, str],
    confine: Path | None = None,
    also: Sequence[Path] = (),
    lenient: bool = False,
) -> ComposeProject:
    """Return the project. Later files override earlier ones, and paths start at the first one's folder.

    With `confine`, only regular files inside that folder are read, and those in `also`.
    With `lenient`, a variable without a value stays `${NAME}`, and faults that leave the rest readable
    become remarks.
    """
    if not files:
        raise InputError("no Compose file was given")
    reading = LoadContext(confine, lenient, tuple(also))
    paths = tuple(Path(os.path.abspath(file)) for file in files)
    stack = [one for path in paths for one in read_documents(reading.named_file(path), path, reading)]
    return _project(stack, paths, environ, reading)


def parse_compose(
    text: str,
    path: Path,
    *,
    environ: Mapping[str, str],
    confine: Path | None = None,
    lenient: bool = False,
    first_line: int = 1,
) -> ComposeProject:
    """Return the project in Compose text that starts at `first_line` of the file `path`."""
    reading, path = LoadContext(confine, lenient), Path(os.path.abspath(path))
    return _project(read_documents(text, path, reading, first_line), (path,), environ, reading)


def _project(
    stack: list[Document], files: tuple[Path, ...], environ: Mapping[str, str], reading: LoadContext
) -> ComposeProject:
    folder = files[0].parent
    if not reading.lenient:
        environ = {"PWD": str(folder), **environ}
    variables = project_variables(folder, environ, reading)
    scope = ComposeScope(folder, variables, reading)
    name = variables["COMPOSE_PROJECT_NAME"] = _name(stack, scope)
    settings = combine(stack, scope, files[:1])
    resources = {
        section: {str(key): make(key, value, name, scope) for key, value in settings.get(section, {}).items()}
        for section, make in (
            ("networks", assemble.network),
            ("volumes", assemble.volume),
            ("secrets", assemble.content),
            ("configs", assemble.content),
        )
    }
    services = settings.get("services", {})
    project = ComposeProject(
        name=name,
        folder=folder,
        files=files,
        services={str(key): assemble.service(key, value, scope) for key, value in services.items()},
        profiles=scope.profiles,
        extensions=assemble.extensions(settings),
        **resources,  # type: ignore[arg-type]
    )
    return completed(project, reading)


def _name(stack: list[Document], scope: ComposeScope) -> str:
    name = scope.variables.get("COMPOSE_PROJECT_NAME", "")
    written = [
        data["name"] for _, data in stack if isinstance(data.get("name"), ComposeText) and data["name"]
    ]
    if written and not name:
        name = substitute(written[-1], scope.variables, written[-1].place, scope.reading)
    if len(name) > NAME_LENGTH:
        raise InputError(f"the name of the project in {scope.folder} has more than {NAME_LENGTH} characters")
    if is_unknown(name, scope.reading):
        return name
    tidy = (re.sub("[^a-z0-9_-]", "", text.lower()).lstrip("_-") for text in (name, scope.folder.name))
    return next(filter(None, tidy), "default")
