"""A user's frame as an Arrow stream, with none of its values changed on the way."""

import datetime
from collections.abc import Iterator
from typing import Any

from skipstone._errors import InvalidInputError


def stream_of(frame: Any) -> object:
    if not hasattr(frame, "__arrow_c_stream__"):
        raise InvalidInputError(
            f"A {type(frame).__name__} is no Arrow stream. Pass a frame of pandas, Polars or pyarrow"
        )
    if type(frame).__module__.partition(".")[0] == "pandas" and hasattr(frame, "columns"):
        for name, column in frame.items():
            _check_pandas_column(str(name), column)
        frame = _without_row_numbers(frame)
    return frame.__arrow_c_stream__()


def _without_row_numbers(frame: Any) -> Any:
    """pandas would store the row numbers that a filter leaves as a column, __index_level_0__."""
    is_numbering = frame.index.names == [None] and frame.index.dtype.kind in "iu"
    return frame.reset_index(drop=True) if is_numbering else frame


def _check_pandas_column(name: str, column: Any) -> None:
    """pyarrow gives a column of objects the type of its first time, and cuts the others to fit."""
    import pandas as pd
    import pyarrow as pa

    if isinstance(column.dtype, pd.PeriodDtype):
        raise InvalidInputError(f"Column {name} holds periods, which Iceberg lacks. Use dt.to_timestamp()")
    timeless = ("string", "bytes", "integer", "floating", "boolean", "decimal", "empty")
    if column.dtype != object or pd.api.types.infer_dtype(column) in timeless:
        return
    arrow_type = pa.infer_type(column.to_numpy(), from_pandas=True)
    if not _has_times(arrow_type):
        return
    for given, kept in _leaves(column.tolist(), pa.array(column, from_pandas=True).to_pylist()):
        if isinstance(given, datetime.date | datetime.time) and given is not pd.NaT and given != kept:
            raise InvalidInputError(
                f"Column {name}: {given} would be stored as {kept}. Give the column one type first"
            )


def _has_times(arrow_type: Any) -> bool:
    import pyarrow as pa

    children = (arrow_type.field(i).type for i in range(arrow_type.num_fields))
    return bool(pa.types.is_temporal(arrow_type)) or any(map(_has_times, children))


def _leaves(given: Any, kept: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(kept, dict) and isinstance(given, dict):
        for key, value in kept.items():
            yield from _leaves(given.get(key), value)
    elif isinstance(kept, list):
        for pair in zip(given, kept, strict=True):
            yield from _leaves(*pair)
    else:
        yield given, kept
