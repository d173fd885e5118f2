"""Reading the target column, as categories or as numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial

import numpy as np

from mlcli import limits
from mlcli.arrays import Bools, Floats, Ints
from mlcli.errors import InputError
from mlcli.messages import Note, count, listing, quote
from mlcli.tables import names
from mlcli.tables.categories import read_categories
from mlcli.tables.cells import is_missing_number, is_number, parse_number, spell
from mlcli.tables.columns import MISSING_CODES, Kind, judge_cells
from mlcli.tables.decision import Decision, column_option
from mlcli.tables.features import read_number_feature
from mlcli.tables.roles import Declarations, Roles, blank_out
from mlcli.tables.schema import Feature
from mlcli.tables.sheet import Column, Sheet, Texts

FEW_CLASSES = 10  # the ten digits; more different numbers than this may be a measurement
_MOST_GRADES = 30  # up to here, whole numbers may be grades, however uneven
_MOST_LIKELY_CLASSES = 50
_MOST_SPELLINGS = 20  # of one label, on average, such as yes, Yes and YES
_HANDFUL = 5
_JUDGED_VALUES = 2_000


class WrongTargetType(InputError):
    """The target holds measurements where the command needs classes, or the other way round."""


class Shape(Enum):
    WORDS = auto()
    CLASSES = auto()  # numbers that repeat as classes do
    GRADES = auto()  # many uneven whole numbers: classes, unless the user says otherwise
    AMOUNTS = auto()  # a measurement, unless the user says otherwise
    MEASUREMENT = auto()


@dataclass(frozen=True)
class Spread:
    shape: Shape
    n_values: int
    n_cells: int

    @property
    def is_class_like(self) -> bool:
        return self.shape in (Shape.WORDS, Shape.CLASSES)

    def __str__(self) -> str:
        return f"{count(self.n_values, 'different value')} in {count(self.n_cells, 'row')}"


@dataclass(frozen=True)
class Target:
    column: Feature  # its categories are the labels
    values: Ints | Floats  # for the rows that have one
    is_present: Bools
    notes: list[Note]
    decisions: list[Decision]


def judge_target(column: Column) -> Spread:
    """Whether the column's values look like classes or like a measurement."""
    if isinstance(cells := column.cells, Texts):
        is_present = np.array([text not in column.missing_spellings for text in cells.distinct])
        texts = [text for text, keep in zip(cells.distinct, is_present) if keep]
        counts = cells.counts[is_present]
        kind = judge_cells(column).kind
        if kind is not Kind.NUMBER:
            return Spread(Shape.WORDS, len(counts), int(counts.sum()))
        parsed = (parse_number(text, "," if "," in text else ".") for text in texts[:_JUDGED_VALUES])
        values = np.array([value for value in parsed if value is not None] or [0.5])
    else:
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    if len(counts) > 2 and np.isinf(values).any():
        return Spread(Shape.AMOUNTS, len(counts), int(counts.sum()))  # reading it names the row
    shape = _shape_of_numbers(column, values, counts)
    return Spread(shape, len(counts), int(counts.sum()))


def _shape_of_numbers(column: Column, values: Floats | Ints, counts: Ints) -> Shape:
    n_values, n_cells = len(counts), int(counts.sum())
    if n_values <= 2 or column.declared == "category" or not len(values):
        return Shape.CLASSES
    seldom_repeats = 2 * n_values > n_cells
    if (values % 1).any():
        is_measured = seldom_repeats or n_values > FEW_CLASSES
    else:
        is_measured = seldom_repeats and n_values >= (_HANDFUL if n_values == n_cells else FEW_CLASSES)
    has_holes = float(values.max()) - float(values.min()) > 2 * n_values
    may_be_grades = (
        n_values < n_cells and n_values <= _MOST_GRADES and not has_holes and not (values % 1).any()
    )
    if (is_measured and not may_be_grades) or n_values > limits.CLASSES:
        return Shape.MEASUREMENT
    if is_measured or column.declared == "number":
        return Shape.AMOUNTS
    if n_values <= FEW_CLASSES or names.words_of(column.name) in ("class", "label", "类别", "标签"):
        return Shape.CLASSES

    # Numbered classes follow each other and are of like size. A measurement has values that are seen once.
    has_rare_values = 10 * (counts < 3).sum() >= n_values
    is_uneven = has_rare_values or counts.max() > 20 * counts.min()
    if n_values > _MOST_GRADES and has_rare_values:
        return Shape.MEASUREMENT
    if has_holes or names.suggests(names.AMOUNT, column.name) or names.words_of(column.name) == "value":
        return Shape.AMOUNTS
    if n_values > _MOST_GRADES and (is_uneven or values.min() > 1):
        return Shape.AMOUNTS
    return Shape.GRADES if is_uneven else Shape.CLASSES


def read_target(
    sheet: Sheet,
    at: int,
    spread: Spread,
    roles: Roles,
    declared: Declarations,
    is_last: bool,
    advise: Callable[[], str],
) -> Target:
    """`is_last`: the column was taken only for being the last.

    `advise` gives the sentence about other columns that ends an error.
    """
    column, missing = declared.column(sheet, at), declared.missing_in(at)
    the_target = f"The {'last column' if is_last else 'target'} {quote(column.name)} of {sheet.name}"
    decide = partial(_decide_type, the_target, roles=roles, typed=declared.types.get(at), advise=advise)
    spared: list[Decision] = []
    if None in declared.missing and (spread.n_values < 2 or not decide(column, spread)[0]):
        # `--missing 0` is meant for the features, and must not remove a class. Nobody calls a class -999.
        own, n_values = declared.missing.get(at, ()), spread.n_values
        missing = tuple(each for each in missing if each in own or parse_number(each, ".") in MISSING_CODES)
        column = replace(blank_out(sheet.columns[at], missing, sheet.decimal), declared=column.declared)
        spread = judge_target(column)
        if spread.n_values > n_values >= 2:
            spared = _spared_classes(sheet, column, declared.missing[None])
    if not spread.n_values:
        raise InputError(f"{the_target} is empty. {advise()}")

    is_numeric, task = decide(column, spread)
    notes: list[Note] = []
    decisions = [task, *spared]
    if is_numeric:
        as_numbers = replace(column, declared="number")
        unit = judge_cells(as_numbers).unit
        feature, numbers = read_number_feature(sheet, as_numbers, unit, at in declared.types, decisions)
        feature, is_present = replace(feature, missing=missing + feature.missing), ~np.isnan(numbers)
        values: Ints | Floats = numbers[is_present].astype(float)
        if not len(values) or values.min() == values.max():
            raise InputError(
                f"{the_target} is constant: it is {spell(float(np.fmax.reduce(numbers)))} in row "
                f"{sheet.rows[is_present.argmax()]} and in every other row, "
                f"so there is nothing to predict. {advise()}"
            )
    else:
        # Merging spellings takes time, so far too many values are refused first.
        _check_class_count(the_target, spread.n_values // _MOST_SPELLINGS, spread)
        labels = read_categories(column, as_written=at in declared.types)
        _check_class_count(the_target, len(labels.spellings), spread)
        if len(labels.spellings) < 2:
            raise InputError(
                f"{the_target} has only one class, {quote(labels.names[0])}, but a classifier needs two or "
                f"more. Add rows of another class. {advise()}"
            )
        if merged := labels.merged():
            option = column_option("--type", column.name, "category")
            text = f"These labels are read as one class: {merged}. {option} keeps them apart."
            notes.append(Note(code="merged-labels", text=text))
        decisions += labels.decisions
        feature = Feature(column.name, labels.names, is_exact=labels.is_exact, missing=missing)
        is_present = labels.codes >= 0
        values = labels.codes[is_present].astype(np.intp)
    return Target(feature, values, is_present, notes + unlabelled_notes(sheet, is_present), decisions)


def _spared_classes(sheet: Sheet, column: Column, values: Sequence[str]) -> list[Decision]:
    n_missing, reason = column.is_missing().sum(), "--missing without a column never removes a class"
    return [
        Decision(
            f"{value} in {column.name}",
            "a class",
            reason,
            column_option("--missing", column.name, value),
            True,
        )
        for value in values
        if blank_out(column, [value], sheet.decimal).is_missing().sum() > n_missing
    ]


def _decide_type(
    the_target: str,
    column: Column,
    spread: Spread,
    roles: Roles,
    typed: str | None,
    advise: Callable[[], str],
) -> tuple[bool, Decision]:
    """Whether the target is read as numbers."""
    needed, shape = roles.target_type, spread.shape
    if typed == "text":
        raise InputError(f"{the_target} cannot be text. Use --type with category or number for it.")
    if typed and needed not in (None, typed):
        raise WrongTargetType(f"{the_target} is a {typed}, as --type says, but a {needed} is needed here.")
    if needed == "number" and shape is Shape.WORDS and not _has_numbers(column):
        example = next(text for text in column.texts().distinct if text not in column.missing_spellings)
        raise WrongTargetType(f"{the_target} holds words such as {quote(example)}, not numbers. {advise()}")
    if needed == "category" and shape is Shape.MEASUREMENT and not (typed or roles.is_type_stated):
        sentences = [f"{the_target} looks like a measurement: {spread}."]
        if spread.n_values <= _MOST_LIKELY_CLASSES:
            sentences.append(f"If they are classes, give {column_option('--type', column.name, 'category')}.")
        raise WrongTargetType(" ".join(sentences if roles.target else [*sentences, advise()]))

    stated = typed or needed
    is_numeric = stated == "number" if stated else shape in (Shape.AMOUNTS, Shape.MEASUREMENT)
    task, other = ("regression", "classification") if is_numeric else ("classification", "regression")
    if stated:
        reason = (
            "--type says so"
            if typed
            else "--task says so"
            if roles.is_type_stated
            else "the command needs it"
        )
        return is_numeric, Decision("task", task, reason)
    if shape is Shape.WORDS:
        return False, Decision("task", task, "the target holds categories")
    is_open = shape is not Shape.MEASUREMENT and spread.n_values > _HANDFUL
    is_open = is_open and (is_numeric or names.words_of(column.name) not in names.TARGETS)
    return is_numeric, Decision("task", task, f"the target has {spread}", f"--task {other}", is_open)


def _has_numbers(column: Column) -> bool:
    """Most cells are numbers, so that a word among them is a mistake in its row."""
    cells = column.texts()
    present = [
        (text, n)
        for text, n in zip(cells.distinct[:_JUDGED_VALUES], cells.counts)
        if not is_missing_number(text)
    ]
    return bool(2 * sum(n for text, n in present if is_number(text)) > sum(n for _, n in present))


def _check_class_count(the_target: str, n_classes: int, spread: Spread) -> None:
    if n_classes > limits.CLASSES:
        raise InputError(
            f"{the_target} has {spread}; the limit is {limits.CLASSES:,} classes. "
            "Merge rare classes, or choose another column with --target."
        )


def unlabelled_notes(sheet: Sheet, is_present: Bools) -> list[Note]:
    if not len(rows := sheet.rows[~is_present]):
        return []
    shown = listing([*map(str, rows[:6]), *[""] * (len(rows) - 6)], 5)
    text = f"Left out {count(len(rows), 'row')} of {sheet.name} with no value for the target: row {shown}."
    return [Note(code="unlabelled-rows", text=text)]
