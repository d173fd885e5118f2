"""One contender on one task, timed inside its process after a warm-up on a few rows."""

import json
import sys
import time
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

CS = [0.1, 0.3, 1, 3, 10, 30, 100]
REGRESSORS = ("SVR", "KNeighborsRegressor")


def users_kernel(X, Y):
    squared = (X * X).sum(axis=1)[:, None] + (Y * Y).sum(axis=1) - 2 * X @ Y.T
    return np.exp(-squared / X.shape[1])


# The estimator, its settings, and the grid to search.
TASKS = {
    "svc": ("SVC", {}, None),
    "svc-c100": ("SVC", {"C": 100}, None),
    "svc-linear": ("SVC", {"kernel": "linear"}, None),
    "svc-poly": ("SVC", {"kernel": "poly"}, None),
    "svc-sigmoid": ("SVC", {"kernel": "sigmoid"}, None),
    "svc-laplacian": ("SVC", {"kernel": "laplacian"}, None),
    "svc-matern": ("SVC", {"kernel": "matern", "gamma": 0.05}, None),
    "svc-own": ("SVC", {"kernel": users_kernel}, None),
    "svr": ("SVR", {}, None),
    "svr-c10": ("SVR", {"C": 10}, None),
    "svr-linear": ("SVR", {"kernel": "linear"}, None),
    "svr-poly": ("SVR", {"kernel": "poly"}, None),
    "svr-laplacian": ("SVR", {"kernel": "laplacian"}, None),
    "knn-regression": ("KNeighborsRegressor", {}, None),
    "knn": ("KNeighborsClassifier", {}, None),
    "knn-l1": ("KNeighborsClassifier", {"metric": "manhattan"}, None),
    "search-c": ("SVC", {}, {"C": CS}),
    "search-svr": ("SVR", {}, {"C": CS}),
    "search-grid": ("SVC", {}, {"C": [0.1, 1, 10, 100], "gamma": [0.01, 0.1, 0.3]}),
    "search-k": ("KNeighborsClassifier", {}, {"n_neighbors": list(range(1, 32, 2))}),
}


def installed(task, is_sparse):
    _, settings, grid = TASKS[task]
    names = ["mlcli", "scikit-learn"]
    # intelex hands these to scikit-learn
    if find_spec("sklearnex") and task not in ("svc-own", "svc-matern", "knn-l1") and "laplacian" not in task:
        names += ["intelex-f32"] if grid else ["intelex-f64", "intelex-f32"]
    if settings.get("kernel") == "linear":
        names.append("liblinear")
    return names + (["faiss"] if task == "knn" and not is_sparse and find_spec("faiss") else [])


def estimator(name, kind, settings):
    if name == "mlcli":
        import mlcli

        return getattr(mlcli, kind)(**settings)
    if name.startswith("intelex"):
        from sklearnex import neighbors, svm
    else:
        from sklearn import neighbors, svm
    if name == "liblinear":
        warnings.simplefilter("ignore")  # it often stops at its 1,000 passes, and is timed as it is
        return svm.LinearSVC(loss="hinge") if kind == "SVC" else svm.LinearSVR(epsilon=0.1)
    if settings.get("kernel") == "laplacian":
        from sklearn.metrics.pairwise import laplacian_kernel

        settings = {"kernel": laplacian_kernel}
    if settings.get("kernel") == "matern":
        from sklearn.gaussian_process.kernels import Matern

        settings = {"kernel": Matern((2 * settings["gamma"]) ** -0.5, nu=1.5)}
    return getattr(svm if kind.startswith("SV") else neighbors, kind)(**settings)


def faiss_knn(X, y, queries):
    import faiss

    index = faiss.IndexFlatL2(X.shape[1])
    index.add(X)
    votes = y[index.search(queries, 5)[1]]
    return (votes[:, :, None] == np.arange(y.max() + 1)).sum(axis=1).argmax(axis=1)


def split(X, y):
    from sklearn.model_selection import train_test_split

    return train_test_split(X, y, test_size=0.2, random_state=0)


def fitting(task, name, X, y):
    """A function that fits and predicts, on rows that are already split and scaled."""
    from sklearn.preprocessing import StandardScaler

    X, queries, y, _ = split(X, y)
    if not sparse.issparse(X):
        scaler = StandardScaler().fit(X)
        X, queries = (np.ascontiguousarray(scaler.transform(rows)) for rows in (X, queries))
    if name == "faiss":
        return lambda: faiss_knn(X, y, queries)
    kind, settings, _ = TASKS[task]
    if settings.get("kernel") == "laplacian":
        settings = settings | {"gamma": "auto"}  # as scikit-learn's function has it
    return lambda: estimator(name, kind, settings).fit(X, y).predict(queries)


def searching(task, name, X, y):
    """A function that splits, searches with scaling inside each fold, refits and predicts."""
    kind, _, grid = TASKS[task]
    if name == "mlcli":
        import mlcli

        options = {key.replace("n_neighbors", "k"): values for key, values in grid.items()}
        table = pd.DataFrame(X).assign(label=y)
        command = kind.lower() if kind.startswith("SV") else "knn"

        task_name = {"task": "classification"} if command == "knn" else {}
        return lambda: mlcli.run(
            command, table, target="label", split="random", no_history=True, **task_name, **options
        )

    from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    def search():
        rows, queries, target, _ = split(X, y)
        pipeline = Pipeline([("scale", StandardScaler()), ("model", estimator(name, kind, {}))])
        named = {f"model__{key}": values for key, values in grid.items()}
        folds = (KFold if kind in REGRESSORS else StratifiedKFold)(5, shuffle=True, random_state=0)
        jobs = -1 if name == "scikit-learn" else None
        return GridSearchCV(pipeline, named, cv=folds, n_jobs=jobs).fit(rows, target).predict(queries)

    return search


def arrays(table, is_regression):
    """Features and target. A numeric target is standardised, so that C and epsilon suit it."""
    if ".csv" in Path(table).suffixes:
        frame = pd.read_csv(table)
        target = frame.columns[-1]
        if is_regression and frame[target].dtype.kind != "f" and target != "value":
            frame = frame.iloc[:, :-1]  # a table of classes: predict its most varied feature instead
            target = frame.select_dtypes("number").nunique().idxmax()
        X = pd.get_dummies(frame.drop(columns=target))
        X, y = X.fillna(X.median()).to_numpy(float), frame[target].to_numpy()
    else:
        from sklearn.datasets import load_svmlight_file

        X, y = load_svmlight_file(table)
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, (y - y.mean()) / y.std() if is_regression else pd.factorize(y, sort=True)[0]


def main(task, name, table, answers, repeats):
    kind, _, grid = TASKS[task]
    prepare = searching if grid else fitting
    X, y = arrays(table, kind in REGRESSORS)
    X = X.astype(np.float32) if name in ("intelex-f32", "faiss") else X
    rows = (
        np.arange(len(y)) if kind in REGRESSORS else np.flatnonzero(np.isin(y, np.bincount(y).argsort()[-2:]))
    )
    few = np.random.default_rng(0).choice(rows, 2_600 if name == "mlcli" else 300)
    prepare(task, name, X[few], y[few])()
    run, times = prepare(task, name, X, y), []
    while len(times) < int(repeats) and sum(times) < (10 if name == "mlcli" else 2):
        started = time.perf_counter()
        predicted = run()
        times.append(time.perf_counter() - started)
    if grid and name == "mlcli":  # its search has scored the test rows, but returns no predictions
        import mlcli

        predicted = np.asarray(mlcli.predict(predicted, pd.DataFrame(split(X, y)[1]))["prediction"], y.dtype)
    np.save(answers, predicted)
    print(json.dumps(min(times)))


if __name__ == "__main__":
    main(*sys.argv[1:])
