"""What a change alters, as far as a compiler sees it."""

import pytest

from leakaudit.answer.parts import Part
from leakaudit.answer.products.change import Change

BASE = """\
#include <a.h>
#define LIMIT 64
struct frame { int size; };

int size_of(struct frame *frame)
{
    int size = frame->size;
    size -= 3;
    return size;
}

int limit(void) { return LIMIT; }
"""


def change(old, new):
    part = Part(role="solution", kind="change", origin="fix.diff", name="frame.c")
    return Change(part, BASE.encode(), BASE.replace(old, new).encode())


@pytest.mark.parametrize(
    ("old", "new", "lines", "is_within_functions"),
    [
        ("-= 3", "-= 4", ({8}, {8}), True),
        ("    size -= 3;\n", "", ({8}, set()), True),
        ("    return size", "    // why\n    size++;\n    return size", (set(), {10}), True),
        ("return LIMIT", "return 0", ({12}, {12}), True),
        ("64", "32", ({2}, {2}), False),
        ("int size; }", "long size; }", ({3}, {3}), False),
        ("<a.h>", "<a.h>\n#include <b.h> /* and\nmore */", (set(), set()), True),
        ("size -= 3", "size  -=  3", (set(), set()), True),
    ],
)
def test_changed_lines(old, new, lines, is_within_functions):
    assert (change(old, new).changed_lines, change(old, new).is_within_functions) == (
        lines,
        is_within_functions,
    )
