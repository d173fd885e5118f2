"""Compiled loops that give one row's kernel values with many rows, dense or sparse.

Every built-in kernel is a function of one sum over the columns: of squared differences (RBF, Matérn), of
absolute differences (Laplacian), or of products. The dense columns add their terms in loops that vectorise.
The sparse columns add `own`, what each row would add against a row of zeros, and then correct that where
both rows have a value. packed.py makes the arrays.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from mlcli.arrays import Floats, Ints
from mlcli.learners import kernels
from mlcli.learners.compiled import compiled_fused, compiled_inline

SQUARES, ABSOLUTES, PRODUCTS = range(3)  # the terms of the sum
DECAY, MATERN, POWER, TANH = range(4)  # the function of the sum
COLUMN_GROUP = 4  # dense columns are summed this many at a time, and padded with zeros to a multiple of it

_BLOCK = 2048  # sums that stay in the first-level cache while every column is added to them
_LOG2_E = 1 / math.log(2)
# Polynomials for 2**x on [-0.5, 0.5], highest power first, each as exact as its precision can hold.
_EXP2_SINGLE = tuple(np.polynomial.Chebyshev.interpolate(np.exp2, 6, (-0.5, 0.5))
                     .convert(kind=np.polynomial.Polynomial).coef[::-1].astype(np.float32))  # fmt: skip
_EXP2_DOUBLE = tuple(math.log(2) ** power / math.factorial(power) for power in range(12, -1, -1))
# Exponents are clipped well inside each precision's range, because arithmetic near its end is slow.
_LEAST_SINGLE, _LEAST_DOUBLE = np.float32(-80), -900.0
_TANH_IS_ONE = 60  # from 2 to this power, adding 1 changes nothing


class Formula(NamedTuple):
    terms: int
    function: int
    gamma: float
    coef0: float
    degree: int


class Packed(NamedTuple):
    """Rows stored row by row (CSR), or column by column (CSC): a line is a row, or a column."""

    dense: Floats  # (lines, their dense values)
    starts: Ints  # where each line's sparse values begin, and at the end their number
    places: Ints  # each sparse value's place along its line
    values: Floats
    own: Floats  # for each row


@compiled_inline
def fill_row(formula: Formula, rows: Packed, row: int, columns: Packed, out: Floats) -> None:
    """The kernel values of `row` with every row in `columns`.

    Where `columns` lacks the dense part, a matrix product has already put its sums in `out`.
    """
    own, others = rows.own[row], columns.own
    if len(columns.dense) < rows.dense.shape[1]:
        for at in range(len(out)):
            out[at] += own + others[at]
    else:
        for at in range(len(out)):
            out[at] = own + others[at]
        _add_dense(formula.terms, rows.dense, row, columns.dense, out)
    if len(columns.values):
        _add_sparse(formula.terms, rows, row, columns, out)

    if formula.function == POWER:
        _power(out, formula.gamma, formula.coef0, formula.degree)
    elif formula.function == TANH:
        _tanh(out, formula.gamma, formula.coef0)
    elif formula.function == MATERN:
        _matern(out, formula.gamma)
    else:
        _decay(out, formula.gamma)


@compiled_fused
def fill_tile(formula: Formula, rows: Packed, wanted: Ints, columns: Packed, out: Floats) -> None:
    for at in range(len(wanted)):
        fill_row(formula, rows, wanted[at], columns, out[at])


@compiled_inline
def _add_dense(terms: int, rows: Floats, row: int, columns: Floats, out: Floats) -> None:
    for start in range(0, len(out), _BLOCK):
        # Unsigned positions spare the check for negative ones, which would stop the loops from vectorising.
        block = range(np.uint64(start), np.uint64(min(start + _BLOCK, len(out))))
        for first in range(0, len(columns), COLUMN_GROUP):
            p, q, r, s = rows[row, first], rows[row, first + 1], rows[row, first + 2], rows[row, first + 3]
            a, b, c, d = columns[first], columns[first + 1], columns[first + 2], columns[first + 3]
            if terms == SQUARES:
                for at in block:
                    out[at] = (
                        out[at] + (a[at] - p) ** 2 + (b[at] - q) ** 2 + (c[at] - r) ** 2 + (d[at] - s) ** 2
                    )
            elif terms == ABSOLUTES:
                for at in block:
                    out[at] += (abs(a[at] - p) + abs(b[at] - q)) + (abs(c[at] - r) + abs(d[at] - s))
            else:
                for at in block:
                    out[at] = out[at] + a[at] * p + b[at] * q + c[at] * r + d[at] * s


@compiled_inline
def _add_sparse(terms: int, rows: Packed, row: int, columns: Packed, out: Floats) -> None:
    places, values = columns.places, columns.values
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        column, value = rows.places[entry], rows.values[entry]
        entries = range(np.uint64(columns.starts[column]), np.uint64(columns.starts[column + 1]))
        if terms == ABSOLUTES:
            for at in entries:
                out[places[at]] += abs(values[at] - value) - abs(values[at]) - abs(value)
        else:
            factor = -(value + value) if terms == SQUARES else value
            for at in entries:
                out[places[at]] += factor * values[at]


@compiled_inline
def _power(values: Floats, gamma: float, coef0: float, degree: int) -> None:
    """(gamma * values + coef0) ** degree in place, for degrees 1 to 7, by squaring."""
    scale, shift, one = values.dtype.type(gamma), values.dtype.type(coef0), values.dtype.type(1)
    for at in range(len(values)):
        base = scale * values[at] + shift
        square = base * base
        low = (base if degree & 1 else one) * (square if degree & 2 else one)
        values[at] = low * (square * square if degree & 4 else one)


@compiled_inline
def _tanh(values: Floats, gamma: float, coef0: float) -> None:
    number = values.dtype.type
    scale, shift, one = number(2 * _LOG2_E * gamma), number(2 * _LOG2_E * coef0), number(1)
    for at in range(len(values)):
        power = _exp2(min(scale * values[at] + shift, number(_TANH_IS_ONE)))
        values[at] = (power - one) / (power + one)


@compiled_inline
def _decay(values: Floats, gamma: float) -> None:
    """exp(-gamma * values) in place. It is at most 1, even where rounding has made a distance negative."""
    scale, zero = values.dtype.type(-_LOG2_E * gamma), values.dtype.type(0)
    for at in range(len(values)):
        values[at] = _exp2(min(scale * values[at], zero))


@compiled_inline
def _matern(values: Floats, gamma: float) -> None:
    """(1 + r) * exp(-r) in place, where r is the root of MATERN_FACTOR * gamma * values."""
    number = values.dtype.type
    scale, to_base_two, one = number(kernels.MATERN_FACTOR * gamma), number(-_LOG2_E), number(1)
    for at in range(len(values)):
        root = np.sqrt(min(max(scale * values[at], number(0)), number(kernels.MATERN_REACH**2)))
        values[at] = (one + root) * _exp2(to_base_two * root)


def _exp2(exponent: Any) -> Any:
    """2 ** exponent. Compiled, it is a polynomial times a whole power of two, which vectorises."""
    return np.exp2(exponent)


@overload(_exp2, jit_options={"fastmath": {"contract", "nsz"}})  # type: ignore[untyped-decorator]
def _exp2_in_its_precision(exponent: Any) -> Any:
    def single(exponent: Any) -> Any:
        exponent = max(exponent, _LEAST_SINGLE)
        whole, power = np.rint(exponent), _EXP2_SINGLE[0]
        for term in range(1, len(_EXP2_SINGLE)):
            power = power * (exponent - whole) + _EXP2_SINGLE[term]
        # A float32 holds its exponent, plus 127, above 23 bits of fraction.
        return power * np.int32((np.int32(whole) + 127) << 23).view(np.float32)

    def double(exponent: Any) -> Any:
        exponent = max(exponent, _LEAST_DOUBLE)
        whole, power = np.rint(exponent), _EXP2_DOUBLE[0]
        for term in range(1, len(_EXP2_DOUBLE)):
            power = power * (exponent - whole) + _EXP2_DOUBLE[term]
        # A float64 holds its exponent, plus 1023, above 52 bits. Adding 2**52 puts it in the lowest bits.
        bits = np.float64(whole + (2.0**52 + 1023)).view(np.int64)
        return power * np.int64(bits << 52).view(np.float64)

    return single if exponent.bitwidth == 32 else double
