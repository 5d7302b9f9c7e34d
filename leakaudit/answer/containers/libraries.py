"""Read files with third-party libraries, in a process of its own that `helpers` starts.

None of them bounds its time or memory on hostile input. This file runs as a script, and imports nothing from
leakaudit. `checks/shared/reproduce.py` prints the same bytes as each reader here.
"""

import ast
import contextlib
import csv
import io
import json
import math
import os
import resource
import signal
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import IO, Any

FRAME = struct.Struct("<cI")  # a kind, and the length of what follows
MEMBER, DATA, END = b"M", b"D", b"E"
_LARGEST_FRAME = 1 << 20
_ROWS = 1024
_WIDEST_ARRAY = 16  # a wider one holds features or weights
_ARRAY_TYPES = dict(zip("b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split(), "BbhiqBHIQefd", strict=True))  # noqa: SIM905


class FrameWriter(io.RawIOBase):
    """The members of one file, in frames."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe

    def begin(
        self, name: str = "", column: int = 0, *, numbers: bool = False, rows: bool = False
    ) -> "FrameWriter":
        self._send(MEMBER, json.dumps([name, column, int(numbers), rows]).encode())
        return self

    def write(self, data: Any, /) -> int:
        view = memoryview(data).cast("B")
        for start in range(0, len(view), _LARGEST_FRAME):
            self._send(DATA, view[start : start + _LARGEST_FRAME])
        return len(view)

    def end(self, outcome: str) -> None:
        self._send(END, outcome.encode())
        self._pipe.flush()

    def _send(self, kind: bytes, payload: bytes | memoryview) -> None:
        self._pipe.write(FRAME.pack(kind, len(payload)))
        self._pipe.write(payload)


def _lines(value: Any) -> bytes:
    """Return each string and number in a nested value, on a line of its own."""
    if isinstance(value, dict | list | tuple):
        return b"".join(map(_lines, value.values() if isinstance(value, dict) else value))
    if value is None:
        return b""
    return (value if isinstance(value, bytes) else str(value).encode()) + b"\n"


def _has_text(kind: Any) -> bool:
    import pyarrow

    if isinstance(kind, pyarrow.BaseExtensionType):
        return _has_text(kind.storage_type)
    if pyarrow.types.is_dictionary(kind):
        return _has_text(kind.value_type)
    if kind.num_fields:
        return any(_has_text(kind.field(number).type) for number in range(kind.num_fields))
    return "string" in str(kind) or "binary" in str(kind)


def _columns(schema: Any, read: Callable[[int], Iterable[Any]], out: FrameWriter) -> None:
    """Write one member for each column of text or numbers. `read` gives a column in parts, as tables."""
    import pyarrow
    from pyarrow import compute, types

    for number, field in enumerate(schema):
        kind = field.type.value_type if types.is_dictionary(field.type) else field.type
        numbers = types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)
        if not numbers and not _has_text(kind):
            continue
        out.begin(field.name, number, numbers=numbers)
        for cells in (column for part in read(number) for column in part.columns):
            if numbers:  # there may be hundreds of millions, which Python would take minutes to print
                texts = pyarrow.chunked_array(cells.drop_null().cast("string"))
                for chunk in filter(len, texts.chunks):
                    as_list = pyarrow.ListArray.from_arrays([0, len(chunk)], chunk)
                    out.write(compute.binary_join(as_list, "\n")[0].as_py().encode() + b"\n")
            else:
                for start in range(0, len(cells), _ROWS):
                    out.write(_lines(cells.slice(start, _ROWS).to_pylist()))


def _parquet(path: str, out: FrameWriter) -> None:
    import pyarrow
    from pyarrow import parquet

    file = parquet.ParquetFile(path)
    schema = file.schema_arrow

    def read(number: int) -> Iterator[Any]:
        for batch in file.iter_batches(8 * _ROWS, columns=[schema.field(number).name], use_threads=False):
            yield pyarrow.table(batch)

    _columns(schema, read, out)


def _arrow(path: str, out: FrameWriter, *, stream: bool) -> None:
    import pyarrow
    from pyarrow import ipc

    opener = ipc.open_stream if stream else ipc.open_file

    def read(number: int) -> Iterator[Any]:
        with pyarrow.OSFile(path) as file:
            reader = opener(file, options=ipc.IpcReadOptions(included_fields=[number], use_threads=False))
            for batch in reader if stream else map(reader.get_batch, range(reader.num_record_batches)):
                batch.validate(full=True)
                yield pyarrow.table(batch)

    with pyarrow.OSFile(path) as file:
        _columns(opener(file).schema, read, out)


def _feather(path: str, out: FrameWriter) -> None:
    from pyarrow import feather

    table = feather.read_table(path, use_threads=False)
    _columns(table.schema, lambda number: [table.select([number])], out)


def _orc(path: str, out: FrameWriter) -> None:
    import pyarrow
    from pyarrow import orc

    file = orc.ORCFile(path)

    def read(number: int) -> Iterator[Any]:
        for stripe in range(file.nstripes):
            yield pyarrow.table(file.read_stripe(stripe, [file.schema.field(number).name]))

    _columns(file.schema, read, out)


def _avro(path: str, out: FrameWriter) -> None:
    import fastavro

    out.begin()
    with open(path, "rb") as file:
        for record in fastavro.reader(file):
            out.write(_lines(record))


def _sqlite_tables(path: str, read_text: Callable[[bytes], Any]) -> Iterator[tuple[str, Any]]:
    """Yield each table's name, and a cursor on its rows."""
    import sqlite3

    with contextlib.closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as database:
        database.execute("pragma trusted_schema = off")
        # A virtual table has no pages: its content is in ordinary tables.
        tables = database.execute("select name from sqlite_master where type = 'table' and rootpage")
        names = [name for (name,) in tables]
        database.text_factory = read_text
        for name in names:
            yield name, database.execute('select * from "{}"'.format(name.replace('"', '""')))


def _sqlite(path: str, out: FrameWriter) -> None:
    for name, rows in _sqlite_tables(path, bytes):
        out.begin(name)
        for some in iter(partial(rows.fetchmany, _ROWS), []):
            out.write(_lines(some))


def _pdf(path: str, out: FrameWriter) -> None:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise PermissionError from error
        raise
    with contextlib.closing(document):
        out.begin()
        for page in document:
            out.write(_lines(page.get_textpage().get_text_range()))
            page.close()


def _seven_zip(path: str, out: FrameWriter) -> None:
    import py7zr

    class Factory(py7zr.io.WriterFactory):
        def create(self, filename: str) -> Any:
            out.begin(filename)
            return Writer()  # type: ignore[no-untyped-call]

    class Writer(py7zr.io.NullIO):
        def write(self, data: Any) -> int:
            return out.write(data)

    try:
        # Given a name, py7zr would write several members at once.
        with open(path, "rb") as file, py7zr.SevenZipFile(file) as archive:
            archive.extractall(factory=Factory())
    except py7zr.PasswordRequired as error:
        raise PermissionError from error


def _compress(path: str, out: FrameWriter) -> None:
    import ncompress

    with open(path, "rb") as file:
        ncompress.decompress(file, out.begin())  # type: ignore[call-overload, unused-ignore]


def _arrow_batches(kind: str, path: str) -> Iterator[Any]:
    from pyarrow import feather, ipc, parquet

    if kind == "Parquet":
        yield from parquet.ParquetFile(path).iter_batches(8 * _ROWS, use_threads=False)
    elif kind == "Feather":
        yield from feather.read_table(path, use_threads=False).to_batches()
    elif kind == "ORC":
        from pyarrow import orc

        file = orc.ORCFile(path)
        yield from map(file.read_stripe, range(file.nstripes))
    elif kind == "Arrow":
        reader = ipc.open_file(path)
        yield from map(reader.get_batch, range(reader.num_record_batches))
    else:
        yield from ipc.open_stream(path)


def _arrow_rows(kind: str, path: str, out: FrameWriter) -> None:
    """Write the columns of plain values. Arrow's own writer is many times faster than Python's."""
    import pyarrow
    from pyarrow import compute, types
    from pyarrow import csv as arrow_csv

    for number, batch in enumerate(_arrow_batches(kind, path)):
        batch.validate(full=True)
        table, columns = pyarrow.table(batch).flatten().flatten(), []
        for name, cells in zip(table.column_names, table.columns, strict=True):
            if types.is_list(cells.type) and types.is_string(cells.type.value_type):
                columns.append((name, compute.binary_join(cells, " ")))
            elif not types.is_nested(cells.type):
                with contextlib.suppress(pyarrow.ArrowInvalid, pyarrow.ArrowNotImplementedError):
                    columns.append((name, cells.cast("string")))  # which pictures and sound refuse
        text = io.BytesIO()
        plain = pyarrow.table([cells for _, cells in columns], [name for name, _ in columns])
        arrow_csv.write_csv(plain, text, arrow_csv.WriteOptions(include_header=not number))
        out.write(text.getvalue())


def _write_sheet(rows: Iterable[Iterable[Any]], out: FrameWriter) -> None:
    """Write one table as CSV, and a form feed after it."""
    for some in iter(partial(lambda rest: list(islice(rest, _ROWS)), iter(rows)), []):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(some)
        out.write(text.getvalue().replace("\0", "").encode(errors="replace"))
    out.write(b"\f\n")


def _avro_rows(path: str, out: FrameWriter) -> None:
    import fastavro

    with open(path, "rb") as file:
        records = (record for record in fastavro.reader(file) if isinstance(record, dict))
        first = next(records, {})
        _write_sheet(chain([first, first.values()], map(dict.values, records)), out)


def _sqlite_rows(path: str, out: FrameWriter) -> None:
    for _, rows in _sqlite_tables(path, lambda text: text.decode(errors="replace")):
        cells = (["" if isinstance(cell, bytes) else cell for cell in row] for row in rows)
        _write_sheet(chain([[column[0] for column in rows.description]], cells), out)


def _workbook_rows(path: str, out: FrameWriter) -> None:
    import python_calamine

    with open(path, "rb") as file:
        book = python_calamine.CalamineWorkbook.from_filelike(file)
    for number in range(len(book.sheet_names)):
        with contextlib.suppress(python_calamine.CalamineError):  # a chart, or a damaged sheet
            _write_sheet(book.get_sheet_by_index(number).to_python(), out)


def _array_rows(path: str, out: FrameWriter) -> None:
    """Write a NumPy file's numbers, if they are a list or a table of a few columns. NumPy is not needed."""
    with open(path, "rb") as file:
        length = file.read(2 if file.read(8)[6] == 1 else 4)
        header = ast.literal_eval(file.read(min(int.from_bytes(length, "little"), 1 << 16)).decode())
        kind, (rows, *rest) = header["descr"], header["shape"]
        if len(rest) > 1 or (width := math.prod(rest)) > _WIDEST_ARRAY:
            return
        order = ">" if kind[0] == ">" else "<"
        cells = struct.unpack(f"{order}{rows * width}{_ARRAY_TYPES[kind[1:]]}", file.read())
    if header["fortran_order"]:
        _write_sheet((cells[row::rows] for row in range(rows)), out)
    else:
        _write_sheet((cells[start : start + width] for start in range(0, len(cells), width)), out)


_ROW_WRITERS: dict[str, Callable[[str, FrameWriter], None]] = {
    **{kind: partial(_arrow_rows, kind) for kind in ("Parquet", "Arrow", "Arrow stream", "Feather", "ORC")},
    "Avro": _avro_rows,
    "SQLite": _sqlite_rows,
    "workbook": _workbook_rows,
    "xlsx": _workbook_rows,
    "array": _array_rows,
}
READERS: dict[str, Callable[[str, FrameWriter], None]] = {
    "Parquet": _parquet,
    "Arrow": partial(_arrow, stream=False),
    "Arrow stream": partial(_arrow, stream=True),
    "Feather": _feather,
    "ORC": _orc,
    "Avro": _avro,
    "SQLite": _sqlite,
    "PDF": _pdf,
    "7z": _seven_zip,
    "compress": _compress,
}


def _limit(what: int, value: int) -> None:
    with contextlib.suppress(ValueError, OSError):  # the operator's own limit is lower
        resource.setrlimit(what, (value, resource.getrlimit(what)[1]))


def main() -> None:
    """Answer each line of standard input. A library's message may quote the file, so none is passed on."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    out = FrameWriter(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)
    _limit(resource.RLIMIT_CORE, 0)
    for line in sys.stdin:
        kind, path, seconds, memory, with_rows = json.loads(line)
        _limit(resource.RLIMIT_CPU, int(sum(os.times()[:2])) + seconds)
        _limit(resource.RLIMIT_DATA, memory)
        try:
            if kind in READERS:
                READERS[kind](path, out)
            if with_rows and kind in _ROW_WRITERS:
                _ROW_WRITERS[kind](path, out.begin(rows=True))
            out.end("read")
        except ImportError:
            out.end("no library")
        except MemoryError:
            out.end("no memory")
        except PermissionError:
            out.end("encrypted")
        except Exception:
            out.end("damaged")


if __name__ == "__main__":
    main()
