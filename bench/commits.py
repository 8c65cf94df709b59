"""What a small commit costs after a long history with expiry, beside one after a short history.

It runs on a file system in memory where there is one. A disk adds the same flushes to both commits, which
only hides their difference, and a throttled one takes over ten minutes for the long history.
"""

import shutil
import tempfile
import uuid
from pathlib import Path

import pyarrow as pa

from bench.harness import Bench, Sample, Session, Warehouse, timed

LONG_HISTORY = 10_000
SHORT_HISTORY = 10
APPENDS_PER_EXPIRY = 100
IN_MEMORY = Path("/dev/shm")
NEEDED_BYTES = 256 << 20

CREATE = "CREATE TABLE {} (id BIGINT, note VARCHAR);"
APPEND = "INSERT INTO {} VALUES (1, 'a row');"
EXPIRE = "CALL expire_snapshots('aged', older_than => now(), retain_last => 10);"


def make_long_history(warehouse: Warehouse) -> None:
    cycle = APPEND.format("aged") * APPENDS_PER_EXPIRY + EXPIRE
    warehouse.sql(CREATE.format("aged") + cycle * (LONG_HISTORY // APPENDS_PER_EXPIRY))


def run(bench: Bench) -> None:
    fits = IN_MEMORY.is_dir() and shutil.disk_usage(IN_MEMORY).free >= NEEDED_BYTES
    with tempfile.TemporaryDirectory(dir=IN_MEMORY if fits else bench.scratch) as folder:
        warehouse = Warehouse(Path(folder))
        make_long_history(warehouse)
        compare(bench, warehouse)


def compare(bench: Bench, warehouse: Warehouse) -> None:
    with Session(warehouse) as session:

        def append(table: str, times: int = 1) -> float:
            return sum(session.query(APPEND.format(table)).seconds for _ in range(times))

        def young_table() -> str:
            table = f"young_{uuid.uuid4().hex}"
            session.query(CREATE.format(table))
            append(table, SHORT_HISTORY)
            return table

        def append_to_old() -> Sample:
            """A whole cycle, so that each append pays its share of expiry and of merging manifests."""
            seconds = append("aged", APPENDS_PER_EXPIRY) + session.query(EXPIRE).seconds
            return Sample(seconds / APPENDS_PER_EXPIRY)

        def append_to_young() -> Sample:
            return Sample(sum(append(young_table()) for _ in range(10)) / 10)

        def append_with_pyiceberg() -> Sample:
            table = warehouse.iceberg(young_table())
            return timed(lambda: table.append(pa.table({"id": [1], "note": ["a row"]})))

        entrants = {"old": append_to_old, "young": append_to_young, "PyIceberg": append_with_pyiceberg}
        results = bench.contest(entrants, rounds=7)
    bench.ratio("An append after 10,000 commits / one after 10", results["old"], results["young"], at_most=2)
    bench.ratio("An append after 10 commits, time / PyIceberg's", results["young"], results["PyIceberg"])
