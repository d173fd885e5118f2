"""The race of `compare`, its references, and the time limit of any search."""

import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.datasets import dump_svmlight_file, make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, root_mean_squared_error
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import mlcli
from mlcli.experiment.search import heats, race, scorer


def save(X, y):
    pd.DataFrame(X).add_prefix("x").assign(target=y).to_csv("t.csv", index=False)


def without_seconds(search):
    return search | {"ranking": [each | {"seconds": 0} for each in search["ranking"]]}


@pytest.fixture
def as_if_large(monkeypatch):
    """A table of 600 rows is then raced like one of many thousands."""
    monkeypatch.setattr(heats, "_FIRST_SAMPLE_ROWS", 150)
    monkeypatch.setattr(race, "_CHAINS_TIMES_ROWS", 200)
    monkeypatch.setattr(race, "_COMPLETE_RANKING_ROWS", 0)


@pytest.fixture
def jobs_take_a_second(monkeypatch):
    """On a clock of its own, so that a time limit ends a search at a known place."""
    clock, score_job = SimpleNamespace(now=0), scorer._score_job

    def timed(*arguments):
        outcome = score_job(*arguments)
        clock.now += 1
        return outcome

    monkeypatch.setattr(scorer, "_score_job", timed)
    monkeypatch.setattr(scorer, "now", lambda: clock.now)


def test_every_family_is_ranked_on_all_folds_and_only_the_winner_is_tested(cli):
    summary = cli("compare --json").json
    search, ranking = summary["search"], summary["search"]["ranking"]
    kernels = ("linear", "rbf", "laplacian", "matern", "poly")
    assert {each["name"] for each in ranking} == {"majority", "kNN", *kernels}
    assert [each["mean"] for each in ranking] == sorted((each["mean"] for each in ranking), reverse=True)
    assert {each["folds"] for each in ranking} == {5}
    assert ranking[-1]["name"] == "majority" and ranking[-1]["mean"] == pytest.approx(393 / 614, abs=1e-3)
    assert [model["params"] for model in summary["models"]] == [ranking[0]["params"]] == [search["best"]]
    assert ranking[0]["mean"] == max(each["mean"] for each in search["candidates"])
    assert len(search["dropped"]) > len(search["candidates"])


def test_the_scores_of_a_race_are_scikit_learns(cli, blobs, as_if_large):
    X, _, y, _ = train_test_split(*blobs(rows=600), test_size=0.2, random_state=0)
    search = cli("compare t.csv --kernel rbf --scale standard --json").json["search"]
    assert {each["folds"] for each in search["dropped"]} >= {0, 1}
    on_folds = [each for each in search["candidates"] + search["dropped"] if each.get("folds", 5)]
    svms = [each for each in on_folds if "C" in each["params"]]
    assert len(svms) > 5
    for each in svms:
        model = make_pipeline(StandardScaler(), SVC(C=each["params"]["C"], gamma=each["params"]["gamma"]))
        scores = cross_val_score(model, X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0))
        assert each["mean"] == pytest.approx(scores[: each.get("folds", 5)].mean(), abs=0.011)


def test_a_race_does_not_depend_on_the_cores_and_says_who_was_dropped(cli, blobs, as_if_large):
    blobs(rows=600)
    one, many = (cli(f"compare t.csv --jobs {jobs} --json").json["search"] for jobs in (1, 3))
    assert without_seconds(one) == without_seconds(many)
    assert "dropped after a sample" in " ".join(cli("compare t.csv --kernel linear,rbf").out.split())


def test_an_interrupted_race_resumes_to_the_same_result(cli, blobs, as_if_large, monkeypatch):
    blobs(rows=600)
    line, score_job, calls = (
        "compare t.csv --kernel rbf --jobs 1 --json",
        scorer._score_job,
        itertools.count(),
    )
    whole = cli(line).json["search"]

    def interrupted(*arguments):
        if next(calls) == 12:
            raise KeyboardInterrupt
        return score_job(*arguments)

    monkeypatch.setattr(scorer, "_score_job", interrupted)
    assert cli(line).status == 130
    resumed = cli(line)
    assert "12 tasks" in resumed.notes["resumed"]
    assert without_seconds(resumed.json["search"]) == without_seconds(whole)


def test_a_winner_on_the_edge_brings_in_the_values_beyond(cli):
    X = np.random.default_rng(0).uniform(size=(500, 1))
    save(X, np.sin(40 * X[:, 0]) > 0)
    outcome = cli("compare t.csv --kernel rbf -k 99 --weights uniform --scale standard --json")
    assert outcome.model["params"]["gamma"] > 3 and outcome.model["accuracy"] > 0.9


@pytest.mark.parametrize(("options", "n_candidates"), [("--C 1,10 --gamma 0.1,1", 5), ("--C 1 --gamma 1", 2)])
def test_a_grid_of_the_users_is_scored_whole(cli, blobs, as_if_large, options, n_candidates):
    blobs(rows=600)
    search = cli(f"compare t.csv --kernel rbf -k 5 --weights uniform {options} --json").json["search"]
    assert (len(search["candidates"]), search["dropped"], search["folds"]) == (n_candidates, [], 5)


def test_useless_columns_call_for_a_learned_scale(cli):
    save(*make_friedman1(300, 25, random_state=0))
    model = cli("compare t.csv --kernel laplacian --json").model
    assert model["params"]["scale"] == "learned"
    assert set(list(model["feature_weights"])[:5]) == {"x0", "x1", "x2", "x3", "x4"}


def test_a_smooth_target_calls_for_the_matern_kernel_and_its_winner_is_that_of_svr(cli):
    X = np.random.default_rng(0).uniform(-1, 1, (400, 12))
    save(X, np.sin(4 * X[:, 0] * X[:, 1]))
    model = cli("compare t.csv --json").model
    assert (model["params"]["kernel"], model["params"]["scale"]) == ("matern", "learned")
    options = " ".join(f"--{name} {value}" for name, value in model["params"].items() if value is not None)
    assert cli(f"svr t.csv {options} --json").model["scores"] == model["scores"]


def test_a_wide_table_calls_for_selection(cli):
    X, y = np.random.default_rng(0).normal(size=(100, 600)), np.arange(100) % 2
    X[:, :8] += 1.3 * y[:, None]
    save(X.round(3), y)
    summary = cli("compare t.csv --kernel rbf --json").json
    tried = [each["params"] for each in summary["search"]["candidates"] + summary["search"]["dropped"]]
    assert {"select", "pca", "scale"} <= {name for params in tried for name in params}
    assert summary["models"][-1]["accuracy"] >= 0.9


@pytest.mark.parametrize("options", [{"select": 10}, {"pca": 10}, {"scale": "learned"}])
def test_pure_noise_scores_chance(options):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3000))).assign(label=np.arange(120) % 2)
    assert mlcli.run("svc", frame, cv=4, **options).accuracy == pytest.approx(0.5, abs=0.13)


def test_sparse_rows_are_compared_too(cli):
    random, y = np.random.default_rng(0), np.arange(200) % 2
    X = random.random((200, 900)) < 0.01
    X[:, :20] = (random.random((200, 20)) < 0.4) & (np.arange(20) // 10 == y[:, None])
    dump_svmlight_file(X * 1.0, y, "t.svm", zero_based=False)
    outcome = cli("compare t.svm --json")
    assert outcome.model["accuracy"] > 0.95 and "500 best" in outcome.notes["reference-columns"]
    assert all(each["score"] > 0.8 for each in outcome.json["references"])


def test_a_rare_class_is_found_and_the_references_weigh_it_too(cli, blobs):
    X, new, y, truth = train_test_split(
        *blobs(rows=400, classes=2, weights=[0.88]), test_size=0.2, random_state=0
    )
    summary = cli("compare t.csv --kernel rbf --json").json
    assert summary["search"]["score"] == "balanced-accuracy"
    assert summary["models"][-1]["scores"]["sensitivity"]["value"] > 0.5
    for reference, kind in zip(summary["references"], (LogisticRegression, HistGradientBoostingClassifier)):
        answers = make_pipeline(StandardScaler(), kind(class_weight="balanced")).fit(X, y).predict(new)
        assert reference["score"] == pytest.approx(balanced_accuracy_score(truth, answers))


def test_a_better_reference_is_named_and_never_selected(cli, blobs):
    X, new, y, truth = train_test_split(*blobs(rows=300, classes=2), test_size=0.2, random_state=0)
    outcome = cli(
        "compare t.csv --kernel rbf --C 1 --gamma 1000 -k 191 --weights uniform --predictions p.csv --json"
    )
    tested = train_test_split(np.arange(300), test_size=0.2, random_state=0)[1]
    ours = pd.read_csv("p.csv").set_index("row").eval("truth == prediction")[tested + 1].to_numpy()
    theirs = HistGradientBoostingClassifier().fit(X, y).predict(new) == truth
    test = binomtest(int((ours & ~theirs).sum()), int((ours != theirs).sum()))
    assert outcome.json["references"][1] == pytest.approx(
        {"model": "boosting", "score": theirs.mean(), "p_value": test.pvalue}
    )
    assert "Gradient boosting is clearly better" in outcome.notes["reference-is-better"]
    assert outcome.model["model"] in ("knn", "svc")


def test_references_for_a_number_and_under_cross_validation(cli):
    table = make_friedman1(150, 5, random_state=0)
    save(*table)
    X, new, y, truth = train_test_split(*table, test_size=0.2, random_state=0)
    line = "compare t.csv --kernel rbf --C 1 --gamma 0.1 --epsilon 0.1 -k 3 --json"
    for reference, model in zip(cli(line).json["references"], (Ridge(), HistGradientBoostingRegressor())):
        answers = make_pipeline(StandardScaler(), model).fit(X, y).predict(new)
        assert reference["score"] == pytest.approx(root_mean_squared_error(truth, answers), rel=0.01)
    assert [(each["score"] > 0, each["p_value"]) for each in cli(f"{line} --cv 2").json["references"]] == [
        (True, None)
    ] * 2


@pytest.mark.parametrize(
    ("seconds", "n_folds", "n_scored", "phrase"),
    [(1.5, 1, 4, "did not try 2 candidates"), (6.5, 2, 6, "after 2 of 5 folds")],
)
def test_a_time_limit_ends_a_search_with_the_best_so_far(
    cli, jobs_take_a_second, seconds, n_folds, n_scored, phrase
):
    outcome = cli(f"svc --C 1,3 --gamma 0.01,0.1,1 --jobs 1 --time-limit {seconds} --json")
    search = outcome.json["search"]
    assert (search["folds"], len(search["candidates"]), len(search["not_tried"])) == (
        n_folds,
        n_scored,
        6 - n_scored,
    )
    assert search["best"] == max(search["candidates"], key=lambda each: each["mean"])["params"]
    assert phrase in outcome.notes["time-limit"]


@pytest.mark.parametrize(
    "line", ["tune-c t.csv --time-limit 0.5", "compare t.csv --kernel rbf --time-limit 3.5"]
)
def test_a_large_table_has_an_answer_from_a_sample(cli, blobs, as_if_large, jobs_take_a_second, line):
    blobs(rows=600)
    outcome = cli(f"{line} --jobs 1 --json")
    assert outcome.json["search"]["folds"] == 0 and "on a sample" in outcome.notes["time-limit"]
    assert outcome.model["accuracy"] > 0.7


def test_a_limit_that_is_not_reached_changes_nothing_and_a_tiny_one_still_gives_a_model(
    cli, blobs, as_if_large
):
    blobs(rows=600)
    assert (
        cli("tune-c t.csv --time-limit 999 --json").json["search"]
        == cli("tune-c t.csv --json").json["search"]
    )
    outcome = cli("compare t.csv --time-limit 1e-9 --json")
    assert "not tuned" in outcome.notes["time-limit"] and outcome.model["accuracy"] > 0.6


def test_a_dropped_candidate_comes_back_when_the_finalists_fail_late(cli, blobs, as_if_large, monkeypatch):
    blobs(rows=600)
    run, finalists = heats.Heats.run, []

    def failing_last_heat(self, candidates, n_splits):
        standings = run(self, candidates, n_splits)
        if n_splits == 5 and not finalists:
            finalists.extend(each.candidate.settings for each in standings)
            for each in standings:
                failed = scorer.FoldScore(None, scorer.Failure("did not converge", is_unconverged=True))
                each.scores[-1] = self.courses[-1].scores[each.candidate.key][-1] = failed
        return standings

    monkeypatch.setattr(heats.Heats, "run", failing_last_heat)
    search = cli("compare t.csv --json").json["search"]
    assert finalists
    assert search["best"] not in finalists
    assert search["folds"] == 5
