"""The 99 TPC-DS queries at SF10, on tables that are analysed, and clustered for those queries."""

import json
import statistics
from typing import Any

from bench.harness import Bench, Sample, Session, Warehouse, data, quoted
from bench.harness.peers import duckdb_on, each_running
from bench.tpc_answers import load_and_analyze

SCALE = 10
FACTS = [f"{channel}_{kind}" for channel in ("store", "catalog", "web") for kind in ("sales", "returns")]


def prepare(warehouse: Warehouse) -> None:
    load_and_analyze(warehouse, data.tpcds(SCALE))
    workload = warehouse.path / "queries.sql"
    workload.write_text("\n;\n".join(data.tpcds_queries().values()))
    for table in [*FACTS, "inventory"]:
        warehouse.sql(f"OPTIMIZE {table} FOR WORKLOAD {quoted(workload)}")


def joined_rows(session: Session, query: str) -> int:
    """The rows that the query's joins give, in all."""

    def count(node: dict[str, Any]) -> int:
        own = node["intermediate_rows"] if "JOIN" in node["type"] else 0
        return int(own) + sum(map(count, node.get("children", [])))

    plan = json.loads(session.query(f"EXPLAIN (ANALYZE, FORMAT json) {query}").answer[1][0].as_py())
    return sum(map(count, plan["operator"]))


def run(bench: Bench) -> None:
    warehouse = bench.prepared(f"tpcds-sf{SCALE}-clustered", prepare)
    duckdb = duckdb_on({name: [path] for name, path in data.tpcds(SCALE).items()})
    queries = data.tpcds_queries()
    results: dict[str, dict[str, Sample]] = {}
    with Session(warehouse) as informed, Session(warehouse) as guessing:
        guessing.query("SET skipstone_statistics = false")
        engines = {"with": informed.query, "without": guessing.query, "DuckDB": duckdb}
        for name, query in queries.items():
            results[name] = bench.contest(each_running(engines, [query]), warm_up=False)
            print(
                name, "  ".join(f"{engine} {sample}" for engine, sample in results[name].items()), flush=True
            )
        for name in ("q25", "q72"):
            ours, theirs = (joined_rows(session, queries[name]) for session in (informed, guessing))
            label = f"TPC-DS {name}: speed-up from statistics, with {ours:,} joined rows for {theirs:,}"
            bench.ratio(label, results[name]["without"], results[name]["with"])

    gain = {name: times["without"].seconds / times["with"].seconds for name, times in results.items()}
    worst = min(gain, key=gain.__getitem__)
    times = results[worst]
    bench.ratio(
        f"TPC-DS: the worst query ({worst}) / without statistics",
        times["with"],
        times["without"],
        at_most=1.2,
    )
    bench.figure(
        "TPC-DS: queries over 30% faster with statistics",
        sum(g > 1.3 for g in gain.values()),
        "",
        at_least=10,
    )
    bench.figure(
        "TPC-DS: speed-up from statistics, geometric mean", statistics.geometric_mean(gain.values()), "x"
    )
    lead = statistics.geometric_mean(
        times["DuckDB"].seconds / times["with"].seconds for times in results.values()
    )
    totals = " / ".join(
        str(Sample.total(times[engine] for times in results.values())) for engine in ("DuckDB", "with")
    )
    bench.figure(
        "TPC-DS: speed-up over DuckDB, geometric mean", lead, "x", at_least=1.5, detail=f"in all {totals}"
    )
