"""Cursors, keys and pages, on every database."""

import json

import pytest

from tools.warehouse import quoted

BY_ID = ("--cursor", "id", "--append-only")
BY_TIME = ("--cursor", "changed", "--append-only")
BY_CHANGE = ("--cursor", "changed", "--key", "id")


def numbered(source, ids):
    source.run("CREATE TABLE $t (id BIGINT PRIMARY KEY, note VARCHAR(20))")
    source.insert(f"{id}, 'n{id}'" for id in ids)


def stamped(source, *rows, key="PRIMARY KEY"):
    source.run(f"CREATE TABLE $t (id INT {key}, changed {source.timestamp}, note VARCHAR(20))")
    source.insert(rows)


def snapshots(source):
    return source.warehouse.sql("SELECT snapshot_id FROM table_snapshots('t')")


def test_each_run_takes_only_new_rows(source):
    numbered(source, [1, 2, 2**53])
    assert source.fetch(*BY_ID)["watermark"] == f"id={2**53}"
    source.insert([f"{2**53 + 1}, 'the same as a double'"])
    assert source.changes(*BY_ID) == (1, 0, 0)
    assert source.fetch(*BY_ID)["fetched_rows"] == 0
    assert len(snapshots(source)) == 2
    source.assert_copied("id, note")


def test_without_a_cursor_a_second_run_must_replace(sqlite):
    numbered(sqlite, [1, 2])
    sqlite.fetch()
    sqlite.run("DELETE FROM $t WHERE id = 1")
    assert "--replace" in sqlite.refusal()
    assert "--start-after" in sqlite.refusal(*BY_ID)
    sqlite.fetch("--replace")
    assert sqlite.copied() == [2]
    sqlite.run("DELETE FROM $t")
    sqlite.fetch("--replace")
    assert sqlite.copied() == []


def test_the_watermark_keeps_every_digit_of_a_timestamp(source):
    stamped(source, "1, '2024-03-01 08:15:00.123456', 'a'", key="")
    assert [source.fetch(*BY_TIME)["fetched_rows"] for _ in range(3)] == [1, 0, 0]
    source.insert(["2, '2024-03-01 08:15:00.123457', 'b'"])
    assert source.changes(*BY_TIME) == (1, 0, 0)


def test_several_cursor_columns_compare_as_a_tuple(source):
    stamped(source, "5, '2024-03-01 12:00:00', 'a'")
    source.fetch("--cursor", "changed,id", "--append-only")
    source.insert(["6, '2024-03-01 12:00:00', 'a tie'", "1, '2024-03-02 00:00:00', 'a lower id'"])
    assert source.changes(*BY_TIME, "--cursor", "ID") == (2, 0, 0)
    assert source.changes("--cursor", "changed,id", "--append-only") == (0, 0, 0)


def test_a_starting_value_holds_for_later_runs_too(source):
    numbered(source, range(10))
    source.fetch(*BY_ID, "--start-after", "7")
    assert source.changes(*BY_ID, "--key", "id", "--lookback", "100") == (0, 0, 0)
    assert source.copied() == [8, 9]


def test_a_null_cursor_is_taken_at_first_and_with_keys(source):
    stamped(source, "1, NULL, 'a'", key="")
    source.fetch(*BY_TIME)
    source.insert(["2, NULL, 'b'", "3, '2024-03-01 00:00:00', 'c'"])
    assert "NULL in a cursor column: 2" in source.notices(*BY_TIME)
    assert source.copied() == [1, 3]
    assert source.changes(*BY_TIME, "--key", "id") == (1, 0, 0)


def test_a_page_ends_at_the_watermark_of_its_run(source):
    numbered(source, [1, 2, 3])
    [page] = source.warehouse.rows(*source.arguments(*BY_ID, "--dry-run"))
    assert not source.warehouse.path.exists()
    source.insert(["4, 'after planning'"])
    assert len(source.run(page["query"]).splitlines()) == 3


def test_rows_that_share_a_timestamp_are_not_split_by_a_page(source):
    stamped(source, *(f"{id}, '2024-03-01 12:00:00', 'a'" for id in (1, 2, 3)), key="")
    options = (*BY_TIME, "--page-by", "changed", "--page-rows", "2")
    assert [source.fetch(*options)["fetched_rows"] for _ in range(2)] == [3, 0]


@pytest.mark.parametrize(
    ("columns", "key_of"),
    [
        ("a BIGINT PRIMARY KEY, b INT", lambda n: f"{n - 50}, 0"),
        ("a BIGINT PRIMARY KEY, b INT", lambda n: f"{(n - 50) ** 11}, 0"),
        ("a VARCHAR(9), b INT, PRIMARY KEY (a, b)", lambda n: f"'it''s {n % 3}', {n}"),
    ],
    ids=["dense", "sparse", "composite"],
)
def test_pages_are_even_and_hold_each_row_once(source, columns, key_of):
    source.run(f"CREATE TABLE $t ({columns})")
    source.insert(map(key_of, range(100)))
    pages = source.warehouse.rows(*source.arguments("--page-rows", "25", "--dry-run"))
    sizes = [len(source.run(page["query"]).splitlines()) for page in pages]
    assert [size for size in sizes if size] == [25] * 4
    source.fetch("--page-rows", "7", "--connections", "3")
    source.assert_copied("a, b")


def test_paging_by_a_column_keeps_its_nulls_and_repeats(source):
    source.run("CREATE TABLE $t (id INT, kind INT)")
    source.insert(f"{n}, {n % 5 or 'NULL'}" for n in range(40))
    assert source.fetch("--page-by", "kind", "--page-rows", "3")["pages"] > 3
    assert source.copied() == list(range(40))


def test_keys_update_changed_rows_and_leave_the_rest_alone(source):
    stamped(source, "1, '2024-03-01 12:00:00', 'a'", "2, '2024-03-01 12:00:00', 'b'")
    options = (*BY_CHANGE, "--lookback", "1h")
    source.fetch(*options)
    source.run("UPDATE $t SET note = NULL, changed = '2024-03-01 12:30:00' WHERE id = 2")
    source.insert(["3, '2024-03-01 11:00:00', 'late'", "4, '2024-03-01 10:59:59', 'too late'"])
    assert source.changes(*options) == (1, 1, 0)
    assert source.copied("(id, note)::VARCHAR") == ["(1, a)", "(2, NULL)", "(3, late)"]
    before = snapshots(source)
    assert source.fetch(*options)["fetched_rows"] == 2
    assert snapshots(source) == before


def test_a_look_back_catches_a_lower_key_that_commits_late(served):
    numbered(served, [1])
    options = (*BY_ID, "--key", "id", "--lookback", "5")
    with served.database.session() as slow:
        slow.run(f"BEGIN; INSERT INTO {served.name} VALUES (20, 'slow')")
        served.insert(["21, 'quick'"])
        served.fetch(*options)
        assert served.copied() == [1, 21]
        slow.run("COMMIT")
    served.fetch(*options)
    assert served.copied() == [1, 20, 21]


def test_rows_deleted_at_the_source_go_on_request(source):
    numbered(source, range(6))
    options = (*BY_ID, "--key", "id")
    source.fetch(*options)
    source.run("DELETE FROM $t WHERE id IN (1, 5)")
    assert source.changes(*options) == (0, 0, 0)
    assert source.changes(*options, "--delete-missing") == (0, 0, 2)
    assert source.copied() == [0, 2, 3, 4]


@pytest.mark.parametrize("properties", [[], ["format-version=3", "write.merge.mode=merge-on-read"]])
def test_an_update_keeps_the_columns_that_are_not_fetched(sqlite, properties):
    numbered(sqlite, [1, 2])
    sqlite.fetch("--partition-by", "note", *(f"--property={entry}" for entry in properties))
    sqlite.warehouse.sql(
        "ALTER TABLE t ADD COLUMN ours INT; UPDATE t SET ours = id * 10; INSERT INTO t FROM t"
    )
    sqlite.run("UPDATE $t SET note = 'moved' WHERE id = 2; INSERT INTO $t VALUES (3, 'new')")
    assert sqlite.changes("--key", "id") == (1, 1, 2)
    assert sqlite.copied("(id, note, ours)::VARCHAR") == ["(1, n1, 10)", "(2, moved, 20)", "(3, new, NULL)"]


def test_keys_are_matched_in_several_passes_when_memory_is_short(sqlite):
    sqlite.run(
        "CREATE TABLE $t AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT 300000) "
        "SELECT id, 'k' || nullif(id % 7, 0) AS kind, 0 AS version FROM n"
    )
    options = ("--key", "kind,id", "--delete-missing", "--memory-limit", "32MB")
    sqlite.fetch(*options)
    sqlite.run("UPDATE $t SET version = 1 WHERE id % 100 = 1; UPDATE $t SET id = -id WHERE id % 1000 = 0")
    assert sqlite.changes(*options) == (300, 3000, 300)
    totals = "count(*), sum(id), sum(id * version)"
    sqlite.assert_copied(totals)


def test_a_key_that_is_not_unique_is_refused(source):
    numbered(source, [1, 2])
    source.fetch("--key", "note")
    source.insert(["3, 'n2'"])
    assert "Several source rows have the key note=n2" in source.refusal("--key", "note")
    assert "Several source rows have the key note=n2" in source.refusal("--key", "note", "--replace")
    assert source.copied() == [1, 2]


def test_the_watermark_follows_a_rollback_and_outlives_expiry_and_other_writers(sqlite):
    numbered(sqlite, [1])
    warehouse = sqlite.warehouse
    first = sqlite.fetch(*BY_ID)["snapshot_id"]
    sqlite.insert(["2, 'b'"])
    sqlite.fetch(*BY_ID)
    warehouse.sql(f"CALL rollback_to_snapshot('t', {first})")
    assert sqlite.changes(*BY_ID) == (1, 0, 0)

    warehouse.sql("OPTIMIZE t SORT BY (id)")
    warehouse.iceberg("t").delete("id = 1")
    warehouse.sql("CALL expire_snapshots('t', older_than => '2999-01-01', retain_last => 1)")
    assert len(snapshots(sqlite)) == 1
    sqlite.insert(["3, 'c'"])
    sqlite.fetch(*BY_ID)
    assert sqlite.copied() == [2, 3]


def test_a_watermark_is_not_trusted_for_another_source(sqlite):
    numbered(sqlite, [1])
    sqlite.fetch(*BY_ID)
    sqlite.run("ALTER TABLE $t RENAME TO other; INSERT INTO other VALUES (2, 'b')")
    sqlite.name = "other"
    assert "--source-moved" in sqlite.refusal(*BY_ID)
    assert sqlite.changes(*BY_ID, "--source-moved") == (1, 0, 0)
    assert sqlite.changes(*BY_ID) == (0, 0, 0)


def test_a_new_source_column_is_reported_and_added_on_request(source):
    numbered(source, [1])
    source.fetch(*BY_ID)
    source.run("ALTER TABLE $t ADD COLUMN price INT; INSERT INTO $t VALUES (2, 'b', 20)")
    assert "lacks these columns of the source: price" in source.notices(*BY_ID)
    source.insert(["3, 'c', 30"])
    source.fetch(*BY_ID, "--add-columns")
    assert source.copied("price") == [30, None, None]


def test_sql_chooses_columns_rows_types_and_partitions(source):
    stamped(source, "1, '2024-03-01 12:00:00', '007'", "2, '2024-03-02 12:00:00', '8'", "3, NULL, 'x'")
    [report] = source.warehouse.sql(
        f"CALL fetch_table('t', source => {quoted(source.database.url)}, source_table => '{source.name}', "
        "columns => ['note', 'changed'], filter => 'id = 1 OR id = 2 -- the first', cursor => ['id'], "
        "types => MAP {'note': 'INTEGER'}, partition_by => 'day(changed)', append_only => true)"
    )
    assert report["watermark"] == "id=2"
    assert len(source.warehouse.files("t")) == 2
    rows = source.warehouse.iceberg("t").scan(row_filter="changed < '2024-03-02T00:00:00'").to_arrow()
    assert (rows.column_names, rows["note"].to_pylist()) == (["note", "changed"], [7])


def test_odd_names_and_values_stay_text(source):
    mark = "`" if source.database.scheme == "mysql" else '"'
    table, column = (
        mark + name.replace(mark, 2 * mark) + mark for name in (f"{source.name} `a'.b", 'k "; --`')
    )
    backslash = "\\\\" if mark == "`" else "\\"
    source.run(f"CREATE TABLE {table} ({column} VARCHAR(30))")
    source.run(f"INSERT INTO {table} VALUES ('a'') OR (1=1 {backslash}')")
    insert = f"INSERT INTO {table} VALUES ('b')"
    source.name = f'"{source.name} `a\'.b"'
    options = ("--cursor", '"k ""; --`"', "--append-only")
    source.fetch(*options)
    source.run(insert)
    source.fetch(*options)
    assert source.copied('"k ""; --`"') == ["a') OR (1=1 \\", "b"]


def test_mistakes_are_named_and_create_nothing(source):
    source.run("CREATE TABLE $t_other (id INT)")
    assert source.name in source.refusal()
    stamped(source, "1, '2024-03-01 12:00:00', 'a'")
    for options, words in [
        (("--cursor", "nope"), "no column nope"),
        (("--where", "nope > 1"), "nope"),
        (("--type", "nope=INT"), "nope"),
        (("--type", "note=INT"), '"a" does not fit the type int'),
        (("--key", "id", "--column", "note"), "among the fetched columns"),
        ((*BY_CHANGE, "--lookback", "5"), "no length of time"),
        ((*BY_ID, "--key", "id", "--lookback", "5m"), "whole number"),
        ((*BY_ID, "--start-after", "1 OR 1"), "not a plain number"),
        (("--append-only",), "needs a cursor"),
        (("--delete-missing", "--column", "note"), "needs --key"),
        (("--cursor", "changed", "--start-after", "01/03/2024"), "2024-03-01"),
    ]:
        assert words in source.refusal(*options), options
    assert source.warehouse.sql("SHOW TABLES") == []


def test_the_password_is_taken_from_the_environment_and_never_shown(served):
    numbered(served, [1])
    database, warehouse = served.database, served.warehouse
    secret = database.password.partition("/")[2]
    bare = ["fetch", "t", "--source-table", served.name, "--replace", "--source"]
    runs = [
        warehouse.run(*bare, database.url),
        warehouse.run(*bare, f"{database.scheme}://reader@{database.address}", env=database.environment),
    ]
    assert [run.returncode for run in runs] == [0, 0]
    wrong = [
        database.url.replace(secret, secret + "x"),
        f"{database.scheme}://reader:{database.password}@{database.address}",
        f"{database.scheme}://reader:{secret}%zz@{database.address}",
        database.url + "?nonsense=1",
        "jdbc:" + database.url,
    ]
    runs += [warehouse.run(*bare, url) for url in wrong]
    call = f"CALL fetch_table('t', source => {quoted(database.url)}, source_table => '{served.name}'"
    runs += [
        warehouse.run("sql", call + ending) for ending in (", nope => 1)", ", keys => 5)", " oops)", ")")
    ]
    runs.append(warehouse.run(*bare, "sqlite:x", database.url))
    assert all(run.returncode != 0 for run in runs[2:])
    runs.append(
        warehouse.run("sql", f"SELECT * FROM t, {call.removeprefix('CALL')}, dry_run => true) WHERE id = 1")
    )
    assert secret not in json.dumps([(run.stdout, run.stderr) for run in runs])
    for file in warehouse.path.rglob("*"):
        assert file.is_dir() or secret.encode() not in file.read_bytes(), file
