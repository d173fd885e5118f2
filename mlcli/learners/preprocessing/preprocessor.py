"""The steps in their order: encode and scale, select, bend, weigh, project."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlcli.arrays import Floats, Ints, Matrix, dense, is_sparse
from mlcli.learners.learner import require
from mlcli.learners.preprocessing import stored
from mlcli.learners.preprocessing.curves import Curves
from mlcli.learners.preprocessing.encoder import Encoder, Named
from mlcli.learners.preprocessing.inputs import Inputs
from mlcli.learners.preprocessing.matrices import is_better_sparse, scale_columns, take_columns
from mlcli.learners.preprocessing.projection import Projection
from mlcli.learners.preprocessing.selection import best_columns, column_strengths
from mlcli.parallel import IMPORT_LOCK, cores, hold_new_blas


@dataclass(frozen=True)
class Recipe:
    scale: str = "standard"  # standard, minmax, none or learned
    select: int | None = None
    pca: int | None = None
    metric: str = "euclidean"  # or manhattan: the distance that the scale is learned for
    is_hasty: bool = False  # learns the scale with less work, which is enough to rank candidates

    @property
    def needs_target(self) -> bool:
        return self.scale == "learned" or self.select is not None


@dataclass(frozen=True)
class Preprocessor:
    encoder: Encoder
    selected: Ints | None = None  # the encoder's columns that are kept
    keeps_sparse: bool = True  # a few columns out of a sparse matrix are faster as a dense one
    curves: Curves | None = None
    feature_weights: Floats | None = None  # 0 for a feature that was not selected
    stretches: Floats | None = None  # for each column: how far a category lies from the others
    projection: Projection | None = None

    @classmethod
    def fit(
        cls, inputs: Inputs, kinds: Sequence[str], target: Floats | None, recipe: Recipe
    ) -> "Preprocessor":
        """`target` has centred one-hot columns for classes, or one standardised column for a number."""
        with cores():
            encoder = Encoder.fit(inputs, kinds, "standard" if recipe.scale == "learned" else recipe.scale)
            fitted = cls(encoder)
            if not recipe.needs_target and recipe.pca is None:
                return fitted
            X = encoder.encode(inputs)
            if recipe.needs_target:
                assert target is not None
                strengths = column_strengths(encoder, X, target)
                if recipe.select is not None:
                    fitted = fitted._keeping(X, best_columns(encoder, strengths, recipe.select))
                if recipe.scale == "learned":
                    fitted = fitted._with_learned_scale(X, strengths, target, recipe)
            if recipe.pca is not None:
                fitted = replace(fitted, projection=Projection.fit(fitted._refine(X), recipe.pca))
            return fitted

    def _keeping(self, X: Matrix, columns: Ints) -> "Preprocessor":
        is_thin = is_sparse(X) and is_better_sparse(X.shape[0], len(columns), take_columns(X, columns).nnz)
        return replace(self, selected=columns, keeps_sparse=is_thin)

    def _with_learned_scale(
        self, X: Matrix, strengths: Floats, target: Floats, recipe: Recipe
    ) -> "Preprocessor":
        with IMPORT_LOCK:
            from mlcli.learners.preprocessing.learned_scale import learn_scale
            from mlcli.learners.preprocessing.relevance import HASTY, THOROUGH

        hold_new_blas()
        columns = self._columns
        features = self.encoder.column_features[columns]
        is_squared, schedule = recipe.metric == "euclidean", HASTY if recipe.is_hasty else THOROUGH
        learned = learn_scale(
            self.encoder, self._refine(X), features, strengths[columns], target, is_squared, schedule
        )
        return replace(self, **learned._asdict())

    def transform(self, inputs: Inputs) -> Matrix:
        """Each row's result depends on that row alone."""
        with cores():
            return self._refine(self.encoder.encode(inputs))

    def _refine(self, X: Matrix) -> Matrix:
        """The steps after encoding. They may overwrite `X`."""
        if self.selected is not None:
            X = take_columns(X, self.selected)
            X = X if is_sparse(X) and self.keeps_sparse else np.ascontiguousarray(dense(X))
        if self.curves is not None:
            self.curves.apply(X)
        if (weights := self.column_weights) is not None:
            scale_columns(X, weights)
        return X if self.projection is None else self.projection.apply(X)

    @property
    def column_weights(self) -> Floats | None:
        if self.feature_weights is None:
            return None
        weights = self.feature_weights[self.encoder.column_features[self._columns]]
        return weights if self.stretches is None else weights * self.stretches

    @property
    def _columns(self) -> Ints:
        return np.arange(self.encoder.width) if self.selected is None else self.selected

    @property
    def width(self) -> int:
        return len(self._columns) if self.projection is None else self.projection.components.shape[1]

    @property
    def gives_sparse(self) -> bool:
        return self.encoder.gives_sparse and self.keeps_sparse and self.projection is None

    @property
    def scaling(self) -> str:
        """How the features were scaled, in a few words."""
        if self.feature_weights is not None:
            return "features weighted by how much they matter"
        if self.encoder.texts and not len(self.encoder.numbers.features):
            return "words weighted by TF-IDF"
        return self.encoder.numbers.phrase

    @property
    def used_features(self) -> Ints:
        if self.selected is None:
            return np.arange(self.encoder.n_features)
        return np.unique(self.encoder.column_features[self.selected])

    @property
    def column_features(self) -> Ints | None:
        """The feature behind each column. A principal component has no single one."""
        return self.encoder.column_features[self._columns] if self.projection is None else None

    def column_names(self, features: Sequence[Named]) -> list[str]:
        if self.projection is not None:
            return [f"component {number + 1}" for number in range(self.width)]
        names = self.encoder.column_names(features)
        return [names[at] for at in self._columns.tolist()]

    @property
    def levels(self) -> Mapping[int, Ints]:
        """For each category feature's position, the codes that the training rows have."""
        return self.encoder.categories.levels

    @property
    def centres(self) -> Floats:
        return self.encoder.numbers.centres

    @property
    def scales(self) -> Floats:
        return self.encoder.numbers.scales

    def renumbered(self) -> "Preprocessor":
        """The same, for cells whose codes count only the categories in `levels`."""
        levels = {at: np.arange(len(codes)) for at, codes in self.levels.items()}
        categories = replace(self.encoder.categories, levels=levels)
        return replace(self, encoder=replace(self.encoder, categories=categories))

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Settings for JSON, and arrays by name. The levels are not stored: see `renumbered`."""
        settings, arrays = stored.encoder_parts(self.encoder)
        steps = []
        if self.selected is not None:
            steps.append("select")
            arrays["selected_columns"] = self.selected.astype(np.int64)
            settings["sparse_selection"] = self.keeps_sparse
        if self.curves is not None:
            steps.append("bend")
            arrays["curve_columns"] = self.curves.columns.astype(np.int64)
            arrays |= {"curve_knots": self.curves.knots, "curve_heights": self.curves.heights}
        if self.feature_weights is not None:
            steps.append("weigh")
            arrays["feature_weights"] = self.feature_weights
        if self.stretches is not None:
            steps.append("stretch")
            arrays["column_stretches"] = self.stretches
        if self.projection is not None:
            steps.append("project")
            arrays |= {"pca_means": self.projection.means, "pca_components": self.projection.components}
        return settings | {"steps": steps}, arrays

    @classmethod
    def from_stored(
        cls,
        settings: Mapping[str, Any],
        read: stored.Reader,
        kinds: Sequence[str],
        n_categories: Mapping[int, int],
    ) -> "Preprocessor":
        """Raises ValueError if the parts do not fit together."""
        loaded = cls(stored.read_encoder(settings, read, kinds, n_categories))
        steps = settings.get("steps", [])
        require(isinstance(steps, list) and all(step in stored.STEPS for step in steps))
        if "select" in steps:
            selected = stored.read_columns(read, "selected_columns", loaded.width)
            loaded = replace(loaded, selected=selected, keeps_sparse=settings.get("sparse_selection") is True)
        if "bend" in steps:
            columns = stored.read_columns(read, "curve_columns", loaded.width)
            knots = read("curve_knots", "f", len(columns), None)
            require(knots.size and (np.diff(knots) >= 0).all() and not loaded.gives_sparse)
            loaded = replace(loaded, curves=Curves(columns, knots, read("curve_heights", "f", *knots.shape)))
        if "weigh" in steps:
            weights = read("feature_weights", "f", len(kinds))
            require((weights >= 0).all())
            loaded = replace(loaded, feature_weights=weights)
        if "stretch" in steps:
            stretches = read("column_stretches", "f", loaded.width)
            require("weigh" in steps and (stretches >= 0).all())
            loaded = replace(loaded, stretches=stretches)
        if "project" in steps:
            components = read("pca_components", "f", loaded.width, None)
            require(0 < components.shape[1] <= loaded.width)
            loaded = replace(loaded, projection=Projection(read("pca_means", "f", loaded.width), components))
        return loaded


def feature_relevance(inputs: Inputs, kinds: Sequence[str], target: Floats) -> Floats:
    """How much each feature alone says about the target; about 0 for noise. A text has its best word's."""
    with cores():
        encoder = Encoder.fit(inputs, kinds, "standard")
        strengths = column_strengths(encoder, encoder.encode(inputs), target)
    relevance = np.full(len(kinds), strengths.min(initial=0))
    np.maximum.at(relevance, encoder.column_features, strengths)
    return relevance
