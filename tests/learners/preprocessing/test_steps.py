"""Selection, the learned scale and PCA, and storing what they learned."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array, issparse
from scipy.spatial.distance import cdist, pdist
from scipy.stats import chi2_contingency
from scipy.stats.contingency import crosstab
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from mlcli.errors import InputError
from mlcli.learners.preprocessing import Inputs, Preprocessor, Recipe, feature_relevance
from mlcli.learners.preprocessing.curves import Pieces
from mlcli.learners.preprocessing.relevance import merit_slope
from mlcli.learners.preprocessing.weighted_distances import Sample
from mlcli.parallel import cores


def one_hot(classes):
    columns = np.eye(classes.max() + 1)[classes]
    return columns - columns.mean(axis=0)


def fit(values, target, **recipe):
    return Preprocessor.fit(Inputs(values), ["number"] * values.shape[1], target, Recipe(**recipe))


def dense(X):
    return X.toarray() if issparse(X) else X


@pytest.fixture
def mixed():
    """Noise, a category and a text that both tell the class, and a category of noise."""
    random = np.random.default_rng(0)
    classes = np.arange(120) % 2
    texts = [f"{'good' if own else 'bad'} word{random.integers(30)} film" for own in classes]
    category = 2 * (classes ^ (random.random(120) < 0.1)) + random.integers(2, size=120)
    values = np.column_stack(
        [random.normal(size=120), category, np.arange(120), random.integers(40, size=120)]
    )
    return Inputs(values, texts), ["number", "category", "text", "category"], one_hot(classes)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_selection_agrees_with_the_f_test(form):
    random = np.random.default_rng(0)
    values = random.random((300, 400)) * (random.random((300, 400)) < 0.05)
    classes, number = random.choice(3, 300, p=[0.7, 0.2, 0.1]), random.normal(size=300)
    for test, y, target in (f_classif, classes, one_hot(classes)), (f_regression, number, number[:, None]):
        expected = SelectKBest(test, k=9).fit(values, y).get_support(indices=True)
        fitted = fit(form(values), target, select=9, scale="none")
        assert fitted.used_features.tolist() == expected.tolist()
        assert np.array_equal(fitted.transform(Inputs(form(values))), values[:, expected])


def test_a_category_is_as_relevant_as_its_chi_squared_beyond_chance():
    random = np.random.default_rng(0)
    classes = random.integers(3, size=200)
    codes = classes + random.integers(3, size=200)
    test = chi2_contingency(crosstab(codes, classes).count)
    with_missing = np.where(codes == 4, np.nan, codes)
    relevance = feature_relevance(Inputs(np.c_[codes, with_missing]), ["category"] * 2, one_hot(classes))
    assert np.allclose(relevance, test.statistic / 200 - test.dof / 199)


def test_selection_counts_a_category_once_and_each_word(mixed):
    fitted = Preprocessor.fit(*mixed, Recipe(select=3))
    features = [SimpleNamespace(name=name, categories="wxyz" * 10) for name in "abcd"]
    assert fitted.column_names(features) == ["b=w", "b=x", "b=y", "b=z", "c: bad", "c: good"]
    assert fitted.column_features.tolist() == [1, 1, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("shape", "recipe", "advice"),
    [
        ((9, 4), {"select": 5}, "--select 4 or less"),
        ((9, 4), {"pca": 5}, "--pca 4 or less"),
        ((9, 40), {"pca": 10}, "--pca 9 or less"),
        ((9, 40), {"select": 3, "pca": 4}, "--pca 3 or less"),
    ],
)
def test_too_many_features_or_components_are_refused(shape, recipe, advice):
    with pytest.raises(InputError, match=advice):
        fit(np.random.default_rng(0).normal(size=shape), one_hot(np.arange(9) % 2), **recipe)


def test_components_are_scikit_learns():
    random = np.random.default_rng(0)
    values = random.normal(size=(80, 6)) @ random.normal(size=(6, 6))
    scaler = StandardScaler().fit(values[:60])
    expected = PCA(3).fit(scaler.transform(values[:60])).transform(scaler.transform(values))
    assert np.allclose(fit(values[:60], None, pca=3).transform(Inputs(values)), expected)
    words = (random.random((60, 400)) < 0.03) * 1.0
    found = fit(csr_array(words), None, pca=3).transform(Inputs(csr_array(words)))
    assert np.allclose(found, PCA(3, svd_solver="full").fit_transform(words))


@pytest.mark.parametrize("is_squared", [False, True])
@pytest.mark.parametrize("has_classes", [False, True])
def test_the_slope_is_that_of_the_errors_on_rows_left_out(is_squared, has_classes):
    random, power = np.random.default_rng(0), 1 + is_squared
    number, code, other = random.normal(size=20), random.integers(-1, 3, size=20), random.normal(size=20)
    pieces, block = Pieces.cut(number[None], 3), np.abs(other[:, None] - other) ** power
    Y = one_hot(np.digitize(number, [-0.5, 0.5])) if has_classes else (number + other)[:, None]
    Y -= Y.mean(axis=0)

    def merit(logs):
        stretches, of_categories, (of_block, noise) = np.split(np.exp(logs), [3, 6])
        heights = np.interp(number, pieces.knots[0], np.append(0, np.cumsum(pieces.first_rises * stretches)))
        X = np.column_stack([heights, (code[:, None] == np.arange(3)) * of_categories, of_block * other])
        distances = cdist(X, X, "minkowski", p=power)
        K = (1 + is_squared * distances) * np.exp(-distances) + 1
        errors = Y.copy()
        for row, rest in enumerate(~np.eye(20, dtype=bool)):
            ridge = KernelRidge(alpha=noise, kernel="precomputed").fit(K[np.ix_(rest, rest)], Y[rest])
            errors[row] -= ridge.predict(K[[row]][:, rest])[0]
        if has_classes:
            return -20 * 2 * np.log((errors[errors * Y > 0] ** 2).sum()) / 2
        return -20 * np.log((np.abs(errors) ** 1.5).sum()) / 1.5

    logs = np.log([0.3, 0.6, 0.15, 0.1, 0.2, 0.4, 0.5, 0.2])
    expected = [(merit(logs + step) - merit(logs - step)) / 2e-5 for step in 1e-5 * np.eye(8)]
    sample = Sample(pieces, code[None], np.zeros(3, int), block[None].astype(np.float32), is_squared)
    found = merit_slope(sample, Y, np.arange(20), np.exp(logs[:-1]), np.exp(logs[-1]))
    assert np.allclose(np.append(*found), expected, 1e-2)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_the_category_that_matters_moves_away_and_rows_stay_as_far_apart(metric):
    random = np.random.default_rng(0)
    inputs = Inputs(np.column_stack([random.integers(5, size=600), random.normal(size=(600, 3))]))
    kinds, target = (
        ["category", *["number"] * 3],
        (inputs.values[:, :1] == 2) + random.normal(0, 0.3, (600, 1)),
    )
    fitted = Preprocessor.fit(inputs, kinds, target, Recipe("learned", metric=metric))
    assert fitted.feature_weights.argmax() == 0 and fitted.column_weights.argmax() == 3 + 2
    plain = Preprocessor.fit(inputs, kinds, None, Recipe())
    measure = "sqeuclidean" if metric == "euclidean" else "cityblock"
    learned, standard = (pdist(each.transform(inputs), measure).mean() for each in (fitted, plain))
    assert learned == pytest.approx(standard, rel=0.15)


def test_the_learned_scale_stretches_the_range_that_matters():
    values = np.random.default_rng(0).uniform(0, 10, (400, 1))
    fitted = fit(values, np.tanh(4 * (values - 7)), scale="learned")
    low, middle, below, above, far = fitted.transform(Inputs(np.array([[1], [2], [6.5], [7.5], [1e9]])))[:, 0]
    assert above - below > 3 * (middle - low) > 0
    assert far == fitted.transform(Inputs(values)).max()


def test_the_learned_scale_finds_features_that_matter_only_together():
    values = np.random.default_rng(0).normal(size=(700, 12))
    classes = (values[:, 3] * values[:, 8] > 0).astype(int)
    weights = []
    for jobs in (1, 2):
        with cores(jobs):
            fitted = fit(values[:550], one_hot(classes[:550]), scale="learned")
        weights.append(fitted.feature_weights)
    assert np.array_equal(*weights) and set(np.argsort(-weights[0])[:2]) == {3, 8}
    X = fitted.transform(Inputs(values))
    assert KNeighborsClassifier().fit(X[:550], classes[:550]).score(X[550:], classes[550:]) > 0.9


def test_on_a_wide_table_the_weakest_features_share_a_small_weight():
    values = np.random.default_rng(0).normal(size=(100, 2000))
    weights = fit(values, one_hot((values[:, 5] > 0).astype(int)), scale="learned").feature_weights
    assert weights.argmax() == 5 and np.median(weights) < weights[5] / 20


@pytest.mark.parametrize("recipe", [{"scale": "learned"}, {"select": 1}, {"pca": 2}])
@pytest.mark.parametrize("n_rows", [1, 5])
def test_constant_rows_and_a_constant_target_do_no_harm(recipe, n_rows):
    values = np.ones((n_rows, 3))
    recipe = recipe | ({"pca": 1} if "pca" in recipe and n_rows == 1 else {})
    assert not fit(values, np.zeros((n_rows, 1)), **recipe).transform(Inputs(values)).any()


def reload(settings, arrays, kinds, n_categories):
    def read(name, kind, *shape):
        array = arrays[name]
        if array.dtype != f"{kind}8" or any(want not in (None, got) for want, got in zip(shape, array.shape)):
            raise ValueError(name)
        return array

    return Preprocessor.from_stored(json.loads(json.dumps(settings)), read, kinds, n_categories)


@pytest.mark.parametrize(
    "recipe", [Recipe(), Recipe("learned"), Recipe("minmax", select=5), Recipe("learned", select=36, pca=2)]
)
def test_a_stored_preprocessor_gives_the_same_columns_row_by_row(mixed, recipe):
    inputs, kinds, _ = mixed
    fitted = Preprocessor.fit(*mixed, recipe).renumbered()
    loaded = reload(*fitted.to_stored(), kinds, {at: len(codes) for at, codes in fitted.levels.items()})
    X = fitted.transform(inputs)
    assert issparse(X) == loaded.gives_sparse and loaded.scaling == fitted.scaling
    assert np.array_equal(dense(loaded.transform(inputs)), dense(X))
    assert np.allclose(dense(loaded.transform(inputs.take(slice(7, 8)))), dense(X)[7])


def test_a_negative_stretch_is_refused(mixed):
    fitted = Preprocessor.fit(*mixed, Recipe("learned"))
    settings, arrays = fitted.to_stored()
    arrays["column_stretches"] = -arrays["column_stretches"]
    with pytest.raises(ValueError, match="inconsistent"):
        reload(settings, arrays, mixed[1], {at: len(codes) for at, codes in fitted.levels.items()})


def test_the_first_model_format_has_no_settings():
    arrays = {"fills": np.array([3.0]), "centres": np.array([1.0]), "scales": np.array([2.0])}
    loaded = reload({}, arrays, ["category", "number"], {0: 2})
    assert loaded.transform(Inputs(np.array([[1, np.nan]]))).tolist() == [[1, 0, 1]]


@pytest.mark.parametrize(
    "damage",
    [
        {"words": [["same", "same"]]},
        {"words": "text"},
        {"steps": ["unknown"]},
        {"sparse": False},
        {"scaling": []},
        {"scales": np.zeros(1)},
        {"selected_columns": np.array([0, 10**6])},
        {"selected_columns": np.array([2, 1])},
        {"curve_columns": np.array([99])},
        {"feature_weights": -np.ones(4)},
        {"steps": ["select", "stretch"]},
    ],
)
def test_damaged_parts_are_refused(mixed, damage):
    fitted = Preprocessor.fit(*mixed, Recipe("learned", select=36))
    parts = [{name: damage.get(name, value) for name, value in part.items()} for part in fitted.to_stored()]
    with pytest.raises(ValueError, match="inconsistent"):
        reload(*parts, mixed[1], {at: len(codes) for at, codes in fitted.levels.items()})
