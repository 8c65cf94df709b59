"""Spark puts a new table or view into the folder of one that was renamed."""

import shutil

from tools.spark import spark_session
from tools.warehouse import Warehouse


def test_a_purge_spares_what_spark_has_put_in_the_folder_and_spark_reads_a_relocated_copy(tmp_path):
    warehouse = Warehouse(tmp_path / "warehouse")
    warehouse.sql("""
        CREATE TABLE positions WITH ('write.delete.mode' = 'merge-on-read') AS FROM range(5) r(id);
        CREATE TABLE vectors WITH ('write.delete.mode' = 'merge-on-read', 'format-version' = '3')
        AS FROM positions;
        DELETE FROM positions WHERE id = 1; DELETE FROM vectors WHERE id = 1
    """)
    moved = Warehouse(shutil.move(warehouse.path, tmp_path / "moved"))
    moved.sql("CALL relocate_warehouse()")
    with spark_session(moved) as spark:
        for table in ("positions", "vectors"):
            assert spark.sql(f"SELECT sum(id) FROM {table}").first()[0] == 9
        for name in ("ev", "v"):
            spark.sql(f"CREATE TABLE {name} USING iceberg AS SELECT 1 AS id")
            spark.sql(f"ALTER TABLE {name} RENAME TO main.{name}_old")
        spark.sql(
            "CREATE TABLE ev USING iceberg TBLPROPERTIES ('format-version' = '3') "
            """AS SELECT parse_json('{"a": 7}') AS payload"""
        )
        spark.sql("CREATE VIEW v AS SELECT 8 AS id")
        for name in ("ev", "v"):
            [own] = moved.files(f"{name}_old")
            orphans = f"CALL remove_orphan_files('{name}_old', older_than => now(), force => true)"
            assert f"main.{name} also uses" in moved.run("sql", orphans).stderr
            moved.sql(f"DROP TABLE {name}_old PURGE")
            assert not (moved.path / own.removeprefix("file:")).exists()
        assert spark.sql("SELECT variant_get(payload, '$.a', 'int') FROM ev").first()[0] == 7
        assert spark.sql("SELECT id FROM v").first()[0] == 8
