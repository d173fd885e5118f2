"""Reading a whole column as numbers, or saying exactly which cell is not one."""

import re

import numpy as np

from mlcli import limits
from mlcli.arrays import Bools, Floats, Ints
from mlcli.errors import InputError
from mlcli.messages import count, quote
from mlcli.tables.cells import is_number_gap, parse_number, spell
from mlcli.tables.sheet import Column, Sheet, Texts


def read_numbers(sheet: Sheet, column: Column, unit: str = "") -> Floats | Ints:
    """The column's values with NaN for gaps. `unit` is a suffix, such as kg, that cells may carry."""
    values = _parse(sheet, column, column.cells, unit) if isinstance(column.cells, Texts) else column.cells
    if max(float(np.fmax.reduce(values)), -float(np.fmin.reduce(values))) > limits.MAGNITUDE:
        huge = np.abs(values.astype(float)) > limits.MAGNITUDE
        raise _bad_cell(sheet, column, huge, "is infinite or too large. Correct it, or leave it blank")
    return values


def has_percent(column: Column) -> bool:
    return isinstance(column.cells, Texts) and any(map(is_percentage, column.cells.distinct))


def percent_mismatch(is_percent: bool, is_expected: bool, largest: float) -> str | None:
    """12% is 0.12, so new values must be written as the training rows wrote them."""
    if is_percent and not is_expected:
        return "is a percentage, but the training file has plain numbers. Write it as they are"
    if is_expected and not is_percent and largest > 1:
        return "is a plain number, but the training file has percentages. Add the % sign"
    return None


def check_percent(sheet: Sheet, column: Column, values: Floats | Ints, is_expected: bool) -> None:
    is_percent = has_percent(column)
    if not (is_percent or is_expected):
        return
    if problem := percent_mismatch(is_percent, is_expected, float(np.fmax.reduce(np.abs(values)))):
        bad = column.texts().where(is_percentage) if is_percent else np.abs(values) > 1
        raise _bad_cell(sheet, column, bad, problem)


def without_unit(text: str, unit: str) -> str:
    """In any case, singular or plural."""
    if unit in ("", "%"):
        return text
    return re.sub(rf"(?i)(?<=\d) *{re.escape(unit.removesuffix('s'))}s?$", "", text)


def is_percentage(text: str) -> bool:
    return text.endswith(("%", "％"))


def _parse(sheet: Sheet, column: Column, cells: Texts, unit: str) -> Floats:
    texts = [without_unit(text, unit) for text in cells.distinct] if unit else cells.distinct
    usual = sheet.decimal or "."
    values, strays = _parse_with(texts, usual)
    if strays.any() or (sheet.decimal is None and any("," in text for text in texts)):
        other_values, other_strays = _parse_with(texts, "," if usual == "." else ".")
        if other_strays.sum() < strays.sum():
            values, strays = other_values, other_strays
        elif not strays.any() and not other_strays.any() and not sheet.comma_separated:
            problem = "could have a decimal comma or a thousands separator. Give --decimal , or --decimal "
            raise _bad_cell(sheet, column, cells.where(lambda text: "," in text), problem)
    if strays.any():
        advice = "Correct it, leave it blank, or leave the column out with --ignore"
        raise _bad_cell(sheet, column, strays[cells.codes], f"is not a number like the rest. {advice}")

    percent = np.array(list(map(is_percentage, texts)))
    if percent.any() and (bare := ~percent & (np.abs(values) > 1)).any():
        rare = min(bare[cells.codes], percent[cells.codes], key=np.count_nonzero)
        raise _bad_cell(sheet, column, rare, "mixes percentages with plain numbers. Write them all one way")
    return values[cells.codes]


def _parse_with(texts: list[str], decimal: str) -> tuple[Floats, Bools]:
    values = np.array([parse_number(text, decimal) for text in texts], dtype=float)
    strays = np.isnan(values)
    strays[strays] = [not is_number_gap(texts[at]) for at in np.flatnonzero(strays)]
    return values, strays


def _bad_cell(sheet: Sheet, column: Column, bad: Bools, problem: str) -> InputError:
    at, cells = int(bad.argmax()), column.cells
    value = cells.distinct[cells.codes[at]] if isinstance(cells, Texts) else spell(float(cells[at]))
    others = f" ({count(int(bad.sum()) - 1, 'more cell')} too)" if bad.sum() > 1 else ""
    header = (
        " If this row is the header, give --header." if sheet.rows[at] == 1 and not sheet.has_header else ""
    )
    return InputError(
        f"{sheet.name}, row {sheet.rows[at]}, column {quote(column.name)}: "
        f"{quote(value)}{others} {problem}.{header}"
    )
