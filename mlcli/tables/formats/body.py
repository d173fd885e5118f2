"""The data lines of a text file, parsed by pandas in chunks on every core."""

import re
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, pairwise, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from mlcli import limits
from mlcli.arrays import Floats
from mlcli.errors import InputError
from mlcli.parallel import parallel_map, spans
from mlcli.tables.cells import MISSING, count_past_nine, is_number
from mlcli.tables.formats.chunk import PREFERS_CATEGORIES, Missing, keep_parser_buffers, read_chunk
from mlcli.tables.formats.lines import Body, tidy_lines
from mlcli.tables.formats.separators import SPACES
from mlcli.tables.row_judge import Row
from mlcli.tables.sheet import Column, Texts

# A chunk stays in the processor's cache, unless the table is so wide that the work for each column matters.
_CHUNK_BYTES, _CHUNK_BYTES_PER_COLUMN, _CHUNK_BYTES_PER_TEXT = 2**20, 2**13, 2**17
_MOST_BYTES_FOR_TEXTS = 2**23
_COLUMNS_IN_CACHE = 64
_CODE_LENGTHS = range(4, 16)
_PLAIN = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,14})(?:[.,][0-9]*)?(?:[eE][-+]?[0-9]+)?")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")


@dataclass(frozen=True)
class _Plan:
    """How each column is parsed, judged by the first rows."""

    width: int
    numbers: list[int]  # they are written side by side into one matrix
    target: int | None  # numbers too, but kept out of that matrix
    text_types: dict[int, Any]  # where pandas would take text for numbers or for True, or parse it slowly
    missing: list[str]
    floors: dict[int, int]  # where all cells are as long as 12345, a lower value may be the code 01234


def parse_columns(
    body: Body,
    names: Sequence[str],
    fewest: int,
    sample: Sequence[Row],
    verbatim: Collection[int],
    target: int | None = None,
) -> tuple[list[Column], list[Row]]:
    """Parse rows of `fewest` to `len(names)` fields. Also returns the lines that are no rows."""
    plan = _plan(len(names), sample, verbatim, target)
    with suppress(pd.errors.ParserError, pd.errors.ParserWarning, pd.errors.EmptyDataError):
        columns = _parse(body, names, plan, _chunks(body, plan))
        if _is_tidy(body, columns, fewest):
            return columns, []

    # Untidy files pay for a second pass, which drops blank rows and comments and names a ragged line.
    rows, skipped = tidy_lines(body, fewest, len(names), sample)
    n_in_chunk = 1 + _chunk_bytes(plan) * len(rows) // len(body.text)
    pieces = ["".join(rows[part]).encode() for part in spans(len(rows), n_in_chunk)] or [b""]
    chunks = [slice(*pair) for pair in pairwise(accumulate(map(len, pieces), initial=0))]
    del rows
    try:
        return _parse(replace(body, text=b"".join(pieces)), names, plan, chunks), skipped
    except (pd.errors.ParserError, pd.errors.ParserWarning, pd.errors.EmptyDataError) as error:
        raise InputError(
            f"{body.name} cannot be split into columns: {str(error).strip()}. "
            "Look for a quote that is never closed, or give --sep."
        ) from error


def _plan(width: int, sample: Sequence[Row], verbatim: Collection[int], target: int | None) -> _Plan:
    numbers, text_types, floors = [], dict[int, Any](), {}
    by_column = chain(zip_longest(*sample, fillvalue=""), [()] * width)
    for at, column in zip(range(width), by_column):
        cells = set(column) - MISSING
        if (
            at not in verbatim
            and all(map(_PLAIN.fullmatch, cells))
            and not count_past_nine(cells)
            and (at != target or _may_parse(cells, len(column)))
        ):
            numbers.append(at)
            lengths = set(map(len, cells))
            if len(lengths) == 1 and min(lengths) in _CODE_LENGTHS and "".join(cells).isdecimal():
                floors[at] = 10 ** (min(lengths) - 1)
        elif not cells or any(is_number(cell) or cell.lower() in ("true", "false") for cell in cells):
            text_types[at] = str
        elif PREFERS_CATEGORIES and 2 * len(cells) < len(column):
            text_types[at] = "category"
    # Any other spelling of a missing value is still understood, only more slowly.
    missing = sorted({"", "NA", "?", *MISSING.intersection(chain.from_iterable(sample))})
    in_matrix = [at for at in numbers if at != target]
    return _Plan(
        width, in_matrix, target if len(in_matrix) < len(numbers) else None, text_types, missing, floors
    )


def _may_parse(target: set[str], n_rows: int) -> bool:
    """Whether the target may be parsed as numbers, which would turn the labels +1 and 1.10 into 1 and 1.1.

    That does no harm to plain whole numbers, or to a measurement, whose values seldom repeat.
    """
    return all(map(_WHOLE.fullmatch, target)) or len(target) > max(100, 0.9 * n_rows)


def _chunk_bytes(plan: _Plan) -> int:
    for_texts = min(_CHUNK_BYTES_PER_TEXT * (plan.width - len(plan.numbers)), _MOST_BYTES_FOR_TEXTS)
    return max(_CHUNK_BYTES + for_texts, _CHUNK_BYTES_PER_COLUMN * plan.width)


def _chunks(body: Body, plan: _Plan) -> list[slice]:
    """If a cut falls inside quotes, pandas refuses the chunk before it, and the file counts as untidy."""
    step, cuts = _chunk_bytes(plan), [body.offset]
    while cuts[-1] < len(body.text):
        cuts.append(body.text.find(b"\n", cuts[-1] + step) + 1 or len(body.text))
    return [slice(*pair) for pair in pairwise(cuts)] or [slice(0, 0)]


def _parse(body: Body, names: Sequence[str], plan: _Plan, chunks: list[slice]) -> list[Column]:
    n_lines = parallel_map(partial(_count_lines, body.text), chunks)
    starts = list(accumulate(n_lines, initial=0))
    limits.check_shape(body.name, starts[-1] - _count_blank_end(body.text), len(names) - 1)
    matrix = np.empty((starts[-1], len(plan.numbers)))
    numeric = {*plan.numbers, plan.target}
    missing: Missing = plan.missing
    if not numeric.issuperset(range(plan.width)):  # a list for each column is slower, but NA may be a word
        missing = {at: plan.missing if at in numeric else [""] for at in range(plan.width)}

    def parse(index: int) -> _Part:
        frame = read_chunk(body, chunks[index], plan.width, plan.text_types, missing)
        if len(frame) > n_lines[index]:
            raise pd.errors.ParserError("its line ends are mixed")
        return _Part.of(frame, plan, matrix[starts[index] :])

    def parse_as_text(positions: set[int], chunk: slice) -> dict[int, Texts]:
        frame = read_chunk(body, chunk, plan.width, dict.fromkeys(positions, str), {})
        return {at: _texts(frame[at].values) for at in positions}

    keep_parser_buffers()
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)  # it warns as it drops a field
        parts = parallel_map(parse, range(len(chunks)))
        pieces = [part.others for part in parts]
        if surprises := set().union(*(part.surprises for part in parts)):
            again = parallel_map(partial(parse_as_text, surprises), chunks)
            pieces = [first | second for first, second in zip(pieces, again)]
    cells = {at: _joined([piece[at] for piece in pieces]) for at in pieces[0]}

    if [part.n_rows for part in parts[:-1]] == n_lines[:-1]:
        matrix = matrix[: starts[-2] + parts[-1].n_rows]
    else:  # blank lines, or line breaks inside quotes
        matrix = np.concatenate([matrix[start : start + part.n_rows] for start, part in zip(starts, parts)])
    lowest = np.fmin.reduce([part.lowest for part in parts]).tolist()
    highest = np.fmax.reduce([part.highest for part in parts]).tolist()
    columns = {
        at: Column(names[at], matrix[:, index], bounds=(lowest[index], highest[index]))
        for index, at in enumerate(plan.numbers)
    }
    columns |= {at: Column(names[at], each) for at, each in cells.items()}
    return [columns[at] for at in range(len(names))]


def _count_lines(text: bytes, chunk: slice) -> int:
    """NumPy counts faster than `bytes.count`, and on any core."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8)[chunk][:-1] == ord("\n"))) + 1


def _count_blank_end(text: bytes) -> int:
    end = text[-1_000:]
    return max(0, len(end) - len(end.rstrip(b"\n")) - 1)


@dataclass(frozen=True)
class _Part:
    """One parsed chunk, without the numbers that are already in the matrix."""

    n_rows: int
    others: dict[int, Any]
    lowest: Floats
    highest: Floats
    surprises: set[int]  # columns that are not what the first rows promised; they are read again as text

    @classmethod
    def of(cls, frame: pd.DataFrame, plan: _Plan, matrix: Floats) -> "_Part":
        cells, n_rows = [column.values for _, column in frame.items()], len(frame)
        numeric = {*plan.numbers, plan.target}
        surprises = {
            at
            for at, each in enumerate(cells)
            if not (each.dtype.kind in "if" if at in numeric else _holds_text(each))
        }
        others = {at: _texts(cells[at]) for at in set(range(plan.width)) - numeric - surprises}
        others |= {} if plan.target is None else {plan.target: cells[plan.target]}
        lowest, highest = np.empty((2, len(plan.numbers)))
        for part in spans(len(plan.numbers), _COLUMNS_IN_CACHE):
            block = [np.full(n_rows, np.nan) if at in surprises else cells[at] for at in plan.numbers[part]]
            numbers = np.array(block, dtype=float)
            matrix[:n_rows, part] = numbers.T
            lowest[part] = np.fmin.reduce(numbers, axis=1, initial=np.nan)
            highest[part] = np.fmax.reduce(numbers, axis=1, initial=np.nan)
        surprises |= {
            at for at, value in zip(plan.numbers, lowest) if at in plan.floors and value < plan.floors[at]
        }
        return cls(len(frame), others, lowest, highest, surprises)


def _holds_text(cells: Any) -> bool:
    """If a chunk has only numbers in a column, pandas drops their spelling, even as categories."""
    values = cells.categories if isinstance(cells, pd.Categorical) else cells
    return pd.api.types.infer_dtype(values) == "string"


def _texts(cells: Any) -> Texts:
    codes, distinct = pd.factorize(cells)
    small = codes.astype(np.min_scalar_type(-len(distinct) - 2))
    return Texts.merging(list(map(str.strip, distinct.tolist())), small)


def _joined(pieces: list[Any]) -> Any:
    if not isinstance(pieces[0], Texts):
        return np.concatenate(pieces)
    positions: dict[str, int] = {}
    recodes = [[positions.setdefault(text, len(positions)) for text in piece.distinct] for piece in pieces]
    dtype = np.min_scalar_type(-len(positions) - 1)
    codes = [np.array(recode, dtype).take(piece.codes) for recode, piece in zip(recodes, pieces)]
    return Texts(list(positions), np.concatenate(codes))


def _is_tidy(body: Body, columns: Sequence[Column], fewest: int) -> bool:
    """No row is short or blank, and none hides a second header or a stray quote."""
    is_blank = columns[fewest - 1].is_missing()
    if fewest > 1 and is_blank.any() and not _has_equal_lines(body, columns):
        return False
    for column in columns:
        if not is_blank.any():
            break
        is_blank &= column.is_missing()
    return not is_blank.any() and not any(
        _may_hide_lines(body, at, column) for at, column in enumerate(columns)
    )


def _has_equal_lines(body: Body, columns: Sequence[Column]) -> bool:
    """A quick proof that no row is short, which pandas would pad without a word."""
    if body.sep == SPACES:
        return False
    n_inside = sum(
        int(np.dot([text.count(body.sep) for text in cells.distinct], cells.counts))
        for column in columns
        if isinstance(cells := column.cells, Texts) and body.sep in "".join(cells.distinct)
    )
    n_between = len(columns[0].cells) * (len(columns) - 1)
    return (
        body.decimal != body.sep and body.text.count(body.sep.encode(), body.offset) == n_between + n_inside
    )


def _may_hide_lines(body: Body, at: int, column: Column) -> bool:
    if not isinstance(cells := column.cells, Texts):
        return False
    return (at == 0 and body.header is not None and body.header[0] in cells.distinct) or "\n" in "".join(
        cells.distinct
    )
