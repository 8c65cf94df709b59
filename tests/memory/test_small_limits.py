"""What gives way under a small memory limit changes no answer."""

KINDS = [
    "(hash(id + {0}) >> 1)::BIGINT",
    "CASE WHEN (id + {0}) % 7 > 0 THEN (id + {0}) % 50 END",
    "CASE WHEN (id + {0}) % 5 > 0 THEN repeat('ab', (id + {0}) % 20) END",
    "md5((id + {0})::VARCHAR)",
    "{{'n': id + {0}, 'words': [(id % 9)::VARCHAR, NULL]}}",
]


def test_a_scan_that_cannot_hold_a_page_of_each_column_gives_the_same_rows(warehouse):
    columns = ", ".join(f"{KINDS[i % len(KINDS)].format(i)} AS c{i}" for i in range(200))
    warehouse.sql(
        f"CREATE TABLE t AS SELECT id, {columns} FROM range(9000) ids(id);"
        "ALTER TABLE t SET ('write.delete.mode' = 'merge-on-read'); DELETE FROM t WHERE id % 11 = 0"
    )
    query = (
        "SELECT count(*) AS rows, sum(hash(t))::VARCHAR AS digest FROM t WHERE c1 > 10 AND c2 LIKE 'abab%'"
    )
    [expected] = warehouse.sql(query)
    assert expected["rows"] > 1000
    assert warehouse.rows("--memory-limit", "24MB", "sql", query) == [expected]
    warehouse.rows("--memory-limit", "24MB", "sql", "OPTIMIZE t SORT BY (c3)")
    assert warehouse.sql(query) == [expected]


def test_threads_follow_the_limit(warehouse):
    threads = "SELECT current_setting('threads') AS threads"
    script = f"{threads}; SET memory_limit = '16GB'; {threads}; SET memory_limit = '64MB'; {threads}"
    rows = warehouse.rows("--threads", "32", "--memory-limit", "256MB", "sql", script)
    assert [row["threads"] for row in rows if "threads" in row] == [2, 32, 1]
