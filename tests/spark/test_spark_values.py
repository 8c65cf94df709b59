"""Values that Spark orders or counts in a way of its own: UUIDs, and days before the Gregorian calendar."""

import pytest
import skipstone

from tools.warehouse import quoted

pytestmark = pytest.mark.slow

HALVES = ("0000000000000001", "7fffffffffffff00", "8000000000000005", "f79c3e09677c4bbd")
UUIDS = [f"{high[:8]}-{high[8:12]}-{high[12:]}-{low[:4]}-{low[4:]}" for high in HALVES for low in HALVES[::3]]


@pytest.mark.parametrize("partitioning", ["", "PARTITIONED BY (u)", "PARTITIONED BY (bucket(2, u))"])
def test_each_finds_the_others_rows_by_a_uuid(spark, lake, partitioning):
    # A commit with values of both signs, and two whose values differ only in the sign of their second half.
    commits = [UUIDS, UUIDS[:2], UUIDS[4:6]]
    lake.sql(f"CREATE OR REPLACE TABLE keyed (u UUID, writer VARCHAR) {partitioning}")
    for writer, engine in (("us", lake), ("spark", spark)):
        for values in commits:
            rows = (f"('{value}', '{writer}')" for value in values)
            engine.sql(f"INSERT INTO keyed VALUES {', '.join(rows)}")

    for value in UUIDS:
        query = f"SELECT writer FROM keyed WHERE u = '{value}'"
        copies = sum(value in values for values in commits)
        assert (
            sorted(lake.sql(query).to_arrow()["writer"].to_pylist()) == ["spark"] * copies + ["us"] * copies
        )
        # Spark's own bounds can hide its own rows from it, so those are not counted.
        assert [row.writer for row in spark.sql(query).collect()].count("us") == copies, value


@pytest.mark.parametrize("stored_as", ["INT96", "TIMESTAMP_MICROS", "TIMESTAMP_MILLIS"])
def test_the_legacy_calendar_reads_as_spark_meant_it_or_is_refused(spark, lake, tmp_path, stored_as):
    days = ["0001-01-01", "0999-12-31", "1500-03-01", "1582-10-04", "1582-10-15", "1899-12-30", "2020-02-29"]
    rows = ", ".join(f"(DATE '{day}', TIMESTAMP '{day} 12:34:56')" for day in days)
    settings = {
        "datetimeRebaseModeInWrite": "LEGACY",
        "int96RebaseModeInWrite": "LEGACY",
        "outputTimestampType": stored_as,
    }
    for zone, table in (("UTC", "utc"), ("America/New_York", "zoned")):
        session = spark.newSession()
        session.conf.set("spark.sql.session.timeZone", zone)
        for name, value in settings.items():
            session.conf.set(f"spark.sql.parquet.{name}", value)
        session.sql(f"SELECT * FROM VALUES {rows} AS v(d, ts)").coalesce(1).write.parquet(
            str(tmp_path / table)
        )
        lake.sql(f"DROP TABLE IF EXISTS {table}; CALL add_files('{table}', {quoted(tmp_path / table)})")

    def texts(column, table):
        return (
            lake.sql(f"SELECT {column}::VARCHAR AS text FROM {table} ORDER BY {column}")
            .to_arrow()["text"]
            .to_pylist()
        )

    lake.sql("SET TimeZone = 'UTC'")
    assert texts("d", "utc") == texts("d", "zoned") == days
    assert texts("ts::TIMESTAMP", "utc") == [f"{day} 12:34:56" for day in days]
    with pytest.raises(skipstone.UnsupportedError, match="legacy calendar"):
        texts("ts", "zoned")
