"""What a saved report says, in its order. HTML and Markdown are two ways to write these blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from mlcli.experiment.result import CandidateScore, ModelResult, Result, Search
from mlcli.messages import count, describe_params, quote
from mlcli.report import score_wording, wording
from mlcli.report.wording import number
from mlcli.tasks.names import direction, score_title

_MOST_NAMES = 40  # in each list
_FOLD_SCORES = ("accuracy", "sensitivity", "specificity", "roc_auc", "brier", "rmse", "mae", "r2")


@dataclass(frozen=True)
class Text:
    kind: Literal["title", "lead", "heading", "paragraph", "note", "code", "footer"]
    text: str


@dataclass(frozen=True)
class Facts:
    pairs: wording.Facts
    kind: str = "facts"


@dataclass(frozen=True)
class Table:
    """`words` are the positions of the columns that hold no numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    words: tuple[int, ...] = (0,)
    kind: str = "table"


@dataclass(frozen=True)
class Picture:
    section: str
    name: str
    title: str
    caption: str
    is_wide: bool
    svg: bytes
    png: bytes


@dataclass(frozen=True)
class Gallery:
    pictures: list[Picture]
    kind: str = "gallery"


Block = Text | Facts | Table | Gallery


def blocks(result: Result, pictures: Sequence[Picture]) -> Iterator[Block]:
    data = result.data
    yield Text("title", f"Predicting {data.target}")
    yield Text("lead", " ".join(opening(result)))
    yield from (Text("note", note["text"]) for note in result.notes if wording.is_caution(note))

    for model in reversed(result.models):
        yield from _scores(model, result)
    comparisons = score_wording.reference_facts(result)
    if len(result.models) == 2:
        comparisons.append(("Difference", score_wording.difference_sentence(result)))
    if comparisons:
        yield from (Text("heading", "Comparison"), Facts(comparisons))
    for section, heading in (("tests", "The test rows"), ("model", "The model")):
        own = [picture for picture in pictures if picture.section == section]
        own.sort(key=lambda picture: not picture.is_wide)  # so that the narrow ones fill their rows
        details = list(_model(result, own)) if section == "model" else []
        if own or details:
            yield from (Text("heading", heading), *([Gallery(own)] if own else []), *details)

    yield Text("heading", "Data and command")
    facts = [*wording.data_facts(data, _MOST_NAMES), *wording.decision_facts(data, _MOST_NAMES)]
    yield Facts([*facts, wording.split_fact(result), *wording.method_facts(result)])
    yield Text("code", result.command_line)
    remarks = [note for note in result.notes if not wording.is_caution(note) and note["code"] != "bundled"]
    yield from (Text("paragraph", note["text"]) for note in remarks)
    versions = ", ".join(f"{name} {version}" for name, version in result.versions.items())
    yield Text("footer", f"Made on {date.today()} with {versions}. SHA-256 of the data: {data.sha256}")


def opening(result: Result) -> list[str]:
    """What the model achieves, and what that is worth against the baseline."""
    model, title = result.model, score_title(result.model.score)
    rows = f"{count(result.data.test_rows or 0, 'row')} that it had not seen"
    if (leading := model.leading) is None:
        return [f"The model was tested on {rows}.", f"These rows cannot give the {title}."]
    where = f"In cross-validation on {rows}" if model.folds else f"On {rows}"
    value = _amount(model.score, leading.value)
    if model.score == "accuracy":
        achieved = f"the model gives the right answer for {value}"
    else:
        achieved = f"the model's {title} is {value}"
    if leading.interval:
        achieved += " (95% interval {} to {})".format(
            *(_amount(model.score, end) for end in leading.interval)
        )
    found, right = (model.scores.get(name) for name in ("sensitivity", "positive_predictive_value"))
    is_sought = score_wording.is_about_the_positive(result) or model.has_rare_class
    if found and is_sought:
        achieved += f"; it finds {found.value:.0%} of the rows of {quote(model.positive or '')}"
        achieved += _share_picked(model) if right else ""
        achieved += f", and {right.value:.0%} of the rows that it picks are right" if right else ""
    if leading.baseline is None:
        return [f"{where}, {achieved}."]

    sign = direction(model.score)
    if sign * (leading.value - leading.baseline) <= 0:
        verdict = "so the model is " + ("no better" if leading.value == leading.baseline else "worse")
    elif leading.interval and min(sign * (end - leading.baseline) for end in leading.interval) > 0:
        verdict = "so the model is clearly better"
    else:
        verdict = "so the model is better, but that could be chance"
    answer = "most common class" if model.classes else "mean"
    baseline = f"Always answering the {answer} gives {_amount(model.score, leading.baseline)}"
    return [f"{where}, {achieved}.", f"{baseline}, {verdict}."]


def _share_picked(model: ModelResult) -> str:
    labels, matrix = [each.label for each in model.classes or []], model.confusion or []
    n_picked = sum(row[labels.index(model.positive or "")] for row in matrix)
    return f" by picking {n_picked / sum(map(sum, matrix)):.0%} of all rows"


def _amount(score: str, value: float) -> str:
    return f"{value:.1%}" if score == "accuracy" else number(value)


def _scores(model: ModelResult, result: Result) -> Iterator[Block]:
    yield Text("heading", wording.model_title(model))
    facts = score_wording.score_facts(model, result.data.repeated_test_rows, result.settings.get("threshold"))
    yield Facts(facts + wording.model_facts(model, result, _MOST_NAMES))
    if model.scores:
        yield Table("Scores", *score_wording.score_table(model, list(model.scores)))
    if model.classes:
        yield Table(
            "Each class", ["class", "precision", "recall", "F1", "support"], score_wording.class_rows(model)
        )
    if model.folds:
        yield _folds(model)
    if model.gains and model is result.model:
        yield Table("Gains", *score_wording.gains_table(model), words=())


def _folds(model: ModelResult) -> Table:
    others = [name for name in _FOLD_SCORES if name in model.scores and name != model.score]
    header = ["fold", *map(score_title, [model.score, *others]), "chosen settings"]
    rows = [
        [
            place,
            leading,
            *(number(fold.scores[name]) if name in fold.scores else "none" for name in others),
            chosen,
        ]
        for (place, leading, chosen), fold in zip(wording.fold_rows(model), model.folds or [])
    ]
    if not any(row[-1] for row in rows):
        return Table("Each fold", header[:-1], [row[:-1] for row in rows])
    return Table("Each fold", header, rows, words=(0, len(header) - 1))


def _model(result: Result, pictures: Sequence[Picture]) -> Iterator[Block]:
    if result.kernel:
        yield Facts([("Kernel", wording.kernel_verdict(result.kernel))])
    if result.search and (result.search.ranking or not pictures):
        yield _search(result.search)
    is_drawn = any(picture.name == "importance" for picture in pictures)
    if result.importance and (result.settings.get("importance") or not is_drawn):
        title = f"How much worse the {score_title(result.model.score)} gets when a feature is shuffled"
        header, rows = score_wording.importance_table(result.importance)
        yield from [Table(title, header, rows, words=(0, 3))] if rows else []
        yield Text("paragraph", score_wording.importance_sentence(result.importance))


def _search(search: Search) -> Table:
    def cells(each: CandidateScore) -> list[str]:
        if each.mean is None:
            return ["failed" if each.error else "none", ""]
        return [number(each.mean), number(each.std) if each.std else ""]

    header, title = [f"mean {score_title(search.score)}", "sd"], f"Search, on {wording.search_rows(search)}"
    if search.ranking:
        rows = [
            [
                each.name + " (dropped early)" * search.has_dropped(each),
                *cells(each),
                describe_params(each.params),
            ]
            for each in search.ranking
        ]
        return Table(title, ["model", *header, "best settings"], rows, words=(0, 3))
    varying = wording.varying([each.params for each in search.candidates])
    rows = [
        [wording.only(each.params, varying) + " (selected)" * (each.params == search.best), *cells(each)]
        for each in search.candidates
    ]
    return Table(title, ["candidate", *header], rows)
