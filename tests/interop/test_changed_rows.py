"""PyIceberg reads what each kind of change leaves, and we change the tables that it wrote."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record

ROWS = "SELECT i::INT AS id, ['eu', 'us', NULL][i % 3 + 1] AS region, 'v' || i AS v FROM range(12) r(i)"
SOURCE = "(VALUES (1, 'eu', 'new'), (5, 'us', 'drop'), (40, NULL, 'new')) s(id, region, v)"
CHANGES = [
    "DELETE FROM t WHERE id IN (0, 4)",
    "UPDATE t SET region = 'asia', v = NULL WHERE id IN (3, 8)",
    f"MERGE INTO t USING {SOURCE} USING (id) WHEN MATCHED AND s.v = 'drop' THEN DELETE "
    "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
    # From here on, the files that change are of an earlier partitioning.
    ("ALTER TABLE t SET PARTITIONED BY (truncate(10, id))", "SELECT 1"),
    "DELETE FROM t WHERE id = 6",
    (
        "INSERT OVERWRITE PARTITIONS t VALUES (12, 'eu', 'only')",
        "DELETE FROM t WHERE id // 10 = 1; INSERT INTO t VALUES (12, 'eu', 'only')",
    ),
    ("ALTER TABLE t DROP PARTITION (region = 'asia')", "DELETE FROM t WHERE region = 'asia'"),
    ("BEGIN; INSERT INTO t VALUES (50, 'us', 'a'), (51, 'us', 'b'); DELETE FROM t WHERE id = 50; COMMIT"),
    ("INSERT OVERWRITE t FROM t WHERE id > 7", "DELETE FROM t WHERE id <= 7"),
]


def properties(version, mode):
    modes = {f"write.{statement}.mode": mode for statement in ("delete", "update", "merge")}
    return ", ".join(f"'{key}' = '{value}'" for key, value in (modes | {"format-version": version}).items())


@pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])
@pytest.mark.parametrize("version", [2, 3])
def test_it_reads_the_snapshot_of_each_change(warehouse, duck, version, mode):
    duck.execute(f"CREATE TABLE t AS {ROWS}")
    script = [f"CREATE TABLE t PARTITIONED BY (region) WITH ({properties(version, mode)}) AS {ROWS}"]
    expected = []
    for change in CHANGES:
        ours, plain = change if isinstance(change, tuple) else (change, change)
        script += [ours, "SELECT last(snapshot_id) AS snapshot FROM table_snapshots('t')"]
        duck.execute(plain).fetchall()
        expected.append(duck.sql("FROM t ORDER BY id").to_arrow_table().to_pylist())
    snapshots = [row["snapshot"] for row in warehouse.sql(";".join(script)) if "snapshot" in row]

    table = warehouse.iceberg("t")
    for change, snapshot, rows in zip(CHANGES, snapshots, expected, strict=True):
        assert table.scan(snapshot_id=snapshot).to_arrow().sort_by("id").to_pylist() == rows, change
    has_deletes = any(task.delete_files for task in table.scan(snapshot_id=snapshots[0]).plan_files())
    assert has_deletes == (mode == "merge-on-read")


def test_it_reads_a_column_that_has_the_name_of_the_row_id(warehouse):
    warehouse.sql(
        "CREATE TABLE t WITH ('format-version' = '3') AS SELECT 7 AS _row_id; UPDATE t SET _row_id = 8"
    )
    assert warehouse.iceberg("t").scan().to_arrow().to_pylist() == [{"_row_id": 8}]


def test_we_change_its_rows_and_it_changes_ours(warehouse):
    catalog = warehouse.catalog()
    catalog.create_namespace("main")
    rows = pa.table({"id": [1, 2, 3, 4], "v": list("abcd")})
    catalog.create_table("main.t", rows.schema, properties={"write.update.mode": "merge-on-read"}).append(
        rows
    )
    warehouse.sql("UPDATE t SET v = 'A' WHERE id = 1")
    warehouse.iceberg("t").delete("id = 2")
    warehouse.sql("DELETE FROM t WHERE id = 3")
    expected = [{"id": 1, "v": "A"}, {"id": 4, "v": "d"}]
    assert warehouse.iceberg("t").scan().to_arrow().sort_by("id").to_pylist() == expected
    assert warehouse.sql("FROM t ORDER BY id") == expected


@pytest.mark.parametrize("version", [2, 3])
def test_a_delete_is_filed_under_the_partitioning_of_its_data_file(warehouse, version):
    warehouse.sql(f"""
        CREATE TABLE t (id INT, region VARCHAR) PARTITIONED BY (region)
        WITH ({properties(version, "merge-on-read")});
        INSERT INTO t VALUES (1, 'eu'), (2, 'eu');
        ALTER TABLE t SET PARTITIONED BY (bucket(4, id));
        DELETE FROM t WHERE id = 1""")
    scan = warehouse.iceberg("t").scan()

    [[delete]] = [task.delete_files for task in scan.plan_files()]
    assert (delete.spec_id, delete.partition) == (0, Record("eu"))
    assert scan.to_arrow()["id"].to_pylist() == [2]


@pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])
def test_a_file_of_unknown_row_count_is_not_taken_for_empty(warehouse, tmp_path, mode):
    warehouse.sql(f"CREATE TABLE t (q BIGINT) WITH ({properties(2, mode)})")
    table, path = warehouse.iceberg("t"), tmp_path / "legacy.parquet"
    pq.write_table(pa.table({"q": [1, 2]}, table.schema().as_arrow()), path)
    legacy = DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=str(path),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=-1,
        file_size_in_bytes=path.stat().st_size,
    )
    legacy.spec_id = 0
    with table.transaction() as changes, changes.update_snapshot().fast_append() as append:
        append.append_data_file(legacy)

    assert warehouse.value("SELECT count(*) FROM t") == 2
    assert warehouse.sql("BEGIN; DELETE FROM t RETURNING q; ROLLBACK") == [{"q": 1}, {"q": 2}]
    warehouse.sql("DELETE FROM t WHERE q = 1")
    assert warehouse.sql("FROM t") == [{"q": 2}]


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM t WHERE id < 100",
        "DELETE FROM t WHERE region = 'eu' OR id = 101",
        "ALTER TABLE t DROP PARTITION (region = 'eu')",
        "INSERT OVERWRITE PARTITIONS t VALUES (5, 'eu')",
        "UPDATE t SET id = 0 WHERE id = 101",
        "MERGE INTO t USING (VALUES (101, 'us'), (150, 'us')) s(id, region) USING (id) "
        "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
    ],
)
def test_a_file_that_matches_whole_or_not_at_all_is_never_opened(warehouse, statement):
    [file] = warehouse.sql(
        "CREATE TABLE t (id INT, region VARCHAR) PARTITIONED BY (region);"
        "INSERT INTO t SELECT i, if(i < 100, 'eu', 'us') FROM range(200) r(i);"
        "SELECT file_path FROM table_files('t') WHERE partition = 'region=eu'"
    )[-1:]
    Path(file["file_path"].removeprefix("file://")).unlink()
    warehouse.sql(statement)
    assert len(warehouse.iceberg("t").snapshots()) == 2


def test_show_partitions_agrees_with_its_partitions_table(warehouse):
    warehouse.sql(
        f"CREATE TABLE t PARTITIONED BY (region, truncate(10, id))"
        f"WITH ({properties(2, 'merge-on-read')}) AS {ROWS};"
        f"INSERT INTO t {ROWS}; DELETE FROM t WHERE id = 3"
    )
    theirs = [
        {
            "partition": "region={region}/id_trunc={id_trunc}".format(**row["partition"]).replace(
                "None", "null"
            ),
            "spec_id": row["spec_id"],
            "record_count": row["record_count"],
            "file_count": row["file_count"],
            "size_in_bytes": row["total_data_file_size_in_bytes"],
            "delete_file_count": row["position_delete_file_count"],
        }
        for row in warehouse.iceberg("t").inspect.partitions().to_pylist()
    ]
    ours = warehouse.sql("SHOW PARTITIONS t")
    assert sorted(ours, key=str) == sorted(theirs, key=str)
    assert warehouse.sql("SHOW PARTITIONS t PARTITION (region = 'us')") == ours[-2:]


def test_show_create_table_makes_the_same_table_again(warehouse, tmp_path):
    warehouse.sql(
        """CREATE SCHEMA "two words";
        CREATE TABLE "two words"."order" ("a ""b""\" INT NOT NULL DEFAULT 7,
          s STRUCT("from" DATE, m MAP(INT, BLOB)),
          price DECIMAL(9, 2) DEFAULT 1.50, note VARCHAR DEFAULT 'it''s')
        PARTITIONED BY (bucket(8, "a ""b""\"), month(s."from"))
        SORTED BY (price DESC NULLS FIRST, truncate(3, note))
        WITH ('format-version' = '3', 'owner' = 'O''Brien')"""
    )
    copy = type(warehouse)(tmp_path / "copy")
    copy.sql('CREATE SCHEMA "two words";' + warehouse.value('SHOW CREATE TABLE "two words"."order"'))
    one, other = (place.iceberg("two words.order") for place in (warehouse, copy))
    for part in ("schemas", "partition_specs", "sort_orders", "properties", "format_version"):
        assert getattr(one.metadata, part) == getattr(other.metadata, part)
