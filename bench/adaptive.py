"""What adaptive execution gains on TPC-H SF10 joins that are misjudged, and costs on the 22 queries at SF1.

The SF10 tables have no statistics. Three filters keep far fewer rows than is guessed, and three far more.
"""

import statistics

from bench import tpch
from bench.harness import Bench, Sample, Session, Warehouse, WrongAnswer, check_same, data, quoted
from bench.harness.peers import duckdb_on, each_running

REVENUE = "count(*), sum(l_extendedprice * (1 - l_discount))"
WITH_PARTS = (
    f"SELECT {REVENUE} FROM lineitem, orders, part WHERE l_orderkey = o_orderkey AND l_partkey = p_partkey"
)
WITH_SUPPLIERS = (
    f"SELECT {REVENUE}, sum(ps_supplycost) FROM lineitem, partsupp, supplier, part"
    " WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey"
    " AND l_suppkey = s_suppkey AND l_partkey = p_partkey"
)
WITH_CUSTOMERS = (
    f"SELECT {REVENUE} FROM lineitem, orders, customer, part"
    " WHERE l_orderkey = o_orderkey AND o_custkey = c_custkey AND l_partkey = p_partkey"
)


def tidy(*columns: str) -> str:
    """Checks of the kind that a view adds, and that every row passes."""
    return " AND ".join(f"length({column}) > 0" for column in columns)


# The query, the misjudged table, and its filter.
JOINS = [
    (f"{WITH_PARTS} AND o_orderdate < DATE '1993-01-01'", "part", "p_name LIKE '%green%ivory%lace%'"),
    (f"{WITH_SUPPLIERS} AND p_size < 9", "supplier", "s_comment LIKE '%Customer%Complaints%'"),
    (f"{WITH_CUSTOMERS} AND p_size < 9", "customer", "c_phone LIKE '%-123-12%'"),
    (f"{WITH_PARTS} AND o_orderdate < DATE '1992-04-01'", "part", tidy("p_name", "p_type", "p_brand")),
    (f"{WITH_SUPPLIERS} AND p_size = 1", "supplier", tidy("s_name", "s_phone", "s_address")),
    (f"{WITH_CUSTOMERS} AND p_size = 1", "customer", tidy("c_name", "c_phone", "c_address")),
]


def prepare(warehouse: Warehouse) -> None:
    for table in data.TPCH_TABLES:
        warehouse.rows("load", table, data.tpch(10, table))


def race(bench: Bench, warehouse: Warehouse, queries: list[str], rounds: int) -> list[dict[str, Sample]]:
    with Session(warehouse) as adapting, Session(warehouse) as fixed:
        fixed.query("SET skipstone_adaptive = false")
        engines = {"on": adapting.query, "off": fixed.query}
        return [bench.contest(each_running(engines, [query]), rounds) for query in queries]


def run(bench: Bench) -> None:
    warehouse = bench.prepared("tpch-sf10", prepare)
    duckdb = duckdb_on({table: [data.tpch(10, table)] for table in data.TPCH_TABLES})
    queries = [f"{query} AND {condition}" for query, _, condition in JOINS]
    results = race(bench, warehouse, queries, rounds=3)
    for query, (_, table, condition), times in zip(queries, JOINS, results, strict=True):
        check_same(query, times["on"].answer, [duckdb(query).answer])
        guess = warehouse.value(f"FROM estimate_rows('{table}', {quoted(condition)})")
        true = warehouse.value(f"SELECT count(*) FROM {table} WHERE {condition}")
        if max(guess, true) < 100 * min(guess, true):
            raise WrongAnswer(f"{condition} is not misjudged 100 times: {guess} for {true}")
        print(f"{table}: {guess:,} rows guessed for {true:,}  {times['off']} / {times['on']}", flush=True)
    gain = statistics.geometric_mean(times["off"].seconds / times["on"].seconds for times in results)
    bench.figure("Six misjudged joins: speed-up from adapting, geometric mean", gain, "x", at_least=2)

    results = race(
        bench, bench.prepared("tpch-sf1", tpch.prepare), list(data.tpch_queries().values()), rounds=5
    )
    on, off = (Sample.total(times[engine] for times in results) for engine in ("on", "off"))
    bench.ratio("TPC-H SF1: time adapting / not", on, off, at_most=1.03)
