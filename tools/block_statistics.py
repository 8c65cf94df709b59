"""What min/max statistics leave to read of Parquet files, judged without Skipstone.

pyarrow reads the row groups' bounds. It does not show the page index, so that is decoded here. DuckDB then
judges each query's filter on the bounds.
"""

import re
import statistics
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tools.warehouse import connect_duckdb

Block = dict[str, Any]  # row_count, and <column>_min and <column>_max for each column

_LITERAL = r"(?:TIMESTAMP |DATE )?'[^']*'|-?[\d.]+"
_TEST = re.compile(rf"(\w+) (?:([<>]=?|=) ({_LITERAL})|IN \(([^)]*)\))")


def row_groups(files: Iterable[str | Path]) -> list[Block]:
    blocks = []
    for footer in map(pq.read_metadata, files):
        for group in map(footer.row_group, range(footer.num_row_groups)):
            block = {"row_count": group.num_rows}
            for chunk in map(group.column, range(group.num_columns)):
                block[f"{chunk.path_in_schema}_min"] = chunk.statistics.min
                block[f"{chunk.path_in_schema}_max"] = chunk.statistics.max
            blocks.append(block)
    return blocks


def pages(files: Iterable[str | Path]) -> list[Block]:
    """The files, cut wherever a page of any column ends. Columns are flat, and no page is all NULL."""
    blocks = []
    for path in files:
        schema = pq.read_schema(path)
        file = BytesIO(Path(path).read_bytes())
        # The numbers are the field ids of parquet.thrift.
        footer = _struct_at(file, len(file.getvalue()) - 8 - pq.read_metadata(path).serialized_size)
        for group in footer[4]:
            starts = [[page[3] for page in _struct_at(file, chunk[4])[1]] for chunk in group[1]]
            indexes = [_struct_at(file, chunk[6]) for chunk in group[1]]
            for start, end in pairwise(sorted({group[3]}.union(*starts))):
                block = {"row_count": end - start}
                for field, first_rows, index in zip(schema, starts, indexes, strict=True):
                    page = bisect_right(first_rows, start) - 1
                    block[f"{field.name}_min"] = _bound(index[2][page], field.type)
                    block[f"{field.name}_max"] = _bound(index[3][page], field.type)
                blocks.append(block)
    return blocks


def share_read(blocks: Sequence[Block], queries: Iterable[str]) -> float:
    """The mean share of rows in blocks that a query's WHERE may match.

    A filter is ANDs and ORs of `column op literal` and `column IN (literals)`. Any other fails.
    """
    with connect_duckdb(threads=1) as connection:
        connection.from_arrow(pa.Table.from_pylist(blocks)).create("blocks")
        share = "SELECT coalesce(sum(row_count) FILTER ({}), 0) / sum(row_count) FROM blocks"
        filters = (_TEST.sub(_on_bounds, query.partition(" WHERE ")[2]) for query in queries)
        return statistics.fmean(connection.execute(share.format(each)).fetchone()[0] for each in filters)


def _on_bounds(test: re.Match[str]) -> str:
    column, operator, literal, listed = test.groups()
    if listed or operator == "=":
        values = re.findall(_LITERAL, listed or literal)
        return "(" + " OR ".join(f"{value} BETWEEN {column}_min AND {column}_max" for value in values) + ")"
    return f"{column}_{'min' if operator.startswith('<') else 'max'} {operator} {literal}"


def _bound(plain: bytes, column_type: Any) -> Any:
    if pa.types.is_string(column_type) or pa.types.is_large_string(column_type):
        return plain.decode()
    if pa.types.is_decimal(column_type):
        plain = int.from_bytes(plain, "little", signed=True).to_bytes(16, "little", signed=True)
    return pa.Array.from_buffers(column_type, 1, [None, pa.py_buffer(plain)])[0].as_py()


def _struct_at(file: BytesIO, offset: int) -> dict[int, Any]:
    file.seek(offset)
    return _thrift_struct(file)


def _thrift_struct(file: BytesIO) -> dict[int, Any]:
    """A struct in Thrift's compact protocol, by field id."""
    fields, field_id = {}, 0
    while header := file.read(1)[0]:
        step, kind = divmod(header, 16)
        field_id = field_id + step if step else _thrift_value(file, 4)
        fields[field_id] = kind == 1 if kind <= 2 else _thrift_value(file, kind)
    return fields


def _thrift_value(file: BytesIO, kind: int) -> Any:
    match kind:
        case 1 | 2 | 3:
            return file.read(1)[0]
        case 4 | 5 | 6:
            half, is_negative = divmod(_varint(file), 2)
            return ~half if is_negative else half
        case 8:
            return file.read(_varint(file))
        case 9:
            count, element = divmod(file.read(1)[0], 16)
            return [_thrift_value(file, element) for _ in range(_varint(file) if count == 15 else count)]
        case 12:
            return _thrift_struct(file)
    raise ValueError(f"Unexpected Thrift type {kind}")


def _varint(file: BytesIO) -> int:
    byte = file.read(1)[0]
    return byte if byte < 128 else byte - 128 + 128 * _varint(file)
