"""Seeded tables of several shapes."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

# rows, columns, informative columns, classes
SHAPES = {
    "narrow": (40_000, 4, 4, 2),
    "medium": (25_000, 20, 10, 2),
    "broad": (15_000, 100, 20, 2),
    "classes": (20_000, 30, 20, 100),
    "wide": (4_000, 5_000, 100, 3),
    "large": (250_000, 20, 10, 2),
    "tall": (500_000, 8, 6, 2),
    "categories": (30_000, 12, 10, 2),
}
USUAL = ("narrow", "medium", "broad")


def make(name, folder):
    n_rows, width, n_informative, n_classes = SHAPES[name]
    X, y = make_classification(
        n_rows,
        width,
        n_informative=n_informative,
        n_redundant=0,
        n_classes=n_classes,
        flip_y=0.04,
        random_state=7,
    )
    frame = pd.DataFrame(X.round(4)).add_prefix("x")
    if name == "categories":
        for column in frame.columns[2:]:
            frame[column] = np.array(list("abcdefghijkl"))[pd.qcut(frame[column], 12, labels=False)]
    path = folder / f"{name}.csv"
    frame.assign(**{"class": y}).to_csv(path, index=False)
    return path
