"""The compiled inner loop: sequential minimal optimisation (SMO) of the problem that dual.py states.

A step raises the alpha with the greatest slope, and lowers by as much the alpha that gains most with it.
That is the second-order choice of Fan, Chen and Lin (JMLR 6, 2005), which LIBSVM makes too. A step stops
at a bound, and also at zero, where epsilon changes the slope.
"""

from typing import NamedTuple

import numpy as np

from mlcli.arrays import Floats, Ints
from mlcli.learners.compiled import compiled_fused, compiled_inline
from mlcli.learners.svm.kernel_loops import Formula, Packed, fill_row

_TAU = 1e-12  # stands in for a curvature that is not positive
_OVER_RELAXATION = 1.4  # any factor under 2 still gains, and this one saves about a quarter of the steps
_NEARLY_ALL = 1 - 1e-12  # a step of this share of the room lands exactly on the bound

# An arg-max does not vectorise, but an integer maximum does. So a float32's leading bits and a
# position within a block share one int32 key, and the greatest key names its own position.
_BLOCK = 4096
_POSITION, _VALUE = np.int32(_BLOCK - 1), np.int32(-_BLOCK)
_LEAST, _GREATEST = np.int32(-(2**31)), np.int32(2**31 - 1)


class Variables(NamedTuple):
    """The part of a `Dual` that the loop works on. It changes `alpha` and `gradient`."""

    alpha: Floats
    gradient: Floats
    lower: Floats
    upper: Floats
    epsilon: float


class Cache(NamedTuple):
    """Kernel rows, each in one of `lines`. The lines are filled in turn, so the oldest is replaced."""

    diagonal: Floats
    lines: Floats
    line_of: Ints  # for each row, or -1
    row_of: Ints  # for each line, or -1


class Source(NamedTuple):
    """What it takes to compute a row that is not in the cache."""

    formula: Formula
    table: Packed
    rows: Ints  # of `table`, one for each variable
    columns: Packed


@compiled_fused
def optimise(
    variables: Variables, cache: Cache, source: Source, n_computed: int, tolerance: float, max_steps: int
) -> tuple[bool, int, int]:
    """Step until the KKT gap is under the tolerance.

    Returns whether it is, the steps taken, and `n_computed` with the rows that went into the cache added.
    """
    alpha, gradient, lower, upper, epsilon = variables
    diagonal, lines, line_of, _ = cache
    # Pairs are chosen on a float32 copy of the gradient, taken relative to `centre` to keep it sharp.
    # Adding `above` or `below` to it gives the slope on that side of each alpha.
    relative = np.empty(len(alpha), np.float32)
    above, below = np.empty_like(relative), np.empty_like(relative)
    for at in range(len(alpha)):
        relative[at] = gradient[at]
        above[at], below[at] = slope_offsets(alpha[at], lower[at], upper[at], epsilon)
    centre, n_steps = 0.0, 0
    while True:
        up, lowest = _most_violating_pair(relative, above, below)
        top = gradient[up] + slope_offsets(alpha[up], lower[up], upper[up], epsilon)[0]
        bottom = gradient[lowest] + slope_offsets(alpha[lowest], lower[lowest], upper[lowest], epsilon)[1]
        if not top - bottom >= tolerance:
            if not 2 * tolerance < abs(top - centre) < np.inf:
                return True, n_steps, n_computed
            centre = top  # look again with a sharper copy
            _move(gradient, diagonal, diagonal, 0.0, centre, relative)
            continue
        if n_steps >= max_steps:
            return False, n_steps, n_computed

        if line_of[up] < 0:
            n_computed = _fetch(up, up, cache, source, n_computed)
        row_up = lines[line_of[up]]
        down = _best_partner(relative[up] + above[up], diagonal[up], row_up, diagonal, relative, below)
        slope = top - gradient[down] - slope_offsets(alpha[down], lower[down], upper[down], epsilon)[1]
        if not slope > 0:
            down, slope = lowest, top - bottom
        if line_of[down] < 0:
            n_computed = _fetch(down, up, cache, source, n_computed)

        curvature = np.float64(diagonal[up]) + np.float64(diagonal[down]) - 2.0 * row_up[down]
        step = _step(alpha, up, down, _OVER_RELAXATION * slope / max(curvature, _TAU), upper[up], lower[down])
        above[up], below[up] = slope_offsets(alpha[up], lower[up], upper[up], epsilon)
        above[down], below[down] = slope_offsets(alpha[down], lower[down], upper[down], epsilon)
        centre = (top + bottom) / 2
        _move(gradient, row_up, lines[line_of[down]], step, centre, relative)
        n_steps += 1


@compiled_fused
def optimise_matrix(
    variables: Variables, matrix: Floats, diagonal: Floats, tolerance: float, max_steps: int
) -> tuple[bool, int]:
    """As `optimise`, with the whole kernel matrix at hand, so that nothing is read from the source."""
    every = np.arange(len(matrix))
    unread = Packed(matrix, every, np.empty(0, np.uint32), diagonal, diagonal)
    source = Source(Formula(0, 0, 0.0, 0.0, 0), unread, every, unread)
    whole = Cache(diagonal, matrix, every, every)
    return optimise(variables, whole, source, len(matrix), tolerance, max_steps)[:2]


@compiled_inline
def slope_offsets(alpha: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """What turns the gradient into the slopes just above and just below alpha; infinite at a bound."""
    above = -np.inf if alpha >= upper else epsilon if alpha < 0 else -epsilon
    below = np.inf if alpha <= lower else -epsilon if alpha > 0 else epsilon
    return above, below


@compiled_inline
def _step(alpha: Floats, up: int, down: int, wanted: float, upper: float, lower: float) -> float:
    """Raise one alpha and lower the other by `wanted`, or as far as there is room. Returns how far."""
    ceiling, floor = 0.0 if alpha[up] < 0 else upper, 0.0 if alpha[down] > 0 else lower
    room_up, room_down = ceiling - alpha[up], alpha[down] - floor
    step = min(wanted, room_up, room_down)
    alpha[up] = ceiling if step >= room_up * _NEARLY_ALL else alpha[up] + step
    alpha[down] = floor if step >= room_down * _NEARLY_ALL else alpha[down] - step
    return step


@compiled_inline
def _move(
    gradient: Floats, row_up: Floats, row_down: Floats, step: float, centre: float, relative: Floats
) -> None:
    for at in range(len(gradient)):
        gradient[at] -= step * (row_up[at] - row_down[at])
        relative[at] = gradient[at] - centre


@compiled_inline
def _most_violating_pair(gradient: Floats, above: Floats, below: Floats) -> tuple[int, int]:
    """The alpha with the greatest slope above it, and the alpha with the least slope below it."""
    top, bottom, up, lowest = _LEAST, _GREATEST, 0, 0
    for start in range(0, len(gradient), _BLOCK):
        high, low, offset = _LEAST, _GREATEST, np.int32(0)
        for at in range(np.uint64(start), np.uint64(min(start + _BLOCK, len(gradient)))):
            high = max(high, _key(gradient[at] + above[at], offset))
            low = min(low, _key(gradient[at] + below[at], offset))
            offset = np.int32(offset + 1)
        if high > top:
            top, up = high, start + int(high & _POSITION)
        if low < bottom:
            bottom, lowest = low, start + int(low & _POSITION)
    return up, lowest


@compiled_inline
def _key(value: np.float32, offset: np.int32) -> np.int32:
    bits = np.float32(value).view(np.int32)
    ordered = np.int32(bits ^ (np.int32(bits >> 31) & _GREATEST))  # negative floats sort backwards
    return np.int32((ordered & _VALUE) | offset)


@compiled_inline
def _best_partner(
    top: float, own_diagonal: float, row: Floats, diagonal: Floats, gradient: Floats, below: Floats
) -> int:
    """The alpha whose fall gains most: the greatest slope squared over curvature."""
    best, partner = _LEAST, 0
    for start in range(0, len(gradient), _BLOCK):
        high, offset = _LEAST, np.int32(0)
        for at in range(np.uint64(start), np.uint64(min(start + _BLOCK, len(gradient)))):
            slope = max(top - (gradient[at] + below[at]), np.float32(0))
            curvature = max(np.float32(own_diagonal + diagonal[at] - row[at] - row[at]), np.float32(_TAU))
            gain = np.float32(slope * slope / curvature)
            high = max(high, np.int32((gain.view(np.int32) & _VALUE) | offset))
            offset = np.int32(offset + 1)
        if high > best:
            best, partner = high, start + int(high & _POSITION)
    return partner


@compiled_fused
def _fetch(row: int, keep: int, cache: Cache, source: Source, n_computed: int) -> int:
    """Compute a kernel row into the oldest line, but not over the row `keep`. Returns the new count."""
    _, lines, line_of, row_of = cache
    n_computed += n_computed % len(lines) == line_of[keep]
    line = n_computed % len(lines)
    if row_of[line] >= 0:
        line_of[row_of[line]] = -1
    row_of[line], line_of[row] = row, line
    fill_row(source.formula, source.table, source.rows[row], source.columns, lines[line])
    return n_computed + 1
