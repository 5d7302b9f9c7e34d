"""Tables as an answer, as a document of the target, and as a statement."""

import functools
import json

from fuzz import Target
from leakaudit.answer.judge import Judge
from leakaudit.answer.load import add_file
from leakaudit.answer.load_tables import add_sample_files
from leakaudit.answer.parts import Answer
from leakaudit.answer.plain_search import PlainSearch
from leakaudit.answer.sighting import Sighting
from leakaudit.answer.tables.prose import quoted_cells

ROWS = [(number, f"depot-{number * 37}", "ab"[number % 3 > 0], number * 1234.5) for number in range(12)]
NAMES = ("id", "depot", "kind", "revenue")
CSV = "".join(",".join(map(str, row)) + "\n" for row in (NAMES, *ROWS)).encode()


def given(data):
    answer = Answer()
    add_file(answer, "solution", "answer.txt", "answer.txt", data)
    return answer, PlainSearch(answer), Judge(answer, (), {})


usual = functools.cache(lambda: given(CSV))


def compare(answer, plain, judge, data):
    whole, in_pieces = Sighting(), Sighting()
    plain.search("7.csv", data, whole)
    plain.search_chunk(data, 0, in_pieces)
    for sighting in (whole, in_pieces):
        assert all(0 <= match.share <= 1 for match in judge.matches(sighting, "7.csv"))
    for table in answer.tables:
        quoted_cells(table, table.labels, data.decode(errors="replace").lower())


def table(data):
    data = data.replace(b"\0", b"")  # binary tables are a library's to read
    compare(*usual(), data)
    own = given(data)
    compare(*own, data)
    compare(*own, CSV)
    files = [(f"{number}.txt", line) for number, line in enumerate(data.split(b"\n"))]
    add_sample_files(Answer(), "solution", "answer", files)


def table_seeds():
    records = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
    columns = dict(zip(NAMES, zip(*ROWS, strict=True), strict=True))
    yield from (CSV, b"Title\n" + CSV.replace(b",", b";").replace(b".", b","), CSV.replace(b",", b" | "))
    yield "\n".join(map(json.dumps, records)).encode()
    shapes = [records, columns, {"columns": NAMES, "data": ROWS}, {row[1]: row[3] for row in ROWS}]
    shapes += [{name: dict(enumerate(cells)) for name, cells in columns.items()}, {"a": [[]], "b": [{}]}]
    yield from (json.dumps(shape).encode() for shape in shapes)
    yield b"Make sure that depot-37 is b at $1,234.50, or 12.5% of 1e999."


TARGETS = {"table": Target(table, table_seeds)}
