"""Parquet files from many writers give pyarrow's rows through our reader."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tools.warehouse import TEST_DATA, quoted

FILES = sorted(path.name for path in (TEST_DATA / "parquet").glob("*.parquet"))
# Without the data one case remains, for the `test_data` fixture to skip or fail.
each_file = pytest.mark.parametrize("name", FILES or ["missing"])


def adopt(warehouse, duck, path):
    """Makes the file table `t` of both engines. DuckDB gets its rows from pyarrow."""
    warehouse.rows("load", "t", path, "--in-place")
    assert warehouse.files("t") == [str(path)]
    duck.register("arrow_rows", pq.read_table(path, coerce_int96_timestamp_unit="us"))
    # Some values are the same in another type: INT96 as an instant, or an unsigned integer widened.
    casts = [
        f'"{c["column_name"]}"::{c["column_type"]} AS "{c["column_name"]}"'
        for c in warehouse.sql("DESCRIBE t")
    ]
    duck.execute(f"SET TimeZone = 'UTC'; CREATE TABLE t AS SELECT {', '.join(casts)} FROM arrow_rows")


def assert_same_answers(warehouse, duck, queries):
    # As one string a query, since an answer may have no rows.
    texts = [f"SELECT list(r::VARCHAR ORDER BY r::VARCHAR) AS rows FROM ({query}) r" for query in queries]
    ours = warehouse.sql(";".join(["SET TimeZone = 'UTC'", *texts]))
    for query, text, row in zip(queries, texts, ours, strict=True):
        assert (row["rows"],) == duck.sql(text).fetchone(), query


@each_file
def test_a_file_gives_pyarrows_rows_with_and_without_filters(warehouse, duck, test_data, name):
    path = test_data / "parquet" / name
    adopt(warehouse, duck, path)

    queries = ["FROM t"]
    flat = [field.name for field in pq.read_schema(path) if not pa.types.is_nested(field.type)]
    for column in (f'"{field}"' for field in flat[:12]):
        picks = f"min({column})::VARCHAR, quantile_disc({column}, 0.5)::VARCHAR, max({column})::VARCHAR"
        values = [
            quoted(value) for value in duck.sql(f"SELECT {picks} FROM t").fetchone() if value is not None
        ]
        queries += [
            f"SELECT min({column}), max({column}), count({column}) FROM t",
            f"FROM t WHERE {column} IS NULL",
        ]
        queries += [f"FROM t WHERE {column} = {value}" for value in values]
        queries += [f"SELECT count(*) FROM t WHERE {column} > {value}" for value in values]
    assert_same_answers(warehouse, duck, queries)
