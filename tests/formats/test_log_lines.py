"""A log's lines are the same however its bytes are encoded or cut into blocks."""

import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leakaudit.formats.log_lines import CUT, LogLines, split_lines


def lines_of(blocks, longest=100):
    return [(bytes(line), is_ended) for lines, is_ended in split_lines(blocks, longest) for line in lines]


@given(st.lists(st.text("a\n", max_size=5).map(str.encode), max_size=8))
def test_lines_do_not_depend_on_the_blocks(blocks):
    whole = b"".join(blocks).splitlines(keepends=True)
    assert lines_of(blocks) == [(line.removesuffix(b"\n"), line.endswith(b"\n")) for line in whole]


def test_a_long_line_is_cut_and_the_next_is_read():
    assert lines_of([b"abc", b"def", b"g\nh\n"], longest=3) == [(b"abcd", True), (b"h", True)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(encoding, end):
    data = gzip.compress(end.join(["\x1b[31mcafé\x1b[0m", "", "third", "fou"]).encode(encoding))
    assert list(LogLines(io.BytesIO(data))) == [(1, "café", None), (3, "third", None), (4, "fou" + CUT, None)]
