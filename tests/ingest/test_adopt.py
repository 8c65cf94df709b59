"""Parquet files become a table where they lie, or are copied into one."""

import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tools.warehouse import quoted


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


def put(path, options=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **(options or {}))


def adopt(warehouse, lake, *options):
    [report] = warehouse.rows("load", "t", lake, "--in-place", *options)
    return report["added_files"], report["known_files"]


def refusal(warehouse, lake, *options):
    done = warehouse.run("load", "t", lake, "--in-place", *options)
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stderr


def ids(warehouse, condition="true"):
    return warehouse.value(f"SELECT list(id ORDER BY id) FROM t WHERE {condition}")


def pyiceberg_rows(warehouse, **options):
    return warehouse.iceberg("t").scan(**options).to_arrow().sort_by("id").to_pylist()


def test_folders_become_typed_and_unescaped_partitions_that_pyiceberg_reads(warehouse, lake):
    put(lake / "unit=km%2Fh/month=01/day=2024-01-05/a.parquet", id=[1])
    put(lake / "unit=km%2Fh/month=1/day=2024-01-05/000000_0", id=[2])
    put(lake / "unit=San Juan+5%/month=12/day=__HIVE_DEFAULT_PARTITION__/a.parquet", id=[3])
    put(lake / "_temporary/unit=x/a.parquet", id=[4])
    put(lake / "unit=x/.a.parquet", id=[5])
    (lake / "_SUCCESS").touch()
    (lake / "README.txt").write_text("About these files")
    before = {path: path.stat().st_mtime_ns for path in lake.rglob("*")}

    assert adopt(warehouse, lake) == (3, 0)
    assert {path: path.stat().st_mtime_ns for path in lake.rglob("*")} == before
    assert not list(warehouse.path.rglob("*.parquet"))
    assert len(warehouse.sql("SHOW PARTITIONS t")) == 2
    assert ids(warehouse, "unit = 'km/h' AND month = 1") == [1, 2]
    day = datetime.date(2024, 1, 5)
    assert pyiceberg_rows(warehouse, row_filter="id > 1") == [
        {"id": 2, "unit": "km/h", "month": 1, "day": day},
        {"id": 3, "unit": "San Juan+5%", "month": 12, "day": None},
    ]


def test_a_row_in_a_folder_with_a_space_merges_three_times_into_one(warehouse, lake):
    put(lake / "city=San Juan/a.parquet", id=[1], n=[0])
    adopt(warehouse, lake)
    warehouse.sql(
        "MERGE INTO t USING (VALUES (1)) s(id) USING (id) WHEN MATCHED THEN UPDATE SET n = n + 1;" * 3
    )
    assert warehouse.sql("FROM t") == pyiceberg_rows(warehouse) == [{"id": 1, "n": 3, "city": "San Juan"}]


def test_a_reserved_character_in_a_partitions_name_does_not_cut_a_path_short(warehouse, lake):
    put(lake / "lot%23no=1/a.parquet", id=[1])
    adopt(warehouse, lake)
    warehouse.sql("INSERT INTO t VALUES (2, 2), (3, 3)")
    assert len(set(warehouse.files("t"))) == 3
    assert pyiceberg_rows(warehouse) == [{"id": id, "lot#no": id} for id in (1, 2, 3)]


def test_a_folders_code_keeps_its_zeros_unless_it_is_given_a_type(warehouse, lake):
    put(lake / "zip=01067/shop=007/a.parquet", id=[1])
    warehouse.sql(f"CALL add_files('t', {quoted(lake)}, types => MAP {{'shop': 'INT'}})")
    assert warehouse.sql("FROM t") == [{"id": 1, "zip": "01067", "shop": 7}]
    put(lake / "zip=01067/shop=main/a.parquet", id=[2])
    assert '"main" does not fit column shop' in refusal(warehouse, lake)


def test_differing_schemas_are_merged(warehouse, lake):
    put(lake / "a.parquet", id=pa.array([1], pa.int32()), at=[{"x": 1}])
    put(lake / "b.parquet", note=["n"], ID=[2**40], at=[{"y": 2.5}])
    adopt(warehouse, lake)
    expected = [
        {"id": 1, "at": {"x": 1, "y": None}, "note": None},
        {"id": 2**40, "at": {"x": None, "y": 2.5}, "note": "n"},
    ]
    assert warehouse.sql("FROM t ORDER BY id") == pyiceberg_rows(warehouse) == expected

    put(lake / "c.parquet", id=[3], extra=[True])
    assert "extra. --add-columns" in refusal(warehouse, lake)
    assert adopt(warehouse, lake, "--add-columns") == (1, 2)
    put(lake / "d.parquet", id=["text"])
    assert "d.parquet: column id is string here, but long before" in refusal(warehouse, lake)


def test_a_file_is_adopted_once_even_after_optimize_and_expiry_and_stays_the_users(warehouse, lake):
    for id in (1, 2):
        put(lake / f"k=a/{id}.parquet", id=[id])
    adopt(warehouse, lake)
    warehouse.sql(
        "OPTIMIZE t SORT BY (id); CALL expire_snapshots('t', older_than => '2999-01-01', retain_last => 1);"
        "CALL remove_orphan_files('t', older_than => '2999-01-01', force => true)"
    )
    assert not any(path.startswith(str(lake)) for path in warehouse.files("t"))
    assert adopt(warehouse, lake) == (0, 2)
    put(lake / "k=b/3.parquet", id=[3])
    (lake.parent / "link").symlink_to(lake)
    assert adopt(warehouse, lake.parent / "link") == (1, 2)
    assert [(row["id"], row["k"]) for row in pyiceberg_rows(warehouse)] == [(1, "a"), (2, "a"), (3, "b")]
    warehouse.sql("DROP TABLE t")
    assert len(list(lake.rglob("*.parquet"))) == 3


def test_a_rollback_lets_files_be_adopted_again(warehouse, lake):
    put(lake / "a.parquet", id=[1])
    [first] = warehouse.rows("load", "t", lake, "--in-place")
    put(lake / "b.parquet", id=[2])
    adopt(warehouse, lake)
    warehouse.sql(f"CALL rollback_to_snapshot('t', {first['snapshot_id']})")
    assert adopt(warehouse, lake) == (1, 1)
    assert ids(warehouse) == [1, 2]


def test_new_files_may_use_a_columns_old_name(warehouse, lake):
    put(lake / "a.parquet", key=[1])
    adopt(warehouse, lake)
    warehouse.sql("ALTER TABLE t RENAME COLUMN key TO id")
    put(lake / "b.parquet", key=[2])
    adopt(warehouse, lake)
    assert ids(warehouse) == [1, 2]


def test_a_flat_folder_is_partitioned_where_its_footers_allow(warehouse, lake):
    days = [datetime.date(2024, 1, 1), datetime.date(2024, 1, 31), datetime.date(2024, 2, 1)]
    put(lake / "a.parquet", id=[1, 2], day=days[:2])
    assert adopt(warehouse, lake, "--partition-by", "month(day)") == (1, 0)
    put(lake / "b.parquet", id=[3, 4], day=days[1:])
    assert "b.parquet: neither its folders nor its footer" in refusal(warehouse, lake)


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (pa.array([2**63], pa.uint64()), "isSigned=false"),
        (pa.array([Decimal(1)], pa.decimal256(50, 0)), "precision=50"),
        (pa.array([1.0], pa.float32()).cast(pa.float16()), "Float16"),
        (pa.array([1], pa.timestamp("ns")), "format-version"),
    ],
)
def test_a_type_that_iceberg_cannot_hold_is_refused_by_name(warehouse, lake, column, words):
    put(lake / "a.parquet", v=column)
    assert words in refusal(warehouse, lake)


def test_a_damaged_file_is_named_and_nothing_is_adopted(warehouse, lake):
    put(lake / "a.parquet", id=[1])
    (lake / "b.parquet").write_bytes((lake / "a.parquet").read_bytes()[:-20])
    assert "b.parquet" in refusal(warehouse, lake)
    assert warehouse.sql("SHOW TABLES") == []


def test_a_new_table_takes_the_field_ids_that_its_files_carry(warehouse, lake):
    def put_numbered(path, **columns):
        fields = [
            pa.field(name, pa.int64(), metadata={"PARQUET:field_id": str(id)}) for name, id in columns.items()
        ]
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table([[id * 10] for id in columns.values()], pa.schema(fields)), path)

    put_numbered(lake / "k=a/a.parquet", id=7, n=1)
    adopt(warehouse, lake)
    warehouse.sql("ALTER TABLE t ADD COLUMN more INT; INSERT INTO t VALUES (80, 2, 'b', 3)")
    expected = [{"id": 70, "n": 10, "k": "a", "more": None}, {"id": 80, "n": 2, "k": "b", "more": 3}]
    assert warehouse.sql("FROM t ORDER BY id") == pyiceberg_rows(warehouse) == expected
    put_numbered(lake / "k=a/b.parquet", id=1, n=7)
    assert "b.parquet: column id carries the field id 1" in refusal(warehouse, lake)
