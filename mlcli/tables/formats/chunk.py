"""Handing one chunk of a text file's data lines to pandas, in the way that it parses fastest."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mlcli.tables.formats.lines import Body
from mlcli.tables.formats.separators import SPACES

Missing = list[str] | dict[int, list[str]]

# Before 3.1, pandas drops the digits after the seventeenth, even if those before them are all zeros.
_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_PRECISION = {} if _IS_EXACT else {"float_precision": "round_trip"}
# Without pyarrow each cell of text becomes a Python object, and categories are three times as fast.
PREFERS_CATEGORIES = getattr(pd.Series([""]).dtype, "storage", None) != "pyarrow"
_LARGE_BLOCK_BYTES = 2**24


def keep_parser_buffers() -> None:
    """Once a large block has been freed, glibc reuses the smaller ones instead of mapping them again."""
    np.empty(_LARGE_BLOCK_BYTES, np.uint8)


class _Stream:
    """A part of the text as a file. A BytesIO would need a copy, which pandas would decode and encode."""

    def __init__(self, text: bytes, chunk: slice) -> None:
        self.text, self.position, self.end = text, chunk.start, chunk.stop

    def read(self, n_bytes: int) -> bytes:
        start, self.position = self.position, min(self.end, self.position + n_bytes)
        return self.text[start : self.position]

    def __iter__(self) -> Iterator[bytes]:
        """pandas knows a file by this method, and never calls it."""
        return iter(self.read(self.end).splitlines(keepends=True))


def read_chunk(
    body: Body, chunk: slice, width: int, dtypes: dict[int, Any], missing: Missing
) -> pd.DataFrame:
    return pd.read_csv(
        _Stream(body.text, chunk),
        sep=r"\s+" if body.sep == SPACES else body.sep,
        engine="c",
        header=None,
        names=range(width),
        index_col=False,
        dtype=dtypes or None,
        na_values=missing,
        keep_default_na=False,
        skipinitialspace=_may_be_padded(body, chunk),
        quotechar=body.quote,
        decimal=body.decimal,
        low_memory=False,
        **_PRECISION,
    )


def _may_be_padded(body: Body, chunk: slice) -> bool:
    """Skipping spaces slows pandas down. It matters where they are the rule, or may stand before a quote."""

    def has(text: str, end: int = chunk.stop) -> bool:
        return body.text.find(text.encode(), chunk.start, min(end, chunk.stop)) >= 0

    return has(f"{body.sep} ", chunk.start + 10_000) or (has(body.quote) and has(" "))
