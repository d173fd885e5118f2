"""Category features: a column of 0 or 1 for each category that the training rows have."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlcli.arrays import Floats, Ints, Matrix, dense, is_sparse
from mlcli.learners.preprocessing.matrices import take_columns
from mlcli.parallel import IMPORT_LOCK


@dataclass(frozen=True)
class Categories:
    """A missing value or an unseen category is 0 in all of its feature's columns."""

    levels: Mapping[int, Ints]  # for each feature's position, the codes that were seen
    # A sparse file leaves out each feature's first category. A column for it would be nearly all ones.
    omits_first: bool = False

    @classmethod
    def fit(cls, values: Matrix, features: Ints) -> "Categories":
        if not is_sparse(values):
            return cls({at: _seen(values[:, at]) for at in features.tolist()})
        given, levels = take_columns(values, features).tocsc(), {}
        for at, start, end in zip(features.tolist(), given.indptr, given.indptr[1:]):
            codes = given.data[start:end]
            levels[at] = _seen(codes if len(codes) == values.shape[0] else np.append(codes, 0))
        return cls(levels, omits_first=bool(levels))

    @cached_property
    def features(self) -> Ints:
        return np.array(list(self.levels), np.intp)

    @cached_property
    def encoded_levels(self) -> list[Ints]:
        """For each feature, the codes that get a column."""
        return [codes[int(self.omits_first) :] for codes in self.levels.values()]

    @cached_property
    def column_features(self) -> Ints:
        return np.repeat(self.features, [len(codes) for codes in self.encoded_levels])

    def count_nonzero(self, values: Matrix) -> int:
        if is_sparse(values):
            return take_columns(values, self.features).nnz
        return len(values) * len(self.levels)

    def encode_dense(self, values: Floats, out: Floats) -> None:
        """`out` holds zeros."""
        if self.levels:
            out[self._ones(values)] = 1

    def encode_sparse(self, values: Matrix) -> Matrix:
        with IMPORT_LOCK:
            from scipy.sparse import csr_array

        rows, columns = self._ones(values)
        return csr_array((np.ones(len(rows)), (rows, columns)), (values.shape[0], len(self.column_features)))

    def _ones(self, values: Matrix) -> tuple[Ints, Ints]:
        """The row and the column of each 1."""
        given = take_columns(values, self.features)
        if is_sparse(given) and self.omits_first:
            cells = given.tocoo()
            columns = self._columns(cells.col, cells.data)
            return cells.row[columns >= 0], columns[columns >= 0]
        columns = self._columns(np.arange(len(self.levels)), dense(given))
        has_column = columns >= 0
        return np.repeat(np.arange(len(columns)), has_column.sum(axis=1)), columns[has_column]

    def _columns(self, features: Ints, codes: Floats) -> Ints:
        """Each code's column, or -1. `features` counts only the category features."""
        table, starts, sizes = self._lookup
        is_listed = (codes >= 0) & (codes < sizes[features])
        return table[np.where(is_listed, codes + starts[features], -1).astype(np.intp)]

    @cached_property
    def _lookup(self) -> tuple[Ints, Ints, Ints]:
        """One table of columns for all features' codes, and each feature's start and size in it."""
        sizes = np.array([codes.max(initial=-1) + 1 for codes in self.encoded_levels], np.intp)
        starts, table = np.cumsum(sizes) - sizes, np.full(sizes.sum() + 1, -1)
        listed = [start + codes for start, codes in zip(starts, self.encoded_levels)]
        table[np.concatenate([np.empty(0, np.intp), *listed])] = np.arange(len(self.column_features))
        return table, starts, sizes


def _seen(codes: Floats) -> Ints:
    return np.flatnonzero(np.bincount(codes[codes >= 0].astype(np.intp)))
