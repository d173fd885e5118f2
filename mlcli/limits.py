"""The largest inputs that mlcli takes. docs/input-files.md states the same figures."""

from mlcli.errors import InputError

FILE_BYTES = 2 * 2**30
COLUMNS = 20_000
CELLS = 500_000_000
CLASSES = 1_000
MAGNITUDE = 1e100
MATRIX_BYTES = 2 * 2**30
CANDIDATES = 10_000


def check_shape(source: str, n_rows: int, n_columns: int, advice: str = "") -> None:
    """Refuse a table that would be too wide or too large as a matrix of numbers."""
    if n_columns > COLUMNS:
        raise InputError(
            f"{source} needs {n_columns:,} columns; the limit is {COLUMNS:,}. "
            + (advice or "Keep fewer columns.")
        )
    if n_rows * n_columns > CELLS:
        raise InputError(
            f"{source} needs {n_rows:,} rows by {n_columns:,} columns; the limit is {CELLS:,} cells. "
            + (advice or "Keep fewer rows or columns.")
        )
