"""Reading test rows, rows to predict and query points by the training file's names and types."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlcli import limits
from mlcli.arrays import Floats, Ints
from mlcli.errors import InputError
from mlcli.messages import Note, count, did_you_mean, listing, quote, quoted
from mlcli.tables.cells import is_number_gap, name_key, parse_number, value_key
from mlcli.tables.formats import Data, read_sheet
from mlcli.tables.labels import merge_spellings, read_classes
from mlcli.tables.numbers import read_numbers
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
            names = _names_by_position(schema, len(names)) or names
        return [at for at, name in enumerate(names) if name_key(name) not in numeric]

    hints = Hints(
        verbatim,
        names=frozenset(map(name_key, schema.columns)),
        categories=frozenset({*categories, *map(value_key, schema.labels)}),
    )
    source, sheet = read_sheet(data, options, hints)
    found, notes = _match(sheet, schema), list(sheet.notes)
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


def match_labels(rows: NewRows, labels: Sequence[str]) -> tuple[Ints, list[str]]:
    """Each row's index into `labels` followed by the unknown labels, which are returned; -1 if blank."""
    assert rows.target is not None
    found, _ = read_classes(rows.sheet, rows.target)
    positions = {value_key(label): at for at, label in enumerate(labels)}
    unknown = {key: name for key, name in zip(found.keys, found.names) if key not in positions}
    positions |= {key: len(labels) + at for at, key in enumerate(unknown)}
    return np.array([*(positions[key] for key in found.keys), -1])[found.codes], list(unknown.values())


def read_queries(queries: Sequence[str], schema: Schema) -> tuple[Floats, list[Note]]:
    """Points typed as `1.5,red,3`: one value for each feature, in order."""
    points, notes = np.empty((len(queries), len(schema.features))), list[Note]()
    for point, query in zip(points, queries):
        cells = [cell.strip() for cell in next(csv.reader([" ".join(query.split())], skipinitialspace=True))]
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
    value = np.nan if is_number_gap(cell) else parse_number(cell.removesuffix(feature.unit).strip(), ".")
    if value is None or abs(value) > limits.MAGNITUDE:
        raise InputError(f"--query {quote(query)}: {quote(feature.name)} needs a number, not {quote(cell)}.")
    return value


def unseen_note(column: str, values: Sequence[str]) -> Note:
    text = f"{quote(column)} has values that no training row has, treated as gaps: {quoted(values, 5)}."
    return Note(code="unseen-categories", text=text)


def _match(sheet: Sheet, schema: Schema) -> dict[str, int]:
    """The position in the sheet of each training column that it has."""
    if sheet.sparse and all(feature.name.isdecimal() for feature in schema.features):
        return {name: at for at, name in enumerate(sheet.names[:-1])} | {
            schema.target: len(sheet.columns) - 1
        }
    if not (sheet.has_header and schema.has_header):
        return _match_positions(sheet, schema)

    exact = {name: at for at, name in enumerate(sheet.names)}
    loose: dict[str, list[int]] = {}
    for name, at in exact.items():
        if name not in schema.columns:
            loose.setdefault(name_key(name), []).append(at)
    found = {}
    for name in (*(feature.name for feature in schema.features), schema.target):
        matches = [exact[name]] if name in exact else loose.pop(name_key(name), [])
        repeats = [
            other
            for other in exact
            if other.startswith(f"{name} (") and other == f"{name} ({exact[other] + 1})"
        ]
        if len(matches) > 1 or set(repeats) - set(schema.columns):
            raise InputError(
                f"{sheet.name} has more than one column called {quote(name)}. Remove or rename one."
            )
        if matches:
            found[name] = matches[0]
    if missing := [feature.name for feature in schema.features if feature.name not in found]:
        spare = [name for name, at in exact.items() if at not in found.values()]
        raise InputError(
            f"{sheet.name} lacks {count(len(missing), 'column')} the model needs: {quoted(missing, 20)}. "
            + (did_you_mean(missing[0], spare) or "Add or rename them.")
        )
    return found


def _match_positions(sheet: Sheet, schema: Schema) -> dict[str, int]:
    n_filled = max((at + 1 for at, column in enumerate(sheet.columns) if not column.is_empty()), default=0)
    for width in range(len(sheet.columns), n_filled - 1, -1):
        if names := _names_by_position(schema, width):
            return {name: at for at, name in enumerate(names)}
    which = sheet.name if not sheet.has_header else "The training file"
    raise InputError(
        f"{which} has no header, so columns are matched by position, but {sheet.name} has "
        f"{count(n_filled, 'column')}. Give the {len(schema.columns)} of the training file, or just its "
        f"{count(len(schema.features), 'feature')}: {listing(each.name for each in schema.features)}."
    )


def _names_by_position(schema: Schema, width: int) -> Sequence[str] | None:
    """The training file's columns, with or without the target and those that were left out."""
    features = [feature.name for feature in schema.features]
    needed = {*features, schema.target}
    last = max(at for at, name in enumerate(schema.columns) if name in needed)
    layouts = (
        schema.columns,
        schema.columns[: last + 1] if all(map(str.isdecimal, schema.columns[last + 1 :])) else (),
        [name for name in schema.columns if name != schema.target],
        features,
        [name for name in schema.columns if name in needed],
    )
    return next((names for names in layouts if len(names) == width), None)


def _read_feature(sheet: Sheet, column: Column, feature: Feature, notes: list[Note]) -> Floats | Ints:
    if feature.categories is None:
        return read_numbers(sheet, column, feature.unit)
    found = merge_spellings(column.texts())
    positions = {key: at for at, key in enumerate(feature.categories)}
    if unseen := [name for key, name in zip(found.keys, found.names) if key not in positions]:
        notes.append(unseen_note(feature.name, unseen))
    return np.array([*(positions.get(key, -1) for key in found.keys), np.nan])[found.codes]
