"""Other writers' statistics that are missing, cut short or untrue cost no rows."""

import math
import struct
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record

from tools.warehouse import quoted

NEGATIVE_NAN = struct.unpack("<d", struct.pack("<Q", 0xFFF8_0000_0000_0001))[0]


def double(number):
    return struct.pack("<d", number)


@pytest.fixture
def table_with_metrics(warehouse, tmp_path):
    """Makes table t of one file, with just these metrics in its manifest."""

    def make(columns, **metrics):
        rows = pa.table(columns)
        path = tmp_path / "rows.parquet"
        pq.write_table(rows, path, write_statistics=False)
        catalog = warehouse.catalog()
        catalog.create_namespace("main")
        table = catalog.create_table("main.t", rows.schema)
        file = DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=str(path),
            file_format=FileFormat.PARQUET,
            partition=Record(),
            record_count=rows.num_rows,
            file_size_in_bytes=path.stat().st_size,
            **metrics,
        )
        with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
            append.append_data_file(file)

    return make


@pytest.fixture
def adopted(warehouse, tmp_path):
    """Makes table t of one file that pyarrow writes with these options."""

    def make(columns, **options):
        pq.write_table(pa.table(columns), tmp_path / "rows.parquet", **options)
        warehouse.rows("load", "t", tmp_path / "rows.parquet", "--in-place")

    return make


def counts(warehouse, *conditions):
    rows = warehouse.sql(";".join(f"SELECT count(*) AS n FROM t WHERE {each}" for each in conditions))
    return [row["n"] for row in rows]


def test_footer_bounds_that_leave_nan_out_neither_lose_nor_admit_it(warehouse, adopted):
    adopted({"x": [4.0, math.nan]}, write_page_index=True)
    for condition, passing in (("x > 9", "nan"), ("x <> 4", "nan"), ("x <= 4", "4.0")):
        assert warehouse.value(f"SELECT x::VARCHAR FROM t WHERE {condition}") == passing
    assert warehouse.value("SELECT max(x)::VARCHAR FROM t") == "nan"


def test_bounds_that_are_nan_rule_nothing_out(warehouse, table_with_metrics):
    nan = {1: double(math.nan)}
    table_with_metrics({"x": [math.nan, 2.5]}, lower_bounds=nan, upper_bounds=nan)
    assert counts(warehouse, "x = 2.5", "x < 3") == [1, 1]


def test_a_footer_without_float_bounds_gives_the_manifest_none(warehouse, adopted):
    adopted({"x": [70.0, math.nan]}, write_statistics=False)
    assert counts(warehouse, "x = 70") == [1]
    assert warehouse.sql("SELECT min, max FROM column_stats('t')") == [{"min": None, "max": None}]


def test_a_bloom_filter_finds_every_nan_and_both_zeros(warehouse, adopted):
    columns = {"x": [2.0, NEGATIVE_NAN], "z": [-5.0, -0.0]}
    adopted(columns, use_dictionary=False, bloom_filter_options={"x": True, "z": True})
    assert counts(warehouse, "x = 'NaN'", "z = 0.0", "z >= 0.0") == [1, 1, 1]
    [groups] = (
        row for row in warehouse.sql("EXPLAIN SKIPPING FROM t WHERE z = -1") if row["level"] == "row_groups"
    )
    assert (groups["total"], groups["kept"]) == (1, 0)


def test_a_maximum_of_negative_zero_admits_zero(warehouse, table_with_metrics):
    bounds = {"lower_bounds": {1: double(-5)}, "upper_bounds": {1: double(-0.0)}}
    table_with_metrics({"x": [-5.0, -0.0]}, nan_value_counts={1: 0}, **bounds)
    assert counts(warehouse, "x = 0.0", "x >= 0.0") == [1, 1]


def test_a_null_count_that_leaves_out_null_parents_is_not_trusted(warehouse, table_with_metrics):
    bounds = {"lower_bounds": {2: double(0.5)}, "upper_bounds": {2: double(0.5)}}
    counted = {"value_counts": {2: 3}, "null_value_counts": {2: 0}, "nan_value_counts": {2: 0}}
    table_with_metrics({"p": [None, None, {"w": 0.5}]}, **counted, **bounds)
    assert counts(warehouse, "p.w IS NULL", "p.w = 0.5") == [2, 1]
    warehouse.sql("CREATE TABLE ours AS FROM t")
    assert warehouse.value("SELECT null_count FROM column_stats('ours')") == 2


def test_a_missing_null_count_is_not_zero(warehouse, table_with_metrics):
    four = {1: struct.pack("<q", 4)}
    table_with_metrics({"q": [None, 4]}, value_counts={1: 2}, lower_bounds=four, upper_bounds=four)
    assert counts(warehouse, "q IS NULL", "q = 4") == [1, 1]
    assert warehouse.value("SELECT count(q) FROM t") == 1


def test_a_column_without_statistics_is_neither_null_nor_false(warehouse, adopted):
    adopted({"a": [2, 2], "s": ["hi", "z" * 20_000]}, write_statistics=["a"])
    assert counts(warehouse, "s = 'hi'", "a = 2 AND s = 'hi'", "s IS NULL") == [1, 1, 0]


def test_a_row_group_without_bounds_leaves_its_file_without_them(warehouse, adopted):
    # pyarrow leaves out a bound of more than 4 kB.
    adopted({"s": ["a", "b", "z" * 20_000]}, row_group_size=2)
    assert counts(warehouse, "s > 'y'") == [1]
    assert warehouse.value("SELECT length(max(s)) FROM t") == 20_000


def test_a_bound_cut_inside_a_character_still_finds_the_row(warehouse, table_with_metrics):
    text = "x" + "ß" * 10
    cut = text.encode()[:16]
    table_with_metrics({"s": [text]}, lower_bounds={1: cut}, upper_bounds={1: cut[:-1] + b"\xc4"})
    assert counts(warehouse, f"s = {quoted(text)}") == [1]
    assert warehouse.value("SELECT min(s) FROM t") == text


def test_millisecond_timestamps_are_bounded_in_microseconds(warehouse, adopted):
    adopted({"ts": pa.array([datetime(2020, 1, 1, 9, 0, 0, 1000)], pa.timestamp("ms"))})
    assert counts(warehouse, "ts > '2020-01-01 09:00:00.0001'", "ts > '2020-01-01 09:00:00.001'") == [1, 0]


def test_int96_holds_far_off_dates(warehouse, adopted):
    adopted({"ts": [datetime(2500, 6, 1), datetime(2010, 6, 1)]}, use_deprecated_int96_timestamps=True)
    assert warehouse.value("SELECT year(max(ts)) FROM t") == 2500
    assert counts(warehouse, "ts < '2100-01-01'") == [1]


def test_columns_whose_pages_end_at_different_rows_stay_in_step(warehouse, adopted, tmp_path):
    columns = {"a": pa.array(range(12), pa.int64()), "b": pa.array(range(100, 112), pa.int32())}
    adopted(columns, use_dictionary=False, write_page_index=True, data_page_size=20, write_batch_size=1)
    query = "FROM t WHERE a IN (1, 10)"
    assert warehouse.sql(query) == [{"a": 1, "b": 101}, {"a": 10, "b": 110}]
    [pages] = (row for row in warehouse.sql(f"EXPLAIN SKIPPING {query}") if row["level"] == "pages")
    assert (pages["total"], pages["kept_rows"]) == (4 + 3, 6)
