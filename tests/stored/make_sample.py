"""Has a release write a small warehouse with every format of ours in it: make_sample.py PROGRAM ARCHIVE

The archive also holds what that release answered to some queries. test_releases.py opens every such archive.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

# Iceberg's metadata names files by their full paths, so every sample is made, and first opened, at this one.
HOME = Path("/tmp/skipstone-stored-sample")
ADDRESS = "user37@example.com"
FETCH = ("fetch", "fetched", "--source", f"sqlite:{HOME}/source.db", "--source-table", "orders")
FETCH_OPTIONS = ("--cursor", "changed", "--key", "id")
LOAD = ("load", "loaded", f"{HOME}/rows.csv", "--commit-id", "first")

ROWS = """
    SELECT i AS id, (i * 7919 % 500)::INT AS shop, 'user' || i * 31 % 100 || '@example.com' AS mail,
           DATE '2024-01-01' + (i // 40)::INT AS day
    FROM range(8000) r(i)
"""
FILTERS = [
    *(f"shop >= {n} AND shop <= {n + 20} AND day >= DATE '2024-07-01'" for n in range(0, 480, 24)),
    *(f"mail = 'user{n}@example.com' AND day < DATE '2024-02-01'" for n in range(1, 100, 4)),
]
TABLES = f"""
    CREATE TABLE learned AS {ROWS};
    {"".join(f"SELECT count(*) FROM learned WHERE {each};" for each in FILTERS)}
    OPTIMIZE learned FOR WORKLOAD WITH (row_group_rows = 500, page_rows = 125);
    ANALYZE learned;
    CREATE TABLE curved AS {ROWS} LIMIT 2000;
    OPTIMIZE curved HILBERT BY (shop, day) WITH (row_group_rows = 500);
    CREATE SCHEMA other;
    CREATE TABLE other.typed PARTITIONED BY (bucket(2, id))
        WITH ('format-version' = '3', 'write.delete.mode' = 'merge-on-read') AS
        SELECT i AS id, i % 2 = 0 AS flag, (i / 8)::FLOAT AS ratio, (i * 1.25)::DECIMAL(20, 2) AS price,
               TIMESTAMP '2024-01-01' + to_hours(i) AS seen, md5(i::TEXT)::UUID AS token, [i, NULL] AS items,
               {{'a': i, 'b': 'x' || i}} AS pair, MAP {{'k': i}} AS labels
        FROM range(20) r(i);
    DELETE FROM other.typed WHERE id = 7;
    CREATE TABLE changed WITH ('write.delete.mode' = 'merge-on-read') AS FROM range(10) r(id);
    DELETE FROM changed WHERE id = 3;
    ALTER TABLE changed ADD COLUMN note VARCHAR;
    INSERT INTO changed VALUES (10, 'late');
    COPY (FROM range(5) r(id)) TO '{HOME}/outside/part.parquet';
"""
QUESTIONS = [
    *(f"SELECT count(*), sum(id)::BIGINT AS ids FROM learned WHERE {each}" for each in FILTERS[::9]),
    *(
        f"SELECT count(*), md5(string_agg(t::TEXT ORDER BY id)) AS digest FROM {name} t"
        for name in ("learned", "curved")
    ),
    *(f"FROM {name} ORDER BY id" for name in ("other.typed", "changed", "loaded", "fetched", "adopted")),
    "SELECT snapshot_id, operation FROM table_snapshots('changed')",
    "FROM table_stats('learned')",
    "SELECT shape, filter FROM table_workload('learned') ORDER BY ALL",
]


def main(program, archive):
    def run(*arguments):
        command = [program, "-w", HOME / "warehouse", "--format", "jsonl", *arguments]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        return [json.loads(line) for line in printed.splitlines()]

    (HOME / "outside").mkdir(parents=True)
    (HOME / "rows.csv").write_text("id,name\n1,Ann\n2,Bo\n")
    with closing(sqlite3.connect(HOME / "source.db")) as source:
        source.executescript("""
            CREATE TABLE orders (id INTEGER PRIMARY KEY, changed INTEGER NOT NULL, state TEXT);
            INSERT INTO orders VALUES (1, 10, 'open'), (2, 20, 'open');
        """)
    run("sql", TABLES)
    run(*LOAD)
    run(*FETCH, *FETCH_OPTIONS)
    run("load", "adopted", HOME / "outside", "--in-place")
    first = run("sql", "SELECT snapshot_id FROM table_snapshots('changed')")[0]["snapshot_id"]
    questions = [*QUESTIONS, f"FROM changed AT (VERSION => {first}) ORDER BY id"]
    answers = {question: run("--read-only", "sql", question) for question in questions}
    (HOME / "answers.json").write_text(json.dumps(answers))
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(
            HOME, ".", filter=lambda member: member.replace(uid=0, gid=0, uname="", gname="", deep=False)
        )
    shutil.rmtree(HOME)


if __name__ == "__main__":
    main(*sys.argv[1:])
