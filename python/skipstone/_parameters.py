"""Python's values as parameters of a statement: each is its text and its SQL type."""

import datetime
import decimal
import json
import numbers
import os
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from skipstone._errors import InvalidInputError

Parameters = Sequence[object] | Mapping[str, object]

MAX_NESTING = 64
MAX_DECIMAL_DIGITS = 38


def to_json(parameters: Parameters) -> str:
    if isinstance(parameters, str | bytes):
        raise InvalidInputError("Parameters come in a list or a dict, even a single one")
    if isinstance(parameters, Mapping):
        described = [{"name": name, **_described(value)} for name, value in parameters.items()]
    else:
        described = [_described(value) for value in parameters]
    return json.dumps(described, ensure_ascii=False)


def _described(value: Any, depth: int = 0) -> dict[str, object]:
    if depth > MAX_NESTING:
        raise InvalidInputError(f"A parameter nests at most {MAX_NESTING} lists deep")
    # NumPy's own tolist() makes integers of nanosecond times.
    if getattr(getattr(value, "dtype", None), "kind", "") in ("M", "m") and hasattr(value, "astype"):
        if getattr(value, "ndim", 0) > 0:
            return {"value": [_described(item, depth + 1) for item in value]}
        if value.dtype.kind == "M":
            return {"value": None if value != value else str(value.astype("M8[ns]")), "type": "TIMESTAMP_NS"}
        value = value.astype("m8[us]")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | set | frozenset):
        return {"value": [_described(item, depth + 1) for item in value]}
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return {"value": None}
    text, sql_type = _scalar(value)
    return {"value": text, "type": sql_type}


def _scalar(value: Any) -> tuple[str, str]:
    match value:
        case str():
            return value, ""
        case os.PathLike():
            return os.fspath(value), ""
        case bool():
            return str(value), "BOOLEAN"
        case numbers.Integral():
            return str(int(value)), "BIGINT" if -(2**63) <= int(value) < 2**63 else "HUGEINT"
        case float():
            return repr(value), "DOUBLE"
        case decimal.Decimal():
            return _decimal(value)
        case bytes() | bytearray():
            return "".join(f"\\x{byte:02X}" for byte in value), "BLOB"
        case datetime.datetime() if value.utcoffset() is not None:
            return value.astimezone(datetime.timezone.utc).isoformat(), "TIMESTAMPTZ"
        case datetime.datetime():
            return value.isoformat(), "TIMESTAMP_NS" if getattr(value, "nanosecond", 0) else "TIMESTAMP"
        case datetime.date():
            return value.isoformat(), "DATE"
        case datetime.time():
            return value.isoformat(), "TIME" if value.utcoffset() is None else "TIMETZ"
        case datetime.timedelta():
            return f"{value.days} days {value.seconds} seconds {value.microseconds} microseconds", "INTERVAL"
        case uuid.UUID():
            return str(value), "UUID"
    raise InvalidInputError(f"A {type(value).__name__} cannot be a parameter")


def _decimal(value: decimal.Decimal) -> tuple[str, str]:
    _, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int):
        return str(value), "DOUBLE"
    scale = max(-exponent, 0)
    precision = max(len(digits) + exponent, 0) + scale
    if precision > MAX_DECIMAL_DIGITS:
        raise InvalidInputError(f"A decimal has at most {MAX_DECIMAL_DIGITS} digits, which {value} is over")
    return f"{value:f}", f"DECIMAL({max(precision, 1)}, {scale})"
