"""Fetches that are killed, or overlap, while the source changes."""

import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

KILLS = 12
PAGED = ("--page-rows", "300", "--connections", "3")


@contextmanager
def writing(source, statements_of):
    """Runs `statements_of(step)` in a transaction for step 1, 2, and so on, until the block ends."""
    stop = threading.Event()

    def write():
        step = 0
        with source.database.session() as session:
            while not stop.wait(0.03) or step == 0:
                step += 1
                session.run(f"BEGIN; {statements_of(step)}; COMMIT".replace("$t", source.name))

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            stop.set()
        writer.result()


def start(source, options):
    command = source.warehouse.command(*source.arguments(*options))
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def seconds_of(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


def fill(source, rows):
    source.run("CREATE TABLE $t (id INT PRIMARY KEY, version INT NOT NULL, amount INT)")
    source.insert(f"{-id}, 0, 0" for id in range(rows))


@pytest.mark.parametrize("keyed", [False, True], ids=["appends", "upserts"])
def test_the_table_ends_equal_to_the_source_however_runs_are_killed(source, keyed):
    fill(source, 2000)
    chance = random.Random(7)

    def statements_of(step):
        rows = ", ".join(f"({step * 50 + i}, {step}, {i})" for i in range(50))
        changes = f"; UPDATE $t SET version = {step}, amount = amount + 1 WHERE id % 17 = {-(step % 17)}"
        changes += f"; DELETE FROM $t WHERE id IN ({-step}, {step * 25})"
        return f"INSERT INTO $t VALUES {rows}{changes if keyed else ''}"

    options = (*PAGED, "--cursor", "version,id", "--append-only")
    if keyed:
        options = (*PAGED, "--cursor", "version", "--lookback", "0", "--delete-missing")
    with writing(source, statements_of):
        starting_up = seconds_of(lambda: source.warehouse.run("--version"))
        whole_run = seconds_of(lambda: source.fetch(*options))
        for _ in range(KILLS):
            with start(source, options) as run:
                time.sleep(chance.uniform(starting_up, 1.2 * whole_run))
                run.kill()
                assert run.wait() in (0, -9), run.stderr.read()
    # Before the last run, since one with keys would remove a repeated row.
    assert source.warehouse.value("SELECT count(*) - count(DISTINCT id) FROM t") == 0
    source.fetch(*options)
    source.assert_copied("id, version, amount")


def test_copies_of_one_job_neither_lose_nor_repeat_a_row(postgres):
    fill(postgres, 2000)
    for step in range(1, 4):
        runs = [start(postgres, (*PAGED, "--cursor", "id")) for _ in range(3)]
        messages = [run.communicate()[1] for run in runs]
        statuses = {run.returncode for run in runs}
        assert 0 in statuses and statuses <= {0, 3}, messages
        postgres.assert_copied("id")
        postgres.insert(f"{step * 1000 + i}, 0, 0" for i in range(1000))


def test_postgresql_pages_share_one_snapshot(postgres):
    fill(postgres, 2000)
    # Each transaction moves an amount, and a row, from one page to another.
    move = "UPDATE $t SET amount = amount + CASE id WHEN -1999 THEN 1 ELSE -1 END WHERE id IN (0, -1999)"
    with writing(postgres, lambda step: f"{move}; UPDATE $t SET id = {step} WHERE id = {step % 1000 - 1998}"):
        # The filter makes a page take longer than a transaction.
        slow = "CASE WHEN id % 500 = 0 THEN pg_sleep(0.03)::text = '' ELSE true END"
        postgres.fetch("--page-rows", "500", "--connections", "4", "--where", slow)
    assert postgres.warehouse.value("SELECT [count(*), sum(amount)] FROM t") == [2000, 0]


def test_a_lost_connection_commits_nothing(postgres):
    fill(postgres, 2000)
    # Only the pages' connections, which copy, hang up.
    hang_up = "current_query() NOT LIKE 'COPY%' OR id <> -700 OR pg_terminate_backend(pg_backend_pid())"
    assert "PostgreSQL: " in postgres.refusal(*PAGED, "--where", hang_up)
    assert postgres.warehouse.sql("SHOW TABLES") == []
    assert not list(postgres.warehouse.path.rglob("*.parquet"))
