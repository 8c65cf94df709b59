"""A fetch beside TRUNCATE and ALTER TABLE neither hangs nor takes the table for empty."""

import subprocess
from contextlib import contextmanager

import pytest

DEADLINE_SECONDS = 60
WAITING = {
    "postgresql": "SELECT count(*) FROM pg_locks WHERE NOT granted",
    "mysql": "SELECT count(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for table meta%' "
    "OR state = 'User lock'",
}


def fill(source):
    source.run("CREATE TABLE $t (id INT PRIMARY KEY, amount INT)")
    source.insert(f"{id}, {id}" for id in range(40))


def wait_for_waiters(source, count):
    source.wait_for(WAITING[source.database.scheme], str(count))


@contextmanager
def succeeding(command, **options):
    """Runs the command beside the block, and then waits for it."""
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    ) as run:
        try:
            yield
            assert run.wait(DEADLINE_SECONDS) == 0, run.stderr.read()
        finally:
            run.kill()


def fetch_beside(source, statements, ending, *options):
    """The fetch begins while a session holds the locks of `statements`."""
    with source.database.session() as session:
        session.run(statements.replace("$t", source.name))
        with succeeding(source.warehouse.command(*source.arguments(*options))):
            wait_for_waiters(source, 1)
            session.run(ending.replace("$t", source.name))


@pytest.mark.parametrize(
    "options", [("--replace",), ("--key", "id", "--delete-missing")], ids=["replace", "delete"]
)
@pytest.mark.parametrize(
    "rewrite",
    [
        "TRUNCATE $t; INSERT INTO $t SELECT i, -i FROM generate_series(1, 30) i",
        "ALTER TABLE $t ALTER id TYPE int USING id + 1",
    ],
    ids=["truncate", "alter"],
)
def test_postgresql_sees_a_table_that_is_rewritten_as_the_fetch_begins(postgres, rewrite, options):
    fill(postgres)
    postgres.fetch()
    fetch_beside(postgres, f"BEGIN; {rewrite}", "COMMIT", *options)
    postgres.assert_copied("id, amount")


def test_the_same_holds_for_a_table_that_only_the_filter_reads(postgres):
    fill(postgres)
    postgres.run("CREATE TABLE $t_wanted (id INT)")
    rewrite = "BEGIN; TRUNCATE $t_wanted; INSERT INTO $t_wanted VALUES (1), (2)"
    fetch_beside(postgres, rewrite, "COMMIT", "--where", f"id IN (TABLE {postgres.name}_wanted)")
    assert postgres.copied() == [1, 2]


def test_the_same_holds_for_a_materialized_view(postgres):
    postgres.run("CREATE TABLE $t_base (id INT); CREATE MATERIALIZED VIEW $t AS TABLE $t_base")
    rewrite = "BEGIN; INSERT INTO $t_base VALUES (1); REFRESH MATERIALIZED VIEW $t"
    fetch_beside(postgres, rewrite, "COMMIT", "--cursor", "id", "--key", "id")
    assert postgres.copied() == [1]


@pytest.mark.parametrize(
    "rewrite", ["TRUNCATE $t; INSERT INTO $t VALUES (1, 2)", "ALTER TABLE $t FORCE, ALGORITHM = COPY"]
)
def test_mysql_sees_a_table_that_is_rewritten_as_the_fetch_begins(mysql, rewrite):
    fill(mysql)
    mysql.fetch()
    fetch_beside(mysql, "LOCK TABLES $t WRITE", f"{rewrite}; UNLOCK TABLES", "--replace")
    mysql.assert_copied("id, amount")


def test_more_connections_do_not_queue_behind_a_waiting_alter(served):
    fill(served)
    # The filter holds the fetch at a gate, between locking the table and opening more connections.
    if served.database.scheme == "mysql":
        close, reopen = "DO get_lock('gate', 0)", "DO release_lock('gate')"
        gate = "get_lock('gate', 60) AND release_lock('gate')"
    else:
        close, reopen = "BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'", "COMMIT"
        gate = "pg_advisory_xact_lock_shared(1)::text = ''"
    fetch = served.warehouse.command(*served.arguments("--page-rows", "5", "--where", gate))
    flag = "-e" if served.database.scheme == "mysql" else "-c"
    alter = [*served.database.client, flag, f"ALTER TABLE {served.name} ADD COLUMN more INT"]
    with served.database.session() as keeper:
        keeper.run(close)
        with succeeding(fetch):
            wait_for_waiters(served, 1)
            with succeeding(alter, env=served.database.environment):
                wait_for_waiters(served, 2)
                keeper.run(reopen)
    served.assert_copied("id, amount")
