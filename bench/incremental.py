"""Three million flights arrive in 100 appends, each followed by a bare OPTIMIZE."""

from pathlib import Path

import pyarrow.parquet as pq

from bench.clustering import digest
from bench.harness import Bench, check_same, data, quoted
from tools.block_statistics import row_groups, share_read

APPENDS = 100


def arrivals(folder: Path) -> list[Path]:
    """The flights, in their order, as files of equal length."""
    flights = pq.read_table(data.flights())
    length = -(-flights.num_rows // APPENDS)
    paths = [folder / f"arrival-{number}.parquet" for number in range(APPENDS)]
    for number, path in enumerate(paths):
        pq.write_table(flights.slice(number * length, length), path)
    return paths


def keep_up(bench: Bench, label: str, layout: str, parts: list[Path]) -> None:
    """The layout is named once, after the first append."""
    warehouse = bench.warehouse(label)
    first, *later = (f"FROM read_parquet({quoted(part)})" for part in parts)
    script = [f"CREATE TABLE flights AS {first}", f"OPTIMIZE flights {layout}"]
    script += [f"INSERT INTO flights {rows}; OPTIMIZE flights" for rows in later]
    rewritten = sum(row.get("rows_rewritten", 0) for row in warehouse.sql(";\n".join(script)))
    kept_up = warehouse.files("flights")
    check_same(f"{label} against the source", digest([str(data.flights())]), digest(kept_up))
    [again, full] = warehouse.sql("OPTIMIZE flights; OPTIMIZE flights WITH (full = true)")

    queries = data.statements(data.flights("test.sql"))
    read, at_best = (
        share_read(row_groups(files), queries) for files in (kept_up, warehouse.files("flights"))
    )
    label = f"Flights in {APPENDS} appends, {label}:"
    bench.figure(f"{label} rows rewritten / the table's", rewritten / full["rows_rewritten"], "x", at_most=6)
    detail = f"{read:.1%} in {len(kept_up)} files / {at_best:.1%}"
    bench.figure(f"{label} rows read / a full rewrite's", read / at_best, "x", at_most=1.5, detail=detail)
    bench.figure(f"{label} one more OPTIMIZE rewrites", again["rows_rewritten"], " rows", at_most=0)


def run(bench: Bench) -> None:
    parts = arrivals(bench.scratch)
    learned = f"FOR WORKLOAD {quoted(data.flights('train.sql'))}"
    small_groups = "WITH (row_group_rows = 11719)"
    for label, layout in {
        "learned at default sizes": learned,
        "learned": f"{learned} {small_groups}",
        "Hilbert": f"HILBERT BY (date, origin, destination) {small_groups}",
        "sorted": f"SORT BY (origin, date) {small_groups}",
    }.items():
        keep_up(bench, label, layout, parts)
