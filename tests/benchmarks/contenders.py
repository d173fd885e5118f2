"""One contender on one task, timed inside its process after a warm-up on a few rows."""

import json
import sys
import time
from importlib.util import find_spec

import numpy as np
import pandas as pd

CS = [0.1, 0.3, 1, 3, 10, 30, 100]


def users_kernel(X, Y):
    squared = (X * X).sum(axis=1)[:, None] + (Y * Y).sum(axis=1) - 2 * X @ Y.T
    return np.exp(-squared / X.shape[1])


# The estimator, its settings, and the grid to search.
TASKS = {
    "svc": ("SVC", {}, None),
    "svc-c100": ("SVC", {"C": 100}, None),
    "svc-linear": ("SVC", {"kernel": "linear"}, None),
    "svc-poly": ("SVC", {"kernel": "poly"}, None),
    "svc-own": ("SVC", {"kernel": users_kernel}, None),
    "knn": ("KNeighborsClassifier", {}, None),
    "knn-l1": ("KNeighborsClassifier", {"metric": "manhattan"}, None),
    "search-c": ("SVC", {}, {"C": CS}),
    "search-grid": ("SVC", {}, {"C": [0.1, 1, 10, 100], "gamma": [0.01, 0.1, 0.3]}),
    "search-k": ("KNeighborsClassifier", {}, {"n_neighbors": list(range(1, 32, 2))}),
}


def installed(task):
    names = ["mlcli", "scikit-learn"]
    if find_spec("sklearnex") and task not in ("svc-own", "knn-l1"):  # it hands those to scikit-learn
        names += ["intelex-f32"] if task.startswith("search") else ["intelex-f64", "intelex-f32"]
    return names + (["faiss"] if task == "knn" and find_spec("faiss") else [])


def estimator(name, kind, settings):
    if name == "mlcli":
        import mlcli as module
    elif name.startswith("intelex"):
        from sklearnex import neighbors, svm

        module = svm if kind == "SVC" else neighbors
    else:
        from sklearn import neighbors, svm

        module = svm if kind == "SVC" else neighbors
    return getattr(module, kind)(**settings)


def faiss_knn(X, y, queries):
    import faiss

    index = faiss.IndexFlatL2(X.shape[1])
    index.add(X)
    votes = y[index.search(queries, 5)[1]]
    return (votes[:, :, None] == np.arange(y.max() + 1)).sum(axis=1).argmax(axis=1)


def fitting(task, name, frame):
    """A function that fits and predicts, on rows that are already split and scaled."""
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler

    X, queries, y, _ = train_test_split(*arrays(name, frame), test_size=0.2, random_state=0)
    scaler = StandardScaler().fit(X)
    X, queries = (np.ascontiguousarray(scaler.transform(rows)) for rows in (X, queries))
    if name == "faiss":
        return lambda: faiss_knn(X, y, queries)
    return lambda: estimator(name, *TASKS[task][:2]).fit(X, y).predict(queries)


def searching(task, name, frame):
    """A function that splits, searches with scaling inside each fold, refits and predicts."""
    kind, _, grid = TASKS[task]
    X, y = arrays(name, frame)
    if name == "mlcli":
        import mlcli

        options = {key.replace("n_neighbors", "k"): values for key, values in grid.items()}
        table = pd.DataFrame(X).assign(label=y)
        command = "svc" if kind == "SVC" else "knn"
        return lambda: mlcli.run(command, table, no_history=True, **options).trials[0].prediction.classes

    from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    def search():
        rows, queries, classes, _ = train_test_split(X, y, test_size=0.2, random_state=0)
        pipeline = Pipeline([("scale", StandardScaler()), ("model", estimator(name, kind, {}))])
        named = {f"model__{key}": values for key, values in grid.items()}
        folds, jobs = StratifiedKFold(5, shuffle=True, random_state=0), -1 if name == "scikit-learn" else None
        return GridSearchCV(pipeline, named, cv=folds, n_jobs=jobs).fit(rows, classes).predict(queries)

    return search


def arrays(name, frame):
    dtype = np.float32 if name in ("intelex-f32", "faiss") else np.float64
    return pd.get_dummies(frame.iloc[:, :-1]).to_numpy(dtype), pd.factorize(frame.iloc[:, -1], sort=True)[0]


def main(task, name, table, answers, repeats):
    frame, prepare = pd.read_csv(table), searching if TASKS[task][2] else fitting
    commonest = frame.iloc[:, -1].value_counts().index[:2]
    few = frame[frame.iloc[:, -1].isin(commonest)].sample(2_600, replace=True, random_state=0)
    prepare(task, name, few)()
    run, times = prepare(task, name, frame), []
    while len(times) < int(repeats) and sum(times) < 5:
        started = time.perf_counter()
        predicted = run()
        times.append(time.perf_counter() - started)
    np.save(answers, predicted)
    print(json.dumps(min(times)))


if __name__ == "__main__":
    main(*sys.argv[1:])
