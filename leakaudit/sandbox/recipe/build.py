"""Follow a Dockerfile's stages to the image that they make."""

import posixpath
import re
from dataclasses import dataclass, field, replace

from leakaudit.core.errors import PastLimit, Unreadable
from leakaudit.core.model import Location
from leakaudit.core.rulebook import knowledge
from leakaudit.core.text import decode
from leakaudit.formats.dockerfile import Dockerfile, Instruction, JoinedText, Stage, Step, parse_dockerfile
from leakaudit.formats.task.model import Recipe
from leakaudit.formats.task.root import Root
from leakaudit.sandbox.mounts import absolute
from leakaudit.sandbox.recipe.context import build_context, listed
from leakaudit.sandbox.recipe.copying import CopyInstruction
from leakaudit.sandbox.recipe.disk import Allowance, Blob, Disk, Item
from leakaudit.sandbox.recipe.image import RecipeImage
from leakaudit.sandbox.recipe.shell import Shell
from leakaudit.sandbox.recipe.unseen import Unseen, is_stock_image

_MOST_STAGES = 100


@dataclass
class Built:
    image: RecipeImage
    path: str  # of the Dockerfile
    dockerfile: Dockerfile
    stage: Stage
    context: Disk
    workdir: str
    missing: list[tuple[Location, str]]  # sources that the context lacks

    @property
    def steps(self) -> list[Step]:
        return [step for stage in self.stage.lineage for step in stage.steps]

    @property
    def base(self) -> str:
        return self.stage.lineage[0].base

    def last(self, keyword: str) -> Instruction | None:
        return next((s.instruction for s in reversed(self.steps) if s.instruction.keyword == keyword), None)


def build(root: Root, recipe: Recipe, hints: str = "") -> Built:
    """Return the image that a Dockerfile would build, as far as the repository shows it.

    Raises `Unreadable`. `hints` is text about the task, which may show the base image's work directory.
    """
    inline = recipe.inline
    text = inline.value if inline else decode(root.read(recipe.dockerfile))
    dockerfile = parse_dockerfile(text, recipe.args, (inline.place.line or 0) + 1 if inline else 1)
    if dockerfile.cut_short:
        raise PastLimit("its instructions or variables are too many to follow them all")
    stage = dockerfile.stage(recipe.target) if recipe.target else next(reversed(dockerfile.stages), None)
    if stage is None or not stage.lineage[0].base:
        raise Unreadable(f"it has no stage '{recipe.target}'" if recipe.target else "it has no FROM line")
    if len(dockerfile.stages) > _MOST_STAGES:
        raise PastLimit(f"it has more than {_MOST_STAGES} stages")
    allowance = Allowance()
    context = build_context(root, recipe.context, recipe.dockerfile, allowance)
    builder = _Builder(root, recipe, dockerfile, context, f"{text}\n{hints}")
    image = builder.image_of(stage)
    image.unfinished = [place for each in builder.images.values() for place in each.unfinished]
    image.unseen = [step for each in builder.images.values() for step in each.unseen]
    return Built(
        image, recipe.dockerfile, dockerfile, stage, context, builder.workdirs[stage], builder.missing
    )


def base_workdir(base: str, hints: str) -> str:
    """Return `/` for a stock image, and for another the usual work directory that the task names most."""
    facts = knowledge("repo/tasks")["base_image"]
    name = re.split("[:@]", base.rpartition("/")[2])[0]
    if "/" not in base or "/library/" in f"/{base}":
        return str(facts["workdirs"].get(name, "/"))
    counts = {folder: len(re.findall(rf"{folder}\b", hints)) for folder in facts["usual_workdirs"]}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else "/"


def _with_files(step: Step, disk: Disk, covered: list[tuple[str, Item | None]]) -> JoinedText:
    """The shell grammar takes one heredoc a line, so several are read from files that last for the step."""
    text = step.instruction.arguments.text
    for number, heredoc in enumerate(step.instruction.heredocs):
        path = f"/.heredoc-{number}"
        covered.append((path, disk.remove(path)))
        disk.put(path, Item(blob=Blob(step.content(heredoc).encode(errors="replace"))))
        text = re.sub(rf"""<<-?\s*["']?{re.escape(heredoc.name)}["']?""", f"<{path}", text, count=1)
    return JoinedText(text, ((0, step.instruction.line),))


@dataclass
class _Builder:
    root: Root
    recipe: Recipe
    dockerfile: Dockerfile
    context: Disk
    hints: str
    images: dict[Stage, RecipeImage] = field(default_factory=dict)
    workdirs: dict[Stage, str] = field(default_factory=dict)
    missing: list[tuple[Location, str]] = field(default_factory=list)

    def image_of(self, stage: Stage) -> RecipeImage:
        if stage in self.images:
            return self.images[stage]
        if stage.parent:
            image = self.image_of(stage.parent).copy()
            workdir = self.workdirs.get(stage.parent, "/")
        else:
            image, workdir = (
                RecipeImage.on_base(stage.base, self.context.allowance),
                base_workdir(stage.base, self.hints),
            )
            image.disk.folder(workdir)
        self.images[stage] = image
        shells = [
            s.instruction
            for each in stage.lineage[:-1]
            for s in each.steps
            if s.instruction.keyword == "SHELL"
        ]
        for step in stage.steps:
            instruction = step.instruction
            place = Location(self.recipe.dockerfile, instruction.line)
            if instruction.keyword == "WORKDIR":
                workdir = absolute(posixpath.join(workdir, step.expand(instruction.arguments.text)))
                uid, gid = image.owner(step.user)
                image.disk.folder(workdir, like=Item(0o755, uid, gid, cause=place))
            elif instruction.keyword == "SHELL":
                shells.append(instruction)
            elif instruction.keyword in ("COPY", "ADD"):
                origin = self._origin(stage, step, instruction.flag("from"))
                lacking = [
                    (place, source) for source in CopyInstruction(image, step, workdir, place).run(origin)
                ]
                self.missing += lacking if origin is self.context else ()
                image.end_layer(place)
            elif instruction.keyword == "RUN":
                in_bash = any("bash" in shell.arguments.text for shell in shells[-1:])
                self._run(image, stage, step, workdir, in_bash=in_bash)
                image.end_layer(place)
        self.workdirs[stage] = workdir
        return image

    def _origin(self, stage: Stage, step: Step, reference: str | None) -> Disk | None:
        """None for an image from elsewhere."""
        if not reference:
            return self.context
        name, allowance = step.expand(reference), self.context.allowance
        if name in self.recipe.other_contexts:
            return Disk(allowance, listed(self.root, self.recipe.other_contexts[name], allowance))
        other = self.dockerfile.stage(name, before=stage)
        if not is_stock_image(other.lineage[0].base if other else name):
            self.images[stage].unseen.append(Unseen("download"))
        return self.image_of(other).disk if other else None

    def _run(self, image: RecipeImage, stage: Stage, step: Step, workdir: str, *, in_bash: bool) -> None:
        script, disk = step.instruction.script, image.disk
        covered: list[tuple[str, Item | None]] = []
        for spec in (text for name, text in step.instruction.flags if name == "mount"):
            fields = dict(item.partition("=")[::2] for item in step.expand(spec).split(","))
            if not (target := fields.get("target") or fields.get("dst") or fields.get("destination")):
                continue
            origin = (
                self._origin(stage, step, fields.get("from"))
                if fields.get("type", "bind") == "bind"
                else None
            )
            found = origin.get("/" + fields.get("source", fields.get("src", ""))) if origin else None
            item = disk.clone(found) if found else Item(children={})
            path = disk.real(posixpath.join(workdir, target))
            for _, each in disk.walk(path, item):
                each.cause = Location(self.recipe.dockerfile, step.instruction.line)
            covered.append((path, disk.remove(path)))
            disk.put(path, item)
        if len(step.instruction.heredocs) > 1:
            script = _with_files(step, disk, covered)
        shebang = script.text.partition("\n")[0] if script.text.startswith("#!") else ""
        shell = Shell(image, step.user, "bash" in shebang if shebang else in_bash)
        place = Location(self.recipe.dockerfile)
        if shebang and not re.search(r"sh\b", shebang):
            text = f"python3 - <<'END-OF-CODE'\n{script.text}\nEND-OF-CODE\n"
            shell.run(text, {}, workdir, lambda _: replace(place, line=step.instruction.line))
        else:
            shell.run(
                script.text, step.variables, workdir, lambda at: replace(place, line=script.line_at(at))
            )
        for path, before in reversed(covered):
            disk.remove(path)
            if before:
                disk.put(path, before)
