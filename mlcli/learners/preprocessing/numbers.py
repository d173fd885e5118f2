"""Numeric features: missing values get the median, and each column is centred and scaled."""

from dataclasses import dataclass

import numpy as np

from mlcli import limits
from mlcli.arrays import Floats, Ints, Matrix, dense, is_sparse
from mlcli.learners.preprocessing.matrices import BLOCK_CELLS, take_columns
from mlcli.parallel import IMPORT_LOCK, parallel_map, spans

PHRASES = {"standard": "standardised", "minmax": "scaled to 0..1", "none": "not scaled"}
SPARSE_PHRASE = "scaled, with zeros kept in sparse columns"

# Word counts fill a few cells in a hundred. A file that fills more is a table of measurements.
_MEASUREMENTS_FROM_DENSITY = 0.15
# A vocabulary is never this small.
_MEASUREMENTS_UP_TO_COLUMNS = 100
# Centring a column that is half full at most doubles what it stores.
_FULL_COLUMN_SHARE = 0.5


@dataclass(frozen=True)
class Numbers:
    """Each array has one entry for each numeric feature."""

    features: Ints
    fills: Floats
    centres: Floats
    scales: Floats
    phrase: str

    @classmethod
    def fit(cls, values: Matrix, features: Ints, scale: str) -> "Numbers":
        if is_sparse(values):
            given = take_columns(values, features)
            if not _holds_measurements(given):
                statistics, phrase = _sparse_statistics(given, scale)
                return cls(features, statistics[0], statistics[1], statistics[2], phrase)
        fills, centres, scales = _statistics(values, features, scale)
        return cls(features, fills, centres, scales, PHRASES[scale])

    def count_nonzero(self, values: Matrix) -> int:
        """About how many of the encoded cells are not zero."""
        if not is_sparse(values):
            return len(values) * len(self.features)
        stored = np.bincount(values.indices, minlength=values.shape[1])[self.features]
        return int(np.where(self.centres == 0, stored, values.shape[0]).sum())

    def encode_dense(self, values: Floats, out: Floats) -> None:
        given = take_columns(values, self.features)
        missing = np.isnan(given)
        np.subtract(np.where(missing, self.fills, given) if missing.any() else given, self.centres, out=out)
        _divide(out, self.scales)

    def encode_sparse(self, values: Matrix) -> Matrix:
        with IMPORT_LOCK:
            from scipy.sparse import csr_array

        X = csr_array(take_columns(values, self.features), dtype=float, copy=True)
        missing = np.isnan(X.data)
        X.data[missing] = self.fills[X.indices[missing]]
        if len(centred := np.flatnonzero(self.centres)):
            n_rows = X.shape[0]
            cells = np.tile(self.centres[centred], n_rows), np.tile(centred, n_rows)
            X = X - csr_array((*cells, np.arange(n_rows + 1) * len(centred)), X.shape)
        _divide(X.data, self.scales[X.indices])
        return X


def _divide(cells: Floats, scales: Floats) -> None:
    with np.errstate(over="ignore"):
        cells /= scales
    cells.clip(-limits.MAGNITUDE, limits.MAGNITUDE, out=cells)


def _holds_measurements(given: Matrix) -> bool:
    """Whether a sparse matrix is an ordinary table, which only happens to be stored that way."""
    n_rows, width = given.shape
    is_full = given.nnz >= _MEASUREMENTS_FROM_DENSITY * n_rows * width
    is_indicator = (given.data == 1) | (given.data == 0) | np.isnan(given.data)
    return (is_full or width <= _MEASUREMENTS_UP_TO_COLUMNS) and not is_indicator.all()


def _sparse_statistics(given: Matrix, scale: str) -> tuple[Floats, str]:
    """Fills, centres and scales that keep a sparse matrix sparse, and a phrase that describes them.

    Dividing by the standard deviation would make the rarest words the largest. So a column that is mostly
    zero is only ever made smaller, and a matrix that lies within -1..1 is taken as scaled already.
    """
    n_rows, width = given.shape
    is_known = ~np.isnan(given.data) & (given.data != 0)
    columns, sizes = given.indices[is_known], np.abs(given.data[is_known])
    if scale == "standard" and sizes.max(initial=0) <= 1:
        scale = "none"
    statistics = np.stack([np.zeros(width), np.zeros(width), np.ones(width)])
    counts = np.bincount(columns, minlength=width)
    if scale == "standard":
        typical_sizes = np.sqrt(np.bincount(columns, sizes**2, width) / np.maximum(counts, 1))
        statistics[2] = np.maximum(typical_sizes, 1)
    elif scale == "minmax":
        statistics[2, counts > 0] = 0
        np.maximum.at(statistics[2], columns, sizes)
    n_known = n_rows - np.bincount(given.indices[np.isnan(given.data)], minlength=width)
    full = np.flatnonzero((counts > 0) & (counts >= _FULL_COLUMN_SHARE * n_known))
    statistics[:, full] = _statistics(given, full, scale)
    return statistics, PHRASES["none"] if scale == "none" else SPARSE_PHRASE


def _statistics(values: Matrix, features: Ints, scale: str) -> Floats:
    """The fills, centres and scales of these columns, as three rows."""
    blocks = [features[part] for part in spans(len(features), max(8, BLOCK_CELLS // values.shape[0]))]
    by_column = values.tocsc() if is_sparse(values) else values

    def learn(block: Ints) -> Floats:
        return _block_statistics(dense(take_columns(by_column, block)).T.copy(), scale)

    return np.hstack([np.empty((3, 0)), *parallel_map(learn, blocks)])


def _block_statistics(columns: Floats, scale: str) -> Floats:
    """Median, centre and scale of each row of `columns`, which it overwrites."""
    missing, ordered = np.isnan(columns), np.sort(columns, axis=1)  # missing values sort last
    last, each = np.maximum(columns.shape[1] - missing.sum(axis=1) - 1, 0), np.arange(len(columns))
    fills = np.nan_to_num((ordered[each, last // 2] + ordered[each, (last + 1) // 2]) / 2)
    if scale == "none":
        return np.stack([fills, np.zeros_like(fills), np.ones_like(fills)])
    np.copyto(columns, fills[:, None], where=missing)
    lowest, highest = np.nan_to_num(ordered[:, 0]), np.nan_to_num(ordered[each, last])
    centres, scales = (lowest, highest - lowest) if scale == "minmax" else (columns.mean(1), columns.std(1))
    # Dividing by a spread that is only rounding would turn a constant into noise.
    is_constant = (highest - lowest <= 4 * np.spacing(np.abs(highest))) | (scales == 0)
    return np.stack([fills, np.where(is_constant, lowest, centres), np.where(is_constant, 1, scales)])
