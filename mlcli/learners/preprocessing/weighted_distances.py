"""Distances between training rows whose parts have weights, and slopes along those weights.

A distance is a sum over the features: of absolute differences (Manhattan), or of squared ones (Euclid).
A number is measured along a curve of straight pieces, each with a stretch of its own. A category is a
one-hot column with a stretch of its own. A block is many columns that share one weight.
"""

from dataclasses import dataclass

import numpy as np

from mlcli.arrays import Floats, Ints
from mlcli.learners.compiled import compiled
from mlcli.learners.preprocessing.curves import Pieces


@dataclass(frozen=True)
class Sample:
    """Training rows, before they are weighed. The weights are of numbers, then categories, then blocks."""

    numbers: Pieces
    levels: Ints  # category features by rows: each cell's one-hot column, or -1
    level_owners: Ints  # the category feature of each one-hot column
    blocks: Floats  # matrices of distances; with any of these, all rows must fit in one batch
    is_squared: bool

    @property
    def n_weights(self) -> int:
        return len(self.numbers.knots) + len(self.levels) + len(self.blocks)

    @property
    def power(self) -> int:
        return 2 if self.is_squared else 1

    @property
    def owners(self) -> Ints:
        """The weight that goes with each part: the numbers' pieces, the one-hot columns, and the blocks."""
        n_numbers, n_pieces = self.numbers.first_rises.shape
        blocks = np.arange(self.n_weights - len(self.blocks), self.n_weights)
        return np.concatenate([np.arange(n_numbers).repeat(n_pieces), n_numbers + self.level_owners, blocks])

    def unpack(self, sizes: Floats) -> tuple[Floats, Floats, Floats]:
        """From each part's size: the rises of the pieces, and the sizes of the columns and the blocks."""
        first_rises = self.numbers.first_rises
        pieces, columns, blocks = np.split(sizes, np.cumsum([first_rises.size, len(self.level_owners)]))
        return first_rises * pieces.reshape(first_rises.shape), columns, blocks


class Batch:
    """Some rows of a sample, with a size for each of its parts."""

    def __init__(self, sample: Sample, rows: Ints, sizes: Floats) -> None:
        self.sample, self.rows = sample, rows
        self.rises, columns, blocks = sample.unpack(sizes)
        self.heights = sample.numbers.heights(self.rises, rows).astype(np.float32, order="C")
        self.levels = sample.levels[:, rows].astype(np.int32, order="C")
        # What a cell adds to its distance from any other category. A missing value adds nothing.
        self.level_terms = np.append(columns**sample.power, 0).astype(np.float32)[self.levels]
        self.block_factors = (blocks**sample.power).astype(np.float32)

    def distances(self) -> Floats:
        """Only the lower triangle is right."""
        distances = _distances(self.heights, self.levels, self.level_terms, self.sample.is_squared)
        for factor, block in zip(self.block_factors, self.sample.blocks):
            distances += factor * block
        return distances

    def slopes(self, factors: Floats) -> Floats:
        """Of sum(factors * distances) over the lower triangle, along the logarithm of each part's size."""
        sample = self.sample
        along_heights, along_terms = _slopes(self.heights, self.levels, factors, sample.is_squared)
        of_pieces = self.rises * sample.numbers.slopes(along_heights, self.rows)
        amounts = (along_terms * self.level_terms).ravel()
        of_columns = np.bincount(self.levels.ravel() + 1, amounts, len(sample.level_owners) + 1)[1:]
        of_blocks = self.block_factors * [np.tril(factors * block).sum() for block in sample.blocks]
        return sample.power * np.concatenate([of_pieces.ravel(), of_columns, of_blocks])


@compiled
def _distances(heights: Floats, levels: Ints, level_terms: Floats, is_squared: bool) -> Floats:
    """The distance from each row to each earlier row."""
    n_rows = heights.shape[1]
    distances = np.zeros((n_rows, n_rows), np.float32)
    for row in range(n_rows):
        out = distances[row]
        for at in range(len(heights)):
            column, own = heights[at], heights[at, row]
            for other in range(row):
                difference = column[other] - own
                out[other] += difference * difference if is_squared else abs(difference)
        for at in range(len(levels)):
            codes, terms, code, term = levels[at], level_terms[at], levels[at, row], level_terms[at, row]
            for other in range(row):
                both = terms[other] + term
                out[other] += both if codes[other] != code else np.float32(0)
    return distances


@compiled
def _slopes(heights: Floats, levels: Ints, factors: Floats, is_squared: bool) -> tuple[Floats, Floats]:
    """The slopes of sum(factors * distances): along each height, over the power, and along each level's term.

    Each sum runs down a column of the symmetric matrix, so that the inner loops can use vector instructions.
    """
    n_rows, zero = len(factors), np.float32(0)
    along_heights, along_terms = np.zeros_like(heights), np.zeros(levels.shape, np.float32)
    factor = np.empty(n_rows, np.float32)
    for row in range(n_rows):
        for other in range(n_rows):
            factor[other] = factors[max(row, other), min(row, other)]
        for at in range(len(heights)):
            column, own, out = heights[at], heights[at, row], along_heights[at]
            if is_squared:
                for other in range(n_rows):
                    out[other] += factor[other] * (column[other] - own)
            else:
                for other in range(n_rows):
                    amount, height = factor[other], column[other]
                    out[other] += (amount if height > own else zero) - (amount if height < own else zero)
        for at in range(len(levels)):
            codes, code, out = levels[at], levels[at, row], along_terms[at]
            for other in range(n_rows):
                amount = factor[other]
                out[other] += amount if codes[other] != code else zero
    return along_heights, along_terms
