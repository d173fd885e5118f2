"""Choosing the target column when the user names none, or asking which it is.

The last column is taken only when none of the rules here speaks against it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from mlcli.errors import InputError
from mlcli.messages import quote, quoted
from mlcli.tables import names
from mlcli.tables.columns import count_words
from mlcli.tables.names import suggests
from mlcli.tables.sheet import Sheet, Texts, locate
from mlcli.tables.target import FEW_CLASSES, Shape
from mlcli.tables.target_candidates import MOST_OFFERED, Candidates

GIVEN, BY_NAME, LAST = "given", "by its name", "the last column"


@dataclass(frozen=True)
class Choice:
    at: int
    how: str
    others: tuple[str, ...] = ()  # other likely columns, if it is a guess


def likely_position(header: Sequence[str], wanted: str | None) -> int | None:
    """Where the target probably is, by the names alone."""
    if wanted is not None:
        return locate(wanted, header)
    marked = _named_targets(header)
    return marked[0] if len(marked) == 1 else len(header) - 1


def choose_target(candidates: Candidates, wanted: str | None) -> Choice:
    sheet, declared = candidates.sheet, candidates.declared
    if wanted is not None:
        if locate(wanted, sheet.names) is None:
            _ask_if_transposed(sheet, wanted)
        choice = Choice(sheet.find(wanted, "--target"), GIVEN)
    elif sheet.target is not None:
        choice = Choice(sheet.names.index(sheet.target), BY_NAME)
    else:
        choice = _guess(candidates)
    if option := "--features" if choice.at in declared.features else declared.option_against(choice.at):
        raise InputError(
            f"{quote(sheet.names[choice.at])} is the target, so it cannot be in {option}. "
            "Choose another target with --target."
        )
    return choice


def _guess(candidates: Candidates) -> Choice:
    last = _last_column(candidates)
    if choice := _by_target_name(candidates, last):
        return choice
    _ask_if_transposed(candidates.sheet)
    if choice := _label_of_texts(candidates, last) or _by_outcome_name(candidates, last):
        return choice
    for ask in (
        _ask_if_unusable,
        _ask_if_left_blank,
        _ask_if_beside_an_amount,
        _ask_if_measured,
        _ask_if_in_a_series,
    ):
        ask(candidates, last)
    is_alone = candidates.spread(last).shape is Shape.MEASUREMENT and (
        candidates.needed or not candidates.classes
    )
    is_evident = candidates.is_named_as_answer(last) or is_alone
    return Choice(last, LAST, () if is_evident else candidates.likely(but=last))


def _last_column(candidates: Candidates) -> int:
    """Empty columns, and those with another job such as --ignore, give way to the one before them."""
    columns = candidates.sheet.columns
    filled = (at for at in reversed(range(len(columns))) if not columns[at].is_empty())
    last = next(filled, 0)
    return last if candidates.is_free(last) else next(filter(candidates.is_free, filled), last)


def _named_targets(header: Sequence[str]) -> list[int]:
    return [at for at, name in enumerate(header) if name.casefold().strip("_") in names.TARGETS]


def _by_target_name(candidates: Candidates, last: int) -> Choice | None:
    header = candidates.sheet.names
    marked = _named_targets(header)
    marked = list(filter(candidates.is_free, marked)) or [at for at in marked if at > last]
    if len(marked) > 1 and last not in marked:
        raise _question(candidates, "several columns are named like a target", marked)
    if len(marked) != 1:
        return None
    # Beside "survived", a column "class" inside the table is the class of a ticket.
    if 0 < marked[0] < last and header[marked[0]].casefold() == "class" and candidates.outcomes:
        raise _question(
            candidates, f"{quote(header[marked[0]])} may be a feature", [*candidates.outcomes, *marked]
        )
    return Choice(marked[0], BY_NAME)


def _label_of_texts(candidates: Candidates, last: int) -> Choice | None:
    """Messages often have their label first."""
    if not candidates.flaw(last) or len(candidates.classes) != 1:
        return None
    others = [at for at in candidates.sheet.dense if at not in candidates.classes]
    cells = (candidates.column(at).cells for at in others)
    has_text = any(isinstance(each, Texts) and count_words(each) > 1 for each in cells)
    if has_text and all(map(candidates.flaw, filter(candidates.is_free, others))):
        return Choice(candidates.classes[0], "the only column of classes")
    return None


def _by_outcome_name(candidates: Candidates, last: int) -> Choice | None:
    """A column such as `survived` wins, unless the last column would be as good a target."""
    flaw, spread = candidates.flaw(last), candidates.spread(last)
    if candidates.needed == "number" or (candidates.is_named_as_answer(last) and not flaw):
        return None
    if not (rivals := [at for at in candidates.outcomes if at != last]):
        return None
    is_complete = spread.n_cells == len(candidates.sheet.rows)
    is_as_good = spread.is_class_like and is_complete and 2 <= spread.n_values <= FEW_CLASSES and not flaw
    if len(rivals) > 1 or is_as_good or last in candidates.amounts:
        reason = (
            f"{quote(candidates.sheet.names[rivals[0]])} sounds like a target, but is not the last column"
        )
        raise _question(candidates, reason, rivals if flaw else [*rivals, last])
    return Choice(rivals[0], "its name suggests it", candidates.likely(but=rivals[0]))


def _ask_if_transposed(sheet: Sheet, wanted: str | None = None) -> None:
    """Tables of genes often have a row for each feature, and one more row for the class."""
    first = sheet.dense.get(0)
    if len(sheet.names) < 4 or first is None or not isinstance(cells := first.cells, Texts):
        return
    if len(cells.distinct) < len(cells):
        return
    has_class_row = _named_targets([*cells.distinct[:3], *cells.distinct[-3:]]) or wanted in cells.distinct
    # Words above the numbers, such as a row of classes, have been skipped like a row of units.
    has_words_above = any(note["code"] == "skipped-lines" for note in sheet.notes)
    lists_features = has_words_above or suggests(names.FEATURES, first.name)
    if has_class_row or (
        lists_features and _ends_a_series(sheet, len(sheet.names) - 1) and _has_numbers_only(sheet)
    ):
        raise InputError(
            f"{sheet.name} seems to have its samples in columns: {quote(first.name)} lists "
            f"{quoted(cells.distinct, 3)}. mlcli needs one row for each sample, so transpose the table. "
            "If it is right as it is, name the column to predict with --target."
        )


def _has_numbers_only(sheet: Sheet) -> bool:
    return not any(
        isinstance(column.cells, Texts) for at, column in sheet.dense.items() if 0 < at < len(sheet.names) - 1
    )


def _ask_if_unusable(candidates: Candidates, last: int) -> None:
    if flaw := candidates.flaw(last):
        raise _question(candidates, f"{_the_last(candidates, last)}, {flaw}", [])


def _ask_if_left_blank(candidates: Candidates, last: int) -> None:
    """Rows that are waiting for a prediction often have the target's column, with nothing in it."""
    for at, name in enumerate(candidates.sheet.names[last + 1 :], last + 1):
        is_spare = name.isdecimal() or suggests(names.REMARKS, name) or name.startswith("Unnamed")
        is_missed = candidates.is_named_as_answer(at) or not candidates.spread(last).is_class_like
        if is_missed and not is_spare and candidates.is_free(at) and not candidates.is_named_as_answer(last):
            raise _question(candidates, f"{_the_last(candidates, at)}, is empty", [])


def _ask_if_beside_an_amount(candidates: Candidates, last: int) -> None:
    """A house has a price, and the last column is its district. Yes and no are a likelier target."""
    if candidates.is_named_as_answer(last) or not candidates.amounts or last in candidates.amounts:
        return
    if candidates.spread(last).n_values > 2 or candidates.needed == "number":
        amount = quote(candidates.sheet.names[candidates.amounts[0]])
        reason = f"{amount} sounds more like a target than {_the_last(candidates, last)}"
        raise _question(candidates, reason, [*candidates.amounts, last])


def _ask_if_measured(candidates: Candidates, last: int) -> None:
    """The last column is a measurement, and another one looks like classes."""
    column, spread, needed = candidates.column(last), candidates.spread(last), candidates.needed
    if spread.is_class_like or "number" in (needed, column.declared):
        return
    if column.name.casefold() in names.PLAIN_ANSWERS:
        return
    is_named = candidates.is_named_as_answer(last)
    if needed == "category" and (is_named or spread.shape is Shape.MEASUREMENT):
        return  # reading it as classes succeeds, or says that it is a measurement
    if last in candidates.amounts and len(candidates.classes) > 1:
        return  # a price after several categories, of which none stands out
    if classes := candidates.classes[: MOST_OFFERED - 1]:
        reason = f"{_the_last(candidates, last)}, looks like a measurement ({spread})"
        reason += ", and other columns look like classes"
        raise _question(
            candidates,
            reason,
            [last, *classes] if is_named or last in candidates.amounts else [*classes, last],
        )


def _ask_if_in_a_series(candidates: Candidates, last: int) -> None:
    header = candidates.sheet.names
    if (
        candidates.needed == "number"
        or candidates.is_named_as_answer(last)
        or not _ends_a_series(candidates.sheet, last)
    ):
        return
    if apart := [at for at in candidates.classes if _stem(header[at]) != _stem(header[last])]:
        reason = f"{_the_last(candidates, last)}, is numbered like the features before it"
        raise _question(candidates, reason, [*apart[: MOST_OFFERED - 1], last])


def _ends_a_series(sheet: Sheet, at: int) -> bool:
    """As pixel784 follows pixel783 and pixel782."""
    three = sheet.names[max(0, at - 2) : at + 1]
    stems = set(map(_stem, three))
    return len(three) == 3 and len(stems) == 1 and stems.isdisjoint({"", *three})


def _stem(name: str) -> str:
    return name.rstrip("0123456789")


def _the_last(candidates: Candidates, last: int) -> str:
    return f"the last column, {quote(candidates.sheet.names[last])}"


def _question(candidates: Candidates, reason: str, first: Sequence[int]) -> InputError:
    sheet = candidates.sheet
    offered = list(dict.fromkeys([*(sheet.names[at] for at in first), *candidates.likely()]))[:MOST_OFFERED]
    return InputError(
        f"Which column of {sheet.name} should be predicted? mlcli cannot tell, because {reason}. "
        "Name it with --target." + (f" Likely ones are {quoted(offered)}." if offered else "")
    )
