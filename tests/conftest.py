import io
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

from mlcli.cli.app import make_app

ROOT = Path(__file__).parent.parent


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def model(self):
        return self.json["models"][-1]

    @property
    def notes(self):
        return {note["code"]: note["text"] for note in self.json["notes"]}

    @property
    def frame(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), dtype=str, keep_default_na=False)

    def refused(self, *phrases, status=2):
        assert (self.status, self.out) == (status, ""), self.err
        assert "Traceback" not in self.err
        for phrase in phrases:
            assert phrase in self.err
        return True


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Every test works in its own folder, with its own history."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLCLI_HOME", str(tmp_path / "home"))


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run a command line, whose words are split at spaces, in this process."""

    def run(line, *words, stdin=None):
        if stdin is not None:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        arguments = [*line.split(), *map(str, words)]
        with pytest.raises(SystemExit) as stop:
            make_app(arguments[0])(arguments, prog_name="mlcli")
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def spawn():
    """Start the real program; it is killed when the test ends."""
    started = []

    def start(line, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        started.append(subprocess.Popen([sys.executable, "-m", "mlcli", *line.split()], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def write():
    """Write a file from bytes, or from text in which ` / ` separates lines."""

    def to_file(content, name="t.csv"):
        Path(name).write_bytes(
            content if isinstance(content, bytes) else content.replace(" / ", "\n").encode()
        )
        return name

    return to_file


@pytest.fixture
def blobs():
    """Write a seeded table, and return its features and classes as a reader gets them."""

    def make(name="t.csv", rows=200, width=5, classes=3, seed=0, **options):
        X, y = make_classification(
            rows, width, n_informative=4, n_redundant=0, n_classes=classes, random_state=seed, **options
        )
        X = (X * np.arange(1, width + 1)).round(4)
        pd.DataFrame(X).add_prefix("x").assign(kind=[f"c{label:02}" for label in y]).to_csv(name, index=False)
        return X, y

    return make


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def diabetes():
    return pd.read_csv(ROOT / "data" / "diabetes.csv")
