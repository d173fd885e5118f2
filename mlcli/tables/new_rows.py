"""Reading test rows, rows to predict and query points by the training file's names and types."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlcli import limits
from mlcli.arrays import Floats, Ints
from mlcli.errors import InputError
from mlcli.messages import Note, count, quote, quoted
from mlcli.tables.cells import is_number_gap, name_key, parse_number, value_key
from mlcli.tables.formats import Data, read_sheet
from mlcli.tables.labels import merge_spellings, read_classes
from mlcli.tables.matching import layouts, match_columns
from mlcli.tables.numbers import check_percent, is_percentage, percent_mismatch, read_numbers, without_unit
from mlcli.tables.sheet import Column, Hints, Sheet
from mlcli.tables.source import ReadOptions, Source
from mlcli.tables.table import Feature, Schema, stack


@dataclass(frozen=True)
class NewRows:
    source: Source
    sheet: Sheet
    values: Floats  # as Table.values, with -1 for a category that the schema lacks
    target: Column | None
    extra: list[Column]  # every column that is no feature, the target too
    notes: list[Note]


def read_new_rows(data: Data, options: ReadOptions, schema: Schema, labelled_only: bool = False) -> NewRows:
    numeric = {name_key(feature.name) for feature in schema.features if feature.categories is None}
    categories = (key for feature in schema.features for key in feature.categories or ())

    def verbatim(names: Sequence[str]) -> list[int]:
        if not numeric & set(map(name_key, names)) or not schema.has_header:
            names = next((each for each in layouts(schema) if len(each) == len(names)), names)
        return [at for at, name in enumerate(names) if name_key(name) not in numeric]

    hints = Hints(
        verbatim,
        names=frozenset(map(name_key, schema.columns)),
        categories=frozenset({*categories, *map(value_key, schema.labels)}),
        decimal=schema.decimal,
    )
    source, sheet = read_sheet(data, options, hints)
    with sheet.doubting_encoding():
        return _interpret(source, sheet, schema, labelled_only)


def _interpret(source: Source, sheet: Sheet, schema: Schema, labelled_only: bool) -> NewRows:
    notes = list(sheet.notes)
    found = match_columns(sheet, schema, notes)
    target = found.get(schema.target)
    if labelled_only:
        if target is None:
            raise InputError(
                f"{sheet.name} has no column {quote(schema.target)} to score against. "
                "For rows without labels, use --save and then mlcli predict."
            )
        classes, label_notes = read_classes(sheet, sheet.columns[target])
        if not classes.keys:
            raise InputError(f"{sheet.name} has no labels in {quote(schema.target)} to score against.")
        sheet = sheet if (classes.codes >= 0).all() else sheet.take(classes.codes >= 0)
        notes += label_notes

    limits.check_shape(sheet.name, len(sheet.rows), len(schema.features))
    zeros = Column("", np.zeros(len(sheet.rows)))
    columns = [
        _read_feature(
            sheet, sheet.columns[found[feature.name]] if feature.name in found else zeros, feature, notes
        )
        for feature in schema.features
    ]
    used = {found.get(feature.name) for feature in schema.features}
    extra = [
        column
        for at, column in enumerate(sheet.columns)
        if at not in used and not (column.name.isdecimal() and (sheet.sparse or column.is_empty()))
    ]
    return NewRows(
        source, sheet, stack(columns), None if target is None else sheet.columns[target], extra, notes
    )


def match_labels(rows: NewRows, labels: Sequence[str]) -> tuple[Ints, list[str], list[Note]]:
    """Each row's index into `labels` followed by the unknown labels, which are returned; -1 if blank."""
    assert rows.target is not None
    found, _ = read_classes(rows.sheet, rows.target)
    positions = {value_key(label): at for at, label in enumerate(labels)}
    unknown = {key: name for key, name in zip(found.keys, found.names) if key not in positions}
    positions |= {key: len(labels) + at for at, key in enumerate(unknown)}
    truth = np.array([*(positions[key] for key in found.keys), -1])[found.codes]
    n_unknown = int((truth >= len(labels)).sum())
    text = (
        f"{rows.sheet.name} has labels that never occur in training, in {count(n_unknown, 'row')}: "
        f"{quoted(unknown.values())}. Training has {quoted(labels)}."
    )
    if 2 * n_unknown > (truth >= 0).sum():
        raise InputError(f"{text} Spell them the same way in both files.")
    notes = [Note(code="unknown-labels", text=f"{text} Those rows count as wrong.")] if unknown else []
    return truth, list(unknown.values()), notes


def read_queries(queries: Sequence[str], schema: Schema) -> tuple[Floats, list[Note]]:
    """Points typed as `1.5,red,3`: one value for each feature, in order."""
    points, notes = np.empty((len(queries), len(schema.features))), list[Note]()
    for point, query in zip(points, queries):
        cells = [
            cell.strip()
            for cell in next(csv.reader([" ".join(query.replace("，", ",").split())], skipinitialspace=True))
        ]
        if len(cells) != len(schema.features):
            raise InputError(
                f"--query {quote(query)} has {count(len(cells), 'value')}, but the table has "
                f"{count(len(schema.features), 'feature')}. Give one for each of "
                f"{quoted(feature.name for feature in schema.features)}, with commas between them."
            )
        point[:] = [
            _query_value(query, cell, feature, notes) for cell, feature in zip(cells, schema.features)
        ]
    return points, notes


def _query_value(query: str, cell: str, feature: Feature, notes: list[Note]) -> float:
    if feature.categories is not None:
        if value_key(cell) in feature.categories:
            return feature.categories.index(value_key(cell))
        notes += [] if is_number_gap(cell) else [unseen_note(feature.name, [cell])]
        return np.nan
    value = np.nan if is_number_gap(cell) else parse_number(without_unit(cell, feature.unit), ".")
    if value is None or abs(value) > limits.MAGNITUDE:
        raise InputError(f"--query {quote(query)}: {quote(feature.name)} needs a number, not {quote(cell)}.")
    if problem := percent_mismatch(is_percentage(cell), feature.unit == "%", abs(value)):
        raise InputError(f"--query {quote(query)}: {quote(cell)} {problem}.")
    return value


def unseen_note(column: str, values: Sequence[str]) -> Note:
    text = f"{quote(column)} has values that no training row has, treated as gaps: {quoted(values, 5)}."
    return Note(code="unseen-categories", text=text)


def _read_feature(sheet: Sheet, column: Column, feature: Feature, notes: list[Note]) -> Floats | Ints:
    if feature.categories is None:
        values = read_numbers(sheet, column, feature.unit)
        check_percent(sheet, column, values, is_expected=feature.unit == "%")
        return values
    found = merge_spellings(column.texts())
    positions = {key: at for at, key in enumerate(feature.categories)}
    if unseen := [name for key, name in zip(found.keys, found.names) if key not in positions]:
        notes.append(unseen_note(feature.name, unseen))
    return np.array([*(positions.get(key, -1) for key in found.keys), np.nan])[found.codes]
