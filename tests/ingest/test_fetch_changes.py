"""With only a cursor, a fetch ends equal to the source for inserts and updates, or is refused."""

import json
import random
from contextlib import ExitStack

import pytest

NOON = "'2024-03-01 12:00:00'"


@pytest.fixture(params=["postgres", "sqlite"])
def knowing(request):
    """A source whose changes can be found without the user's word."""
    return request.getfixturevalue(request.param)


def create(source, *rows, key="PRIMARY KEY"):
    source.run(f"CREATE TABLE $t (id INT {key}, changed {source.timestamp}, note VARCHAR(20))")
    source.insert(rows)


def stored_watermark(source):
    return json.loads(source.warehouse.iceberg("t").properties["skipstone.state.fetch"])


@pytest.mark.parametrize("cursor", ["id", "changed"])
def test_ties_updates_and_rows_behind_the_watermark_are_all_caught(knowing, cursor):
    create(knowing, f"10, {NOON}, 'a'", f"20, {NOON}, 'b'")
    knowing.fetch("--cursor", cursor)
    knowing.insert([f"30, {NOON}, 'a tie'", "5, '2020-01-01 00:00:00', 'behind'", "6, NULL, 'no time'"])
    knowing.run("UPDATE $t SET note = 'moved', changed = '2024-03-02 00:00:00' WHERE id = 10")
    knowing.run("UPDATE $t SET note = 'in place' WHERE id = 20")
    assert knowing.changes("--cursor", cursor) == (3, 2, 0)
    knowing.assert_copied("id, note")
    assert knowing.changes("--cursor", cursor) == (0, 0, 0)


@pytest.mark.parametrize("promise", [("--lookback", "1s"), ("--append-only",)])
def test_the_primary_key_is_the_default_key(source, promise):
    create(source, f"1, {NOON}, 'a'", f"2, {NOON}, 'b'")
    options = ("--cursor", "changed", *promise)
    source.fetch(*options)
    source.insert([f"3, {NOON}, 'a tie'"])
    source.run("UPDATE $t SET note = 'moved', changed = '2024-03-02 00:00:00' WHERE id = 1")
    assert source.changes(*options) == (1, 1, 0)
    source.run("DELETE FROM $t WHERE id = 2")
    assert source.changes(*options, "--delete-missing") == (0, 0, 1)
    source.assert_copied("id, note")


def assert_refused_at_once(source, *options):
    message = source.refusal("--cursor", "id", *options)
    assert "--lookback" in message and "--append-only" in message
    assert source.warehouse.sql("SHOW TABLES") == []
    return message


def test_a_source_without_a_key_is_refused(source):
    create(source, f"1, {NOON}, 'a'", key="")
    assert "--key" in assert_refused_at_once(source)


def test_a_primary_key_that_is_not_fetched_is_no_key(knowing):
    create(knowing, f"1, {NOON}, 'a'")
    assert "--key" in assert_refused_at_once(knowing, "--column", "note")


def test_a_primary_key_that_heirs_may_repeat_is_no_key(postgres):
    create(postgres, f"1, {NOON}, 'a'")
    postgres.run("CREATE TABLE $t_heir () INHERITS ($t); INSERT INTO $t_heir VALUES (1)")
    assert "--key" in assert_refused_at_once(postgres)


def test_mysql_is_refused_until_the_user_vouches(mysql):
    create(mysql, f"1, {NOON}, 'a'")
    assert_refused_at_once(mysql)
    assert_refused_at_once(mysql, "--key", "id")


def test_a_view_of_postgresql_is_refused_until_the_user_vouches(postgres):
    postgres.run("CREATE VIEW $t AS SELECT 1 AS id")
    assert_refused_at_once(postgres, "--key", "id")
    assert postgres.changes("--cursor", "id", "--append-only") == (1, 0, 0)


@pytest.mark.parametrize("seed", [1, 2])
def test_postgresql_ends_equal_however_transactions_overlap_the_runs(postgres, seed):
    chance = random.Random(seed)
    create(postgres, *(f"{id}, now(), 'first'" for id in range(3)))
    options = ("--cursor", chance.choice(["id", "changed"]), "--page-rows", "2")
    with ExitStack() as stack:
        sessions = [stack.enter_context(postgres.database.session()) for _ in range(3)]
        for session in sessions:
            session.run("BEGIN")
        for step in range(3, 23):
            # Each session updates a row of its own, so that none waits for another.
            number = chance.randrange(3)
            write = chance.choice(
                [
                    f"INSERT INTO $t VALUES ({step}, now(), 'new')",
                    f"UPDATE $t SET note = '{step}' WHERE id = {number}",
                ]
            )
            ending = chance.choice(["", "", "; COMMIT; BEGIN", "; ROLLBACK; BEGIN"])
            sessions[number].run(f"SAVEPOINT s; {write}; RELEASE s{ending}".replace("$t", postgres.name))
            if step % 5 == 0:
                postgres.fetch(*options)
                postgres.assert_copied("id, note")
        for session in sessions:
            session.run("COMMIT")
    postgres.fetch(*options)
    postgres.assert_copied("id, note")


@pytest.mark.parametrize("vacuum", ["SELECT 1", "VACUUM FREEZE $t", "VACUUM FULL $t"])
def test_postgresql_reads_a_late_commit_and_no_old_row(postgres, vacuum):
    create(postgres, *(f"{id}, NULL, 'old'" for id in range(10)))
    with postgres.database.session() as slow:
        slow.run(f"BEGIN; INSERT INTO {postgres.name} VALUES (20, NULL, 'slow')")
        postgres.insert(["21, NULL, 'quick'"])
        postgres.fetch("--cursor", "id")
        slow.run("COMMIT")
    postgres.run(vacuum)
    report = postgres.fetch("--cursor", "id")
    assert (report["fetched_rows"], report["inserted_rows"]) == (2, 1)
    again = postgres.fetch("--cursor", "id")
    assert (again["fetched_rows"], again["snapshot_id"]) == (0, report["snapshot_id"])


@pytest.mark.parametrize(
    "arrival",
    [
        "ALTER TABLE $t ATTACH PARTITION $t_old FOR VALUES FROM (0) TO (10)",
        "DROP TABLE $t; ALTER TABLE $t_old RENAME TO $t",
    ],
    ids=["attached", "renamed"],
)
def test_rows_written_long_before_they_join_the_table_are_caught(postgres, arrival):
    postgres.run("""
        CREATE TABLE $t (id INT PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE $t_new PARTITION OF $t FOR VALUES FROM (10) TO (20); INSERT INTO $t VALUES (10);
        CREATE TABLE $t_old (id INT PRIMARY KEY); INSERT INTO $t_old VALUES (1)""")
    postgres.fetch("--cursor", "id")
    postgres.run(arrival)
    assert postgres.fetch("--cursor", "id")["fetched_rows"] == 1
    assert postgres.copied() == [1, 10]


def test_an_old_row_that_comes_to_pass_the_filter_is_caught(postgres):
    create(postgres, f"1, {NOON}, 'a'", f"2, {NOON}, 'b'")
    postgres.run("CREATE TABLE $t_settled AS SELECT 1 AS id")
    options = ("--cursor", "id", "--where", f"id <= (TABLE {postgres.name}_settled)")
    postgres.fetch(*options)
    postgres.run("UPDATE $t_settled SET id = 2")
    assert postgres.changes(*options) == (1, 0, 0)


def test_a_user_who_may_only_select_gets_the_changes(postgres):
    create(postgres, f"1, {NOON}, 'a'")
    postgres.run("CREATE ROLE $t; GRANT SELECT ON $t TO $t")
    source = ("--source", f"{postgres.database.url}?options=-crole%3D{postgres.name}")
    command = ("fetch", "t", *source, "--source-table", postgres.name, "--cursor", "id")
    postgres.warehouse.rows(*command)
    postgres.insert([f"0, {NOON}, 'b'"])
    assert postgres.warehouse.rows(*command)[0]["fetched_rows"] == 1
    postgres.run("REVOKE SELECT ON $t FROM $t; GRANT SELECT (id) ON $t TO $t")
    assert "--append-only" in postgres.warehouse.run(*command, "--column", "id").stderr
    postgres.warehouse.rows(*command, "--column", "id", "--append-only")


def test_a_new_column_is_filled_in_the_rows_fetched_before(knowing):
    create(knowing, f"1, {NOON}, 'a'")
    knowing.fetch("--cursor", "id")
    knowing.run("ALTER TABLE $t ADD COLUMN price INT DEFAULT 5")
    knowing.fetch("--cursor", "id", "--add-columns")
    assert knowing.copied("price") == [5]


def test_a_watermark_without_a_horizon_continues_and_mends_the_table(knowing):
    create(knowing, f"1, {NOON}, 'a'", f"2, {NOON}, 'b'", key="")
    knowing.fetch("--cursor", "changed", "--append-only")
    knowing.insert([f"3, {NOON}, 'a tie'"])
    knowing.run("UPDATE $t SET note = 'moved', changed = '2024-03-02 00:00:00' WHERE id = 1")
    knowing.fetch("--cursor", "changed", "--append-only")
    assert knowing.copied() == [1, 1, 2]
    assert set(stored_watermark(knowing)) == {
        "version",
        "run",
        "source",
        "table",
        "cursor",
        "start",
        "position",
    }
    knowing.fetch("--cursor", "changed", "--key", "id")
    knowing.assert_copied("id, note")


@pytest.mark.parametrize(
    "change",
    ["ALTER TYPE $t_state RENAME VALUE 'a' TO 'c'", "ALTER TABLE $t DROP n, ADD n INT DEFAULT 9"],
    ids=["a label", "a column"],
)
def test_values_that_change_with_no_row_written_are_caught(postgres, change):
    postgres.run(
        "CREATE TYPE $t_state AS ENUM ('a'); CREATE TABLE $t (id INT PRIMARY KEY, state $t_state, n INT)"
    )
    postgres.insert(["1, 'a', 1"])
    postgres.fetch("--cursor", "id")
    postgres.run(change)
    assert postgres.changes("--cursor", "id") == (0, 1, 0)
