"""A value is stored as it was given, or the write is refused, whichever way it comes in."""

import datetime as dt
import itertools
import json
import os
import random
import re
import sqlite3
import uuid
from contextlib import closing
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import skipstone

from tools.warehouse import quoted

MIDNIGHT = pd.Timestamp("2024-03-01")
MOMENTS = [MIDNIGHT, MIDNIGHT + pd.Timedelta(hours=10), MIDNIGHT + pd.Timedelta(microseconds=1)]
FINE_MOMENTS = [*MOMENTS, MIDNIGHT + pd.Timedelta(nanoseconds=1)]
# By Arrow's type: the column type that holds it, and values on both sides of the other types' limits.
SOURCES = {
    pa.bool_(): ("BOOLEAN", [True, False]),
    pa.int32(): ("INTEGER", [1, -7, 2**24 + 1, 2**31 - 1]),
    pa.int64(): ("BIGINT", [0, 2**24 + 1, 2**31, 2**53 + 1, -(2**63)]),
    pa.uint64(): ("DECIMAL(38,18)", [3, 2**63, 2**64 - 1]),
    pa.float32(): ("FLOAT", [2.0, 2.5, float(np.float32(0.1)), 2.0**40]),
    pa.float64(): ("DOUBLE", [2.0, 0.4, 1.005, 2.0**24 + 1, 2.0**62, 2.0**63, 1e300, 0.1 + 0.2]),
    pa.decimal128(19, 2): (
        "DECIMAL(38,18)",
        [Decimal("12345678901234567.89"), Decimal("1.50"), Decimal("2.00")],
    ),
    pa.date32(): ("DATE", [dt.date(2024, 3, 1), dt.date(1969, 12, 31)]),
    pa.time64("us"): ("TIME", [dt.time(0, 0), dt.time(12, 30, 0, 1)]),
    pa.timestamp("us"): ("TIMESTAMP", MOMENTS),
    pa.timestamp("ns"): ("TIMESTAMP_NS", FINE_MOMENTS),
    pa.timestamp("us", "UTC"): ("TIMESTAMPTZ", [moment.tz_localize("UTC") for moment in MOMENTS]),
    pa.timestamp("ns", "UTC"): (None, [moment.tz_localize("UTC") for moment in FINE_MOMENTS]),
    pa.string(): ("VARCHAR", ["7", "007", "2.5", "16777217", "Zoë", "2024-03-01 10:00:00", "true"]),
    pa.binary(): ("BLOB", [b"abc", b"\xff\x01", b"0123456789abcdef"]),
    pa.uuid(): ("UUID", [uuid.UUID(int=2**127 + 5)]),
}
COLUMN_TYPES = ["DECIMAL(5,2)", *dict.fromkeys(own for own, _ in SOURCES.values() if own)]
# Refused whatever the values: an adopted file keeps its scale, and SQLite's numbers all have 64 bits.
REFUSED_TYPES = {"adoption": ["DECIMAL(38,18)"], "fetch": ["INTEGER", "FLOAT"]}
# How a value may lie within its column: the SQL type, the path to it, and the same for Arrow and JSON.
NESTINGS = [
    ("{}", "{}", lambda array: array, "{}"),
    ("STRUCT(f {})", "{}.f", lambda array: pa.StructArray.from_arrays([array], ["f"]), '{{"f": {}}}'),
    (
        "STRUCT(f {})[]",
        "{}[1].f",
        lambda array: pa.ListArray.from_arrays([0, 1], pa.StructArray.from_arrays([array], ["f"])),
        '[{{"f": {}}}]',
    ),
    (
        "MAP(VARCHAR, {})",
        "{}['k']",
        lambda array: pa.MapArray.from_arrays([0, 1], ["k"], array),
        '{{"k": {}}}',
    ),
]


def spelled(value):
    if isinstance(value, bytes):
        return "".join(f"\\x{byte:02X}" for byte in value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def meanings(value):
    """Two values are equal if they share one of these. The session's zone is UTC."""
    if isinstance(value, bytes):
        return {value, spelled(value)}
    if isinstance(value, uuid.UUID):
        return {value.bytes, str(value), str(value).encode()}
    text = spelled(value)
    found = {text, text.encode()}
    if text in ("true", "false"):
        found.add(Decimal(text == "true"))
    elif re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?", text):
        found.add(Decimal(text))
    elif re.match(r"\d{4}-\d\d-\d\d", text):
        found.add(("moment", pd.Timestamp(text).value))
    elif re.match(r"\d\d:\d\d", text):
        found.add(dt.time.fromisoformat(text))
    if isinstance(value, float | np.floating):
        found.add(Decimal(float(value)))
    return found


class Ways:
    """Each method brings one value into the column `v` of a table."""

    def __init__(self, lake, warehouse, folder):
        self.lake = lake
        self.warehouse = warehouse
        self.names = (folder / str(number) for number in itertools.count())

    def file(self, suffix):
        return next(self.names).with_suffix(suffix)

    def parquet_file(self, array):
        path = self.file(".parquet")
        pq.write_table(pa.table({"v": array}), path)
        return path

    def load(self, table, path):
        done = self.warehouse.run("load", table, path, env=os.environ | {"TZ": "UTC"})
        if done.returncode == 1:
            raise skipstone.InvalidInputError(done.stderr)
        assert done.returncode == 0, done.stderr

    def write(self, table, _value, array, _json):
        self.lake.write(table, pa.table({"v": array}))

    def parquet(self, table, _value, array, _json):
        self.load(table, self.parquet_file(array))

    def adoption(self, table, _value, array, _json):
        self.lake.sql(f"CALL add_files('{table}', {quoted(self.parquet_file(array))})")

    def csv(self, table, value, _array, _json):
        path = self.file(".csv")
        path.write_text(f"v\n{spelled(value)}\n")
        self.load(table, path)

    def json(self, table, value, _array, nesting):
        text = spelled(value) if isinstance(value, int | float | Decimal) else json.dumps(spelled(value))
        path = self.file(".jsonl")
        path.write_text(f'{{"v": {nesting.format(text)}}}\n')
        self.load(table, path)

    def fetch(self, table, value, _array, _json):
        path = self.file(".db")
        is_native = isinstance(value, float | bytes) or (type(value) is int and value < 2**63)
        with closing(sqlite3.connect(path, autocommit=True)) as source:
            source.executescript("PRAGMA synchronous = OFF; CREATE TABLE s (v)")
            source.execute("INSERT INTO s VALUES (?)", [value if is_native else spelled(value)])
        self.lake.sql(
            f"CALL fetch_table('{table}', source => {quoted(f'sqlite:{path}')}, source_table => 's')"
        )


def read_back(lake, table, path, column_type):
    is_exact = column_type in ("FLOAT", "DOUBLE", "BLOB")
    [value] = lake.sql(f"SELECT {path}{'' if is_exact else '::VARCHAR'} AS v FROM {table}").to_arrow()["v"]
    if column_type == "UUID":
        return uuid.UUID(value.as_py())
    return np.float32(value.as_py()) if column_type == "FLOAT" else value.as_py()


@pytest.mark.parametrize(
    "way",
    [
        "write",
        "adoption",
        "csv",
        "fetch",
        *(pytest.param(way, marks=pytest.mark.slow) for way in ("parquet", "json")),
    ],
)
def test_each_source_type_into_each_column_type_reads_back_equal_or_is_refused(
    lake, warehouse, tmp_path, way
):
    seed = int(os.environ.get("SKIPSTONE_SEED", "1"))
    choose = random.Random(f"{seed} {way}").choice
    bring_in = getattr(Ways(lake, warehouse, tmp_path), way)
    lake.sql("SET TimeZone = 'UTC'")
    empty_tables = {}
    numbers = itertools.count()
    outcomes = []
    for column_type, (source, (own_type, values)) in itertools.product(COLUMN_TYPES, SOURCES.items()):
        value = choose(values)
        declared, path, nest, json_nesting = NESTINGS[0] if way in ("csv", "fetch") else choose(NESTINGS)
        declared = declared.format(column_type)
        case = f"{value!r} of {source} into {declared}, with seed {seed}"
        if declared not in empty_tables:
            empty_tables[declared] = f"t{next(numbers)}"
            lake.sql(f"CREATE TABLE {empty_tables[declared]} (v {declared}) WITH ('format-version' = '3')")
        table = empty_tables[declared]
        array = pa.array([value.bytes if isinstance(value, uuid.UUID) else value], source)
        try:
            bring_in(table, value, nest(array), json_nesting)
        except (skipstone.InvalidInputError, skipstone.UnsupportedError):
            assert column_type != own_type or column_type in REFUSED_TYPES.get(way, ()), case
            outcomes.append("refused")
            continue
        del empty_tables[declared]
        stored = read_back(lake, table, path.format("v"), column_type)
        assert meanings(stored) & meanings(value), f"{case} reads back as {stored!r}"
        if isinstance(value, float) and column_type == "FLOAT" and way not in ("csv", "json"):
            assert float(stored) == value, case
        outcomes.append("stored")
    assert {"stored", "refused"} == set(outcomes)
    assert not any(len(lake.sql(f"FROM {table}")) for table in empty_tables.values())


@pytest.mark.parametrize(
    ("column", "frame", "words"),
    [
        ("qty INT", pd.DataFrame({"qty": [2.5, 0.4]}), "the value 2.5"),
        ("s STRUCT(a INT)", pa.table({"s": [{"a": 1, "b": 2}]}), "s.b"),
        ("t TIMESTAMPTZ", pd.DataFrame({"t": [FINE_MOMENTS[-1].tz_localize("Asia/Tokyo")]}), "000000001"),
        ("n INT", pa.table({"n": [""]}), 'the value ""'),
        ("n INT NOT NULL", pa.table({"n": [1, None]}), "NOT NULL"),
        ("t TIME", pa.table({"t": pa.array([1], pa.time64("ns"))}), "Column t"),
        ("t TIMESTAMP", pa.table({"t": pa.array([2**63 - 1], pa.timestamp("us"))}), "infinite"),
    ],
)
def test_a_frames_value_that_would_change_is_named(lake, column, frame, words):
    lake.sql(f"CREATE TABLE t ({column})")
    with pytest.raises(skipstone.InvalidInputError, match=words):
        lake.write("t", frame)
    assert len(lake.sql("FROM t")) == 0


def test_a_new_table_takes_a_frames_nanoseconds_only_where_they_are_whole_microseconds(lake):
    zoned = pa.array([moment.tz_localize("UTC") for moment in FINE_MOMENTS], pa.timestamp("ns", "UTC"))
    with pytest.raises(skipstone.InvalidInputError, match="000000001"):
        lake.write("t", pa.table({"t": zoned}))
    lake.write("t", pa.table({"t": zoned[:3]}))
    assert lake.sql("FROM t").to_arrow()["t"].to_pylist() == zoned[:3].to_pylist()


def test_every_layout_of_arrow_is_written(lake):
    hidden = pa.StructArray.from_arrays(
        [pa.array([9.5, 1.0, 9.5])], ["a"], mask=pa.array([True, False, True])
    )
    frame = pa.table(
        {
            "coded": pa.array(["x", "y", None]).dictionary_encode(),
            "runs": pa.RunEndEncodedArray.from_arrays([1, 3], [4, 5]),
            "views": pa.array(["x", "a string of over twelve bytes", None], pa.string_view()),
            "pairs": pa.array([[1, 2], [3, 4], None], pa.list_(pa.int8(), 2)),
            "large": pa.array([["x"], ["y", None], []], pa.large_list(pa.large_string())),
            "hidden": hidden,
            "nothing": pa.nulls(3),
        }
    ).slice(1)
    lake.sql(
        "CREATE TABLE t (coded VARCHAR, runs INT, views VARCHAR, pairs BIGINT[], large VARCHAR[], "
        "hidden STRUCT(a INT), nothing DATE[])"
    )
    lake.write("t", frame)
    assert lake.sql("FROM t").to_arrow().to_pylist() == frame.to_pylist()
    lake.write("u", pl.DataFrame({"c": pl.Series(["x", "y"], dtype=pl.Categorical)}))
    assert lake.sql("FROM u").to_arrow()["c"].to_pylist() == ["x", "y"]


def test_a_write_is_part_of_an_open_transaction(lake):
    lake.sql("CREATE TABLE t (i INT); BEGIN")
    lake.write("t", pa.table({"i": [1]}))
    assert len(lake.sql("FROM t")) == 1
    lake.sql("ROLLBACK")
    assert len(lake.sql("FROM t")) == 0


@pytest.mark.parametrize("column", [None, "DECIMAL(38,18)", "VARCHAR"])
def test_a_json_number_keeps_its_digits_at_any_depth(warehouse, column):
    if column:
        warehouse.sql(f"CREATE TABLE t (amount {column}, o STRUCT(l {column}[]))")
    amount = "12345678901234567.89"
    warehouse.rows("load", "t", input=f'{{"amount": {amount}, "o": {{"l": [{amount}]}}}}')
    stored = warehouse.value("SELECT [amount::VARCHAR, o.l[1]::VARCHAR] FROM t")
    assert [Decimal(text) for text in stored] == [Decimal(amount)] * 2


@pytest.mark.parametrize(
    ("column", "text", "words"),
    [
        ("v FLOAT", "v\n0.1\n16777217\n", 'line 3: column v: "16777217" does not fit'),
        ("v DOUBLE", "v\n9.007199254740993e15\n", "line 2: column v"),
        ("v DOUBLE", "v\n1e-400\n", "line 2: column v"),
        ("v INT[]", 'n,v\n1,"[1, 2.5]"\n', "2.5"),
        ("o STRUCT(d DATE)", '{"o": {"d": "2024-03-01 10:00:00"}}', "line 1: column o.d"),
    ],
)
def test_a_texts_value_that_would_change_is_named(warehouse, column, text, words):
    warehouse.sql(f"CREATE TABLE t ({column}, n INT)")
    done = warehouse.run("load", "t", input=text)
    assert done.returncode == 1 and words in done.stderr


def test_a_time_without_a_zone_is_stored_as_insert_stores_it(warehouse, tmp_path):
    new_york = {"env": os.environ | {"TZ": "America/New_York"}}
    times = ["2024-01-15 12:00:00", "2024-03-10 12:00:00", "2024-11-03 01:30:00"]
    warehouse.sql(f"CREATE TABLE t (v TIMESTAMPTZ); INSERT INTO t SELECT unnest({times})", **new_york)
    warehouse.rows("load", "t", input="\n".join(["v", *times]), **new_york)
    warehouse.rows("load", "t", input="".join(json.dumps({"v": time}) for time in times), **new_york)
    pq.write_table(pa.table({"v": pa.array(times).cast(pa.timestamp("us"))}), tmp_path / "a.parquet")
    warehouse.rows("load", "t", tmp_path / "a.parquet", **new_york)
    assert warehouse.value("SELECT list(n) FROM (SELECT count(*) AS n FROM t GROUP BY v)") == [4, 4, 4]
    assert warehouse.run("load", "t", input="v\n2024-03-10 02:30:00\n", **new_york).returncode == 1


@pytest.mark.parametrize(
    ("first", "second", "stored"),
    [
        (pa.array([1], pa.int32()), pa.array([Decimal("2.5")]), ["1.0", "2.5"]),
        (pa.array([2**24 + 1], pa.int32()), pa.array([0.5], pa.float32()), ["16777217.0", "0.5"]),
        (pa.array([2**53 + 1]), pa.array([0.5]), None),
        (pa.array([{"a": 2**53 + 1}]), pa.array([{"a": 0.5}]), None),
        (pa.array([MIDNIGHT.date()]), pa.array([MOMENTS[1]]), [str(MIDNIGHT), str(MOMENTS[1])]),
        (pa.array([MIDNIGHT]), pa.array([MIDNIGHT.tz_localize("UTC")]), None),
        (pa.nulls(1), pa.array([[1]]), [None, "[1]"]),
    ],
)
def test_the_files_of_one_load_get_a_type_that_changes_no_value(warehouse, tmp_path, first, second, stored):
    for name, values in {"a": first, "b": second}.items():
        pq.write_table(pa.table({"v": values}), tmp_path / f"{name}.parquet")
    done = warehouse.run("load", "t", tmp_path / "*.parquet")
    assert done.returncode == (1 if stored is None else 0), done.stderr
    if stored:
        assert warehouse.value("SELECT list(v::VARCHAR) FROM t") == stored
