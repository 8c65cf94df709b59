"""Random writes, changes of schema and partitioning, upkeep and races, compared with a plain DuckDB table.

A seed fixes the statements, and a failure prints them. SKIPSTONE_MODEL_SEEDS=100:200 runs other seeds.
"""

import os

import pytest
from model_state import Model
from model_steps import MODES, PROPERTIES, WEIGHTS, create, roll_back

from tools.warehouse import Warehouse

SEEDS = range(*map(int, os.environ.get("SKIPSTONE_MODEL_SEEDS", "0:8").split(":")))
STEPS = 40


def take_step(model):
    [step] = model.random.choices(list(WEIGHTS), WEIGHTS.values())
    before = model.table.current_snapshot
    may_update = step(model)
    times = model.note_snapshots()
    now = model.table.current_snapshot
    if model.random.random() < 0.3:
        model.swap_sessions()

    model.check_rows()
    if model.table.version == 3:
        model.check_lineage(may_update)
    if now != before and step is not roll_back:
        model.check_changes(before)
        model.history.times[now] = times[now]
    if model.random.random() < 0.3:
        model.check_time_travel()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_table_holds_what_plain_duckdb_does_after_every_step(warehouse, seed):
    with Model(warehouse, seed) as model:
        try:
            create(model, version=2 + seed % 2, mode=MODES[seed // 2 % 2])
            for _ in range(STEPS):
                take_step(model)
            model.check_pyiceberg()
        finally:
            print(*model.log, sep="\n")


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 10))])
def test_so_does_one_on_s3_behind_a_rest_catalog(tmp_path, monkeypatch, store, rest_uri, seed):
    # The server refuses it on a table without that column.
    monkeypatch.delitem(PROPERTIES, "write.metadata.metrics.column.a")
    remote = Warehouse(tmp_path, {"uri": rest_uri, **store.properties()})
    remote.sql("DROP TABLE IF EXISTS t PURGE")
    test_a_table_holds_what_plain_duckdb_does_after_every_step(remote, seed)
