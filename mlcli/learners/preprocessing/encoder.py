"""All features as columns of numbers: the numeric features, then the categories, then the words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from mlcli.arrays import Floats, Ints, Matrix, dense, is_sparse
from mlcli.learners.preprocessing.categories import Categories
from mlcli.learners.preprocessing.inputs import Inputs, positions
from mlcli.learners.preprocessing.matrices import BLOCK_CELLS, check_dense_size, is_better_sparse
from mlcli.learners.preprocessing.numbers import Numbers
from mlcli.learners.preprocessing.text import Text
from mlcli.parallel import IMPORT_LOCK, parallel_map, spans

_TOO_LARGE = "Keep fewer rows or columns."


class Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def categories(self) -> Sequence[str] | None: ...


@dataclass(frozen=True)
class Encoder:
    numbers: Numbers
    categories: Categories
    texts: tuple[Text, ...]
    gives_sparse: bool

    @classmethod
    def fit(cls, inputs: Inputs, kinds: Sequence[str], scale: str) -> "Encoder":
        values = inputs.values
        numbers = Numbers.fit(values, positions(kinds, "number"), scale)
        categories = Categories.fit(values, positions(kinds, "category"))
        texts = tuple(Text.fit(inputs, at) for at in positions(kinds, "text").tolist())
        width = len(numbers.features) + len(categories.column_features)
        n_nonzero = numbers.count_nonzero(values) + categories.count_nonzero(values)
        gives_sparse = any(text.words for text in texts) or is_better_sparse(len(inputs), width, n_nonzero)
        if not gives_sparse:
            check_dense_size(len(inputs), width, _TOO_LARGE)
        return cls(numbers, categories, texts, gives_sparse)

    @property
    def n_features(self) -> int:
        return len(self.numbers.features) + len(self.categories.levels) + len(self.texts)

    @cached_property
    def column_features(self) -> Ints:
        """The feature behind each column. With nothing to encode there is one column of zeros."""
        words = [np.full(len(text.words), text.feature) for text in self.texts]
        features = np.concatenate([self.numbers.features, self.categories.column_features, *words])
        return features if len(features) else np.zeros(1, np.intp)

    @property
    def width(self) -> int:
        return len(self.column_features)

    @property
    def category_columns(self) -> slice:
        start = len(self.numbers.features)
        return slice(start, start + len(self.categories.column_features))

    def column_names(self, features: Sequence[Named]) -> list[str]:
        names = [features[at].name for at in self.numbers.features.tolist()]
        for at, codes in zip(self.categories.levels, self.categories.encoded_levels):
            categories = features[at].categories or ()
            names += [f"{features[at].name}={categories[code]}" for code in codes.tolist()]
        for text in self.texts:
            names += [f"{features[text.feature].name}: {word}" for word in text.words]
        return names or [features[0].name]

    def encode(self, inputs: Inputs) -> Matrix:
        """A new matrix, which the caller may change."""
        return self._encode_sparse(inputs) if self.gives_sparse else self._encode_dense(inputs.values)

    def _encode_dense(self, values: Matrix) -> Floats:
        check_dense_size(values.shape[0], self.width, _TOO_LARGE)
        X, one_hot = np.zeros((values.shape[0], self.width)), self.category_columns

        def encode(rows: slice) -> None:
            block = dense(values[rows])
            self.numbers.encode_dense(block, X[rows, : one_hot.start])
            self.categories.encode_dense(block, X[rows, one_hot])

        widest = max(self.width, values.shape[1]) if is_sparse(values) else self.width
        parallel_map(encode, spans(len(X), BLOCK_CELLS // widest + 1))
        return X

    def _encode_sparse(self, inputs: Inputs) -> Matrix:
        with IMPORT_LOCK:
            from scipy.sparse import hstack

        parts = [self.numbers.encode_sparse(inputs.values), self.categories.encode_sparse(inputs.values)]
        parts = [part for part in parts + [text.encode(inputs) for text in self.texts] if part.shape[1]]
        X = parts[0] if len(parts) == 1 else hstack(parts, format="csr")
        X.sum_duplicates()  # also sorts each row, as the compiled loops expect
        X.eliminate_zeros()
        return X
