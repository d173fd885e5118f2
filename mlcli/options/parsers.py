"""Turning an option's value, typed on the command line or given in TOML or Python, into its own type.

A parser raises ValueError with a phrase that completes "OPTION must be ...".
"""

import codecs
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import chain
from numbers import Real
from typing import Any

from mlcli.learners.kernel_names import KERNELS
from mlcli.messages import did_you_mean

Parser = Callable[[Any], Any]

METRICS = ("euclidean", "manhattan", "chebyshev", "cosine")
SOLVERS = ("auto", "libsvm", "fast")
# Commas separate values, except inside the path of a user's kernel.
_ENTRY = re.compile(rf"(?!(?:{'|'.join(KERNELS)}) *,)[^,\s].*?\.py:\w+|[^,\s][^,]*(?<!\s)")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}


class Unlisted(ValueError):
    """A value that is none of the choices, with the closest if one is close."""

    def __init__(self, choices: tuple[str, ...], value: Any) -> None:
        super().__init__(f"{', '.join(choices[:-1])} or {choices[-1]}")
        self.hint = did_you_mean(str(value), choices)


def flag(value: Any) -> bool:
    if isinstance(value, bool):
        return value
    raise ValueError("true or false")


def text(value: Any) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, bool) or not isinstance(value, str | int) or value == "" or "\0" in str(value):
        raise ValueError("a name")
    return str(value)


def number(value: Any) -> float:
    try:
        if isinstance(value, str | Real) and not isinstance(value, bool) and abs(float(value)) <= 1e100:
            return float(value)
    except (ValueError, OverflowError):
        pass
    raise ValueError("a finite number, written with a decimal point")


def positive(value: Any) -> float:
    if number(value) < 1e-100:
        raise ValueError("a number above 0, written with a decimal point")
    return number(value)


def not_negative(value: Any) -> float:
    if number(value) < 0:
        raise ValueError("a number from 0 up, written with a decimal point")
    return number(value)


def whole(least: int, most: int = 2**31 - 1) -> Parser:
    def parse(value: Any) -> int:
        try:
            if number(value).is_integer() and least <= number(value) <= most:
                return int(number(value))
        except ValueError:
            pass
        raise ValueError(f"a whole number from {least}" + (" up" if most == 2**31 - 1 else f" to {most:,}"))

    return parse


def one_of(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if (choice := str(value).strip().lower().replace("_", "-")) in choices:
            return choice
        raise Unlisted(choices, value)

    return parse


def gamma(value: Any) -> float | str:
    try:
        return value if value in ("scale", "auto") else positive(value)
    except ValueError as error:
        raise ValueError(f"scale, auto or {error}") from None


def kernel(value: Any) -> str:
    name = str(value).strip()
    if re.fullmatch(r"[^\0]+\.py:\w+", name):
        return name
    if (name := name.lower().replace("polynomial", "poly").replace("é", "e")) in KERNELS:
        return name
    raise Unlisted((*KERNELS, "FILE.py:FUNCTION"), value)


def test_size(value: Any) -> float | int:
    is_percent = isinstance(value, str) and value.endswith("%")
    size = number(value[:-1]) / 100 if is_percent else number(value)
    if 0 < size < 1 or (size > 1 and size.is_integer() and not is_percent):
        return size if size < 1 else int(size)
    raise ValueError("a share between 0 and 1, such as 0.2, or a number of rows")


def column_type(value: Any) -> str:
    column, _, kind = text(value).rpartition("=")
    if not column.strip() or kind.strip().lower() not in ("number", "category", "text"):
        raise ValueError("COLUMN=number, COLUMN=category or COLUMN=text")
    return f"{column.strip()}={kind.strip().lower()}"


def cell(value: Any) -> str:
    """The text of a cell, such as a label. TOML and Python may give it as a number or a truth value."""
    if isinstance(value, Real):
        return str(value).removesuffix(".0")
    return text(value)


def threshold(value: Any) -> str:
    """`0.3`, `recall=0.8`, `precision=0.5` or `f1`."""
    rule = str(value).lower().replace(" ", "").replace("sensitivity", "recall")
    goal, _, level = rule.rpartition("=")
    with suppress(ValueError):
        share = number(level[:-1]) / 100 if level.endswith("%") else number(level)
        if goal in ("recall", "precision") and 0 < share <= 1:
            return f"{goal}={share}"
        if not goal and 0 < share < 1:
            return str(share)
    if rule == "f1":
        return rule
    raise ValueError("a probability such as 0.3, or recall=0.8, precision=0.5 or f1 (the best possible is 1)")


def separator(value: Any) -> str:
    mark = _SEPARATOR_NAMES.get(text(value).lower(), text(value))
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
        raise ValueError("one character, tab or space")
    return mark


def decimal(value: Any) -> str:
    if value in (".", ","):
        return value
    raise ValueError('"." or ","')


def jobs(value: Any) -> int:
    """-1 means all cores, as it does in scikit-learn."""
    return -1 if value in (-1, "-1") else whole(1)(value)


def encoding(value: Any) -> str:
    try:
        codecs.lookup(text(value))
    except LookupError:
        raise ValueError("an encoding that Python knows, such as utf-8, gbk or cp1252") from None
    return text(value)


def point(value: Any) -> str:
    """A query as its text: cells with commas between them."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return str(value)
    cells = (
        "" if each is None or (isinstance(each, float) and math.isnan(each)) else str(each) for each in value
    )
    return ",".join(f'"{each}"' if "," in each else each for each in cells)


def entries(value: Any, split: bool) -> list[Any]:
    """One value or several as a list. With `split`, the text "0.3,3" is two."""
    if isinstance(value, Mapping):  # type={"zip": "category"}
        return [f"{key}={cell(each)}" for key, group in value.items() for each in entries(group, False)]
    given = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    if not split:
        return given
    parts = (_ENTRY.findall(entry) or [entry] if isinstance(entry, str) else [entry] for entry in given)
    return list(chain.from_iterable(parts))
