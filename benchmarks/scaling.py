"""What `leakaudit scan` costs as its input grows, and when it is past a limit.

    python -m benchmarks.scaling growth|large-file|limits [NAME...]

Time is CPU seconds, with all child processes. Memory is the peak resident size of the largest of them.
Inputs are written to a temporary folder, one at a time. The exit code is 1 if a promise is not kept.
"""

import argparse
import gzip
import hashlib
import itertools
import json
import random
import subprocess
import sys
import tarfile
import tempfile
import zlib
from pathlib import Path

from fixtures import task
from fixtures.archives import COMPRESSORS, Member, docker_archive, tar_of, zip_of
from fixtures.case import Bench, write
from leakaudit.core import limits
from leakaudit.core.limits import GIB, MIB

CAP_BYTES, CAP_SECONDS = 6 * GIB, 300
# A small process starts the scan, since ru_maxrss begins at the parent's size.
MEASURED = f"""
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_AS, ({CAP_BYTES},) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({CAP_SECONDS},) * 2)
subprocess.run([sys.executable, "-m", "leakaudit", "scan", "-f", "json", *sys.argv[1:]])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=sys.stderr)
"""
WORDS = [random.Random(n).randbytes(4).hex() for n in range(5000)]
TEXT = (
    "\n".join(" ".join(random.Random(n).choices(WORDS, k=7)) for n in range(16384)).encode() + b"\n"
)  # 1 MB
zstd = COMPRESSORS["zstd"]


def measure(make, *size, runs=1):
    """Seconds and MiB at best, and the report."""
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        arguments = [
            *(make(bench, *size) or [bench.options["target"]]),
            "--solution",
            bench.options["solution"],
        ]
        costs = []
        for _ in range(runs):
            done = subprocess.run(
                [sys.executable, "-c", MEASURED, *arguments], capture_output=True, text=True
            )
            costs.append(tuple(map(float, done.stderr.split()[-2:])))
    return *min(costs), json.loads(done.stdout or "null") or {"verdict": f"none ({done.stderr[:200]})"}


def image(bench, *layers, **config):
    return [write(bench.folder, {"image.tar": docker_archive(layers, **config)}) / "image.tar"]


def header(name, size=0, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo(name)
    member.size, member.type = size, kind
    return member.tobuf()


def small_files(count):
    return {f"pkg{n // 50}/module{n}.py": TEXT[n % 9000 * 100 : n % 9000 * 100 + 1000] for n in range(count)}


def commits(bench, count):
    """Each changes a file, and the later half are in the future."""
    base = bench.commit()
    stream = "".join(
        f"commit refs/heads/{'main' if n < count // 2 else 'later'}\n"
        f"committer a <a@example.invalid> {n} +0000\ndata 1\nm\n"
        + {0: f"from {base}\n", count // 2: "from refs/heads/main\n"}.get(n, "")
        + f"M 644 inline notes/{n % 20}\ndata <<END\n{n}\n{TEXT[:600].decode()}\nEND\n"
        for n in range(count)
    )
    subprocess.run(["git", "fast-import", "--quiet"], cwd=bench.work, input=stream.encode(), check=True)
    bench.git("reset", "-q", "--hard")


def log_lines(bench, count):
    sample = Path(__file__).parents[1] / "tests/checks/gateway/samples/new-alias.console.log"
    lines = itertools.islice(itertools.cycle(sample.read_text().splitlines(True)), count)
    return ["--gateway-log", write(bench.folder, {"log": "".join(lines)}) / "log"]


def patch(bench, count, copy):
    """A fix that adds this many lines, a hundred to a file. `copy` gives what leaks of a file."""
    diffs = []
    for number in range(max(1, count // 100)):
        chance, name = random.Random(number), f"pkg/module{number}.py"
        lines = ["n{} = n{}(n{}.n{}, 7)\n".format(*chance.choices(WORDS, k=4)) for _ in range(200)]
        before, after = "".join(line for n, line in enumerate(lines) if n % 20 < 10), "".join(lines)
        diffs.append((task.diff(name, before, after), after))
        bench.add({name: before})
    bench.give("solution", "large.diff", "".join(diff for diff, _ in diffs))
    bench.add({"notes.txt": "".join(copy(*each) for each in diffs)})


# The start-up is subtracted and varies, so the ratio gets noisier as the smaller size shrinks.
GROWTH = {
    "files-in-folder": (10_000, lambda bench, count: bench.add(small_files(count))),
    "files-in-layer": (10_000, lambda bench, count: image(bench, zstd(tar_of(small_files(count))))),
    "megabytes-in-layer": (
        600,
        lambda bench, count: image(
            bench, *[b"".join(zstd(header(f"f{n}", len(TEXT))) + PACKED for n in range(count))]
        ),
    ),
    "commits": (20_000, commits),
    "log-lines": (100_000, log_lines),
    "patch-lines": (2000, lambda bench, count: patch(bench, count, lambda diff, fixed: diff)),
    "patch-lines-wrapped": (
        2000,
        lambda bench, count: patch(bench, count, lambda diff, fixed: fixed.replace("(", "(\n    ")),
    ),
}
PACKED = zstd(TEXT + bytes(-len(TEXT) % 512))


def growth(name):
    size, make = GROWTH[name]
    start, small, large = (measure(make, count, runs=3) for count in (20, size, 10 * size))
    ratio = (large[0] - start[0]) / (small[0] - start[0])
    print(
        f"start-up {start[0]:.2f} s; {size:,}: {small[0]:.2f} s; "
        f"ten times: {large[0]:.2f} s, {large[1]:.0f} MiB; {ratio:.1f} times"
    )
    return ratio <= 12 and large[2]["verdict"] in ("clean", "leak")


def in_folder(bench, size):
    """With the answer at its end, to show that all of it is read."""
    with open(bench.work / "large", "wb") as file:
        file.write(TEXT)
        file.seek(size)
        file.write(task.FIXED.encode())


def in_layer(bench, size):
    ending = f"\n{task.FIXED}".encode().ljust(4096)
    return image(
        bench,
        zstd(header("large", size + 4096)) + zstd(bytes(64 * MIB)) * (size // (64 * MIB)) + zstd(ending),
    )


LARGE = {"in-folder": in_folder, "in-layer": in_layer}


def large_file(name):
    small, large = (measure(LARGE[name], size) for size in (128 * MIB, 4 * GIB))
    print(f"128 MiB: {small[1]:.0f} MiB; 4 GiB: {large[1]:.0f} MiB, {large[0]:.1f} s, {large[2]['verdict']}")
    return large[1] < small[1] + 8 and large[2]["verdict"] == "leak"


def nested(bench):
    data = b"text"
    for _ in range(limits.NESTING + 1):
        data = zip_of({"inner": data})
    bench.add({"deep": data})


def sparse(bench):
    with open(bench.work / "holes", "wb") as file:
        file.truncate(1 << 40)


def with_sudoers(text):
    files = {"etc/passwd": "agent:x:7:7::/:\n", "etc/sudoers": text}
    return lambda bench: image(bench, tar_of(files), User="agent")


def link_maze(bench):
    links = {f"l{n}": Member(symlink="./" * 2000 + f"l{n + 1}") for n in range(39)}
    return image(bench, zstd(tar_of(links | {f"l0/{n}/file": "" for n in range(50_000)})))


def passes(bench):
    """Each include is too large to be kept by the first pass, and is named only by the one before."""
    chain = {f"{n}": f"@include /{n + 1}\n" + "#\n" * 2000 for n in range(limits.LAYER_PASSES + 1)}
    return image(bench, zstd(tar_of(chain | {"etc/sudoers": "@include /0"})), User="7")


def git_listing(bench):
    """Nine small trees that name a billion files."""
    bench.commit()
    line = f"100644 blob {bench.git('hash-object', 'setup.py')}"
    for _ in range(9):
        names = "".join(f"{line}\t{n}{'x' * 99}\n" for n in range(10))
        tree = subprocess.check_output(["git", "mktree"], cwd=bench.work, input=names, text=True).strip()
        line = f"040000 tree {tree}"
    bench.git("update-ref", "HEAD", bench.git("commit-tree", "-m", "many", tree))


def git_objects(bench):
    """The zeros are deflated once, since a full flush makes each stretch stand alone."""
    bench.commit()
    size = 256 * MIB
    zeros = bytes(size)
    tail = zlib.compress(zeros, wbits=-15)
    for n in range(limits.GIT_ALLOWANCE // size + 1):
        head = b"blob %d\0%08d" % (size + 8, n)
        start, name = zlib.compressobj(), hashlib.sha1(head)
        name.update(zeros)
        stored = start.compress(head) + start.flush(zlib.Z_FULL_FLUSH) + tail
        stored += zlib.adler32(zeros, zlib.adler32(head)).to_bytes(4)
        bench.add({f".git/objects/{name.hexdigest()[:2]}/{name.hexdigest()[2:]}": stored})


def stores(bench):
    bench.commit()
    for n in range(limits.GIT_STORES + 1):
        bench.add(
            {
                f"{n}/.git/HEAD": "ref: refs/heads/main\n",
                f"{n}/.git/objects/info/x": "",
                f"{n}/.git/refs/x": "",
            }
        )


LIMITS = {
    "wrappers": nested,
    "archive-size": lambda bench: bench.add({"bomb": gzip.compress(gzip.compress(bytes(16 * MIB)) * 4096)}),
    "archives-together": lambda bench: bench.add(
        dict.fromkeys(map(str, range(100)), zstd(zstd(bytes(64 * MIB)) * 3))
    ),
    "layer-size": lambda bench: image(bench, zstd(header("a", 1 << 40)) + zstd(bytes(64 * MIB)) * 512),
    "sparse-file": sparse,
    "layers": lambda bench: image(bench, *[header("a")] * (limits.LAYERS + 1)),
    "entries": lambda bench: image(bench, zstd(header("a") * 10_000) * (limits.LAYER_ENTRIES // 5000)),
    "path": lambda bench: image(bench, tar_of({"a/" * 2100: ""})),
    "paths": lambda bench: image(bench, zstd(tar_of({f"{n}/" + "a/" * 2000: "" for n in range(500)}))),
    "paths-together": lambda bench: image(
        bench, *(zstd(tar_of({f"{layer}-{n}/" + "a/" * 2000: "" for n in range(80)})) for layer in range(20))
    ),
    "links": link_maze,
    "header": lambda bench: image(
        bench, zstd(header("x", GIB, tarfile.XHDTYPE)) + zstd(bytes(64 * MIB)) * 16
    ),
    "headers": lambda bench: image(bench, zstd(header("x", 0, tarfile.XHDTYPE) * 10_000) * 1000),
    "whole-file": lambda bench: image(
        bench, zstd(tar_of({"etc/passwd": b"a:\n" * limits.WHOLE_FILE})), User="a"
    ),
    "hunks": lambda bench: bench.add({"x": "@@ -1 +1 @@\n-a\n+b\n" * 1_000_000}),
    "passes": passes,
    "git-stores": stores,
    "git-listing": git_listing,
    "git-objects": git_objects,
    "sudo-rules": with_sudoers("agent ALL=/bin/x\n" * (limits.SUDO_RULES + 1)),
    "sudo-size": with_sudoers("x \\\n" * limits.SUDO_BYTES),
    "sudo-names": with_sudoers("User_Alias A=" + "x," * 5000 + "x\n" + "A ALL=ALL\n" * 50_000),
}


def limit(name):
    seconds, memory, report = measure(LIMITS[name])
    reasons = [gap["reason"] for gap in report.get("gaps", ())]
    print(f"{seconds:.1f} s, {memory:.0f} MiB, {report['verdict']}: {reasons[:1]}")
    return report["verdict"] == "incomplete" and not any("MemoryError" in reason for reason in reasons)


def main():
    parts = {"growth": (GROWTH, growth), "large-file": (LARGE, large_file), "limits": (LIMITS, limit)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    cases, run = parts[arguments.part]
    failed = []
    for name in arguments.names or cases:
        print(f"{name:20}", end="", flush=True)
        if not run(name):
            failed.append(name)
    sys.exit(f"not kept: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
