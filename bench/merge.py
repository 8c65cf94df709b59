"""An upsert of 1% into TPC-H SF1 lineitem, against delta-rs: half of its rows are updates, and half are new.

The updated rows are spread evenly, so every file is touched. delta-rs only has copy-on-write, so that is the
like-for-like figure. Each engine writes the table itself, with its defaults, and each run is a new process
on a fresh copy. Our time includes starting the program; that of delta-rs leaves out Python's start and
imports, though its memory includes them.
"""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from deltalake import DeltaTable

from bench.harness import Bench, Sample, connect_duckdb, data, quoted, run_process, run_python

ON = "t.l_orderkey = s.l_orderkey AND t.l_linenumber = s.l_linenumber"
CHECKSUM = "SELECT count(*) AS count, sum(hash(t))::VARCHAR AS hash FROM lineitem t"

DELTA_IMPORTS = "import sys, deltalake, pyarrow.parquet as pq"
DELTA_LOAD = """
deltalake.write_deltalake(sys.argv[1], pq.read_table(sys.argv[2]).to_reader())
"""
DELTA_MERGE = f"""
merge = deltalake.DeltaTable(sys.argv[1]).merge(pq.read_table(sys.argv[2]), {ON!r}, "s", "t")
merge.when_matched_update_all().when_not_matched_insert_all().execute()
"""


def write_changes(lineitem: Path, path: Path) -> None:
    connect_duckdb().execute(f"""
        COPY (
            SELECT * REPLACE (
                (l_linenumber + 10 * (hash(l_orderkey, l_linenumber) % 200))::INTEGER AS l_linenumber,
                (l_quantity + 1)::DECIMAL(15, 2) AS l_quantity,
                'changed' AS l_comment)
            FROM {quoted(lineitem)} WHERE hash(l_orderkey, l_linenumber) % 200 < 2
        ) TO {quoted(path)}""")


def restoring(folder: Path) -> Callable[[], None]:
    """Keeps a copy of a folder, and returns the function that puts it back."""
    original = shutil.copytree(folder, folder.with_suffix(".original"))

    def restore() -> None:
        shutil.rmtree(folder)
        shutil.copytree(original, folder)
        os.sync()

    return restore


def run(bench: Bench) -> None:
    lineitem, changes, delta = (
        data.tpch(1, "lineitem"),
        bench.scratch / "changes.parquet",
        bench.scratch / "delta",
    )
    write_changes(lineitem, changes)
    warehouse = bench.warehouse()
    warehouse.sql(f"CREATE TABLE lineitem AS FROM {quoted(lineitem)}")
    run_python(DELTA_LOAD, delta, lineitem, setup=DELTA_IMPORTS)
    restore_ours, restore_delta = restoring(warehouse.path), restoring(delta)

    def ours(mode: str) -> Sample:
        restore_ours()
        warehouse.sql(f"ALTER TABLE lineitem SET ('write.merge.mode' = '{mode}')")
        clauses = "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
        merge = f"MERGE INTO lineitem t USING {quoted(changes)} s ON {ON} {clauses}"
        sample = run_process(warehouse.command("sql", merge))
        sample.answer = list(warehouse.sql(CHECKSUM)[0].values())
        return sample

    def theirs() -> Sample:
        restore_delta()
        sample = run_python(DELTA_MERGE, delta, changes, setup=DELTA_IMPORTS)
        duck = connect_duckdb()
        duck.read_parquet(DeltaTable(delta).file_uris()).create_view("lineitem")
        sample.answer = duck.execute(CHECKSUM).fetchone()
        return sample

    results = bench.contest(
        {
            "delta-rs": theirs,
            "copy-on-write": lambda: ours("copy-on-write"),
            "merge-on-read": lambda: ours("merge-on-read"),
        },
        warm_up=False,
    )
    peer = results.pop("delta-rs")
    for mode, sample in results.items():
        label = f"MERGE of 1% into SF1 lineitem, {mode}"
        bench.ratio(f"{label}: speed-up over delta-rs", peer, sample, at_least=2)
        assert sample.peak_bytes and peer.peak_bytes
        bench.figure(
            f"{label}: peak memory / delta-rs's", sample.peak_bytes / peer.peak_bytes, "x", at_most=1
        )
