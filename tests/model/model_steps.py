"""The steps of the model test. Each runs on both sides, and returns True if it may have updated rows."""

from dataclasses import replace

import pytest
from model_columns import COLLECTIONS, ID, NAMES, VALUES, WIDER, Column, edited, literal, scalars, walk
from model_writes import TRANSFORMS, any_write, can_partition, partition_terms

MODES = ["copy-on-write", "merge-on-read"]
PROPERTIES = {
    "write.delete.mode": MODES,
    "write.update.mode": MODES,
    "write.merge.mode": MODES,
    "write.parquet.row-group-size-bytes": [4000, 50000, 1 << 27],
    "write.parquet.page-row-limit": [7, 100, 20000],
    "write.parquet.dict-size-bytes": [1, 64, 1 << 20],
    "write.parquet.compression-codec": ["zstd", "snappy", "uncompressed"],
    "write.parquet.bloom-filter-enabled.column.id": ["true", "false"],
    "write.target-file-size-bytes": [30000, 1 << 29],
    "write.metadata.metrics.default": ["truncate(2)", "truncate(16)", "full"],
    "write.metadata.metrics.column.a": ["none", "counts", "full"],
    "commit.manifest.min-count-to-merge": [2, 100],
    "skipstone.optimize.after-write": ["false", "false", "true"],
}


def listed(properties):
    return ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())


def some_properties(random, count):
    return {key: random.choice(PROPERTIES[key]) for key in random.sample(list(PROPERTIES), count)}


def unreserved(model, name):
    return unreserved(model, f"{name}x") if name in model.reserved_names else name


def unused_name(model, siblings):
    names = [unreserved(model, name) for name in NAMES]
    return model.random.choice([name for name in names if all(name != column.name for column in siblings)])


def new_column(model, siblings, may_nest=True):
    random, key = model.random, next(model.numbers)
    name = unused_name(model, siblings)
    if may_nest and random.random() < 0.2:
        fields = ()
        for _ in range(random.randint(1, 3)):
            fields += (new_column(model, fields, may_nest=random.random() < 0.5),)
        return Column(key, name, "STRUCT", fields)
    return Column(key, name, random.choice([*VALUES, "INTEGER", "INTEGER", "VARCHAR", "VARCHAR", "FLOAT"]))


def choose_partitioning(model):
    random, terms = model.random, []
    columns = scalars(model.table.columns)
    for column in random.sample(columns, min(len(columns), random.choice([0, 1, 1, 2]))):
        terms.append((random.choice([t for t in TRANSFORMS if can_partition(t, column)]), column.key))
    model.table.partitioning = tuple(terms)
    if model.warehouse.properties.get("uri", "").startswith("http"):
        model.reserved_names |= {column.name for _, column in partition_terms(model)}
    return ", ".join(transform.format(column.path) for transform, column in partition_terms(model))


def create(model, version, mode):
    random, table = model.random, model.table
    table.version = version
    for _ in range(random.randint(2, 5)):
        table.columns += (new_column(model, table.columns),)
    statement = f"CREATE TABLE t ({', '.join(column.definition for column in table.columns)})"
    model.duck.execute(statement)
    if terms := choose_partitioning(model):
        statement += f" PARTITIONED BY ({terms})"
    modes = {key: mode for key in PROPERTIES if key.endswith(".mode")}
    model.ours(
        f"{statement} WITH ({listed(some_properties(random, 5) | modes | {'format-version': version})})"
    )


def write(model):
    change = any_write(model)
    change.follow(model, model.ours(change.statement))
    return change.may_update


def refused_merge(model):
    if ids := model.ids():
        source = f"(VALUES (-1), ({ids[0]}), ({ids[-1]}), ({ids[0]})) s(k)"
        action = model.random.choice(["DELETE", "UPDATE SET id = k"])
        with pytest.raises(RuntimeError, match="more than one source row"):
            model.ours(
                f"MERGE INTO t USING {source} ON id = k WHEN MATCHED THEN {action} "
                "WHEN NOT MATCHED THEN INSERT (id) VALUES (k)"
            )


def alter(model, action, columns):
    model.ours(f"ALTER TABLE t {action}")
    before = model.copy()
    model.table.columns = columns
    model.restore(before)
    model.check_types()


def siblings_of(model, column):
    return [other for other in walk(model.table.columns) if other.parent == column.parent]


def add_column(model):
    random, columns = model.random, model.table.columns
    parent = random.choice([None, *(column for column in walk(columns) if column.fields)])
    siblings = parent.fields if parent else columns
    if len(siblings) > 7:
        return
    column = new_column(model, siblings)
    if parent:
        extended = edited(columns, parent.key, lambda old: (replace(old, fields=(*old.fields, column)),))
        alter(model, f"ADD COLUMN {parent.path}.{column.definition}", extended)
        return
    if model.table.version == 3 and column in scalars([column]) and random.random() < 0.6:
        value = literal(random, column)
        column = replace(column, initial=value, default=value)
    alter(model, f"ADD COLUMN {column.definition}", (*columns, column))


def drop_column(model):
    table = model.table
    needed = {ID.key, *table.sort_keys, *(key for _, key in table.partitioning)}
    column = model.random.choice(list(walk(table.columns)))
    is_last = len(siblings_of(model, column)) <= (1 if column.parent else 2)
    if not is_last and needed.isdisjoint(inner.key for inner in walk([column])):
        alter(model, f"DROP COLUMN {column.path}", edited(table.columns, column.key, lambda _: ()))


def rename_column(model):
    column = model.random.choice(list(walk(model.table.columns))[1:])
    name = unused_name(model, siblings_of(model, column))
    renamed = edited(model.table.columns, column.key, lambda old: (replace(old, name=name),))
    alter(model, f'RENAME COLUMN {column.path} TO "{name}"', renamed)


def widen_column(model):
    if narrow := [column for column in walk(model.table.columns) if column.type in WIDER]:
        column = model.random.choice(narrow)
        wider = edited(model.table.columns, column.key, lambda old: (replace(old, type=WIDER[old.type]),))
        alter(model, f"ALTER COLUMN {column.path} TYPE {WIDER[column.type]}", wider)


def set_default(model):
    column = model.random.choice(model.table.columns[1:])
    if model.table.version == 3 and not column.fields and column.type not in COLLECTIONS:
        value = literal(model.random, column)
        changed = edited(model.table.columns, column.key, lambda old: (replace(old, default=value),))
        alter(model, f"ALTER COLUMN {column.path} SET DEFAULT {value}", changed)


def set_partitioning(model):
    terms = choose_partitioning(model)
    model.ours(
        f"ALTER TABLE t SET PARTITIONED BY ({terms})" if terms else "ALTER TABLE t RESET PARTITIONED BY"
    )


def sort_keys(model, columns):
    directions = ["", "", " DESC", " NULLS FIRST"]
    return ", ".join(column.path + model.random.choice(directions) for column in columns)


def some_scalars(model):
    columns = scalars(model.table.columns)
    return model.random.sample(columns, model.random.randint(1, min(3, len(columns))))


def set_sort_order(model):
    columns = some_scalars(model)
    model.table.sort_keys = tuple(column.key for column in columns)
    model.ours(f"ALTER TABLE t SET SORTED BY ({sort_keys(model, columns)})")


def set_properties(model):
    properties = some_properties(model.random, 2)
    if model.random.random() < 0.2:
        properties["format-version"] = model.table.version = 3
    model.ours(f"ALTER TABLE t SET ({listed(properties)})")


def optimize(model):
    random = model.random
    columns = [column for column in some_scalars(model) if column.path != '"a"'] or [
        ID
    ]  # "a" may lack metrics
    names = ", ".join(column.path for column in columns)
    layouts = [f" SORT BY ({sort_keys(model, columns)})", f" ZORDER BY ({names})", f" HILBERT BY ({names})"]
    options = ["full = true", "partial_progress = true", "row_group_rows = 200, page_rows = 20"]
    statement = "OPTIMIZE t"
    if random.random() < 0.2:
        statement += f" WHERE {model.condition()}"
    statement += random.choice(["", "", "", *layouts])
    if chosen := random.sample(options, random.randint(0, 2)):
        statement += f" WITH ({', '.join(chosen)})"
    model.ours(statement)


def expire(model):
    kept = model.random.choice([1, 2, 5])
    model.ours(f"CALL expire_snapshots('t', older_than => now() + INTERVAL 1 HOUR, retain_last => {kept})")
    model.history.times.clear()


def remove_orphans(model):
    """No step leaves a data or delete file behind."""
    removed = model.ours(
        "CALL remove_orphan_files('t', older_than => now() + INTERVAL 1 HOUR, force => true)"
    )
    assert not [path for path in removed["locations"][0].as_py() if "/data/" in path]


def roll_back(model):
    if known := [key for key, copy in model.history.copies.items() if copy]:
        model.table.current_snapshot = key = model.random.choice(known)
        model.ours(f"CALL rollback_to_snapshot('t', {key})")
        model.restore(model.history.copies[key])
        model.history.lineage.clear()


def transaction(model):
    definition, rows = replace(model.table), model.copy()
    model.ours("BEGIN")
    for step in model.random.choices([*[write] * 12, *DEFINITION_STEPS], k=model.random.randint(1, 4)):
        step(model)
        model.note_snapshots()
        model.check_rows()
    model.swap_sessions()
    model.check_rows(copy=rows)
    model.swap_sessions()
    if model.random.random() < 0.7:
        model.ours("COMMIT")
        return True
    model.ours("ROLLBACK")
    model.table = definition
    model.restore(rows)
    return False


def race(model):
    """Another session commits during a write's transaction. Unless that conflicts, it counts as the later."""
    change = any_write(model)
    model.ours("BEGIN")
    model.ours(change.statement)
    # A write that changed nothing only read the table, and so counts as the earlier.
    has_changes = len(model.ask("FROM table_snapshots('t')")) > len(model.history.copies)
    seen = model.ask("SELECT r::VARCHAR FROM t r ORDER BY 1")
    model.swap_sessions()
    model.random.choice([write, write, write, optimize, set_properties])(model)
    model.note_snapshots()
    model.swap_sessions()
    assert model.ask("SELECT r::VARCHAR FROM t r ORDER BY 1") == seen
    try:
        model.ours("COMMIT")
    except RuntimeError as error:
        if "nother writer" not in str(error):
            raise
        model.log.append("-- that was a conflict")
    else:
        if has_changes:
            change.follow(model)
    return True


DEFINITION_STEPS = [
    add_column,
    drop_column,
    rename_column,
    widen_column,
    set_default,
    set_partitioning,
    set_properties,
]
WEIGHTS = dict.fromkeys(DEFINITION_STEPS, 1) | {
    write: 20,
    add_column: 2,
    set_partitioning: 1.5,
    set_sort_order: 0.5,
    refused_merge: 0.5,
    optimize: 3,
    expire: 1,
    remove_orphans: 0.5,
    roll_back: 1,
    transaction: 2,
    race: 3,
}
