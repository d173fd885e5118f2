"""Probabilities from a model's scores: a softmax with one slope, and an offset for each class.

For two classes this is Platt's sigmoid (1999). With one slope for all classes, a class with few rows cannot
get a poor slope of its own, so the most probable class nearly always stays the model's own answer.
"""

import numpy as np

from mlcli.arrays import Floats, Ints
from mlcli.parallel import IMPORT_LOCK

_LEAST_SLOPE = 1e-6  # a slope of 0 or less would lose the model's own ranking of the rows


def fit_softmax(scores: Floats, classes: Ints) -> Floats:
    """Slope and offset (classes, 2), from the scores of rows that the scoring model was not trained on."""
    with IMPORT_LOCK:
        from scipy.optimize import minimize

    n_rows, n_classes = scores.shape
    counts = np.bincount(classes, minlength=n_classes)
    log_shares = np.log((counts + 1) / (n_rows + n_classes))
    # A class that a fold's training rows lacked has no score there. It counts as the least likely.
    lowest = np.where(np.isfinite(scores), scores, np.inf).min(axis=1, keepdims=True)
    scores = np.where(np.isfinite(scores), scores, lowest)
    scores -= scores.mean(axis=1, keepdims=True)
    spread = float(scores.std()) or 1.0
    scores /= spread
    # As in Platt's method, no training row is taken as quite certain. Among many classes each has few rows,
    # so the doubt is made smaller, or it would blur every probability. The other classes share it.
    doubt = 1 / (counts[classes] + 2) / (n_classes - 1)
    targets = np.repeat(doubt[:, None] / (n_classes - 1), n_classes, axis=1)
    targets[np.arange(n_rows), classes] = 1 - doubt
    # Pulls each offset towards what its class's share suggests. Among many classes the first few are close,
    # so a noisy offset would often change the answer.
    penalty = (n_classes - 1) ** 2

    def loss(unknowns: Floats) -> tuple[float, Floats]:
        slope, share_weight, extras = unknowns[0], unknowns[1], unknowns[2:]
        log_chances = _log_softmax(slope * scores + share_weight * log_shares + extras)
        errors = np.exp(log_chances) - targets
        by_class = errors.sum(axis=0)
        gradient = [np.vdot(errors, scores), by_class @ log_shares, *(by_class + penalty * extras)]
        return float(penalty * extras @ extras / 2 - np.vdot(targets, log_chances)), np.array(gradient)

    start, bounds = [1, 1, *np.zeros(n_classes)], [(_LEAST_SLOPE, None), *[(None, None)] * (n_classes + 1)]
    slope, share_weight, *extras = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.column_stack([np.full(n_classes, slope / spread), share_weight * log_shares + extras])


def apply_softmax(lines: Floats, scores: Floats) -> Floats:
    return np.exp(_log_softmax(scores * lines[:, 0] + lines[:, 1]))


def apply_sigmoids(lines: Floats, scores: Floats) -> Floats:
    """The probabilities of model format 1: a sigmoid for each class, scaled to sum to one."""
    return np.exp(_log_softmax(-np.logaddexp(0, -(scores * lines[:, 0] + lines[:, 1]))))


def _log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
