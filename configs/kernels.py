"""A kernel of your own takes X (n, d) and Y (m, d), and returns the (n, m) matrix."""

import numpy as np


def cauchy(X: np.ndarray, Y: np.ndarray, gamma: float = 0.1) -> np.ndarray:
    """1 / (1 + gamma * |x - y|^2): like the RBF kernel, with a longer tail."""
    squared = (X * X).sum(axis=1)[:, None] + (Y * Y).sum(axis=1) - 2 * X @ Y.T
    return 1 / (1 + gamma * np.maximum(squared, 0))
