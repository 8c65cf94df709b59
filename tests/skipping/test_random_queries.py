"""Random tables and queries give the same rows with skipping on, with it off, and from a plain DuckDB table.

SKIPSTONE_SEEDS=200 runs more seeds.
"""

import json
import os
import random

import duckdb
import pytest
from random_queries import predicate, random_query
from random_tables import random_rows, stored_by_pyarrow, stored_by_us

QUERIES = 150
MODES = {
    "skipping": "SET skipstone_skipping = true",
    "decoding first": "SET skipstone_filter_first = false",
    "no skipping": "SET skipstone_skipping = false",
}


def expected_answers(rng, duck):
    """Leaves out the queries that fail, as on an overflow."""
    answers = []
    while len(answers) < QUERIES:
        statements = random_query(rng)
        try:
            answers.append((";".join(statements), duck.execute(";".join(statements)).fetchone()))
        except (duckdb.OutOfRangeException, duckdb.ConversionException):
            continue
    return answers


@pytest.mark.parametrize("seed", range(int(os.environ.get("SKIPSTONE_SEEDS", "6"))))
def test_skipping_never_changes_an_answer(warehouse, duck, tmp_path, seed):
    rng = random.Random(seed)
    zone = f"SET TimeZone = '{rng.choice(['UTC', 'America/New_York', 'Asia/Tokyo'])}'"
    plain = f"CREATE TEMP TABLE plain AS {random_rows(rng)}"
    duck.execute(f"{zone}; {plain}; CREATE TABLE t AS FROM plain; SET threads = 1; PRAGMA disable_optimizer")
    store = stored_by_pyarrow if seed % 3 == 2 else stored_by_us
    statements = store(rng, duck, tmp_path / "files")
    if seed % 2 == 1:
        statements.append(
            f"DELETE FROM t WHERE id // 500 % 3 = 1 AND id % 7 < 3 AND ({predicate(rng)} OR id % 2 = 0)"
        )
        duck.execute(statements[-1])
    warehouse.sql(";".join([zone, plain, *statements]))

    answers = expected_answers(rng, duck)
    assert sum(count > 0 for _, (count, _) in answers) > QUERIES / 2
    for mode, setting in MODES.items():
        done = warehouse.run("--format", "jsonl", "sql", input=";\n".join([zone, setting, *dict(answers)]))
        rows = [tuple(json.loads(line).values()) for line in done.stdout.splitlines()]
        for place, (query, answer) in enumerate(dict(answers).items()):
            assert place < len(rows), f"{mode}: {query}\n{done.stderr}"
            assert rows[place] == answer, f"{mode}: {query}"
