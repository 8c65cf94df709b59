"""What upkeep leaves on disk, and tables that are shared with PyIceberg or taken over from it."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.avro.file import AvroFile
from pyiceberg.io.pyarrow import PyArrowFileIO

from tools.warehouse import Warehouse, quoted

# The greatest value of its column, and short enough for a bound to hold it whole.
SECRET = "zz-secret"
EXPIRE = "CALL expire_snapshots('t', older_than => now());"
LEARNED = "FOR WORKLOAD {}"
ON_READ = "'write.delete.mode' = 'merge-on-read'"


def puffin_blobs(file):
    footer_size = int.from_bytes(file[-12:-8], "little")
    for blob in json.loads(file[-12 - footer_size : -12])["blobs"]:
        stored = pa.py_buffer(file[blob["offset"] :][: blob["length"]])
        yield pa.input_stream(stored, compression=blob.get("compression-codec")).read()


def content_of(path):
    """A file's name and bytes, and what they decode to."""
    content = str(path) + path.read_bytes().decode("latin-1")
    if path.suffix == ".parquet":
        content += str(pq.ParquetFile(path).read().to_pydict())
    if path.suffix == ".avro":
        with AvroFile(PyArrowFileIO().new_input(str(path))) as records:
            content += str(list(records))
    if path.read_bytes().startswith(b"PFA1"):
        content += str(list(puffin_blobs(path.read_bytes())))
    return content


def kinds_that_hold_the_secret(warehouse):
    paths = warehouse.path.rglob("*")
    return {path.suffix for path in paths if SECRET in (content_of(path) if path.is_file() else path.name)}


def ids_in(table, **scan):
    return sorted(table.scan(**scan).to_arrow()["id"].to_pylist())


@pytest.mark.parametrize(
    ("clauses", "layout", "deleted"),
    [
        ("", LEARNED, f"name = '{SECRET}'"),
        (f"WITH ({ON_READ})", LEARNED, "id < 5000"),
        (f"WITH ('format-version' = '3', {ON_READ})", LEARNED, f"name = '{SECRET}'"),
        ("PARTITIONED BY (name)", LEARNED, "id < 5000"),
        ("PARTITIONED BY (name)", LEARNED, "true"),
        (f"WITH ({ON_READ})", "SORT BY (name)", f"name = '{SECRET}'"),
        ("", "ZORDER BY (name, id)", "id < 5000"),
        ("", "HILBERT BY (name, id)", "true"),
    ],
)
def test_delete_optimize_and_expiry_leave_the_value_in_no_file(warehouse, tmp_path, clauses, layout, deleted):
    workload = tmp_path / "queries.sql"
    workload.write_text(f"SELECT * FROM t WHERE name = '{SECRET}'; SELECT * FROM t WHERE name = 'n1';")
    warehouse.sql(f"""
        CREATE TABLE t (id BIGINT, name VARCHAR) {clauses};
        INSERT INTO t SELECT range, if(range < 5000, '{SECRET}', 'n' || range % 3) FROM range(20000);
        OPTIMIZE t {layout.format(quoted(workload))} WITH (row_group_rows = 2000);
        ANALYZE t;
        DELETE FROM t WHERE {deleted};
    """)
    assert kinds_that_hold_the_secret(warehouse) - {""} == {".parquet", ".avro", ".stats"}
    warehouse.sql(f"OPTIMIZE t WITH (full = true); {EXPIRE}")
    assert kinds_that_hold_the_secret(warehouse) == set()
    assert warehouse.value("SELECT count(*) FROM t") == (0 if deleted == "true" else 15000)


def test_its_tags_branches_and_properties_outlast_our_commits_and_upkeep(warehouse):
    warehouse.sql("CREATE TABLE t AS SELECT range AS id FROM range(3)")
    table = warehouse.iceberg("t")
    first = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_tag(first, "audit").create_branch(first, "draft").commit()
    table.append(pa.table({"id": [50]}), branch="draft")
    table.transaction().set_properties(theirs="kept").commit_transaction()

    warehouse.sql(f"""
        INSERT INTO t VALUES (3); DELETE FROM t WHERE id = 0; OPTIMIZE t WITH (full = true); {EXPIRE}
        CALL remove_orphan_files('t', older_than => now(), force => true);
    """)
    table = warehouse.iceberg("t")
    found = {name: ids_in(table, snapshot_id=ref.snapshot_id) for name, ref in table.refs().items()}
    assert found == {"main": [1, 2, 3], "audit": [0, 1, 2], "draft": [0, 1, 2, 50]}
    assert len(table.snapshots()) == 3
    assert table.properties["theirs"] == "kept"


def test_it_follows_our_changes_of_schema_and_partitioning(warehouse):
    warehouse.sql(f"""
        CREATE TABLE t (id INT, a VARCHAR, b VARCHAR) PARTITIONED BY (a) WITH ({ON_READ});
        INSERT INTO t VALUES (1, 'eu', 'x'), (2, 'eu', 'y');
        ALTER TABLE t RENAME a TO swap; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME swap TO b;
        ALTER TABLE t SET PARTITIONED BY (bucket(4, id));
        ALTER TABLE t ALTER id TYPE BIGINT;
        DELETE FROM t WHERE id = 1;
        INSERT INTO t VALUES (6000000000, 'us', 'z');
        ALTER TABLE t DROP a; ALTER TABLE t ADD a INT;
    """)
    table = warehouse.iceberg("t")
    assert table.scan().to_arrow().sort_by("id").to_pylist() == [
        {"id": 2, "b": "eu", "a": None},
        {"id": 6000000000, "b": "us", "a": None},
    ]
    assert ids_in(table, row_filter="b = 'eu'") == [2]

    warehouse.sql("CREATE OR REPLACE TABLE t PARTITIONED BY (b) AS SELECT b, id + 1 AS id FROM t")
    assert ids_in(warehouse.iceberg("t"), row_filter="b = 'eu'") == [3]


@pytest.fixture
def foreign(tmp_path):
    """A version 1 table in another catalog, with two snapshots."""
    catalog = Warehouse(tmp_path / "theirs").catalog()
    catalog.create_namespace("db")
    table = catalog.create_table("db.t", pa.schema({"id": pa.int64()}), properties={"format-version": "1"})
    table.append(pa.table({"id": [1, 2]}))
    table.append(pa.table({"id": [3]}))
    return table


def test_a_version_1_table_is_taken_over_upgraded_and_changed(warehouse, foreign):
    warehouse.sql(f"CALL register_table('t', {quoted(foreign.metadata_location)}, take_ownership => true)")
    assert "'format-version' = '2'" in warehouse.run("sql", "INSERT INTO t VALUES (4)").stderr
    warehouse.sql(f"""
        ALTER TABLE t SET ('format-version' = '2', {ON_READ});
        INSERT INTO t VALUES (4); DELETE FROM t WHERE id IN (1, 3); {EXPIRE}
    """)
    assert ids_in(warehouse.iceberg("t")) == [2, 4]
    warehouse.sql(f"ALTER TABLE t SET ('format-version' = '3'); OPTIMIZE t WITH (full = true); {EXPIRE}")
    assert ids_in(warehouse.iceberg("t")) == [2, 4]
    assert warehouse.value("SELECT count(DISTINCT _row_id) FROM t") == 2
    [orphans] = warehouse.sql("CALL remove_orphan_files('t', older_than => now(), dry_run => true)")
    assert orphans["locations"] == []


def test_a_registered_table_is_never_purged(warehouse, foreign):
    warehouse.sql(f"CALL register_table('t', {quoted(foreign.location())})")
    assert "belongs to another catalog" in warehouse.run("sql", "DROP TABLE t PURGE").stderr
    warehouse.sql("DROP TABLE t")
    assert ids_in(foreign) == [1, 2, 3]


def test_a_table_that_has_moved_is_read_where_it_lies(warehouse, foreign, tmp_path):
    moved = shutil.move(foreign.location().removeprefix("file://"), tmp_path / "moved")
    assert warehouse.value(f"SELECT sum(id)::INT FROM iceberg_scan({quoted(moved)})") == 6


def test_a_folder_with_two_newest_versions_is_not_guessed_at(warehouse, foreign):
    newest = Path(foreign.metadata_location.removeprefix("file://"))
    shutil.copy(newest, newest.with_name("00002-lost-a-race.metadata.json"))
    assert warehouse.value(f"SELECT count(*) FROM iceberg_scan({quoted(foreign.location())})") == 3
    foreign.catalog.drop_table("db.t")
    failed = warehouse.run("sql", f"FROM iceberg_scan({quoted(foreign.location())})")
    assert "Name one of them" in failed.stderr
    newest.with_name("version-hint.text").write_text(newest.name.removesuffix(".metadata.json") + "\r\n")
    assert warehouse.value(f"SELECT count(*) FROM iceberg_scan({quoted(foreign.location())})") == 3


def test_a_stale_version_hint_hides_no_commit(warehouse, foreign):
    foreign.catalog.drop_table("db.t")
    Path(foreign.location().removeprefix("file://"), "metadata", "version-hint.text").write_text("1")
    assert warehouse.value(f"SELECT count(*) FROM iceberg_scan({quoted(foreign.location())})") == 3


def test_a_date_that_another_engine_widened_to_a_timestamp_is_read_and_skipped_as_one(warehouse, tmp_path):
    warehouse.sql("CREATE TABLE t WITH ('format-version' = '3') AS SELECT DATE '1969-12-31' AS day")
    metadata = Path(warehouse.iceberg("t").metadata_location).read_text()
    widened = tmp_path / "widened.metadata.json"
    widened.write_text(metadata.replace('"type":"date"', '"type":"timestamp"'))
    scan = f"SELECT day::VARCHAR AS day FROM iceberg_scan({quoted(widened)}) t WHERE t.day"
    assert warehouse.sql(f"{scan} = TIMESTAMP '1969-12-31'") == [{"day": "1969-12-31 00:00:00"}]
    assert warehouse.sql(f"{scan} > TIMESTAMP '1969-12-31'") == []
