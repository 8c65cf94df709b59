"""Each database's types arrive exactly, or are refused by name."""

import pytest

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"

# The source's type, a value in its SQL, our type, and that value as we print it.
POSTGRES = [
    ("boolean", "true", "BOOLEAN", "true"),
    ("smallint", "-32768", "INTEGER", "-32768"),
    ("bigint", "-9223372036854775808", "BIGINT", "-9223372036854775808"),
    ("oid", "4294967295", "BIGINT", "4294967295"),
    ("real", "1.2345678", "FLOAT", "1.2345678"),
    ("float8", "0.30000000000000004", "DOUBLE", "0.30000000000000004"),
    ("float8", "'NaN'", "DOUBLE", "nan"),
    ("numeric(38,0)", "9" * 38, "DECIMAL(38,0)", "9" * 38),
    ("numeric(9,3)", "-100000.005", "DECIMAL(9,3)", "-100000.005"),
    ("numeric(5,2)", "0", "DECIMAL(5,2)", "0.00"),
    ("numeric(3,-2)", "12300", "DECIMAL(5,0)", "12300"),
    ("numeric(2,6)", "0.000012", "DECIMAL(6,6)", ".000012"),
    ("numeric", "12.5", "DECIMAL(38,18)", "12.500000000000000000"),
    ("numeric(50,1)", "1e45", "VARCHAR", "1" + "0" * 45 + ".0"),
    ("money", "1234.56", "DECIMAL(19,2)", "1234.56"),
    ("text", "E'Zoë\\t🙂'", "VARCHAR", "Zoë\t🙂"),
    ("text", "''", "VARCHAR", ""),
    ("char(3)", "'a'", "VARCHAR", "a  "),
    ("bytea", "'\\x009c'", "BLOB", "\\x00\\x9C"),
    ("uuid", f"'{UUID}'", "UUID", UUID),
    ("date", "'0044-03-15 BC'", "DATE", "0044-03-15 (BC)"),
    ("time", "'23:59:59.999999'", "TIME", "23:59:59.999999"),
    ("timestamp", "'1969-12-31 23:59:59.000001'", "TIMESTAMP", "1969-12-31 23:59:59.000001"),
    ("timestamptz", "'2024-03-01 09:00:00'", "TIMESTAMP WITH TIME ZONE", "2024-03-01 00:00:00+00"),
    ("interval", "'1 month 2 hours'", "VARCHAR", "1 mon 02:00:00"),
    ("jsonb", "'{\"a\":1}'", "VARCHAR", '{"a": 1}'),
    ("$t_mood", "'glad'", "VARCHAR", "glad"),
    ("$t_price", "1.5", "DECIMAL(6,2)", "1.50"),
    ("int[]", "'{1,NULL}'", "INTEGER[]", "[1, NULL]"),
    ("numeric(4,1)[]", "'{}'", "DECIMAL(4,1)[]", "[]"),
    ("$t_mood[]", "'{glad}'", "VARCHAR[]", "[glad]"),
]
MYSQL = [
    ("tinyint(1)", "2", "INTEGER", "2"),
    ("int unsigned", "4294967295", "BIGINT", "4294967295"),
    ("int(5) zerofill", "7", "BIGINT", "7"),
    ("bigint unsigned", "18446744073709551615", "DECIMAL(20,0)", "18446744073709551615"),
    ("bit(1)", "1", "BOOLEAN", "true"),
    ("bit(64)", "18446744073709551615", "DECIMAL(20,0)", "18446744073709551615"),
    ("float", "1.2345678", "FLOAT", "1.2345678"),
    ("double", "0.30000000000000004", "DOUBLE", "0.30000000000000004"),
    ("double", "1.2345678901234568e17", "DOUBLE", "1.2345678901234568e+17"),
    ("decimal(9,3)", "-100000.005", "DECIMAL(9,3)", "-100000.005"),
    ("decimal(65,0)", "9" * 65, "VARCHAR", "9" * 65),
    ("text", "'Zoë\\t🙂'", "VARCHAR", "Zoë\t🙂"),
    ("varchar(5) character set latin1", "' é '", "VARCHAR", " é "),
    ("varchar(5)", "''", "VARCHAR", ""),
    ("varbinary(4)", "X'009C'", "BLOB", "\\x00\\x9C"),
    ("enum('a unsigned','b')", "'b'", "VARCHAR", "b"),
    ("json", '\'{"a":"é"}\'', "VARCHAR", '{"a": "é"}'),
    ("year", "2024", "INTEGER", "2024"),
    ("date", "'1000-01-01'", "DATE", "1000-01-01"),
    ("time(6)", "'23:59:59.999999'", "TIME", "23:59:59.999999"),
    ("datetime(6)", "'1969-12-31 23:59:59.000001'", "TIMESTAMP", "1969-12-31 23:59:59.000001"),
    ("timestamp", "'2024-03-01 09:00:00'", "TIMESTAMP WITH TIME ZONE", "2024-03-01 00:00:00+00"),
]
SQLITE = [
    ("INTEGER", "9223372036854775807", "BIGINT", "9223372036854775807"),
    ("REAL", "0.1 + 0.2", "DOUBLE", "0.30000000000000004"),
    ("DECIMAL(9, 2)", "19.99", "DECIMAL(9,2)", "19.99"),
    ("NUMERIC", "3", "DOUBLE", "3.0"),
    ("VARCHAR(9)", "'007'", "VARCHAR", "007"),
    ("BLOB", "X'009C'", "BLOB", "\\x00\\x9C"),
    ("BLOB", "X''", "BLOB", ""),
    ("BOOLEAN", "1", "BOOLEAN", "true"),
    ("DATE", "'2024-03-01'", "DATE", "2024-03-01"),
    ("DATETIME", "'2024-03-01T12:00:00.5'", "TIMESTAMP", "2024-03-01 12:00:00.5"),
    ("DATETIME", "'2024-03-01 09:00:00+09:00'", "TIMESTAMP WITH TIME ZONE", "2024-03-01 00:00:00+00"),
    ("TIMESTAMP", "1709251200", "BIGINT", "1709251200"),
    ("", "'text'", "VARCHAR", "text"),
]


def test_every_type_arrives_exactly_and_compares_as_unchanged(source):
    scheme, warehouse = source.database.scheme, source.warehouse
    cases = {"postgresql": POSTGRES, "mysql": MYSQL, "sqlite": SQLITE}[scheme]
    if scheme == "postgresql":
        source.run("CREATE TYPE $t_mood AS ENUM ('glad'); CREATE DOMAIN $t_price AS numeric(6,2)")
    source.run(f"CREATE TABLE $t (id INT, {', '.join(f'c{i} {case[0]}' for i, case in enumerate(cases))})")
    source.insert([f"1, {', '.join(case[1] for case in cases)}", "2" + ", NULL" * len(cases)])
    source.fetch()

    types = [column["column_type"] for column in warehouse.sql("DESCRIBE t")[1:]]
    full, empty = warehouse.sql(
        "SET TimeZone = 'UTC'; SELECT COLUMNS(* EXCLUDE id)::VARCHAR FROM t ORDER BY id"
    )
    assert list(zip(types, full.values(), strict=True)) == [case[2:] for case in cases]
    assert set(empty.values()) == {None}
    assert warehouse.iceberg("t").scan().to_arrow().num_rows == 2
    assert source.changes("--key", "id") == (0, 0, 0)


@pytest.mark.parametrize(
    ("database", "declared", "value", "cause", "text"),
    [
        ("postgres", "numeric(5,2)", "'NaN'", "NaN", "NaN"),
        ("postgres", "numeric", "1e-19", "more than 18 decimal places", "0.0000000000000000001"),
        ("postgres", "numeric", "1e20", "more than 20 whole digits", "1" + "0" * 20),
        ("postgres", "timestamp", "'infinity'", "infinity", "infinity"),
        ("postgres", "date", "'-infinity'", "infinity", "-infinity"),
        ("postgres", "int[]", "'{{1},{2}}'", "several dimensions", "{{1},{2}}"),
        ("postgres", "int[]", "'[0:1]={1,2}'", "first index", "[0:1]={1,2}"),
        ("sqlite", "INTEGER", "''", '""', ""),
        ("sqlite", "DATETIME", "'2024-03-01 12:00:00.1234567'", "1234567", "2024-03-01 12:00:00.1234567"),
        ("sqlite", "DECIMAL(9, 2)", "0.125", "0.125", "0.125"),
        ("mysql", "date", "'0000-00-00'", "0000-00-00", "0000-00-00"),
        ("mysql", "time", "'100:00:00'", "100:00:00", "100:00:00"),
        ("sqlite", "INTEGER", "'n/a'", "n/a", "n/a"),
        ("sqlite", "INTEGER", "1.5", "1.5", "1.5"),
        ("sqlite", "NUMERIC", "9007199254740993", "9007199254740993", "9007199254740993"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_or_kept_as_text(
    request, database, declared, value, cause, text
):
    source = request.getfixturevalue(database)
    lax = "SET sql_mode = '';" if database == "mysql" else ""
    source.run(f"{lax} CREATE TABLE $t (v {declared}); INSERT INTO $t VALUES ({value})")
    message = source.refusal()
    assert cause in message and "--type v=VARCHAR" in message
    source.fetch("--type", "v=VARCHAR")
    source.fetch("--replace")
    assert source.copied("v") == [text]


@pytest.mark.parametrize(
    ("database", "declared", "first", "second"),
    [
        ("postgres", "timestamptz", "'2024-03-01 09:00:00.000001'", "'2024-03-01 09:00:00.000002'"),
        ("postgres", "float8", "0.30000000000000004", "0.3000000000000001"),
        ("postgres", "numeric(30,0)", "1e25", "1e25 + 1"),
        ("postgres", "date", "'2024-02-01'", "'2024-02-02'"),
        ("mysql", "timestamp(3)", "'2024-03-01 09:00:00.001'", "'2024-03-01 09:00:00.002'"),
        ("mysql", "bigint unsigned", "18446744073709551614", "18446744073709551615"),
        ("mysql", "float", "1.2345678", "1.2345679"),
        ("mysql", "binary(2)", "X'009C'", "X'FF00'"),
        ("sqlite", "REAL", "0.1 + 0.2", "0.3000000000000001"),
    ],
)
def test_a_cursor_of_any_type_tells_neighbouring_values_apart(request, database, declared, first, second):
    source = request.getfixturevalue(database)
    source.run(f"CREATE TABLE $t (id INT, v {declared}); INSERT INTO $t VALUES (1, {first})")
    source.fetch("--cursor", "v", "--append-only")
    source.insert([f"2, {second}"])
    source.fetch("--cursor", "v", "--append-only")
    assert source.copied() == [1, 2]


def test_a_cursor_that_sorts_otherwise_than_it_compares_is_refused(mysql):
    mysql.run("CREATE TABLE $t (v enum('z', 'a')); INSERT INTO $t VALUES ('z'), ('a')")
    assert "v cannot be a cursor" in mysql.refusal("--cursor", "v")


def test_a_column_that_the_source_widens_follows_on_request(postgres):
    postgres.run("CREATE TABLE $t (id int); INSERT INTO $t VALUES (1)")
    postgres.fetch("--cursor", "id", "--append-only")
    postgres.run("ALTER TABLE $t ALTER id TYPE bigint; INSERT INTO $t VALUES (2)")
    assert "--add-columns widens it" in postgres.notices("--cursor", "id", "--append-only")
    postgres.insert([2**40])
    assert "--add-columns" in postgres.refusal("--cursor", "id", "--append-only")
    postgres.fetch("--cursor", "id", "--append-only", "--add-columns")
    assert postgres.copied() == [1, 2, 2**40]


@pytest.mark.parametrize(
    ("declared", "ours", "fits", "stored", "changes"),
    [
        ("BIGINT", "FLOAT", "16777216", "16777216.0", "16777217"),
        ("BIGINT", "DOUBLE", "9007199254740992", "9007199254740992.0", "9007199254740993"),
        ("BIGINT", "INTEGER", "7", "7", "2147483648"),
        ("DOUBLE PRECISION", "INTEGER", "2.0", "2", "2.5"),
        ("DECIMAL(9, 3)", "DECIMAL(9, 2)", "1.25", "1.25", "1.255"),
        ("VARCHAR(30)", "INTEGER", "'7'", "7", "'007'"),
        ("VARCHAR(30)", "INTEGER", "'7'", "7", "''"),
        ("VARCHAR(30)", "DATE", "'2024-03-01'", "2024-03-01", "'2024-03-01 10:00:00'"),
    ],
)
def test_a_column_of_another_type_takes_only_values_that_read_back_equal(
    source, declared, ours, fits, stored, changes
):
    source.warehouse.sql(f"CREATE TABLE t (v {ours})")
    source.run(f"CREATE TABLE $t (v {declared}); INSERT INTO $t VALUES ({fits})")
    source.fetch()
    source.insert([changes])
    assert "does not fit" in source.refusal("--replace")
    assert source.copied("v::VARCHAR") == [stored]


def test_an_array_whose_elements_would_change_is_refused(postgres):
    postgres.warehouse.sql("CREATE TABLE t (v FLOAT[])")
    postgres.run("CREATE TABLE $t (v float8[]); INSERT INTO $t VALUES ('{16777217}')")
    assert "cannot be read as" in postgres.refusal()


def test_a_time_without_a_zone_is_read_as_insert_reads_it(postgres):
    postgres.run("CREATE TABLE $t (v timestamp); INSERT INTO $t VALUES ('2024-03-01 12:00:00')")
    postgres.warehouse.sql(
        "SET TimeZone = 'America/New_York'; CREATE TABLE t (v TIMESTAMPTZ);"
        f"CALL fetch_table('t', source => '{postgres.database.url}', source_table => '{postgres.name}');"
        "INSERT INTO t VALUES ('2024-03-01 12:00:00')"
    )
    assert postgres.copied("epoch(v)") == [1709312400] * 2


@pytest.mark.parametrize(
    ("declared", "before", "after"),
    [
        ("float8", "0", "'-0'"),
        ("float8[]", "'{0}'", "'{-0}'"),
        ("text", "'a'", "'A'"),
        ("int[]", "'{}'", "NULL"),
    ],
)
def test_the_least_change_of_a_value_is_an_update(postgres, declared, before, after):
    postgres.run(
        f"CREATE TABLE $t (id uuid PRIMARY KEY, v {declared}); INSERT INTO $t VALUES ('{UUID}', {before})"
    )
    postgres.fetch()
    postgres.run(f"UPDATE $t SET v = {after}")
    [report] = postgres.warehouse.sql(
        f"SET default_collation = 'nocase'; CALL fetch_table('t', source => '{postgres.database.url}', "
        f"source_table => '{postgres.name}', keys => ['id'])"
    )
    assert report["updated_rows"] == 1
