"""What a small commit costs after a long history with expiry, beside one after a short history."""

import itertools

import pyarrow as pa

from bench.harness import Bench, Sample, Session, timed

LONG_HISTORY = 10_000
SHORT_HISTORY = 10
APPENDS_PER_EXPIRY = 100


def run(bench: Bench) -> None:
    warehouse = bench.warehouse()
    names = (f"t{number}" for number in itertools.count())

    with Session(warehouse) as session:

        def append(table: str, times: int = 1) -> float:
            return sum(
                session.query(f"INSERT INTO {table} VALUES (1, 'a row')").seconds for _ in range(times)
            )

        def young_table() -> str:
            table = next(names)
            session.query(f"CREATE TABLE {table} (id BIGINT, note VARCHAR)")
            append(table, SHORT_HISTORY)
            return table

        old_table = young_table()

        def append_to_old() -> Sample:
            """A whole cycle, so that each append pays its share of expiry and of merging manifests."""
            expire = f"CALL expire_snapshots('{old_table}', older_than => now(), retain_last => 10)"
            seconds = append(old_table, APPENDS_PER_EXPIRY) + session.query(expire).seconds
            return Sample(seconds / APPENDS_PER_EXPIRY)

        def append_to_young() -> Sample:
            return Sample(sum(append(young_table()) for _ in range(10)) / 10)

        def append_with_pyiceberg() -> Sample:
            table = warehouse.iceberg(young_table())
            return timed(lambda: table.append(pa.table({"id": [1], "note": ["a row"]})))

        for _ in range(LONG_HISTORY // APPENDS_PER_EXPIRY):
            append_to_old()
        entrants = {"old": append_to_old, "young": append_to_young, "PyIceberg": append_with_pyiceberg}
        results = bench.contest(entrants, rounds=7)
    bench.ratio("An append after 10,000 commits / one after 10", results["old"], results["young"], at_most=2)
    bench.ratio("An append after 10 commits, time / PyIceberg's", results["young"], results["PyIceberg"])
