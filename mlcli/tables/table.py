"""A training table: features as one matrix, the target, and a record of every decision."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from mlcli.arrays import Floats, Ints, Matrix, is_sparse
from mlcli.errors import InputError
from mlcli.messages import Note, quote, quoted
from mlcli.tables.dates import read_times
from mlcli.tables.decision import Decision
from mlcli.tables.dependence import Identifier, clues_among, find_dates, find_identifiers, read_groups
from mlcli.tables.features import read_features
from mlcli.tables.formats import Data, read_sheet
from mlcli.tables.matrix import count_missing, extremes
from mlcli.tables.roles import Declarations, Roles
from mlcli.tables.schema import Schema
from mlcli.tables.sheet import Column, Hints, Sheet, Texts
from mlcli.tables.source import ReadOptions, Source
from mlcli.tables.target import WrongTargetType, read_target
from mlcli.tables.target_candidates import Candidates
from mlcli.tables.target_choice import GIVEN, LAST, choose_target, likely_position

__all__ = ["Roles", "Table", "WrongTargetType", "describe_columns", "read_table"]

_TOTAL = re.compile(r"(?i)(?:(?:grand )?totals?|sum|average|mean|合计|总计|平均值?)[:：]?")


@dataclass(frozen=True)
class Table:
    source: Source
    format: str
    schema: Schema
    # Rows by features. A cell is a number, an index into a feature's categories or into `texts`, or NaN.
    values: Matrix
    target: Ints | Floats  # indices into schema.labels, or numbers
    rows: Ints  # row numbers in the file
    texts: Sequence[str] = ()
    groups: Ints | None = None
    group_column: Column | None = None
    time_column: str | None = None
    times: Floats | None = None
    target_chosen: str = GIVEN
    other_targets: tuple[str, ...] = ()
    ignored: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    clues: Sheet | None = None  # the columns that may be identifiers or dates

    @cached_property
    def identifiers(self) -> dict[str, Identifier]:
        """Columns that may name people or things, and whose values repeat."""
        return dict(find_identifiers(self.clues)) if self.clues else {}

    @cached_property
    def dates(self) -> dict[str, Floats]:
        """Columns that may put the rows in order of time, with NaN for a missing value."""
        return dict(find_dates(self.clues)) if self.clues else {}

    @cached_property
    def missing_counts(self) -> dict[str, int]:
        """For the features that have missing values."""
        counts = count_missing(self.values)
        return {self.schema.features[at].name: int(counts[at]) for at in np.flatnonzero(counts)}

    def without_feature(self, name: str, reason: str) -> "Table":
        kept = [at for at, feature in enumerate(self.schema.features) if feature.name != name]
        if len(kept) in (0, len(self.schema.features)):
            return self
        return replace(
            self,
            schema=replace(self.schema, features=tuple(self.schema.features[at] for at in kept)),
            values=self.values[:, kept] if is_sparse(self.values) else self.values.take(kept, axis=1),
            ignored=self.ignored | {name: reason},
            decisions=[each for each in self.decisions if each.subject != f"type of {name}"],
        )


def read_table(data: Data, options: ReadOptions, roles: Roles) -> Table:
    hints = Hints(roles.verbatim, partial(likely_position, wanted=roles.target), roles.target)
    source, sheet = read_sheet(data, options, hints)
    return _interpret(source, _without_totals(sheet), roles)


def _without_totals(sheet: Sheet) -> Sheet:
    """A last row headed Total is no example, even where its cells would pass for one."""
    first = next((column for column in sheet.dense.values() if not column.is_empty()), None)
    if first is None or first.declared or not isinstance(cells := first.cells, Texts):
        return sheet
    heading = cells.distinct[cells.codes[-1]]
    if not _TOTAL.fullmatch(heading) or cells.counts[cells.codes[-1]] > 1 or len(cells) < 4:
        return sheet
    note = Note(code="total-row", text=f"The last row, {quote(heading)}, is left out.")
    return _without_totals(replace(sheet.take(sheet.rows < sheet.rows[-1]), notes=[*sheet.notes, note]))


def _interpret(source: Source, sheet: Sheet, roles: Roles) -> Table:
    if len(sheet.columns) < 2:
        raise InputError(
            f"{sheet.name} has one column, {quote(sheet.names[0])}, but needs features and a target. "
            "If it has more, name the separator with --sep."
        )
    declared = Declarations.find(sheet, roles)
    candidates = Candidates(sheet, declared, roles.target_type)
    choice = choose_target(candidates, roles.target)
    advise = partial(candidates.advise, choice.at)
    target = read_target(
        sheet, choice.at, candidates.spread(choice.at), roles, declared, choice.how == LAST, advise
    )
    notes = sheet.notes + target.notes
    if (
        choice.how == LAST
        and choice.others
        and target.column.categories
        and sheet.has_header
        and not target.is_present.all()
    ):
        text = (
            f"The target is taken to be the last column, {quote(target.column.name)}, but it has missing "
            f"values. --target could be {quoted(choice.others, 4)}."
        )
        notes.append(Note(code="target-guessed", text=text))

    sheet = sheet.take(target.is_present)
    read = read_features(sheet, declared, choice.at)
    schema = Schema(
        tuple(sheet.names),
        sheet.has_header,
        target.column.name,
        tuple(read.features),
        target.column.categories,
        sheet.decimal,
        is_sparse=is_sparse(read.values),
        target_unit=target.column.unit,
        target_currency=target.column.currency,
        target_missing=target.column.missing,
        has_exact_labels=target.column.is_exact,
    )
    untyped = replace(declared, types={})  # a date that is also a feature still orders the rows
    others = {at: untyped.column(sheet, at) for at in sheet.dense if at != choice.at}
    group_column = None if declared.group is None else declared.column(sheet, declared.group)
    return Table(
        source,
        sheet.format,
        schema,
        read.values,
        target.values,
        sheet.rows,
        read.texts,
        groups=None if group_column is None else read_groups(sheet, group_column),
        group_column=group_column,
        time_column=None if declared.time is None else sheet.names[declared.time],
        times=None if declared.time is None else read_times(sheet, declared.column(sheet, declared.time)),
        target_chosen=choice.how,
        other_targets=choice.others,
        ignored=read.ignored,
        notes=notes + read.notes,
        decisions=[
            *sheet.decisions,
            Decision("target", schema.target, choice.how, "--target COLUMN"),
            *target.decisions,
            *read.decisions,
        ],
        clues=clues_among(sheet, others),
    )


def describe_columns(table: Table) -> list[dict[str, Any]]:
    """Every column of the file, in its order."""
    schema, described = table.schema, {}
    blank = dict.fromkeys(("name", "role", "type", "missing", "min", "max", "categories"))
    lowest, highest = (each.tolist() for each in extremes(table.values))
    for feature, low, high in zip(schema.features, lowest, highest):
        n_missing = table.missing_counts.get(feature.name, 0)
        column = described[feature.name] = blank | {"role": "feature", "type": "number", "missing": n_missing}
        if feature.categories is not None:
            column |= {"type": "category", "categories": len(feature.categories)}
        elif feature.is_text:
            column["type"] = "text"
        elif low <= high:
            column |= {"min": low, "max": high}
    target = described[schema.target] = blank | {"role": "target"}
    if schema.labels is None:
        target |= {"type": "number", "min": float(table.target.min()), "max": float(table.target.max())}
    else:
        target |= {"type": "class", "categories": len(schema.labels)}
    described |= {name: blank | {"role": "left out", "type": why} for name, why in table.ignored.items()}
    return [described[name] | {"name": name} for name in schema.columns]
