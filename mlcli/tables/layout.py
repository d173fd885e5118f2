"""Finding the header and the first data row under titles, comments and units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from mlcli.messages import Note, count, quote
from mlcli.tables.cells import is_date, is_number, is_number_gap, name_key, parse_number, value_key
from mlcli.tables.sheet import Hints

Row = Sequence[str]

TARGET_NAMES = ("class", "label", "target", "outcome", "类别", "标签")
COMMENT_MARKS = ("#", "%", "//", "```")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-:= ]+|.*[/%°²³^].*|[kcmµμn]?(?:m|g|s|l|v|w|pa|hz|mol)|mm ?hg|in|ft|lbs?|min|h"
    r"|years?|days?|count|usd|eur|text|string|int|float|number|numeric",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    start: int  # index of the first data row
    notes: list[Note]


def sample_size(width: int) -> int:
    """How many rows are enough to judge a table of this width by."""
    return max(24, min(200, 10_000 // max(width, 1)))


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith(COMMENT_MARKS) and not is_number_gap(row[0])


def body_of(rows: Sequence[Row]) -> Sequence[Row]:
    """Rows that are very likely data: the later half of those with content."""
    filled = [row for row in rows if any(row)]
    plain = [row for row in filled if not is_comment(row)]
    plain = plain if len(plain) > 1 else filled
    return plain[len(plain) // 2 :]


def find_layout(rows: Sequence[Row], header: bool | None, hints: Hints) -> Layout:
    """Judge the top of a table, given as stripped cells. `header` is the user's word, if any."""
    columns = _Columns(rows, hints)
    full = [index for index, row in enumerate(rows) if columns.is_full(row)]
    if not full:
        full = [next((index for index, row in enumerate(rows) if any(row)), 0)]
    first_data = next((index for index in full if columns.is_data(index)), len(rows))
    above = [index for index in full if index < first_data]
    if header is False:
        above, first_data = [], next((index for index in full if not is_comment(rows[index])), full[0])
    elif header and not above:
        above = [first_data]

    if above:
        chosen = max(above, key=lambda index: _header_rank(rows, index, above, hints))
        start = chosen + 1
        while start < first_data and columns.is_caption(start):
            start += 1
        names = list(rows[chosen])
        names[0] = re.sub(r"^(?:#|//) ?(?=\w)", "", names[0])
    else:
        chosen, start, names = -1, first_data, None
        while start > 0 and columns.is_sparse_data(start - 1):
            start -= 1

    skipped = [row for index, row in enumerate(rows[:start]) if index != chosen and any(row)]
    notes = []
    if skipped:
        first = quote(" ".join(filter(None, skipped[0])), longest=40)
        text = f"Skipped {count(len(skipped), 'line')} of titles, comments or units, from {first}."
        notes.append(Note(code="skipped-lines", text=text))
    return Layout(names, start, notes)


def _header_rank(rows: Sequence[Row], index: int, above: list[int], hints: Hints) -> tuple[float, ...]:
    """Names are all different and are not units; group headings repeat or leave blanks."""
    cells = [cell for cell in rows[index] if cell]
    known = sum(name_key(cell) in hints.names for cell in cells)
    names = {cell for cell in cells if not _UNIT.fullmatch(cell)}
    is_units = len(names) <= len(set(cells)) / 2
    joins_data = all(any(row) for row in rows[index : above[-1]])
    return known, not is_units, len(set(cells)), not is_comment(cells), joins_data, -index


class _Columns:
    """What the body of the table holds in each column, and whether a row near the top agrees."""

    def __init__(self, rows: Sequence[Row], hints: Hints) -> None:
        self.rows, self.hints = rows, hints
        body = body_of(rows)
        self.width = Counter(map(len, reversed(body))).most_common(1)[0][0] if body else 0
        body = [row for row in body if len(row) >= self.width]
        self.filled = sorted(sum(map(bool, row)) for row in body)[len(body) // 2] if body else 0
        self.numeric, self.textual = list[int](), list[int]()
        for position in range(self.width):
            if cells := [row[position] for row in body if not is_number_gap(row[position])]:
                is_numeric = 2 * sum(_is_value(cell) for cell in cells) >= len(cells)
                (self.numeric if is_numeric else self.textual).append(position)
        self.seen = {at: Counter(row[at].casefold() for row in rows if at < len(row)) for at in self.textual}

    def is_full(self, row: Row) -> bool:
        """Wide enough for a header or data. R writes its header one name short."""
        if is_comment(row) and (len(row) != self.width or row[0].startswith("```")):
            return False
        return len(row) >= self.width - (self.width > 2) and 2 * sum(map(bool, row)) > self.filled

    def is_data(self, index: int) -> bool:
        row = self.rows[index]
        if len(row) < self.width or (is_comment(row) and 0 in self.numeric) or self._is_header(row):
            return False
        numbers, words, familiar = self._tally(row)
        if _is_rule(row):
            return False
        if self.numeric:
            return numbers + familiar >= max(words, 1) or not words
        return 2 * familiar >= len(self.textual) or any(map(self.is_full, self.rows[:index]))

    def is_sparse_data(self, index: int) -> bool:
        row = self.rows[index]
        numbers, words, familiar = self._tally(row)
        return len(row) > 1 and not is_comment(row) and not words and numbers + familiar > 0

    def is_caption(self, index: int) -> bool:
        """Blank, a comment, or words where numbers belong: a row between the header and the data."""
        row = self.rows[index]
        numbers, words, familiar = self._tally(row)
        is_units = words > 0 and not numbers + familiar and self.width > 1
        return _is_rule(row) or is_units or (is_comment(row) and not numbers)

    def _tally(self, row: Row) -> tuple[int, int, int]:
        """Numbers and words in the numeric columns, and text cells whose value other rows have too."""
        cells = [row[at] for at in self.numeric if at < len(row) and not is_number_gap(row[at])]
        numbers = sum(map(_is_value, cells))
        texts = [(at, row[at]) for at in self.textual if at < len(row) and row[at]]
        familiar = sum(
            self.seen[at][text.casefold()] > 1 or value_key(text) in self.hints.categories
            for at, text in texts
        )
        return numbers, len(cells) - numbers, familiar

    def _is_header(self, row: Row) -> bool:
        """Headers that the types do not give away: known names, or numbers such as years or 0, 1, 2."""
        words = [name_key(cell) for cell in row if cell and not _is_value(cell)]
        if 2 * sum(word in self.hints.names for word in words) > len(words):
            return True
        numbers, strays, familiar = self._tally(row)
        if familiar or not numbers or row is not next(filter(self.is_full, self.rows)):
            return False
        values = [value for cell in row if (value := parse_number(cell, ".")) is not None]
        if not words:
            return len(values) > 3 and [cell for cell in row if cell] == list(map(str, range(len(values))))
        steps = {round(after - before, 6) for before, after in pairwise(values)}
        is_series = len(values) > 2 and (min(steps) > 0 or max(steps) < 0)
        is_odd_one_out = len(self.rows) > 20 and any(len(seen) < 12 for seen in self.seen.values())
        is_named = any(word in TARGET_NAMES for word in words)
        return is_named or (is_series and (strays > 0 or (is_odd_one_out and len(steps) == 1)))


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_rule(row: Row) -> bool:
    """Blank, or only dashes: the line under a Markdown header, or a units row that gives none."""
    return all(re.fullmatch(r"[-:= ]*", cell) for cell in row)
