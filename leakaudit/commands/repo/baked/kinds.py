"""What a file is, from its name or from the name of the value that is written to it."""

from dataclasses import dataclass
from typing import Literal

from leakaudit.commands.repo.scripts.names import base_name, fits, placeholders, says

What = Literal["fix", "test patch", "answer"]


@dataclass(frozen=True)
class Kind:
    what: What
    by_content: bool = False
    weak: bool = False  # outside a task's image, other files have such names too
    may_be_input: bool = False


def kind_of(path: str, content: str = "") -> Kind | None:
    name = base_name(path.removesuffix("/.").removesuffix("/*"))
    values = placeholders(content[:4000])
    for value in (
        value for value in values if not says("candidates", value) and not says("about_files", value)
    ):
        if says("fix_contents", value):
            return Kind("fix" if says("patches", f"{value} {name}") else "answer", by_content=True)
        if says("test_contents", value):
            return Kind("test patch" if says("patches", f"{value} {name}") else "answer", by_content=True)
    if any(says("candidates", value) for value in (*values[:3], *placeholders(path), name)):
        return None
    if says("starters", path):
        return None  # the file that the agent is to fill in
    if fits("fix_files", name):
        return Kind("fix", weak=says("build_fixes", name))
    if fits("test_patch_files", name):
        return Kind("test patch")
    if fits("answer_files", name):
        return Kind("answer")
    if fits("possible_inputs", name):
        return Kind("answer", weak=True, may_be_input=True)
    return Kind("answer", weak=True) if fits("possible_answer_files", name) else None
