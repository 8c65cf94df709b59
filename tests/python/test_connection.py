"""The Python package, in one process with PyPI's pyarrow, DuckDB, pandas and Polars."""

import datetime
import decimal
import signal
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skipstone

from tools.warehouse import PACKAGE

ENDLESS = "SELECT count(*) FROM range(1000000000000) r(i) WHERE hash(i) = 1"


def test_a_result_converts_any_number_of_times_even_after_closing(lake, duck):
    result = lake.sql(
        "SELECT i, nullif(i + 9007199254740993, 9007199254740994) AS n, i::VARCHAR AS s "
        "FROM range(70000) r(i)"
    )
    lake.close()
    assert (len(result), result.columns, result.types) == (
        70000,
        ["i", "n", "s"],
        ["BIGINT", "BIGINT", "VARCHAR"],
    )
    assert pa.table(result)["i"].to_pylist() == result.to_pandas()["i"].tolist() == list(range(70000))
    assert result.to_polars()["s"][-1] == "69999"
    assert result.to_numpy()["n"][:3].tolist() == [9007199254740993, None, 9007199254740995]
    assert duck.sql("SELECT sum(i) FROM result").fetchall() == [(69999 * 35000,)]
    with pytest.raises(skipstone.Error, match="closed"):
        lake.sql("SELECT 1")


def test_a_result_is_not_copied_into_pyarrows_memory(lake):
    result = lake.sql("FROM range(1000000)")
    before = pa.total_allocated_bytes()
    table = result.to_arrow()
    assert table.nbytes >= 8_000_000 and pa.total_allocated_bytes() <= before


@pytest.mark.parametrize(
    "value",
    [
        None, True, -(2**63), 0.1, float("inf"), "it's; --\0é", b"\0\\x'\xff", decimal.Decimal("-12.3400"),
        decimal.Decimal("1E+3"), decimal.Decimal("0.001"), datetime.date(1, 2, 3), datetime.time(1, 2, 3, 4),
        datetime.datetime(2024, 2, 29, 1, 2, 3, 4), datetime.datetime.fromisoformat("2024-01-01T00:00+05:30"),
        pd.Timestamp("2024-01-01 00:00:00.000000001"), [1, None, 2.5], [["a,b"], []],
        np.int8(3), np.float32(0.5),
    ],
    ids=repr,
)  # fmt: skip
def test_a_parameter_comes_back_as_it_went(lake, value):
    assert lake.sql("SELECT ?", [value]).to_arrow()[0].to_pylist() == [value]


def test_parameters_by_name_and_in_lists(lake):
    lake.sql("CREATE TABLE t AS SELECT i, DATE '2024-01-01' + i::INT AS d FROM range(9) r(i)")
    query = "SELECT i FROM t WHERE d >= $since AND i IN $keys ORDER BY i"
    for since in ("2024-01-03", np.datetime64("2024-01-03T00:00:00", "ns")):
        assert lake.sql(query, {"since": since, "keys": np.array([1, 2, 5])}).to_numpy()["i"].tolist() == [
            2,
            5,
        ]
    key = uuid.uuid4()
    row = lake.sql(
        "SELECT ?::VARCHAR AS u, epoch(?) AS e, ?::VARCHAR AS h",
        [key, datetime.timedelta(seconds=-1.5), 2**70],
    )
    assert row.to_arrow().to_pylist() == [{"u": str(key), "e": -1.5, "h": str(2**70)}]
    for wrong, words in (
        ("text", "in a list"),
        ([object()], "cannot be a parameter"),
        ([[1, "a"]], "cannot mix"),
        ([], "arameter"),
    ):
        with pytest.raises(skipstone.InvalidInputError, match=words):
            lake.sql("SELECT ?", wrong)


@pytest.mark.parametrize(
    "make", [pd.DataFrame, pl.DataFrame, pa.table, lambda columns: pa.table(columns).to_reader(1)]
)
def test_any_frame_is_written_by_name(lake, warehouse, make):
    assert (
        lake.write(
            "my table", make({"i": [1, 2], "s": ["a", None], "l": [[1.5], []]}), partition_by="bucket(2, i)"
        )
        == 2
    )
    assert lake.write("my table", make({"s": ["c"], "i": [3]})) == 1
    assert warehouse.iceberg("my table").scan().to_arrow().sort_by("i").to_pydict() == {
        "i": [1, 2, 3],
        "s": ["a", None, "c"],
        "l": [[1.5], [], None],
    }


def test_the_modes_of_writing(lake):
    frame = pd.DataFrame({"i": [1, 2, 4, 9], "c": pd.Categorical(["x", "y", "x", "x"])})
    lake.write("t", frame.iloc[[0, 1, 3]], mode="create")
    with pytest.raises(skipstone.Error, match="already exists"):
        lake.write("t", frame, mode="create")
    lake.write("t", lake.sql("SELECT c, i * 2 AS i FROM t WHERE i > 1"), mode="overwrite")
    assert lake.sql("FROM t ORDER BY i").to_arrow().to_pydict() == {"i": [4, 18], "c": ["y", "x"]}
    lake.write("t", pa.table({"z": [True]}), mode="replace")
    assert lake.sql("FROM t").columns == ["z"]
    with pytest.raises(skipstone.NotFoundError, match="no such column"):
        lake.write("u", frame, partition_by="i) AS SELECT 1; DROP TABLE t; --")
    assert len(lake.sql("FROM t")) == 1


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("INT", pa.array([2.5, 0.4])),
        ("FLOAT", pa.array([16777217])),
        ("STRUCT(a INT)", pa.array([{"a": 1, "unknown": 2}])),
        ("INT[]", pa.array([[1.0, 1.5]])),
        ("TIMESTAMPTZ", pa.array([1], pa.timestamp("ns", "UTC"))),
    ],
    ids=str,
)
@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_a_write_that_would_change_a_value_is_refused(lake, column, values, mode):
    lake.sql(f"CREATE TABLE t (qty {column}); INSERT INTO t VALUES (NULL)")
    with pytest.raises(skipstone.InvalidInputError, match="qty"):
        lake.write("t", pa.table({"qty": values}), mode=mode)
    assert lake.sql("FROM t").to_arrow()[0].to_pylist() == [None]


def test_a_stream_that_fails_commits_nothing(lake):
    def batches():
        yield pa.record_batch({"i": [1]})
        raise OSError("the source broke")

    lake.write("t", pa.table({"i": [0]}))
    with pytest.raises(skipstone.Error, match="the source broke"):
        lake.write("t", pa.RecordBatchReader.from_batches(pa.schema({"i": pa.int64()}), batches()))
    assert len(lake.sql("FROM t")) == 1


def test_optimize_takes_the_statements_options(lake):
    lake.write("t", pa.table({"a": range(5000), "order": range(5000, 0, -1)}))
    assert "dry run" in lake.optimize("t", hilbert=["a", "order"], dry_run=True)["note"]
    assert (
        lake.optimize("t", sort="order", row_group_rows=1000, target_file_size="1 MB")["rows_rewritten"]
        == 5000
    )
    assert lake.sql("SELECT a FROM t LIMIT 1").to_numpy()["a"].tolist() == [4999]
    for wrong in ({"sort": "a", "zorder": "a"}, {"where": "true; DROP TABLE t"}, {"rows": 1}, {"where": ""}):
        with pytest.raises(skipstone.InvalidInputError):
            lake.optimize("t", **wrong)


def test_errors_have_their_kinds(lake, warehouse, store):
    with pytest.raises(skipstone.NotFoundError):
        lake.sql("FROM missing")
    with pytest.raises(skipstone.UnsupportedError):
        lake.sql("INSTALL httpfs")
    lake.sql("CREATE TABLE t AS SELECT 1 AS i; BEGIN; UPDATE t SET i = 2")
    warehouse.sql("UPDATE t SET i = 3")
    with pytest.raises(skipstone.ConflictError):
        lake.sql("COMMIT")
    properties = store.properties("reader") | {"warehouse": "s3://lake/refused"}
    with (
        skipstone.connect(warehouse.path, catalog_properties=properties) as reader,
        pytest.raises(skipstone.RefusedError),
    ):
        reader.sql("CREATE TABLE u AS SELECT 1")


def test_an_open_connection_blocks_no_other_process_and_sees_its_commits(lake, warehouse):
    lake.sql("CREATE TABLE t AS SELECT 1 AS i")
    earlier = lake.sql("FROM t")
    warehouse.sql("INSERT INTO t VALUES (2)", timeout=60)
    assert (len(earlier), len(lake.sql("FROM t"))) == (1, 2)


def test_threads_share_a_connection(lake):
    lake.sql("CREATE TABLE t (i BIGINT)")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: lake.sql("INSERT INTO t VALUES (?)", [i]), range(12)))
    assert sorted(lake.sql("FROM t").to_numpy()["i"]) == list(range(12))


def test_cursors_share_the_database_and_keep_their_own_transactions(lake):
    lake.sql("CREATE TABLE t AS SELECT 1 AS i; SET memory_limit = '1GiB'; CREATE TEMP TABLE own (i INT)")
    with lake.cursor() as other:
        assert other.sql("SELECT current_setting('memory_limit')").to_arrow()[0].to_pylist() == ["1.0 GiB"]
        with pytest.raises(skipstone.NotFoundError):
            other.sql("FROM own")
        lake.sql("BEGIN; INSERT INTO t VALUES (2)")
        assert (len(lake.sql("FROM t")), len(other.sql("FROM t"))) == (2, 1)
        lake.close()
        other.sql("INSERT INTO t VALUES (3)")
        assert other.sql("FROM t ORDER BY i").to_numpy()["i"].tolist() == [1, 3]
    with pytest.raises(skipstone.InvalidInputError, match="closed"):
        lake.cursor()


def test_a_cursor_runs_queries_for_a_stream_that_is_being_written(lake):
    def batches():
        with lake.cursor() as other:
            yield from other.sql("SELECT i * 2 AS i FROM t").to_arrow().to_batches()

    lake.write("t", pa.table({"i": [1, 2]}))
    assert lake.write("u", pa.RecordBatchReader.from_batches(pa.schema({"i": pa.int64()}), batches())) == 2
    assert lake.sql("FROM u ORDER BY i").to_numpy()["i"].tolist() == [2, 4]


def test_python_runs_while_a_statement_does(lake):
    """The statement ends only if this thread runs meanwhile."""
    asked, answered = threading.Event(), threading.Event()

    def batches():
        asked.set()
        assert answered.wait(60)
        yield pa.record_batch({"i": [1]})

    with ThreadPoolExecutor(1) as pool:
        written = pool.submit(
            lake.write, "t", pa.RecordBatchReader.from_batches(pa.schema({"i": pa.int64()}), batches())
        )
        assert asked.wait(60)
        answered.set()
        assert written.result() == 1


def test_ctrl_c_stops_a_statement_and_leaves_the_connection_usable(warehouse):
    script = f"""
import skipstone, sys, threading
lake = skipstone.connect(sys.argv[1])
threading.Timer(0.3, print, ["running"]).start()
try:
    lake.sql("CREATE TABLE t AS {ENDLESS}")
except KeyboardInterrupt:
    print("tables:", len(lake.sql("SHOW TABLES")))
"""
    command = [sys.executable, "-u", "-c", script, warehouse.path]
    with subprocess.Popen(command, cwd=PACKAGE, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "running\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "tables: 0\n"
            assert child.returncode == 0
        finally:
            child.kill()
