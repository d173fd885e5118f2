"""Every option, declared once for flags, config files and Python, in the part that uses it."""

from dataclasses import dataclass, fields
from itertools import chain
from typing import Any

from mlcli.options import parsers
from mlcli.options.option import Option, flag, option, output, searched
from mlcli.options.parsers import one_of, whole
from mlcli.options.presets import PRESETS
from mlcli.tables.source import ReadOptions
from mlcli.tasks.names import CHOOSABLE_SCORES, CLASSIFICATION, REGRESSION

_FOLLOW_THE_TARGET = tuple(name for name, preset in PRESETS.items() if preset.task is None)
_CAN_TUNE = tuple(name for name, preset in PRESETS.items() if not preset.is_comparison)
_CHECK_A_KERNEL = tuple(name for name, preset in PRESETS.items() if preset.checks_kernel)

# fmt: off

@dataclass(frozen=True)
class Reading:
    """Reading the file"""

    target: str | None = option(None, parsers.text, "COLUMN",
        "The column to predict, by name or position. Default: mlcli finds it, or asks.", is_common=True)
    ignore: tuple[str, ...] = option((), parsers.text, "COLUMNS",
        "Leave these columns out.", is_common=True)
    features: tuple[str, ...] = option((), parsers.text, "COLUMNS",
        "Use only these columns.")
    task: str | None = option(None, one_of(CLASSIFICATION, REGRESSION), "NAME",
        "classification or regression. Default: what the target looks like.", commands=_FOLLOW_THE_TARGET)
    type: tuple[str, ...] = option((), parsers.column_type, "COLUMN=TYPE",
        "Read a column as number, category or text. Repeatable.")
    missing: tuple[str, ...] = option((), parsers.cell, "[COLUMN=]VALUE",
        "This value means a missing value, as in insulin=0. Repeatable.")
    group: str | None = option(None, parsers.text, "COLUMN",
        "Rows with the same value here stay on one side of every split.")
    time: str | None = option(None, parsers.text, "COLUMN",
        "This column orders the rows. The latest rows are the test rows.")
    header: bool | None = option(None, parsers.flag, "",
        "Whether the first row holds the column names.")
    sep: str | None = option(None, parsers.separator, "CHAR",
        "The separator: a character, tab or space.")
    decimal: str | None = option(None, parsers.decimal, "CHAR",
        "The decimal mark: . or ,")
    encoding: str | None = option(None, parsers.encoding, "NAME",
        "The encoding of the text, such as gbk.")
    sheet: str | None = option(None, parsers.text, "NAME",
        "The sheet of a workbook, by name or position.")

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(self.header, self.sep, self.decimal, self.encoding, self.sheet)


@dataclass(frozen=True)
class Modelling:
    """Model (several values, such as 0.1,1,10, make a search)"""

    k: tuple[int, ...] = searched(whole(1), "N",
        "The number of neighbours. Default: 5.", learner="neighbors", aliases=("-k",), is_common=True)
    metric: tuple[str, ...] = searched(one_of(*parsers.METRICS), "NAME",
        "The distance: euclidean (default), manhattan, chebyshev or cosine.", learner="neighbors")
    weights: tuple[str, ...] = searched(one_of("uniform", "distance"), "NAME",
        "uniform (default), or distance: nearer rows count more.", learner="neighbors")
    C: tuple[float, ...] = searched(parsers.positive, "NUMBER",
        "The cost of a training error. Default: 1.", learner="svm", aliases=("-C", "--c"), is_common=True)
    kernel: tuple[str, ...] = searched(parsers.kernel, "NAME",
        "rbf (default), linear, poly, sigmoid, laplacian, matern or FILE.py:FUNCTION.",
        learner="svm", is_common=True)
    gamma: tuple[float | str, ...] = searched(parsers.gamma, "NUMBER",
        "How narrow the kernel is: a number, scale or auto. Default: scale (the kernel command uses 0.24).",
        learner="svm")
    degree: tuple[int, ...] = searched(whole(1, 20), "N",
        "The degree of the poly kernel. Default: 3.", learner="svm")
    coef0: tuple[float, ...] = searched(parsers.number, "NUMBER",
        "The constant of the poly and sigmoid kernels. Default: 0.", learner="svm")
    epsilon: tuple[float, ...] = searched(parsers.not_negative, "NUMBER",
        "Errors up to this size cost nothing, in standard deviations of the target. Default: 0.1.",
        learner="svm", task=REGRESSION)
    class_weight: tuple[str, ...] = searched(one_of("balanced", "none"), "NAME",
        "balanced makes a rare class count as much as a common one.", learner="svm", task=CLASSIFICATION)
    select: tuple[int, ...] = searched(whole(1), "N",
        "Keep only the N best features.")
    pca: tuple[int, ...] = searched(whole(1), "N",
        "Replace the features by N principal components.")
    scale: str = option("standard", one_of("standard", "minmax", "none", "learned"), "NAME",
        "standard (default), minmax, none, or learned: useful features count more.")
    solver: str = option("auto", one_of(*parsers.SOLVERS), "NAME",
        "auto (default), libsvm or fast.", learner="svm")


@dataclass(frozen=True)
class Testing:
    """Testing"""

    test_size: float | int = option(0.2, parsers.test_size, "SIZE",
        "The test rows: a share (0.2 or 20%), or a number of rows (20). Default: 0.2.")
    split: str = option("auto", one_of("auto", "random", "time"), "NAME",
        "auto (default) keeps rows that belong together on one side. Or random, or time.")
    seed: int = option(0, whole(0, 2**32 - 1), "N",
        "Another seed gives another random split. Default: 0.")
    stratify: bool = flag(
        "Keep the class shares equal on both sides of the split.", task=CLASSIFICATION)
    test: str | None = option(None, parsers.text, "FILE",
        "Test on this file, and train on every row of the first.")
    cv: int | None = option(None, whole(2, 1_000), "N",
        "Test by cross-validation with N folds.")
    repeats: int = option(1, whole(1, 1_000), "N",
        "Repeat --cv N times, with other folds.")
    group_duplicates: bool = flag(
        "Keep identical rows on one side of every split.")
    query: tuple[str, ...] = option((), parsers.point, "X,Y,...",
        "Train on every row, and predict this point. Repeatable.", commands=("knn",))


@dataclass(frozen=True)
class Searching:
    """Scoring and searching"""

    tune: bool = flag(
        "Search for good values of the model options that you do not give.", commands=_CAN_TUNE,
        is_common=True)
    score: str | None = option(None, one_of(*chain(*CHOOSABLE_SCORES.values())), "NAME",
        "The main score. For classes: accuracy (default), balanced-accuracy, f1-macro, roc-auc or "
        "average-precision. For numbers: rmse (default), mae or r2.")
    folds: int = option(5, whole(2, 1_000), "N",
        "The number of folds in a search. Default: 5.")
    time_limit: float | None = option(None, parsers.positive, "SECONDS",
        "End a search after this time, with the best model so far.")


@dataclass(frozen=True)
class Deciding:
    """Probabilities and decisions"""

    probability: bool = flag(
        "Predict probabilities too, and score them.", task=CLASSIFICATION)
    positive: str | None = option(None, parsers.cell, "LABEL",
        "The class that you want to find. Shows sensitivity, specificity and gains.", task=CLASSIFICATION)
    threshold: str | None = option(None, parsers.threshold, "RULE",
        "When to answer the positive class: a probability (0.3), recall=0.8, precision=0.5 or f1.",
        task=CLASSIFICATION)


@dataclass(frozen=True)
class Outputs:
    """Output"""

    save: str | None = output("MODEL",
        "Save the model, for mlcli predict.", is_common=True)
    report: str | None = output("OUT.html",
        "Write a report with plots, as .html or .md.", is_common=True)
    refit: bool = flag(
        "Train again on every row before saving.")
    predictions: str | None = output("OUT.csv",
        "Write the number, truth and prediction of each test row.")
    importance: bool = flag(
        "Show how much each feature adds to the score.")
    figures: str | None = output("FOLDER",
        "Write each plot as an SVG and a PNG file.")
    script: str | None = output("OUT.py",
        "Write the model as a pandas and scikit-learn script.")
    save_matrix: str | None = output("K.npy",
        "Write the kernel matrix of the training rows, as .npy or .csv.", commands=_CHECK_A_KERNEL)
    no_history: bool = flag(
        "Do not record this run, and do not resume a search.")

    @property
    def paths(self) -> dict[str, str]:
        return {name: path for name in OUTPUT_OPTIONS if (path := getattr(self, name))}


@dataclass(frozen=True)
class Computing:
    """Computing"""

    jobs: int | None = option(None, parsers.jobs, "N",
        "The number of cores to use. Default: all.")
    scheduler: str | None = option(None, parsers.text, "ADDRESS",
        "Run searches and folds on this Dask cluster.")

# fmt: on


def options_of(part: Any) -> dict[str, Option]:
    return {each.name: each.metadata["option"] for each in fields(part)}


PARTS = (Modelling, Reading, Testing, Searching, Deciding, Outputs, Computing)
OPTIONS = {name: declared for part in PARTS for name, declared in options_of(part).items()}
SEARCHED_OPTIONS = tuple(name for name, declared in OPTIONS.items() if declared.is_searched)
OUTPUT_OPTIONS = tuple(name for name, declared in OPTIONS.items() if declared.is_output)
