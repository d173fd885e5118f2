"""Named columns of cells: what every file format is read into."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mlcli.arrays import Bools, Floats, Ints
from mlcli.errors import InputError
from mlcli.messages import Note, quote, suggest
from mlcli.tables.cells import GAPS, name_key, spell


@dataclass(frozen=True)
class Texts:
    """Text cells as their distinct values and an index into them, so that each value is judged once."""

    distinct: list[str]
    codes: Ints

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Ints | Bools) -> "Texts":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Texts([self.distinct[code] for code in used.tolist()], codes)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.distinct))

    def where(self, test: Callable[[str], bool]) -> Bools:
        return np.fromiter(map(test, self.distinct), bool, len(self.distinct))[self.codes]

    def cells(self) -> list[str]:
        return np.array(self.distinct, dtype=object)[self.codes].tolist()


@dataclass(frozen=True)
class Column:
    """`cells` are numbers with NaN for gaps, or text. `nominal`: the file declares them categories."""

    name: str
    cells: Floats | Ints | Texts
    nominal: bool = False

    @classmethod
    def from_series(cls, name: str, series: Any, decimal: str = ".", nominal: bool = False) -> "Column":
        if series.dtype.kind in "iuf":
            is_plain = isinstance(series.dtype, np.dtype)
            return cls(
                name, series.to_numpy() if is_plain else series.to_numpy(float, na_value=np.nan), nominal
            )
        if series.dtype.name == "category" and not nominal:  # as parsed: every category is in use
            codes, distinct = series.cat.codes.to_numpy(), series.cat.categories
        else:
            codes, distinct = pd.factorize(series)
        texts = [
            value.strip() if type(value) is str else spell(value, decimal) for value in distinct.tolist()
        ]
        return cls(name, _with_blank(texts, codes), nominal)

    def texts(self) -> Texts:
        if isinstance(self.cells, Texts):
            return self.cells
        codes, distinct = pd.factorize(self.cells)
        return _with_blank([spell(value) for value in distinct.tolist()], codes)

    def gaps(self) -> Bools:
        return self.cells.where(GAPS.__contains__) if isinstance(self.cells, Texts) else np.isnan(self.cells)

    def is_empty(self) -> bool:
        if isinstance(self.cells, Texts):
            return all(text in GAPS for text in self.cells.distinct)
        return bool(np.isnan(self.cells[:1]).all() and np.isnan(self.cells).all())


def _with_blank(distinct: list[str], codes: Ints) -> Texts:
    if (codes < 0).any():
        return Texts([*distinct, ""], np.where(codes < 0, len(distinct), codes.astype(np.intp)))
    return Texts(distinct, codes)


@dataclass(frozen=True)
class Hints:
    """What the caller knows before the file is parsed."""

    # Given the names, the columns whose spelling matters: a label `+1`, an identifier `007`.
    verbatim: Callable[[Sequence[str]], Collection[int]] = lambda names: ()
    # Keys of the training file's names and categories, which tell a header from a first row.
    names: frozenset[str] = frozenset()
    categories: frozenset[str] = frozenset()
    decimal: str | None = None  # the training file's, for where no cell settles it


@dataclass(frozen=True)
class Sheet:
    name: str
    columns: list[Column]
    rows: Ints  # each row's number among the file's data rows, from 1
    format: str
    has_header: bool = True
    decimal: str | None = None  # None where no cell settles it
    comma_separated: bool = False
    sparse: bool = False  # a column that is absent holds zeros
    encoding: str | None = None  # where it was guessed, and is not UTF-8
    notes: list[Note] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def take(self, keep: Bools) -> "Sheet":
        columns = [replace(column, cells=column.cells[keep]) for column in self.columns]
        return replace(self, columns=columns, rows=self.rows[keep])

    @contextmanager
    def doubting_encoding(self) -> Iterator[None]:
        """An error about names or labels may really be a wrong guess at the encoding."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{error} {encoding_note(self)['text']}") if self.encoding else error from None

    def find(self, wanted: str, option: str) -> int:
        if (index := locate(wanted, self.names)) is None:
            raise InputError(
                f"No column {quote(wanted)} in {self.name} for {option}. {suggest(wanted, self.names)}"
            )
        return index


def no_rows(name: str) -> InputError:
    return InputError(f"{name} has no data rows. Give a table with one row for each example.")


def encoding_note(sheet: Sheet) -> Note:
    advice = "If names look wrong, give --encoding: utf-8, gbk for Chinese, or cp1252 for Western European."
    return Note(code="encoding", text=f"{sheet.name} is read as {sheet.encoding}. {advice}")


def locate(wanted: str, names: Sequence[str]) -> int | None:
    """The column with this name, in any case, or at this position: 1 is the first and -1 the last."""
    if wanted in names:
        return names.index(wanted)
    keys = [name_key(name) for name in names]
    if name_key(wanted) in keys:
        return keys.index(name_key(wanted))
    if wanted.removeprefix("-").isdecimal() and len(wanted) < 9 and 0 < abs(int(wanted)) <= len(names):
        return int(wanted) - 1 if int(wanted) > 0 else len(names) + int(wanted)
    return None


def distinct_names(header: Sequence[str], width: int) -> list[str]:
    """A name for each of `width` columns: its position where it has none, and a suffix for a repeat."""
    names: dict[str, None] = {}
    for position in range(width):
        given = " ".join(header[position].split()) if position < len(header) else ""
        name = given or str(position + 1)
        while name in names:
            name = f"{name} ({position + 1})"
        names[name] = None
    return list(names)


def empty_rows(columns: Sequence[Column]) -> Bools:
    empty = columns[0].gaps()
    for column in columns[1:]:
        if not empty.any():
            break
        empty &= column.gaps()
    return empty
