"""What follows any write follows add_files and fetch_table too."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tools.warehouse import quoted


@pytest.mark.parametrize("procedure", ["add_files", "fetch_table"])
def test_a_procedure_is_followed_by_optimize_and_fresh_statistics(sqlite, tmp_path, procedure):
    warehouse = sqlite.warehouse
    warehouse.sql(
        "CREATE TABLE t (id BIGINT) WITH ('skipstone.optimize.after-write' = true);"
        + "".join(f"INSERT INTO t VALUES ({id});" for id in range(9))
        + "ANALYZE t"
    )
    assert len(warehouse.files("t")) == 9
    if procedure == "add_files":
        pq.write_table(pa.table({"id": range(9, 30)}), tmp_path / "more.parquet")
        warehouse.sql(f"CALL add_files('t', {quoted(tmp_path / 'more.parquet')})")
    else:
        sqlite.run("CREATE TABLE $t (id INTEGER)")
        sqlite.insert(range(30))
        sqlite.fetch("--key", "id")
    assert len(warehouse.files("t")) == 1
    assert warehouse.sql("SELECT row_count, stale FROM table_stats('t')") == [
        {"row_count": 30, "stale": False}
    ]


def test_a_null_among_an_arguments_items_is_refused(warehouse):
    done = warehouse.run("sql", "CALL fetch_table('t', source => 'x', source_table => 'x', keys => [NULL])")
    assert "keys holds a NULL" in done.stderr
