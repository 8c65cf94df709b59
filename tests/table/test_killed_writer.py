"""A writer is killed between writing its metadata file and committing it."""

import sqlite3
import subprocess
import time
from contextlib import closing

from tools.warehouse import Warehouse, quoted


def test_its_rows_are_not_read_from_the_tables_folder(warehouse, tmp_path):
    warehouse.sql("CREATE TABLE k AS SELECT 1 AS id")
    folder = warehouse.path / "main/k"
    with closing(sqlite3.connect(warehouse.path / "catalog.db", isolation_level=None)) as catalog:
        catalog.execute("BEGIN IMMEDIATE")
        with subprocess.Popen(warehouse.command("sql", "INSERT INTO k VALUES (2)")) as writer:
            deadline = time.monotonic() + 25
            while time.monotonic() < deadline and not any(
                file.stat().st_size for file in folder.glob("metadata/00001-*.json")
            ):
                time.sleep(0.01)
            writer.kill()
    [uncommitted] = folder.glob("metadata/00001-*.json")
    assert warehouse.value(f"SELECT count(*) FROM iceberg_scan({quoted(uncommitted)})") == 2

    scan = f"FROM iceberg_scan({quoted(folder)})"
    stranger = Warehouse(tmp_path / "another")
    assert warehouse.sql(scan) == stranger.sql(scan) == [{"id": 1}]
    warehouse.sql("DROP TABLE k")
    assert "or was killed" in stranger.run("sql", scan).stderr
