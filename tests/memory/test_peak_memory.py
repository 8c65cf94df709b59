"""Resident memory follows the limit, whatever the shape of the rows. `bench/memory.py` has the full sizes."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bench import memory
from bench.harness import run_process

LIMIT_MB = 128
LIMIT = f"{LIMIT_MB}MB"


@pytest.fixture
def assert_within_limit(warehouse):
    idle = run_process(warehouse.command("sql", "SELECT 1")).peak_bytes

    def check(samples):
        added_mb = {step: (sample.peak_bytes - idle) >> 20 for step, sample in samples}
        assert max(added_mb.values()) <= 2 * LIMIT_MB, added_mb

    return check


@pytest.mark.parametrize(
    ("steps", "rows"),
    [
        (memory.long_strings, 3_000),
        (memory.many_columns, 3_000),
        (memory.long_lists, 10_000),
        (memory.many_threads, 1_000_000),
    ],
)
def test_awkward_shapes_of_table(warehouse, assert_within_limit, steps, rows):
    assert_within_limit(steps(memory.LimitedTable(warehouse, rows, LIMIT)))


def test_a_long_string_that_many_rows_of_a_query_share(warehouse, assert_within_limit):
    table = memory.LimitedTable(warehouse, 2048, LIMIT)
    text = "repeat('x', 100000)"
    create = f"CREATE TABLE t AS SELECT id, {text} AS s, {{'words': [{text}]}} AS n FROM range(2048) ids(id)"
    assert_within_limit([("insert", table.run("sql", create))])
    assert warehouse.value(f"SELECT count(*) FROM t WHERE s = {text} AND n.words = [s]") == 2048


@pytest.mark.parametrize("in_list", [False, True])
def test_long_strings_that_a_dictionary_makes_look_small(warehouse, assert_within_limit, tmp_path, in_list):
    rows = 4000
    codes = pa.array([i % 2 for i in range(rows)])
    texts = pa.DictionaryArray.from_arrays(codes, ["a" * 100_000, "b" * 100_000])
    column = pa.ListArray.from_arrays(range(rows + 1), texts) if in_list else texts
    path = tmp_path / "files" / "rows.parquet"
    path.parent.mkdir()
    pq.write_table(pa.table({"id": range(rows), "s": column}), path, store_schema=False)
    warehouse.sql(f"CALL add_files('t', '{path.parent}')")
    table = memory.LimitedTable(warehouse, rows, LIMIT)
    assert_within_limit([("sort", table.run("sql", "OPTIMIZE t SORT BY (id DESC)"))])
    text = "s[1]" if in_list else "s"
    assert (
        warehouse.value(f"SELECT count(*) FROM t WHERE {text} = repeat(chr(97 + id::INT % 2), 100000)")
        == rows
    )
