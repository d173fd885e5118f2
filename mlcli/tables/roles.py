"""What a column is: numbers, categories, or something that a model should not learn from."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from mlcli.arrays import Floats, Ints
from mlcli.tables.cells import GAPS, is_date, is_number, is_number_gap
from mlcli.tables.sheet import Column, Texts


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    EMPTY = "empty"
    ROW_NUMBER = "row number"
    IDENTIFIER = "identifier"
    FREE_TEXT = "free text"
    DATE = "date"


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    unit: str = ""


_JUDGED_CELLS = 1_000
_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uid|uuid|idx)$|^id[\W_]|^(?:index|unnamed: 0|row name|#|no\.?)$"
    r"|(?:row|user|customer|client|patient|subject|student|employee|member|order|sample|person)id$)"
    r"|[a-z](?:Id|ID)$|编号|序号|学号|工号"
)
# These mark an identifier only where the values hardly ever repeat.
_SERIAL_NAME = re.compile(r"(?i)(?:number|[\W_]no\.?|phone|^mrn|^ssn|serial|name|姓名)$")
REMARKS_NAME = re.compile(r"(?i)notes?|remarks?|comments?|备注")
_DATE_NAME = re.compile(r"(?i)(?:^|[\W_])(?:date|timestamp)(?:$|[\W_])|日期")
_MEASURED = re.compile(r"[<>~≈$€£]? ?[-+]?\d[\d.,]*( ?(?:[^\W\d]{1,8}(?:[/ ]\w{1,4})?|°\w?))?")
_BAND = re.compile(r"(?i)\d+ ?\+|[<>≤≥]=? ?\d+|\d+ ?- ?\d+|\d* ?(?:or )?more")


def judge_text(column: Column) -> Verdict:
    """Numbers, however dressed, or one of the kinds of text. Stray words do not make a column text."""
    cells = column.cells
    if column.is_empty():
        return Verdict(Kind.EMPTY)
    if column.nominal:
        return Verdict(Kind.CATEGORY)
    if not isinstance(cells, Texts):
        return Verdict(Kind.NUMBER)

    counts = cells.counts
    step = max(1, len(cells.distinct) // _JUDGED_CELLS)
    present = {text: int(n) for text, n in zip(cells.distinct[::step], counts[::step]) if text not in GAPS}
    words = {text: n for text, n in present.items() if not is_number(text) and not is_number_gap(text)}
    numbers = {text: n for text, n in present.items() if text not in words and not is_number_gap(text)}
    if _are_numbers(numbers, words):
        return Verdict(Kind.NUMBER)
    if 2 * sum(n for text, n in words.items() if is_date(text)) > sum(present.values()):
        return Verdict(Kind.DATE)
    if REMARKS_NAME.fullmatch(column.name):
        return Verdict(Kind.FREE_TEXT)
    if unit := _common_unit(words):
        return Verdict(Kind.NUMBER, unit)

    n_distinct, n_cells = len(present) * step, sum(present.values()) * step
    is_prose = sum(text.count(" ") >= 3 or len(text) > 50 for text in present) > len(present) / 2
    is_named = _ID_NAME.search(column.name) or _SERIAL_NAME.search(column.name)
    is_unique = n_distinct == n_cells >= (3 if is_named else 8) or (
        n_distinct > 20 and n_distinct > n_cells / (5 if is_prose else 2)
    )
    if is_unique or (n_distinct > 20 and _ID_NAME.search(column.name)):
        return Verdict(Kind.FREE_TEXT if is_prose else Kind.IDENTIFIER)
    return Verdict(Kind.CATEGORY)


def _common_unit(words: dict[str, int]) -> str:
    """The unit that most cells put after a number, if they are not codes such as 3G or 11th."""
    counts: Counter[str] = Counter()
    for word, n in words.items():
        if (match := _MEASURED.fullmatch(word)) and match[1]:
            counts[match[1].casefold()] += n
    if not counts:
        return ""
    unit, n_with_it = counts.most_common(1)[0]
    is_varied = len(words) > (2 if unit.startswith(" ") else 5)
    return unit.strip() if is_varied and n_with_it > 0.6 * sum(words.values()) and unit != "th" else ""


def _are_numbers(numbers: dict[str, int], words: dict[str, int]) -> bool:
    n_numbers, n_words = sum(numbers.values()), sum(words.values())
    if not numbers or not words:
        return bool(numbers)
    is_common = n_words >= (n_numbers + n_words) / 4 and min(words.values()) >= 3 and len(words) > 1
    if len(numbers) <= 12 and (is_common or all(map(_BAND.fullmatch, words))):
        return False  # a scale such as 0, 1, 2, 3+, or playing cards
    codes = [word for word in words if not _MEASURED.fullmatch(word)]
    if len(codes) > 10 and n_words > (n_numbers + n_words) / 10:
        return False  # ticket numbers, some with letters
    return n_numbers >= n_words or len(numbers) >= 10 * len(words)


def judge_numbers(name: str, values: Floats | Ints, is_unnamed: bool = False) -> Kind:
    """Whole numbers may count or name the rows instead of measuring them."""
    top = values[:_JUDGED_CELLS]
    top = top[~np.isnan(top)]
    if len(top) < 3 or (top != np.round(top)).any():
        return Kind.NUMBER
    is_id, is_day = _ID_NAME.search(name), _DATE_NAME.search(name)
    n_distinct = len(pd.unique(top))
    if is_day and top.min() > 19000000:
        return Kind.DATE
    if not is_id and 4 * n_distinct < min(len(top), 100):
        return Kind.NUMBER
    if _counts_rows(top, values):
        return Kind.ROW_NUMBER
    is_serial = _SERIAL_NAME.search(name) and n_distinct > max(20, 0.9 * len(top))
    if is_serial or (n_distinct == len(top) and (is_id or is_unnamed)):
        return Kind.IDENTIFIER
    return Kind.IDENTIFIER if is_id and len(pd.unique(values)) > 20 else Kind.NUMBER


def _counts_rows(top: Floats | Ints, values: Floats | Ints) -> bool:
    """1, 2, 3 in order or, in a table long enough to rule out chance, shuffled or with rows removed."""
    steps = np.diff(top.astype(float))
    if len(top) < 20:
        return len(top) >= 10 and bool((steps == 1).all())
    if (np.abs(steps) == 1).mean() >= 0.9 and abs(np.sign(steps).mean()) >= 0.8:
        return True
    if len(pd.unique(top)) < len(top):
        return False
    present = values[~np.isnan(values)]
    span = float(present.max()) - float(present.min())
    is_dense = span < (1.2 if len(present) < 50 else 2 if len(present) < 200 else 5) * len(present)
    return is_dense and len(pd.unique(present)) == len(present)
