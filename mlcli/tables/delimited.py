"""Delimited text: choose the separator, then let pandas parse."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import pandas as pd

from mlcli import limits
from mlcli.errors import InputError
from mlcli.messages import Note, count
from mlcli.tables.cells import GAPS, decimal_mark, is_number, is_number_gap
from mlcli.tables.layout import COMMENT_MARKS, Row, body_of, find_layout, is_comment, sample_size
from mlcli.tables.sheet import Column, Hints, Sheet, distinct_names, empty_rows
from mlcli.tables.source import ReadOptions

SPACES = " "
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", SPACES: "space"}


@dataclass(frozen=True)
class Body:
    """The data lines of a file, from byte `offset` and line `first_line`, and how they are written."""

    name: str
    text: bytes
    offset: int
    first_line: int
    sep: str
    quote: str = '"'
    decimal: str = "."
    path: str | None = None  # a file with this very text, which pandas can parse on every core


def read_delimited(name: str, text: bytes, path: str | None, options: ReadOptions, hints: Hints) -> Sheet:
    lines = _top_lines(text)
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\n', lines[0], re.IGNORECASE)
    judged = ["\n", *lines[1:]] if declared else lines
    sep = options.sep or (declared and declared[1]) or _find_separator(name, judged)
    numbered = list(_split(name, judged, sep))
    rows = [row for _, row in numbered]
    limits.check_shape(name, 1, max(map(len, rows), default=1) - 1)
    layout = find_layout(rows, options.header, hints)
    sample = [row for row in rows[layout.start :] if any(row)]
    if not sample:
        raise InputError(f"{name} has no data rows. Give a table with one row for each example.")

    width = _usual_width(sample)
    header = _fit_header(name, layout.header, sample, width, sep)
    names = distinct_names(header or [], max(width, len(header or [])))
    decimal = options.decimal or decimal_mark(chain.from_iterable(sample))
    first_line = numbered[layout.start][0]
    offset = sum(len(line.encode()) for line in lines[:first_line])
    mark = "," if decimal == "," != sep else "."
    body = Body(name, text, offset, first_line, sep, decimal=mark, path=path if first_line < 2 else None)

    filled = [at for at in range(len(names)) if any(at < len(row) and row[at] for row in sample)]
    verbatim = {*hints.verbatim(names[: filled[-1] + 1]), *range(filled[-1] + 1, len(names))}
    columns = parse_columns(body, names, min(width, len(header or names)), sample, verbatim)
    notes = layout.notes
    if decimal == ",":
        notes.append(Note(code="decimal-comma", text="Numbers are read with a decimal comma."))
    return Sheet(
        name,
        columns,
        rows=np.arange(1, len(columns[0].cells) + 1),
        format=f"{SEPARATORS.get(sep, repr(sep))}-separated text",
        has_header=header is not None,
        decimal=decimal,
        comma_separated=sep == ",",
        notes=notes,
    )


def parse_columns(
    body: Body, names: Sequence[str], fewest: int, sample: Sequence[Row], verbatim: Collection[int]
) -> list[Column]:
    """Parse rows of `fewest` to `len(names)` fields. Numbers stay text in the `verbatim` columns."""
    dtypes: dict[int, Any] = {}
    for at in range(len(names)):
        cells = {row[at] for row in sample if at < len(row)}
        if at in verbatim or not all(is_number_gap(cell) or is_number(cell) for cell in cells):
            dtypes[at] = "category" if 2 * len(cells) < len(sample) else object

    # Any other spelling of a gap is still understood, only more slowly.
    gaps = sorted({"", "NA", "?", *GAPS.intersection(chain.from_iterable(sample))})

    def parse(part: Body, width: int) -> list[Column]:
        frame = _read_csv(part, width, dtypes, {at: gaps for at in range(width) if at not in dtypes})
        return [Column.from_series(name, frame[at], body.decimal) for at, name in enumerate(names)]

    with suppress(ValueError, pd.errors.ParserWarning):
        columns = parse(body, len(names))
        is_regular = fewest == 1 or not columns[fewest - 1].gaps().any() or _has_equal_lines(body, columns)
        if is_regular and not empty_rows(columns).any():
            return columns

    # Untidy files pay for a second pass, which drops blank rows and comments and names a ragged line.
    kept, widest = _tidy_lines(body, fewest, len(names))
    try:
        return parse(replace(body, text=kept, offset=0, path=None), widest)
    except (ValueError, pd.errors.ParserWarning) as error:
        raise InputError(
            f"{body.name} cannot be split into columns: {str(error).strip()}. "
            "Look for a quote that is never closed, or give --sep."
        ) from error


def _read_csv(body: Body, width: int, dtypes: dict[int, Any], gaps: dict[int, list[str]]) -> pd.DataFrame:
    stream = io.BytesIO(body.text)
    stream.seek(body.offset)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)  # it warns as it drops a field
        return pd.read_csv(
            body.path or stream,
            skiprows=body.first_line if body.path else 0,
            compression=None,
            sep=r"\s+" if body.sep == SPACES else body.sep,
            engine="c",
            header=None,
            names=range(width),
            index_col=False,
            dtype=dtypes,
            na_values=gaps,
            keep_default_na=False,
            skipinitialspace=b" " in body.text,
            quotechar=body.quote,
            decimal=body.decimal,
        )


def _has_equal_lines(body: Body, columns: Sequence[Column]) -> bool:
    """A quick proof that no row is short, which pandas would pad without a word."""
    if body.sep == SPACES or body.text.find(body.quote.encode(), body.offset) >= 0:
        return False
    return body.text.count(body.sep.encode(), body.offset) == len(columns[0].cells) * (len(columns) - 1)


def _tidy_lines(body: Body, fewest: int, most: int) -> tuple[bytes, int]:
    """The data lines without blank rows, comments and closing remarks, and their greatest width."""
    lines = io.StringIO(body.text[body.offset :].decode()).readlines()
    numbered = chain(_split(body.name, lines, body.sep, body.quote, strip=False), [(len(lines), [])])
    kept: list[str] = []
    widest = most
    for (start, row), (end, _) in pairwise(numbered):
        if not any(map(str.strip, row)):
            continue
        if len(row) >= fewest and not any(map(str.strip, row[most:])):
            kept += lines[start:end]
            widest = max(widest, len(row))
        elif not is_comment(row) and not _is_closing_remark(row, lines[start : start + 6], body.sep):
            advice = (
                "Put quotes around a cell that holds the separator" if len(row) > most else "Mend the line"
            )
            raise InputError(
                f"{body.name}, line {body.first_line + start + 1}: {count(len(row), 'field')} where "
                f"other rows have {fewest}. {advice}, or give --sep."
            )
    return "".join(kept).encode(), widest


def _is_closing_remark(row: Row, remaining: Sequence[str], sep: str) -> bool:
    """Prose such as "Source: ..." among the last five lines, with no row of cells after it."""
    return (
        len(remaining) <= 5 and not is_number(row[0].strip()) and all(sep not in line for line in remaining)
    )


def _top_lines(text: bytes) -> list[str]:
    """Any leading comments, then enough lines to judge the layout by."""
    stream, lines, wanted = io.BytesIO(text), list[str](), 200
    while wanted > 0 and len(lines) < 5_000 and (line := stream.readline().decode()):
        lines.append(line)
        if line.strip() and not line.startswith(COMMENT_MARKS):
            wanted = min(wanted, sample_size(len(line) // 6)) - 1
    return lines or ["\n"]


def _split(
    name: str, lines: Iterable[str], sep: str, quote: str = '"', strip: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the index of its first line."""
    if sep == SPACES:
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    csv.field_size_limit(2**31 - 1)
    reader, start = csv.reader(lines, delimiter=sep, quotechar=quote, skipinitialspace=True), 0
    try:
        for row in reader:
            yield start, [cell.strip() for cell in row] if strip else row
            start = reader.line_num
    except csv.Error as error:
        raise InputError(f"{name} cannot be split into columns: {error}. Give --sep.") from error


def _usual_width(rows: Sequence[Row]) -> int:
    return Counter(map(len, reversed(body_of(rows)))).most_common(1)[0][0]


def _find_separator(name: str, lines: Sequence[str]) -> str:
    """The separator that gives rows of one width and leaves no other separator inside the cells."""

    def merit(sep: str) -> float:
        if not any(sep in line or (sep == SPACES and "\t" in line) for line in lines):
            return 0
        rows = [row for _, row in _split(name, lines, sep) if any(row)]
        if not rows or (width := _usual_width(rows)) == 1:
            return 0
        first = next(index for index, row in enumerate(rows) if len(row) == width)
        table = [row for row in rows[first:] if not is_comment(row)] or rows
        evenness = sum(len(row) == width for row in table) / len(table)
        cells = list(islice(chain.from_iterable(reversed(table)), 500))
        debris = sum(0 if is_number(cell) else _debris(cell) for cell in cells) / len(cells)
        # Doubled tabs that only line columns up split evenly as spaces, and unevenly as tabs.
        return evenness * (1 - 0.7 * debris)

    merits = {sep: merit(sep) for sep in SEPARATORS}
    best = max(merits, key=lambda sep: merits[sep])
    return best if merits[best] else ","


def _debris(cell: str) -> float:
    """How strongly a cell looks like several cells, or part of one."""
    if re.search(r'[\t;|"]|^,|,$|,\S|\d \d', cell):
        return 1
    return 0.1 if " " in cell else 0


def _fit_header(
    name: str, header: list[str] | None, sample: Sequence[Row], width: int, sep: str
) -> list[str] | None:
    """The header, lined up with rows that have `width` fields."""
    if header is None or len(header) == width or (len(header) > width and sep != SPACES):
        return header
    if len(header) < width and not any(any(row[len(header) :]) for row in sample):
        return header
    row_names = [row[0] for row in sample]
    are_row_names = all(cell.isdecimal() or not is_number(cell) for cell in row_names)
    if len(header) == width - 1 and are_row_names and len(set(row_names)) == len(row_names) > 4:
        return ["row name", *header]
    raise InputError(
        f"{name}: the header has {count(len(header), 'name')} but the rows have {count(width, 'field')}. "
        "Mend the header, put quotes around cells that hold the separator, or give --sep."
    )
