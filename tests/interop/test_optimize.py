"""OPTIMIZE as users run it. What it wrote is judged from the files, by pyarrow."""

import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

CHECKSUM = "SELECT count(*) || ':' || coalesce(sum(hash(t)), 0) FROM t"
MERGE_ON_READ = "'write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read'"


def points(first, count):
    return f"""SELECT i AS id, (i % 4)::INT AS part, (hash(i) % 1000)::INT AS x, (hash(i, 1) % 1000)::INT AS y
               FROM range({first}, {first + count}) r(i)"""


def appends(count, rows, first=0):
    return ";".join(f"INSERT INTO t {points(first + i * rows, rows)}" for i in range(count))


def create(warehouse, clauses="", count=4, rows=10000):
    warehouse.sql(f"CREATE TABLE t (id BIGINT, part INT, x INT, y INT) {clauses}; {appends(count, rows)}")


def optimize(warehouse, clauses="", *options):
    """Its report, after checking that the table's rows are the same."""
    before, report, after = warehouse.rows(*options, "sql", f"{CHECKSUM}; OPTIMIZE t {clauses}; {CHECKSUM}")
    assert before == after
    return report


def column(warehouse, name):
    return [
        value
        for path in warehouse.files("t")
        for value in pq.read_table(path, columns=[name], partitioning=None)[name].to_pylist()
    ]


def row_groups(warehouse):
    footers = [pq.read_metadata(path) for path in warehouse.files("t")]
    return [footer.row_group(i) for footer in footers for i in range(footer.num_row_groups)]


def share_read(warehouse, name, value):
    """Of the rows, by a reader that skips row groups to find one value."""
    groups = row_groups(warehouse)
    index = ["id", "part", "x", "y"].index(name)
    bounds = [group.column(index).statistics for group in groups]
    kept = sum(group.num_rows for group, b in zip(groups, bounds, strict=True) if b.min <= value <= b.max)
    return kept / sum(group.num_rows for group in groups)


def operations(warehouse):
    return [snapshot.summary.operation.value for snapshot in warehouse.iceberg("t").snapshots()]


def contents(warehouse):
    rows = warehouse.sql("SELECT content, count(*) AS files FROM table_files('t') GROUP BY 1")
    return {row["content"]: row["files"] for row in rows}


def stored(warehouse):
    return sorted(path for path in warehouse.path.rglob("*") if path.suffix in (".parquet", ".avro", ".json"))


def workload(tmp_path, *conditions, name="queries.sql"):
    path = tmp_path / name
    path.write_text(
        "".join(f"SELECT * FROM t WHERE {c.format(n * 37 % 1000)};\n" for n in range(40) for c in conditions)
    )
    return f"FOR WORKLOAD '{path}'"


def test_it_joins_small_files_in_their_order_and_then_says_why_it_rests(warehouse):
    create(warehouse, rows=100)
    report = optimize(warehouse)

    assert (report["files_removed"], report["files_added"], report["rows_rewritten"]) == (4, 1, 400)
    assert report["bytes_added"] == Path(warehouse.files("t")[0]).stat().st_size
    assert column(warehouse, "id") == list(range(400))
    assert "no partition has small files" in optimize(warehouse)["note"]
    assert operations(warehouse) == ["append"] * 4 + ["replace"]


def test_compaction_follows_the_tables_sort_order(warehouse):
    create(warehouse, "SORTED BY (x)", rows=100)
    optimize(warehouse)

    assert column(warehouse, "x") == sorted(column(warehouse, "x"))


def test_an_empty_table_keeps_the_layout_for_its_first_large_insert(warehouse):
    warehouse.sql("CREATE TABLE t (id BIGINT, part INT, x INT, y INT)")
    assert optimize(warehouse, "SORT BY (y)")["note"] == "The table has no files."
    warehouse.sql(appends(1, 20000))

    assert column(warehouse, "y") == sorted(column(warehouse, "y"))
    assert "already in the layout" in optimize(warehouse)["note"]


def test_a_sort_takes_directions_and_the_place_of_nulls(warehouse):
    warehouse.sql("""CREATE TABLE t AS FROM (VALUES (1, 'b', 2.0), (2, NULL, 1.0), (3, 'b', 'nan'::DOUBLE),
                     (4, 'a', 0.0), (5, 'b', NULL), (6, 'b', -1.0)) v(id, s, d)""")
    optimize(warehouse, "SORT BY (s NULLS FIRST, d DESC)")

    assert column(warehouse, "id") == [2, 4, 3, 1, 6, 5]


@pytest.mark.parametrize("layout", ["ZORDER BY (x, y)", "HILBERT BY (x, y)", "learned"])
def test_clustering_lets_readers_skip_on_every_column(warehouse, tmp_path, layout):
    create(warehouse, rows=16000)
    layout = workload(tmp_path, "x = {}", "y = {}") if layout == "learned" else layout
    report = optimize(warehouse, f"{layout} WITH (row_group_rows = 1000, page_rows = 250)")

    assert share_read(warehouse, "x", 333) < 0.3
    assert share_read(warehouse, "y", 333) < 0.3
    assert len(row_groups(warehouse)) == pytest.approx(64, rel=0.1)
    assert all(500 <= group.num_rows <= 2000 for group in row_groups(warehouse))
    assert report["layout"]
    assert operations(warehouse).count("replace") == 1
    assert optimize(warehouse)["rows_rewritten"] == 0
    assert optimize(warehouse, "WITH (full = true)")["rows_rewritten"] == 64000
    assert optimize(warehouse)["rows_rewritten"] == 0
    assert share_read(warehouse, "x", 333) < 0.3


def test_it_spills_past_the_memory_limit(warehouse, tmp_path):
    warehouse.sql(f"CREATE TABLE t AS SELECT *, repeat('.', 200) || id AS padding FROM ({points(0, 600000)})")
    spill = tmp_path / "spill"
    spill.mkdir()
    os.utime(spill, (0, 0))
    optimize(warehouse, "SORT BY (x, y)", "--memory-limit", "64MB", "--temp-dir", spill)

    keys = list(zip(column(warehouse, "x"), column(warehouse, "y"), strict=True))
    assert keys == sorted(keys)
    assert spill.stat().st_mtime > 0 and not list(spill.iterdir())


def test_target_file_size_splits_and_joins(warehouse):
    create(warehouse, count=1, rows=200000)
    optimize(warehouse, "WITH (target_file_size = '100KB')")
    assert all(70_000 < Path(path).stat().st_size < 130_000 for path in warehouse.files("t"))

    assert optimize(warehouse, "WITH (target_file_size = '1GB')")["files_added"] == 1


def test_where_leaves_other_files_alone(warehouse):
    create(warehouse, "PARTITIONED BY (part)", rows=100)
    others = {path for path in warehouse.files("t") if "part=2" not in path}
    report = optimize(warehouse, "WHERE part = 2 SORT BY (x)")

    assert (report["files_removed"], report["files_added"]) == (4, 1)
    assert others < set(warehouse.files("t"))
    assert "WHERE" in optimize(warehouse, "WHERE part = 9")["note"]


def test_naming_a_layout_moves_rows_into_the_current_partitioning(warehouse):
    create(warehouse, rows=100)
    warehouse.sql(f"ALTER TABLE t SET PARTITIONED BY (part); {appends(1, 100, 400)}")
    optimize(warehouse, "HILBERT BY (x, y)")

    assert [Path(path).parent.name for path in warehouse.files("t")] == [f"part={n}" for n in range(4)]


def test_a_dry_run_tells_what_a_real_one_does_and_writes_nothing(warehouse):
    create(warehouse, rows=100)
    before = stored(warehouse)
    dry = optimize(warehouse, "HILBERT BY (x, y) WITH (dry_run = true)", "--read-only")
    assert stored(warehouse) == before

    real = optimize(warehouse, "HILBERT BY (x, y)")
    for figure in ("files_removed", "rows_rewritten", "bytes_removed", "layout"):
        assert dry[figure] == real[figure]


def test_max_rewrite_spreads_a_new_layout_over_several_runs(warehouse, tmp_path):
    create(warehouse, "PARTITIONED BY (part)", count=1, rows=60000)
    optimize(warehouse, workload(tmp_path, "x = {}", "y = {}") + " WITH (row_group_rows = 1000)")
    before = set(warehouse.files("t"))
    budget = max(Path(path).stat().st_size for path in before) * 3 // 2

    relearn = workload(tmp_path, "x = {}", "x > {0} AND x < {0} + 9", "y = {}")
    reports = [optimize(warehouse, f"{relearn} WITH (row_group_rows = 1000, max_rewrite = '{budget}')")]
    reports += [optimize(warehouse, f"WITH (max_rewrite = '{budget}')") for _ in range(4)]
    assert [report["files_removed"] for report in reports] == [1, 1, 1, 1, 0]
    assert "leaves 3 files" in reports[0]["note"]
    assert not before & set(warehouse.files("t"))
    assert "larger than max_rewrite" in optimize(warehouse, "WITH (full = true, max_rewrite = '1KB')")["note"]


@pytest.mark.parametrize("partial", [False, True])
def test_a_run_that_fails_keeps_its_finished_work_only_with_partial_progress(warehouse, partial):
    create(warehouse, "PARTITIONED BY (part)", rows=100)
    # Joining these two gains least for each byte, so they come last.
    warehouse.sql(f"INSERT INTO t SELECT id, 9, x, y FROM ({points(400, 5000)});" * 2)
    damaged = Path(warehouse.files("t")[-1])
    intact = damaged.read_bytes()
    damaged.write_bytes(intact[:100])
    before = stored(warehouse)

    done = warehouse.run("--threads", "1", "sql", f"OPTIMIZE t WITH (partial_progress = {partial})")
    assert done.returncode == (5 if partial else 1) and damaged.name in done.stderr
    assert (stored(warehouse) == before) != partial
    damaged.write_bytes(intact)
    assert (optimize(warehouse)["files_removed"] < 18) == partial
    assert len(warehouse.files("t")) == 5


@pytest.mark.parametrize("layout", ["SORT BY (x)", "HILBERT BY (x, y)", "learned"])
def test_a_layout_is_kept_up_by_rewriting_little(warehouse, tmp_path, layout):
    create(warehouse, count=1)
    layout = workload(tmp_path, "x = {}", "y = {}") if layout == "learned" else layout
    optimize(warehouse, f"{layout} WITH (row_group_rows = 1000)")
    script = ";".join(f"{appends(1, 10000, 10000 * i)}; OPTIMIZE t" for i in range(1, 15))
    rewritten = sum(row.get("rows_rewritten", 0) for row in warehouse.sql(script))

    assert 120000 <= rewritten <= 3 * 150000
    assert 1 < len(warehouse.files("t")) <= 4
    assert share_read(warehouse, "x", 333) < 0.25
    assert "would gain too little" in optimize(warehouse)["note"]
    assert sorted(column(warehouse, "id")) == list(range(150000))


def test_full_sorted_files_that_no_other_overlaps_are_left_alone(warehouse):
    create(warehouse, "WITH ('write.target-file-size-bytes' = '60000')", count=1, rows=100000)
    optimize(warehouse, "SORT BY (id)")
    warehouse.sql(appends(6, 100000, 100000))

    assert optimize(warehouse)["rows_rewritten"] == 0


def test_drift_is_reported_but_the_layout_stays(warehouse, tmp_path):
    create(warehouse)
    optimize(warehouse, workload(tmp_path, "x = {}") + " WITH (row_group_rows = 1000)")
    assert "drift" not in optimize(warehouse)["note"]
    warehouse.sql(";".join(f"SELECT sum(id) FROM t WHERE y = {n}" for n in range(50)))

    assert "drifted" in optimize(warehouse, "WITH (full = true)")["note"]
    assert share_read(warehouse, "x", 333) < 0.1 < share_read(warehouse, "y", 333)


@pytest.mark.parametrize("version", [2, 3])
def test_deletes_are_folded_in_from_a_tenth_of_a_files_rows(warehouse, version):
    create(warehouse, f"WITH ('format-version' = '{version}', {MERGE_ON_READ})", count=1, rows=1000)
    warehouse.sql("DELETE FROM t WHERE id < 99")
    assert "deletes are below their thresholds" in optimize(warehouse)["note"]

    warehouse.sql("DELETE FROM t WHERE id = 99")
    report = optimize(warehouse)
    assert (report["delete_files_removed"], report["rows_rewritten"]) == (1, 900)
    assert contents(warehouse) == {"data": 1}
    assert column(warehouse, "id") == list(range(100, 1000))


def test_a_property_makes_it_follow_writes(warehouse):
    create(warehouse, f"WITH ('skipstone.optimize.after-write' = 'true', {MERGE_ON_READ})", count=9, rows=100)
    assert contents(warehouse) == {"data": 9}
    warehouse.sql(appends(1, 100, 900))
    assert contents(warehouse) == {"data": 1}

    warehouse.sql("DELETE FROM t WHERE id % 2 = 1")
    assert contents(warehouse) == {"data": 1}
    assert column(warehouse, "id") == list(range(0, 1000, 2))


def test_rows_keep_their_lineage(warehouse):
    create(warehouse, "WITH ('format-version' = '3')", count=3, rows=100)
    for clauses in ("HILBERT BY (x, y)", "SORT BY (id)"):
        optimize(warehouse, clauses)

    assert column(warehouse, "_row_id") == list(range(300))
    assert column(warehouse, "_last_updated_sequence_number") == [1] * 100 + [2] * 100 + [3] * 100


def test_a_layout_outlives_renames_and_gives_way_when_its_columns_go(warehouse):
    create(warehouse, count=1)
    optimize(warehouse, "SORT BY (x)")
    warehouse.sql("ALTER TABLE t RENAME COLUMN x TO z; ALTER TABLE t ALTER COLUMN z TYPE BIGINT")
    report = optimize(warehouse)
    assert "(z)" in report["layout"] and report["rows_rewritten"] == 0

    warehouse.sql("ALTER TABLE t DROP COLUMN z; INSERT INTO t FROM t")
    report = optimize(warehouse)
    assert "ignored" in report["note"] and report["files_added"] == 1


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("OPTIMIZE t SORT BY (nope)", "nope"),
        ("OPTIMIZE t ZORDER BY (id, tags)", "tags"),
        ("OPTIMIZE t WITH (row_group_rows = 0)", "row_group_rows"),
        ("ALTER TABLE t SET ('skipstone.optimize.deleted-percent' = '101'); OPTIMIZE t", "deleted-percent"),
    ],
)
def test_a_senseless_request_is_refused_by_name(warehouse, statement, words):
    warehouse.sql("CREATE TABLE t AS SELECT i AS id, [1] AS tags FROM range(10) r(i)")
    done = warehouse.run("sql", statement)

    assert done.returncode == (5 if statement.startswith("ALTER") else 1) and words in done.stderr
    assert operations(warehouse) == ["append"]
