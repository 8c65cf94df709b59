"""Clustering TPC-H SF10 lineitem within a memory limit of 2 GB. It needs about 10 GB of disk."""

from bench.clustering import COLUMNS, digest, timed_optimize
from bench.harness import Bench, Sample, check_same, data


def run(bench: Bench) -> None:
    def cluster(scale: int, *options: str) -> Sample:
        source = data.tpch(scale, "lineitem")
        warehouse = bench.warehouse(f"sf{scale}")
        warehouse.rows("load", "lineitem", source)
        clauses = f"HILBERT BY ({', '.join(COLUMNS)})"
        [sample] = bench.contest(
            {"Skipstone": lambda: timed_optimize(warehouse, "lineitem", clauses, *options)},
            rounds=3 if scale == 1 else 1,
            warm_up=False,
        ).values()
        check_same(f"SF{scale} against its source", digest([str(source)]), sample.answer)
        return sample

    small = cluster(1)
    large = cluster(10, "--memory-limit", "2GB", "--temp-dir", str(bench.scratch))
    bench.ratio("Lineitem SF10 in 2 GB: time / SF1's with no limit", large, small, at_most=15)
    bench.figure("Lineitem SF10 in 2 GB: resident", (large.peak_bytes or 0) / 2**30, " GB", at_most=3)
