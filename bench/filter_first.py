"""What decoding the filters' columns first saves where nothing can be skipped: 0.1% of SF1 lineitem."""

from bench.harness import Bench, Session, check_same, data
from bench.harness.peers import duckdb_on

# All 16 columns. One row in 50 has this quantity and one in 20 such a supplier, both spread evenly.
QUERY = "SELECT * FROM lineitem WHERE l_quantity = 7 AND l_suppkey <= 500"


def run(bench: Bench) -> None:
    source = data.tpch(1, "lineitem")
    warehouse = bench.prepared("lineitem-sf1", lambda new: new.rows("load", "lineitem", source))
    with Session(warehouse) as filtering, Session(warehouse) as decoding:
        decoding.query("SET skipstone_filter_first = false")
        entrants = {
            "filter first": lambda: filtering.query(QUERY),
            "decode first": lambda: decoding.query(QUERY),
        }
        results = bench.contest(entrants, rounds=7)

    check_same(
        "Against DuckDB", results["filter first"].answer, duckdb_on({"lineitem": [source]})(QUERY).answer
    )
    bench.ratio(
        "16 columns of 0.1% of rows: speed-up over decoding everything",
        results["decode first"],
        results["filter first"],
        at_least=1.5,
    )
