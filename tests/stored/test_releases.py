"""What each release stored opens whole. make_sample.py makes the archives."""

import fcntl
import json
import re
import shutil
import sqlite3
import tarfile
import time
from contextlib import closing
from pathlib import Path

import pytest
from make_sample import ADDRESS, FETCH, FETCH_OPTIONS, FILTERS, HOME, LOAD, ROWS

from tools.block_statistics import pages, share_read
from tools.warehouse import Warehouse


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def stored(request):
    with open(f"{HOME}.lock", "w") as lock:
        deadline = time.monotonic() + 120
        while not try_lock(lock):
            assert time.monotonic() < deadline, "Another run of these tests holds the sample"
            time.sleep(0.1)
        shutil.rmtree(HOME, ignore_errors=True)
        with tarfile.open(request.param) as archive:
            archive.extractall(HOME, filter="tar")
        # Recorded queries fade, so the log is made as young as it was when it was packed.
        for log in (HOME / "warehouse" / ".workload").iterdir():
            log.write_text(re.sub(r'"at":\d+', f'"at":{int(time.time())}', log.read_text()))
        yield Warehouse(HOME / "warehouse")
        shutil.rmtree(HOME, ignore_errors=True)


def try_lock(file):
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def assert_answers(warehouse):
    for question, answer in json.loads((HOME / "answers.json").read_text()).items():
        assert warehouse.rows("--read-only", "sql", question) == answer, question


def layout_of(warehouse):
    return warehouse.iceberg("learned").properties["skipstone.layout"]


def test_every_answer_is_the_same(stored):
    assert_answers(stored)


def test_every_answer_is_the_same_after_a_move(stored, tmp_path):
    assert_answers(Warehouse(Path(shutil.move(stored.path, tmp_path))))


def test_files_still_count_as_laid_out(stored):
    for table, layout in (("learned", "a learned tree"), ("curved", "a Hilbert curve on (shop, day)")):
        for _ in range(2):
            [done] = stored.sql(f"OPTIMIZE {table}")
            assert done["layout"].startswith(layout)
            assert done["rows_rewritten"] == 0


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO learned VALUES (-1, 1, 'new', DATE '2025-01-01')",
        "ALTER TABLE learned SET ('owner' = 'sales')",
        "DELETE FROM learned WHERE shop = 3",
        "OPTIMIZE learned WITH (full = true)",
        "CALL expire_snapshots('learned', older_than => now())",
    ],
)
def test_a_layout_loses_its_constants_at_the_next_commit(stored, statement):
    assert ADDRESS in layout_of(stored)
    stored.sql(statement)
    for path in (stored.path / "main" / "learned").rglob("*.json"):
        assert "example.com" not in path.read_text()
    assert json.loads(layout_of(stored))["method"] == "learned"


def test_a_layout_without_its_constants_arranges_new_rows_as_well(stored):
    queries = [f"FROM learned WHERE {each}" for each in FILTERS]
    before = share_read(pages(stored.files("learned")), queries)
    stored.sql(f"INSERT OVERWRITE learned {ROWS}; OPTIMIZE learned WITH (full = true)")
    assert share_read(pages(stored.files("learned")), queries) < 1.3 * before


def test_statistics_still_grow_with_the_table(stored):
    stored.sql("INSERT INTO learned SELECT id + 8000, shop + 500, mail, day FROM learned")
    assert (
        stored.value("SELECT distinct_count FROM table_stats('learned') WHERE column_name = 'shop'") == 1000
    )


def test_a_load_is_not_repeated(stored):
    stored.rows(*LOAD)
    assert stored.value("SELECT count(*) FROM loaded") == 2


def test_a_fetch_goes_on_from_its_watermark(stored):
    with closing(sqlite3.connect(HOME / "source.db")) as source:
        source.executescript("UPDATE orders SET changed = 30, state = 'paid' WHERE id = 2")
    [done] = stored.rows(*FETCH, *FETCH_OPTIONS, "--lookback", "0")
    assert (done["fetched_rows"], done["updated_rows"]) == (1, 1)
    assert stored.value("SELECT list(state ORDER BY id) FROM fetched") == ["open", "paid"]


def test_adopted_files_stay_the_users(stored):
    stored.sql("""
        OPTIMIZE adopted WITH (full = true);
        CALL expire_snapshots('adopted', older_than => now());
    """)
    assert (HOME / "outside" / "part.parquet").exists()
    assert stored.value("SELECT count(*) FROM adopted") == 5
