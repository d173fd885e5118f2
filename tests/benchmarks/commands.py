"""Whole processes, start-up and reading included: mlcli's commands beside the equivalent script."""

import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from measure import timed

TASKS = (
    "command",
    "command-knn",
    "command-tune",
    "predict",
    "predict-100k",
    "predict-1m",
    "read",
    "config",
    "history",
)
MLCLI = [sys.executable, "-m", "mlcli"]
SCRIPT = [sys.executable, Path(__file__).with_name("script.py")]
# Both readers time themselves, so that neither is charged for its imports.
READ = "import sys, time, {}; t = time.perf_counter(); {}; print(time.perf_counter() - t)"
READERS = {
    "mlcli": READ.format(
        "charset_normalizer, mlcli.tables.table as m", "m.read_table(sys.argv[1], m.ReadOptions(), m.Roles())"
    ),
    "pandas": READ.format("pandas", "pandas.read_csv(sys.argv[1])"),
}


def whole_process(task, table, folder, arguments):
    if task == "read":
        lines = {name: [sys.executable, "-c", code, table] for name, code in READERS.items()}
    elif task.startswith("predict"):
        n_rows = {"predict-100k": 100_000, "predict-1m": 1_000_000}.get(task)
        lines = _predicting(table, folder, n_rows, arguments.timeout)
    elif task == "config":
        config = Path(__file__).parents[2] / "configs" / "textbook.toml"
        lines = {
            "mlcli": [*MLCLI, "run", config, "--set", f"file={table}"],
            "svc alone": [*MLCLI, "svc", table],
        }
    elif task == "history":
        _record_many(table)
        lines = {"mlcli": [*MLCLI, "runs", "list"], "--help": [*MLCLI, "--help"]}
    else:
        job = task.partition("-")[2] or "svc"
        ours = ["svc", table, "--tune"] if job == "tune" else [job, table]
        lines = {"mlcli": [*MLCLI, *ours], "scikit-learn": [*SCRIPT, job, "scikit-learn", table]}
        if job == "svc" and find_spec("sklearnex"):
            lines["intelex-f32"] = [*SCRIPT, job, "intelex-f32", table]

    lines = {"mlcli": lines["mlcli"]} if arguments.alone else lines
    timed(lines["mlcli"], arguments.timeout)  # any one-off compilation
    runs = {name: [] for name in lines}
    for _ in range(arguments.repeats):  # in turns, so that a noisy moment is shared
        for name, line in lines.items():
            if sum(timing.seconds for timing in runs[name]) < 15:
                runs[name].append(_timed(task, line, arguments.timeout))
    return {name: min(timings, key=lambda timing: timing.seconds) for name, timings in runs.items()}


def _timed(task, line, timeout):
    timing = timed(line, timeout)
    if timing.output and task == "read":
        timing.seconds = float(timing.output)
    elif timing.output and task.startswith("predict"):
        timing.answers = np.array(timing.output.split()[1:])
    return timing


def _record_many(table, n_runs=10_000):
    import mlcli
    from mlcli.storage import history

    summary, started = mlcli.run("svc", table).summary, time.perf_counter()
    for _ in range(n_runs):
        history.record(summary, {}, None, 0)
    print(f"Recording one of {n_runs:,} runs took {(time.perf_counter() - started) / n_runs * 1e3:.1f} ms.")


def _predicting(table, folder, n_rows, timeout):
    rows, ours, theirs = folder / "rows.csv", folder / "model.mlcli", folder / "model.joblib"
    features = pd.read_csv(table).iloc[:, :-1]
    (features.sample(n_rows, replace=True, random_state=0) if n_rows else features).to_csv(rows, index=False)
    timed([*MLCLI, "svc", table, "--save", ours], timeout)
    timed([*SCRIPT, "save", "scikit-learn", table, theirs], timeout)
    return {
        "mlcli": [*MLCLI, "predict", ours, rows],
        "scikit-learn": [*SCRIPT, "predict", "scikit-learn", rows, theirs],
    }
