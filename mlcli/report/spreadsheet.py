"""CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np

from mlcli.experiment.applying import Columns
from mlcli.parallel import spans
from mlcli.tables.cells import is_number, spell
from mlcli.tables.sheet import Texts

_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")
_CHUNK_CELLS = 2**18


def as_text(cell: str) -> str:
    """An apostrophe before what a spreadsheet would run as a formula. -1 and a lone sign stay as they are."""
    if cell.startswith(_FORMULA_MARKS) and cell.strip("+-") and not all(map(is_number, cell.split("; "))):
        return "'" + cell
    return cell


def write_columns(
    columns: Columns, stream: BinaryIO, encoding: str = "utf-8", for_excel: bool = True
) -> None:
    """Falls back to UTF-8 where `encoding` would lose characters.

    `for_excel` starts text that is not ASCII with a byte-order mark, without which Excel garbles it.
    """
    groups = [list(columns), *(cells.distinct for cells in columns.values() if isinstance(cells, Texts))]
    foreign = "".join(text for texts in groups for text in texts if not text.isascii())
    try:
        foreign.encode(encoding)
    except UnicodeError:
        encoding = "utf-8"
    if for_excel and foreign:
        stream.write("\ufeff".encode(encoding))
    for chunk in _chunks(columns):
        stream.write(chunk.encode(encoding, "backslashreplace"))


def rows_as_csv(rows: Iterable[Sequence[Any]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def _chunks(columns: Columns) -> Iterator[str]:
    yield rows_as_csv([list(map(as_text, columns))])
    safe = {
        name: np.array(list(map(as_text, cells.distinct)), dtype=object)[cells.codes]
        if isinstance(cells, Texts)
        else cells
        for name, cells in columns.items()
    }
    for rows in spans(len(columns["prediction"]), _CHUNK_CELLS // len(columns) + 1):
        yield rows_as_csv(zip(*(_cells(cells[rows]) for cells in safe.values())))


def _cells(values: Any) -> list[Any]:
    if values.dtype.kind != "f":
        return values.tolist()
    return ["" if value != value else spell(value) for value in values.tolist()]
