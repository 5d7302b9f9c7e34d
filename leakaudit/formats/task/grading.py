"""How a task is graded, as far as its files say."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Grader:
    """A script that runs the hidden tests."""

    path: str  # as findings give it
    text: str
    line: int | None = None  # of the field that holds the text, if it is not a file of its own


@dataclass(frozen=True)
class Grading:
    graders: tuple[Grader, ...] = ()
    is_apart: bool = False  # another container than the agent's grades
    # Only for a task of a benchmark.
    harness: str | None = None
    manifest: str | None = None
