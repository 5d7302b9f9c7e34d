"""Instructions as stages, with the variables, folder and user of each step."""

import posixpath
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field

from leakaudit.core import limits
from leakaudit.formats.dockerfile.instructions import MOST_INSTRUCTIONS, Heredoc, Instruction, trigger_of
from leakaudit.formats.dockerfile.words import expand, split_words, substitute

_MOST_VARIABLES = 1000  # each step keeps its own copy
_MOST_EXPANSIONS = 2000  # outside RUN; each may stand for 64 KiB
_MOST_HEREDOCS = 100  # of one instruction


@dataclass(frozen=True)
class Step:
    """An instruction, and the state in which it runs."""

    instruction: Instruction
    variables: Mapping[str, str]  # ARG and ENV with a known value
    workdir: str | None  # None: the base image's
    user: str | None  # None: the base image's
    escape: str = "\\"

    def expand(self, word: str) -> str:
        """Return one word without its quotes. A variable whose value is not known stays as `${NAME}`."""
        return expand(word, self.variables, self.escape)

    @property
    def words(self) -> list[str]:
        """The arguments of COPY, ADD or VOLUME, in either form."""
        if (argv := self.instruction.argv) is not None:
            return [self.expand(word) for word in argv]
        return [self.expand(word) for word in split_words(self.instruction.arguments.text, self.escape)]

    def content(self, heredoc: Heredoc) -> str:
        """Return what COPY writes for a heredoc."""
        return substitute(heredoc.content, self.variables) if heredoc.expands else heredoc.content


@dataclass(eq=False)
class Stage:
    index: int
    name: str | None
    base: str  # empty for instructions that no FROM precedes, as in a fragment of a template
    line: int
    parent: "Stage | None" = None  # the earlier stage that `base` names
    steps: list[Step] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)  # these three as the stage ends
    workdir: str | None = None
    user: str | None = None

    @property
    def lineage(self) -> list["Stage"]:
        """The stages whose layers make this one, itself last."""
        stages = [self]
        while stages[-1].parent:
            stages.append(stages[-1].parent)
        return stages[::-1]


def stages_of(
    instructions: list[Instruction], build_args: Mapping[str, str], escape: str
) -> tuple[list[Stage], bool]:
    """Return the stages, and whether a limit cut them short."""
    stages: list[Stage] = []
    named: dict[str, Stage] = {}
    shared: dict[str, str] = {}  # ARG before the first FROM
    args_of: dict[Stage, dict[str, str]] = {}
    variables: dict[str, str] = {}
    pending = instructions[::-1]
    expansions = 0
    for _ in range(MOST_INSTRUCTIONS):
        if not pending:
            break
        instruction = pending.pop()
        keyword, text = instruction.keyword, instruction.arguments.text
        if keyword != "RUN":
            expansions += text.count("$")
        if (
            expansions > _MOST_EXPANSIONS
            or len(variables) + len(shared) > _MOST_VARIABLES
            or len(instruction.heredocs) > _MOST_HEREDOCS
        ):
            return stages, True
        if keyword == "ARG" and not stages:
            shared |= _declared(text, shared, build_args, {}, escape)
            continue
        if keyword == "FROM" or not stages:
            words = split_words(text, escape) if keyword == "FROM" else []
            name = words[-1].lower() if len(words) > 2 and words[-2].lower() == "as" else None
            base = expand(" ".join(words[:-2] if name else words), shared, escape)
            stage = Stage(len(stages), name, base, instruction.line, named.get(base.lower()))
            if parent := stage.parent:
                stage.env, stage.workdir, stage.user = dict(parent.env), parent.workdir, parent.user
                left = (s.instruction for s in reversed(parent.steps) if s.instruction.keyword == "ONBUILD")
                pending += filter(None, (trigger_of(each, escape) for each in left))
            args_of[stage] = dict(args_of[parent]) if parent else {}
            variables = args_of[stage] | stage.env
            stages.append(stage)
            named |= {name: stage} if name else {}
            if keyword == "FROM":
                continue
        stage = stages[-1]
        stage.steps.append(step := Step(instruction, variables, stage.workdir, stage.user, escape))
        if keyword == "ARG":
            args_of[stage] |= _declared(text, variables, build_args, shared, escape)
        elif keyword == "ENV":
            stage.env |= _assigned(text, variables, escape)
        elif keyword == "WORKDIR":
            path = posixpath.normpath(posixpath.join(stage.workdir or "/", step.expand(text)))
            stage.workdir = "/" + path.lstrip("/")[: limits.PATH_LENGTH]
        elif keyword == "USER":
            stage.user = step.expand(text)
        if keyword in ("ARG", "ENV"):
            variables = args_of[stage] | stage.env
    return stages, bool(pending)


def _declared(
    text: str, variables: Mapping[str, str], given: Mapping[str, str], shared: Mapping[str, str], escape: str
) -> dict[str, str]:
    values: dict[str, str] = {}
    known = dict(variables)
    for word in split_words(text, escape):
        name, equals, default = word.partition("=")
        if name in given:
            values[name] = given[name]
        elif equals:
            values[name] = expand(default, ChainMap(values, known), escape)
        elif name in shared:
            values[name] = shared[name]
    return values


def _assigned(text: str, variables: Mapping[str, str], escape: str) -> dict[str, str]:
    words = split_words(text, escape)
    if words and "=" not in words[0]:
        return {words[0]: expand(text[len(words[0]) :].strip(), variables, escape)}
    pairs = (word.partition("=") for word in words)
    return {expand(name, variables, escape): expand(value, variables, escape) for name, _, value in pairs}
