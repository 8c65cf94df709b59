"""Three other Parquet readers get the same rows from our files, in every encoding, also when they skip."""

import os

import polars as pl
import pyarrow.parquet as pq
import pytest
from typed_rows import COLUMNS, duckdb_text, select_rows

from tools.warehouse import Warehouse, quoted

# Integers that call for each encoding, and the types to make of them.
SPREADS = {
    "few": "hash(i) % 7",
    "runs": "i // 700",
    "rising": "i * 3 + hash(i) % 3",
    "any": "hash(i) % 2000000000",
    "gaps": "CASE WHEN i % 9000 > 3000 AND i % 11 > 0 THEN i END",
}
TYPES = {
    "bool": "{} % 2 = 0",
    "int": "({} - 9)::INT",
    "long": "{} * -4000000000",
    "wrapping": "({} + CASE WHEN i % 500 = 0 THEN -2147483648 ELSE 147000000 END)::INT",
    "float": "({} / -8)::FLOAT",
    "double": "CASE WHEN i = 77 THEN 'nan'::DOUBLE ELSE {} / -3 END",
    "dec9": "({} % 9999999 - 5)::DECIMAL(9,2)",
    "dec18": "({} - 5)::DECIMAL(18,4)",
    "dec30": "(({} - 5)::HUGEINT * 10000000000000000)::DECIMAL(30,2)",
    "date": "DATE '1969-01-01' + ({} % 99999)::INT",
    "ts": "make_timestamp({} * 1000 - 9000)",
    "string": "repeat('é', i % 2 * 70) || {}",
    "binary": "encode('b' || {})",
    "list": "[{0}, NULL, {0} + 1][:i % 4]",
}
NAMES = [f"{kind}_{spread}" for kind in TYPES for spread in SPREADS]
ROWS = "SELECT i AS id, {} FROM range(20000) r(i)".format(
    ", ".join(
        f"{TYPES[kind].format(f'({SPREADS[spread]})::BIGINT')} AS {kind}_{spread}"
        for kind in TYPES
        for spread in SPREADS
    )
)
FILTERED = [name for name in NAMES if not name.startswith("list")]


@pytest.fixture(scope="module", params=[False, True], ids=["default", "delta"])
def with_delta(request):
    return request.param


@pytest.fixture(scope="module")
def path(tmp_path_factory, with_delta):
    warehouse = Warehouse(tmp_path_factory.mktemp("warehouse"))
    blooms = "".join(f", 'write.parquet.bloom-filter-enabled.column.{name}' = 'true'" for name in FILTERED)
    delta = ", 'skipstone.parquet.delta-encoding' = 'true'" if with_delta else ""
    warehouse.sql(f"CREATE TABLE t WITH ('write.parquet.page-row-limit' = '1000'{blooms}{delta}) AS {ROWS}")
    [path] = warehouse.files("t")
    return path


def readings(duck, path):
    yield "pyarrow", pq.read_table(path, page_checksum_verification=True)
    yield "Polars", pl.read_parquet(path).to_arrow()
    yield "DuckDB", duck.sql(f"FROM read_parquet({quoted(path)})").to_arrow_table()


def test_files_have_field_ids_a_page_index_zstd_and_each_encoding(path, with_delta):
    footer = pq.read_metadata(path)
    chunks = [footer.row_group(0).column(i) for i in range(footer.num_columns)]

    assert [int(field.metadata[b"PARQUET:field_id"]) for field in pq.read_schema(path)] == list(
        range(1, len(NAMES) + 2)
    )
    assert {chunk.compression for chunk in chunks} == {"ZSTD"}
    assert all(chunk.has_offset_index for chunk in chunks)
    assert all(chunk.has_column_index or chunk.physical_type == "DOUBLE" for chunk in chunks)
    assert {name for chunk in chunks for name in chunk.encodings} == {"PLAIN", "RLE", "RLE_DICTIONARY"} | (
        {"DELTA_BINARY_PACKED"} if with_delta else set()
    )


def test_every_encoding_of_every_type(path, duck):
    digest = "SELECT md5(string_agg(coalesce(COLUMNS(*)::VARCHAR, '-'), ',')) FROM {}"
    duck.execute("SET threads = 1")
    expected = duck.sql(digest.format(f"({ROWS})")).to_arrow_table().to_pylist()
    for reader, rows in readings(duck, path):
        duck.register("arrow_rows", rows)
        assert duck.sql(digest.format("arrow_rows")).to_arrow_table().to_pylist() == expected, reader


def test_every_type_comes_back_from_being_spilled(warehouse, duck, tmp_path):
    spill = tmp_path / "spill"
    spill.mkdir()
    os.utime(spill, (0, 0))
    create = f"CREATE TABLE t PARTITIONED BY (bucket(3, id)) SORTED BY (int_gaps) AS {ROWS}"
    warehouse.rows("--memory-limit", "32MB", "--temp-dir", spill, "sql", create)
    written = f"FROM read_parquet({warehouse.files('t')}, hive_partitioning = false)"

    assert spill.stat().st_mtime > 0
    digest = "SELECT count(*), sum(hash(id, COLUMNS(*))) FROM ({})"
    assert duck.sql(digest.format(written)).fetchall() == duck.sql(digest.format(ROWS)).fetchall()


def test_filters_lose_no_row_to_bounds_or_bloom_filters(path, duck):
    duck.execute(f"CREATE TABLE expected AS {ROWS}")
    for name in FILTERED:
        for value in duck.sql(f"SELECT min({name}), max({name}) FROM expected").fetchall()[0]:
            count = f"SELECT count(*) FROM {{}} WHERE {name} = ?"
            [expected] = duck.execute(count.format("expected"), [value]).fetchall()[0]
            assert duck.execute(count.format(quoted(path)), [value]).fetchall()[0] == (expected,), name
            assert (
                pl.scan_parquet(path).filter(pl.col(name) == value).select(pl.len()).collect().item()
                == expected
            ), name


def test_awkward_values_and_nested_types(warehouse, duck):
    rows = select_rows(COLUMNS)
    warehouse.sql(f"CREATE TABLE t AS {rows}")
    [path] = warehouse.files("t")

    assert duckdb_text(duck, f"FROM read_parquet({quoted(path)})") == duckdb_text(duck, rows)
    assert duckdb_text(duck, pq.read_table(path)) == duckdb_text(duck, rows)
    plain = [
        name for name in COLUMNS if name not in ("uuid", "map", "deep")
    ]  # Polars has other types for these
    from_polars = pl.read_parquet(path, columns=["id", *(f"c_{name}" for name in plain)]).to_arrow()
    assert duckdb_text(duck, from_polars) == duckdb_text(duck, select_rows(plain))


def test_nesting_thirty_deep(warehouse, duck):
    value = "nullif(i, 1)"
    for depth in range(15):
        value = f"CASE WHEN i <> {depth + 2} THEN [{{'a': {value}}}, NULL] END"
    rows = f"SELECT i AS id, {value} AS deep FROM range(20) r(i)"
    warehouse.sql(f"CREATE TABLE t AS {rows}; OPTIMIZE t SORT BY (id DESC)")

    for reader, read in readings(duck, warehouse.files("t")[0]):
        assert duckdb_text(duck, read) == duckdb_text(duck, rows), reader
