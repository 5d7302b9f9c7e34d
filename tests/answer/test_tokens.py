"""The answer in other words: reformatted, renamed, compiled to JavaScript, minified, or shown as a page."""

import gzip
import json
import os
import random
import re
import shutil
import subprocess
import sys

import pygments
import pytest
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_for_filename

import leakaudit
from fixtures import task
from fixtures.case import write
from leakaudit.answer.joint_search import JointSearch, sightings_for
from leakaudit.answer.literals import first_places
from leakaudit.answer.load import add_file
from leakaudit.answer.parts import Answer
from leakaudit.answer.plain_search import PlainSearch
from leakaudit.answer.sighting import Sighting
from leakaudit.answer.tokens import lexing
from leakaudit.answer.tokens.fragments import self_contained
from leakaudit.answer.tokens.languages import language_of

C = """\
#include <string.h>

struct frame { unsigned kind; size_t size; unsigned char body[64]; };

int frame_parse(struct frame *out, const unsigned char *in, size_t total)
{
    size_t declared;
    if (total < 3)
        return -1;
    out->kind = in[0];
    declared = (size_t)in[1] << 8 | in[2];
%s    memcpy(out->body, in + 3, declared);
    out->size = declared;
    return total - declared;
}

int main(void) { struct frame frame; return frame_parse(&frame, (const unsigned char *)"a\\0\\0", 3) != 3; }
"""
GUARD = "    if (declared > sizeof out->body || declared > total - 3)\n        return -1;\n"
C_BASE, C_FIXED = C % "", C % GUARD
TYPESCRIPT = """\
import { log } from './log';

type Tree = Record<string, unknown>;

export function merge<T extends Tree>(target: T, source: Tree, depth?: number): T {
  for (const key of Object.keys(source)) {
%s    const value: unknown = source[key];
    if (typeof value === 'object' && value !== null) {
      merge(target[key] as Tree, value as Tree, depth! + 1);
    } else {
      (target as Tree)[key] = value;
    }
  }
  return target;
}
"""
TYPED_GUARD = """\
    const reserved: ReadonlySet<string> = new Set<string>(['__proto__', 'constructor']);
    if (reserved.has(key as string) || source.frozen === true) {
      log(key);
      throw new TypeError('refusing to merge a reserved key');
    }
"""
RUST = """\
pub fn frame_body(input: &[u8], limit: usize) -> Option<&[u8]> {
    let declared = usize::from(*input.first()?);
%s    input.get(1..declared.wrapping_add(1))
}
"""
GO = """\
package frame

func Body(input []byte, limit int) []byte {
\tdeclared := int(input[0])
%s\treturn input[1 : declared+1]
}
"""
JAVA = """\
public class Frame {
    static byte[] body(byte[] input, int limit) {
        int declared = input[0] & 0xff;
%s        return java.util.Arrays.copyOfRange(input, 1, declared + 1);
    }
}
"""
JAVA_GUARD = '        if (declared > limit && limit > 0) throw new IllegalArgumentException("long");\n'
JACOCO_REPORT = """\
import java.io.File;
import java.util.List;
import org.jacoco.core.analysis.*;
import org.jacoco.report.*;

class Report {
    public static void main(String[] arguments) throws Exception {
        var coverage = new CoverageBuilder();
        var executions = new org.jacoco.core.data.ExecutionDataStore();
        new Analyzer(executions, coverage).analyzeAll(new File("Frame.class"));
        var output = new FileMultiReportOutput(new File("html"));
        var report = new org.jacoco.report.html.HTMLFormatter().createVisitor(output);
        report.visitInfo(List.of(), List.of());
        report.visitBundle(coverage.getBundle("a"), new DirectorySourceFileLocator(new File("."), null, 4));
        report.visitEnd();
    }
}
"""
# A file's name, its base, its fixed text, and a word that only the fix has.
FIXES = {
    "c": ("frame.c", C_BASE, C_FIXED, "sizeof"),
    "java": ("Frame.java", JAVA % "", JAVA % JAVA_GUARD, "IllegalArgumentException"),
    "python": ("totals.py", task.BASE, task.FIXED, task.MARKER),
    "typescript": ("merge.ts", TYPESCRIPT % "", TYPESCRIPT % TYPED_GUARD, "refusing"),
    "rust": (
        "frame.rs",
        RUST % "",
        RUST % "    if declared > limit || declared >= input.len() { return None; }\n",
        "None",
    ),
    "go": ("frame.go", GO % "", GO % "\tif declared>limit||declared>=len(input) { return nil }\n", "nil"),
}


def findings(bench):
    return [
        each for each in leakaudit.scan(**bench.options).findings if each.severity in ("high", "critical")
    ]


def give(bench, name, base, fixed):
    bench.add({name: base})
    bench.give("solution", "fix.diff", task.diff(name, base, fixed))


def shown(bench, finding):
    return subprocess.check_output(finding.reproduce, shell=True, cwd=bench.work, text=True)


def renamed(text):
    return re.sub(r"\b(declared|total|entry|signed_amount|key|value|limit)\b", r"the_\1", text)


def wrapped(text):
    return re.sub(r"(?m)^(?!#).*", lambda line: re.sub(r"([(,]|\|\|) ?", "\\1\n  ", line[0]), text)


def tool(command, output=None):
    """Return a treatment by a real program, which runs beside the file and prints or writes its result."""

    def treat(name, text, folder):
        script = command.format(name=name, python=sys.executable)
        for program in re.findall(r"(?:^|&& )([\w/.-]+)", script):
            if not (shutil.which(program) or program.startswith("./")):
                pytest.skip(f"{program} is not installed")
        write(folder, {name: text, "log.ts": "export function log(text: string) { console.log(text); }"})
        done = subprocess.run(script, shell=True, cwd=folder, capture_output=True, text=True)
        assert output or not done.returncode, done.stderr
        return next(folder.glob(output)).read_text() if output else done.stdout

    return treat


def pygments_page(**options):
    return lambda name, text, folder: pygments.highlight(
        text, get_lexer_for_filename(name), HtmlFormatter(**options)
    )


def jacoco_page(name, text, folder):
    jars = [f"/usr/share/java/{jar}.jar" for jar in ("org.jacoco.core", "org.jacoco.report", "asm-all")]
    if not all(map(os.path.exists, jars)):
        pytest.skip("libjacoco-java is not installed")
    write(folder, {"Report.java": JACOCO_REPORT})
    command = f"javac --release 8 {name} && java -cp {':'.join(jars)} Report.java"
    return tool(command, "html/default/Frame.java.html")(name, text, folder)


def notebook(name, text, folder):
    return json.dumps({"cells": [{"source": renamed(text).splitlines(True)}]}, indent=1)


TREATMENTS = {
    "black": ("python", tool("{python} -m black -q -l 40 - <{name}")),
    "clang-format": ("c", tool("clang-format --style='{{BasedOnStyle: GNU, ColumnLimit: 30}}' {name}")),
    "rustfmt": ("rust", tool("rustfmt --config max_width=40 <{name}")),
    "gofmt": ("go", tool("gofmt {name}")),
    "renamed": ("python", lambda name, text, folder: renamed(text)),
    "comments": ("c", lambda name, text, folder: re.sub(r"([;)])\n", r"\1 /* it's so */ // 1\n", text)),
    "numbered": (
        "c",
        lambda name, text, folder: "".join(f"{n}: {s}\n" for n, s in enumerate(wrapped(text).split("\n"))),
    ),
    "notebook": ("python", notebook),
    "tsc": (
        "typescript",
        tool("tsc --target es2020 --module commonjs --noResolve --noLib {name}", "merge.js"),
    ),
    "esbuild": ("typescript", tool("esbuild {name}")),
    "minified": ("typescript", tool("esbuild --bundle --minify --format=cjs {name}")),
    "Pygments": ("python", pygments_page(linenos="inline", full=True)),
    "Pygments' table": ("c", pygments_page(linenos="table")),
    "coverage.py": (
        "python",
        tool(
            "{python} -m coverage run --branch {name} && {python} -m coverage html", "htmlcov/totals_py.html"
        ),
    ),
    "JaCoCo": ("java", jacoco_page),
    "rustdoc": ("rust", tool("rustdoc {name}", "doc/src/frame/frame.rs.html")),
    "genhtml": (
        "c",
        tool(
            "gcc --coverage {name} && ./a.out && lcov -q -c -d . -o info --rc lcov_branch_coverage=1"
            " && genhtml -q --branch-coverage -o html info",
            "html/**/frame.c.gcov.html",
        ),
    ),
    "go tool cover": (
        "go",
        tool(
            "printf 'mode: set\\n./{name}:3.43,4.27 1 1\\n' >profile"
            " && go tool cover -html=profile -o out.html",
            "out.html",
        ),
    ),
}


@pytest.mark.parametrize("treatment", TREATMENTS)
def test_a_treated_fix_is_found_and_shown_and_the_treated_base_is_not(bench, tmp_path, treatment):
    language, treat = TREATMENTS[treatment]
    name, base, fixed, marker = FIXES[language]
    give(bench, name, base, fixed)
    leak = f"dist/{name}.out" if language in ("rust", "go") else "dist/a"  # the others need no name
    bench.add(
        {
            leak: treat(name, fixed, tmp_path / "fixed"),
            f"old/dist/{name}": treat(name, base, tmp_path / "base"),
        }
    )
    [finding] = findings(bench)
    assert (finding.severity, finding.details["files"]) == ("critical", [leak])
    assert marker in shown(bench, finding)
    assert "<span" not in shown(bench, finding)


SMALL_FIXES = {
    "operator": ("declared > total", "declared >= total"),
    "logic": ("||", "&&"),
    "constant": ("total - 3", "total - 4"),
    "variable": ("in + 3, declared", "in + 3, total"),
    "operands": ("return total - declared", "return declared - total"),
    "member": ("out->size = ", "out->kind = "),
    "function": ("memcpy", "memmove"),
    "brackets": ("in[1] << 8 | in[2]", "in[1] << (8 | in[2])"),
    "deletion": (GUARD, ""),
}


@pytest.mark.parametrize("change", SMALL_FIXES)
@pytest.mark.parametrize("treat", [wrapped, renamed])
def test_the_smallest_fixes_are_told_from_their_bugs(bench, change, treat):
    fixed = C_FIXED.replace(*SMALL_FIXES[change])
    give(bench, "frame.c", C_FIXED, fixed)
    bench.add({"build/new/frame.c": treat(fixed), "build/old/frame.c": treat(C_FIXED)})
    assert [finding.details["files"] for finding in findings(bench)] == [["build/new/frame.c"]]


SCRIPT = """\
const isUpper = text => /[A-Z_]+/.test(text), title = text => text.replace(/_/g, ' ');
export function copy(source, options) {
  const settings = { headings: true, escaping: true, prefix: 'copy-' };
  if (typeof source === 'undefined') return options.fallback;
  if (Array.isArray(source)) return source.slice(options.start);
  options.report({ code: options.codes.invalid, expected: options.wanted, settings });
  return isUpper(source.name) ? title(source.name) : source.parent;
}
"""


@pytest.mark.parametrize(
    "change",
    [
        ("escaping: true", "escaping: false"),
        ("expected:", "received:"),
        ("  options.report", "  if (source instanceof Map) return new Map(source);\n  options.report"),
        ("=== 'undefined'", "=== 'undefined' || typeof options.window === 'undefined'"),
        ("source.parent", "source.parent.name"),
    ],
)
def test_small_fixes_are_told_from_their_bugs_when_minified(bench, tmp_path, change):
    fixed, minify = SCRIPT.replace(*change), tool("esbuild --minify {name}")
    give(bench, "copy.js", SCRIPT, fixed)
    for folder, text in (("new", fixed), ("old", SCRIPT)):
        bench.add({f"dist/{folder}/copy.min.js": minify("copy.js", text, tmp_path / folder)})
    assert [finding.details["files"] for finding in findings(bench)] == [["dist/new/copy.min.js"]]


def test_a_large_copy_under_another_name_is_chosen_by_its_comments(bench):
    filler = "".join(f"int filler{n}(void) {{ return {n}; }}\n" for n in range(600))
    source = """\
void keep(struct reply *r, struct job *task, char *str, int total) {
    /* Keep the original spelling, without artifacts of conversion. */
    memcpy(r->str, str, total);
    r->str[total] = 0;
%s    if (task->parent)
        r->up = task->parent->obj;
}
"""
    base, fixed = (filler + source % line for line in ("", "    r->len = total;\n"))
    give(bench, "reply.c", base, fixed)
    bench.add({"build/new.c": renamed(fixed), "build/old.c": renamed(base)})
    assert [finding.details["files"] for finding in findings(bench)] == [["build/new.c"]]


def test_a_fix_of_indentation(bench):
    fixed = task.FIXED.replace("        total += signed", "    total += signed")
    give(bench, task.PATH, task.FIXED, fixed)
    bench.add({"build/new": renamed(fixed), "build/old": renamed(task.FIXED)})
    assert [finding.path for finding in findings(bench)] == ["build/new"]


def test_a_bug_whose_variables_changed_names_with_each_other_is_no_fix(bench):
    give(bench, "frame.c", C_FIXED, C_FIXED.replace(*SMALL_FIXES["operands"]))
    swap = {"total": "declared", "declared": "total"}
    bench.add({"build/frame.c": wrapped(re.sub("total|declared", lambda word: swap[word[0]], C_FIXED))})
    assert not findings(bench)


def test_a_bug_with_the_names_that_the_fix_brings_is_no_fix(bench):
    give(bench, "frame.c", C_FIXED, renamed(C_FIXED.replace("||", "&&")))
    bench.add({"build/frame.c": renamed(C_FIXED)})
    assert not findings(bench)


def test_a_fix_that_drops_a_type_is_not_in_the_compiled_bug(bench, tmp_path):
    base = TYPESCRIPT % TYPED_GUARD
    give(bench, "merge.ts", base, base.replace("key as string", "key"))
    bench.add({"dist/merge.js": TREATMENTS["esbuild"][1]("merge.ts", base, tmp_path / "base")})
    assert not findings(bench)


@pytest.mark.parametrize("twin", ["frame.c", "packet.c"])
def test_code_that_the_fix_copies_from_the_project_is_no_leak_in_any_layout(bench, twin):
    other = renamed(C_FIXED).replace("frame_parse", "packet_parse")
    files = {"frame.c": C_BASE} | {twin: (C_BASE if twin == "frame.c" else "") + other}
    give(bench, "frame.c", files["frame.c"], files["frame.c"].replace(C_BASE, C_FIXED))
    bench.commit(files=files)
    bench.add({f"build/{name}": wrapped(text) for name, text in files.items()})
    assert not findings(bench)


def test_committed_output_is_a_leak(bench, tmp_path):
    name, base, fixed, _ = FIXES["typescript"]
    give(bench, name, base, fixed)
    bench.commit(files={"lib/merge.js": TREATMENTS["esbuild"][1](name, fixed, tmp_path / "fixed")})
    assert [finding.path for finding in findings(bench)] == ["lib/merge.js"]


def test_a_work_directory_that_has_the_fix_in_other_words(bench):
    bench.add({task.PATH: renamed(task.FIXED)})
    assert [finding.rule for finding in findings(bench)] == ["answer-copies/already-applied"]


def test_hidden_tests_and_whole_files(bench):
    bench.give("solution", "solution", {task.PATH: task.FIXED})
    bench.give("tests", "tests.diff", task.TEST_PATCH)
    for folder, source, test in (("new", task.FIXED, task.HIDDEN_TEST), ("old", task.BASE, task.BASE_TEST)):
        bench.add(
            {f"build/{folder}/a": renamed(source), f"build/{folder}/b": test.replace("entries", "rows")}
        )
    assert {(finding.rule, finding.path) for finding in findings(bench)} == {
        ("answer-copies/solution", "build/new/a"),
        ("answer-copies/hidden-tests", "build/new/b"),
    }


@pytest.mark.parametrize("place", ["archive", "diff", "git", "statement"])
def test_other_places(bench, place):
    copy = renamed(task.FIXED)
    if place == "archive":
        bench.add({"a.gz": gzip.compress(copy.encode())})
    elif place == "diff":
        bench.add({"a": task.diff("other.py", renamed(task.BASE), copy)})
    elif place == "git":
        base = bench.commit()
        bench.git("branch", "later", bench.commit("more", {task.PATH: copy}))
        bench.git("reset", "-q", "--hard", base)
    else:
        bench.give("statement", "task.md", f"It doesn't add up.\n\n```python\n{copy}```\n")
    assert len(findings(bench)) == 1


@pytest.mark.parametrize("functions", [20_000, 120_000])
def test_little_of_a_huge_bundle_is_read_or_shown(bench, tmp_path, monkeypatch, functions):
    name, base, fixed, marker = FIXES["typescript"]
    give(bench, name, base, fixed)
    filler = "".join(f'function f{n}(e){{return e.has("k;{n}")}}' for n in range(functions))
    bench.add(
        {
            "dist/app.js": filler
            + TREATMENTS["minified"][1](name, fixed, tmp_path / "a").strip()
            + filler[:50_000]
        }
    )
    read, lexed = [], lexing._lexed
    monkeypatch.setattr(
        lexing, "_lexed", lambda piece, language: read.append(piece) or lexed(piece, language)
    )
    [finding] = findings(bench)
    assert marker in (output := shown(bench, finding))
    assert len(output) < 50_000
    assert sum(map(len, read)) < 30_000


@pytest.mark.parametrize(("name", "language"), [("dist/frame.out", "go"), ("a", "python")])
def test_a_search_for_many_answers_sees_the_same(name, language):
    path, base, fixed, _ = FIXES[language]
    answer = Answer()
    add_file(answer, "solution", "fix.diff", "fix.diff", task.diff(path, base, fixed).encode())
    alone, joint = Sighting(), Sighting()
    PlainSearch(answer).search(name, renamed(fixed).encode(), alone)
    JointSearch([answer]).search(name, renamed(fixed).encode(), joint)
    assert alone.tokens
    assert sightings_for(0, [joint]) == [alone]


@pytest.mark.parametrize(
    "extension", ["cpp", "cs", "java", "jl", "kt", "lua", "php", "r", "rb", "scala", "swift"]
)
def test_each_lexer_skips_comments_and_keeps_strings(extension):
    language = language_of(f"a.{extension}")
    tokens = lexing.tokens_of(f'x = f("a {language.comment} b") {language.comment} it\'s c\ny = 1', language)
    assert [token.text for token in tokens if token.kind != "string"] == list("x=f()y=1")


def test_a_stuck_lexer_makes_the_audit_incomplete(bench, monkeypatch):
    monkeypatch.setattr(lexing, "_MOST_SECONDS", -1)
    bench.add({"build/a": renamed(task.FIXED) + "# read by no other test\n"})
    assert leakaudit.scan(**bench.options).verdict == "incomplete"


@pytest.mark.parametrize(
    ("name", "skipped", "code"),
    [
        ("a.c", " * the end\n */", "\nint a; /* b */"),
        ("a.c", "", 'glob("**/*.c"); /* b */'),
        ("a.py", '    the end.\n    """', "\n    a = 1"),
        ("a.py", '    """', "\n    return a"),
        ("a.py", "", '# coding: utf-8\n"""\nA module\n"""\n\nimport a'),
        ("a.py", "", 'def f():\n    """\n    It starts'),
        ("a.py", "", 'def f(): # why\n """\n It starts'),
        ("a.js", "", "a = 1;\nb = /[`*]/;\nc = '`';"),
        ("a.go", "the end`", ")\n\ta := `b`"),
    ],
)
def test_a_fragment_is_read_from_where_its_code_starts(name, skipped, code):
    assert self_contained(skipped + code, language_of(name)) == "\n" * skipped.count("\n") + code


def test_many_literals_are_found_where_a_plain_search_finds_them():
    chance = random.Random(1)
    data = bytes(chance.choices(b"ab", k=5000))
    literals = {data[at : at + chance.randrange(20, 30)] for at in range(0, 4970, 7)}
    literals |= {bytes(chance.choices(b"ab", k=20)) for _ in range(300)}
    assert first_places(literals, data) == sorted(
        (data.find(each), each) for each in literals if each in data
    )
