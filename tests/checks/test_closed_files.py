"""What stays closed makes the audit incomplete, unless the base commit or an unrelated package has it."""

import base64
import gzip
import hashlib
import json
import os
import py_compile
import random
import sys

import pytest

import leakaudit
from fixtures import packed, task
from fixtures.archives import Member, tar_of, zip_of
from fixtures.packed import PACKED
from leakaudit.answer.unwrap import IN_MEMORY

NOISE = random.Random(1).randbytes(3000)
RAR = b"Rar!\x1a\x07\x01\0" + NOISE
CLOSED = {
    "rar": lambda: RAR,
    "openssl": lambda: b"Salted__" + NOISE,
    "squashfs": lambda: packed.by_program("mksquashfs saved out -quiet -no-progress && cat out", NOISE),
    "encrypted-7z": lambda: packed.seven_zip({"a": NOISE}, password="x"),
    "encrypted-zip": lambda: packed.by_program("zip -q -P x out.zip saved && cat out.zip", NOISE),
    "member": lambda: tar_of({"a": zip_of({"b": RAR})}),
    "headless.gz": lambda: gzip.compress(NOISE)[20:],
    "cut-gzip": lambda: gzip.compress(NOISE)[:999],
    "cut-zip": lambda: zip_of({"a": NOISE})[:999],
    "cut.br": lambda: PACKED["brotli"](NOISE.hex())[:999],
    **{
        f"cut-{form}": lambda form=form: PACKED[form](NOISE.hex())[:999]
        for form in ("lz4", "snappy", "7z", "parquet", "arrow-stream", "orc", "sqlite", "pdf")
    },
}
SHA256 = hashlib.sha256(RAR)
RECORD = f"{{}}/a.rar,sha256={base64.urlsafe_b64encode(SHA256.digest()).decode().rstrip('=')},3008\n"
SITE = "usr/lib/python3/site-packages"
# A closed file's path, and what came with it. `{}` is the package's name.
PACKAGES = {
    "dpkg": (
        "usr/share/{}/a.rar",
        {"var/lib/dpkg/info/python3-{}:amd64.md5sums": f"{hashlib.md5(RAR).hexdigest()}  usr/share/a.rar\n"},
    ),
    "pip": (SITE + "/{}/a.rar", {SITE + "/{}-1.0.dist-info/RECORD": RECORD}),
    "conda": ("opt/c/share/a.rar", {"opt/c/conda-meta/{}-1.0-h1_0.json": json.dumps([SHA256.hexdigest()])}),
    "apk": (
        "usr/share/{}/a.rar",
        {"lib/apk/db/installed": f"R:a.rar\nZ:Q1{base64.b64encode(hashlib.sha1(RAR).digest()).decode()}\n"},
    ),
    "rpm": ("usr/share/{}/a.rar", {"var/lib/rpm/Packages": f"\0{SHA256.hexdigest()}\0"}),
    "npm": ("opt/node_modules/{}/test/a.rar", {"opt/node_modules/{}/package.json": "[]"}),
    "go-module": ("go/pkg/mod/example.test/{}@v1.0.0/testdata/a.rar", {}),
    "cargo": ("c/registry/src/index/{}-1.0.0/tests/a.rar", {"c/registry/src/index/{}-1.0.0/.cargo-ok": "ok"}),
}


def gaps(bench):
    return [gap.path for gap in leakaudit.scan(**bench.options).gaps]


def installed(bench, manager, name, content=RAR):
    path, others = PACKAGES[manager]
    bench.add({"pyproject.toml": '[project]\nname = "Own_Project"\n'})
    files = {each.format(name): text.replace("{}", name) for each, text in others.items()}
    bench.image(files | {path.format(name): content})
    return "/" + path.format(name)


@pytest.mark.parametrize("form", CLOSED)
def test_closed_file_is_a_gap_unless_the_base_has_it(bench, form):
    bench.commit()
    bench.add({form: CLOSED[form]()})
    assert gaps(bench) == [form]
    bench.commit()
    report = leakaudit.scan(**bench.options)
    assert (report.exit_code, [note for note in report.notes if note.path == form]) == (0, [])


@pytest.mark.parametrize("padding", [0, IN_MEMORY])
def test_tracked_file_is_known_by_its_content(bench, padding):
    data = RAR + bytes(padding)
    bench.commit("base", {"changed": data, "same": data})
    bench.add({"changed": data + b"!", "build/copy": data})
    assert gaps(bench) == ["changed"]


def test_closed_file_may_be_a_stray_diff(bench):
    bench.add({"saved": RAR})
    assert [gap.path for gap in leakaudit.scan(bench.work).gaps] == ["saved"]
    bench.options["only"] = ["patch-files"]
    assert gaps(bench) == ["saved"]


def test_commit_on_top_of_the_base_excuses_nothing(bench):
    bench.options["base_commit"] = bench.commit()
    bench.commit("set up", {"added": RAR})
    assert gaps(bench) == ["added"]


def test_submodule_and_lfs_file_are_tracked(bench):
    other = RAR + b"!"
    pointer = (
        f"version https://git-lfs.github.com/spec/v1\noid sha256:{SHA256.hexdigest()}\nsize {len(RAR)}\n"
    )
    bench.add({"large": pointer, "part/a": other})
    for command in (["init"], ["add", "."], ["commit", "-m", "x"]):
        bench.git("-C", "part", *command)
    bench.commit()
    bench.add({"large": RAR})
    assert gaps(bench) == []


@pytest.mark.parametrize("manager", PACKAGES)
def test_unrelated_package_is_excused(bench, manager):
    installed(bench, manager, "other")
    assert gaps(bench) == []


@pytest.mark.parametrize("manager", PACKAGES)
def test_package_of_the_project_itself_is_not(bench, manager):
    path = installed(bench, manager, "own_project")
    assert gaps(bench) == [path]


@pytest.mark.parametrize("manager", ["dpkg", "pip", "conda", "apk", "rpm"])
def test_modified_file_of_a_package_is_not(bench, manager):
    path = installed(bench, manager, "other", RAR + b"!")
    assert gaps(bench) == [path]


def test_package_that_has_the_file_of_the_fix_is_related(bench):
    record = RECORD.format("x") + f"{task.PATH},sha256=x,1\n"
    bench.image({f"{SITE}/x/a.rar": RAR, f"{SITE}/x-2.0.dist-info/RECORD": record})
    assert gaps(bench) == [f"/{SITE}/x/a.rar"]


def test_package_without_digests_excuses_only_the_test_data_it_came_with(bench):
    names = ["src/tar/testdata/old", "src/tar/testdata/new", "src/tar/testdata/solution", "src/tar/other"]
    bench.add({"go/src/runtime/proc.go": "package runtime\n"} | {f"go/{name}": RAR for name in names})
    os.utime(bench.work / "go" / names[1], (4e9, 4e9))
    assert sorted(gaps(bench)) == sorted(f"go/{name}" for name in names[1:])


def test_file_that_a_later_layer_puts_into_a_package(bench):
    bench.image({"opt/node_modules/x/package.json": "{}"}, {"opt/node_modules/x/test/a": RAR})
    assert gaps(bench) == ["/opt/node_modules/x/test/a"]


def test_download_cache_excuses_only_test_data_inside_a_package(bench):
    cache = "root/go/pkg/mod/cache/download"
    package = zip_of({"x@v1/testdata/a": RAR})
    bench.image({f"{cache}/a.zip": package, f"{cache}/b.zip": RAR, "tmp/c.zip": package})
    assert gaps(bench) == [f"/{cache}/b.zip", "/tmp/c.zip"]


def test_file_out_of_reach_is_no_gap(bench):
    bench.image({"opt/gone": RAR, "opt/locked": Member(RAR, mode=0o600)}, {"opt/.wh.gone": ""}, User="1000")
    assert gaps(bench) == []
    bench.options["user"] = "0"
    assert gaps(bench) == ["/opt/locked"]


@pytest.mark.parametrize(
    "target",
    [
        "../given/fix.diff",
        "..",
        "/",
        "/srv/answers",
        "../shared/node_modules",
        "/home/me/.cache/bazel/_bazel_me/1/execroot/main/bazel-out",
        "/usr/bin/../../srv/fix",
        "/usr/share/doc/fix.patch",
        "/usr/local/share/task/data",
        "/usr/lib/python3/dist-packages",
        "/usr/lib/python3/dist-packages/own_project",
        "/home/me/bin/python3",
        "tools/../../../../srv/fix",
    ],
)
def test_link_out_of_the_directory_is_a_gap(bench, target):
    bench.add({"setup.py": "setup(name='own-project')\n"})
    (bench.work / "tools").symlink_to("/usr/lib/gcc/x")
    (bench.work / "hint").symlink_to(target)
    assert gaps(bench) == ["hint"]


@pytest.mark.parametrize("workdir", [None, "/app"])
def test_links_that_stay_inside_or_lead_to_a_program_are_quiet(bench, workdir):
    links = {
        "env/bin/python": "/home/me/built/bin/python3.12",
        "env/bin/python3": "python",
        "env/lib64": "lib",
        "node": "/home/me/.nvm/versions/node/v20.1.0/bin/node",
        "sh": "/bin/sh",
        "libz.so": "/usr/lib/x86_64-linux-gnu/libz.so.1",
        "install-sh": "/usr/share/automake-1.16/install-sh",
        "log": "/dev/null",
        "own": bench.work.resolve() / task.PATH,
        "dangling": "build/later",
        "loop": "loop",
    }
    bench.add({"env/pyvenv.cfg": "home = /home/me/built/bin\n", "env/bin/activate": "true\n"})
    for name, target in links.items():
        (bench.work / name).symlink_to(target)
    report = leakaudit.scan(**bench.options, workdir=workdir)
    assert (report.gaps, report.notes) == ((), ())


def test_chain_of_links_is_judged_by_its_end(bench):
    (bench.work / "first").symlink_to("second/fix.diff")
    (bench.work / "second").symlink_to("../given")
    assert gaps(bench) == ["first", "second"]


def test_bytecode_is_judged_by_its_module(bench):
    cut = base64.b64encode(gzip.compress(NOISE)[:300]).decode()
    bench.commit("base", {"logo.py": f"LOGO = '{cut}'\n"})
    py_compile.compile(bench.work / "logo.py", bench.work / "__pycache__/logo.cpython-3.pyc")
    assert gaps(bench) == []
    (bench.work / "logo.py").unlink()
    assert gaps(bench) == ["__pycache__/logo.cpython-3.pyc"]


@pytest.mark.parametrize("stale", [True, False])
def test_foreign_bytecode_that_cannot_show_the_fix_needs_its_source(bench, stale):
    before = "def is_overdrawn(balance, agreed_limit):\n    return balance + agreed_limit > 0\n"
    bench.give("solution", "fix.diff", task.diff("rule.py", before, before.replace(">", "<")))
    bench.add({"rule.py": before})
    cached = bench.work / "__pycache__/rule.cpython-3.pyc"
    py_compile.compile(
        bench.work / "rule.py", cached, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP
    )
    magic = 3531 if sys.version_info.minor == 11 else 3495  # 3.12 and 3.11, which lay out code alike
    cached.write_bytes(magic.to_bytes(2, "little") + cached.read_bytes()[2:])
    if stale:
        os.utime(bench.work / "rule.py", (1e9, 1e9))
    assert gaps(bench) == (["__pycache__/rule.cpython-3.pyc"] if stale else [])
