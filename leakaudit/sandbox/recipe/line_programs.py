"""Programs that list names or choose lines, whose output another may act on."""

import re

from leakaudit.sandbox.recipe.call import Program, ProgramCall
from leakaudit.sandbox.recipe.data_programs import inputs
from leakaudit.sandbox.recipe.disk import Blob

# Without repetition, a pattern from the target cannot be slow.
_SIMPLE = re.compile(r"(?:[\w #/.^$|-]|\\[.|])+")


def _ls(call: ProgramCall) -> Blob | None:
    options = call.options()
    paths = call.existing(options.operands or ["."])
    items = [call.disk.get(path) for path in paths]
    if not paths or options.flags - {"1", "a", "A", "d"}:
        return None
    if options.has("d") or not any(item and item.children is not None for item in items):
        names = [path.removeprefix(call.path("")) for path in paths]
    elif len(items) == 1 and items[0] and items[0].children is not None:
        names = [name for name in sorted(items[0].children) if options.has("a", "A") or name[0] != "."]
    else:
        return None
    return Blob("".join(f"{name}\n" for name in names).encode(errors="replace"))


def _pwd(call: ProgramCall) -> Blob:
    return Blob(f"{call.command.cwd}\n".encode(errors="replace"))


def _grep(call: ProgramCall) -> Blob | None:
    options = call.options("e")
    given = options.values.get("e", [])
    patterns, files = (given, options.operands) if given else (options.operands[:1], options.operands[1:])
    pattern, blob = "|".join(patterns), inputs(call, files)
    if blob is None or options.flags - set("veEx") or not _SIMPLE.fullmatch(pattern):
        return None
    pattern = pattern if options.has("E") else pattern.replace("\\|", "|")
    call.disk.allowance.spend(size=blob.size * len(pattern))
    search = re.compile((f"^(?:{pattern})$" if options.has("x") else pattern).encode()).search
    lines = (line for line in call.read(blob).splitlines(True) if bool(search(line)) != options.has("v"))
    return Blob(b"".join(lines), source=blob.source)


def _ends(call: ProgramCall) -> Blob | None:
    """Return what head or tail prints."""
    options = call.options("n lines")
    count, blob = options.value("n", "lines") or "10", inputs(call, options.operands)
    if blob is None or options.flags - {"n", "lines"} or not re.fullmatch(r"[-+]?[1-9][0-9]{0,8}", count):
        return None
    lines, number = call.read(blob).splitlines(True), int(count)
    start = number - 1 if count.startswith("+") else -abs(number)
    kept = lines[:number] if call.command.program == "head" else lines[start:]
    return Blob(b"".join(kept), source=blob.source)


PROGRAMS: dict[str, Program] = {"ls": _ls, "pwd": _pwd, "grep": _grep, "head": _ends, "tail": _ends}
