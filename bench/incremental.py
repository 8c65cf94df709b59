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


def keep_up(bench: Bench, label: str, layout: str, sizes: str, parts: list[Path]) -> None:
    """The layout is named once, after the first append. The yardstick names it again, on all the rows."""
    warehouse = bench.warehouse(label)
    first, *later = (f"FROM read_parquet({quoted(part)})" for part in parts)
    lay_out = f"OPTIMIZE flights {layout} WITH (full = true{sizes})"
    script = [f"CREATE TABLE flights AS {first}", lay_out]
    script += [f"INSERT INTO flights {rows}; OPTIMIZE flights" for rows in later]
    rewritten = sum(row.get("rows_rewritten", 0) for row in warehouse.sql(";\n".join(script)))
    kept_up = warehouse.files("flights")
    check_same(f"{label} against the source", digest([str(data.flights())]), digest(kept_up))
    [again, full] = warehouse.sql(f"OPTIMIZE flights; {lay_out}")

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
    small_groups = ", row_group_rows = 11719"
    keep_up(bench, "learned at default sizes", learned, "", parts)
    keep_up(bench, "learned", learned, small_groups, parts)
    keep_up(bench, "Hilbert", "HILBERT BY (date, origin, destination)", small_groups, parts)
    keep_up(bench, "sorted", "SORT BY (origin, date)", small_groups, parts)
