"""A damaged, replaced or remapped file gives the right answer or an error, and check_table finds it."""

import json
import os
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import skipstone
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record

from tools.warehouse import quoted


def rows(lake, query):
    return [tuple(row.values()) for row in lake.sql(query).to_arrow().to_pylist()]


def problems(lake):
    return [(Path(path), problem) for path, problem, _ in rows(lake, "CALL check_table('t')")]


def write(path, ids, schema=None):
    """The file's size depends only on the number of rows."""
    table = pa.table({"id": list(ids), "same": [7] * len(ids)}, schema)
    pq.write_table(table, path, compression="none", use_dictionary=False)
    return path


def adopt(lake, path):
    lake.sql(f"CALL add_files('t', {quoted(path)})")


@pytest.mark.parametrize(("version", "flips"), [(2, 350), (3, 150)])
def test_no_flipped_bit_changes_an_answer(lake, warehouse, version, flips):
    lake.sql(f"""
        CREATE TABLE t WITH ('format-version' = '{version}', 'write.delete.mode' = 'merge-on-read',
            'write.parquet.page-row-limit' = '100',
            'write.parquet.bloom-filter-enabled.column.id' = 'true') AS
        SELECT i * 2 AS id, 'kind ' || i % 3 AS kind, nullif(i % 50, 0) / 4 AS x, [i, NULL][:i % 3] AS l
        FROM range(300) r(i);
        DELETE FROM t WHERE id % 14 = 0""")
    queries = ["FROM t ORDER BY id", "SELECT x FROM t WHERE id IN (202, 203) AND kind = 'kind 2' AND x > 0"]
    answers = [rows(lake, query) for query in queries]
    paths = [Path(path) for path in warehouse.files("t")]
    assert len(paths) == 2 and all(answers) and problems(lake) == []

    draw = random.Random(version)
    refused = 0
    for _ in range(flips):
        path = draw.choice(paths)
        whole = path.read_bytes()
        changed = bytearray(whole)
        at = draw.randrange(len(whole))
        changed[at] ^= 1 << draw.randrange(8)
        path.write_bytes(changed)
        # This also empties the cache, so that the queries read the footers and the deletes again.
        found = problems(lake)
        for query, answer in zip(queries, answers, strict=True):
            try:
                assert rows(lake, query) == answer, (path, at)
            except skipstone.Error as error:
                assert path.name in str(error) and [each for each, _ in found] == [path], (path, at)
                refused += 1
        path.write_bytes(whole)
    assert refused > flips / 2


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_path_that_is_adopted_again_is_read_afresh(lake, tmp_path, with_ids):
    fields = [
        pa.field(name, pa.int64(), metadata={"PARQUET:field_id": str(i)})
        for i, name in ((1, "id"), (2, "same"))
    ]
    for first in (100, 500):
        adopt(
            lake,
            write(tmp_path / "a.parquet", range(first, first + 100), pa.schema(fields) if with_ids else None),
        )
        assert rows(lake, f"SELECT id FROM t WHERE id = {first + 50}") == [(first + 50,)]
        lake.sql("DROP TABLE t")


@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize(
    "ids",
    [range(500, 600), [150] * 100, [*range(100, 199), None], range(100, 300)],
    ids=["moved", "narrower", "null", "longer"],
)
def test_a_rewritten_file_is_refused_whichever_column_is_read(lake, tmp_path, ids, is_warm):
    path = write(tmp_path / "a.parquet", range(100, 200))
    adopt(lake, path)
    if is_warm:
        assert len(rows(lake, "FROM t")) == 100
    write(path, ids)

    for query in (
        "SELECT max(id) FROM t",
        "SELECT sum(same + length(random()::VARCHAR)) FROM t WHERE id < 400",
        "FROM t",
    ):
        with pytest.raises(skipstone.CorruptError, match=r"a\.parquet.*has changed"):
            rows(lake, query)
    assert problems(lake) == [(path, "changed")]


def test_a_rewritten_file_is_refused_though_no_metrics_were_recorded(lake, tmp_path):
    lake.sql("CREATE TABLE t (id BIGINT, same BIGINT) WITH ('write.metadata.metrics.default' = 'none')")
    path = write(tmp_path / "a.parquet", range(100))
    adopt(lake, path)
    pq.write_table(pq.read_table(path), path, compression="zstd")
    assert problems(lake) == [(path, "changed")]


def test_a_file_that_is_only_touched_still_reads(lake, warehouse, tmp_path):
    adopt(lake, write(tmp_path / "a.parquet", range(3)))
    lake.sql("INSERT INTO t VALUES (3, 7)")
    for _ in range(2):
        assert rows(lake, "SELECT sum(id)::INT FROM t") == [(6,)]
        for path in warehouse.files("t"):
            os.utime(path)


@pytest.mark.parametrize("error", [-9, 9])
def test_a_writer_may_record_a_wrong_size_for_its_own_file(lake, warehouse, tmp_path, error):
    lake.sql("CREATE TABLE t (id BIGINT, same BIGINT)")
    table = warehouse.iceberg("t")
    path = write(tmp_path / "a.parquet", range(3), table.schema().as_arrow())
    file = DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=str(path),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=3,
        file_size_in_bytes=path.stat().st_size + error,
    )
    with table.transaction() as changes, changes.update_snapshot().fast_append() as append:
        append.append_data_file(file)

    assert rows(lake, "SELECT id FROM t") == [(0,), (1,), (2,)]
    assert problems(lake) == []


def test_a_check_names_each_file_that_a_query_might_skip(lake, warehouse):
    lake.sql("CREATE TABLE t (id BIGINT)")
    assert problems(lake) == []
    lake.sql(";".join(f"INSERT INTO t VALUES ({i})" for i in range(4)))
    assert len(rows(lake, "FROM t")) == 4
    missing, cut, replaced, whole = map(Path, warehouse.files("t"))
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:-1])
    replaced.write_bytes(whole.read_bytes())

    assert sorted(problems(lake)) == [(missing, "missing"), (cut, "damaged"), (replaced, "changed")]


@pytest.mark.parametrize("adopter", ["Skipstone", "PyIceberg"])
@pytest.mark.parametrize(
    ("names", "expected"),
    [({1: "a"}, [(1, None), (2, None)]), ({1: "b", 2: "a"}, [(5, 1), (6, 2)])],
    ids=["removed", "swapped"],
)
def test_statistics_do_not_answer_for_a_column_that_is_mapped_anew(
    lake, warehouse, tmp_path, adopter, names, expected
):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"a": [1, 2], "b": [5, 6]}), path)
    lake.sql("CREATE TABLE t (a BIGINT, b BIGINT)")
    if adopter == "Skipstone":
        adopt(lake, path)
    else:
        warehouse.iceberg("t").add_files([str(path)])
    assert rows(lake, "SELECT count(b), max(b) FROM t WHERE a < 3") == [(2, 6)]
    lake.sql("ANALYZE t")
    mapping = json.dumps([{"field-id": field, "names": [name]} for field, name in names.items()])
    lake.sql(f"ALTER TABLE t SET ('schema.name-mapping.default' = {quoted(mapping)})")

    values = [b for _, b in expected if b is not None]
    for _ in range(2):
        assert rows(lake, "FROM t WHERE a < 100 ORDER BY a") == expected
        assert rows(lake, "SELECT count(b), max(b) FILTER (a < 100) FROM t") == [
            (len(values), max(values, default=None))
        ]
        assert rows(lake, "SELECT count(b) FROM t") == [(len(values),)]
        lake.sql("DELETE FROM t WHERE b >= 5")
        # Merging manifests writes the file's entry again, now under the new mapping.
        lake.sql(
            "ALTER TABLE t SET ('commit.manifest.min-count-to-merge' = '1'); INSERT INTO t VALUES (100, NULL)"
        )
