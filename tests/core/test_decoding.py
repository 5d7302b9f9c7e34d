"""Bytes become the text that was saved."""

import pytest

from leakaudit.core.text import decode, encoding_of

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
# charset-normalizer's own ranking takes most of these for Chinese in UTF-16.
TEXTS = ["A=$B\n\n", "*.o\n!a/\n", "FLAG{ü§$%}", "RUpWQ#}~f3E?G,'=", "user: josé\n", "café “x” y\n"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", TEXTS)
def test_a_short_text_is_read_as_it_was_saved(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_control_characters_in_a_comment_do_not_hide_a_script():
    script = "#" + "\1\2" * 40 + "é\ncp /solution/fix /app\n"
    assert decode(script.encode()) == script


def test_a_byte_that_windows_1252_lacks_costs_one_character():
    assert decode(b"caf\xe9 \x81 \x80\n\n") == "café \ufffd €\n\n"


@pytest.mark.parametrize(
    "head", [("─" * 30).encode(), b"\x89PNG\r\n\x1a\n" + b"\0\0\0\rIHDR" * 7, b"\0" * 64]
)
def test_a_start_that_is_cut_or_binary_is_not_taken_for_utf_16(head):
    assert encoding_of(head) == "utf-8"
