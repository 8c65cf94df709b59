"""What Spark gains from our layout, and how a rewrite on a cluster compares with a local one."""

import time
from typing import Any

from bench import layouts
from bench.clustering import digest
from bench.harness import Bench, Warehouse, WrongAnswer, quoted
from bench.spark import GB, spark_zorder
from tools.block_statistics import row_groups, share_read
from tools.spark import spark_session, standalone_cluster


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
    # Without the second, Spark reads the footer again for each row group.
    small_groups = "'write.parquet.row-group-size-bytes' = '190000', 'read.split.open-file-cost' = '0'"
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
    our_blocks = row_groups(warehouse.files("flights"))
    detail = f"{ours:,} rows from {len(our_blocks)} row groups / {theirs:,} from {len(blocks)}"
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
    with spark_session(warehouse, "local[*]", **{"spark.driver.memory": "4g"}) as spark:
        scanning(bench, spark, warehouse)
    on_workers = bench.warehouse("distributed")
    with standalone_cluster() as cluster, spark_session(on_workers, cluster.master) as spark:
        distributed(bench, spark, on_workers)
