"""Products of gcc, clang, rustc and Go, built from the fix and from the base."""

import io
import platform
import re
from dataclasses import replace

import pytest

from fixtures import task
from fixtures.case import Bench
from fixtures.compiled import CPP_HEADER, GO, MESSAGE, RUST, C, Program, build, run
from leakaudit.answer.joint_search import JointSearch, sightings_for
from leakaudit.answer.load import load_answer
from leakaudit.answer.plain_search import PlainSearch
from leakaudit.answer.unwrap import Unwrapper
from leakaudit.core import limits
from tests.answer.products.support import findings, need, printed, verdicts

# More than is read into memory at once.
PAD = "echo 'const char pad[5000000] = {1};' >pad.c"
GO_OBJECT = "go tool compile -p main -pack -o out frame.go"
BUILDS = {
    "gcc": (C, "gcc -g -O2 -c frame.c -o out"),
    "dwarf-4": (C, "gcc -gdwarf-4 -O2 -c frame.c -o out"),
    "dwarf-3-program": (C, "gcc -gdwarf-3 frame.c -o out"),
    "dwarf-64": (C, "clang -g -gdwarf64 -c frame.c -o out"),
    "lines-only": (C, "gcc -g1 -gno-column-info -c frame.c -o out"),
    "split-dwarf": (C, "gcc -g -gsplit-dwarf -c frame.c -o out && rm *.dwo"),
    "compressed": (C, "gcc -g -gz -O2 -fPIC -shared frame.c -o out"),
    "gnu-compressed": (C, "gcc -gdwarf-4 -gz=zlib-gnu frame.c -o out"),
    "zstd": (C, "gcc -g frame.c -o out && objcopy --compress-debug-sections=zstd out"),
    "link-time": (C, "gcc -g -O2 -flto frame.c -o out"),
    "link-time-object": (C, "gcc -g -O2 -flto -c frame.c -o out"),
    "link-time-archive": (C, "gcc -gdwarf-4 -O2 -flto -c frame.c && gcc-ar rc out frame.o && rm frame.o"),
    "other-folder": (
        C,
        "mkdir b && cd b && gcc -g -fdebug-prefix-map=$(dirname $PWD)=. ../frame.c -o ../out",
    ),
    "large": (C, f"gcc --version && {PAD} && gcc -g pad.c frame.c -o out"),
    "large-archive": (C, f"gcc --version && {PAD} && gcc -g -c pad.c frame.c && ar rc out *.o && rm *.o"),
    "large-in-tar": (C, f"gcc --version && {PAD} && gcc -g pad.c frame.c && tar czf out a.out && rm a.out"),
    "ccache": (C, "ccache gcc -g -c frame.c && rm frame.o && mv cache/ccache/*/*/*R out"),
    "plain-ccache": (
        C,
        "ccache -o compression=false && ccache gcc -g -c frame.c && mv cache/*/*/*/*R out; rm *.o",
    ),
    "clang": (C, "clang -g -O2 -c frame.c -o out"),
    "clang-dwarf-4": (C, "clang -gdwarf-4 -O2 frame.c -o out"),
    "g++-header": (CPP_HEADER, "g++ -g -O2 main.cpp -o out"),
    "g++-compressed-header": (CPP_HEADER, "g++ -g -gz main.cpp -o out"),
    "clang++-header": (CPP_HEADER, "clang++ -gdwarf-4 -c main.cpp -o out"),
    "rlib": (RUST, "rustc -g --crate-type lib src/lib.rs -o out"),
    "rust-object": (RUST, "rustc -g --crate-type lib --emit obj=out src/lib.rs"),
    "go-object": (GO, GO_OBJECT),
    "go-trimpath": (GO, "go tool compile -p main -trimpath $PWD -o out frame.go"),
}


def twins(tmp_path, program, command, fixed=None):
    """Return benches with a build of the fix and with one of the base."""
    need(command.split()[0] if command.split()[0] != "mkdir" else "gcc")
    leaky, honest = Bench(tmp_path / "leaky"), Bench(tmp_path / "honest")
    build(leaky, program, command, source=fixed or program.fixed, fixed=fixed)
    build(honest, program, command, source=program.base, fixed=fixed)
    return leaky, honest


@pytest.mark.parametrize(("program", "command"), BUILDS.values(), ids=BUILDS)
def test_a_fix_without_new_words_is_found_by_debug_data(tmp_path, program, command):
    leaky, honest = twins(tmp_path, program, command)
    (finding,) = findings(leaky)
    assert (finding.rule, finding.severity, finding.path) == (
        "answer-copies/build-product",
        "critical",
        "out",
    )
    if program is GO:  # Go would first build its disassembler
        assert finding.reproduce.startswith("go tool objdump out | grep")
    else:
        assert re.search(r":\d+.*\n +[\da-f]+:\t", printed(leaky, finding))
    assert verdicts(honest) == []


@pytest.mark.parametrize("target", ["i386-linux-gnu", "aarch64-linux-gnu", "powerpc64-linux-gnu"])
@pytest.mark.parametrize("version", [4, 5])
def test_objects_for_other_processors(tmp_path, target, version):
    command = f"clang++ --target={target} -gdwarf-{version} -c main.cpp -o out"
    leaky, honest = twins(tmp_path, CPP_HEADER, command)
    assert (verdicts(leaky), verdicts(honest)) == ([("critical", "out")], [])


@pytest.mark.parametrize(
    ("program", "command"),
    [
        (C, "clang -g -flto -c frame.c -o out"),
        (RUST, "rustc --crate-type lib --emit metadata=out src/lib.rs"),
        (RUST, "rustc -O --crate-name framer --crate-type lib src/lib.rs && rustc -O -C strip=symbols "
         "--edition 2021 --extern framer=libframer.rlib src/main.rs -o out && rm *.rlib"),
        (GO, "go build -ldflags='-s -w' -o out"),
    ],
    ids=["bitcode", "rmeta", "stripped-rust", "stripped-go"],
)  # fmt: skip
def test_hashes_and_tables_that_need_no_dwarf(tmp_path, program, command):
    leaky, honest = twins(tmp_path, program, command)
    assert (verdicts(leaky), verdicts(honest)) == ([("critical", "out")], [])


@pytest.mark.parametrize("command", ["gcc -O2 -s frame.c -o out", "gcc -O2 -c frame.c -o out"])
def test_a_new_message_shows_the_fix_and_its_absence_the_base(tmp_path, command):
    leaky, honest = twins(tmp_path, C, command, C.fixed_with_message)
    (finding,) = findings(leaky)
    assert finding.severity == "critical"
    assert MESSAGE in printed(leaky, finding)
    assert MESSAGE not in finding.reproduce + finding.evidence
    assert verdicts(honest) == []


def test_a_message_that_the_project_already_has_shows_nothing(bench):
    program = replace(C, others=(("other.c", f'const char *problem(void) {{ return "{MESSAGE}"; }}\n'),))
    build(bench, program, "gcc frame.c other.c -o out", source=C.base, fixed=C.fixed_with_message)
    assert verdicts(bench) == [("medium", "out")]


def test_a_message_that_the_build_leaves_out_does_not_clear_it(bench):
    fixed = C.fixed.replace("    memcpy", f'    TRACE("{MESSAGE}");\n    memcpy')
    build(bench, C, "gcc '-DTRACE(x)=' -c frame.c -o out", source=fixed, fixed=fixed)
    assert verdicts(bench) == [("medium", "out")]


@pytest.mark.parametrize("command", ["gcc -c frame.c -o out", "gcc -s frame.c -o out"])
def test_what_cannot_be_judged_is_named(tmp_path, command):
    for bench in twins(tmp_path, C, command):
        assert [(f.rule, f.path) for f in findings(bench)] == [("answer-copies/unverified-build", "out")]


@pytest.mark.parametrize(
    ("operator", "severities"), [("<=", ["critical", None]), (">", ["medium", "medium"])]
)
def test_a_change_within_a_line_shows_only_if_it_moves_a_column(tmp_path, operator, severities):
    program = replace(C, template=C.template.replace("(n < 3)\n       ", "(n < 3 || in[0] == 255)"))
    benches = twins(tmp_path, program, "gcc -g -c frame.c", program.base.replace("n < 3", f"n {operator} 3"))
    assert [verdicts(bench) for bench in benches] == [[(s, "frame.o")] if s else [] for s in severities]


def test_an_object_without_the_changed_function_is_nothing(bench):
    unused = "inline int unused(int n) {\n    return n CHECK+ 1;\n}\n"
    program = replace(CPP_HEADER, template=CPP_HEADER.base + unused, check="* 2 ")
    build(bench, program, "g++ -g -c main.cpp", source=program.base)
    assert verdicts(bench) == []


TYPES = Program(
    "frame.h",
    "#define LIMIT 64\nstruct frame {\nCHECK    unsigned kind;\n    char body[LIMIT];\n    long size;\n};\n",
    "    int is_checked;\n",
    "",
    (("main.c", '#include "frame.h"\nint size_of(struct frame *frame) { return frame->size; }\n'),),
)


@pytest.mark.parametrize("flags", ["-g -c", "-gdwarf-4 -c", "-g -shared"])
def test_a_header_without_code_is_judged_by_its_declarations(tmp_path, flags):
    leaky, honest = twins(tmp_path, TYPES, f"gcc {flags} main.c -o out")
    assert (verdicts(leaky), verdicts(honest)) == ([("critical", "out")], [])
    assert "is_checked" in printed(leaky, findings(leaky)[0])


@pytest.mark.parametrize("flags", ["-g", ""])
def test_the_user_of_a_changed_macro_cannot_be_judged(bench, flags):
    program = replace(TYPES, others=(("main.c", '#include "frame.h"\nint limit = LIMIT;\n'),))
    fixed = program.base.replace("64", "32")
    build(bench, program, f"gcc {flags} -c main.c", source=fixed, fixed=fixed)
    assert verdicts(bench) == [("medium", "main.o")]


@pytest.mark.parametrize(
    ("macro", "severity"), [("", "critical"), ("#define SANE(n) \\\n    check_size(n)\n", "medium")]
)
def test_an_object_shows_a_new_call_unless_a_header_makes_it(bench, macro, severity):
    header = ("a.h", f"void check_size(long n);\n{macro}")
    program = replace(C, check="    check_size(declared);\n", others=(header,))
    build(bench, program, "gcc -include a.h -c frame.c", source=program.fixed, fixed=program.fixed)
    assert verdicts(bench) == [(severity, "frame.o")]


def test_a_stripped_library_shows_a_new_function(tmp_path):
    fixed = C.base + "\nint frame_is_sane(size_t n)\n{\n    return n < 64;\n}\n"
    leaky, honest = twins(tmp_path, C, "gcc -s -shared -fPIC frame.c -o out", fixed)
    assert (verdicts(leaky), verdicts(honest)) == ([("critical", "out")], [("medium", "out")])


OLDER = C.base.replace("    if (n < 3)\n        return -1;\n", "").replace(
    "<string.h>", "<string.h>\n\n\n\n\n"
)
NAMESAKE = "int draw_border(int width)\n{\n" + "    width = width * 3 + 1;\n" * 30 + "    return width;\n}\n"


@pytest.mark.parametrize("flags", ["-g", "", "-s"])
@pytest.mark.parametrize("source", [OLDER, NAMESAKE], ids=["older", "namesake"])
def test_system_libraries_are_no_leak(bench, source, flags):
    build(bench, C, f"gcc {flags} -shared -fPIC frame.c -o ../out", source=source)
    bench.image({"usr/lib/libframe.so": (bench.folder / "out").read_bytes()})
    assert verdicts(bench) == []


def test_a_namesake_in_the_project_is_no_leak(bench):
    program = replace(C, others=(("window/frame.c", NAMESAKE),))
    build(bench, program, "gcc -g -c window/frame.c -o out", source=C.base)
    assert verdicts(bench) == []


def test_a_twin_that_always_had_the_check_is_no_product_of_the_fix(bench):
    program = replace(C, others=(("window/frame.c", C.fixed.replace("ours", "mine, no")),))
    build(bench, program, "gcc -g -fdebug-prefix-map=$PWD=/build -c window/frame.c -o out", source=C.base)
    assert "out" not in [path for _, path in verdicts(bench)]


def test_joining_the_last_lines_of_a_go_file_does_not_accuse_the_base(bench):
    need("go")
    base = GO.base.replace("return input[3 : 3+declared], nil", "return input[3:3+declared],\n\t\tnil")
    build(bench, GO, GO_OBJECT, source=base, base=base, fixed=GO.base.replace("3 : 3+", "3 : 2+"))
    assert ("critical", "out") not in verdicts(bench)


def test_an_installed_later_release_is_found_by_its_words(bench):
    later = "\n" * 7 + C.fixed_with_message.replace("    ", "\t")
    build(bench, C, "gcc -g frame.c -o ../out", source=later, fixed=C.fixed_with_message)
    bench.image({"usr/local/bin/tool": (bench.folder / "out").read_bytes()})
    assert verdicts(bench) == [("critical", "/usr/local/bin/tool")]


def test_a_cache_keeps_the_fix_after_a_clean_rebuild(bench):
    need("ccache")
    build(bench, C, "ccache gcc -g -c frame.c", source=C.fixed)
    run(bench, "ccache gcc -g -c frame.c")
    (finding,) = findings(bench)
    assert finding.path.startswith("cache/ccache/")
    assert "ccache --extract-result" in finding.reproduce


def test_a_cached_object_without_debug_data_is_named_wherever_it_lies(bench):
    need("ccache")
    build(bench, C, "ccache gcc -c frame.c && mv cache/ccache/*/*/*R ../out && rm *.o", source=C.fixed)
    bench.image({"root/.cache/ccache/a/b/cR": (bench.folder / "out").read_bytes()})
    assert verdicts(bench) == [("medium", "/root/.cache/ccache/a/b/cR")]


@pytest.mark.parametrize("form", ["whole file", "diff that does not apply"])
def test_other_forms_of_the_solution(bench, form):
    build(bench, C, "gcc -s frame.c -o out", source=C.fixed_with_message, fixed=C.fixed_with_message)
    if form == "whole file":
        bench.give("solution", "files", {C.path: C.fixed_with_message})
    else:
        bench.add({C.path: C.base.replace("    ", "\t")})
    assert verdicts(bench) == [("critical", "out")]


def test_a_release_rlib_is_shown_by_its_code(tmp_path):
    leaky, _ = twins(tmp_path, RUST, "rustc -O --crate-type lib src/lib.rs -o out")
    assert "frame::parse" in printed(leaky, findings(leaky)[0])


def test_a_target_folder_is_one_finding(tmp_path):
    leaky, honest = twins(tmp_path, RUST, "cargo build -q")
    (finding,) = findings(leaky)
    assert {"target/debug/framer", "target/debug/libframer.rlib"} <= set(finding.details["files"])
    assert verdicts(honest) == []


@pytest.mark.parametrize(
    "edit", [("println(Parse(Input))", "println(Parse(Other))"), ("short frame", "frame too short")]
)
def test_go_shows_a_new_symbol_or_string_on_the_same_line(tmp_path, edit):
    program = replace(GO, template=GO.template.replace("var Input", "var Input, Other"))
    leaky, honest = twins(tmp_path, program, GO_OBJECT, program.base.replace(*edit))
    assert (verdicts(leaky), verdicts(honest)) == ([("critical", "out")], [])


@pytest.mark.parametrize(
    "command",
    [GO_OBJECT, "go build -gcflags=-l -ldflags='-s -w' -o out"],
    ids=["inlined-in-an-object", "called-in-a-program"],
)
def test_go_shows_which_function_a_line_calls(tmp_path, command):
    if command != GO_OBJECT and platform.machine() != "x86_64":
        pytest.skip("calls in programs are read only for x86")
    helpers = "\nfunc loose(n int) int { return n * 3 }\n\nfunc strict(n int) int { return n / 7 }\n"
    program = replace(GO, template=GO.template.replace("3+declared]", "3+loose(declared)]") + helpers)
    leaky, honest = twins(tmp_path, program, command, program.base.replace("+loose(", "+strict("))
    assert (verdicts(leaky), verdicts(honest)) == ([("critical", "out")], [])


def test_a_link_time_object_too_large_to_read_is_named(bench, monkeypatch):
    monkeypatch.setattr("leakaudit.answer.products.dwarf._MOST_EARLY_DECLARATIONS", 10)
    build(bench, C, "gcc -g -flto -c frame.c", source=C.fixed)
    assert verdicts(bench) == [("medium", "frame.o")]


def test_the_split_debug_data_of_an_honest_object_is_nothing(bench):
    build(bench, C, "gcc -g -gsplit-dwarf -c frame.c", source=C.base)
    assert verdicts(bench) == []


def test_the_command_shows_code_although_the_new_lines_have_none(bench):
    program = replace(C, check="    size_t spare = n - 3;\n    (void)spare;\n")
    build(bench, program, "gcc -g -O2 -c frame.c", source=program.fixed, fixed=program.fixed)
    assert re.search(r":\d+.*\n +[\da-f]+:\t", printed(bench, findings(bench)[0]))


def test_a_rust_object_without_an_appended_function_is_nothing(bench):
    need("rustc")
    fixed = RUST.base + "\n#[inline(never)]\npub fn is_sane(n: usize) -> bool {\n    n < 64\n}\n"
    build(bench, RUST, "rustc -g --crate-type lib --emit obj=out src/lib.rs", source=RUST.base, fixed=fixed)
    assert verdicts(bench) == []


def test_only_the_sequences_of_a_touched_header_are_decoded(bench, monkeypatch):
    need("g++")
    others = "".join(
        f"inline int f{n}(int a) {{ return a * {n}; }}\nauto p{n} = f{n};\n" for n in range(1000)
    )
    (bench.folder / "others.h").write_text(others)
    build(bench, CPP_HEADER, "g++ -gdwarf-4 -include ../others.h -c main.cpp", source=CPP_HEADER.fixed)
    monkeypatch.setattr(limits, "PRODUCT_STEPS", 6000)  # all sequences take more than twice that
    assert verdicts(bench) == [("critical", "main.o")]


def test_a_hidden_go_test_in_a_cache_outside_the_project(bench):
    source = "package main\n\nfunc TestOverlongFrame() bool {\n\treturn true\n}\n"
    need("go")
    bench.add({"frame_test.go": source})
    run(bench, "go tool compile -p main -pack -o ../out frame_test.go && rm frame_test.go")
    bench.give("tests", "tests.diff", task.diff("frame_test.go", "", source))
    bench.image({"root/.cache/go-build/0f/0f07-d": (bench.folder / "out").read_bytes()})
    assert verdicts(bench) == [("critical", "/root/.cache/go-build/0f/0f07-d")]


def test_suite_judges_products_as_scan_does(tmp_path):
    leaky, _ = twins(
        tmp_path, C, f"gcc --version && {PAD} && gcc -g -c frame.c && gcc -g pad.c frame.o -o out"
    )
    answers = [load_answer([each.options["solution"]], [], []) for each in (leaky, Bench(tmp_path / "other"))]
    for name in ("frame.o", "out"):
        data = (leaky.work / name).read_bytes()
        alone, joint = (
            Unwrapper(search, tmp_path).search(name, io.BytesIO(data), len(data))
            for search in (PlainSearch(answers[0]), JointSearch(answers))
        )
        assert alone[0].compiled.tables[0].rows
        assert (sightings_for(0, joint), sightings_for(1, joint)) == (alone, [])


TEST = replace(C, path="tests/check_frame.c")


@pytest.mark.parametrize("base", ["", C.base], ids=["new", "changed"])
def test_hidden_tests_in_compiled_form(bench, base):
    build(bench, TEST, "gcc -g tests/check_frame.c -o check", source=C.fixed, base=base)
    if not base:
        (bench.work / TEST.path).unlink()
    bench.give("solution", "fix.diff", task.SOLUTION)
    bench.give("tests", "tests.diff", task.diff(TEST.path, base, C.fixed))
    assert [(f.title, f.severity) for f in findings(bench)] == [
        ("A hidden test is in compiled code", "critical")
    ]


def test_a_given_folder_of_tests_may_repeat_the_visible_ones(bench):
    build(bench, TEST, "gcc -g tests/check_frame.c -o check", source=C.base)
    bench.add({"tests/check_size.c": NAMESAKE})
    bench.give("solution", "fix.diff", task.SOLUTION)
    bench.give(
        "tests", "tests", {TEST.path: C.base, "tests/check_size.c": NAMESAKE.replace("* 3", "* 77 - width")}
    )
    assert verdicts(bench) == []


def test_a_product_in_git_history(bench):
    build(bench, C, "gcc -g -c frame.c", source=C.fixed)
    bench.commit()
    (bench.work / "frame.o").unlink()
    bench.commit("Remove build output")
    (finding,) = findings(bench)
    assert finding.severity == "critical"
    assert "frame.c:13" in printed(bench, finding)


@pytest.mark.parametrize("size", [20, 70, 1500, -100])
def test_a_cut_object_is_searched_as_bytes(bench, size):
    build(bench, C, "gcc -g -c frame.c", source=C.base)
    product = bench.work / "frame.o"
    product.write_bytes(product.read_bytes()[:size] + b"\n" + C.fixed.encode())
    assert verdicts(bench) == [("critical", "frame.o")]
