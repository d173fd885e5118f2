"""The preprocessing of a model, as the steps of a scikit-learn pipeline.

What scikit-learn can learn in the same way, it learns. The rest comes from a file of learned numbers.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlcli.arrays import Ints
from mlcli.learners.code import Code, literal
from mlcli.learners.preprocessing import Preprocessor
from mlcli.learners.preprocessing.numbers import PHRASES, SPARSE_PHRASE
from mlcli.learners.preprocessing.text import MOST_WORDS
from mlcli.report.script.layout import call
from mlcli.report.script.reading import Reading

_SCALERS = {PHRASES["standard"]: "StandardScaler", PHRASES["minmax"]: "MinMaxScaler"}
_ONE_HOT = '''
class OneHotWithoutMissing(OneHotEncoder):
    """A missing value is no category: it is 0 in all the columns of its feature."""

    def fit(self, X, y=None):
        self.categories = [sorted(X[name].dropna().unique()) or ["?"] for name in X]
        return super().fit(X)
'''
_DENSE = """
def as_dense(X):
    return X.toarray()
"""
_SCALE_SPARSE = '''
def scale_sparse(X, centres, scales):
    """mlcli centres only the columns that are mostly not zero, so that the rows stay sparse."""
    centred = X - csr_matrix(np.ones((X.shape[0], 1))) @ csr_matrix([centres])
    return (centred @ diags(1 / np.array(scales))).tocsr().sorted_indices()
'''
_KEEP = '''
def keep_columns(X, columns):
    """The columns that mlcli chose on the training rows, in its order."""
    return X[:, columns]
'''
_BEND = '''
def bend_columns(X, columns, knots, heights):
    """Each curve, learned on the training rows, stretches a number where it matters."""
    X = np.array(X)
    for column, xs, ys in zip(columns, knots, heights):
        X[:, column] = np.interp(X[:, column], xs, ys)
    return X
'''
_WEIGH = '''
def weigh_columns(X, weights):
    """A column that mattered more on the training rows has a larger weight."""
    return X @ diags(weights)
'''
_NUMPY, _DIAGONAL = "import numpy as np", "scipy.sparse.diags"


@dataclass(frozen=True)
class Steps:
    """`learned` is filled with the numbers that the steps need. The script calls it `learned_name`."""

    reading: Reading
    preprocessor: Preprocessor
    learned_name: str
    learned: dict[str, Any] = field(default_factory=dict)

    def __iter__(self) -> Iterator[str]:
        preprocessor, encoder = self.preprocessor, self.preprocessor.encoder
        yield from self._of_sparse_numbers() if self.reading.is_sparse else self._of_a_frame()
        columns = np.arange(encoder.width) if preprocessor.selected is None else preprocessor.selected
        if preprocessor.selected is not None or preprocessor.feature_weights is not None:
            places = self._places()[columns]
            if not np.array_equal(places, np.arange(encoder.width)):
                yield self._function("keep_columns", _KEEP, (), columns=places)
        if encoder.gives_sparse and not preprocessor.keeps_sparse:
            yield self._function("as_dense", _DENSE, ())
        if curves := preprocessor.curves:
            yield self._function("bend_columns", _BEND, (_NUMPY,), **vars(curves))
        if (weights := preprocessor.column_weights) is not None:
            yield self._function("weigh_columns", _WEIGH, (_DIAGONAL,), weights=weights)
        if preprocessor.projection is not None:
            yield f"{self._name('decomposition.PCA')}({preprocessor.width}, random_state=0)"

    def _of_sparse_numbers(self) -> Iterator[str]:
        numbers = self.preprocessor.encoder.numbers
        if numbers.phrase == SPARSE_PHRASE or (numbers.phrase in _SCALERS and self._is_encoded_sparse):
            imports = (_NUMPY, _DIAGONAL, "scipy.sparse.csr_matrix")
            yield self._function(
                "scale_sparse", _SCALE_SPARSE, imports, centres=numbers.centres, scales=numbers.scales
            )
        if not self._is_encoded_sparse:
            yield self._function("as_dense", _DENSE, ())
            yield from self._scaler()

    def _of_a_frame(self) -> Iterator[str]:
        encoder, features = self.preprocessor.encoder, self.reading.plan.schema.features
        numbers = list(self._scaler())
        if self._has_missing(encoder.numbers.features):
            numbers.insert(
                0, f'{self._name("impute.SimpleImputer")}(strategy="median", keep_empty_features=True)'
            )
        if len(encoder.numbers.features) == len(features):
            yield from numbers or [self._function_step(self.reading.parts.use(Code("np.array", (_NUMPY,))))]
            return

        parts = []
        if len(encoder.numbers.features):
            step = call("make_pipeline", numbers) if len(numbers) > 1 else "".join(numbers) or '"passthrough"'
            parts.append(
                call("", [step, f'{self._name("compose.make_column_selector")}(dtype_include="number")'])
            )
        if encoder.categories.levels:
            name = self._name("preprocessing.OneHotEncoder")
            if self._has_missing(encoder.categories.features):
                name = self.reading.parts.use(Code("OneHotWithoutMissing", (), (_ONE_HOT,)))
            parts.append(f'({name}(handle_unknown="ignore"), CATEGORIES)')
        for text in (text for text in encoder.texts if text.words):
            options = "sublinear_tf=True" + ", analyzer=str.split" * self.reading.plan.table.has_split_texts
            options += f", max_features={MOST_WORDS}" if len(text.words) == MOST_WORDS else ""
            column = literal(self.reading.spelled(features[text.feature].name))
            parts.append(f"({self._name('feature_extraction.text.TfidfVectorizer')}({options}), {column})")
        storage = f"sparse_threshold={int(self._is_encoded_sparse)}"
        yield call(self._name("compose.make_column_transformer"), [*parts, storage])

    @property
    def _is_encoded_sparse(self) -> bool:
        return self.preprocessor.encoder.gives_sparse

    def _scaler(self) -> Iterator[str]:
        if name := _SCALERS.get(self.preprocessor.encoder.numbers.phrase):
            yield f"{self._name(f'preprocessing.{name}')}()"

    def _has_missing(self, features: Ints) -> bool:
        plan = self.reading.plan
        tables = (table for table in (plan.table, plan.test_table) if table)
        return any(np.isnan(table.data.inputs.values[:, features]).any() for table in tables)

    def _places(self) -> Ints:
        """Where each of mlcli's encoded columns is in the script, which sorts the categories of a feature."""
        encoder, features = self.preprocessor.encoder, self.reading.plan.schema.features
        places, start, n_empty = np.arange(encoder.width), encoder.category_columns.start, 0
        for at, codes in encoder.categories.levels.items():
            names = [self.reading.spelled((features[at].categories or ())[code]) for code in codes]
            places[start + np.array(sorted(range(len(names)), key=names.__getitem__), int)] = (
                start + n_empty + np.arange(len(names))
            )
            start, n_empty = start + len(names), n_empty + (not names)
        places[start:] += n_empty  # a feature with no category has one column of zeros in the script
        return places

    def _function(self, name: str, definition: str, imports: tuple[str, ...], **arrays: Any) -> str:
        self.reading.parts.use(Code(name, imports, (definition,)))
        if not arrays:
            return self._function_step(name)
        self.learned[name] = {argument: values.tolist() for argument, values in arrays.items()}
        return self._function_step(f'{name}, kw_args={self.learned_name}["{name}"]')

    def _function_step(self, arguments: str) -> str:
        return f"{self._name('preprocessing.FunctionTransformer')}({arguments})"

    def _name(self, name: str) -> str:
        return self.reading.parts.name(f"sklearn.{name}")
