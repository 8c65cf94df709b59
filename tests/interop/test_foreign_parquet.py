"""Parquet files from many writers give pyarrow's rows, copied into a table and adopted in place."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tools.warehouse import TEST_DATA, quoted

FILES = sorted(path.name for path in (TEST_DATA / "parquet").glob("*.parquet"))


def expected_rows(path):
    rows = pq.read_table(path, coerce_int96_timestamp_unit="us")
    if path.name != "int96_from_spark.parquet":
        return rows
    # pyarrow overflows on the last value. The file's authors wrote 290000-12-31T01:00:00+02:00.
    micros = [*rows["a"].cast(pa.int64()).to_pylist()[:-1], 9089380393200000000]
    return pa.table({"a": pa.array(micros, pa.timestamp("us"))})


def queries_on(duck, rows):
    queries = ["FROM t"]
    flat = [field.name for field in rows.schema if not pa.types.is_nested(field.type)]
    for column in (f'"{name}"' for name in flat[:12]):
        picks = f"min({column})::VARCHAR, quantile_disc({column}, 0.5)::VARCHAR, max({column})::VARCHAR"
        values = [
            quoted(text) for text in duck.sql(f"SELECT {picks} FROM t").fetchall()[0] if text is not None
        ]
        queries += [
            f"SELECT min({column}), max({column}), count({column}) FROM t",
            f"FROM t WHERE {column} IS NULL",
        ]
        queries += [f"FROM t WHERE {column} = {value}" for value in values]
        queries += [f"SELECT count(*) FROM t WHERE {column} > {value}" for value in values]
    return queries


def as_one_row(query):
    return f"SELECT list(r::VARCHAR ORDER BY r::VARCHAR) AS rows FROM ({query}) r"


# Without the data one case remains, for the `test_data` fixture to skip or fail.
@pytest.mark.parametrize("name", FILES or ["missing"])
def test_a_file_gives_pyarrows_rows_with_and_without_filters(warehouse, duck, test_data, name):
    path = test_data / "parquet" / name
    warehouse.rows("load", "copied", path)
    warehouse.rows("load", "t", path, "--in-place")
    rows = expected_rows(path)
    duck.register("arrow_rows", rows)
    duck.execute("SET TimeZone = 'UTC'; CREATE TABLE t AS FROM arrow_rows; CREATE VIEW copied AS FROM t")

    queries = ["FROM copied", *queries_on(duck, rows)]
    script = ["SET TimeZone = 'UTC'", "SELECT file_path FROM table_files('t')", *map(as_one_row, queries)]
    file, *answers = warehouse.sql(";".join(script))

    assert file["file_path"] == str(path)
    for query, answer in zip(queries, answers, strict=True):
        assert (answer["rows"],) == duck.sql(as_one_row(query)).fetchall()[0], query
