"""Processes that are killed in mid-commit, and many that commit at once."""

import itertools
import json
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from pyiceberg.exceptions import CommitFailedException

CONFLICT = 3
ON_READ = ", ".join(f"'write.{kind}.mode' = 'merge-on-read'" for kind in ("delete", "update", "merge"))
TABLES = {
    "copy-on-write": "",
    "partitioned": "PARTITIONED BY (bucket(3, id)) WITH ('commit.manifest.min-count-to-merge' = '4')",
    "delete files": f"WITH ({ON_READ})",
    "deletion vectors": f"WITH ('format-version' = '3', {ON_READ})",
}
KILLS_PER_TABLE = 50


def random_statement(rng, known, new):
    """A statement, and what it makes of the rows (id to v). It may add the ids `new` and `new + 1`."""
    old = rng.choice(known)
    insert = f"INSERT INTO t VALUES ({new}, 0), ({new + 1}, 0)"
    added = {new: 0, new + 1: 0}
    merge = (
        f"MERGE INTO t USING (VALUES ({old}, 7), ({new}, 7)) s(id, v) USING (id) "
        "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
    )

    def without_old(rows):
        return {key: v for key, v in rows.items() if key != old}

    def bumped(rows):
        return {key: v + (key >= old) for key, v in rows.items()}

    return rng.choice(
        [
            (insert, lambda rows: rows | added),
            (f"DELETE FROM t WHERE id = {old}", without_old),
            (f"UPDATE t SET v = v + 1 WHERE id >= {old}", bumped),
            (merge, lambda rows: rows | {old: 7, new: 7}),
            (
                f"BEGIN; {insert}; DELETE FROM t WHERE id = {old}; COMMIT",
                lambda rows: without_old(rows) | added,
            ),
            ("OPTIMIZE t WITH (full = true)", dict),
            ("CALL expire_snapshots('t', older_than => now())", dict),
        ]
    )


@pytest.mark.parametrize("kind", TABLES)
def test_a_killed_writer_leaves_every_acknowledged_row(warehouse, kind):
    rng = random.Random(kind)
    warehouse.sql(f"CREATE TABLE t (id BIGINT, v BIGINT) {TABLES[kind]}")
    report = "SELECT coalesce(list([id, v] ORDER BY id), []) AS found FROM t"
    new_ids = itertools.count(1, 2)

    def check(found, allowed):
        assert found in [[[key, rows[key]] for key in sorted(rows)] for rows in allowed]
        return dict(found)

    allowed, kills = [{}], 0
    while kills < KILLS_PER_TABLE:
        steps = [random_statement(rng, sorted(allowed[0]) or [0], next(new_ids)) for _ in range(40)]
        # Each writer first reports what the one before it left, and then acknowledges each commit.
        script = report + "".join(f"; {statement}; SELECT 1 AS done" for statement, _ in steps)
        command = warehouse.command("--format", "jsonl", "sql", script)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
            found = json.loads(writer.stdout.readline())["found"]
            acknowledgements = (line for line in writer.stdout if line.startswith('{"done"'))
            # The wait is up to as long as a statement takes, so kills fall all over one on any machine.
            start = time.monotonic()
            next(acknowledgements)
            time.sleep(rng.uniform(0, time.monotonic() - start))
            writer.kill()
            done = 1 + len(list(acknowledgements))
        assert writer.returncode in (0, -9)
        kills += writer.returncode != 0
        states = itertools.accumulate(steps, lambda rows, step: step[1](rows), initial=check(found, allowed))
        allowed = list(states)[done : done + 2]

    [orphans, left] = warehouse.sql(
        f"CALL remove_orphan_files('t', older_than => now(), force => true); {report}"
    )
    assert orphans["files_removed"] > 0, "no kill fell within a write"
    rows = check(left["found"], allowed)
    assert sorted(warehouse.iceberg("t").scan().to_arrow()["id"].to_pylist()) == sorted(rows)


def test_eight_writers_beside_optimize_and_expiry_lose_and_repeat_no_row(warehouse):
    warehouse.sql("CREATE TABLE t AS SELECT -1 AS writer, range AS n FROM range(1000)")
    with ThreadPoolExecutor(8) as pool:
        writers = [
            pool.submit(warehouse.sql, "".join(f"INSERT INTO t VALUES ({writer}, {n});" for n in range(50)))
            for writer in range(8)
        ]
        rewritten = 0
        while not rewritten or not all(writer.done() for writer in writers):
            [result, _] = warehouse.sql(
                "OPTIMIZE t SORT BY (n) WITH (full = true);"
                "CALL expire_snapshots('t', older_than => now(), retain_last => 20)"
            )
            rewritten += result["files_removed"]
        for writer in writers:
            writer.result()

    expected = [(-1, n) for n in range(1000)] + [(writer, n) for writer in range(8) for n in range(50)]
    assert [(row["writer"], row["n"]) for row in warehouse.sql("FROM t ORDER BY ALL")] == expected
    assert warehouse.iceberg("t").scan().to_arrow().num_rows == len(expected)
    orphans = "SELECT locations FROM remove_orphan_files('t', older_than => now(), dry_run => true)"
    assert warehouse.value(orphans) == []


@pytest.mark.parametrize("kind", ["copy-on-write", "deletion vectors"])
def test_writers_that_retry_on_conflict_lose_no_update(warehouse, kind):
    warehouse.sql(f"CREATE TABLE t (id BIGINT, v BIGINT) {TABLES[kind]}; INSERT INTO t VALUES (-1, 0)")
    upsert = (
        "MERGE INTO t USING (SELECT 77 AS id) s USING (id) "
        "WHEN MATCHED THEN UPDATE SET v = v + 1 WHEN NOT MATCHED THEN INSERT VALUES (77, 1)"
    )

    def until_committed(statement):
        while (done := warehouse.run("sql", statement)).returncode == CONFLICT:
            pass
        assert done.returncode == 0, done.stderr

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(until_committed, [upsert, upsert, upsert, "OPTIMIZE t WITH (full = true)"] * 4))
    assert warehouse.sql("FROM t ORDER BY id") == [{"id": -1, "v": 0}, {"id": 77, "v": 12}]


def test_pyiceberg_commits_between_ours(warehouse):
    warehouse.sql("CREATE TABLE t (n BIGINT)")
    catalog = warehouse.catalog()
    with ThreadPoolExecutor(1) as pool:
        ours = pool.submit(warehouse.sql, "".join(f"INSERT INTO t VALUES ({n});" for n in range(5, 100)))
        theirs = 0
        while theirs < 5:
            try:
                catalog.load_table("main.t").append(pa.table({"n": [theirs]}))
            except CommitFailedException:
                continue
            theirs += 1
        ours.result()
    assert warehouse.value("SELECT list(n ORDER BY n) FROM t") == list(range(100))
