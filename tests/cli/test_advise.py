"""`skipstone advise`, and OPTIMIZE's dry run."""

import os
import random
import subprocess

import pytest

from tools.block_statistics import pages, row_groups, share_read
from tools.warehouse import PROGRAMS

ROWS = """
    SELECT range AS id, (hash(range) % 1000)::INT AS x, (hash(-range) % 1000)::INT AS y, range % 2 AS half
    FROM range(400000)
"""


def draw_queries(seed):
    draw = random.Random(seed)
    filters = [f"x = {draw.randrange(1000)}" for _ in range(60)]
    filters += [f"y = {draw.randrange(1000)} AND half = {draw.randrange(2)}" for _ in range(30)]
    return [f"SELECT sum(id) FROM t WHERE {each}" for each in filters]


@pytest.fixture
def queries(tmp_path):
    path = tmp_path / "Ann's queries.sql"
    path.write_text(";\n".join(draw_queries(seed=1)))
    return path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def follow(advice):
    """Runs the advised commands, as pasted into a shell."""
    environment = {**os.environ, "PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", advice["command"]], env=environment, check=True, capture_output=True)


@pytest.mark.parametrize("partitioning", ["", "PARTITIONED BY (half)"])
def test_the_advice_comes_true(warehouse, queries, tmp_path, partitioning):
    warehouse.sql(f"CREATE TABLE t (id BIGINT, x INT, y INT, half INT) {partitioning}; INSERT INTO t {ROWS}")
    before = contents(tmp_path)
    [advice] = warehouse.rows("advise", "t", "--workload", queries)
    [dry_run] = warehouse.rows("optimize", "t", "--workload", queries, "--dry-run")
    words = warehouse.run("advise", "t", "--workload", queries).stdout
    assert contents(tmp_path) == before

    now = share_read(row_groups(warehouse.files("t")), draw_queries(seed=1))
    assert advice["by_row_groups_now"] == pytest.approx(now)
    assert (advice["layout"], advice["bytes_to_rewrite"]) == (dry_run["layout"], dry_run["bytes_removed"])
    for text in (words, dry_run["note"]):
        assert f"{advice['by_pages_after']:.1%}" in text
    assert advice["command"] in words

    follow(advice)
    files, unseen = warehouse.files("t"), draw_queries(seed=2)
    assert advice["by_row_groups_after"] == pytest.approx(share_read(row_groups(files), unseen), rel=0.2)
    assert advice["by_pages_after"] == pytest.approx(share_read(pages(files), unseen), rel=0.2)

    [again] = warehouse.rows("advise", "t", "--workload", queries)
    assert (again["command"], again["bytes_to_rewrite"]) == (None, 0)
    assert "too little" in again["note"]


@pytest.mark.parametrize("target", ["folder", "Hive folder", "file", "metadata file", "table's folder"])
def test_data_outside_the_warehouse_is_advised_on(warehouse, duck, queries, tmp_path, target):
    path = tmp_path / "my lake"
    if target in ("metadata file", "table's folder"):
        other = type(warehouse)(path)
        other.sql(f"CREATE TABLE theirs AS {ROWS}")
        table = other.iceberg("theirs")
        path = table.metadata_location if target == "metadata file" else table.location()
    else:
        options = {"folder": ", PER_THREAD_OUTPUT", "Hive folder": ", PARTITION_BY half", "file": ""}[target]
        path = path.with_suffix(".parquet") if target == "file" else path
        duck.execute(f"COPY ({ROWS}) TO '{path}' (FORMAT parquet{options})")
    before = contents(tmp_path)
    [advice] = warehouse.rows("advise", path, "--workload", queries)
    assert contents(tmp_path) == before
    assert "taking their table t to be this one" in advice["note"]
    assert advice["by_pages_after"] < advice["by_pages_now"] / 4

    follow(advice)
    assert warehouse.value("SELECT count(*) FROM t") == 400000
    assert before.items() <= contents(tmp_path).items()
    read = share_read(pages(warehouse.files("t")), draw_queries(seed=2))
    assert advice["by_pages_after"] == pytest.approx(read, rel=0.2)


@pytest.mark.parametrize("target", ["file", "folder", "its own folder", "its metadata file"])
def test_no_command_is_advised_that_would_add_rows_to_an_existing_table(
    warehouse, duck, queries, tmp_path, target
):
    (tmp_path / "lake").mkdir()
    duck.execute(f"COPY ({ROWS}) TO '{tmp_path}/lake/t.parquet'")
    warehouse.sql(f"CREATE TABLE T AS {ROWS}")
    table = warehouse.iceberg("T")
    path = {
        "file": tmp_path / "lake/t.parquet",
        "folder": tmp_path / "lake",
        "its own folder": table.location(),
        "its metadata file": table.metadata_location,
    }[target]

    [advice] = warehouse.rows("advise", path, "--workload", queries)

    assert advice["by_pages_after"] < advice["by_pages_now"] / 4
    assert advice["command"] is None
    assert "already has a table T" in advice["note"]


def test_recorded_queries_are_the_default(warehouse):
    warehouse.sql(f"CREATE TABLE t AS {ROWS}")
    words = warehouse.run("advise", "t").stdout
    assert "none to advise" in words
    assert "--workload FILE" in words
    warehouse.sql("SELECT sum(id) FROM t WHERE x = 500")
    [advice] = warehouse.rows("advise", "t")
    assert advice["layout"] == "a sort on (x)"
    assert advice["command"].endswith("optimize t --recorded-workload")
    [dry_run] = warehouse.rows("optimize", "t", "--sort", "y", "--dry-run")
    assert "would be 100.0% by files, 100.0% by row groups" in dry_run["note"]


def test_more_columns_than_a_tree_takes_and_of_every_kind(warehouse, tmp_path):
    warehouse.sql("""
        CREATE TABLE t AS
        SELECT range AS id, if(id % 9 = 0, NULL, {'a': id % 77, 'b': 'x' || id % 13}) AS s, id % 2 = 0 AS b,
               if(id % 5 = 0, 'nan'::DOUBLE, id % 1001) AS f, md5(id::TEXT)::UUID AS u, NULL::INT AS n,
               (id * 7919 % 9973)::DECIMAL(30, 2) AS m, ('k' || id % 50)::BLOB AS bytes, id % 17 AS c,
               TIME '00:00:00' + INTERVAL (id % 1000) SECOND AS tm
        FROM range(100000)
    """)
    filters = [
        "s.a = {0}",
        "s.a IS NULL AND b",
        "f > {0}00 OR s.b LIKE 'x1%'",
        "u < '0{0}000000-0000-0000-0000-000000000000'",
        "m BETWEEN {0}00 AND {0}99 AND bytes = 'k{0}'::BLOB",
        "tm < '00:0{0}:00' AND n IS NULL",
        "c NOT IN (1, {0})",
        f"id IN {tuple(range(0, 900, 7))}",
        "false",
    ]
    queries = ";".join(f"SELECT sum(id) FROM t WHERE {each.format(i)}" for i in range(6) for each in filters)
    (tmp_path / "queries.sql").write_text(queries)
    answers = warehouse.sql(queries)
    [advice] = warehouse.rows("advise", "t", "--workload", tmp_path / "queries.sql")
    follow(advice)
    assert warehouse.sql(queries) == answers
    [again] = warehouse.rows("advise", "t", "--workload", tmp_path / "queries.sql")
    assert advice["by_pages_after"] == pytest.approx(again["by_pages_now"], rel=0.2)


def test_partitions_too_small_for_a_layout_are_named(warehouse, queries):
    warehouse.sql("CREATE TABLE t (id BIGINT, x INT, y INT, half INT) PARTITIONED BY (bucket(20, id))")
    warehouse.sql(f"INSERT INTO t {ROWS} LIMIT 40000")
    [advice] = warehouse.rows("advise", "t", "--workload", queries)
    assert advice["command"] is None
    assert "coarser partitions" in advice["note"]


def test_an_empty_table_needs_no_rewrite(warehouse, queries):
    warehouse.sql(f"CREATE TABLE t AS {ROWS} LIMIT 0")
    [advice] = warehouse.rows("advise", "t", "--workload", queries)
    assert advice["command"] is None
    assert "no rows to learn from" in advice["note"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["missing"], "neither a table"), (["empty"], "no Parquet"), (["t", "--workload", "no.sql"], "no.sql")],
)
def test_a_mistake_is_named(warehouse, tmp_path, arguments, words):
    warehouse.sql("CREATE TABLE t AS SELECT 1 AS x")
    (tmp_path / "empty").mkdir()
    done = warehouse.run("advise", *arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert words in done.stderr
