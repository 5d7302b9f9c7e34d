"""A Makefile, for the shell reader."""

import re

_TARGET = re.compile(r"([\w./%-]+)[^=\n]*?:(?!=)")
_VARIABLE = re.compile(r"(?:export +)?(\w+) *([:?+]?)= *(.*)", re.S)


def as_script(makefile: str) -> tuple[str, dict[int, str]]:
    """Return a Makefile as a script with the same lines, and the target that each line belongs to."""
    script, target, number = [], "", 1
    targets: dict[int, str] = {}
    for line in re.split(r"(?<!\\)\n", re.sub(r"\$\((\w+)\)", r"${\1}", makefile).replace("$$", "$")):
        height = line.count("\n")
        if line[:1] in ("\t", " ") and target:
            script.append(line.lstrip().lstrip("@-+"))
            targets |= dict.fromkeys(range(number, number + height + 1), target)
        elif variable := _VARIABLE.fullmatch(line):
            earlier = f"${{{variable[1]}}} " if variable[2] == "+" else ""
            script.append(f'{variable[1]}="{earlier}{variable[3].replace(chr(34), "")}"')
        else:
            target = found[1] if (found := _TARGET.match(line[:300])) else target
            script.append("\n" * height)
        number += height + 1
    return "\n".join(script), targets
