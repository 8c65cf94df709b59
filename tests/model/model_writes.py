"""Random changes to rows. Each function makes one, without running it."""

from collections.abc import Callable
from dataclasses import dataclass

from model_columns import COLLECTIONS, ID, literal, scalars, varying, walk
from model_state import assert_same, rows_of
from pyiceberg.transforms import BucketTransform
from pyiceberg.types import LongType, StringType

MAX_ROWS = 6000  # three of DuckDB's vectors

# Each transform's types, and what it gives in DuckDB. Buckets are PyIceberg's.
TIMES = ["TIMESTAMP", "TIMESTAMPTZ"]
TRANSFORMS = {
    "{}": (None, "{}"),
    "bucket(3, {})": (["INTEGER", "BIGINT", "VARCHAR"], "{}"),
    "truncate(4, {})": (["VARCHAR"], "left({}, 4)"),
    "truncate(1000, {})": (["BIGINT"], "{0} - ({0} % 1000 + 1000) % 1000"),
    "year({})": (["DATE", *TIMES], "strftime({}, '%Y')"),
    "month({})": (["DATE", *TIMES], "strftime({}, '%Y-%m')"),
    "day({})": (["DATE", *TIMES], "strftime({}, '%Y-%m-%d')"),
    "hour({})": (TIMES, "strftime({}, '%Y-%m-%d-%H')"),
}


@dataclass
class Write:
    statement: str
    # Does the same to the model, where DuckDB lacks the statement.
    emulate: Callable[[], None] | None = None
    may_update: bool = False

    def follow(self, model, answer=None):
        """Changes the model. Our answer, a count or the rows returned, must be DuckDB's."""
        if self.emulate:
            self.emulate()
            return
        expected = model.expected(self.statement)
        if answer is not None:
            assert_same(self.statement, rows_of(answer), rows_of(expected))


def new_rows(model, columns=None):
    random = model.random
    count = random.choice([0, 1, 2, 5, 20, 20, 60, 300, 2500 if len(model.ids()) < MAX_ROWS / 2 else 9])
    values = (f"{varying(random, c, 'i')} AS {c.quoted}" for c in (columns or model.table.columns)[1:])
    return f"SELECT {', '.join(['i AS id', *values])} FROM range{model.fresh_ids(count)} r(i)"


def some_columns(model, at_least=0):
    others = model.table.columns[1:]
    return model.random.sample(others, model.random.randint(at_least, len(others)))


def returning(model):
    if model.random.random() < 0.85:
        return ""
    return f" RETURNING id, {model.random.choice(model.table.columns).quoted}::VARCHAR"


def assignments(model, number):
    random, parts = model.random, []
    for column in some_columns(model, at_least=1)[:3]:
        alike = [c for c in model.table.columns[1:] if c.sql_type == column.sql_type]
        values = [varying(random, column, number)] * 3 + [
            f"t.{random.choice(alike).quoted}",
            "NULL",
            "DEFAULT",
        ]
        parts.append(f"{column.quoted} = {random.choice(values)}")
    return ", ".join(parts)


def insert(model):
    columns = model.table.columns if model.random.random() < 0.7 else (ID, *some_columns(model))
    return Write(f"INSERT INTO t BY NAME {new_rows(model, columns)}")


def insert_from_itself(model):
    ids = model.ids()
    if not 0 < len(ids) < MAX_ROWS / 2:
        return insert(model)
    offset, _ = model.fresh_ids(len(ids))
    renumbered = f"{offset - 1} + row_number() OVER (ORDER BY id) AS id"
    return Write(f"INSERT INTO t SELECT * REPLACE ({renumbered}) FROM t WHERE {model.condition()}")


def delete(model):
    where = model.random.choice(
        [
            f"WHERE {model.condition()}",
            f"WHERE {model.condition()}",
            f"WHERE {model.condition()} AND {model.condition()}",
            f"WHERE id IN (SELECT id + 1 FROM t WHERE {model.condition()})",
            f"USING range(3) s(k) WHERE t.id % 5 = s.k AND {model.condition('t.')}",
        ]
    )
    return Write(f"DELETE FROM t {where}{returning(model)}")


def update(model):
    where = model.random.choice(
        [
            f"WHERE {model.condition('t.')}",
            f"WHERE {model.condition('t.')}",
            f"FROM range(4) s(k) WHERE t.id % 9 = s.k AND {model.condition('t.')}",
            "",
        ]
    )
    return Write(f"UPDATE t SET {assignments(model, 't.id')} {where}{returning(model)}", may_update=True)


def merge_source(model):
    """Rows of a number `k` and an unused id, and a condition by which no two of them match one target row."""
    random, ids = model.random, model.ids() or [0]
    first, _ = model.fresh_ids(2500)
    start, count = random.choice(ids), random.choice([1, 6, 50, 2500 if len(ids) < MAX_ROWS / 2 else 3])
    stride = random.choice([1, 1, 3])
    numbers = f"SELECT {start} + i * {stride} AS k, {first} + i AS unused FROM range({count}) r(i)"
    few = f"SELECT i * 2 AS k, {first} + i AS unused FROM range(5) r(i)"
    column = random.choice(scalars(model.table.columns))
    choices = [
        (numbers, "t.id = s.k"),
        (numbers, f"t.id = s.k AND {model.condition('t.')}"),
        (few, "t.id % 7 = s.k"),
        (few, f"t.id >= {start} + s.k * 10 AND t.id < {start} + s.k * 10 + 5"),
        (
            f"SELECT id + 1 AS k, {first} + id % 99 AS unused FROM t WHERE id // 99 = {start // 99}",
            "s.k = t.id",
        ),
    ]
    if column.key != ID.key:
        one = f"SELECT 1 AS k, {first} AS unused, {literal(random, column)} AS wanted"
        choices.append((one, f"t.{column.path} = s.wanted"))
    return random.choice(choices)


def merge(model):
    random = model.random
    source, on = merge_source(model)

    def inserting():
        columns = some_columns(model)
        values = ["s.unused", *(varying(random, column, "s.k") for column in columns)]
        return f"INSERT ({', '.join(c.quoted for c in (ID, *columns))}) VALUES ({', '.join(values)})"

    def changing(number):
        return random.choice(
            [f"UPDATE SET {assignments(model, number)}"] * 3 + ["DELETE", "DELETE", "DO NOTHING"]
        )

    kinds = {
        "MATCHED": (lambda: random.choice(["s.k % 3 = 0", model.condition("t.")]), lambda: changing("s.k")),
        "NOT MATCHED": (lambda: f"s.k % {random.randint(2, 4)} = 1", inserting),
        "NOT MATCHED BY SOURCE": (
            lambda: f"{model.condition('t.')} AND t.id % 2 = 0",
            lambda: changing("t.id"),
        ),
    }
    clauses = []
    for kind in random.sample(list(kinds), random.randint(1, 3)):
        guard, action = kinds[kind]
        clauses += [f"WHEN {kind} AND ({guard()}) THEN {action()}" for _ in range(random.randint(0, 2))]
        if not clauses or random.random() < (0.1 if "SOURCE" in kind else 0.7):
            clauses.append(f"WHEN {kind} THEN {action()}")
    statement = f"MERGE INTO t USING ({source}) s ON {on} {' '.join(clauses)}{returning(model)}"
    return Write(statement, may_update=True)


def overwrite(model):
    rows = new_rows(model)
    return Write(
        f"INSERT OVERWRITE t {rows}", lambda: model.duck.execute(f"DELETE FROM t; INSERT INTO t {rows}")
    )


def partition_terms(model):
    columns = {column.key: column for column in walk(model.table.columns)}
    return [(transform, columns[key]) for transform, key in model.table.partitioning]


def can_partition(transform, column):
    types, _ = TRANSFORMS[transform]
    if column.key == ID.key:
        return transform == "bucket(3, {})"
    return column.type in types if types else column.type not in COLLECTIONS


def partitions_by_id(model, terms, source):
    """Each row's partition, as texts."""
    texts = (
        f"({TRANSFORMS[transform][1].format(column.comparable)})::VARCHAR" for transform, column in terms
    )
    query = f"SELECT {', '.join(['id', *texts])} FROM {source} ORDER BY id"

    def finish(transform, column, text):
        if text is None or not transform.startswith("bucket"):
            return text
        kind, value = (StringType(), text) if column.type == "VARCHAR" else (LongType(), int(text))
        return str(BucketTransform(3).transform(kind)(value))

    return {
        key: tuple(finish(*term, text) for term, text in zip(terms, row, strict=True))
        for key, *row in model.duck.execute(query).fetchall()
    }


def delete_partitions(model, terms, doomed):
    ids = [key for key, partition in partitions_by_id(model, terms, "t").items() if partition in doomed]
    model.duck.execute(f"DELETE FROM t WHERE id IN (SELECT unnest({ids}::BIGINT[]))")


def overwrite_partitions(model):
    rows, terms = new_rows(model), partition_terms(model)

    def emulate():
        delete_partitions(model, terms, set(partitions_by_id(model, terms, f"({rows})").values()))
        model.duck.execute(f"INSERT INTO t {rows}")

    return Write(f"INSERT OVERWRITE PARTITIONS t {rows}", emulate)


def drop_partition(model):
    terms = partition_terms(model)
    if not terms or not model.ids():
        return delete(model)
    terms = model.random.sample(terms, model.random.randint(1, len(terms)))
    partition = model.random.choice(list(partitions_by_id(model, terms, "t").values()))
    keys = ", ".join(
        f"{transform.format(column.path)} = {'NULL' if text is None else f"'{text}'"}"
        for (transform, column), text in zip(terms, partition, strict=True)
    )
    return Write(
        f"ALTER TABLE t DROP PARTITION ({keys})", lambda: delete_partitions(model, terms, {partition})
    )


WEIGHTS = {
    insert: 10,
    insert_from_itself: 1,
    delete: 5,
    update: 5,
    merge: 7,
    overwrite: 0.4,
    overwrite_partitions: 1.5,
    drop_partition: 1.5,
}


def any_write(model):
    [make] = model.random.choices(list(WEIGHTS), WEIGHTS.values())
    return make(model)
