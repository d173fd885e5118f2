"""The sentences of a report, shared by the terminal and the HTML page."""

import re
from collections.abc import Sequence
from typing import Any

from mlcli.experiment.result import CandidateScore, DataSummary, ModelSummary, Params, Scores, Summary
from mlcli.messages import Note, count, describe_params, listing

# Notes that bear on what the scores mean belong to the report itself; the rest go to standard error.
_CAUTIONS = (
    *("leak", "repeated-rows", "edge-of-range", "failed-candidates", "rare-class-missed", "unknown-labels"),
    *("class-not-trained", "class-not-tested", "small-class", "no-better-than-majority"),
    *("kernel-not-psd", "kernel-nearly-diagonal", "kernel-nearly-constant"),
)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SCALINGS = {"standard": "standardised", "minmax": "scaled to 0..1", "none": "not scaled"}


def printable(text: str) -> str:
    """Control characters spelt out, so that a cell cannot move the cursor or recolour the terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def is_caution(note: Note) -> bool:
    return note["code"] in _CAUTIONS


def data_facts(data: DataSummary, most: int) -> list[tuple[str, str]]:
    """`most` bounds each list of names."""
    n_text = len(data["text_features"])
    features = count(len(data["features"]), "feature") + (f" ({n_text:,} text)" if n_text else "")
    origin = " (bundled)" if data["bundled"] else "" if data["header"] else " (no header)"
    classes = listing((f"{label} ({n:,})" for label, n in data["class_counts"].items()), most)
    chosen = " (the last column)" if data["target_chosen"] == "the last column" else ""
    facts = [
        ("Data", f"{data['source']}{origin}: {count(data['rows'], 'row')}, {features}"),
        ("Target", f"{data['target']}{chosen}: {classes}"),
    ]
    if data["ignored"]:
        facts.append(
            ("Left out", listing((f"{name} ({why})" for name, why in data["ignored"].items()), most))
        )
    if data["missing"]:
        facts.append(("Gaps", listing((f"{name} ({n:,})" for name, n in data["missing"].items()), most)))
    return facts


def split_fact(summary: Summary) -> tuple[str, str]:
    data, settings = summary["data"], summary["settings"]
    details = [_SCALINGS[settings["scale"]]]
    if settings["cv"]:
        is_nested = summary["models"][-1]["role"] == "selected"
        split = (
            f"{settings['cv']}-fold {'nested ' if is_nested else ''}cross-validation, seed {settings['seed']}"
        )
    elif summary["queries"]:
        split = f"all {count(data['rows'], 'row')} train"
    else:
        origin = f" from {data['test_source']}" if data["test_source"] else f", seed {settings['seed']}"
        split = f"{data['train_rows']:,} training and {data['test_rows']:,} test rows{origin}"
    details += ["stratified"] * settings["stratify"] + ["copies kept together"] * settings["group_duplicates"]
    details += [f"grouped by {settings['group']}"] if settings["group"] else []
    return "Split", f"{split}; {', '.join(details)}"


def model_title(model: ModelSummary) -> str:
    role = {"baseline": " (baseline)", "selected": " (selected)"}.get(model["role"], "")
    return f"{'kNN' if model['model'] == 'knn' else 'SVC'}{role}  {describe_params(model['params'])}"


def support_counts(n_support: Sequence[int]) -> str:
    """`[187 180]`, as NumPy prints scikit-learn's `n_support_`."""
    return f"[{' '.join(map(str, n_support))}]"


def support_line(n_support: Sequence[int], labels: Sequence[str]) -> str:
    by_class = ", ".join(f"{label}: {n}" for label, n in zip(labels, n_support))
    return f"{support_counts(n_support)}  {by_class}"


def score_rows(scores: Scores) -> list[list[str]]:
    """The classification report: a row for each class, then accuracy and the two averages."""

    def row(name: str, values: Any, support: int) -> list[str]:
        return [name, *(f"{values[key]:.2f}" for key in ("precision", "recall", "f1")), str(support)]

    classes = scores["classes"] or []
    total = sum(each["support"] for each in classes)
    return [
        *(row(each["label"], each, each["support"]) for each in classes),
        ["accuracy", "", "", f"{_tally(scores)[0] / total:.2f}", str(total)],
        row("macro avg", scores["macro"], total),
        row("weighted avg", scores["weighted"], total),
    ]


def accuracy_facts(scores: Scores, n_repeated: int | None = None) -> list[tuple[str, str]]:
    n_right, n_rows = _tally(scores)
    if interval := scores["accuracy_interval"]:
        spread = f" ({n_right:,} of {n_rows:,}), 95% interval {interval[0]:.3f} to {interval[1]:.3f}"
    else:
        spread = f" (mean of folds), sd {scores['accuracy_std']:.3f}; all rows {n_right / n_rows:.3f}"
    facts = [("Accuracy", f"{scores['accuracy']:.3f}{spread}")]
    if scores["majority_accuracy"] is not None:
        facts.append(
            ("Majority", f"{scores['majority_accuracy']:.3f} by always answering the commonest class")
        )
    if n_repeated:
        unseen = scores["accuracy_unseen"]
        repeats = f"{count(n_repeated, 'test row')} also found in training"
        facts.append(
            ("Unseen", f"none: all {repeats}" if unseen is None else f"{unseen:.3f} without the {repeats}")
        )
    if scores["roc_auc"] is not None:
        facts.append(("ROC AUC", f"{scores['roc_auc']:.3f}"))
    if scores["log_loss"] is not None:
        facts.append(("Log loss", f"{scores['log_loss']:.3f}"))
    return facts


def difference_sentence(summary: Summary) -> str:
    """What `tune-c` found, and whether it means anything."""
    baseline, other = summary["models"]
    name = f"C={other['params']['C']:g}" if "C" in other["params"] else "The selected C"
    change = (other["accuracy"] or 0) - (baseline["accuracy"] or 0)
    if (comparison := summary["comparison"]) is None:
        return f"{name} changes the mean accuracy by {change:+.3f}. Folds overlap, so no test is made."
    lost, gained = comparison["discordant"]
    if other["params"] == baseline["params"]:
        return "None: the baseline C=1 is also the model that was chosen."
    if not lost + gained:
        return f"{name} gets the same test rows right as the baseline C=1 (exact McNemar p = 1)."
    p_value = comparison["p_value"]
    verdict = "could easily be chance" if p_value >= 0.05 else "is unlikely to be chance"
    return (
        f"{name} wins {count(gained, 'test row')} and loses {lost:,} against C=1 (accuracy {change:+.3f}), "
        f"which {verdict} (exact McNemar p = {p_value:.2g})."
    )


def kernel_verdict(summary: Summary) -> str:
    check = summary["kernel"]
    assert check is not None
    definite = f"{'' if check['positive_semidefinite'] else 'NOT '}positive semi-definite"
    return f"On {count(check['sample_rows'], 'row')} it is finite, symmetric and {definite}."


def varying(all_params: Sequence[Params]) -> dict[str, list[Any]]:
    """The settings in which candidates differ, with the values of each."""
    names = dict.fromkeys(name for params in all_params for name in params)
    tried = {name: list(dict.fromkeys(params.get(name) for params in all_params)) for name in names}
    return {name: values for name, values in tried.items() if len(values) > 1}


def as_grid(candidates: Sequence[CandidateScore]) -> list[list[CandidateScore]] | None:
    """Rows and columns of candidates, if exactly two settings vary and every pair was tried."""
    axes = varying([candidate["params"] for candidate in candidates])
    by_values = {tuple(each["params"].get(name) for name in axes): each for each in candidates}
    if len(axes) != 2:
        return None
    rows, columns = axes.values()
    if len(rows) * len(columns) != len(candidates):
        return None
    return [[by_values[row, column] for column in columns] for row in rows]


def only(params: Params, names: Sequence[str] | dict[str, Any]) -> str:
    """Some of the settings, as text."""
    return describe_params({name: params[name] for name in names if name in params}) or "default"


def setting(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else "none" if value is None else str(value)


def _tally(scores: Scores) -> tuple[int, int]:
    matrix = scores["confusion"] or []
    return sum(row[at] for at, row in enumerate(matrix)), sum(map(sum, matrix))
