"""Planning a selective query on tables of very many files, which exist only in their manifests.

The tables have 12 columns with full metrics, and 1,000 files a manifest. The filter is not on the partition
column, so every manifest is read. Each plan is cold: a new process, timed from opening the metadata file.
"""

from functools import partial

from bench.harness import PROGRAMS, Bench, Sample, WrongAnswer, run_process, run_python

DRIVER = PROGRAMS / "planning_driver"
LOW, HIGH = 5_500_000, 8_500_000
MATCHING_FILES = 5

PYICEBERG_SETUP = "import sys, pyiceberg.io.pyarrow\nfrom pyiceberg.table import StaticTable"
PYICEBERG_PLAN = f"""
scan = StaticTable.from_metadata(sys.argv[1]).scan("order_id >= {LOW} AND order_id <= {HIGH}")
print("\\n".join(task.file.file_path for task in scan.plan_files()))
"""


def our_plan(metadata: str, warm: bool = False) -> Sample:
    process = run_process([DRIVER, "plan", metadata, str(LOW), str(HIGH)])
    cold_seconds, warm_seconds, *paths = process.output.splitlines()
    if len(paths) != MATCHING_FILES:
        raise WrongAnswer(f"{len(paths)} files were planned, not {MATCHING_FILES}")
    return Sample(float(warm_seconds if warm else cold_seconds), sorted(paths), process.peak_bytes)


def pyiceberg_plan(metadata: str) -> Sample:
    sample = run_python(PYICEBERG_PLAN, metadata, setup=PYICEBERG_SETUP)
    sample.answer = sorted(sample.output.strip().splitlines())
    return sample


def run(bench: Bench) -> None:
    tiny, large, huge = (
        run_process([DRIVER, "write", bench.scratch / str(files), str(files)]).output
        for files in (10, 100_000, 1_000_000)
    )
    results = bench.contest(
        {"Skipstone": partial(our_plan, large), "PyIceberg": partial(pyiceberg_plan, large)}, warm_up=False
    )
    ours = results["Skipstone"]
    bench.ratio(
        "Planning 100,000 files, cold: speed-up over PyIceberg", results["PyIceberg"], ours, at_least=10
    )

    def unanswered(metadata: str) -> Sample:
        """The two tables' paths differ."""
        sample = our_plan(metadata)
        return Sample(sample.seconds, peak_bytes=sample.peak_bytes)

    sizes = bench.contest({table: partial(unanswered, table) for table in (large, huge)}, warm_up=False)
    bench.ratio("Planning 1,000,000 files: time / that of 100,000", sizes[huge], sizes[large], at_most=12)
    growth = (sizes[huge].peak_bytes or 0) / (sizes[large].peak_bytes or 1)
    bench.figure("Planning 1,000,000 files: memory / that of 100,000", growth, "x", at_most=12)
    bench.figure("Planning 100,000 files, warm", our_plan(large, warm=True).seconds * 1e3, " ms")
    bench.figure("Planning 10 files, warm", our_plan(tiny, warm=True).seconds * 1e6, " µs")
