"""Automatic relevance determination (Rasmussen and Williams, Gaussian Processes for Machine Learning, ch. 5).

The parts of a distance get the sizes with which a kernel best predicts each row from the others. The kernel
is the Laplacian for Manhattan distances, and the Matérn for Euclidean ones. A part's size is the weight of
its feature times its own stretch. The logarithms of the weights, the stretches and the noise climb the merit
of leave_one_out.py by Adam's rule, each step on a fresh batch of the rows.
"""

from dataclasses import dataclass

import numpy as np

from mlcli.arrays import Floats, Ints
from mlcli.learners.preprocessing.leave_one_out import merit_matrix
from mlcli.learners.preprocessing.weighted_distances import Batch, Sample
from mlcli.parallel import stop_if_cancelled

_MOMENTUM, _SQUARES_MOMENTUM = 0.7, 0.95
_FIRST_DISTANCE, _FIRST_NOISE = 0.5, 0.1
# Less noise would make the matrix singular in single precision.
_LEAST_NOISE = 2e-3
# Gaussian priors keep a few rows from making anything extreme. They pull the log-weights towards their mean,
# and the log-stretches towards 0.
_WEIGHT_VARIANCE, _PIECE_VARIANCE, _CATEGORY_VARIANCE = 1.0, 0.2, 0.5
# The errors of neighbouring rows say the same thing twice, so each counts half against the priors.
_WORTH_OF_A_ROW = 0.5
# A batch speaks for the whole table, but the steps see no more than this many batches' worth of it.
_MOST_BATCHES = 4
# Beyond this exponent a kernel value is as good as 0, and smaller numbers are slow to compute with.
_LARGEST_EXPONENT = 20


@dataclass(frozen=True)
class Schedule:
    batch_rows: int
    n_steps: int
    first_step: float  # the steps shrink evenly to a quarter of it


THOROUGH = Schedule(batch_rows=1_000, n_steps=16, first_step=0.55)
# About a tenth of the work, for errors about 2% higher.
HASTY = Schedule(batch_rows=400, n_steps=10, first_step=0.7)


def fit_relevance(sample: Sample, target: Floats, schedule: Schedule, random: np.random.Generator) -> Floats:
    """The size of each of the sample's parts."""
    owners, n_weights = sample.owners, sample.n_weights
    n_parts = (sample.numbers.first_rises.size, len(sample.level_owners), len(sample.blocks))
    variances = np.repeat([_PIECE_VARIANCE, _CATEGORY_VARIANCE, np.inf], n_parts)
    worth = _WORTH_OF_A_ROW * np.clip(len(target) / schedule.batch_rows, 1, _MOST_BATCHES)
    n_rows = min(len(target), schedule.batch_rows)

    logs = np.zeros(n_weights + len(owners) + 1)
    weights, stretches, noise = np.split(logs, [n_weights, len(logs) - 1])  # views, which follow `logs`
    weights[:], noise[:] = np.log(_first_weight(sample, n_rows)), np.log(_FIRST_NOISE)
    momentum, squares = np.zeros_like(logs), np.zeros_like(logs)
    for step, size in enumerate(np.linspace(1, 0.25, schedule.n_steps) * schedule.first_step, 1):
        stop_if_cancelled()
        rows = np.sort(random.permutation(len(target))[:n_rows])
        sizes = np.exp(weights[owners] + stretches)
        along_sizes, along_noise = merit_slope(sample, target, rows, sizes, float(np.exp(noise[0])))
        along_stretches = along_sizes * np.isfinite(variances)  # a block has only its weight
        slope = worth * np.hstack([np.bincount(owners, along_sizes, n_weights), along_stretches, along_noise])
        slope -= np.hstack([(weights - weights.mean()) / _WEIGHT_VARIANCE, stretches / variances, 0])
        momentum += (1 - _MOMENTUM) * (slope - momentum)
        squares += (1 - _SQUARES_MOMENTUM) * (slope**2 - squares)
        spread = np.sqrt(squares / (1 - _SQUARES_MOMENTUM**step)) + 1e-3
        logs += size * momentum / (1 - _MOMENTUM**step) / spread
        noise[:] = max(noise[0], np.log(_LEAST_NOISE))
    return np.exp(weights[owners] + stretches)


def _first_weight(sample: Sample, n_rows: int) -> float:
    """With it, the first kernel is wide enough to let every row speak of every other."""
    distances = Batch(sample, np.arange(n_rows), np.ones(len(sample.owners))).distances()
    mean = float(distances.diagonal(-1).sum()) / max(1, n_rows - 1)
    return sample.power * _FIRST_DISTANCE / (mean ** (1 / sample.power) or 1)


def merit_slope(
    sample: Sample, target: Floats, rows: Ints, sizes: Floats, noise: float
) -> tuple[Floats, float]:
    """The slopes of these rows' merit along the logarithms of the sizes, and of the noise."""
    batch = Batch(sample, rows, sizes)
    exponents = np.sqrt(batch.distances()) if sample.is_squared else batch.distances()
    decay = np.exp(-np.minimum(exponents, _LARGEST_EXPONENT, out=exponents))
    # The kernel, and how fast it falls as the distance grows.
    K, fall = ((1 + exponents) * decay, decay / 2) if sample.is_squared else (decay, decay)
    G = merit_matrix(K, noise, target[rows])
    along_noise = noise * float(G.trace()) / 2
    G *= fall
    return -batch.slopes(G), along_noise
