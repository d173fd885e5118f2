"""A training table: features as one matrix, the classes, and a record of every decision."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mlcli import limits
from mlcli.arrays import Floats, Ints
from mlcli.errors import InputError
from mlcli.messages import Note, count, listing, quote, quoted
from mlcli.parallel import parallel_map, spans
from mlcli.tables.formats import Data, read_sheet
from mlcli.tables.labels import (
    GUESSED,
    choose_target,
    class_columns,
    merge_spellings,
    named_target,
    read_classes,
)
from mlcli.tables.numbers import has_percent, read_numbers
from mlcli.tables.roles import Kind, judge_numbers, judge_text
from mlcli.tables.sheet import Column, Hints, Sheet, Texts, locate
from mlcli.tables.source import ReadOptions, Source

_TOTAL = re.compile(r"(?i)(?:(?:grand )?totals?|sum|average|mean|合计|总计|平均值?)[:：]?")


@dataclass(frozen=True)
class Feature:
    """A numeric column, or a text column whose matrix values index `categories`."""

    name: str
    categories: tuple[str, ...] | None = None
    unit: str = ""  # a suffix such as kg or %


@dataclass(frozen=True)
class Schema:
    """All that is needed to read new rows as the training rows were read."""

    columns: tuple[str, ...]
    has_header: bool
    target: str
    features: tuple[Feature, ...]
    labels: tuple[str, ...]
    decimal: str | None = None


@dataclass(frozen=True)
class Roles:
    """The user's say in what each column is for."""

    target: str | None = None
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    group: str | None = None


@dataclass(frozen=True)
class Table:
    source: Source
    format: str
    schema: Schema
    values: Floats  # rows by features, NaN for a gap
    classes: Ints  # indices into schema.labels
    rows: Ints  # row numbers in the file
    groups: Ints | None = None
    target_chosen: str = "given"
    ignored: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)


def read_table(data: Data, options: ReadOptions, roles: Roles) -> Table:
    def verbatim(names: Sequence[str]) -> list[int]:
        target = named_target(names, roles.target)
        group = locate(roles.group, names) if roles.group else None
        return [len(names) - 1 if target is None else target, *([] if group is None else [group])]

    source, sheet = read_sheet(data, options, Hints(verbatim))
    with sheet.doubting_encoding():
        return _interpret(source, _without_totals(sheet), roles)


def _without_totals(sheet: Sheet) -> Sheet:
    """A last row headed Total is no example, even where its cells would pass for one."""
    first = next((column.cells for column in sheet.columns if not column.is_empty()), None)
    if not isinstance(first, Texts) or first.counts[first.codes[-1]] > 1 or len(first) < 4:
        return sheet
    if not _TOTAL.fullmatch(heading := first.distinct[first.codes[-1]]):
        return sheet
    note = Note(code="total-row", text=f"The last row, {quote(heading)}, is left out.")
    return _without_totals(replace(sheet.take(sheet.rows < sheet.rows[-1]), notes=[*sheet.notes, note]))


def _interpret(source: Source, sheet: Sheet, roles: Roles) -> Table:
    if len(sheet.columns) < 2:
        raise InputError(
            f"{sheet.name} has one column, {quote(sheet.names[0])}, but needs features and a target. "
            "If it has more, name the separator with --sep."
        )
    target, how = choose_target(sheet, roles.target)
    classes, notes = read_classes(sheet, sheet.columns[target])
    if len(classes.keys) < 2:
        likely = class_columns(sheet, but=target)
        raise InputError(
            f"The target {quote(sheet.names[target])} of {sheet.name} has only one class, "
            f"{quote(classes.names[0])}; a classifier needs two or more. Add rows of another class, or "
            f"choose another column with --target{f': {quoted(likely)}' if likely else ''}."
        )
    if how == GUESSED and sheet.has_header and (classes.codes < 0).any():
        text = f"The target is taken to be the last column, {quote(sheet.names[target])}, but it has gaps."
        if likely := class_columns(sheet, but=target):
            notes.append(Note(code="target-guessed", text=f"{text} --target could be {quoted(likely, 4)}."))
    labelled = classes.codes >= 0
    sheet = sheet if labelled.all() else sheet.take(labelled)

    group = sheet.find(roles.group, "--group") if roles.group else None
    features, columns, ignored = _read_features(sheet, roles, target, group, notes)
    _check_width(sheet, features)
    return Table(
        source,
        sheet.format,
        Schema(
            tuple(sheet.names),
            sheet.has_header,
            sheet.names[target],
            tuple(features),
            tuple(classes.names),
            sheet.decimal,
        ),
        values=stack(columns),
        classes=classes.codes[labelled],
        rows=sheet.rows,
        groups=None if group is None else _read_groups(sheet, sheet.columns[group]),
        target_chosen=how,
        ignored=ignored,
        notes=sheet.notes + notes,
    )


def stack(columns: Sequence[Floats | Ints]) -> Floats:
    """Columns as a row-major matrix, copied in blocks that stay in the processor's cache."""
    matrix = np.empty((len(columns[0]), len(columns)))

    def copy(rows: slice) -> None:
        for part in spans(len(columns), 32):
            matrix[rows, part] = np.array([column[rows] for column in columns[part]], dtype=float).T

    parallel_map(copy, spans(len(matrix), 4096))
    return matrix


def _read_features(
    sheet: Sheet, roles: Roles, target: int, group: int | None, notes: list[Note]
) -> tuple[list[Feature], list[Floats | Ints], dict[str, str]]:
    wanted = _find_all(sheet, roles.features, "--features")
    unwanted = _find_all(sheet, roles.ignore, "--ignore")
    for option, clashing in (("--features", wanted), ("--ignore", unwanted), ("--group", {group})):
        if target in clashing:
            raise InputError(
                f"{quote(sheet.names[target])} is the target, so it cannot be in {option}. "
                "Choose another target with --target."
            )
    for at in wanted & {*unwanted, group}:
        option = "--group" if at == group else "--ignore"
        raise InputError(f"{quote(sheet.names[at])} is in both --features and {option}. Leave it out of one.")

    read: dict[int, tuple[Feature, Floats | Ints]] = {}
    reasons: dict[int, str] = {}
    for at, column in enumerate(sheet.columns):
        if at == target:
            continue
        if at == group or at in unwanted or (wanted and at not in wanted):
            reasons[at] = "groups" if at == group else "--ignore" if at in unwanted else "not in --features"
            continue
        verdict = judge_text(column)
        kind = verdict.kind
        if kind is Kind.NUMBER:
            values = read_numbers(sheet, column, verdict.unit)
            read[at] = Feature(column.name, unit=verdict.unit or "%" * has_percent(column)), values
            kind = judge_numbers(column.name, values, is_unnamed=at == 0 and starts_with_index(sheet))
        elif kind is Kind.CATEGORY or (wanted and kind is not Kind.EMPTY):
            read[at] = _read_categories(sheet, column, notes)
        if kind not in (Kind.NUMBER, Kind.CATEGORY) and not (wanted and at in read):
            reasons[at] = str(kind)

    kept = [at for at in read if at not in reasons] or [at for at in read if reasons[at] == Kind.ROW_NUMBER]
    ignored = {sheet.columns[at].name: reason for at, reason in reasons.items() if at not in kept}
    if not kept:
        why = listing(f"{quote(name)} ({reason})" for name, reason in ignored.items())
        raise InputError(f"{sheet.name} has no feature left. Left out: {why}. Choose some with --features.")
    return [read[at][0] for at in kept], [read[at][1] for at in kept], ignored


def starts_with_index(sheet: Sheet) -> bool:
    """pandas and R write their row labels first, under a blank name."""
    names = sheet.names
    return sheet.has_header and len(names) > 1 and names[0] == "1" and not names[1].isdecimal()


def _find_all(sheet: Sheet, given: Sequence[str], option: str) -> set[int]:
    """Each entry is one column, or several with commas between them."""
    positions = {name: at for at, name in enumerate(sheet.names)}
    entries = [entry for text in given for entry in ([text] if text in positions else text.split(","))]
    wanted = filter(None, map(str.strip, entries))
    return {positions[entry] if entry in positions else sheet.find(entry, option) for entry in wanted}


def _read_categories(sheet: Sheet, column: Column, notes: list[Note]) -> tuple[Feature, Floats]:
    cells: Texts = column.texts()
    if len(cells.distinct) > 2 * limits.COLUMNS:
        limits.check_shape(
            sheet.name, 1, len(cells.distinct), f"Leave {quote(column.name)} out with --ignore."
        )
    values = merge_spellings(cells)
    if merged := values.merged():
        notes.append(Note(code="merged-categories", text=f"In {quote(column.name)}: {merged}."))
    # Sorted by key, so that the order does not depend on which spelling is the commonest.
    position = np.append(np.argsort(np.argsort(np.array(values.keys, dtype=object))), np.nan)
    return Feature(column.name, tuple(sorted(values.keys))), position[values.codes]


def _check_width(sheet: Sheet, features: Sequence[Feature]) -> None:
    widths = {feature.name: len(feature.categories or [0]) for feature in features}
    widest = max(widths, key=lambda name: widths[name])
    advice = f"{quote(widest)} alone has {widths[widest]:,} categories; leave it out with --ignore."
    limits.check_shape(
        sheet.name, len(sheet.rows), sum(widths.values()), advice if widths[widest] > 1 else ""
    )


def _read_groups(sheet: Sheet, column: Column) -> Ints:
    groups = merge_spellings(column.texts()).codes
    if len(missing := sheet.rows[groups < 0]):
        raise InputError(
            f"--group {quote(column.name)} is blank in {count(len(missing), 'row')}, "
            f"first in row {missing[0]}. Give every row a group."
        )
    return groups
