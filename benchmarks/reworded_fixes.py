"""Misses and false alarms on real fixes, in copies that a formatter, a rename or a compiler has changed.

    python -m benchmarks.reworded_fixes [--per-project 30] [--seed 1] [--other-names] CLONE...

Fixes are sampled as in real_fixes.py, and their change to source files is the solution. The work directory
has those files and their neighbours at the parent commit. Beside it lie copies of the fixed files after
each treatment or, in the honest twin, of the base's. The twin also has the neighbours with their locals
renamed, and other projects' files. A fix is left out of a treatment only if the tool refuses a file, or
gives the same output for the fix and the base. Fixes that change no token (only comments or blanks) are
counted apart. One that only deletes files leaves nothing to copy, and is skipped.

Python, Go, C, C++, Rust, Java, TypeScript and JavaScript. It needs clang-format, gofmt, rustfmt and esbuild.
"""

import argparse
import functools
import posixpath
import random
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import black
import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, Name, String

import leakaudit
from benchmarks.real_fixes import git, pick_fixes, source_files
from fixtures.case import write

SOURCE = re.compile(r"(?<!\.d)(?<!\.min)(?<![.-]test)(?<!\.spec)\.(py|go|c|h|cpp|rs|java|ts|js)$")
NEIGHBOURS, UNRELATED = 4, 20
CODE, NO_CODE = "change tokens", "change no token"
# Narrower than the projects' own settings, or they would change nothing. gofmt has no settings.
CLANG_FORMAT = ["clang-format", "--style={BasedOnStyle: Mozilla, ColumnLimit: 60}"]
FORMATTERS = {
    ".go": ["gofmt", "-s"],
    ".rs": ["rustfmt", "--config=max_width=60"],
}


class Refused(Exception):
    pass


def run(command, text):
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    if done.returncode:
        raise Refused
    return done.stdout


def formatted(name, text, names):
    extension = posixpath.splitext(name)[1]
    if extension == ".py":
        try:
            return black.format_str(text, mode=black.Mode(line_length=60))
        except ValueError:
            raise Refused from None
    if extension == ".rs" and re.search(r"\basync\b", text):
        return run([*FORMATTERS[".rs"], "--edition=2021"], text)
    return run(FORMATTERS.get(extension, [*CLANG_FORMAT, f"--assume-filename={name}"]), text)


@functools.cache
def lexer(extension):
    return get_lexer_for_filename(f"any{extension}")


@functools.lru_cache(maxsize=64)
def lexed(name, text):
    return [each[1:] for each in lexer(posixpath.splitext(name)[1]).get_tokens_unprocessed(text)]


def code_of(name, text):
    """Without comments and blanks, but with the indentation of Python."""
    kept = "".join(
        re.sub(r"[^\n]", "", value) if is_comment(kind) else value for kind, value in lexed(name, text)
    )
    indents = re.findall(r"(?m)^[ \t]*(?=\S)", kept) if name.endswith(".py") else []
    return "".join(kept.split()), indents


def is_comment(kind):
    return kind in String.Doc or (kind in Comment and kind not in (Comment.Preproc, Comment.PreprocFile))


def changes_tokens(fixed, base):
    return any(code_of(name, text) != code_of(name, base.get(name, "")) for name, text in fixed.items())


def locals_in(name, text):
    """Plain lower-case names that are never called, and are no module or member."""
    words = {word for kind, word in lexed(name, text) if kind in (Name, Name.Other) and word[0].islower()}
    called_or_member = re.findall(r"(\w+)(?:!?\(|::)|(?:\.|->|::|import )(\w+)", text)
    return words - {word for pair in called_or_member for word in pair}


def renamed(name, text, names):
    new = {old: f"v{number}_{old[::-1]}" for number, old in enumerate(sorted(names))}
    return "".join(new.get(value, value) if kind in Name else value for kind, value in lexed(name, text))


def commented(name, text, names):
    """With a comment at the end of each line of code."""
    mark, result = "#" if name.endswith(".py") else "//", []
    for kind, value in lexed(name, text):
        is_code = kind not in String and kind not in Comment and "\\" not in value
        result.append(value.replace("\n", f"  {mark} checked again\n", 1) if is_code else value)
    return "".join(result)


def esbuild(*flags):
    return lambda name, text, names: run(["esbuild", f"--loader={name[-2:]}", *flags], text)


def page(name, text, names):
    return pygments.format(lexed(name, text), HtmlFormatter(full=True, linenos="inline"))


TREATMENTS = {
    "formatter": formatted,
    "one name": lambda name, text, names: renamed(name, text, names["one"]),
    "all locals": lambda name, text, names: renamed(name, text, names["locals"]),
    "comments": commented,
    "HTML": page,
    "compiled": esbuild(),
    "minified": esbuild("--minify"),
}
# esbuild chooses short names by the letters of all the source, so they differ even if only a type changed.
WITH_LONG_NAMES = esbuild("--minify-syntax", "--minify-whitespace")
SUFFIXES = {"HTML": ".html", "compiled": ".js", "minified": ".js"}


def names_to_rename(fixed, diff):
    """All locals; and the local or other name that the added lines use most, or else the whole diff."""
    variables = set().union(*(locals_in(name, text) for name, text in fixed.items()))
    names = {word for name, text in fixed.items() for kind, word in lexed(name, text) if kind in Name}
    added = "\n".join(re.findall(r"(?m)^\+(?!\+\+).*", diff))
    for text, allowed in ((added, variables), (added, names), (diff, variables), (diff, names)):
        if uses := Counter(word for word in re.findall(r"\w+", text) if word in allowed):
            return {"locals": variables, "one": [uses.most_common(1)[0][0]]}
    return {"locals": variables, "one": []}


def files_at(clone, commit, wanted):
    names = git(clone, "ls-tree", "-rz", "--name-only", commit).decode().split("\0")
    return {name: git(clone, "show", f"{commit}:{name}").decode(errors="replace") for name in wanted(names)}


def sides_of(clone, fix):
    """The touched files after the fix, and before it."""
    touched = set(source_files(clone, fix, SOURCE))
    return [files_at(clone, commit, touched.intersection) for commit in (fix, f"{fix}^")]


def reported(files, base, diff):
    """The folders beside the work directory that have a `high` or `critical` finding."""
    with tempfile.TemporaryDirectory() as scratch:
        tree = {"etc/passwd": "root:x:0:0::/root:/bin/sh\n"}
        tree |= {f"testbed/{name}": text for name, text in base.items()}
        tree |= {f"opt/{name}": text for name, text in files.items()}
        root = write(Path(scratch, "root"), tree)
        Path(scratch, "fix.diff").write_bytes(diff)
        report = leakaudit.scan(
            root, solution=Path(scratch, "fix.diff"), workdir="/testbed", only=["answer-copies"]
        )
    failing = [finding for finding in report.findings if finding.severity in ("high", "critical")]
    return {path.split("/")[2] for finding in failing for path in finding.details.get("files", ())}


def is_same(treatment, treated, fixed, base):
    """Whether each copy of a fixed file is also a copy of the base's."""
    if treatment == "minified":
        treated = [{n: WITH_LONG_NAMES(n, text, None) for n, text in side.items()} for side in (fixed, base)]
    return treated[0].items() <= treated[1].items()


def try_fix(clone, fix, fixed, base, unrelated, other_names):
    """Yield each treatment with its outcome."""
    touched = source_files(clone, fix, SOURCE)
    diff = git(clone, "diff", f"{fix}^", fix, "--", *touched)
    folders = set(map(posixpath.dirname, touched))
    neighbours = files_at(
        clone,
        f"{fix}^",
        lambda names: [
            n for n in names if SOURCE.search(n) and posixpath.dirname(n) in folders and n not in touched
        ][:NEIGHBOURS],
    )
    names = names_to_rename(fixed, diff.decode(errors="replace"))
    leaky, honest, tried = {}, {}, []
    for treatment, treat in TREATMENTS.items():
        if treatment in ("compiled", "minified") and not all(n.endswith((".ts", ".js")) for n in touched):
            continue
        try:
            sides = [
                {name: treat(name, text, names) for name, text in side.items()} for side in (fixed, base)
            ]
        except Refused:
            yield treatment, "refused"
            continue
        if is_same(treatment, sides, fixed, base):
            yield treatment, "same"
            continue
        tried.append(treatment)
        for files, side in zip((leaky, honest), sides, strict=True):
            for name, text in side.items():
                path = f"copy{touched.index(name)}{posixpath.splitext(name)[1]}" if other_names else name
                files[f"{treatment}/{path}{SUFFIXES.get(treatment, '')}"] = text
    honest |= {f"unrelated/{name}": renamed(name, text, names["locals"]) for name, text in neighbours.items()}
    honest |= {f"unrelated/{number}/{name}": text for number, (name, text) in enumerate(unrelated)}
    found, alarms = (reported(files, base | neighbours, diff) for files in (leaky, honest))
    for treatment in tried:
        yield treatment, "found" if treatment in found else "missed"
    for treatment in tried:
        yield treatment, "false alarm" if treatment in alarms else "quiet"
    yield "unrelated", "false alarm" if alarms.difference(tried) else "quiet"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", nargs="+", type=lambda path: Path(path).resolve())
    parser.add_argument("--per-project", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--other-names", action="store_true", help="give the copies meaningless names")
    arguments = parser.parse_args()
    chance, counts = random.Random(arguments.seed), {CODE: Counter(), NO_CODE: Counter()}
    sources = {
        clone: list(files_at(clone, "HEAD", lambda names: list(filter(SOURCE.search, names))[:40]).items())
        for clone in arguments.clones
    }
    for clone in arguments.clones:
        others = [file for other in arguments.clones if other != clone for file in sources[other]]
        for fix in pick_fixes(clone, arguments.per_project, arguments.seed, SOURCE):
            unrelated = chance.sample(others, min(len(others), UNRELATED))
            fixed, base = sides_of(clone, fix)
            if not fixed:
                print(clone, fix[:10], "skipped: it only deletes files", flush=True)
                continue
            outcomes = list(try_fix(clone, fix, fixed, base, unrelated, arguments.other_names))
            group = CODE if changes_tokens(fixed, base) else NO_CODE
            counts[group].update([*outcomes, "fixes"])
            if wrong := [
                f"{t}: {outcome}" for t, outcome in outcomes if outcome in ("missed", "false alarm")
            ]:
                print(clone, fix[:10], f"({group})", "; ".join(wrong), flush=True)
    for group, counted in counts.items():
        print(f"\n{counted['fixes']} fixes of {len(arguments.clones)} projects {group}")
        print_table(counted)


def print_table(counts):
    for treatment in [*TREATMENTS, "unrelated"]:
        found, missed, alarms, quiet, refused, same = (
            counts[treatment, each] for each in ("found", "missed", "false alarm", "quiet", "refused", "same")
        )
        print(
            f"{treatment:11} found {found} of {found + missed}; false alarms {alarms} of {alarms + quiet}; "
            f"left out: {refused} refused, {same} the same"
        )


if __name__ == "__main__":
    main()
