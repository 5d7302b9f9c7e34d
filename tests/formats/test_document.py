"""JSON, TOML and YAML come as the same dicts and lists, with the line of each member."""

import pytest

from leakaudit.core.errors import Malformed
from leakaudit.formats.document import YamlReader, YamlScalar, lines_by_keys, read_documents

TEXTS = {
    "json": '// a comment\n{"run": {\n"flags": ["a"]}}\n',
    "toml": '# a comment\n[run]\nflags = ["a"]\n',
    "yaml": "# a comment\nrun:\n  flags: [a]\n",
}


@pytest.mark.parametrize("kind", TEXTS)
def test_each_member_has_its_line(kind):
    ((_, document),) = read_documents(TEXTS[kind], kind)
    assert document.lines == {"run": 2}
    assert document["run"].lines == {"flags": 3}
    assert document["run"]["flags"].lines == [3]
    assert lines_by_keys(TEXTS[kind], kind).items() >= {(("run",), 2), (("run", "flags"), 3)}


def test_yaml_scalars_stay_as_written():
    ((_, document),) = read_documents("a: no\nb: 'no'\nc:\nd: one\n  two\n", "yaml")
    assert document == {
        "a": YamlScalar("no", 1, 1, is_plain=True),
        "b": YamlScalar("no", 2, 2, is_plain=False),
        "c": None,
        "d": YamlScalar("one two", 4, 5, is_plain=True),
    }


def test_lines_count_from_where_the_text_starts():
    documents = YamlReader(first_line=10).documents("id: 0123456\n---\na: 1\na: 2\n")
    assert next(documents) == (10, {"id": "0123456"})
    with pytest.raises(Malformed, match="given twice") as raised:
        next(documents)
    assert raised.value.line == 13
