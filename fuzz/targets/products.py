"""Build products. The seeds come from whichever compilers this machine has."""

import contextlib
import io
import marshal
import shutil
import struct
import tempfile
from importlib.util import MAGIC_NUMBER
from pathlib import Path

from fixtures import task
from fixtures.case import Bench
from fixtures.compiled import GO, JAVA, RUST, C, build
from fuzz import Target
from leakaudit.answer.load import add_file
from leakaudit.answer.parts import Answer
from leakaudit.answer.products import go
from leakaudit.answer.products.budget import Budget, Spent
from leakaudit.answer.products.change import Change, Place
from leakaudit.answer.products.class_files import ClassFile
from leakaudit.answer.products.elf import ELF, ElfFile
from leakaudit.answer.products.java import by_operations
from leakaudit.answer.products.paths import TouchedFiles
from leakaudit.answer.products.python import is_undecidable
from leakaudit.answer.products.search import ProductSearch
from leakaudit.answer.products.verdict import judge_product

SIDES = {each.path: (each.base, each.fixed_with_message) for each in (C, GO, RUST)}
SIDES |= {JAVA.path: (JAVA.base, JAVA.base.replace("<< 8", ">> 8")), task.PATH: (task.BASE, task.FIXED)}
BUILDS = [
    (C, "cc -g -c frame.c -o out"),
    (C, "cc -gdwarf-4 -gz -c frame.c && ar rc out frame.o"),
    (C, "cc -gdwarf-4 -shared -fPIC -nostdlib frame.c -o out"),
    (C, "cc -g -flto -c frame.c -o out"),
    (GO, "go tool compile -p main -o out frame.go"),
    (RUST, "rustc --crate-type lib --emit metadata=out src/lib.rs"),
    (JAVA, "javac acme/wire/Frame.java && mv acme/wire/Frame.class out"),
]

ANSWER = Answer()
add_file(
    ANSWER,
    "solution",
    "a.diff",
    "a.diff",
    "".join(task.diff(p, *sides) for p, sides in SIDES.items()).encode(),
)
SEARCH = ProductSearch(ANSWER)
CHANGES = [Change(part, *map(str.encode, SIDES[part.name])) for part in ANSWER.parts]


def product(data):
    found = SEARCH.in_bytes("totals.pyc", data, lambda: set(range(len(ANSWER.fingerprints))))
    for change in CHANGES if found else ():
        judge_product(found, "totals.pyc", change, Place(in_project=True))
        is_undecidable(change.part, data, change.base.text, change.base.text.replace(b"+=", b"-="))


def product_seeds():
    source = task.FIXED + "LIMITS = (2**70, 1.5, 2j, b'x', None, ...)\n"
    yield MAGIC_NUMBER + bytes(12) + marshal.dumps(compile(source, "totals.py", "exec"))
    for program, command in BUILDS:
        if shutil.which(command.split()[0]):
            with tempfile.TemporaryDirectory() as folder:
                bench = Bench(Path(folder))
                build(bench, program, command, source=program.fixed)
                yield (bench.work / "out").read_bytes()


def go_program(data):
    with contextlib.suppress(Spent):
        elf = ElfFile(io.BytesIO((ELF + b"\2\1").ljust(64, b"\0")), Budget(len(data)))
        list(go.program_tables(data, elf, TouchedFiles([GO.path])))


def go_program_seeds():
    """A real table has a megabyte. This has one function."""
    names, units, paths, values = b"main.Parse\0\0", bytes(4), b"/w/frame.go\0", b"\0\2\x09\0\x1a\4\2\5\0"
    offsets = [72, 84, 88, 100, 100 + len(values)]
    header = struct.pack("<I4B8Q", 0xFFFFFFF1, 0, 0, 1, 8, 1, 1, 0, *offsets)
    return [
        header + names + units + paths + values + struct.pack("<2I9Ii", 0, 8, 0, 0, 0, 0, 0, 1, 4, 0, 0, 12)
    ]


def source(data):
    """The sandbox's version of a touched file is the target's too."""
    own = Change(CHANGES[0].part, data, data.replace(b"<", b"<=").replace(b"3", b"4"))
    assert all(word in data for word in own.old_words)
    assert all(0 < line <= len(own.base.lines) for line in own.changed_functions[0])
    assert by_operations(ClassFile("", "Frame", "", []), own) is None


TARGETS = {
    "build-product": Target(product, product_seeds),
    "go-program": Target(
        go_program, go_program_seeds, (LookupError, ValueError, OverflowError, struct.error)
    ),
    "compiled-source": Target(source, lambda: [base.encode() for base, _ in SIDES.values()]),
}
