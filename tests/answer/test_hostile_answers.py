"""Answers and statements from a stranger's benchmark."""

import base64
import gzip
import json

import pytest

from fixtures import task
from leakaudit.answer import scripts
from leakaudit.answer.load import add_file
from leakaudit.answer.parts import Answer
from leakaudit.answer.plain_search import PlainSearch
from leakaudit.checks.shared.citations import hashes_in, threads_in
from leakaudit.core import limits
from leakaudit.core.errors import InputError
from leakaudit.core.text import read_text


def answer_from(role, name, text):
    answer = Answer()
    add_file(answer, role, name, name, text.encode())
    return answer


def test_literals_that_python_cannot_print():
    code = f"assert a == 0x{'f' * 5000}\nassert b == 'x\\ud800y'\nassert c == 4471\n"
    parts = answer_from("tests", "test_a.py", code).parts
    assert [part.content for part in parts if part.kind == "expected"] == [b"x?y", b"4471"]


def test_deeply_nested_json_is_still_searched_for():
    [part] = answer_from("solution", "out.json", "[" * 700 + json.dumps(task.FLAG) + "]" * 700).parts
    assert part.literals


def test_what_a_script_inflates_is_bounded(monkeypatch):
    monkeypatch.setattr(limits, "WHOLE_FILE", 5000)
    line = f"echo {base64.b64encode(gzip.compress(b'a' * 4000)).decode()} | base64 -d | gunzip\n"
    assert [len(text) for _, text in scripts.written_by(line * 3)] == [4000, 1000, 0]


def test_narrowing_a_search_leaves_the_shared_one_alone():
    plain = PlainSearch(answer_from("solution", "fix.diff", task.SOLUTION))
    assert (plain.without(frozenset({1})).matcher.ignored, plain.matcher.ignored) == ({1}, set())


def test_statement_saved_as_a_json_string_cites_the_same():
    text = json.dumps("A regression of\n#56, since\n5f2c1ab.")
    assert [citation.value for citation in threads_in(text) + hashes_in(text)] == ["56", "5f2c1ab"]


@pytest.mark.parametrize("content", [b"\n", b"%PDF-1.7\n", gzip.compress(task.STATEMENT.encode(), mtime=0)])
def test_statement_that_is_not_text_is_refused(tmp_path, content):
    (tmp_path / "issue").write_bytes(content)
    with pytest.raises(InputError, match=r"is (not plain text|empty)"):
        read_text(tmp_path / "issue", "statement")
