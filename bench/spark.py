"""Clustering against Spark's rewrite_data_files, what Spark gains from our layout, and the rewrite on a cluster."""

import re
import time
from pathlib import Path
from typing import Any

from bench import layouts
from bench.clustering import digest, timed_optimize
from bench.harness import Bench, Sample, Warehouse, WrongAnswer, data, quoted, timed
from bench.summary import against
from tools.block_statistics import row_groups, share_read
from tools.spark import spark_session, standalone_cluster

GB = 10**9
COLUMNS = ["l_shipdate", "l_partkey", "l_suppkey"]  # Spark cannot Z-order a decimal


def spark_zorder(spark: Any, table: str, columns: str) -> None:
    spark.sql(
        f"CALL warehouse.system.rewrite_data_files(table => 'main.{table}', strategy => 'sort', "
        f"sort_order => 'zorder({columns})', options => map('rewrite-all', 'true'))"
    ).collect()


def peak_bytes(spark: Any) -> int:
    status = Path(f"/proc/{spark._jvm.ProcessHandle.current().pid()}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024


def clustering(bench: Bench, spark: Any, warehouse: Warehouse) -> None:
    columns = ", ".join(COLUMNS)
    loaded = warehouse.iceberg("lineitem").current_snapshot().snapshot_id
    size = warehouse.value("SELECT sum(file_size_in_bytes)::BIGINT FROM table_files('lineitem')")

    def theirs() -> Sample:
        seconds = timed(lambda: spark_zorder(spark, "lineitem", columns)).seconds
        sample = Sample(seconds, digest(warehouse.files("lineitem")), peak_bytes(spark))
        warehouse.sql(f"CALL rollback_to_snapshot('lineitem', {loaded})")
        return sample

    entrants = {
        "Spark": theirs,
        "ours": lambda: timed_optimize(warehouse, "lineitem", f"ZORDER BY ({columns})"),
        "ours, in 512 MB": lambda: timed_optimize(
            warehouse, "lineitem", f"ZORDER BY ({columns})", "--memory-limit=512MB"
        ),
    }
    results = bench.contest(entrants)
    rival = results.pop("Spark")
    for name, ours in results.items():
        assert ours.peak_bytes and rival.peak_bytes
        bench.ratio(f"Z-ordering SF1 lineitem: Spark's time / {name}", rival, ours, at_least=4)
        bench.figure("The same: our memory / Spark's", ours.peak_bytes / rival.peak_bytes, "x", at_most=1 / 3)
    bench.figure("Z-ordering here: seconds for each GB of Parquet", results["ours"].seconds * GB / size, " s")


def summary(bench: Bench, spark: Any, warehouse: Warehouse) -> None:
    theirs = "Spark's summary"
    against(
        bench, warehouse, theirs, lambda: spark.table("lineitem").summary().collect(), at_least=5, rounds=1
    )


def rows_scanned(spark: Any, queries: list[str]) -> tuple[int, list[Any]]:
    """By the count that Spark's own scan keeps."""
    rows, answers = 0, []
    for query in queries:
        frame = spark.sql(query)
        answers.append(frame.collect()[0][0])
        rows += (
            frame._jdf.queryExecution()
            .executedPlan()
            .collectLeaves()
            .head()
            .metrics()
            .apply("numOutputRows")
            .value()
        )
    return rows, answers


def scanning(bench: Bench, spark: Any, warehouse: Warehouse) -> None:
    subject = layouts.flights()
    source = f"SELECT * REPLACE (date::TIMESTAMPTZ AS date) FROM {quoted(subject.source)}"
    small_groups = "'write.parquet.row-group-size-bytes' = '190000'"
    warehouse.sql(
        f"SET TimeZone = 'UTC'; CREATE TABLE flights AS {source}; ALTER TABLE flights SET ({small_groups})"
    )
    spark_zorder(spark, "flights", subject.curve_columns)
    spark.conf.set("spark.sql.adaptive.enabled", "false")
    blocks = row_groups(warehouse.files("flights"))
    theirs, expected = rows_scanned(spark, subject.unseen)

    group_rows = -(-sum(block["row_count"] for block in blocks) // len(blocks))
    warehouse.sql(
        "SET TimeZone = 'UTC'; ALTER TABLE flights SET ('write.parquet.row-group-size-bytes' = '134217728');"
        f"OPTIMIZE flights FOR WORKLOAD {quoted(subject.training)} WITH (row_group_rows = {group_rows})"
    )
    ours, answers = rows_scanned(spark, subject.unseen)
    if answers != expected:
        raise WrongAnswer("Spark's answers differ between the two layouts")
    detail = f"{ours:,} rows from {len(row_groups(warehouse.files('flights')))} row groups / {theirs:,} from {len(blocks)}"
    bench.figure(
        "Flights: rows that Spark scans, our layout / its Z-order",
        ours / theirs,
        "x",
        at_most=0.5,
        detail=detail,
    )


def distributed(bench: Bench, spark: Any, warehouse: Warehouse) -> None:
    import skipstone
    import skipstone.spark

    with skipstone.connect(warehouse.path) as lake:
        for subject, file_size in ((layouts.flights(), "4MB"), (layouts.lineitem(bench), "32MB")):
            table = subject.table
            options: dict[str, Any] = {
                "workload": subject.training,
                "row_group_rows": subject.rows_in_256th,
                "target_file_size": file_size,
            }
            outcomes = []
            for is_local in (True, False):
                lake.sql(f"CREATE OR REPLACE TABLE {table} AS FROM {quoted(subject.source)}")
                start = time.perf_counter()
                done = (
                    lake.optimize(table, **options)
                    if is_local
                    else skipstone.spark.optimize(spark, table, connection=lake, **options)
                )
                seconds = time.perf_counter() - start
                files = warehouse.files(table)
                outcomes.append((share_read(row_groups(files), subject.unseen), seconds, digest(files)))
            (here, local_seconds, expected), (there, seconds, found) = outcomes
            if found != expected:
                raise WrongAnswer(f"The two rewrites of {table} hold different rows")
            detail = f"{there:.2%} / {here:.2%}, in {len(files)} files"
            bench.figure(
                f"{table}: rows read, rewritten on a cluster / here",
                there / here,
                "x",
                at_most=1.1,
                detail=detail,
            )
        for place, taken in (("here", local_seconds), ("on two workers", seconds)):
            bench.figure(
                f"Learning lineitem {place}: seconds for each GB of Parquet",
                taken * GB / done["bytes_removed"],
                " s",
            )


def run(bench: Bench) -> None:
    warehouse = bench.warehouse()
    warehouse.rows("load", "lineitem", data.tpch(1, "lineitem"))
    # With the default sizes, Spark would read and write this table on one core.
    sizes = "'read.split.target-size' = '33554432', 'write.target-file-size-bytes' = '50331648'"
    warehouse.sql(f"ALTER TABLE lineitem SET ({sizes})")
    with spark_session(warehouse, "local[*]", **{"spark.driver.memory": "4g"}) as spark:
        clustering(bench, spark, warehouse)
        summary(bench, spark, warehouse)
        scanning(bench, spark, warehouse)
    on_workers = bench.warehouse("distributed")
    with standalone_cluster() as cluster, spark_session(on_workers, cluster.master) as spark:
        distributed(bench, spark, on_workers)
