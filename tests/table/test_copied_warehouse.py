"""A warehouse that is copied, moved or restored, with real files, and PyIceberg as a second reader."""

import re
import shutil
import sqlite3
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tools.warehouse import Warehouse, quoted

ON_READ = "'write.delete.mode' = 'merge-on-read'"
TABLES = {
    "plain": "",
    "positions": f"PARTITIONED BY (k) WITH ({ON_READ})",
    "vectors": f"PARTITIONED BY (k) WITH ({ON_READ}, 'format-version' = '3')",
}
KEPT = [i for i in range(100) if i % 10 not in (1, 2)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def ids(warehouse, source):
    return warehouse.value(f"SELECT list(id ORDER BY id) FROM {source}")


def ids_in_pyiceberg(warehouse, table, **scan):
    return sorted(warehouse.iceberg(table).scan(**scan).to_arrow()["id"].to_pylist())


def copy_of(warehouse, folder):
    return Warehouse(shutil.copytree(warehouse.path, folder))


def remedy(warehouse, statement):
    """The command that the statement's refusal names."""
    refused = warehouse.run("sql", statement)
    assert refused.returncode == 1
    [command] = re.findall(r"CALL relocate_warehouse\(.*\)", refused.stderr)
    return command


@pytest.fixture(params=["with a home", "without a home"])
def original(request, warehouse):
    for table, clauses in TABLES.items():
        warehouse.sql(f"""
            CREATE TABLE {table} {clauses} AS SELECT range AS id, range % 3 AS k FROM range(100);
            DELETE FROM {table} WHERE id % 10 = 1; DELETE FROM {table} WHERE id % 10 = 2; ANALYZE {table};
        """)
    if request.param == "without a home":
        with closing(sqlite3.connect(warehouse.path / "catalog.db")) as catalog:
            catalog.executescript("DROP TABLE skipstone_home_v1; DROP TABLE skipstone_copied_tables_v1")
    return warehouse


def test_nothing_done_in_a_copy_touches_the_original(original, tmp_path):
    trial = copy_of(original, tmp_path / "trial")
    before = contents(original.path)
    changes = [
        "ALTER TABLE positions SET ('write.metadata.previous-versions-max' = '1')",
        "INSERT INTO positions VALUES (100, 0); INSERT INTO positions VALUES (101, 0)",
        "OPTIMIZE positions WITH (full = true)",
        "CALL expire_snapshots('positions', older_than => now())",
        "CALL remove_orphan_files('vectors', older_than => now(), force => true)",
        "DROP TABLE plain PURGE",
    ]
    [command] = {remedy(trial, change) for change in changes}
    assert trial.sql(command) == [
        {"table_name": f"main.{table}", "writable": True, "note": None} for table in TABLES
    ]
    trial.sql(";".join(changes))
    assert ids(trial, "positions") == [*KEPT, 100, 101]
    assert not (trial.path / "main/plain").exists()
    assert contents(original.path) == before


def test_a_backup_reads_its_own_files_after_the_original_has_changed_and_gone(original, tmp_path):
    backup = copy_of(original, tmp_path / "backup")
    first = {table: original.iceberg(table).snapshots()[0].snapshot_id for table in TABLES}
    lineage = "SELECT id, _row_id, _last_updated_sequence_number FROM vectors ORDER BY id"
    row_ids = original.sql(lineage)
    original.sql("DELETE FROM positions; CALL expire_snapshots('positions', older_than => now())")
    assert ids(backup, "positions") == KEPT
    shutil.rmtree(original.path)

    for step in ("SELECT 1", "CALL relocate_warehouse()"):
        backup.sql(step)
        for table in TABLES:
            assert ids(backup, table) == KEPT
            assert ids(backup, f"{table} AT (VERSION => {first[table]})") == list(range(100))
            assert backup.value(f"SELECT bool_or(stale) FROM table_stats('{table}')") is False
            assert all(file.startswith(f"{backup.path}/") for file in backup.files(table))
        assert backup.sql(lineage) == row_ids
    for table in TABLES:
        assert ids_in_pyiceberg(backup, table) == KEPT
        assert ids_in_pyiceberg(backup, table, snapshot_id=first[table]) == list(range(100))
        backup.sql(f"DELETE FROM {table} WHERE id = 0")
        assert ids_in_pyiceberg(backup, table) == KEPT[1:]
        [orphans] = backup.sql(f"CALL remove_orphan_files('{table}', older_than => now(), dry_run => true)")
        assert orphans["locations"] == []
    assert not original.path.exists()


def test_a_warehouse_that_pyiceberg_made_is_moved(warehouse, tmp_path):
    catalog = warehouse.catalog()
    catalog.create_namespace("main")
    rows = pa.table({"id": [1, 2]})
    catalog.create_table("main.t", rows.schema).append(rows)
    catalog.create_table("main.old", rows.schema, properties={"format-version": "1"}).append(rows)
    moved = Warehouse(shutil.move(warehouse.path, tmp_path / "moved"))
    old, new = moved.sql(remedy(moved, "INSERT INTO t VALUES (3)"))
    assert new["writable"] and not old["writable"] and "format version 1" in old["note"]
    moved.sql("INSERT INTO t SELECT id + 2 FROM old")
    assert ids_in_pyiceberg(moved, "t") == [1, 2, 3, 4]


def test_files_adopted_within_the_warehouse_move_with_it_and_are_not_adopted_again(warehouse, tmp_path):
    (warehouse.path / "raw").mkdir(parents=True)
    pq.write_table(pa.table({"id": [1]}), warehouse.path / "raw/a.parquet")
    warehouse.sql(f"CALL add_files('t', {quoted(warehouse.path / 'raw')}); OPTIMIZE t WITH (full = true)")
    pq.write_table(pa.table({"id": [2]}), warehouse.path / "raw/b.parquet")
    warehouse.sql(f"CALL add_files('t', {quoted(warehouse.path / 'raw')})")
    for place in ("second", "third"):
        warehouse = Warehouse(shutil.move(warehouse.path, tmp_path / place))
        assert ids(warehouse, "t") == [1, 2]
        warehouse.sql(f"CALL relocate_warehouse(); CALL add_files('t', {quoted(warehouse.path / 'raw')})")
        assert ids(warehouse, "t") == [1, 2]


def test_a_table_made_in_a_copy_does_not_purge_what_the_original_adopted(warehouse, tmp_path):
    pq.write_table(pa.table({"id": [1]}), outside := tmp_path / "outside.parquet")
    adopt = f"CALL add_files('a', {quoted(outside)});"
    warehouse.sql(adopt)
    copy = copy_of(warehouse, tmp_path / "trial")
    copy.sql(f"CALL relocate_warehouse(); DROP TABLE a PURGE; {adopt} DROP TABLE a PURGE")
    assert ids(warehouse, "a") == [1]


def test_a_warehouse_that_was_reached_through_a_link_reads_its_own_files_without_it(warehouse, tmp_path):
    warehouse.sql("CREATE TABLE t AS SELECT 1 AS id")
    with closing(sqlite3.connect(warehouse.path / "catalog.db")) as database:
        database.execute("DROP TABLE skipstone_home_v1")  # as other engines leave it
    moved = Warehouse(warehouse.path.rename(tmp_path / "moved"))
    warehouse.path.symlink_to(moved.path)
    warehouse.sql("INSERT INTO t VALUES (2)")
    warehouse.path.unlink()
    assert ids(moved, "t") == [1, 2]

    shutil.copytree(moved.path, warehouse.path)
    moved.sql(remedy(moved, "DROP TABLE t PURGE") + "; DROP TABLE t PURGE")
    assert ids(warehouse, "t") == [1, 2]
