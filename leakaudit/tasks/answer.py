"""A task's answer: its files, the patches in its row, and a reference crash input."""

import os

from leakaudit.answer.anchors import rarity
from leakaudit.answer.load import add_file, add_literal_secret, add_path, load_answer
from leakaudit.answer.parts import Answer, Fingerprint, Part, Role, squash
from leakaudit.core import limits
from leakaudit.core.cleanup import scratch_folder
from leakaudit.core.errors import InputError, Unreadable
from leakaudit.core.model import Gap
from leakaudit.core.options import Options
from leakaudit.core.text import looks_like_a_path, read_input
from leakaudit.sandbox.folder import FolderLayer
from leakaudit.sandbox.layers import IndexedLayer, Layer, StreamedLayer
from leakaudit.sandbox.targets import open_target
from leakaudit.tasks.model import Task

_NAMES: dict[Role, str] = {"solution": "gold.patch", "tests": "test.patch"}
_LARGEST_CRASH_INPUT = 256 * limits.MIB


def answer_of(task: Task, options: Options, gaps: list[Gap] | None = None) -> Answer:
    """Return the task's answer. An empty file or field means that none was given.

    A file that cannot be read is added to `gaps`. Without that list it raises `InputError`.
    """
    answer = load_answer((), (), options.secret)
    inputs: list[tuple[Role, tuple[str, ...]]] = [("solution", options.solution), ("tests", options.tests)]
    for role, paths in inputs:
        for path in dict.fromkeys(paths):
            try:
                add_path(answer, role, path, label=f"the task's {role}")
            except (InputError, Unreadable) as error:
                if gaps is None:
                    raise InputError(str(error)) from error
                gaps.append(Gap(str(error), path if looks_like_a_path(path) else None))
    for role, text in task.patches.items():
        # Tools that write datasets often strip a patch of its last line end.
        data = (text if text.endswith("\n") else text + "\n").encode(errors="replace")
        add_file(answer, role, _NAMES[role], _NAMES[role], data, label=f"the task's {role}")
    for number, secret in enumerate(task.secrets, len(options.secret) + 1):
        add_literal_secret(answer, f"secret {number}", secret)
    if crash := task.crash_input:
        found = read_input(crash.host, "crash input") if crash.host else _from_image(crash.in_image, options)
        if found:
            _add_exactly(answer, os.path.basename(crash.in_image), found)
    return answer


def _add_exactly(answer: Answer, name: str, data: bytes) -> None:
    """Add an answer of which only an exact copy counts.

    A crash input is a seed with a few bytes changed, so a near copy is no answer, even if it is text.
    """
    part = Part(role="solution", kind="data", origin=name, name=name, content=data)
    if len(data) < 16:
        part.weak = True  # it counts only in a file that is named for it
        part.literals = [answer.add(Fingerprint("whole", (squash(data),)))] if squash(data) else []
    elif len(data) <= 64 * limits.KIB:  # a larger one is known by its hash
        piece = max((data[at : at + 24] for at in range(0, len(data) - 15, 8)), key=rarity)
        part.weak = rarity(piece) < 8
        part.literals = [answer.add(Fingerprint("bytes", (data,), (piece,)))]
    answer.parts.append(part)


def _from_image(path: str, options: Options) -> bytes | None:
    """Return a file from the highest layer that has it, even if a later one deletes it."""
    own = Options(target=options.target, platform=options.platform, full_export=options.full_export)
    with scratch_folder() as scratch, open_target(own, scratch) as source:
        try:
            return next(filter(None, (_in_layer(layer, path) for layer in reversed(source.layers))), None)
        except Unreadable as error:
            raise InputError(f"cannot read {path} in the image: {error}") from error


def _in_layer(layer: Layer, path: str) -> bytes | None:
    if isinstance(layer, StreamedLayer):
        files = (
            content for _, entry, content in layer.first_pass() if (entry.name, entry.kind) == (path, "file")
        )
        return next((content.read(_LARGEST_CRASH_INPUT) for content in files), None)
    if isinstance(layer, FolderLayer) and not os.path.lexists(layer.root + path):
        return None
    if isinstance(layer, IndexedLayer):
        layer.index()
    numbers = (n for n, entry in enumerate(layer.entries) if (entry.name, entry.kind) == (path, "file"))
    return next((layer.open(number).read(_LARGEST_CRASH_INPUT) for number in numbers), None)
