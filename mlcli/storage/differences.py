"""What differs between two recorded runs."""

from collections.abc import Iterator
from math import isclose
from typing import Any, NamedTuple

from mlcli.experiment.result import Summary
from mlcli.messages import describe_params

RESULT_PARTS = ("labels", "models", "search", "comparison", "queries")
_SECTIONS = ("command", "settings", "versions", "data", *RESULT_PARTS)


class Difference(NamedTuple):
    key: str  # such as "model.params.C"
    first: Any
    second: Any


def differences(first: Summary, second: Summary, sections: tuple[str, ...] = _SECTIONS) -> list[Difference]:
    """Times and run IDs always differ, and are left out."""
    left, right = (dict(_leaves("", _comparable(summary, sections))) for summary in (first, second))
    return [
        Difference(key, left.get(key), right.get(key))
        for key in left | right
        if not _same(left.get(key), right.get(key))
    ]


def _comparable(summary: Any, sections: tuple[str, ...]) -> dict[str, Any]:
    parts = {section: summary.get(section) for section in sections}
    # By role, so that the result of `svc` lines up with that of `tune-c`.
    return (
        parts | dict(zip(("model", "baseline"), reversed(parts.pop("models", None) or []))) | {"models": None}
    )


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if key == "search.candidates":
        value = {f"[{describe_params(each['params'])}]": each["mean"] for each in value}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        labels = [str(item.get("label") if "support" in item else at) for at, item in enumerate(value, 1)]
        value = dict(zip(labels, value))
    if not isinstance(value, dict):
        yield key, value
        return
    for name, item in value.items():
        if name != "seconds" or not isinstance(item, float):
            yield from _leaves(f"{key}.{name}" if key else name, item)


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return isclose(first, second, rel_tol=1e-9, abs_tol=1e-12)
    return bool(first == second)
