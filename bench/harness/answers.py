"""Comparing the answers of engines, which differ in their types, row order and rounding of sums."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa


class WrongAnswer(Exception):
    pass


def check_same(label: str, left: Any, right: Any) -> None:
    """Arrow tables are compared as sets of rows with repeats, sequences item by item, the rest as values."""
    if isinstance(left, pa.Table):
        left = _sorted_rows(left)
    if isinstance(right, pa.Table):
        right = _sorted_rows(right)
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        if len(left) != len(right):
            raise WrongAnswer(f"{label}: {len(left)} items against {len(right)}")
        for index, (one, other) in enumerate(zip(left, right, strict=True)):
            check_same(f"{label}[{index}]", one, other)
    elif not _same_value(left, right):
        raise WrongAnswer(f"{label}: {left!r} against {right!r}")


def _same_value(left: Any, right: Any) -> bool:
    numbers = int | float | Decimal
    if isinstance(left, numbers) and isinstance(right, numbers) and float in (type(left), type(right)):
        return math.isclose(left, right, rel_tol=1e-9) or (math.isnan(left) and math.isnan(right))
    return bool(left == right)


def _sorted_rows(table: Any) -> list[Sequence[Any]]:
    def key(row: Sequence[Any]) -> list[str]:
        return [f"{float(v):.6e}" if isinstance(v, float | Decimal) else str(v) for v in row]

    return sorted(zip(*(column.to_pylist() for column in table.columns), strict=True), key=key)
