"""The learned scale: a weight for each feature, and stretches within it, by what matters for the target.

This module turns columns into the distances that `relevance.py` weighs. A feature gets its own weight while
there are few enough. The features that look weakest then share one, which bounds the cost.
"""

from typing import NamedTuple

import numpy as np

from mlcli.arrays import Floats, Ints, Matrix, dense, is_sparse
from mlcli.learners.preprocessing.curves import PIECES, Curves, Pieces
from mlcli.learners.preprocessing.encoder import Encoder
from mlcli.learners.preprocessing.matrices import take_columns
from mlcli.learners.preprocessing.relevance import Schedule, fit_relevance
from mlcli.learners.preprocessing.weighted_distances import Sample

MOST_OWN_WEIGHTS = 128
_MOST_ROWS = 20_000  # the batches together would hardly reach more


class LearnedScale(NamedTuple):
    curves: Curves | None  # they come before the weights
    feature_weights: Floats  # for each of the encoder's features; 0 for one with no column
    stretches: Floats | None  # for each column, beside its feature's weight; only a category's is not 1


def learn_scale(
    encoder: Encoder,
    X: Matrix,
    features: Ints,
    strengths: Floats,
    target: Floats,
    is_squared: bool,
    schedule: Schedule,
) -> LearnedScale:
    """`features` and `strengths` have an entry for each column of `X`."""
    own, sharing = _share_out(encoder, features, strengths)
    is_category = np.isin(own, encoder.categories.features)
    numeric, one_hot = (np.flatnonzero(np.isin(features, own[mask])) for mask in (~is_category, is_category))
    blocks = [np.flatnonzero(np.isin(features, group)) for group in sharing]
    random = np.random.default_rng(0)
    rows = random.permutation(X.shape[0])[: schedule.batch_rows if sharing else _MOST_ROWS]
    pool = X[rows]

    numbers = dense(take_columns(pool, numeric)).T
    # A curve would move the zeros of a sparse column.
    pieces = Pieces.straight(numbers) if is_sparse(X) else Pieces.cut(numbers, PIECES)
    owners = np.unique(features[one_hot], return_inverse=True)[1]
    distances = [_distances(take_columns(pool, columns), is_squared) for columns in blocks]
    sample = Sample(
        pieces,
        _levels(take_columns(pool, one_hot), owners),
        owners,
        np.array(distances, np.float32).reshape(len(blocks), len(rows), len(rows)),
        is_squared,
    )
    rises, of_categories, of_blocks = sample.unpack(fit_relevance(sample, target[rows], schedule, random))

    plain_distance = _mean_terms(pool, sample.power).sum()
    curves, sizes = pieces.curves(numeric, rises), np.zeros(len(features))
    curves.apply(pool)
    varies = pieces.first_rises.any(axis=1)
    spreads = dense(take_columns(pool, numeric[varies])).std(axis=0)
    sizes[numeric[varies]] = pieces.heights(rises, slice(None))[varies].std(axis=1) / spreads
    sizes[one_hot] = of_categories
    for columns, size in zip(blocks, of_blocks):
        sizes[columns] = size
    terms = _mean_terms(pool, sample.power)
    if (distance := terms @ sizes**sample.power) > 0:
        # Rows stay as far apart as standardised ones, so a gamma means the same in every fold.
        sizes *= (plain_distance / distance) ** (1 / sample.power)

    weights = _feature_weights(features, sizes, terms, encoder.n_features)
    stretches = np.ones(len(features))
    stretches[one_hot] = sizes[one_hot] / weights[features[one_hot]]
    return LearnedScale(curves if len(curves.columns) else None, weights, stretches if len(one_hot) else None)


def _share_out(encoder: Encoder, features: Ints, strengths: Floats) -> tuple[Ints, list[Ints]]:
    """The numbers and categories that get their own weight, and the blocks: each text, and all the rest."""
    present, first_columns = np.unique(features, return_index=True)
    is_text = np.isin(present, [text.feature for text in encoder.texts])
    ranked = present[~is_text][np.argsort(-strengths[first_columns[~is_text]], kind="stable")]
    own, rest = ranked[:MOST_OWN_WEIGHTS], ranked[MOST_OWN_WEIGHTS:]
    return np.sort(own), [*present[is_text, None], *([rest] if len(rest) else [])]


def _levels(one_hot: Matrix, owners: Ints) -> Ints:
    """For each category feature and row, the column that holds its 1, or -1."""
    levels = np.full((owners.max(initial=-1) + 1, one_hot.shape[0]), -1)
    rows, columns = one_hot.nonzero()
    levels[owners[columns], rows] = columns
    return levels


def _distances(block: Matrix, is_squared: bool) -> Floats:
    """Between all rows. Manhattan distances are estimated from the squared ones, which are far quicker."""
    block = block if is_sparse(block) else block - block.mean(axis=0)
    products = dense(block @ block.T)
    norms = products.diagonal()
    squared = np.maximum(norms[:, None] + norms - 2 * products, 0)
    if is_squared or not (euclidean := squared.diagonal(1).sum()) > 0:
        return squared
    return squared * (abs(block[1:] - block[:-1]).sum() / euclidean)


def _mean_terms(pool: Matrix, power: int) -> Floats:
    """What each column adds to the distance between two rows, on average. The rows are in a random order."""
    return (abs(pool[1:] - pool[:-1]) ** power).sum(axis=0) / max(1, pool.shape[0] - 1)


def _feature_weights(features: Ints, sizes: Floats, terms: Floats, n_features: int) -> Floats:
    """The mean size of each feature's columns, in which a common category counts more than a rare one."""
    shares = terms + 1e-12  # a constant feature keeps its size
    totals = np.bincount(features, shares, n_features)
    return np.bincount(features, shares * sizes, n_features) / np.where(totals > 0, totals, 1)
