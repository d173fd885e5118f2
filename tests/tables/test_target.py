"""Which column is the target, and whether it holds classes or numbers."""

import numpy as np
import pandas as pd
import pytest

from mlcli.tables.table import WrongTargetType

N = 300
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=N).round(3)
YES_NO, PORTS = RANDOM.choice(["yes", "no"], N), RANDOM.choice(["C", "Q", "S"], N)
PRICES = RANDOM.integers(100, 900, N) * 1000
RATINGS = RANDOM.binomial(6, 0.5, N) + 3
GRADES = np.concatenate([np.arange(29), RANDOM.binomial(28, 0.5, N - 29)])
COUNTS = np.concatenate([np.arange(16), RANDOM.binomial(15, 0.5, N - 16)])
MESSAGES = [f"call me at home after {at}, please" for at in range(N)]


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"Survived": YES_NO, "x": X, "port": [None, *PORTS[1:]]}, {}, "Survived"),
        ({"Attrition": YES_NO, "x": X, "years": COUNTS}, {}, "Attrition"),
        ({"diagnosis": PORTS, "x": X, "y": YES_NO}, {}, "y"),
        ({"price": PRICES, "port": PORTS, "renewed": YES_NO}, {}, "renewed"),
        ({"port": PORTS, "garden": YES_NO, "Price ($)": PRICES}, {}, "Price ($)"),
        ({"x": X, "strength": PRICES}, {}, "strength"),
        ({"port": PORTS, "strength": PRICES}, {"target_type": "number"}, "strength"),
        ({"v1": YES_NO, "v2": MESSAGES}, {}, "v1"),
        ({"x": X, "kept": YES_NO, "who": MESSAGES}, {"ignore": ("who",)}, "kept"),
    ],
)
def test_an_evident_target_is_taken(read, columns, options, expected):
    assert read(pd.DataFrame(columns), **options).schema.target == expected


@pytest.mark.parametrize(
    ("columns", "first"),
    [
        ({"letter": RANDOM.choice(list("abcdefghijklmnopqrstuvwxyz"), N), "x": X, "edge": COUNTS}, "letter"),
        ({"x": X, "house_value": PRICES, "place": PORTS}, "house_value"),
        ({"x": X, "smoker": YES_NO, "weight": PRICES}, "smoker"),
        ({"churn": YES_NO, "x": X, "port": PORTS}, "churn"),
        ({"survived": YES_NO, "class": PORTS, "x": X}, "survived"),
        ({"tissue": PORTS, "g1": RATINGS, "g2": RATINGS, "g3": RATINGS}, "tissue"),
    ],
)
def test_a_doubtful_target_is_asked_about(read, refusal, columns, first):
    assert f'--target. Likely ones are "{first}"' in refusal(pd.DataFrame(columns))
    assert read(pd.DataFrame(columns), target="-1").target_chosen == "given"


def test_a_guess_comes_with_the_other_likely_columns(read):
    table = read(pd.DataFrame({"x": X, "port": PORTS, "kept": YES_NO}))
    assert (table.target_chosen, table.other_targets) == ("the last column", ("port",))


def test_a_blank_target_is_not_passed_over(refusal):
    assert '"strength", is empty' in refusal(pd.DataFrame({"x": X, "age": PRICES, "strength": None}))


def test_samples_in_columns_are_noticed(refusal):
    assert "samples in columns" in refusal("gene,s0,s1,s2,s3 / G0,2,1,1,0 / G1,0,1,1,1 / class,0,1,0,1")
    assert "samples in columns" in refusal(
        "id,s1,s2,s3 / status,p,q,p / G0,2,1,1 / G1,0,1,1", target="status"
    )


@pytest.mark.parametrize(
    ("cells", "is_numeric", "is_open"),
    [
        (X, True, False),
        (RANDOM.integers(25, 346, N), True, False),
        (RATINGS, False, True),
        (GRADES, False, True),
        (RANDOM.choice(np.arange(12) * 5000, N), True, True),
        (RANDOM.integers(0, 2, N), False, False),
    ],
)
def test_the_task_follows_the_target(read, cells, is_numeric, is_open):
    table = read(pd.DataFrame({"x": X, "t": cells}), target="t")
    task = next(decision for decision in table.decisions if decision.subject == "task")
    assert (table.schema.labels is None, task.changes_learning) == (is_numeric, is_open)
    assert task.option == f"--task {'classification' if is_numeric else 'regression'}"


def test_the_command_and_the_user_settle_the_type(read):
    frame = pd.DataFrame({"kept": YES_NO, "grade": GRADES, "target": X})
    assert len(read(frame, target="grade", target_type="category").schema.labels) == 29
    assert read(frame, target="grade", target_type="number").target.tolist() == GRADES.tolist()
    assert read(frame, types=("target=category",)).schema.labels is not None
    assert read(frame, target_type="category", is_type_stated=True).schema.labels is not None
    with pytest.raises(WrongTargetType, match=r'looks like a measurement.*"kept"'):
        read(frame, target_type="category")
    with pytest.raises(WrongTargetType, match=r'holds words.*"target"'):
        read(frame, target="kept", target_type="number")


@pytest.mark.parametrize(("name", "others"), [("y", ()), ("Value", ("smoker",))])
def test_a_last_column_named_only_as_the_answer_is_taken_beside_classes(read, name, others):
    table = read(pd.DataFrame({"smoker": YES_NO, name: X}))
    assert (table.schema.target, table.other_targets) == (name, others)


def test_many_whole_numbers_called_value_are_amounts(read):
    assert read(pd.DataFrame({"x": X, "value": GRADES})).schema.labels is None


def test_rows_without_a_number_are_left_out_and_counted(read):
    table = read("x,t / 1,$1.5 / 2, / 3,$2.5 / 4,NA / 5,$7.25 / 6,-")
    assert (table.rows.tolist(), table.target.tolist()) == ([1, 3, 5], [1.5, 2.5, 7.25])
    assert "3 rows" in table.notes[0]["text"]


@pytest.mark.parametrize("target_type", [None, "number"])
@pytest.mark.parametrize(
    ("bad", "phrase"), [("high", "not a number"), ("inf", "infinite"), ("1e300", "too large")]
)
def test_a_bad_number_is_an_error_with_its_row(refusal, target_type, bad, phrase):
    message = refusal(f"x,t / 1,1.5 / 2,2.5 / 3,{bad} / 4,4.5 / 5,5.5", target_type=target_type)
    assert 'row 3, column "t"' in message and phrase in message


def test_a_constant_target_is_an_error(refusal):
    assert "constant" in refusal("x,t / 1,2.5 / 2,2.5 / 3,2.5", target_type="number")
    assert "only one class" in refusal("x,t / 1,a / 2,a / 3,a")


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        ("yes|yes|Yes |YES|no|no|No", "no yes"),
        ("spam|spam|spam.|ham", "ham spam"),
        ("Y|Y|y|N", "N Y"),
        ("a|A|a", "A a"),
        ("hid|hId|had", "hId had hid"),
        ("1.1|1.10|1.1|1.10|1.1|1.10", "1.1 1.10"),
        ("1|1|1.0|2", "1 2"),
        ("EU|NA|AS", "AS EU NA"),
        ("yes|NA|no", "no yes"),
    ],
)
def test_which_spellings_are_one_label(read, written, labels):
    content = "x,class / " + " / ".join(f"{at}.5,{label}" for at, label in enumerate(written.split("|")))
    assert read(content).schema.labels == tuple(labels.split())
    assert set(read(content, types=("class=category",)).schema.labels) == set(
        map(str.strip, written.split("|"))
    )
