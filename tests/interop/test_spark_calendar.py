"""Files whose footer says that Spark wrote them in its legacy calendar give the days that it meant."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

LEGACY = {"org.apache.spark.version": "3.5.1", "org.apache.spark.legacyDateTime": ""}
# As they are stored, and what they mean.
DAYS = {
    -719164: "0001-01-01",
    -354280: "1000-01-01",
    -141428: "1582-10-04",
    -141427: "1582-10-15",
    0: "1970-01-01",
}
MICROS_PER_DAY = 86_400_000_000


def write(path, values, keys, **options):
    pq.write_table(pa.table({"x": values}).replace_schema_metadata(keys), path, **options)
    return path


def texts(warehouse, query):
    return [text for row in warehouse.sql(f"SET TimeZone = 'UTC'; {query}") for text in row.values()]


@pytest.mark.parametrize("keys", [LEGACY, {"org.apache.spark.version": "2.4.8"}])
@pytest.mark.parametrize("way", ["copied", "adopted", "adopted by PyIceberg"])
def test_dates_are_found_and_summarized_as_they_read(warehouse, tmp_path, way, keys):
    # PyIceberg cannot adopt a file with a number that is before the year 1 in the Gregorian calendar.
    stored = list(DAYS)[way == "adopted by PyIceberg" :]
    options = {"row_group_size": 2, "write_page_index": True, "bloom_filter_options": {"x": True}}
    paths = [
        write(tmp_path / "all.parquet", pa.array(stored, pa.date32()), keys, **options),
        write(tmp_path / "one.parquet", pa.array(stored[:1], pa.date32()), keys),
    ]
    if way == "adopted by PyIceberg":
        warehouse.sql("CREATE TABLE t (x DATE)")
        warehouse.iceberg("t").add_files([str(path) for path in paths])
    else:
        for path in paths:
            warehouse.rows("load", "t", path, *(["--in-place"] if way == "adopted" else []))

    days = [DAYS[day] for day in stored[:1] + stored]
    assert texts(warehouse, "FROM t ORDER BY x") == days
    assert texts(warehouse, ";".join(f"FROM t WHERE x = '{day}'" for day in days[1:])) == days
    assert texts(
        warehouse, "SELECT min(x), count(*) FROM t WHERE x < '1582-10-05'; SELECT min(x) FROM t"
    ) == [days[0], len(days) - 2, days[0]]


def test_files_of_spark_3_without_the_key_are_gregorian(warehouse, tmp_path):
    path = write(
        tmp_path / "x.parquet", pa.array([-719162], pa.date32()), {"org.apache.spark.version": "3.0.0"}
    )
    warehouse.rows("load", "t", path, "--in-place")
    assert texts(warehouse, "FROM t") == ["0001-01-01"]


@pytest.mark.parametrize("int96", [False, True])
def test_old_timestamps_are_read_only_if_they_were_written_in_utc(warehouse, tmp_path, int96):
    keys = {
        "org.apache.spark.version": "3.5.1",
        f"org.apache.spark.legacy{'INT96' if int96 else 'DateTime'}": "",
    }
    for table, zone, day in (
        ("utc", "UTC", -719164),
        ("old", "Asia/Tokyo", -30000),
        ("recent", "Asia/Tokyo", 0),
    ):
        values = pa.array([day * MICROS_PER_DAY], pa.timestamp("us", "UTC"))
        zoned = keys | {"org.apache.spark.timeZone": zone}
        path = write(tmp_path / f"{table}.parquet", values, zoned, use_deprecated_int96_timestamps=int96)
        warehouse.rows("load", table, path, "--in-place")

    assert texts(
        warehouse, "SELECT x::DATE FROM utc WHERE x >= '0001-01-01'; SELECT x::DATE FROM recent"
    ) == ["0001-01-01", "1970-01-01"]
    for query in ("FROM old", "SELECT min(x) FROM old", "SELECT count(*) FROM old WHERE x < '1890-01-01'"):
        done = warehouse.run("sql", query)
        assert done.returncode == 1 and "legacy calendar" in done.stderr
