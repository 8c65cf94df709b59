"""PyIceberg opens our catalog and reads what we write, and we read what it writes."""

import datetime
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.avro.decoder import StreamingBinaryDecoder
from pyiceberg.expressions import EqualTo, GreaterThanOrEqual, IsNaN, IsNull, LessThan, NotNaN
from pyiceberg.partitioning import partition_record_value
from typed_rows import COLUMNS, PRIMITIVES, as_text, duckdb_text, literal, select_rows

INSTANTS = ["ts", "tstz"]
TRUNCATED = ["int", "long", "dec9", "dec18", "dec38", "string", "binary"]
TRANSFORMS = {
    "{}": list(PRIMITIVES),
    "bucket(7, {})": [*TRUNCATED, *INSTANTS, "date", "time", "uuid"],
    "truncate(10, {})": TRUNCATED,
    "year({})": ["date", *INSTANTS],
    "month({})": ["date", *INSTANTS],
    "day({})": ["date", *INSTANTS],
    "hour({})": INSTANTS,
}
PARTITIONINGS = [
    pytest.param(column, transform.format(f"c_{column}"), id=transform.format(column))
    for transform, columns in TRANSFORMS.items()
    for column in columns
]
COMPARISONS = {"=": EqualTo, "<": LessThan, ">=": GreaterThanOrEqual}


def filters(duck, column):
    """Pairs of one condition in SQL and in PyIceberg: equality with each value, two ranges, and NULL."""
    name, values = f"c_{column}", PRIMITIVES[column][1]
    cases = [("=", value) for value in values if "inf" not in value]
    if column != "bool":
        cases += [("<", values[len(values) // 2]), (">=", values[len(values) // 2])]
    pairs = [(f"{name} IS NULL", IsNull(name))]
    for operator, text in cases:
        [value] = duck.sql(f"SELECT {literal(column, text)}").to_arrow_table()[0].to_pylist()
        value = uuid.UUID(text) if column == "uuid" else value
        pairs.append((f"{name} {operator} {literal(column, text)}", COMPARISONS[operator](name, value)))
    return pairs


def ids_query(source, condition):
    return f"SELECT coalesce(list(id ORDER BY id), []) AS ids FROM {source} WHERE {condition}"


def assert_pyiceberg_filters_alike(table, duck, column):
    for condition, expression in filters(duck, column):
        [expected] = duck.sql(ids_query(f"({select_rows([column])})", condition)).fetchall()[0]
        if column == "uuid":
            # pyarrow cannot compare UUIDs, but PyIceberg can still plan by them.
            paths = [task.file.file_path for task in table.scan(expression).plan_files()]
            found = [row for path in paths for row in pq.ParquetFile(path).read(["id"])["id"].to_pylist()]
            assert set(expected) <= set(found), condition
        else:
            assert sorted(table.scan(expression, ("id",)).to_arrow()["id"].to_pylist()) == expected, condition


def assert_we_filter_alike(warehouse, duck, column):
    conditions = [condition for condition, _ in filters(duck, column)]
    ours = warehouse.sql(";".join(ids_query("t", condition) for condition in conditions))
    for condition, row in zip(conditions, ours, strict=True):
        assert (row["ids"],) == duck.sql(ids_query(f"({select_rows([column])})", condition)).fetchall()[0], (
            condition
        )


def arrow_rows(duck, query, table):
    duck.execute(f"SET arrow_lossless_conversion = {'c_uuid' in query}")
    rows = duck.sql(query).to_arrow_table()
    duck.execute("RESET arrow_lossless_conversion")
    if "c_bool" in rows.column_names:
        plain = duck.sql(query).to_arrow_table()["c_bool"]
        rows = rows.set_column(rows.column_names.index("c_bool"), "c_bool", plain)
    return rows.cast(table.schema().as_arrow())


def test_it_reads_every_type(warehouse, duck):
    warehouse.sql(f"CREATE TABLE t AS {select_rows(COLUMNS)}")

    expected = duckdb_text(duck, select_rows(COLUMNS))
    assert duckdb_text(duck, warehouse.iceberg("t").scan().to_arrow()) == expected
    assert warehouse.sql(as_text("t")) == expected


def test_it_sees_the_iceberg_types_that_the_sql_ones_stand_for(warehouse):
    warehouse.sql(f"CREATE TABLE t AS {select_rows(PRIMITIVES)}")

    assert [str(field.field_type) for field in warehouse.iceberg("t").schema().fields[1:]] == [
        *("boolean", "int", "long", "float", "double", "decimal(9, 2)", "decimal(18, 6)", "decimal(38, 10)"),
        *("date", "time", "timestamp", "timestamptz", "string", "uuid", "binary"),
    ]


def test_we_read_every_type_that_it_appends(warehouse, duck):
    rows = select_rows(COLUMNS)
    warehouse.sql(f"CREATE TABLE t AS {rows}")
    table = warehouse.iceberg("t")
    table.append(arrow_rows(duck, rows, table))

    assert warehouse.sql(as_text("t")) == duckdb_text(duck, f"{rows} UNION ALL {rows}")


@pytest.mark.parametrize("column", PRIMITIVES)
def test_its_filters_lose_no_row_to_our_bounds(warehouse, duck, column):
    # Each row gets a file, so each value is a bound.
    warehouse.sql(f"CREATE TABLE t PARTITIONED BY (id) AS {select_rows([column])}")

    assert_pyiceberg_filters_alike(warehouse.iceberg("t"), duck, column)
    assert_we_filter_alike(warehouse, duck, column)


@pytest.mark.parametrize(("column", "partitioning"), PARTITIONINGS)
def test_it_agrees_on_our_partitions(warehouse, duck, monkeypatch, column, partitioning):
    if partitioning == "c_double":
        # Its compiled Avro decoder rounds doubles to floats, and the one in Python does not.
        monkeypatch.setattr("pyiceberg.avro.file.new_decoder", StreamingBinaryDecoder)
    warehouse.sql(f"CREATE TABLE t PARTITIONED BY ({partitioning}) AS {select_rows([column])}")
    table = warehouse.iceberg("t")

    assert duckdb_text(duck, table.scan().to_arrow()) == duckdb_text(duck, select_rows([column]))
    if partitioning != "c_uuid":  # it reads that partition as a UUID, and compares it with bytes
        assert_pyiceberg_filters_alike(table, duck, column)
    assert_we_filter_alike(warehouse, duck, column)

    [field] = table.spec().fields
    kind = table.schema().find_type(field.source_id)
    for task in table.scan().plan_files():
        for value in pq.ParquetFile(task.file.file_path).read()[f"c_{column}"].to_pylist():
            expected = field.transform.transform(kind)(partition_record_value(field, value, table.schema()))
            assert comparable(task.file.partition[0]) == comparable(expected)


def comparable(value):
    if isinstance(value, datetime.date):
        return (value - datetime.date(1970, 1, 1)).days
    return value.bytes if isinstance(value, uuid.UUID) else value


# PyIceberg fails with an error of its own when it writes these.
UNWRITABLE = ["uuid", "bucket(7, time)", "truncate(10, binary)"]


@pytest.mark.parametrize(("column", "partitioning"), [p for p in PARTITIONINGS if p.id not in UNWRITABLE])
def test_we_agree_on_its_partitions(warehouse, duck, column, partitioning):
    rows = select_rows([column])
    warehouse.sql(
        f"CREATE TABLE t (id INTEGER, c_{column} {COLUMNS[column][0]}) PARTITIONED BY ({partitioning})"
    )
    table = warehouse.iceberg("t")
    table.append(arrow_rows(duck, rows, table))

    assert warehouse.sql(as_text("t")) == duckdb_text(duck, rows)
    assert_we_filter_alike(warehouse, duck, column)


def test_it_finds_nan_through_our_counts(warehouse):
    warehouse.sql("""
        CREATE TABLE t (id INTEGER, x DOUBLE);
        INSERT INTO t VALUES (1, 1.5), (2, 2.5);
        INSERT INTO t VALUES (3, 'nan'), (4, 0.5);
        INSERT INTO t VALUES (5, 'nan')""")
    table = warehouse.iceberg("t")

    assert len(list(table.scan(IsNaN("x")).plan_files())) == 2
    assert sorted(table.scan(IsNaN("x")).to_arrow()["id"].to_pylist()) == [3, 5]
    assert sorted(table.scan(NotNaN("x")).to_arrow()["id"].to_pylist()) == [1, 2, 4]


def test_it_skips_the_files_of_a_clustered_table(warehouse):
    warehouse.sql("""
        CREATE TABLE t AS SELECT i AS id, (hash(i) % 1000)::INT AS x, (hash(i, 1) % 1000)::INT AS y
                          FROM range(200000) r(i);
        OPTIMIZE t HILBERT BY (x, y) WITH (row_group_rows = 5000, target_file_size = '64KB')""")
    table = warehouse.iceberg("t")
    scan = table.scan("x < 100 and y < 100")

    assert len(list(scan.plan_files())) * 3 <= len(warehouse.files("t"))
    assert scan.to_arrow().num_rows == warehouse.value("SELECT count(*) FROM t WHERE x < 100 AND y < 100")
    assert sorted(table.scan().to_arrow()["id"].to_pylist()) == list(range(200000))
    assert table.current_snapshot().summary.operation.value == "replace"


def test_it_lists_our_namespaces_tables_and_properties(warehouse):
    warehouse.sql("""
        CREATE SCHEMA sales;
        CREATE TABLE sales.orders (id BIGINT NOT NULL, day DATE) SORTED BY (day) WITH ('owner' = 'finance');
        CREATE TABLE dropped (id INTEGER);
        DROP TABLE dropped""")
    catalog = warehouse.catalog()
    orders = catalog.load_table("sales.orders")

    assert ("sales",) in catalog.list_namespaces()
    assert catalog.list_tables("sales") == [("sales", "orders")]
    assert not catalog.table_exists("main.dropped")
    assert orders.format_version == 2
    assert orders.properties["owner"] == "finance"
    assert [field.required for field in orders.schema().fields] == [True, False]
    assert [field.source_id for field in orders.sort_order().fields] == [2]


def test_we_take_turns_on_a_table_that_it_created(warehouse):
    catalog = warehouse.catalog()
    catalog.create_namespace("logs")
    rows = pa.table({"id": [1, 2], "code": pa.array([b"ab", b"\xff\x00"], pa.binary(2))})
    catalog.create_table("logs.events", rows.schema).append(rows)

    warehouse.sql("INSERT INTO logs.events VALUES (3, 'cd')")
    table = warehouse.iceberg("logs.events")
    table.delete("id = 1")
    with table.update_schema() as schema:
        schema.rename_column("code", "tag")
    warehouse.sql("INSERT INTO logs.events VALUES (4, NULL); OPTIMIZE logs.events SORT BY (id)")

    assert warehouse.sql("SELECT id, hex(tag) AS tag FROM logs.events ORDER BY id") == [
        {"id": 2, "tag": "FF00"},
        {"id": 3, "tag": "6364"},
        {"id": 4, "tag": None},
    ]
    read_back = warehouse.iceberg("logs.events").scan().to_arrow().sort_by("id")
    assert read_back.to_pydict() == {"id": [2, 3, 4], "tag": [b"\xff\x00", b"cd", None]}
