"""The exit status says whether anything was committed, whatever ended the command."""

import signal
import sqlite3
import subprocess

import pytest

FAILED, CONFLICT, FAILED_AFTER_COMMIT = 1, 3, 5


@pytest.fixture
def table(warehouse):
    warehouse.sql("CREATE TABLE t AS SELECT 1 AS a; INSERT INTO t VALUES (2)")
    return warehouse


def state(warehouse):
    return warehouse.sql(
        "SHOW ALL TABLES; SELECT schema_name FROM duckdb_schemas(); FROM table_snapshots('t')"
    )


def start(warehouse, *arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen(warehouse.command(*arguments), **pipes)


@pytest.mark.parametrize(
    ("script", "status", "commits"),
    [
        ("BEGIN; INSERT INTO t VALUES (3)", FAILED, False),
        ("BEGIN; DELETE FROM t; SELECT 1", FAILED, False),
        ("BEGIN; CREATE TABLE u (a INT)", FAILED, False),
        ("BEGIN; ALTER TABLE t ADD COLUMN b INT", FAILED, False),
        ("BEGIN; INSERT INTO t VALUES (3); FROM nope; COMMIT", FAILED, False),
        ("INSERT INTO t VALUES (3); BEGIN; INSERT INTO t VALUES (4)", FAILED_AFTER_COMMIT, True),
        ("BEGIN; FROM t", 0, False),
        ("BEGIN; INSERT INTO t VALUES (3); ROLLBACK", 0, False),
        ("BEGIN; INSERT INTO t VALUES (3); COMMIT; BEGIN", 0, True),
        ("FROM t; CREATE TEMP TABLE s AS FROM t; FROM nope", FAILED, False),
        ("BEGIN; INSERT INTO t VALUES (3); COMMIT; FROM nope", FAILED_AFTER_COMMIT, True),
        ("CREATE SCHEMA s; FROM nope", FAILED_AFTER_COMMIT, True),
        ("ALTER TABLE t ADD COLUMN b INT; SELEC", FAILED_AFTER_COMMIT, True),
        ("OPTIMIZE t SORT BY (a); FROM nope", FAILED_AFTER_COMMIT, True),
        ("CALL expire_snapshots('t', older_than => now()); FROM nope", FAILED_AFTER_COMMIT, True),
    ],
)
def test_a_script(table, script, status, commits):
    before = state(table)

    done = table.run("sql", script)

    assert (done.returncode, state(table) != before) == (status, commits), done.stderr
    assert ("stays committed" in done.stderr) == (status == FAILED_AFTER_COMMIT)


def test_a_script_that_ends_inside_a_transaction_says_so_and_leaves_no_file(table):
    before = set(table.path.rglob("*.parquet"))
    done = table.run("sql", input="BEGIN;\nINSERT INTO t VALUES (3);\n")
    assert "inside a transaction" in done.stderr
    assert set(table.path.rglob("*.parquet")) == before


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["sql", "INSERT INTO t VALUES (3)"], FAILED_AFTER_COMMIT),
        (["sql", "DELETE FROM t RETURNING a"], FAILED_AFTER_COMMIT),
        (["sql", "BEGIN; INSERT INTO t VALUES (3); COMMIT"], FAILED),
        (["load", "t", "a.csv"], FAILED_AFTER_COMMIT),
        (["load", "t", "a.csv", "--format=jsonl"], FAILED_AFTER_COMMIT),
        (["load", "u", "a.parquet", "--in-place"], FAILED_AFTER_COMMIT),
        (["fetch", "u", "--source=sqlite:a.db", "--source-table=o"], FAILED_AFTER_COMMIT),
        (["fetch", "u", "--source=sqlite:a.db", "--source-table=o", "--dry-run"], FAILED),
        (["optimize", "t", "--sort=a"], FAILED_AFTER_COMMIT),
        (["optimize", "t", "--sort=a", "--dry-run"], FAILED),
    ],
    ids=str,
)
def test_a_failure_to_print(table, duck, tmp_path, arguments, status):
    (tmp_path / "a.csv").write_text("a\n3\n")
    duck.execute(f"COPY (SELECT 3 AS a) TO '{tmp_path}/a.parquet'")
    sqlite3.connect(tmp_path / "a.db").executescript("CREATE TABLE o (a INT); INSERT INTO o VALUES (3)")
    before = state(table)

    with open("/dev/full", "w") as full, start(table, *arguments, stdout=full, cwd=tmp_path) as process:
        errors = process.communicate(timeout=60)[1]

    assert "standard output" in errors
    assert (process.returncode, state(table) != before) == (status, status == FAILED_AFTER_COMMIT)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "a closed pipe"])
def test_an_ending_while_the_rows_of_a_commit_are_printed(table, ending):
    """They are more than a pipe holds, so the program is still printing."""
    with start(table, "sql", "INSERT INTO t FROM range(200000) RETURNING a") as process:
        process.stdout.readline()
        if ending == "a closed pipe":
            process.stdout.close()
        else:
            process.send_signal(ending)
        assert process.wait(60) == FAILED_AFTER_COMMIT
    assert table.value("SELECT count(*) FROM t") == 200002


def test_a_conflict_is_safe_to_retry_only_if_nothing_was_committed_before_it(table):
    for first, status in [("", CONFLICT), ("INSERT INTO t VALUES (3);", FAILED_AFTER_COMMIT)]:
        # The listing holds the script up until it is read.
        with start(
            table, "sql", f"{first} BEGIN; UPDATE t SET a = -a; FROM range(200000); COMMIT"
        ) as process:
            while "range" not in (line := process.stdout.readline()):
                assert line
            table.sql("UPDATE t SET a = a + 10")
            process.communicate(timeout=60)
        assert process.returncode == status


def test_a_stream_that_fails_after_its_first_commit(table):
    with start(table, "load", "t", "--commit-every=1ms", stdin=subprocess.PIPE) as process:
        print("a\n3", file=process.stdin, flush=True)
        assert "Appended" in process.stdout.readline()
        process.communicate("no number\n", timeout=60)
    assert process.returncode == FAILED_AFTER_COMMIT
    assert table.value("SELECT count(*) FROM t") == 3
