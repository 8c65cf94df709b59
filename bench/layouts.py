"""How little layouts leave to read, what learning one costs, and how well the advice foresees it.

Every layout is learned from one set of queries and measured on another.
"""

import random
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from bench.harness import Bench, Sample, Warehouse, data, quoted, run_process
from bench.harness.peers import duckdb_on, each_running
from tools.block_statistics import Block, pages, row_groups, share_read

SHIP_MODES = ("REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB")


@dataclass
class Subject:
    table: str
    source: Path
    training: Path
    unseen: list[str]
    curve_columns: str
    rows_in_256th: int


def lineitem_filters(draw: random.Random) -> list[str]:
    """Those of TPC-H's Q1, 3, 6, 7, 10, 12, 14, 15, 19 and 20 that compare a column with constants."""

    def months(column: str, first: int, count: int) -> str:
        start, end = (date(1993 + month // 12, 1 + month % 12, 1) for month in (first, first + count))
        return f"{column} >= DATE '{start}' AND {column} < DATE '{end}'"

    def year(column: str) -> str:
        return months(column, 12 * draw.randrange(5), 12)

    discount = draw.randint(2, 9)
    least = (draw.randint(1, 10), draw.randint(10, 20), draw.randint(20, 30))
    quantities = " OR ".join(f"l_quantity >= {each} AND l_quantity <= {each + 10}" for each in least)
    return [
        f"l_shipdate <= DATE '{date(1998, 12, 1) - timedelta(draw.randint(60, 120))}'",
        f"l_shipdate > DATE '{date(1995, 3, draw.randint(1, 31))}'",
        f"{year('l_shipdate')} AND l_quantity < {draw.randint(24, 25)}"
        f" AND l_discount >= {(discount - 1) / 100} AND l_discount <= {(discount + 1) / 100}",
        "l_shipdate >= DATE '1995-01-01' AND l_shipdate <= DATE '1996-12-31'",
        "l_returnflag = 'R'",
        f"l_shipmode IN {tuple(draw.sample(SHIP_MODES, 2))} AND {year('l_receiptdate')}",
        months("l_shipdate", draw.randrange(60), 1),
        months("l_shipdate", draw.randrange(58), 3),
        f"l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON' AND ({quantities})",
        year("l_shipdate"),
    ]


def lineitem_queries(seed: int) -> list[str]:
    draw = random.Random(seed)
    return [
        f"SELECT count(*) FROM lineitem WHERE {each}" for _ in range(20) for each in lineitem_filters(draw)
    ]


def flights() -> Subject:
    unseen = data.statements(data.flights("test.sql"))
    return Subject(
        "flights", data.flights(), data.flights("train.sql"), unseen, "date,origin,destination", 11719
    )


def lineitem(bench: Bench) -> Subject:
    training = bench.scratch / "lineitem.sql"
    training.write_text(";\n".join(lineitem_queries(seed=1)))
    columns = "l_shipdate,l_shipmode,l_returnflag"
    return Subject("lineitem", data.tpch(1, "lineitem"), training, lineitem_queries(seed=2), columns, 23443)


def adopted(bench: Bench, subject: Subject) -> Warehouse:
    """A new warehouse, in place of the last one, whose table is the source file itself."""
    warehouse = bench.warehouse()
    shutil.rmtree(warehouse.path, ignore_errors=True)
    warehouse.rows("load", subject.table, subject.source, "--in-place")
    return warehouse


def laid_out(bench: Bench, subject: Subject, layout: str, more_options: str = "") -> list[str]:
    warehouse = adopted(bench, subject)
    warehouse.sql(
        f"OPTIMIZE {subject.table} {layout} WITH (row_group_rows = {subject.rows_in_256th}{more_options})"
    )
    return warehouse.files(subject.table)


def report_share(bench: Bench, subject: Subject, label: str, blocks: Sequence[Block], at_most: float) -> None:
    share = 100 * share_read(blocks, subject.unseen)
    bench.figure(
        f"{subject.table}, {label}: rows read", share, "%", at_most=at_most, detail=f"{len(blocks)} blocks"
    )


def default_settings(bench: Bench, subject: Subject) -> list[str]:
    """Reports the advice's errors and the table's growth. Gives the files that result."""
    table = subject.table
    warehouse = bench.warehouse(table)
    warehouse.rows("load", table, subject.source)
    [advice] = warehouse.rows("advise", table, "--workload", subject.training)
    [done] = warehouse.rows("optimize", table, "--workload", subject.training)
    files = warehouse.files(table)
    for level, blocks in (("row_groups", row_groups(files)), ("pages", pages(files))):
        predicted, measured = advice[f"by_{level}_after"], share_read(blocks, subject.unseen)
        bench.figure(
            f"{table}, defaults: error of the advice by {level.replace('_', ' ')}",
            100 * abs(predicted / measured - 1),
            "%",
            at_most=20,
            detail=f"{predicted:.1%} predicted, {measured:.1%} read, {len(blocks)} blocks",
        )
    after, before, source = done["bytes_added"], done["bytes_removed"], subject.source.stat().st_size
    detail = f"{after / 1e6:.1f} MB / {before / 1e6:.1f} MB; the source file has {source / 1e6:.1f} MB"
    bench.figure(f"{table}, defaults: size / size before", after / before, "x", at_most=1.15, detail=detail)
    return files


def cost_of_learning(bench: Bench, subject: Subject, rounds: int) -> None:
    def rewrite(*layout: str | Path) -> Sample:
        return run_process(adopted(bench, subject).command("optimize", subject.table, *layout))

    entrants = {
        "learned": lambda: rewrite("--workload", subject.training),
        "Hilbert": lambda: rewrite("--hilbert", subject.curve_columns),
    }
    results = bench.contest(entrants, rounds, warm_up=False)
    bench.ratio(
        f"{subject.table}: learned rewrite / Hilbert's", results["learned"], results["Hilbert"], at_most=1.3
    )


def run_flights(bench: Bench) -> None:
    subject = flights()
    for curve, at_most in (("HILBERT", 25), ("ZORDER", 29)):
        files = laid_out(bench, subject, f"{curve} BY ({subject.curve_columns})")
        report_share(bench, subject, f"{curve} BY, 256 row groups", row_groups(files), at_most)
    files = laid_out(bench, subject, f"FOR WORKLOAD {quoted(subject.training)}", ", page_rows = 732")
    report_share(bench, subject, "learned, 256 row groups", row_groups(files), 12)
    report_share(bench, subject, "learned, 4,096 pages", pages(files), 5.5)

    files = default_settings(bench, subject)
    engines = {"before": duckdb_on({"flights": [subject.source]}), "after": duckdb_on({"flights": files})}
    results = bench.contest(each_running(engines, subject.unseen), warm_up=False)
    bench.ratio(
        "flights, defaults: stock DuckDB's speed-up", results["before"], results["after"], at_least=1.3
    )
    cost_of_learning(bench, subject, rounds=7)


def run_lineitem(bench: Bench) -> None:
    subject = lineitem(bench)
    files = laid_out(bench, subject, f"FOR WORKLOAD {quoted(subject.training)}")
    report_share(bench, subject, "learned, 256 row groups", row_groups(files), 27)
    default_settings(bench, subject)
    cost_of_learning(bench, subject, rounds=3)


def run(bench: Bench) -> None:
    run_flights(bench)
    run_lineitem(bench)
