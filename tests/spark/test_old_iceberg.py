"""Releases of Iceberg's Java library from before 1.10 read the files that we write by default."""

import os
import subprocess

import pytest

from tools.environments import TOOLS, lake, old_iceberg

# Integers that call for each encoding and each way of compressing a page.
SPREADS = {
    "few": "hash(i) % 7",
    "runs": "i // 70",
    "rising": "i",
    "any": "hash(i) % 9000000",
    "gaps": "CASE WHEN i % 9000 > 3000 AND i % 11 > 0 THEN i END",
}
# How to make a column of each type from them, and how to spell it as tools/java/PrintTable.java does.
TYPES = {
    "bool": ("{} % 2 = 0", "{}"),
    "int": ("{}::INT", "{}"),
    "long": ("{} + 5000000000", "{}"),
    "float": ("{}::FLOAT", "{}::BIGINT"),
    "double": ("{}::DOUBLE", "{}::BIGINT"),
    "dec9": ("{}::DECIMAL(9,2)", "{}"),
    "dec18": ("{}::DECIMAL(18,4)", "{}"),
    "dec30": ("{}::DECIMAL(30,2)", "{}"),
    "date": ("DATE '1969-01-01' + ({} % 99999)::INT", "({} - DATE '1970-01-01')"),
    "time": ("TIME '01:00' + to_microseconds({})", "epoch_us({})"),
    "ts": ("make_timestamp({} * 1000)", "epoch_us({})"),
    "string": ("'é' || {}", "{}"),
    "binary": ("encode('b' || {})", "hex({})"),
}


@pytest.fixture(params=["1.5.2", "1.9.2"])
def java(request, warehouse):
    """Gives the lines that this release prints for a table."""
    [library] = old_iceberg().glob(f"*-{request.param}.jar")
    command = [lake() / "lib/jvm/bin/java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    command += ["--add-opens=java.base/java.nio=ALL-UNNAMED", "-cp"]
    hadoop = ("hadoop-client-*", "slf4j-api-*", "jcl-over-slf4j-*", "zstd-jni-*")
    jars = [jar for name in hadoop for jar in (lake() / "python/pyspark/jars").glob(name)]
    command += [os.pathsep.join(map(str, [library, *jars])), TOOLS / "java/PrintTable.java"]

    def read(reader, table):
        arguments = [*command, reader, warehouse.iceberg(table).metadata_location]
        environment = os.environ | {"LC_ALL": "C.UTF-8"}
        done = subprocess.run(arguments, capture_output=True, encoding="utf-8", env=environment, timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return read


def test_the_vectorized_reader_reads_every_type_and_spread(java, warehouse, duck):
    made, spelled = ["i AS id"], ["id::VARCHAR"]
    for kind, (make, spell) in TYPES.items():
        for spread, number in SPREADS.items():
            made.append(f"{make.format(f'({number})::BIGINT')} AS {kind}_{spread}")
            spelled.append(f"coalesce({spell.format(f'{kind}_{spread}')}::VARCHAR, 'NULL')")
    rows = f"SELECT {', '.join(made)} FROM range(12000) r(i)"
    warehouse.sql(f"CREATE OR REPLACE TABLE flat AS {rows}")

    expected = duck.sql(f"SELECT {', '.join(spelled)} FROM ({rows}) ORDER BY id").fetchall()
    for line, row in zip(java("vectorized", "flat"), expected, strict=True):
        assert tuple(line.split("|")) == row


def test_nested_columns_and_delete_files_are_read(java, warehouse):
    warehouse.sql("""
        CREATE OR REPLACE TABLE nested WITH ('write.delete.mode' = 'merge-on-read') AS
        SELECT i AS id, [i, NULL] AS l, {'a': -i} AS s FROM range(3000) r(i);
        DELETE FROM nested WHERE id % 3 = 0""")

    # To apply the deletes, the library adds each row's position.
    assert java("records", "nested") == [
        f"Record({i}, [{i}, null], Record({-i}), {i})" for i in range(3000) if i % 3
    ]
