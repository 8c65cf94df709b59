"""Selective queries on flights in an object store, with 20 ms added to each request."""

import statistics

from bench import selective_flights
from bench.harness import Bench, Session, Warehouse, check_same, data
from bench.harness.peers import duckdb_on
from tools.lake import BUCKET, object_store
from tools.proxy import Proxy, round_trips

ADDED_SECONDS = 0.02


def run(bench: Bench) -> None:
    queries = data.statements(data.flights("test.sql"))
    duckdb = duckdb_on({"flights": [data.flights()]})
    with object_store() as store, Proxy(store.endpoint) as proxy:
        properties = store.properties() | {"s3.endpoint": proxy.address, "warehouse": f"s3://{BUCKET}/bench"}
        warehouse = Warehouse(bench.scratch / "catalog", properties)
        selective_flights.prepare(warehouse)
        size = warehouse.value("SELECT sum(file_size_in_bytes)::BIGINT FROM table_files('flights')")
        proxy.delay(ADDED_SECONDS)
        with Session(warehouse) as session:
            proxy.requests.clear()
            first, *others = data.statements(data.flights("train.sql"))
            session.query(first)
            bench.figure("The first query of a process: round trips", round_trips(proxy.requests), "")
            for query in others:
                session.query(query)
            measured = []
            for query in queries:
                proxy.requests.clear()
                sample = session.query(query)
                check_same(query, sample.answer, duckdb(query).answer)
                fetched = sum(request.bytes_answered for request in proxy.requests)
                measured.append(
                    (round_trips(proxy.requests), len(proxy.requests), fetched / 1000, 1000 * sample.seconds)
                )
    trips, requests, kilobytes, milliseconds = zip(*measured, strict=True)
    within = sum(count <= 3 for count in trips)
    detail = f"{within} of {len(trips)} queries take 3 or fewer"
    bench.figure("A warm query: round trips in sequence, median", statistics.median(trips), "", at_most=3)
    bench.figure("The same: the most", max(trips), "", at_most=3, detail=detail)
    bench.figure(
        "The same: requests, median", statistics.median(requests), "", detail=f"at most {max(requests)}"
    )
    detail = f"at most {max(kilobytes):.0f}, of {size / 1000:.0f}"
    bench.figure("The same: bytes, median", statistics.median(kilobytes), " KB", detail=detail)
    bench.figure("The same: time, median", statistics.median(milliseconds), " ms")
