"""Recognising a file's format by its content, and reading the formats other than delimited text."""

import hashlib
import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mlcli import limits
from mlcli.errors import InputError
from mlcli.messages import Note, count, quote, quoted, suggest
from mlcli.tables.body import Body, parse_columns
from mlcli.tables.cells import decimal_mark, spell
from mlcli.tables.delimited import read_delimited
from mlcli.tables.layout import find_layout, sample_size
from mlcli.tables.separators import SPACES
from mlcli.tables.sheet import Column, Hints, Sheet, Texts, distinct_names, encoding_note, locate, no_rows
from mlcli.tables.source import ReadOptions, Source, check_size, load, to_utf8

Data: TypeAlias = str | pd.DataFrame | None

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF = re.compile(rb"(?:[ \t]*+(?:%[^\n]*+)?\n)*+[ \t]*@relation\b", re.IGNORECASE)
_ARFF_ATTRIBUTE = re.compile(r"""^[ \t]*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.*)""", re.I | re.M)
_LIBSVM = re.compile(
    rb"(?:[ \t]*+(?:#[^\n]*+|[-+\d.]++[ \t]*+)?\n)*+[ \t]*[-+\d.eE]+"
    rb"(?:[ \t]+(?:\d+|qid):[-+\d.eE]+)++[ \t]*(?:#|\n|$)"
)


def read_sheet(data: Data, options: ReadOptions, hints: Hints) -> tuple[Source, Sheet]:
    if isinstance(data, pd.DataFrame):
        _refuse_unused(options, "a DataFrame")
        sheet = _from_frame("DataFrame", data, "DataFrame")
        return Source(sheet.name, None, _fingerprint(sheet).hexdigest), sheet
    source, raw = load(data)
    if raw.startswith(_WORKBOOK_MARKS):
        _refuse_unused(options, "a workbook", "header", "decimal", "sheet")
        return source, _read_workbook(source.name, raw, options, hints)
    if raw.startswith(b"PAR1") and b"\0" in raw:
        _refuse_unused(options, "a Parquet file")
        return source, _read_parquet(source.name, raw)

    text, encoding = to_utf8(source.name, raw, options.encoding)
    is_on_disk = text is raw and source.is_plain_file
    del raw
    if _ARFF.match(text):
        _refuse_unused(options, "an ARFF file", "encoding")
        sheet = _read_arff(source.name, text, hints)
    elif _LIBSVM.match(text) and options.sep is None:
        _refuse_unused(options, "a LIBSVM file", "encoding")
        sheet = _read_libsvm(source.name, text)
    else:
        _refuse_unused(options, "a text file", "header", "sep", "decimal", "encoding")
        sheet = read_delimited(source.name, text, source.path if is_on_disk else None, options, hints)
    if encoding != "utf_8" and not options.encoding:
        sheet = replace(sheet, encoding=encoding)
        sheet.notes.append(encoding_note(sheet))
    return source, sheet


def _refuse_unused(options: ReadOptions, kind: str, *used: str) -> None:
    for option, value in vars(options).items():
        if value is not None and option not in used:
            raise InputError(f"--{option} has no effect on {kind}. Leave it out.")


def _sheet(name: str, columns: list[Column], kind: str, **details: Any) -> Sheet:
    if not columns or not len(columns[0].cells):
        raise no_rows(name)
    return Sheet(name, columns, np.arange(1, len(columns[0].cells) + 1), kind, **details)


def _from_frame(name: str, frame: pd.DataFrame, kind: str) -> Sheet:
    limits.check_shape(name, len(frame), frame.shape[1] - 1)
    names = distinct_names([str(label) for label in frame.columns], frame.shape[1])
    columns = []
    for column, (_, series) in zip(names, frame.items()):
        try:
            columns.append(Column.from_series(column, series, nominal=series.dtype.name == "category"))
        except (TypeError, NotImplementedError):
            raise InputError(f"{name}: column {quote(column)} holds lists or records. Flatten it.") from None
    return _sheet(name, columns, kind, decimal=".")


def _fingerprint(sheet: Sheet) -> Any:
    digest = hashlib.sha256()
    for column in sheet.columns:
        cells = column.cells
        texts, numbers = (cells.distinct, cells.codes) if isinstance(cells, Texts) else ([], cells)
        digest.update(ascii((column.name, column.nominal, texts)).encode() + numbers.tobytes())
    return digest


def _read_parquet(name: str, raw: bytes) -> Sheet:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise InputError(f"{name} is a Parquet file. To read it, run: pip install pyarrow") from None
    try:
        file = parquet.ParquetFile(io.BytesIO(raw))
        limits.check_shape(name, file.metadata.num_rows, file.metadata.num_columns - 1)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(f"{name}, unpacked,", sum(group.total_byte_size for group in groups))
        frame = file.read().to_pandas()
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{name} is a damaged Parquet file ({error}). Export it again.") from error
    is_named = any(frame.index.names) and not set(frame.index.names) & set(frame.columns)
    return _from_frame(name, frame.reset_index() if is_named else frame, "Parquet")


def _read_workbook(name: str, raw: bytes, options: ReadOptions, hints: Hints) -> Sheet:
    grid, notes = _workbook_cells(name, raw, options.sheet)
    limits.check_shape(name, len(grid), len(grid[0]) - 1)
    top = grid[: sample_size(len(grid[0]))]
    layout = find_layout([[spell(cell) for cell in row] for row in top], options.header, hints)
    rows = [row for row in grid[layout.start :] if any(spell(cell) for cell in row)]
    typed_in = (cell.strip() for row in top[layout.start :] for cell in row if isinstance(cell, str))
    decimal = options.decimal or decimal_mark(typed_in)
    names = distinct_names(layout.header or [], len(grid[0]))
    columns = [_workbook_column(column, cells, decimal or ".") for column, cells in zip(names, zip(*rows))]
    has_header = layout.header is not None
    return _sheet(
        name, columns, "workbook", has_header=has_header, decimal=decimal, notes=notes + layout.notes
    )


def _workbook_column(name: str, cells: Sequence[object], decimal: str) -> Column:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        return Column(name, np.array([np.nan if cell == "" else cell for cell in cells], dtype=float))
    return Column.from_series(name, pd.Series([spell(cell, decimal) for cell in cells], dtype=object))


def _workbook_cells(name: str, raw: bytes, wanted: str | None) -> tuple[list[list[Any]], list[Note]]:
    """The cells of the wanted sheet, or of the first that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if raw.startswith(b"PK"):
            members = zipfile.ZipFile(io.BytesIO(raw)).infolist()
            check_size(f"{name}, unzipped,", sum(member.file_size for member in members))
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        titles = candidates = book.sheet_names
        if wanted is not None:
            if (index := locate(wanted, titles)) is None:
                raise InputError(f"No sheet {quote(wanted)} in {name}. {suggest(wanted, titles)}")
            candidates = [titles[index]]
        open_sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
        sheets = map(open_sheet, candidates)
        sheet = next((sheet for sheet in sheets if min(sheet.height, sheet.width) > 1), None)
        sheet = sheet or open_sheet(candidates[0])
        grid = sheet.to_python()
    except InputError:
        raise
    except (CalamineError, zipfile.BadZipFile, OSError, ValueError, IndexError, NotImplementedError) as error:
        raise InputError(
            f"{name} is not a readable Excel or ODS workbook ({error}). "
            "Unzip it if it is an archive, or save it again without a password."
        ) from error
    if not grid:
        raise InputError(f"Sheet {quote(sheet.name)} of {name} is empty. Choose another with --sheet.")
    others = [title for title in titles if title != sheet.name]
    text = f"Read sheet {quote(sheet.name)}. --sheet chooses another: {quoted(others)}."
    return grid, [Note(code="sheet", text=text)] if others and wanted is None else []


def _read_arff(name: str, text: bytes, hints: Hints) -> Sheet:
    """ARFF is a list of attributes above comma-separated rows."""
    marker = re.search(rb"^[ \t]*@data\b[^\n]*\n", text, re.IGNORECASE | re.MULTILINE)
    head = text[: marker.end()].decode() if marker else ""
    if not marker or not (attributes := _ARFF_ATTRIBUTE.findall(head)):
        raise InputError(f"{name} is an ARFF file without @attribute lines or @data rows. Export it again.")
    rows = re.sub(rb"""(?m)^[ \t]*%.*$|[ \t]%[^'"\n]*$""", b"", text[marker.end() :])
    if rows.lstrip().startswith(b"{"):
        raise InputError(f"{name} is a sparse ARFF file. Save it as plain ARFF, CSV or LIBSVM text.")
    limits.check_shape(name, 1, len(attributes) - 1)
    names = distinct_names([label.strip("'\"") for label, _ in attributes], len(attributes))
    kinds = [kind.lower() for _, kind in attributes]
    textual = {at for at, kind in enumerate(kinds) if not kind.startswith(("numeric", "real", "integer"))}
    mark = '"' if re.search(rb'(?m)(?:^|,) *"', rows) else "'"
    sep = "," if b"," in rows else SPACES
    body = Body(name, rows.replace(b"\\" + mark.encode(), 2 * mark.encode()), 0, head.count("\n"), sep, mark)
    columns = parse_columns(body, names, len(names), [], {*textual, *hints.verbatim(names)})
    columns = [replace(column, nominal=kind.startswith("{")) for column, kind in zip(columns, kinds)]
    return _sheet(name, columns, "ARFF", decimal=".")


def _read_libsvm(name: str, text: bytes) -> Sheet:
    from sklearn.datasets import load_svmlight_file

    try:
        matrix, _ = load_svmlight_file(io.BytesIO(text), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name} is not valid LIBSVM text: {error} Mend it, or save it as CSV.") from error
    first = 0 if (matrix.indices == 0).any() else 1
    limits.check_shape(name, matrix.shape[0], matrix.shape[1] - first)
    dense = matrix.toarray(order="F")
    labels = [label.decode() for label in re.findall(rb"(?m)^[^\S\n]*([^\s#]+)", text)]
    if len(labels) != len(dense):
        raise InputError(f"{name} has {count(len(dense), 'row')} but {count(len(labels), 'label')}. Mend it.")
    columns = [Column(str(index), dense[:, index]) for index in range(first, dense.shape[1])]
    columns.append(Column.from_series("label", pd.Series(labels, dtype=object)))
    return _sheet(name, columns, "LIBSVM text", decimal=".", sparse=True)
