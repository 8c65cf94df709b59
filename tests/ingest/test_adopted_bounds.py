"""Rows are found, whatever order and encoding their writer gave to bounds and bloom filters."""

import datetime
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record

from tools.warehouse import quoted

UUIDS = [uuid.UUID(int=top << 124) for top in (2, 14)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.parquet"


def adopt(warehouse, path, values):
    pq.write_table(pa.table({"v": values}), path, bloom_filter_options={"v": True}, use_dictionary=False)
    warehouse.rows("load", "t", path, "--in-place")


def assert_each_is_found(warehouse, texts):
    counts = warehouse.sql(";".join(f"SELECT count(*) AS n FROM t r(v) WHERE v = {quoted(t)}" for t in texts))
    assert counts == [{"n": 1}] * len(texts)


def bounds(warehouse):
    return warehouse.value("SELECT [min, max] FROM column_stats('t')")


def write_with_deprecated_bounds(path, texts):
    """As writers did before Parquet had column orders: min and max, over signed bytes."""

    def thrift(header, value):
        return bytes([header, len(value)]) + value

    pq.write_table(pa.table({"v": texts}), path, store_schema=False)
    whole = path.read_bytes()
    start = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    values = sorted(text.encode() for text in texts)
    signed = sorted(values, key=lambda value: [byte ^ 0x80 for byte in value])
    modern = b"\x36\x00" + thrift(0x28, values[-1]) + thrift(0x18, values[0]) + b"\x11\x11"
    column_orders = b"\x19\x1c\x1c\x00\x00"
    footer = whole[start:-8]
    assert footer.count(modern) == footer.count(column_orders) == 1
    footer = footer.replace(modern, thrift(0x18, signed[-1]) + thrift(0x18, signed[0]) + b"\x16\x00")
    footer = footer.replace(column_orders, b"")
    path.write_bytes(whole[:start] + footer + len(footer).to_bytes(4, "little") + b"PAR1")


@pytest.mark.parametrize("texts", [["Zoo", "apple", "Åsa"], ["aa", "aÅ", "b"]])
def test_deprecated_bounds_over_signed_bytes_are_left_out(warehouse, path, texts):
    write_with_deprecated_bounds(path, texts)
    warehouse.rows("load", "t", path, "--in-place")
    assert bounds(warehouse) == [None, None]
    assert_each_is_found(warehouse, texts)


def test_uuids_are_found_under_unsigned_and_signed_bounds(warehouse, path):
    adopt(warehouse, path, pa.array([value.bytes for value in UUIDS], pa.uuid()))
    # No bounds enclose these two both as bytes and as Java compares them.
    assert bounds(warehouse) == [None, None]
    assert_each_is_found(warehouse, UUIDS)

    warehouse.sql("DELETE FROM t")
    as_java_writes_it = DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=str(path),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=2,
        file_size_in_bytes=path.stat().st_size,
        lower_bounds={1: UUIDS[1].bytes},
        upper_bounds={1: UUIDS[0].bytes},
    )
    as_java_writes_it.spec_id = 0
    with warehouse.iceberg("t").transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(as_java_writes_it)
    assert_each_is_found(warehouse, UUIDS)


def test_a_short_negative_decimal_bound_stays_negative(warehouse, path):
    adopt(warehouse, path, pa.array([Decimal("-7.50"), Decimal("3.25")], pa.decimal128(20, 2)))
    assert bounds(warehouse) == ["-7.50", "3.25"]
    assert warehouse.value("SELECT v FROM t WHERE v < 0") == -7.5
    assert warehouse.iceberg("t").scan(row_filter="v < 0.00").to_arrow().num_rows == 1


def test_decimals_that_an_old_writer_ranked_as_raw_bytes_have_no_bounds(warehouse, test_data):
    # The footer has 2.00 for the least of 1.00 to 24.00.
    warehouse.rows("load", "t", test_data / "parquet" / "fixed_length_decimal.parquet", "--in-place")
    assert bounds(warehouse) == [None, None]
    assert_each_is_found(warehouse, ["1", "24"])


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        (pa.array([Decimal("-0.1"), Decimal("41.5")], pa.decimal128(22, 1)), ["-0.1", "41.5"]),
        (pa.array([-128, 127], pa.int8()), ["-128", "127"]),
        (pa.array([1, 2**32 - 1], pa.uint32()), ["1", "4294967295"]),
        (pa.array([datetime.datetime(1969, 12, 31)], pa.timestamp("ms")), ["1969-12-31"]),
    ],
    ids=["decimal", "int8", "uint32", "milliseconds"],
)
def test_a_bloom_filter_is_probed_at_the_stored_width(warehouse, path, values, texts):
    adopt(warehouse, path, values)
    assert_each_is_found(warehouse, texts)


def test_a_bloom_filter_is_probed_with_a_blobs_bytes(warehouse, path):
    adopt(warehouse, path, [b"\x00\x9c", b"\xff"])
    assert_each_is_found(warehouse, [r"\x00\x9C", r"\xFF"])
