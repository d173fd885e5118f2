import io
import re
import runpy
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import mlcli
from mlcli.tasks.names import SCORE_TITLES

SCORES = {title.lower(): name for name, title in SCORE_TITLES.items()}
HOSTILE = ['"; raise SystemExit #', "it's\n'''\\", "=1+1", "{x} NA", "好瓜"]


def run_script(path="out/s.py"):
    """From another folder. Gives the figures that it prints, and its variables."""
    path, printed = Path(path).resolve(), io.StringIO()
    with chdir(path.anchor), redirect_stdout(printed):
        names = runpy.run_path(str(path))
    return dict(re.findall(r"^([A-Z][\w ]*): (.+)$", printed.getvalue(), re.MULTILINE)), names


def assert_same_figures(model):
    figures, _ = run_script()
    if model["n_support"]:
        assert list(map(int, re.findall(r"\d+", figures.pop("Support vectors")))) == model["n_support"]
    values = {SCORES[title.lower()]: float(value.replace(",", "")) for title, value in figures.items()}
    assert model["score"] in values
    assert values == pytest.approx({name: model["scores"][name]["value"] for name in values}, abs=5.01e-4)


def beside():
    return sorted(path.name for path in Path("out").iterdir() if path.name != "s.py")


@pytest.fixture(autouse=True)
def tables():
    Path("out").mkdir()
    random = np.random.default_rng(0)
    a, b, colour = random.normal(size=240), random.exponential(size=240), random.integers(3, size=240)
    signal = a + np.log(b) / 2 + colour / 2 + random.normal(0, 0.6, 240)
    frame = pd.DataFrame(
        {"a": a.round(3), "b": b.round(3), "colour": np.array(["red", "Blue", "green"])[colour]}
    )
    frame.loc[::9, "a"], frame.loc[::11, "colour"] = np.nan, np.nan
    frame["kind"] = np.where(signal > 0.8, "yes", "no")
    frame.to_csv("t.csv", index=False)
    frame[:160].to_csv("train.csv", index=False)
    frame[160:].replace("red", "pink").iloc[:, ::-1].to_csv("test.csv", index=False)
    frame.to_csv("semicolons.csv", index=False, sep=";", decimal=",")
    frame.assign(kind=np.array([10, 2, -1])[np.digitize(signal, [-0.3, 0.8])]).to_csv(
        "three.csv", index=False
    )
    frame.assign(kind=np.where(signal > 0.8, "+1", "-1")).to_csv("signs.csv", index=False)
    frame.assign(kind=signal.round(3)).to_csv("number.csv", index=False)
    frame.assign(site=np.arange(240) // 8).to_csv("sites.csv", index=False)
    frame.assign(a=colour, b=b.round()).to_csv("ties.csv", index=False)
    for name, words in {"text": ["cold rain", "Warm sun"], "chinese": ["下雨很冷", "天气很好"]}.items():
        remarks = [f"{words[int(each > 0)]} no{at % 17}" for at, each in enumerate(a)]
        frame.assign(remark=remarks).to_csv(f"{name}.csv", index=False)
    counts = random.poisson(0.01, (240, 900)) * random.integers(1, 5, (240, 900))
    dump_svmlight_file(np.column_stack([signal + 9, counts]), np.sign(signal), "words.svm")
    dump_svmlight_file(np.column_stack([a, b]), signal.round(3), "dense.svm")
    Path("k.py").write_text("def own(X, Y, gamma=0.3): return (1 + gamma * X @ Y.T) ** 2")
    return frame


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("svc", ["s.data.csv"]),
        ("svr --kernel poly --epsilon 0.3", ["s.data.csv"]),
        ("kernel", ["s.data.csv"]),
        ("knn concrete.csv --target strength", ["s.data.csv"]),
        ("tune-c t.csv --C 0.3,3 --stratify --seed 3", []),
        ("kernel t.csv --kernel k.py:own", []),
        ("svc t.csv --kernel laplacian --scale minmax --class-weight balanced --score roc-auc", []),
        ("svc t.csv --kernel matern", []),
        ("svc train.csv --test test.csv", ["s.data.csv", "s.test.csv"]),
        ("svc train.csv --test t.csv --scale none", []),
        ("svc semicolons.csv --test-size 50", ["s.data.csv"]),
        ("svc signs.csv --positive -1", []),
        ("svc three.csv --probability", ["s.learned.json"]),
        ("svc t.csv --threshold recall=0.9 --cv 3", ["s.learned.json"]),
        ("knn t.csv --threshold 0.4", ["s.learned.json"]),
        ("knn three.csv -k 4,6 --cv 3 --repeats 2", []),
        ("knn ties.csv -k 6 --scale none --weights distance --probability", []),
        ("knn ties.csv --target b --task regression --scale none --metric manhattan", []),
        ("svr number.csv --cv 3 --C 0.1,1,10 --score mae", []),
        ("svc sites.csv --group site", ["s.split.csv"]),
        ("knn sites.csv --group site --cv 3", ["s.split.csv"]),
        ("svc sites.csv --time site", []),
        ("svc t.csv --split time --cv 3", []),
        ("svc t.csv --select 2 --pca 2", ["s.learned.json"]),
        ("svc t.csv --scale learned", ["s.learned.json"]),
        ("svc text.csv --target kind --type remark=text", []),
        ("svc chinese.csv --target kind --type remark=text --select 9", ["s.data.csv", "s.learned.json"]),
        ("svc words.svm --kernel linear", ["s.data.svm", "s.learned.json"]),
        ("svr dense.svm", ["s.data.svm"]),
        ("compare t.csv --kernel linear --C 1 -k 9 --scale standard --cv 3", []),
    ],
)
def test_the_script_prints_the_same_figures(cli, line, files):
    assert_same_figures(cli(f"{line} --script out/s.py --json").model)
    assert beside() == files


def test_the_textbook_script_is_short_and_needs_no_mlcli(cli):
    cli("svc --script out/s.py")
    assert len(Path("out/s.py").read_text().splitlines()) < 40
    blocked = "import runpy, sys; sys.modules['mlcli'] = None; runpy.run_path('out/s.py')"
    done = subprocess.run([sys.executable, "-c", blocked], capture_output=True, text=True, check=True)
    assert "Support vectors: [187 180]" in done.stdout and "Accuracy: 0.792" in done.stdout
    assert not done.stderr


def test_a_refitted_model_is_in_the_script(tables):
    result = mlcli.run("svc", "t.csv", cv=3, C=[0.1, 10], save="m", refit=True, script="out/s.py")
    names = run_script()[1]
    assert (
        names["final_model"].predict(names["X"]).tolist()
        == mlcli.predict(result, tables)["prediction"].tolist()
    )


@pytest.mark.parametrize("is_file", [True, False])
def test_names_and_labels_stay_text(tables, is_file):
    frame = tables.replace({"yes": HOSTILE[0], "no": HOSTILE[2], "red": HOSTILE[3], "green": HOSTILE[2]})
    frame.columns = [HOSTILE[2], HOSTILE[4], HOSTILE[1], HOSTILE[0]]
    frame.to_csv("coding=x.csv", index=False)
    result = mlcli.run("svc", "coding=x.csv" if is_file else frame, target=HOSTILE[0], script="out/s.py")
    assert_same_figures(result.summary["models"][-1])
    assert is_file or not re.search("(?m)(^|,)=", Path("out/s.data.csv").read_text(encoding="utf-8-sig"))


def test_a_copy_never_replaces_an_input(cli):
    before = Path("semicolons.csv").rename("s.data.csv").read_bytes()
    assert cli("svc s.data.csv --script s.py --save m").refused("would overwrite", "s.data.csv")
    assert Path("s.data.csv").read_bytes() == before and not Path("s.py").exists() and not Path("m").exists()


def test_what_scikit_learn_cannot_express_is_refused_by_name(cli, write):
    rows = " / ".join(f"{{0 {at}, 1 {'bc'[at % 2]}, 2 {'pq'[at % 3 > 0]}}}" for at in range(1, 30))
    header = "@relation r / @attribute x numeric / @attribute w {a,b,c} / @attribute class {p,q} / @data"
    write(f"{header} / {rows}", "t.arff")
    assert cli("svc t.arff --script out/s.py --save out/m").refused(
        "--script", "sparse table with categories"
    )
    assert cli("knn words.svm --metric chebyshev --script out/s.py").refused("--script", "chebyshev")
    assert not list(Path("out").iterdir())
