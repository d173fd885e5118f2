"""Choosing the target column, and turning its cells into classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlcli import limits
from mlcli.arrays import Ints
from mlcli.errors import InputError
from mlcli.messages import Note, count, listing, quote, quoted
from mlcli.tables.cells import GAPS, is_date, name_key, parse_number, value_key
from mlcli.tables.layout import TARGET_NAMES
from mlcli.tables.roles import REMARKS_NAME
from mlcli.tables.sheet import Column, Sheet, Texts, locate

GUESSED = "the last column"


@dataclass(frozen=True)
class Values:
    """A column's distinct values after spellings are merged. `codes` index them, with -1 for a gap."""

    keys: list[str]
    spellings: list[list[str]]  # the commonest first
    codes: Ints

    @property
    def names(self) -> list[str]:
        return [spellings[0] for spellings in self.spellings]

    def merged(self) -> str:
        return listing((" = ".join(map(quote, group[:4])) for group in self.spellings if len(group) > 1), 3)


def merge_spellings(cells: Texts) -> Values:
    """Values in numeric order when all are numbers, else in the order of their text."""
    groups: dict[str, list[int]] = {}
    for code in np.argsort(-cells.counts, kind="stable").tolist():
        if cells.distinct[code] not in GAPS:
            groups.setdefault(value_key(cells.distinct[code]), []).append(code)
    numbers = {key: parse_number(key, ".") for key in groups}
    if None in numbers.values():
        keys = sorted(groups, key=lambda key: cells.distinct[groups[key][0]])
    else:
        keys = sorted(groups, key=lambda key: numbers[key] or 0)
    recode = np.full(len(cells.distinct), -1)
    for position, key in enumerate(keys):
        recode[groups[key]] = position
    spellings = [list(dict.fromkeys(cells.distinct[code] for code in groups[key])) for key in keys]
    return Values(keys, spellings, recode[cells.codes])


def named_target(names: Sequence[str], wanted: str | None) -> int | None:
    """The column that the user or its own name marks as the target."""
    if wanted is not None:
        return locate(wanted, names)
    marked = [at for at, name in enumerate(names) if name_key(name) in TARGET_NAMES]
    return marked[0] if len(marked) == 1 else None


def choose_target(sheet: Sheet, wanted: str | None) -> tuple[int, str]:
    """The target's index, and how it was chosen."""
    if wanted is not None:
        index, how = sheet.find(wanted, "--target"), "given"
    elif (marked := named_target(sheet.names, None)) is not None:
        index, how = marked, "by its name"
    else:
        filled = (at for at in reversed(range(len(sheet.columns))) if not sheet.columns[at].is_empty())
        index, how = next(filled, 0), GUESSED
    column = sheet.columns[index]
    if doubt := _doubt(column, is_guess=how == GUESSED):
        likely = class_columns(sheet, but=index)
        advice = (
            f"These columns look like classes: {quoted(likely)}."
            if likely
            else "No other looks like classes."
        )
        raise InputError(
            f"The target {quote(column.name)} ({how}) of {sheet.name} {doubt}. {advice} Choose with --target."
        )
    return index, how


def class_columns(sheet: Sheet, but: int) -> list[str]:
    """Names of the columns with a few repeated values, the fewest first."""
    sizes = {}
    for at, column in enumerate(sheet.columns[:500]):
        top = column.cells.codes[:300] if isinstance(column.cells, Texts) else column.cells[:300]
        if at != but and len(np.unique(top)) <= 31 and not _doubt(column, is_guess=True):
            n_values = sum(text not in GAPS for text in column.texts().distinct)
            if 2 <= n_values <= 30:
                sizes[column.name] = n_values
    return sorted(sizes, key=lambda name: sizes[name])


def _doubt(column: Column, is_guess: bool) -> str | None:
    """Why this column does not look like classes, if it does not."""
    cells = column.texts()
    present = {text: n for text, n in zip(cells.distinct, cells.counts.tolist()) if text not in GAPS}
    n_rows = sum(present.values())
    if not present:
        return "is empty"
    if is_guess and (REMARKS_NAME.fullmatch(column.name) or 2 * n_rows < len(cells)):
        return "looks like remarks"
    judged = list(present)[:2_000]
    n_values = len(present) - len(judged) + len(set(map(value_key, judged)))
    spread = f"{n_values:,} different values in {count(n_rows, 'row')}"
    rarely_repeats = 2 * n_values > n_rows and n_values >= (5 if n_values == n_rows else 10)
    numbers = [parse_number(text, "," if "," in text else ".") for text in judged]
    values = [number for number in numbers if number is not None]
    if 10 * len(values) < 9 * len(numbers):
        if all(map(is_date, judged)) and (is_guess or rarely_repeats):
            return "looks like dates"
        is_prose = 2 * sum(text.count(" ") >= 2 for text in judged) > len(judged)
        return (
            f"looks like {'remarks' if is_prose else 'an identifier'}: {spread}" if rarely_repeats else None
        )

    if not all(value.is_integer() for value in values):
        is_measured = n_values > 10 or (2 * n_values > n_rows and n_values > 2)
    elif n_values == n_rows and rarely_repeats:
        return f"looks like an identifier or a measurement: {spread}"
    else:
        # Numbered classes are of like size; a measurement thins out into values seen once or twice.
        has_tail = 10 * sum(n < 3 for n in present.values()) >= n_values
        is_trusted = column.nominal or name_key(column.name) in TARGET_NAMES
        is_spread = n_values > (10 if is_guess else 20) and has_tail
        is_measured = rarely_repeats or (not is_trusted and (is_spread or (is_guess and n_values > 30)))
    return f"looks like a measurement: {spread}" if is_measured else None


def read_classes(sheet: Sheet, column: Column) -> tuple[Values, list[Note]]:
    """The classes of a target column, with notes on merged spellings and missing labels."""
    cells = column.texts()
    classes = merge_spellings(cells) if len(cells.distinct) <= 20 * limits.CLASSES else None
    if classes is None or len(classes.keys) > limits.CLASSES:
        found = len(classes.keys if classes else cells.distinct)
        raise InputError(
            f"The target {quote(column.name)} of {sheet.name} has {found:,} classes; "
            f"the limit is {limits.CLASSES:,}. Merge rare classes, or choose another with --target."
        )
    notes = []
    if merged := classes.merged():
        notes.append(Note(code="merged-labels", text=f"Labels are read as one class: {merged}."))
    if len(unlabelled := sheet.rows[classes.codes < 0]):
        text = (
            f"{count(len(unlabelled), 'row')} of {sheet.name} without a label left out: "
            f"row {listing(map(str, unlabelled), 5)}."
        )
        notes.append(Note(code="unlabelled-rows", text=text))
    return classes, notes
