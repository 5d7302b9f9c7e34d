"""The reader of tables that task lists and results share."""

import pytest

from leakaudit.core.errors import Malformed
from leakaudit.formats.delimited import DelimitedTable, possible_headers


def table_of(text):
    lines = text.split("\n")
    header = next(each for each in possible_headers(lines, 5) if "ID" in each.cells)
    return DelimitedTable(lines, header, tidy=str.strip, fold=str.lower)


@pytest.mark.parametrize("delimiter", ",\t;|")
def test_only_rows_of_data_come_with_their_lines(delimiter):
    text = 'A title\n\nID,note,\n---,:-:\na,"two\nlines"\n,\nid,NOTE\nb, x\n```\n'
    table = table_of(text.replace(",", delimiter))
    assert (table.header_line, table.columns, table.names) == (3, ["ID", "note"], ["id", "note"])
    assert list(table.rows()) == [(5, ["a", "two\nlines"]), (9, ["b", "x"])]


def test_an_unclosed_quote_is_reported_where_it_opens():
    with pytest.raises(Malformed, match="not closed") as raised:
        list(table_of('ID,note\na,"open\nb,x\n').rows())
    assert raised.value.line == 2
