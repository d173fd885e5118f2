"""The sentences and tables of a report, shared by the terminal, the HTML page and Markdown."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from mlcli.experiment.result import CandidateScore, DataSummary, ModelResult, Params, Result, Search
from mlcli.messages import Note, count, describe_params, listing, quote, quoted
from mlcli.tables.decision import NOTES_THAT_CHANGE_LEARNING, Decision

Facts = list[tuple[str, str]]

# Notes that bear on what was learned or on what the scores mean belong to the report itself.
_CAUTIONS = {
    *NOTES_THAT_CHANGE_LEARNING,
    *(
        "leak",
        "repeated-rows",
        "unknown-labels",
        "also-in-time",
        "known-groups",
        "one-test-unit",
        "test-size-rows",
    ),
    *("class-not-trained", "class-not-tested", "small-class", "rare-class-missed", "balanced-comparison"),
    *("not-stratified", "over-fitted", "text-left-out", "first-repeat", "kept-features"),
    *("no-better-than-majority", "no-better-than-mean", "reference-is-better"),
    *("edge-of-range", "failed-candidates", "time-limit", "importance-of-some"),
    *("kernel-not-psd", "kernel-nearly-diagonal", "kernel-nearly-constant"),
}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MOST_NAMED = 40
_MODEL_NAMES = {"knn": "kNN", "svc": "SVC", "svr": "SVR", "mixed": "Several kinds of model"}
_SPLIT_ACTIONS = {
    "group": "Rows with the same {column} stay on one side",
    "duplicates": "Equal rows stay on one side",
    "time": "The test rows are the latest by {column}",
}


def printable(text: str) -> str:
    """Control characters spelt out, so that a cell cannot move the cursor or recolour the terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def is_caution(note: Note) -> bool:
    return note["code"] in _CAUTIONS


def number(value: float) -> str:
    """Three decimals, or as many as a very large or very small value needs."""
    if abs(value) >= 1e12 or 0 < abs(value) < 1e-5:
        return f"{value:.3e}"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"


def answer(value: str | float) -> str:
    """A label, or a predicted number."""
    return value if isinstance(value, str) else f"{value:.10g}"


def data_facts(data: DataSummary, most: int) -> Facts:
    """`most` bounds each list of names."""
    n_text = len(data.text_features)
    features = count(len(data.features), "feature") + (f" ({n_text:,} not numeric)" if n_text else "")
    origin = " (bundled)" if data.bundled else "" if data.header else " (no header)"
    facts = [
        ("Data", f"{data.source}{origin}: {count(data.rows, 'row')}, {features}"),
        ("Target", _target(data, most)),
    ]
    if data.ignored:
        facts.append(("Left out", listing(_left_out(data.ignored), most)))
    if data.missing:
        facts.append(("Missing", listing((f"{name} ({n:,})" for name, n in data.missing.items()), most)))
    return facts


def _left_out(ignored: dict[str, str]) -> list[str]:
    """Very many columns with one reason are counted. `inspect` and JSON name them all."""
    counts = Counter(ignored.values())
    named = [f"{name} ({why})" for name, why in ignored.items() if counts[why] <= _MOST_NAMED]
    return named + [f"{n:,} columns ({why})" for why, n in counts.items() if n > _MOST_NAMED]


def _target(data: DataSummary, most: int) -> str:
    chosen = "" if data.target_chosen in ("given", "by its name") else f" (a guess: {data.target_chosen})"
    if data.target_range:
        values = "a number from {:,.6g} to {:,.6g}, so this is regression".format(*data.target_range)
    else:
        values = listing((f"{label} ({n:,})" for label, n in (data.class_counts or {}).items()), most)
    others = f". --target could also be {quoted(data.other_targets, 4)}" if data.other_targets else ""
    return f"{data.target}{chosen}: {values}{others}"


def decision_facts(data: DataSummary, most: int) -> Facts:
    """The guesses about the file that change what is learned."""
    lines = [decision_sentence(each) for each in data.decisions if each.changes_learning]
    rest = [f"{len(lines) - most:,} more; mlcli inspect lists them."] if len(lines) > most else []
    return [("Decided", line) for line in (*lines[:most], *rest)]


def decision_sentence(decision: Decision) -> str:
    change = f" To change it: {decision.option}" if decision.option else ""
    return f"{decision.subject}: {decision.value} ({decision.reason}).{change}"


def split_fact(result: Result) -> tuple[str, str]:
    data, settings, folds = result.data, result.settings, result.model.folds
    kind, n_repeats = data.split.kind if data.split else "random", settings.get("repeats", 1)
    seed = "" if kind == "time" else f", seed {settings['seed']}"
    if folds:
        nested = "nested " if result.model.role == "selected" else ""
        repeated = f", repeated {n_repeats:,} times" if n_repeats > 1 else ""
        split = f"{len(folds) // n_repeats}-fold {nested}cross-validation{repeated}{seed}"
    elif result.queries:
        split = f"all {count(data.rows, 'row')} train"
    else:
        origin = f" from {data.test_source}" if data.test_source else seed
        split = f"{data.train_rows:,} training and {data.test_rows:,} test rows{origin}"
    is_stratified = settings.get("stratify") and kind != "time"
    details = ", ".join([str(data.scaling), *(["stratified"] if is_stratified else [])])
    reason = "" if result.queries and not result.search else split_reason(data)
    return "Split", f"{split}; {details}{'. ' if reason else ''}{reason}"


def split_reason(data: DataSummary) -> str:
    """What keeps rows together, and why. It is empty for a random split."""
    if not data.split or data.split.kind not in _SPLIT_ACTIONS:
        return ""
    column = quote(data.split.column) if data.split.column else "the order of the file"
    action = _SPLIT_ACTIONS[data.split.kind].format(column=column)
    undoing = " --split random undoes this." if data.split.is_automatic else ""
    return f"{action}, because {data.split.reason}.{undoing}"


def model_name(kind: str) -> str:
    return _MODEL_NAMES.get(kind, kind)


def model_title(model: ModelResult) -> str:
    role = {"baseline": " (baseline)", "selected": " (selected)"}.get(model.role, "")
    return f"{model_name(model.model)}{role}  {describe_params(model.params)}".strip()


def support_counts(n_support: Sequence[int]) -> str:
    """`[187 180]`, as NumPy prints scikit-learn's `n_support_`."""
    return f"[{' '.join(map(str, n_support))}]"


def model_facts(model: ModelResult, result: Result, most: int) -> Facts:
    """What the fitted model is made of."""
    facts = []
    if model.n_support:
        order = f" for the classes {listing(result.labels, most)}" if result.labels else ""
        facts.append(("Support vectors", support_counts(model.n_support) + order))
    if model.selected_features:
        facts.append(("Kept", listing(model.selected_features, max(most, 20))))
    if model.feature_weights:
        weights = (f"{name} {weight:.2g}" for name, weight in model.feature_weights.items())
        facts.append(("Scale", "learned weights: " + listing(weights, min(max(most, 10), 50))))
    for function in (model.linear or [])[: max(3, most // 2)]:
        facts.append(("Weights", f"{function.name}, with the intercept {signed(function.intercept)}"))
        for name, sign in (("  raising", 1), ("  lowering", -1)):
            terms = [
                f"{column} {signed(weight)}"
                for column, weight in function.weights.items()
                if sign * weight > 0
            ]
            facts += [(name, ", ".join(terms[: min(max(most, 8), 20)]))] if terms else []
    return facts


def signed(value: float) -> str:
    return ("-" if value < 0 else "+") + number(abs(value))


def method_facts(result: Result) -> Facts:
    """What the methods section of a paper must say."""
    if result.model.folds:
        intervals = "from the spread of the folds' scores, with Nadeau and Bengio's correction"
    elif result.data.split and result.data.split.kind in _SPLIT_ACTIONS:
        intervals = "from the spread between groups of test rows that belong together"
    else:
        intervals = "from the test rows; Wilson's interval for a share"
    filling = "a missing number becomes the training median; a missing category is 0 in all its columns"
    return [*([("Filling", filling)] if result.data.missing else []), ("Intervals", intervals)]


def fold_rows(model: ModelResult) -> list[list[str]]:
    """Each fold's number, leading score, and whatever it chose that the others did not."""
    folds = model.folds or []
    differing = varying([fold.params for fold in folds])
    return [
        [
            str(place),
            number(fold.scores[model.score]) if model.score in fold.scores else "none",
            " ".join(
                [model_name(fold.model)] * (model.model == "mixed") + [only(fold.params, differing, "")]
            ),
        ]
        for place, fold in enumerate(folds, 1)
    ]


def kernel_verdict(check: dict[str, Any]) -> str:
    definite = f"{'' if check['positive_semidefinite'] else 'NOT '}positive semi-definite"
    return f"On {count(check['sample_rows'], 'row')} it is finite, symmetric and {definite}."


def varying(all_params: Sequence[Params]) -> dict[str, list[Any]]:
    """The settings in which candidates differ, with the values of each."""
    names = dict.fromkeys(name for params in all_params for name in params)
    tried = {name: list(dict.fromkeys(params.get(name) for params in all_params)) for name in names}
    return {name: values for name, values in tried.items() if len(values) > 1}


def search_rows(search: Search) -> str:
    return f"{count(search.folds, 'fold') if search.folds else 'a sample'} of the training rows"


def as_grid(candidates: Sequence[CandidateScore]) -> list[list[CandidateScore]] | None:
    """Rows and columns of candidates, if exactly two settings vary and every pair was tried."""
    axes = varying([candidate.params for candidate in candidates])
    by_values = {tuple(each.params.get(name) for name in axes): each for each in candidates}
    if len(axes) != 2:
        return None
    rows, columns = axes.values()
    if len(rows) * len(columns) != len(by_values):
        return None
    return [[by_values[row, column] for column in columns] for row in rows]


def only(params: Params, names: Sequence[str] | dict[str, Any], otherwise: str = "default") -> str:
    """Some of the settings, as text."""
    return describe_params({name: params[name] for name in names if name in params}) or otherwise


def setting(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else "none" if value is None else str(value)
