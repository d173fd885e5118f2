"""Whole processes, start-up and reading included: mlcli's commands beside the equivalent script."""

import json
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from measure import timed

# Each job of script.py, as a command and its options.
JOBS = {
    "svc": ("svc", {}),
    "svr": ("svr", {"target": -1}),
    "knn": ("knn", {}),
    "linear": ("svc", {"kernel": "linear"}),
    "kernel": ("kernel", {}),
    "tune-c": ("tune-c", {}),
    "tune": ("svc", {"tune": True}),
    "compare": ("compare", {}),
    "cv": ("svc", {"cv": 5}),
    "select": ("svc", {"select": 4}),
    "pca": ("svc", {"pca": 4}),
    "probability": ("svc", {"probability": True}),
    "importance": ("svc", {"importance": True}),
    "report": ("svc", {"report": "report.html"}),
    "figures": ("svc", {"report": "report.md", "figures": "figures"}),
    "save": ("svc", {"save": "model.mlcli", "predictions": "tested.csv", "script": "model.py"}),
}
OUTPUTS = ("report", "figures", "save", "predictions", "script")
TASKS = (
    "command",
    *(f"{interface}-{job}" for interface in ("command", "interfaces") for job in JOBS),
    *("predict", "predict-100k", "predict-1m", "read", "history"),
)
MLCLI = [sys.executable, "-m", "mlcli"]
SCRIPT = [sys.executable, Path(__file__).with_name("script.py")]
# Both readers time themselves, so that neither is charged for its imports.
READ = "import sys, time, {}; t = time.perf_counter(); {}; print(time.perf_counter() - t)"
READERS = {
    "mlcli": READ.format(
        "chardet, joblib, mlcli.tables.table as m",
        "m.read_table(sys.argv[1], m.ReadOptions(), m.Roles()).source.sha256()",
    ),
    "pandas": READ.format("pandas", "pandas.read_csv(sys.argv[1])"),
}


def whole_process(task, table, folder, arguments):
    if task == "read":
        lines = {name: [sys.executable, "-c", code, table] for name, code in READERS.items()}
    elif task.startswith("predict"):
        n_rows = {"predict-100k": 100_000, "predict-1m": 1_000_000}.get(task)
        lines = _predicting(table, folder, n_rows, arguments.timeout)
    elif task == "history":
        _record_many(table)
        lines = {"mlcli": [*MLCLI, "runs", "list"], "--help": [*MLCLI, "--help"]}
    else:
        interface, _, job = task.partition("-")
        lines = _training(job or "svc", table, folder, every_interface=interface == "interfaces")

    left_out = list(lines)[1:] if arguments.alone else arguments.without.split(",")
    lines = {name: line for name, line in lines.items() if name not in left_out}
    runs = {name: [] for name in lines}
    for _ in range(arguments.repeats):  # in turns, so that a noisy moment is shared
        for name, line in lines.items():
            if sum(timing.seconds for timing in runs[name]) < 15:
                runs[name].append(_timed(task, line, arguments.timeout))
    return {name: min(timings, key=lambda timing: timing.seconds) for name, timings in runs.items()}


def _training(job, table, folder, every_interface):
    """The command beside the plain script, or else beside the same job as a config and from Python."""
    command, options = JOBS[job]
    options = {name: str(folder / value) if name in OUTPUTS else value for name, value in options.items()}
    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]
    lines = {"mlcli": [*MLCLI, command, table, *flags]}
    if every_interface:
        keys = {"command": command, "file": str(table), **options}
        (config := folder / "job.toml").write_text(
            "".join(f"{key} = {json.dumps(keys[key])}\n" for key in keys)
        )
        call = f"import mlcli; mlcli.run({command!r}, {str(table)!r}, **{options!r})"
        return lines | {"config": [*MLCLI, "run", config], "python": [sys.executable, "-c", call]}
    libraries = ["scikit-learn", *["intelex-f32"] * bool(job in ("svc", "svr") and find_spec("sklearnex"))]
    return lines | {library: [*SCRIPT, job, library, table, folder / "model.joblib"] for library in libraries}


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

    result, started = mlcli.run("svc", table), time.perf_counter()
    for _ in range(n_runs):
        history.record(result, {}, None, 0)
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
