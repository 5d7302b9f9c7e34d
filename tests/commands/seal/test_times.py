"""Real build tools must not take a build of the fix for up to date, and no time may point to the fix."""

import io
import os
import py_compile
import re
import shutil
import subprocess
import sys
import tarfile
import time
from dataclasses import dataclass, field

import pytest

import leakaudit
from fixtures import task
from fixtures.archives import oci_layout
from fixtures.case import Bench, write
from fixtures.system import system_layer
from leakaudit.commands.seal.makefiles import rules_in
from tests.commands.seal.support import git, members, parts_of, sealed

CHECKED_OUT = 1_600_000_000
OTHERS = {name: f"The {name} of this project.\n" for name in ("README", "NOTICE", "AUTHORS", "INSTALL")}
C = '#include <stdio.h>\n\nint main(void)\n{\n    int limit = 1111;\n    printf("%d", limit);\n}\n'
JAVA = (
    "public class Frame {\n    public static void main(String[] words) {\n        int limit = 1111;\n"
    "        System.out.print(limit);\n    }\n}\n"
)
RUST = 'fn main() {\n    let limit = 1111;\n    print!("{}", limit);\n}\n'
CARGO = {"Cargo.toml": '[package]\nname = "frame"\nversion = "0.1.0"\n', "src/main.rs": RUST}
CMAKE = "cmake_minimum_required(VERSION 3.10)\nproject(frame C)\nadd_executable(tool frame.c)\n"
TABLE = "# The sizes that a frame may have.\nthe limit of its body is 1111\n"
EXTENSION = (
    '#include <Python.h>\nstatic PyModuleDef module = {PyModuleDef_HEAD_INIT, "frame"};\n'
    'PyMODINIT_FUNC PyInit_frame(void)\n{\n    int limit = 1111;\n    printf("%d", limit);\n'
    "    return PyModule_Create(&module);\n}\n"
)


@dataclass
class Project:
    """`line` builds it and prints 1111, or 2222 once the fix is in the first of its files."""

    programs: str
    line: str
    files: dict = field(default_factory=dict)
    commits_output: bool = False

    @property
    def touched(self):
        return next(name for name, text in self.files.items() if "1111" in text)


PROJECTS = {
    "make": Project(
        "make cc", "make -s && ./tool", {"frame.c": C, "Makefile": "tool: frame.o\n\tcc -o $@ $<\n"}
    ),
    "make into an archive": Project(
        "make cc ar",
        "make -s ARFLAGS=rcU && ./tool",
        {"frame.c": C, "Makefile": "tool: lib.a(frame.o)\n\tcc -o $@ lib.a\n"},
    ),
    "make into a folder": Project(
        "make",
        "make -s && cat site/page",
        {"table": TABLE, "Makefile": "site: table\n\trm -rf site; mkdir site; cp table site/page\n"},
    ),
    "make out of the tree": Project(
        "make cc",
        "mkdir -p ../build && make -s && ../build/tool",
        {"frame.c": C, "Makefile": "../build/tool: frame.c\n\tcc -o $@ $<\n"},
    ),
    "committed output": Project(
        "make",
        "make -s && cat sizes.h",
        {"table": TABLE, "Makefile": "OUT = sizes.h\n$(OUT): table\n\ttr -dc 0-9 <$< >$@\n"},
        commits_output=True,
    ),
    "ninja": Project(
        "ninja cc",
        "ninja >&2 && ./tool",
        {
            "frame.c": C,
            "build.ninja": "rule cc\n  command = cc -o $out $in\n  restat = 1\nbuild tool: cc frame.c\n",
        },
    ),
    "cmake": Project(
        "cmake make cc",
        "{ [ -d ../build ] || cmake -B ../build; cmake --build ../build; } >&2 && ../build/tool",
        {"frame.c": C, "CMakeLists.txt": CMAKE},
    ),
    "cargo": Project("cargo", "CARGO_TARGET_DIR=target cargo run -q --offline", CARGO),
    "cargo out of the tree": Project("cargo", "CARGO_TARGET_DIR=../build cargo run -q --offline", CARGO),
    "javac": Project(
        "javac java",
        "javac -d classes -cp classes -sourcepath . Main.java && java -cp classes Main",
        {
            "Frame.java": JAVA,
            "Main.java": "class Main { public static void main(String[] w) { Frame.main(w); } }\n",
        },
    ),
    "tsc": Project(
        "tsc node",
        "tsc -b && node lib/frame.js",
        {
            "frame.ts": "declare const console: any;\nconst limit: number = 1111;\nconsole.log(limit);\n",
            "tsconfig.json": '{"compilerOptions": {"outDir": "lib", "types": [], "lib": ["es5"]}}\n',
        },
    ),
    "build_ext": Project(
        "cc python3-config",
        "python3 setup.py -q build_ext -i && python3 -c 'import frame'",
        {
            "frame.c": EXTENSION,
            "setup.py": "from setuptools import Extension, setup\n"
            'setup(ext_modules=[Extension("frame", ["frame.c"])])\n',
        },
    ),
}


def age(folder, seconds, newer=()):
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (0, seconds + 600 * (path.name in newer)), follow_symlinks=False)


def shell(line, folder, path=os.environ["PATH"]):
    done = subprocess.run(
        ["sh", "-c", line], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def limit_of(project, work):
    return re.findall("1111|2222", shell(project.line, work))[-1]


def built_with_the_fix(folder, project, *, undo="edit", has_git=True):
    """`undo` is how the source was put back: by an edit, by a copy that kept its time, or not at all."""
    if missing := [name for name in project.programs.split() if not shutil.which(name)]:
        pytest.skip(f"this machine has no {missing[0]}")
    bench = Bench(folder)
    shutil.rmtree(bench.work)
    bench.add(OTHERS | project.files)
    source, base = bench.work / project.touched, project.files[project.touched]
    fixed = base.replace("1111", "2222")
    bench.give("solution", "fix.diff", task.diff(project.touched, base, fixed))
    if project.commits_output:
        limit_of(project, bench.work)
    if has_git:
        bench.commit()
    age(bench.work, CHECKED_OUT)
    source.write_text(fixed)
    assert limit_of(project, bench.work) == "2222"
    if undo:
        source.write_text(base)
    if undo == "copy":
        os.utime(source, (0, CHECKED_OUT))
    return bench


def seal_in_place(bench):
    """Build tools remember paths, so the copy takes the original's place, as it does in a container."""
    report, out = sealed(bench)
    shutil.rmtree(bench.work)
    out.rename(bench.work)
    return report


def assert_hidden(work, touched):
    assert len({(work / name).stat().st_mtime_ns for name in (touched, *OTHERS)}) == 1


@pytest.mark.parametrize("name", PROJECTS)
def test_build_of_the_fix_stays_out_of_date(tmp_path, name):
    bench = built_with_the_fix(tmp_path, project := PROJECTS[name])
    assert seal_in_place(bench).verdict == "clean"
    assert_hidden(bench.work, project.touched)
    assert limit_of(project, bench.work) == "1111"


@pytest.mark.parametrize("name", ["make", "make into a folder", "committed output", "ninja"])
def test_without_git_too(tmp_path, name):
    bench = built_with_the_fix(tmp_path, project := PROJECTS[name], has_git=False)
    seal_in_place(bench)
    assert_hidden(bench.work, project.touched)
    assert limit_of(project, bench.work) == "1111"


@pytest.mark.parametrize(
    ("name", "undo"),
    [("make", "copy"), ("cargo", "copy"), ("make", None), ("make out of the tree", None), ("ninja", None)],
)
def test_build_of_the_fix_that_was_up_to_date_no_longer_is(tmp_path, name, undo):
    bench = built_with_the_fix(tmp_path, project := PROJECTS[name], undo=undo)
    assert seal_in_place(bench).verdict == "clean"
    assert_hidden(bench.work, project.touched)
    assert limit_of(project, bench.work) == "1111"


def test_output_that_was_committed_with_the_fix_in_it(tmp_path):
    bench = built_with_the_fix(tmp_path, project := PROJECTS["committed output"])
    bench.commit("set up")
    seal_in_place(bench)
    assert limit_of(project, bench.work) == "1111"


def test_build_that_is_dated_in_the_future(tmp_path):
    bench = built_with_the_fix(tmp_path, project := PROJECTS["make"])
    for name in ("tool", "frame.o"):
        os.utime(bench.work / name, (0, time.time() + 86400))
    seal_in_place(bench)
    assert (bench.work / "frame.c").stat().st_mtime < time.time() + 60
    assert limit_of(project, bench.work) == "1111"


def test_hard_link_to_a_source_does_not_take_it_back_in_time(tmp_path):
    bench = built_with_the_fix(tmp_path, project := PROJECTS["make"])
    (bench.work / "out").mkdir()
    os.link(bench.work / "frame.c", bench.work / "out/frame.c")
    seal_in_place(bench)
    assert_hidden(bench.work, "frame.c")
    assert limit_of(project, bench.work) == "1111"


@pytest.fixture(params=["gnu", "busybox"])
def path_of_tools(request, tmp_path):
    if request.param == "gnu":
        return os.environ["PATH"]
    if not (busybox := shutil.which("busybox")):
        pytest.skip("this machine has no busybox")
    (folder := tmp_path / "busybox").mkdir()
    for name in ("sh", "find", "touch", "date", "sleep", "xargs", "rm", "cp"):
        (folder / name).symlink_to(busybox)
    return f"{folder}:{os.environ['PATH']}"


@pytest.mark.parametrize("name", ["make", "make into a folder", "make out of the tree", "committed output"])
@pytest.mark.parametrize("text", ["printed line", "advice"])
def test_commands_to_paste(tmp_path, path_of_tools, text, name):
    bench = built_with_the_fix(tmp_path, project := PROJECTS[name])
    bench.add({"it's [odd] $x": ""})
    if text == "advice":
        age(bench.work / ".git", CHECKED_OUT)
        os.utime(bench.work / project.touched, (0, time.time() + 3))
        found = [f for f in leakaudit.scan(**bench.options).findings if f.rule.endswith("telltale-times")]
        line = found[0].fix.split("`")[1]
    else:
        line = next(s.text for s in sealed(bench)[0].seal.settings if s.kind == "dockerfile")
        assert project.touched not in line
    shell(line.removeprefix("RUN "), bench.work, path_of_tools)
    assert_hidden(bench.work, project.touched)
    assert str(CHECKED_OUT) not in git(bench.work, "ls-files", "--debug", *OTHERS)
    assert limit_of(project, bench.work) == "1111"


def test_index_that_is_kept_forgets_its_times(bench):
    bench.git("init", "-q")
    bench.git("config", "core.logAllRefUpdates", "false")
    bench.commit()
    (bench.work / ".git/COMMIT_EDITMSG").unlink()
    age(bench.work, CHECKED_OUT, ["totals.py"])
    bench.git("status")
    report, out = sealed(bench)
    assert [change.action for change in report.seal.changes] == ["even-times"]
    assert str(CHECKED_OUT + 600) not in git(out, "ls-files", "--debug")
    assert git(out, "status", "--porcelain") == ""


def test_no_bytecode_is_left_to_tell_or_to_turn_valid(bench):
    age(bench.work, CHECKED_OUT, ["totals.py"])
    for name in ("totals", "rates"):
        py_compile.compile(bench.work / f"src/ledger/{name}.py")
    # Out of date by its time alone.
    bench.add({"src/ledger/__init__.py": "STATE = 1\n"})
    py_compile.compile(bench.work / "src/ledger/__init__.py")
    bench.add({"src/ledger/__init__.py": "STATE = 2\n"})
    os.utime(bench.work / "src/ledger/__init__.py", (0, CHECKED_OUT))
    _, out = sealed(bench)
    assert not list(out.rglob("*.pyc"))
    assert shell(f"{sys.executable} -c 'import ledger; print(ledger.STATE)'", out / "src") == "2\n"


def test_fix_to_a_script_leaves_compiled_extensions_up_to_date(bench):
    bench.commit("base", {"fast.c": C})
    bench.add({"fast.so": b"\0"})
    age(bench.work, CHECKED_OUT, ["totals.py", "fast.so"])
    _, out = sealed(bench)
    assert [(out / name).stat().st_mtime for name in ("fast.c", "fast.so")] == [
        CHECKED_OUT,
        CHECKED_OUT + 600,
    ]
    assert (out / task.PATH).stat().st_mtime == (out / "setup.py").stat().st_mtime


def test_committed_file_that_was_written_under_the_fix_stays_older(bench):
    bench.commit("base", {"signatures.txt": "", "configure.ac": "", "configure": ""})
    age(bench.work, CHECKED_OUT, ["totals.py", "signatures.txt", "configure"])
    _, out = sealed(bench)
    times = {path.name: path.stat().st_mtime for path in out.rglob("*")}
    assert times["signatures.txt"] < times["totals.py"] == times["configure"] == times["configure.ac"]


def test_untracked_source_stays_newer_than_what_was_made_of_it(bench):
    bench.commit()
    bench.add(dict.fromkeys(["local.c", "local.o", "form.txt", "letter.txt"], ""))
    age(bench.work, CHECKED_OUT, ["totals.py", "local.c", "form.txt"])
    _, out = sealed(bench)
    for source, product in (("local.c", "local.o"), ("form.txt", "letter.txt")):
        assert (out / source).stat().st_mtime > (out / product).stat().st_mtime


def sealed_layer(bench, files):
    """Seal an image with these files, each a text and a time. Returns the copy's report and headers."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, (text, seconds) in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime, member.uname = len(text), seconds, "agent"
            member.pax_headers = {"SCHILY.xattr.user.note": "kept", "atime": str(member.mtime)}
            archive.addfile(member, io.BytesIO(text.encode()))
    layout = oci_layout({"amd64": [system_layer(), buffer.getvalue()]}, WorkingDir="/app")
    report, out = sealed(bench, options={"target": str(write(bench.folder / "oci", layout))})
    return report, {name: header for name, (header, _) in members(parts_of(out)[1][1]).items()}


def test_times_in_a_layer(bench):
    files = {f"app/{name}": (text, 1000.25 + 600 * (name == task.PATH)) for name, text in task.FILES.items()}
    headers = sealed_layer(bench, files)[1].values()
    assert {(each.mtime, each.uname, *each.pax_headers.items()) for each in headers} == {
        (1601, "agent", ("SCHILY.xattr.user.note", "kept"))
    }


def test_build_elsewhere_in_an_image(bench):
    """The fix was undone by a copy that kept its time, so the build was up to date."""
    bench.give("solution", "fix.diff", task.diff("frame.c", C, C.replace("1111", "2222")))
    files = {f"app/{name}": (text, 1000) for name, text in (OTHERS | {"frame.c": C, "other.c": "\n"}).items()}
    files |= {"build/frame.c.o": ("", 3000), "build/other.c.o": ("", 2000), "build/tool": ("", 3001)}
    files |= {"opt/lib/other.o": ("", 500), "opt/lib/foreign.o": ("", 500)}
    report, headers = sealed_layer(bench, files)
    times = {name: header.mtime for name, header in headers.items()}
    assert times["app/frame.c"] == times["app/README"] > times["build/tool"]
    assert times["build/frame.c.o"] == times["build/other.c.o"] < 1000
    assert (times["opt/lib/other.o"], report.verdict) == (500, "clean")


def test_file_that_loses_a_secret_is_newer_than_any_build(bench):
    files = {"etc/app/key.h": (f"#pragma once\n#define KEY {task.FLAG}\n", 1000), "opt/key.o": ("", 2000)}
    bench.options |= {"secret": task.FLAG, "solution": None}
    assert sealed_layer(bench, files | {"app/README": ("", 1000)})[1]["etc/app/key.h"].mtime > 2000


def test_times_that_tell_nothing_stay(bench):
    bench.give("solution", "solve.sh", task.SCRIPT)
    age(bench.work, CHECKED_OUT, ["README.md"])
    report, out = sealed(bench)
    assert (report.seal.changes, (out / "README.md").stat().st_mtime) == ((), CHECKED_OUT + 600)


def test_rules_of_a_makefile():
    text = "IN := a.y\nIN += b.y\nOUT = $(DIR)/a.c\nDIR = gen\n"
    text += "$(OUT) a.h: $(IN) \\\n  c.y | d # e\n\techo f: g\n"
    assert list(rules_in(text)) == [(["gen/a.c", "a.h"], ["a.y", "b.y", "c.y", "d"])]
    endless = "A = " + "$(A) " * 1000 + "\nall: $(A)\n"
    assert len(next(rules_in(endless))[1]) < 1_000_000


@pytest.mark.parametrize("built", [3000, 4_000_000_000])
@pytest.mark.parametrize("product", ["usr/local/bin/tool", "var/cache/b/tool", "app/stamp.txt~"])
def test_product_of_any_name_and_place_goes_out_of_date(bench, product, built):
    bench.give("solution", "fix.diff", task.diff("frame.c", C, C.replace("1111", "2222")))
    files = {f"app/{name}": (text, 1000) for name, text in (OTHERS | {"frame.c": C}).items()}
    headers = sealed_layer(bench, files | {product: ("built", built)})[1]
    assert headers["app/frame.c"].mtime > headers[product].mtime


def test_make_target_outside_a_bare_work_directory_goes_out_of_date(tmp_path):
    bench = built_with_the_fix(tmp_path, project := PROJECTS["make out of the tree"], undo="copy")
    seal_in_place(bench)
    assert limit_of(project, bench.work) == "1111"


def test_compiled_project_that_was_never_built_keeps_its_times(bench):
    bench.give("solution", "fix.diff", task.diff("frame.c", C, C.replace("1111", "2222")))
    files = {f"app/{name}": (text, 2_000_000_000) for name, text in (OTHERS | {"frame.c": C}).items()}
    assert sealed_layer(bench, files)[0].seal.changes == ()
